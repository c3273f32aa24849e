package server

import (
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/scheduler"
)

func (f *Framework) findJob(name string) (scheduler.JobView, error) {
	job, ok := f.core.Job(name)
	if !ok {
		return job, errorf(ErrNotFound, "there is no job %.128q", name)
	}
	return job, nil
}

// Job returns one job.
func (f *Framework) Job(name string) (client.Job, error) {
	return read(f, func() (client.Job, error) {
		job, err := f.outline(name)
		if err != nil || job.Rollout == nil || job.State == client.Healthy || job.State == client.Deleting {
			return job, err
		}
		// This looks at every agent, which is why lists do without it.
		why, err := f.core.Why(name, time.Now())
		job.Rollout.Blocked = blocker(whyOf(why))
		return job, err
	})
}

// JobOutline is Job without what blocks its rollout, which may take a look at every agent.
func (f *Framework) JobOutline(name string) (client.Job, error) {
	return read(f, func() (client.Job, error) { return f.outline(name) })
}

func (f *Framework) outline(name string) (client.Job, error) {
	view, err := f.findJob(name)
	job := jobOf(view)
	if shares, exists := f.core.JobShares(name); exists {
		job.Shares = new(sharesOf(shares))
	}
	return job, err
}

// Jobs returns a page of jobs, by name. In this and every other list, after is
// "" or the Next of the page before, and limit goes up to 10,000; 0 means 1,000.
func (f *Framework) Jobs(after string, limit int) (client.JobList, error) {
	size, err := pageSize(limit)
	if err != nil {
		return client.JobList{}, err
	}
	return read(f, func() (client.JobList, error) {
		page, next := cutPage(f.core.Jobs(after, size+1), size, func(job scheduler.JobView) string { return job.Name })
		return client.JobList{Jobs: convert(page, jobOf), Next: next}, nil
	})
}

// Why says what keeps a job's instances waiting.
func (f *Framework) Why(name string) (client.Why, error) {
	return read(f, func() (client.Why, error) {
		why, err := f.core.Why(name, time.Now())
		return whyOf(why), err
	})
}

func whyOf(why scheduler.Why) client.Why {
	answer := client.Why{Misses: convert(why.Misses, missOf), Reasons: convert(why.Reasons, func(r scheduler.Reason) client.Reason {
		return client.Reason{Code: r.Code, Message: r.Message, Agents: r.Agents}
	})}
	if why.Nearest != nil {
		answer.Nearest = new(missOf(*why.Nearest))
	}
	return answer
}

func missOf(m scheduler.Miss) client.Miss {
	return client.Miss{AgentID: m.AgentID, Hostname: m.Hostname, Lacks: append([]string{}, m.Lacks...)}
}

func jobOf(v scheduler.JobView) client.Job {
	job := client.Job{
		Name: v.Name, Version: v.Version, Spec: v.Spec, State: v.State, Created: v.Created.UTC(), Updated: v.Updated.UTC(),
		Pending: v.Pending, Starting: v.Starting, Running: v.Running, Healthy: v.Healthy,
		Outdated: v.Outdated, Succeeded: v.Succeeded, Failed: v.Failed,
		Run: runIn(v, v.Run), NextRun: runIn(v, v.NextRun), Upcoming: v.Upcoming, Children: v.Children,
	}
	if r := v.Rollout; r != nil {
		job.Rollout = &client.RolloutProgress{
			State: r.State, Message: r.Message, Done: r.Done, Canaries: r.Canaries, AwaitsPromotion: r.AwaitsPromotion, Stable: r.Stable,
		}
	}
	return job
}
