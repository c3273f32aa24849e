package api

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tender/tender/internal/server"
)

// runFigures collects how batch jobs' runs have gone. Like shares, it keeps nothing between scrapes.
type runFigures struct{ framework *server.Framework }

// Describe sends nothing, which tells the registry to take whatever Collect sends.
func (runFigures) Describe(chan<- *prometheus.Desc) {}

func (r runFigures) Collect(out chan<- prometheus.Metric) {
	m, err := r.framework.RunMetrics()
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	var (
		last    = describe("job_last_run", "1 for the state of the last run that has ended, skipped and missed ones aside.", "tender_job", "state")
		success = describe("job_last_success_timestamp_seconds", "When a run last succeeded, or 0.", "tender_job")
		due     = describe("job_next_run_timestamp_seconds", "When the schedule is next due, unless the job is paused.", "tender_job")
		open    = describe("job_open_run_timestamp_seconds", "When the oldest run that has not ended was asked for.", "tender_job")
	)
	gauge := func(desc *prometheus.Desc, value int64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	ifSet := func(desc *prometheus.Desc, t time.Time, job string) {
		if !t.IsZero() {
			gauge(desc, t.Unix(), job)
		}
	}
	for _, job := range m.Jobs {
		// With 0, an alert on the age of the last success also finds a job that never had one.
		gauge(success, max(0, job.LastSuccess.Unix()), job.Name)
		ifSet(open, job.OpenSince, job.Name)
		if !job.Paused {
			ifSet(due, job.NextDue, job.Name)
		}
		if job.LastState != "" {
			gauge(last, 1, job.Name, job.LastState)
		}
	}
	gauge(leftOut, int64(m.Omitted), "batch_jobs")
}
