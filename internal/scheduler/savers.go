package scheduler

import (
	"slices"

	"github.com/tender/tender/offers"
)

// Small tasks can starve a large one under a queue's maximum just as on an agent.
// Then the lane saves: its task counts as taken for all others until it fits.

// save lets a lane that a maximum holds back save, if the passer is under that
// maximum too, and other jobs' batch tasks are what is in its way.
func (c *Core) save(l, passer *lane) {
	allowed, limiter := l.allowance()
	if allowed > 0 || len(limiter.promised) > 0 || l.leaf().fullOfJobs() != nil && !l.queued.shape.key.running || !limiter.covers(passer.leaf()) {
		return
	}
	lasting := sum(l.need())
	for _, name := range c.jobNames {
		j := c.jobs[name]
		for _, s := range j.stakes {
			if (j.service() || j == l.job) && limiter.covers(s.leaf) {
				lasting.add(offers.Quantities(s.posted.allocated), 1)
			}
		}
	}
	if slices.ContainsFunc(lasting, func(q offers.Quantity) bool { return q.Amount > limitOf(limiter.max, q.Name, q.Amount) }) || !c.couldPlace(l) {
		l.holdAgainAt = c.now.after(starveAfter)
		return
	}
	l.savesUntil, c.savers = c.now.after(longestWait), append(c.savers, l)
	c.promise()
}

// couldPlace reports whether an agent would have room for a lane's task once other jobs' batch tasks have ended.
func (c *Core) couldPlace(l *lane) bool {
	defer c.countIdleVolumes(l)()
	weighed := 0
	return slices.ContainsFunc(c.agents.byNumber, func(a *agent) bool {
		if a == nil || a.state != agentActive || weighed == agentsWeighed || !l.mayUse(a, false) || !a.couldHave(l.version.request.Scalars) {
			return false
		}
		weighed++
		return l.fits(a, 1, l.outlasts)
	})
}

// outlasts reports whether a task will end by itself, and is worth the lane's waiting for.
func (l *lane) outlasts(t *task) bool {
	return t.Stop != "" || t.job != nil && t.job != l.job && !t.job.service()
}

// covers reports whether a queue is this one or below it.
func (n *node) covers(leaf *node) bool { return slices.Contains(slices.Collect(leaf.path), n) }

// trimSavers ends the saving of lanes that have launched, no longer wait or have run out of time.
func (c *Core) trimSavers() {
	c.savers = slices.DeleteFunc(c.savers, func(l *lane) bool {
		if l.savesUntil > c.now && l.queued.shape != nil {
			if allowed, _ := l.allowance(); allowed > 0 {
				// The maximum is no longer what it waits for.
				l.savesUntil = min(l.savesUntil, c.now.after(longestIdle))
			}
			return false
		}
		if l.savesUntil != 0 {
			l.savesUntil, l.holdAgainAt = 0, c.now.after(longestWait)
		}
		c.reconsider()
		return true
	})
}

// hasPromise reports whether room under the maximums is set aside for the lane.
func (l *lane) hasPromise() bool { return l.secured > 0 || l.savesUntil != 0 }
