package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/tasks"
)

// lateNews is how old an update must be for its age to be worth a correction.
const lateNews = 2 * time.Second

// meter charges a job for what it has had since it was last charged.
func (c *Core) meter(j *job) {
	// A job that is loaded has had its tasks all along, unless it was never metered.
	if c.loading && j.record.ChargedUntil != 0 {
		return
	}
	for _, s := range j.stakes {
		if s.leaf != nil {
			c.chargeAs(j, s.leaf.queue.Name, s.owner, j.record.ChargedUntil, offers.Quantities(s.posted.allocated), 1)
		}
	}
	// Nothing is charged while a clock that was set back catches up.
	if j.record.ChargedUntil > c.wall {
		j.record.ChargedSince = j.record.ChargedUntil
	}
	j.record.ChargedUntil = max(j.record.ChargedUntil, c.wall)
	c.jobChanged(j)
}

// refund takes back the time since a task ended, as far as its present queue and owner were charged for it.
func (c *Core) refund(t *task) {
	// After a clock was set back, its end can seem to be before its launch.
	ended := slices.MaxFunc(t.History, func(a, b tasks.Step) int { return cmp.Compare(a.Time, b.Time) }).Time
	if s := t.stake; s.leaf != nil {
		c.chargeAs(t.job, s.leaf.queue.Name, s.owner, max(ended, t.job.record.ChargedSince), t.size, -1)
	}
}

func (c *Core) chargeAs(j *job, queue, owner string, from int64, amounts offers.Quantities, sign offers.Amount) {
	if len(amounts) > 0 && from < c.wall {
		c.dirty.charges = append(c.dirty.charges, chargeOf(j.name(), queue, owner, from, c.wall, amounts, sign))
	}
}

func chargeOf(job, queue, owner string, from, to int64, amounts offers.Quantities, sign offers.Amount) records.Charge {
	return records.Charge{
		Job: job, Queue: queue, Owner: owner, From: from, To: to,
		CPUs: int64(sign * amounts.Get("cpus")), Mem: int64(sign * amounts.Get("mem")), GPUs: int64(sign * amounts.Get("gpus")),
	}
}

// OpenCharges gives what jobs have had since they were last charged. With the
// stored charges, that is all resource-seconds up to now.
func (c *Core) OpenCharges(now time.Time) []records.Charge {
	var charges []records.Charge
	for _, name := range c.jobNames {
		j := c.jobs[name]
		for _, s := range j.stakes {
			if len(s.posted.allocated) > 0 && j.record.ChargedUntil < now.UnixNano() {
				charges = append(charges, chargeOf(name, s.leaf.queue.Name, s.owner, j.record.ChargedUntil, now.UnixNano(), offers.Quantities(s.posted.allocated), 1))
			}
		}
	}
	return charges
}
