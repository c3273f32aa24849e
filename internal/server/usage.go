package server

import (
	"slices"
	"strconv"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/usage"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/tasks"
)

// JobUsage returns what one task of a job uses, over the newest samples of all
// its tasks. Without a live task that has samples, it shows the last few that ended.
func (f *Framework) JobUsage(name string) (client.JobUsage, error) {
	return read(f, func() (client.JobUsage, error) {
		job, err := f.findJob(name)
		if err != nil {
			return client.JobUsage{}, err
		}
		return f.jobTrend(job), nil
	})
}

// JobUsages returns a page of jobs' usage, by name.
func (f *Framework) JobUsages(after string, limit int) (client.JobUsageList, error) {
	size, err := pageSize(limit)
	if err != nil {
		return client.JobUsageList{}, err
	}
	return read(f, func() (client.JobUsageList, error) {
		page, next := cutPage(f.core.Jobs(after, size+1), size, func(job scheduler.JobView) string { return job.Name })
		return client.JobUsageList{Jobs: convert(page, f.jobTrend), Next: next}, nil
	})
}

// EstimateUsage is JobUsage over at most so many of a job's tasks. It also counts all that have samples.
func (f *Framework) EstimateUsage(name string, most int) (u client.JobUsage, sampled int, err error) {
	u, err = read(f, func() (client.JobUsage, error) {
		job, err := f.findJob(name)
		figures, trend, n := f.core.Usage().Estimate(name, most)
		sampled = n
		return withTrend(jobUsageOf(job, figures, n > 0), trend), err
	})
	return u, sampled, err
}

func (f *Framework) jobTrend(job scheduler.JobView) client.JobUsage {
	return withTrend(f.jobUsage(job), f.core.Usage().Trend(job.Name))
}

func withTrend(u client.JobUsage, trend []usage.Point) client.JobUsage {
	u.Recent = convert(trend, func(p usage.Point) client.UsagePoint { return pointOf(p.Time, p.Used) })
	return u
}

func (f *Framework) jobUsage(job scheduler.JobView) client.JobUsage {
	figures, sampled := f.core.Usage().Job(job.Name)
	return jobUsageOf(job, figures, sampled)
}

func jobUsageOf(job scheduler.JobView, figures usage.JobFigures, sampled bool) client.JobUsage {
	if !sampled {
		figures.Reserved = usage.AmountsOf(offers.QuantitiesOf(job.Spec.Resources))
	}
	return client.JobUsage{
		Job: job.Name, Time: figures.Time.UTC(), Tasks: figures.Tasks, Samples: figures.Samples, CPUBurstRating: figures.BurstRating,
		CPUs:      spreadOf(figures.CPUs, figures.Reserved.CPUs),
		MemBytes:  spreadOf(figures.MemBytes, figures.Reserved.MemBytes),
		DiskBytes: spreadOf(figures.DiskBytes, figures.Reserved.DiskBytes),
	}
}

// TaskUsage returns what a task uses. Of those that have ended, only the last few of a job have samples.
func (f *Framework) TaskUsage(id string) (client.TaskUsage, error) {
	return read(f, func() (client.TaskUsage, error) {
		task, err := f.findTask(id)
		if err != nil {
			return client.TaskUsage{}, err
		}
		return f.taskUsage(task), nil
	})
}

// TaskUsages returns a page of the usage of the live tasks that q chooses, oldest first.
func (f *Framework) TaskUsages(q client.TaskUsageQuery, after string, limit int) (client.TaskUsageList, error) {
	seq, size, err := numberedPage(after, limit)
	if err != nil {
		return client.TaskUsageList{}, err
	}
	return read(f, func() (client.TaskUsageList, error) {
		if _, err := f.findJob(q.Job); err != nil && q.Job != "" {
			return client.TaskUsageList{}, err
		}
		var found []tasks.Task
		if q.AgentID == "" {
			found = f.core.Tasks(q.Job, seq, size+1, true)
		} else if _, known := f.core.Agent(q.AgentID); known {
			found = slices.DeleteFunc(f.core.TasksOn(q.AgentID), func(t tasks.Task) bool {
				return t.Seq <= seq || !t.State().Live() || t.Job == "" || q.Job != "" && t.Job != q.Job
			})
		} else {
			return client.TaskUsageList{}, errorf(ErrNotFound, "there is no agent with the ID %.200q", q.AgentID)
		}
		page, next := cutPage(found, size, func(t tasks.Task) string { return strconv.FormatUint(t.Seq, 10) })
		return client.TaskUsageList{Tasks: convert(page, f.taskUsage), Next: next}, nil
	})
}

