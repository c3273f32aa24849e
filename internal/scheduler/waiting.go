package scheduler

import (
	"slices"
	"time"

	"github.com/tender/tender/offers"
)

// role is the work that waits for one role's offers.
type role struct {
	name string
	wish
	waiting int // instances
	// Shapes that fitted nowhere are blocked until an offer comes that might hold them.
	toTry, blocked []*shape
	// largest bounds the offers that have come since the blocked were looked at.
	largest   size
	hasOffers bool
}

// size is enough to rule out most shapes at a glance.
type size struct{ cpus, mem offers.Amount }

// shape is the lanes of one queue that fit in the same places. If the first of
// them fits nowhere, the others need not be tried.
type shape struct {
	key  shapeKey
	size size
	// line has stale entries for lanes that have left it, or have a new rank.
	line  heap[place]
	lanes int
}

type shapeKey struct {
	fit  string
	leaf *node
	// max_running_jobs holds back only jobs that are not running yet.
	running bool
	// only is the shape's one lane, if other agents are open to it than to the lanes that are like it.
	only *lane
}

type place struct {
	lane   *lane
	ticket int64
}

func (c *Core) roleNamed(name string) *role {
	if i := slices.IndexFunc(c.roles, func(r *role) bool { return r.name == name }); i >= 0 {
		return c.roles[i]
	}
	return nil
}

func (r *role) offered(m *offers.Merged) {
	r.largest = size{max(r.largest.cpus, m.Amount("cpus")), max(r.largest.mem, m.Amount("mem"))}
	r.hasOffers, r.suppressed = true, false
}

// unblock lets the shapes be tried again that the new offers might hold.
func (r *role) unblock() {
	r.blocked = slices.DeleteFunc(r.blocked, func(s *shape) bool {
		worthTrying := s.size.cpus <= r.largest.cpus && s.size.mem <= r.largest.mem
		if worthTrying {
			r.toTry = append(r.toTry, s)
		}
		return worthTrying || s.empty()
	})
	r.largest = size{}
}

func (s *shape) empty() bool { return s.lanes == 0 }

// first gives the lane whose turn it is. There must be one.
func (s *shape) first() *lane {
	for s.line[0].value.stale() {
		s.line.pop()
	}
	return s.line[0].value.lane
}

func (p place) stale() bool { return p.lane.queued.ticket != p.ticket }

// touch notes that a job's tasks or waiting instances may have changed.
func (c *Core) touch(j *job) {
	if !j.touched {
		j.touched, c.touched = true, append(c.touched, j)
	}
}

func (c *Core) requeueTouched() {
	// Steering a job may touch it again.
	for i := 0; i < len(c.touched); i++ { //nolint:intrange // the list grows
		j := c.touched[i]
		j.touched = false
		if j.mover != nil {
			c.tendMove(j)
		}
		switch {
		case j.record.Deleting:
		case j.service():
			c.steer(j)
		default:
			c.tendBatch(j)
		}
		c.requeue(j)
	}
	c.touched = nil
	c.reshare()
}

// demand is so many tasks of one size.
type demand struct {
	size  offers.Quantities
	tasks int
}

// requeue brings the queues, roles, shapes and totals in line with a job.
func (c *Core) requeue(j *job) {
	size, vacant := j.active.request.Scalars, j.wanted()
	c.totals.pending += vacant - j.pending.tasks
	c.totals.demand.add(j.demand.size, -j.demand.tasks)
	j.pending, j.demand = demand{size, vacant}, demand{size, vacant + j.states.live()}
	c.totals.demand.add(j.demand.size, j.demand.tasks)
	for l := range j.lanes {
		j.stakeIn(l.version.partition)
	}
	c.post(j)
	for l := range j.lanes {
		c.requeueLane(l, l.waiting())
	}
}

func (c *Core) requeueLane(l *lane, waiting int) {
	q, v := &l.queued, l.version
	loosened := l.loosened
	if l.loosened = false; v.role == nil || waiting == 0 {
		c.leaveLine(l)
		l.since = never
		return
	}
	s := l.job.stakeIn(v.partition)
	key := shapeKey{fit: v.shape, leaf: s.leaf, running: s.posted.running > 0 && s.leaf.limitsJobs()}
	if l.held > 0 || l.leaves != nil || len(l.job.blames.agents) > 0 {
		key.only = l
	}
	if q.shape == nil || q.shape.key != key {
		c.leaveLine(l)
		c.joinLine(l, key)
	}
	l.since = min(l.since, c.now)
	if r := l.rank(); q.ticket == 0 || r != q.rank {
		c.placer.tickets++
		q.ticket, q.rank = c.placer.tickets, r
		q.shape.line.push(r, place{l, q.ticket})
		q.shape.tidy()
	}
	v.role.fresh = v.role.fresh || loosened
	v.role.waiting += waiting - q.waiting
	q.waiting = waiting
}

// rerank puts all waiting jobs in order again.
func (c *Core) rerank() {
	for _, name := range c.jobNames {
		for l := range c.jobs[name].lanes {
			if l.queued.shape != nil {
				c.requeueLane(l, l.queued.waiting)
			}
		}
	}
}

// leaf gives the queue that the lane's tasks count for, in their partition.
func (l *lane) leaf() *node {
	return l.job.stakeIn(l.version.partition).leaf
}

// age orders jobs that are otherwise equal.
func (j *job) age() int64 {
	if i := slices.IndexFunc(j.runs, (*run).underWay); i >= 0 {
		return j.runs[i].Created
	}
	return j.record.Created
}

// stamp gives the time, but never the same twice, so that jobs keep the order in which they came.
func (c *Core) stamp() int64 {
	if c.lastStamp++; c.lastStamp < c.wall || c.lastStamp > c.wall+int64(time.Second) {
		c.lastStamp = c.wall
	}
	return c.lastStamp
}

func (c *Core) joinLine(l *lane, key shapeKey) {
	v, p := l.version, &c.placer
	s := p.shapes[key]
	if s == nil {
		s = &shape{key: key, size: size{v.request.Scalars.Get("cpus"), v.request.Scalars.Get("mem")}}
		p.shapes[key], v.role.toTry, v.role.fresh = s, append(v.role.toTry, s), true
	}
	s.lanes++
	l.queued = queued{role: v.role, shape: s}
}

func (c *Core) leaveLine(l *lane) {
	q := &l.queued
	s, r := q.shape, q.role
	if s == nil {
		return
	}
	r.waiting -= q.waiting
	*q = queued{}
	s.lanes--
	if s.tidy(); s.empty() {
		delete(c.placer.shapes, s.key)
	}
	// Otherwise the shapes that nothing waits for go only when offers come.
	if len(r.toTry)+len(r.blocked) > 2*len(c.placer.shapes)+64 {
		r.toTry, r.blocked = slices.DeleteFunc(r.toTry, (*shape).empty), slices.DeleteFunc(r.blocked, (*shape).empty)
	}
}

// tidy drops the line's stale entries once they are most of it.
func (s *shape) tidy() {
	if len(s.line) <= 2*s.lanes+8 {
		return
	}
	old := s.line
	s.line = nil
	for _, entry := range old {
		if !entry.value.stale() {
			s.line.push(entry.rank, entry.value)
		}
	}
}
