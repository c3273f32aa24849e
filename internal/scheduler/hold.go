package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/offers"
)

const (
	// starveAfter is how long a task is passed over before an agent is held for it.
	starveAfter = 30 * time.Second
	// longestWait is how long an agent is held. Its lane then waits as long before another is.
	longestWait = 15 * time.Minute
	// longestIdle is how long room that preemption has made waits for an offer. It covers a repeated REVIVE.
	longestIdle = 2 * time.Minute
	// One agent in heldShare may be held for starving tasks, and always one.
	heldShare = 10
	// sharingPace is how often starving tasks and queues are looked for.
	sharingPace = time.Second
	// agentsWeighed bounds the agents that are compared for one hold.
	agentsWeighed = 64
)

// hold keeps an agent, and its offers, for so many tasks of one lane, until the
// tasks that are there have made room. Holds are not stored: after a restart,
// the lane starves again.
type hold struct {
	agent *agent
	lane  *lane
	tasks int
	until moment
	// fit is the shape of the version that it was made for.
	fit string
	// secured is whether it comes of preemption, and victims are the tasks that were stopped for it.
	secured bool
	victims []*task
	// busyAt is when room was last being made for it.
	busyAt moment
}

// holdAgent holds an agent for one more of a lane's tasks. Preemption takes the
// place of a hold for a starving task.
func (c *Core) holdAgent(a *agent, l *lane, secured bool) *hold {
	if h := a.hold; h != nil && !h.secured && secured {
		h.count(-h.tasks)
		c.touch(h.lane.job)
		c.holds, a.hold = slices.DeleteFunc(c.holds, func(other *hold) bool { return other == h }), nil
	}
	if a.hold == nil {
		a.hold = &hold{agent: a, lane: l, until: c.now.after(longestWait), fit: l.version.shape, secured: secured}
		c.holds = append(c.holds, a.hold)
		c.emit(records.Event{Type: "agent.held", Job: l.job.name(), AgentID: a.id, Message: a.hostname})
		c.reconsider() // what is free there has been declined
	}
	a.hold.count(1)
	a.hold.busyAt = c.now
	c.touch(l.job)
	return a.hold
}

func (h *hold) count(d int) {
	h.tasks += d
	h.lane.held += d
	if h.secured {
		h.lane.secured += d
	}
}

// useHold follows a launch.
func (l *lane) useHold(a *agent) {
	l.letDown, l.savesUntil = nil, 0
	if h := a.hold; h != nil && h.lane == l && h.tasks > 0 {
		h.count(-1)
	}
}

// awaitsVictims reports whether a task that was preempted for it has yet to end.
func (h *hold) awaitsVictims() bool {
	return slices.ContainsFunc(h.victims, func(t *task) bool { return t.counted.present })
}

func (a *agent) stopsAny() bool {
	for t := range a.tasks.after(0) {
		if t.Stop != "" && t.State().Live() {
			return true
		}
	}
	return false
}

// keeps reports whether offers are to stay in the pool for a hold.
func (c *Core) keeps(m *offers.Merged) bool {
	h := c.agents.byNumber[m.Agent.Number].hold
	return h != nil && h.lane.version.role != nil && h.lane.version.role.name == m.Role
}

// trimHolds lets go of the agents that are no longer held for anything.
func (c *Core) trimHolds() {
	c.holds = slices.DeleteFunc(c.holds, func(h *hold) bool {
		l, a := h.lane, h.agent
		defer c.countIdleVolumes(l)()
		h.count(-max(0, min(h.tasks, l.held-l.queued.waiting)))
		if !h.secured || h.awaitsVictims() || a.stopsAny() || c.reconciler.unconfirmed > 0 {
			h.busyAt = c.now
		}
		if min(h.until, h.busyAt.after(longestIdle)) <= c.now {
			if !l.gathers {
				l.holdAgainAt = c.now.after(longestWait)
			}
			if h.secured && h.tasks > 0 && !h.awaitsVictims() {
				l.letDown = append(l.letDown, a)
			}
		} else if h.tasks > 0 && l.held >= l.unit() && h.fit == l.version.shape && a.state == agentActive && l.mayUse(a, false) {
			if allowed, _ := l.allowance(); allowed > 0 || h.awaitsVictims() {
				return false
			}
		}
		h.count(-h.tasks)
		a.hold, c.placer.idle = nil, false
		c.agents.mayLeave(a)
		c.touch(l.job)
		c.reconsider()
		return true
	})
	c.requeueTouched()
	c.trimSavers()
	c.promise()
}

// promise sets aside, under each maximum, what starving lanes save and what preemption
// has made room for, which the victims could otherwise take back on another agent.
func (c *Core) promise() {
	for _, n := range c.placer.promising {
		n.promised = nil
	}
	c.placer.promising = nil
	setAside := func(l *lane, tasks int) {
		for n := range l.leaf().path {
			if len(n.max) > 0 {
				n.promised.add(l.version.request.Scalars, tasks)
				c.placer.promising = append(c.placer.promising, n)
			}
		}
	}
	for _, h := range c.holds {
		if h.secured {
			setAside(h.lane, h.tasks)
		}
	}
	for _, l := range c.savers {
		setAside(l, l.unit())
	}
}

