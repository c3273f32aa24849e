package api

import (
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/server"
)

const meteredResources = 8

var leftOut = describe("metrics_omitted", "How many are left out of these metrics, as there are too many.", "kind")

// amount is one of the figures that have a series for each resource.
type amount struct {
	name, help string
	of         func(*client.Shares) client.Amounts
}

var (
	demand    = amount{"demand", "What is allocated and pending together", func(s *client.Shares) client.Amounts { return s.Demand }}
	allocated = amount{"allocated", "What tasks have", func(s *client.Shares) client.Amounts { return s.Allocated }}
	pending   = amount{"pending", "What waits for room", func(s *client.Shares) client.Amounts { return s.Pending }}
	reserved  = amount{"reserved", "What agents are held for", func(s *client.Shares) client.Amounts { return s.Reserved }}
	available = amount{"available", "What the maximums and the partition leave", func(s *client.Shares) client.Amounts { return s.Available }}
	minShare  = amount{"min_share", "The minimum share", func(s *client.Shares) client.Amounts { return s.MinShare }}
	maxShare  = amount{"max_share", "The maximum share", func(s *client.Shares) client.Amounts { return s.MaxShare }}
	fairShare = amount{"fair_share", "The fair share", func(s *client.Shares) client.Amounts { return s.FairShare }}
	headroom  = amount{"headroom", "What is available within the queue's fair share", func(s *client.Shares) client.Amounts { return s.Headroom }}
)

// shares collects the figures of partitions, queues, owners and jobs. It keeps
// nothing between scrapes, so the series of what is deleted go away.
type shares struct {
	framework *server.Framework
	owners    bool
}

// Describe sends nothing, which tells the registry to take whatever Collect sends.
func (shares) Describe(chan<- *prometheus.Desc) {}

func (s shares) Collect(out chan<- prometheus.Metric) {
	m, err := s.framework.ShareMetrics(s.owners)
	if err != nil {
		out <- prometheus.NewInvalidMetric(prometheus.NewInvalidDesc(err), err)
		return
	}
	resources, omittedResources := resourcesOf(m)
	w := shareWriter{out, resources}

	capacity, agents := w.amounts("partition_capacity", "What the queues share", "partition"), describe("partition_agents", "Active agents.", "partition")
	for _, p := range m.Partitions {
		capacity(p.Capacity, p.Name)
		out <- prometheus.MustNewConstMetric(agents, prometheus.GaugeValue, float64(p.Agents), p.Name)
	}
	w.queues("queue_", m.Queues, []string{"partition", "queue"}, demand, allocated, pending, reserved, available, minShare, maxShare, fairShare, headroom)
	w.queues("owner_", m.Owners, []string{"partition", "queue", "owner"}, allocated, pending, reserved, available)
	for _, a := range []amount{demand, allocated, minShare, maxShare, fairShare, headroom} {
		// Prometheus keeps the label "job" for itself.
		write := w.amounts("job_"+a.name, a.help, "partition", "queue", "tender_job")
		for i := range m.Jobs {
			job := &m.Jobs[i]
			write(a.of(&job.Shares), job.Partition, job.Queue, job.Name)
		}
	}
	for kind, n := range map[string]int{
		"partitions": m.OmittedPartitions, "queues": m.OmittedQueues, "owners": m.OmittedOwners, "jobs": m.OmittedJobs, "resources": omittedResources,
	} {
		out <- prometheus.MustNewConstMetric(leftOut, prometheus.GaugeValue, float64(n), kind)
	}
}

// resourcesOf chooses the resources that get series. Those that agents have come before
// those that are only asked for, so that a job cannot crowd them out.
func resourcesOf(m server.ShareMetrics) (chosen []string, omitted int) {
	rank := map[string]int{}
	for i := range m.Queues {
		for name := range m.Queues[i].Demand {
			rank[name] = 2
		}
	}
	for _, p := range m.Partitions {
		for name := range p.Capacity {
			rank[name] = 1
			if name == "disk" || name == "gpus" {
				rank[name] = 0
			}
		}
	}
	rank["cpus"], rank["mem"] = 0, 0
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(rank)), func(name string) bool { return !utf8.ValidString(name) })
	slices.SortStableFunc(names, func(a, b string) int { return rank[a] - rank[b] })
	chosen = names[:min(len(names), meteredResources)]
	return chosen, len(rank) - len(chosen)
}

type shareWriter struct {
	out       chan<- prometheus.Metric
	resources []string
}

// amounts returns what writes a series of one gauge for each resource, also where it is 0.
func (w shareWriter) amounts(name, help string, labels ...string) func(client.Amounts, ...string) {
	desc := describe(name, help+"; mem and disk in bytes.", slices.Concat(labels, []string{"resource"})...)
	return func(amounts client.Amounts, values ...string) {
		values = slices.Concat(values, []string{""})
		for _, resource := range w.resources {
			value := amounts[resource]
			if resource == "mem" || resource == "disk" {
				value *= 1 << 20
			}
			values[len(values)-1] = resource
			w.out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, values...)
		}
	}
}

// queues writes rows under the first two or all three of the labels partition, queue and owner.
func (w shareWriter) queues(prefix string, rows []client.Queue, labels []string, amounts ...amount) {
	values := func(q *client.Queue) []string { return []string{q.Partition, q.Name, q.Owner}[:len(labels)] }
	for _, a := range amounts {
		write := w.amounts(prefix+a.name, a.help, labels...)
		for i := range rows {
			write(a.of(&rows[i].Shares), values(&rows[i])...)
		}
	}
	count := func(name, help string, kind prometheus.ValueType, of func(*client.Queue) int) {
		desc := describe(prefix+name, help, labels...)
		for i := range rows {
			w.out <- prometheus.MustNewConstMetric(desc, kind, float64(of(&rows[i])), values(&rows[i])...)
		}
	}
	count("allocated_tasks", "Tasks that have resources.", prometheus.GaugeValue, func(q *client.Queue) int { return q.AllocatedTasks })
	count("pending_tasks", "Tasks that wait for room.", prometheus.GaugeValue, func(q *client.Queue) int { return q.PendingTasks })
	count("reserved_tasks", "Tasks that agents are held for.", prometheus.GaugeValue, func(q *client.Queue) int { return q.ReservedTasks })
	count("tasks_allocated_total", "Tasks that were given resources.", prometheus.CounterValue, func(q *client.Queue) int { return q.AllocatedTotal })
	count("tasks_released_total", "Tasks that gave their resources back.", prometheus.CounterValue, func(q *client.Queue) int { return q.ReleasedTotal })
}
