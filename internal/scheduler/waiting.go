package scheduler

import (
	"slices"

	"github.com/tender/tender/offers"
)

// role is the work that waits for one role's offers.
type role struct {
	name string
	wish
	waiting int // instances
	// toTry holds shapes by the ticket of their first job. Those that fitted
	// nowhere are blocked until an offer comes that might hold them.
	toTry   heap[*shape]
	blocked []*shape
	// largest bounds the offers that have come since the blocked were looked at.
	largest   size
	hasOffers bool
}

// size is enough to rule out most shapes at a glance.
type size struct{ cpus, mem offers.Amount }

// shape is the jobs that fit in the same places, oldest first. If one of them
// fits nowhere, the others need not be tried.
type shape struct {
	key  string
	size size
	// line has stale entries for jobs that have left it.
	line []place
	jobs int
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
		if s.jobs == 0 {
			return true
		}
		worthTrying := s.size.cpus <= r.largest.cpus && s.size.mem <= r.largest.mem
		if worthTrying {
			r.toTry.push(s.first().ticket, s)
		}
		return worthTrying
	})
	r.largest = size{}
}

// first gives the job that has waited longest. There must be one.
func (s *shape) first() place {
	for s.line[0].stale() {
		s.line = s.line[1:]
	}
	return s.line[0]
}

func (p place) stale() bool { return p.lane.queued.ticket != p.ticket }

// touch notes that a job's waiting instances may have changed.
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
		if j.service() && !j.record.Deleting {
			c.steer(j)
		}
		c.requeue(j)
	}
	c.touched = nil
}

// demand is so many tasks of one size.
type demand struct {
	size  offers.Quantities
	tasks int
}

// requeue brings the roles, shapes and totals in line with a job.
func (c *Core) requeue(j *job) {
	pending := j.vacant()
	c.totals.pending += pending - j.pending
	c.totals.demand.add(j.demand.size, -j.demand.tasks)
	j.pending, j.demand = pending, demand{j.active.request.Scalars, pending + j.states.live()}
	c.totals.demand.add(j.demand.size, j.demand.tasks)
	for l := range j.lanes {
		c.requeueLane(l, l.waiting())
	}
}

func (c *Core) requeueLane(l *lane, waiting int) {
	q, v := &l.queued, l.version
	if v.role == nil {
		waiting = 0
	}
	if q.shape != nil && (waiting == 0 || q.shape.key != v.shape) {
		c.leaveLine(l)
	}
	if waiting > 0 {
		if q.shape == nil {
			c.joinLine(l)
		}
		v.role.fresh = v.role.fresh || l.loosened
		v.role.waiting += waiting - q.waiting
		q.waiting = waiting
	}
	l.loosened = false
}

func (c *Core) joinLine(l *lane) {
	v, p := l.version, &c.placer
	p.tickets++
	s := p.shapes[v.shape]
	if s == nil {
		s = &shape{key: v.shape, size: size{v.request.Scalars.Get("cpus"), v.request.Scalars.Get("mem")}}
		p.shapes[v.shape] = s
		v.role.toTry.push(p.tickets, s)
		v.role.fresh = true
	}
	s.line = append(s.line, place{l, p.tickets})
	s.jobs++
	l.queued = queued{role: v.role, shape: s, ticket: p.tickets}
}

func (c *Core) leaveLine(l *lane) {
	q := &l.queued
	s, r := q.shape, q.role
	r.waiting -= q.waiting
	*q = queued{}
	if s.jobs--; len(s.line) > 2*s.jobs {
		s.line = slices.DeleteFunc(s.line, place.stale)
	}
	if s.jobs == 0 {
		delete(c.placer.shapes, s.key)
	}
	if len(r.toTry)+len(r.blocked) > 2*len(c.placer.shapes)+64 {
		r.sweep()
	}
}

// sweep drops the shapes that nothing waits for, which otherwise go only when offers come.
func (r *role) sweep() {
	r.blocked = slices.DeleteFunc(r.blocked, func(s *shape) bool { return s.jobs == 0 })
	old := r.toTry
	r.toTry = nil
	for _, entry := range old {
		if entry.value.jobs > 0 {
			r.toTry.push(entry.rank, entry.value)
		}
	}
}
