package webhook

import "github.com/prometheus/client_golang/prometheus"

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("tender_webhook_"+name, help, append([]string{"webhook"}, labels...), nil)
}

var (
	deliveredMetric = describe("delivered_total", "Events that the receiver accepted.")
	failedMetric    = describe("failed_attempts_total", "Requests that failed.")
	droppedMetric   = describe("dropped_total", "Events never delivered: given up on, or no longer stored.", "reason")
	backlogMetric   = describe("backlog_events", "Events that the webhook has yet to send or pass over.")
)

// Describe is for prometheus.Collector.
func (*Dispatcher) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{deliveredMetric, failedMetric, droppedMetric, backlogMetric} {
		out <- desc
	}
}

// Collect is for prometheus.Collector.
func (d *Dispatcher) Collect(out chan<- prometheus.Metric) {
	newest := d.config.Newest()
	// Reload replaces the map and never changes it.
	d.mu.Lock()
	senders := d.senders
	d.mu.Unlock()
	for name, s := range senders {
		out <- prometheus.MustNewConstMetric(deliveredMetric, prometheus.CounterValue, float64(s.delivered.Load()), name)
		out <- prometheus.MustNewConstMetric(failedMetric, prometheus.CounterValue, float64(s.failedAttempts.Load()), name)
		out <- prometheus.MustNewConstMetric(droppedMetric, prometheus.CounterValue, float64(s.gaveUp.Load()), name, "gave_up")
		out <- prometheus.MustNewConstMetric(droppedMetric, prometheus.CounterValue, float64(s.expired.Load()), name, "expired")
		out <- prometheus.MustNewConstMetric(backlogMetric, prometheus.GaugeValue, float64(newest-min(newest, s.position.Load())), name)
	}
}
