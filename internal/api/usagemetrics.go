package api

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/server"
)

// used collects what is really used. It keeps nothing between scrapes, so the series of what is gone go away.
type used struct{ framework *server.Framework }

// Describe sends nothing, which tells the registry to take whatever Collect sends.
func (used) Describe(chan<- *prometheus.Desc) {}

func (u used) Collect(out chan<- prometheus.Metric) {
	m, err := u.framework.UsageMetrics()
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	c, w := m.Cluster, newUsageWriter(out, "cluster")
	w.gauge("agents", "Agents whose figures are fresh.", new(float64(c.Agents)))
	w.gauge("overloaded_agents", "Those of them that are overloaded.", new(float64(c.OverloadedAgents)))
	w.polled(c.Time, c.Tasks)
	w.utilization(c.CPUs, c.MemBytes, c.DiskBytes)
	w.system(c.System)

	w = newUsageWriter(out, "agent", "agent", "hostname")
	for _, agent := range m.Agents {
		a, overloaded := agent.Usage, 0.0
		if w.values = []string{agent.ID, agent.Hostname}; a.Overloaded {
			overloaded = 1
		}
		w.gauge("overloaded", "1 while the agent is overloaded.", &overloaded)
		w.gauge("others_mem_bytes", "What other frameworks' tasks use.", a.OthersMemBytes)
		w.polled(a.Time, a.Tasks)
		w.utilization(a.CPUs, a.MemBytes, a.DiskBytes)
		w.system(a.System)
	}
	w = newUsageWriter(out, "job", "tender_job")
	for _, job := range m.Jobs {
		w.values = []string{job.Job}
		w.polled(job.Time, job.Tasks)
		w.gauge("cpu_burst_rating", "The part of the intervals in which a task used more CPU than it reserves.", &job.CPUBurstRating)
		for resource, s := range map[string]client.UsageRange{"cpus": job.CPUs, "mem": job.MemBytes, "disk": job.DiskBytes} {
			w.amount("min", "The least that a task used in its newest samples", resource, s.Min)
			w.amount("avg", "What a task used on average in its newest samples", resource, s.Avg)
			w.amount("max", "The most that a task used in its newest samples", resource, s.Max)
			w.amount("reserved", "What one task reserves", resource, &s.Reserved)
		}
	}
	w = newUsageWriter(out, "task", "tender_job", "task")
	for _, task := range m.Tasks {
		w.values = []string{task.Job, task.TaskID}
		w.age(task.Time)
		w.utilization(task.CPUs, task.MemBytes, task.DiskBytes)
	}
	for kind, n := range map[string]int{"usage_agents": m.OmittedAgents, "usage_jobs": m.OmittedJobs, "usage_tasks": m.OmittedTasks} {
		out <- prometheus.MustNewConstMetric(leftOut, prometheus.GaugeValue, float64(n), kind)
	}
}

// usageWriter writes the series of one kind of thing. A figure that is absent has none.
type usageWriter struct {
	out            chan<- prometheus.Metric
	kind           string
	labels, values []string
	described      map[string]*prometheus.Desc
}

func newUsageWriter(out chan<- prometheus.Metric, kind string, labels ...string) usageWriter {
	return usageWriter{out: out, kind: kind, labels: labels, described: map[string]*prometheus.Desc{}}
}

// gauge may be given one more label, and its value.
func (w usageWriter) gauge(name, help string, value *float64, label ...string) {
	if value == nil {
		return
	}
	half := len(label) / 2
	if w.described[name] == nil {
		w.described[name] = describe(w.kind+"_usage_"+name, help, slices.Concat(w.labels, label[:half])...)
	}
	w.out <- prometheus.MustNewConstMetric(w.described[name], prometheus.GaugeValue, *value, slices.Concat(w.values, label[half:])...)
}

func (w usageWriter) amount(name, help, resource string, value *float64) {
	w.gauge(name, help+"; mem and disk in bytes.", value, "resource", resource)
}

func (w usageWriter) age(polled time.Time) {
	if !polled.IsZero() {
		w.gauge("age_seconds", "How old the figures are.", new(max(0, time.Since(polled).Seconds())))
	}
}

func (w usageWriter) polled(at time.Time, tasks int) {
	w.age(at)
	w.gauge("tasks", "How many tasks the figures are of.", new(float64(tasks)))
}

func (w usageWriter) utilization(cpus, mem, disk client.Utilization) {
	for resource, u := range map[string]client.Utilization{"cpus": cpus, "mem": mem, "disk": disk} {
		w.amount("used", "What is really used", resource, u.Used)
		w.amount("long_running", "What services and old batch tasks use", resource, u.LongRunning)
		w.amount("reserved", "What is reserved", resource, u.Reserved)
		w.amount("capacity", "What is offered in all", resource, u.Total)
	}
}

func (w usageWriter) system(s client.SystemUsage) {
	for window, load := range map[string]*float64{"1m": s.Load1, "5m": s.Load5, "15m": s.Load15} {
		w.gauge("load", "The load average.", load, "window", window)
	}
	for resource, total := range map[string]*float64{"cpus": s.CPUs, "mem": s.MemTotalBytes, "disk": s.DiskTotalBytes} {
		w.amount("system_capacity", "What the machines have", resource, total)
	}
	w.gauge("system_mem_free_bytes", "Free memory, without the page cache.", s.MemFreeBytes)
	w.gauge("system_disk_used_bytes", "The disk that Mesos has given to tasks.", s.DiskUsedBytes)
}