func (f *Framework) taskUsage(t tasks.Task) client.TaskUsage {
	figures, _ := f.core.Usage().Task(t.ID)
	u := client.TaskUsage{
		TaskID: t.ID, Job: t.Job, Instance: int(t.Instance), AgentID: t.AgentID, Hostname: t.Hostname,
		Time: figures.Time.UTC(), Recent: make([]client.UsagePoint, len(figures.Samples)),
	}
	var last client.UsagePoint
	for i, sample := range figures.Samples {
		last = pointOf(time.Unix(0, sample.Time), figures.Used[i])
		u.Recent[i], u.CPUSeconds = last, orNil(sample.CPUSeconds)
	}
	reserved := usage.AmountsOf(t.Resources.Scalars())
	u.CPUs = client.Utilization{Used: last.CPUs, Reserved: orNil(reserved.CPUs)}
	u.MemBytes = client.Utilization{Used: last.MemBytes, Reserved: orNil(reserved.MemBytes)}
	u.DiskBytes = client.Utilization{Used: last.DiskBytes, Reserved: orNil(reserved.DiskBytes)}
	return u
}

// AgentTrends returns a page of agents' newest polls, by ID.
func (f *Framework) AgentTrends(after string, limit int) (client.AgentTrendList, error) {
	size, err := pageSize(limit)
	if err != nil {
		return client.AgentTrendList{}, err
	}
	return read(f, func() (client.AgentTrendList, error) {
		page, next := cutPage(f.core.Agents(after, size+1), size, func(agent scheduler.AgentView) string { return agent.ID })
		return client.AgentTrendList{Next: next, Agents: convert(page, func(a scheduler.AgentView) client.AgentTrend {
			recent := convert(f.core.Usage().Agent(a.ID), func(poll usage.AgentFigures) client.UsagePoint { return pointOf(poll.Time, poll.Used) })
			return client.AgentTrend{ID: a.ID, Hostname: a.Hostname, Usage: f.agentUsage(a.ID), Recent: recent}
		})}, nil
	})
}

// freshSince is the time of the oldest poll that still counts.
func (f *Framework) freshSince() time.Time { return time.Now().Add(-f.config.Usage.StaleAfter()) }

func (f *Framework) agentUsage(id string) *client.AgentUsage {
	figures, polled := f.core.Usage().Newest(id)
	if !polled {
		return nil
	}
	u := agentUsageOf(figures)
	if u.Stale = figures.Time.Before(f.freshSince()); !u.Stale {
		pressure := f.config.Usage.Limits.Judge(figures)
		u.Overloaded, u.Overload = pressure.Overloaded(), pressure.String()
	}
	return &u
}

// Usage returns the sums of the agents' newest polls. It leaves out an agent
// that has missed several polls in a row.
func (f *Framework) Usage() (client.ClusterUsage, error) {
	return read(f, func() (client.ClusterUsage, error) {
		cluster := f.core.Usage().Cluster(f.freshSince(), f.config.Usage.Limits)
		sum := agentUsageOf(cluster.AgentFigures)
		return client.ClusterUsage{
			Time: sum.Time, Agents: cluster.Agents, OverloadedAgents: cluster.Overloaded, Tasks: sum.Tasks,
			CPUs: sum.CPUs, MemBytes: sum.MemBytes, DiskBytes: sum.DiskBytes, System: sum.System,
		}, nil
	})
}

func pointOf(at time.Time, used usage.Amounts) client.UsagePoint {
	return client.UsagePoint{Time: at.UTC(), CPUs: orNil(used.CPUs), MemBytes: orNil(used.MemBytes), DiskBytes: orNil(used.DiskBytes)}
}

func spreadOf(s usage.Summary, reserved usage.Reading) client.UsageRange {
	spread := client.UsageRange{Reserved: reserved.OrZero()}
	if s.Count > 0 {
		spread.Min, spread.Avg, spread.Max = &s.Min, &s.Mean, &s.Max
	}
	return spread
}

func agentUsageOf(a usage.AgentFigures) client.AgentUsage {
	return client.AgentUsage{
		Time: a.Time.UTC(), Tasks: a.Tasks, OthersMemBytes: orNil(a.OthersMemBytes),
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

func orNil(r usage.Reading) *float64 {
	if v, ok := r.Get(); ok {
		return &v
	}
	return nil
}
