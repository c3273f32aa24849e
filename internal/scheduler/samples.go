package scheduler

import (
	"cmp"
	"time"

	"github.com/tender/tender/internal/usage"
	"github.com/tender/tender/tasks"
)

// UsageConfig says what the core does with samples. What is 0 has its default.
type UsageConfig struct {
	// Interval is the time between two polls of an agent; the default is a minute.
	Interval time.Duration
	Limits   usage.Limits
	// Place has tasks go where there is room by what is really used.
	Place   bool
	Shuffle ShuffleMode
	// ShuffleAge is how long a task must have run before it is moved; the default is 15 minutes.
	ShuffleAge time.Duration
	// LongRunningAge is the age from which a batch task counts as long-running; the default is an hour.
	LongRunningAge time.Duration
}

// stalePolls lets an agent miss two polls.
const stalePolls = 3

// StaleAfter is the age from which an agent's figures no longer count. The seconds are for a round that slow agents have drawn out.
func (u UsageConfig) StaleAfter() time.Duration { return stalePolls*u.Interval + 30*time.Second }

func (u UsageConfig) withDefaults() UsageConfig {
	u.Interval, u.Limits, u.ShuffleAge = cmp.Or(u.Interval, time.Minute), u.Limits.WithDefaults(), cmp.Or(u.ShuffleAge, 15*time.Minute)
	u.LongRunningAge = cmp.Or(u.LongRunningAge, time.Hour)
	return u
}

// Sampled takes one poll of one agent.
func (c *Core) Sampled(report usage.Report, now time.Time) {
	c.advance(now)
	a := c.agents.byID[report.AgentID]
	if a == nil {
		return
	}
	if c.usage.EndsRound(a.id) {
		c.usage.EndRound(c.totals.allocated.quantities(), c.totals.capacity.quantities(), func(id string) bool { return c.agents.byID[id] != nil })
	}
	figures := c.usage.Record(report, func(id string) (usage.Task, bool) {
		t := c.task(id)
		if t == nil || t.job == nil || t.AgentID != report.AgentID {
			return usage.Task{}, false
		}
		return c.sampledTask(t), true
	})
	a.gauges = gaugesOf(figures, c.config.Usage.Limits)
	c.takeHeat(a, figures)
	c.shuffleOff(a, figures)
}

func (c *Core) sampledTask(t *task) usage.Task {
	return usage.Task{
		Seq: t.Seq, Job: t.Job, Fingerprint: t.Fingerprint, Started: t.startedAt(), Reserved: t.size,
		LongRunning: t.job.service() || t.Started != 0 && c.wall-t.Started > int64(c.config.Usage.LongRunningAge),
	}
}

// startedAt is when the task's CPU time began to count. It is zero if the task
// was only found running, as after a restart of the server.
func (t *task) startedAt() time.Time {
	for _, step := range t.History {
		if step.State == tasks.Starting || step.State == tasks.Running {
			if step.Reason != "" {
				break
			}
			return time.Unix(0, step.Time)
		}
	}
	return time.Time{}
}
