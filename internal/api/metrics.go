package api

import (
	"cmp"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/tasks"
)

// newMetrics returns the handler of /metrics, and a wrapper that counts requests.
// No label holds text from a request, and those that name jobs, queues and owners are capped.
func newMetrics(f *server.Framework, config Config) (http.Handler, func(http.Handler) http.Handler) {
	requests := cmp.Or(config.requests, newRequestCounter())
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "tender_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": config.Version},
	})
	build.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(requests, build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if f != nil { // a follower has none
		registry.MustRegister(totals{f}, runFigures{f}, used{f}, shares{f, !config.NoOwnerMetrics})
	}
	registry.MustRegister(config.Metrics...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), func(next http.Handler) http.Handler {
		return promhttp.InstrumentHandlerCounter(requests, next)
	}
}

func newRequestCounter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "tender_http_requests_total", Help: "Requests to the API.",
	}, []string{"method", "code"})
}

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("tender_"+name, help, labels, nil)
}

// totals collects the framework's figures from one snapshot.
type totals struct{ framework *server.Framework }

// Describe sends nothing, which tells the registry to take whatever Collect sends.
func (totals) Describe(chan<- *prometheus.Desc) {}

func (t totals) Collect(out chan<- prometheus.Metric) {
	gauge := func(name, help string, value float64) {
		out <- prometheus.MustNewConstMetric(describe(name, help), prometheus.GaugeValue, value)
	}
	counter := func(name, help string, value uint64) {
		out <- prometheus.MustNewConstMetric(describe(name+"_total", help), prometheus.CounterValue, float64(value))
	}
	m, err := t.framework.Metrics()
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}

	subscribed := 0.0
	if m.Subscribed {
		subscribed = 1
	}
	gauge("subscribed", "1 while subscribed to a master.", subscribed)
	gauge("jobs", "Jobs.", float64(m.Jobs))
	gauge("agents", "Known agents.", float64(m.Agents))
	gauge("pending_instances", "Instances that wait for a task.", float64(m.Pending))
	gauge("held_offers", "Offers neither accepted nor declined.", float64(m.HeldOffers))

	byState := describe("tasks", "Tasks that have not ended.", "state")
	for _, state := range tasks.States() {
		if !state.Ended() {
			out <- prometheus.MustNewConstMetric(byState, prometheus.GaugeValue, float64(m.Tasks[state.String()]), state.String())
		}
	}
	for _, r := range []struct {
		name, unit string
		scale      float64
	}{{"cpus", "cpus", 1}, {"gpus", "gpus", 1}, {"mem", "mem_bytes", 1 << 20}, {"disk", "disk_bytes", 1 << 20}} {
		gauge("capacity_"+r.unit, "What all agents have.", m.Capacity[r.name]*r.scale)
		gauge("allocated_"+r.unit, "What Tender's tasks reserve.", m.Allocated[r.name]*r.scale)
	}

	counter("launches", "Tasks launched.", m.Launched)
	counter("kills", "Kills sent.", m.Kills)
	counter("offers_received", "Offers received.", m.OffersReceived)
	counter("offers_declined", "Offers declined.", m.OffersDeclined)
	counter("status_updates", "Task status updates received.", m.Updates)
	counter("subscriptions", "Subscriptions to a master.", m.Subscriptions)
	counter("failed_calls", "Calls that the master did not accept.", m.FailedCalls)
	counter("failed_polls", "Usage polls of an agent that failed.", m.FailedPolls)
	out <- prometheus.MustNewConstSummary(describe("commit_seconds", "Time spent committing to the store."), m.Commits, m.CommitTime.Seconds(), nil)
}
