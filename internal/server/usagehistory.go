package server

import (
	"slices"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/usage"
)

// UsageHistory returns what the cluster has used, allocated and had: at the last 120 polls, and hourly for two weeks.
func (f *Framework) UsageHistory() (client.ClusterUsageHistory, error) {
	return read(f, func() (client.ClusterUsageHistory, error) {
		rounds, hours, err := f.store.ClusterHistory()
		return client.ClusterUsageHistory{Recent: convert(rounds, clusterPointOf), Hours: convert(hours, clusterPointOf)}, err
	})
}

func clusterPointOf(c records.Cluster) client.ClusterPoint {
	amounts := func(r records.Cluster_Resource) client.ClusterAmounts {
		a := client.ClusterAmounts{Reserved: r.Allocated / float64(c.Rounds), Total: r.Total / float64(c.Rounds)}
		if r.Measured > 0 {
			a.Used, a.MaxUsed = new(r.Used/float64(r.Measured)), &r.MaxUsed
		}
		return a
	}
	return client.ClusterPoint{Time: timeOf(c.Time), CPUs: amounts(c.CPUs), MemBytes: amounts(c.Mem), DiskBytes: amounts(c.Disk)}
}

// JobUsageHistory returns what a job's tasks have used in each hour of the last two weeks, up to the poll before the last.
func (f *Framework) JobUsageHistory(name string) (client.JobUsageHistory, error) {
	hours, err := read(f, func() ([]records.Hour, error) { return f.jobHours(name) })
	if err != nil {
		return client.JobUsageHistory{}, err
	}
	return client.JobUsageHistory{Job: name, Hours: convert(hours, func(h records.Hour) client.JobHour {
		e := usage.EvidenceOf(h.Parts)
		return client.JobHour{Time: timeOf(h.Start), Tasks: float64(e.Samples) / float64(h.Rounds), UsageSummary: summaryOf(e)}
	})}, nil
}

func (f *Framework) jobHours(name string) ([]records.Hour, error) {
	if _, err := f.findJob(name); err != nil {
		return nil, err
	}
	hours, err := f.store.JobHours(name)
	// The store removes old hours only while polls come in.
	oldest := time.Now().Add(-14 * 24 * time.Hour).Truncate(time.Hour).UnixNano()
	return slices.DeleteFunc(hours, func(h records.Hour) bool { return h.Start < oldest }), err
}

func summaryOf(e usage.Evidence) client.UsageSummary {
	stats := func(s usage.Stats) *client.UsageStats {
		if s.Count == 0 {
			return nil
		}
		return &client.UsageStats{Avg: s.Mean, P95: s.P95, P99: s.P99, Max: s.Max, Reserved: s.Reserved}
	}
	return client.UsageSummary{
		From: timeOf(e.First), Until: timeOf(e.Last), Samples: int(e.Samples),
		CPUs: stats(e.CPUs), MemBytes: stats(e.MemBytes), DiskBytes: stats(e.DiskBytes),
	}
}
