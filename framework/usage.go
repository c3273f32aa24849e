package framework

import (
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/usage"
	"github.com/tender/tender/offers"
)

// JobUsage returns what one task of a job uses, over the newest samples of all
// its tasks. Without a live task that has samples, it shows the last few that ended.
func (f *Framework) JobUsage(name string) (client.JobUsage, error) {
	return read(f, func() (client.JobUsage, error) {
		job, err := f.findJob(name)
		if err != nil {
			return client.JobUsage{}, err
		}
		figures, sampled := f.core.Usage().Job(name)
		if !sampled {
			figures.Reserved = usage.AmountsOf(offers.QuantitiesOf(job.Spec.Resources))
		}
		return client.JobUsage{
			Job: name, Samples: figures.Samples, CPUBurstRating: figures.BurstRating,
			CPUs:      spreadOf(figures.CPUs, figures.Reserved.CPUs),
			MemBytes:  spreadOf(figures.MemBytes, figures.Reserved.MemBytes),
			DiskBytes: spreadOf(figures.DiskBytes, figures.Reserved.DiskBytes),
		}, nil
	})
}

// Usage returns the sums of the agents' newest polls. It leaves out an agent
// that has missed several polls in a row.
func (f *Framework) Usage() (client.ClusterUsage, error) {
	return read(f, func() (client.ClusterUsage, error) {
		// The minute is for a round that slow agents have drawn out.
		cluster := f.core.Usage().Cluster(time.Now().Add(-2*f.config.UsageInterval-time.Minute), usage.Limits{})
		sum := agentUsageOf(cluster.AgentFigures)
		return client.ClusterUsage{Agents: cluster.Agents, Tasks: sum.Tasks, CPUs: sum.CPUs, MemBytes: sum.MemBytes, DiskBytes: sum.DiskBytes}, nil
	})
}

func spreadOf(s usage.Summary, reserved usage.Reading) client.Spread {
	spread := client.Spread{Reserved: orZero(reserved)}
	if s.Count > 0 {
		spread.Min, spread.Avg, spread.Max = &s.Min, &s.Mean, &s.Max
	}
	return spread
}

func agentUsageOf(a usage.AgentFigures) client.AgentUsage {
	return client.AgentUsage{
		Time: a.Time.UTC(), Tasks: a.Tasks,
		CPUs:      utilizationOf(a.Used.CPUs, a.LongRunning.CPUs, a.Reserved.CPUs, a.Total.CPUs),
		MemBytes:  utilizationOf(a.Used.MemBytes, a.LongRunning.MemBytes, a.Reserved.MemBytes, a.Total.MemBytes),
		DiskBytes: utilizationOf(a.Used.DiskBytes, a.LongRunning.DiskBytes, a.Reserved.DiskBytes, a.Total.DiskBytes),
		System: client.SystemUsage{
			CPUs:  orNil(a.System.CPUs),
			Load1: orNil(a.System.Load1), Load5: orNil(a.System.Load5), Load15: orNil(a.System.Load15),
			MemTotalBytes: orNil(a.System.MemTotalBytes), MemFreeBytes: orNil(a.System.MemFreeBytes),
			DiskTotalBytes: orNil(a.System.DiskTotalBytes), DiskUsedBytes: orNil(a.System.DiskUsedBytes),
		},
	}
}

func utilizationOf(used, longRunning, reserved, total usage.Reading) client.Utilization {
	return client.Utilization{Used: orNil(used), LongRunning: orNil(longRunning), Reserved: orNil(reserved), Total: orNil(total)}
}

func orZero(r usage.Reading) float64 {
	v, _ := r.Get()
	return v
}

func orNil(r usage.Reading) *float64 {
	if v, ok := r.Get(); ok {
		return &v
	}
	return nil
}