// reviewSharing looks, from time to time, for tasks and queues that starve.
func (c *Core) reviewSharing() moment {
	if c.totals.pending == 0 && !c.starving || c.drafting {
		return never
	}
	if !c.preempts && len(c.holds)+len(c.savers) == 0 && !c.placer.stirred {
		return never
	}
	if c.reviewAt > c.now {
		return c.reviewAt
	}
	c.reviewAt, c.placer.stirred = c.now.after(sharingPace), false
	waiting := c.firstInLine()
	if c.preempts && c.reconciler.unconfirmed == 0 {
		c.preempt(waiting)
	}
	c.holdForStarving(waiting)
	c.requeueTouched()
	return c.reviewAt
}

// firstInLine gives the first lane of each shape, in the order of their jobs.
func (c *Core) firstInLine() []*lane {
	var lanes []*lane
	for _, r := range c.roles {
		for _, s := range slices.Concat(r.blocked, r.toTry) {
			// A move is not worth another job's room.
			if !s.empty() && s.first().leaves == nil {
				lanes = append(lanes, s.first())
			}
		}
	}
	slices.SortStableFunc(lanes, func(a, b *lane) int { return a.queued.rank.compare(b.queued.rank) })
	return lanes
}

// holdForStarving holds an agent for a lane that has long been passed over by one whose turn comes later.
func (c *Core) holdForStarving(waiting []*lane) {
	tries := 0
	for _, l := range waiting {
		if l.gang() && tries < 8 && c.gather(l) {
			tries++
		}
		p := l.version.partition
		passer := p.placed
		// A new version may have taken it to another partition since.
		if passer == nil || passer == l || passer.version.partition != p {
			continue
		}
		if isAhead, _, _ := ahead(l.leaf(), passer.leaf(), l.queued.rank, p.placedRank, passer.version.request.Scalars); !isAhead {
			if l.passedAt.after(starveAfter) <= c.now {
				l.since = c.now
			}
			continue
		}
		l.passedAt = c.now
		if l.since.after(starveAfter) > c.now || l.holdAgainAt > c.now {
			continue
		}
		if allowed, _ := l.allowance(); allowed == 0 {
			c.save(l, passer)
		} else if l.gang() {
			if l.held == 0 {
				l.gathers, l.holdAgainAt = false, c.now.after(starveAfter)
				c.holdForGang(l, l.outlasts, longestWait)
			}
		} else if !l.mayHoldMore() || c.heldIn(p) >= max(1, p.agents/heldShare) {
			continue
		} else if a := c.soonestFree(l); a != nil {
			c.holdAgent(a, l, false)
		} else {
			l.holdAgainAt = c.now.after(starveAfter)
		}
		if tries++; tries >= 8 {
			break // each may look at every agent or job
		}
	}
	for _, p := range c.partitions {
		p.placed = nil
	}
}

// mayHoldMore allows a lane one agent, and more while its queue stays within its fair share.
func (l *lane) mayHoldMore() bool {
	if allowed, _ := l.allowance(); l.held >= min(allowed, l.queued.waiting) {
		return false
	}
	with := slices.Clone(l.leaf().allocated)
	with.add(l.version.request.Scalars, l.held+1)
	return l.held == 0 || owed(l.leaf(), offers.Quantities(with), l.version.request.Scalars)
}

func (c *Core) heldIn(p *partition) int {
	n := 0
	for _, h := range c.holds {
		if h.agent.partition == p && !h.secured {
			n++
		}
	}
	return n
}

// soonestFree finds the agent where the least part of other jobs' tasks must end for
// a lane's task, of those where batch tasks are all that is in its way. The job's
// own tasks do not count, as it gains nothing by replacing those. It gives nil if
// an agent has room already.
func (c *Core) soonestFree(l *lane) *agent {
	defer c.countIdleVolumes(l)()
	type candidate struct {
		agent *agent
		short float64
	}
	var candidates []candidate
	size := l.version.request.Scalars
	own := make([]offers.Amount, len(c.agents.byNumber))
	for t := range l.job.tasks.after(0) {
		if t.State().Live() {
			own[t.agent.number]++
		}
	}
	for _, a := range c.agents.byNumber {
		if a == nil || a.hold != nil || a.state != agentActive || !l.mayUse(a, false) || !a.couldHave(size) {
			continue
		}
		k := candidate{agent: a}
		for _, q := range size {
			used := offers.Quantities(a.allocated).Get(q.Name)
			k.short = max(k.short, float64(q.Amount-a.usable.Get(q.Name)+used)/float64(max(1, used-own[a.number]*q.Amount)))
		}
		candidates = append(candidates, k)
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.short, b.short) })
	for _, k := range candidates[:min(len(candidates), agentsWeighed)] {
		if l.fits(k.agent, 1, none) {
			return nil
		}
		if l.fits(k.agent, 1, l.outlasts) {
			return k.agent
		}
	}
	return nil
}

// none is for when no task is taken to be gone.
func none(*task) bool { return false }

// fits reports whether so many of the lane's tasks would fit on an agent if some tasks were gone.
func (l *lane) fits(a *agent, tasks int, gone func(*task) bool) bool {
	room := a.lessTasks(a.total, gone).Sub(a.others)
	for range tasks {
		match, lacks := room.Match(l.version.request)
		if lacks != nil {
			return false
		}
		room = room.Sub(match.Resources())
	}
	return true
}
