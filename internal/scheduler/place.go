package scheduler

import (
	"time"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

const (
	// launchesPerFlush keeps each commit short, so that a user's write never waits
	// for a whole large launch.
	launchesPerFlush = 500
	// During a large launch, an ACCEPT waits up to longestFill for more tasks, and
	// offers that have none are held for up to longestHold.
	longestFill = 2 * time.Second
	longestHold = 20 * time.Second
	// offersPerDecline bounds the size of a call.
	offersPerDecline = 1000
)

// placer turns waiting instances into launches. It holds offers only while it has
// work that might fit them: what is left over is worth more to other frameworks,
// and the master adds to it whatever becomes free.
type placer struct {
	shapes  map[shapeKey]*shape
	tickets int64
	// open has the offers that tasks have been placed on, until they are accepted.
	open map[*offers.Merged]*acceptance
	// atVolumes has the new offers of agents with persistent volumes.
	atVolumes []*offers.Merged
	// windows has the offers that name a maintenance window.
	windows []*protos.Offer
	// idle is whether the pool has only offers that are kept for holds, and stirred
	// whether a task has been placed, or a gang has fitted in part, since starving ones were looked for.
	idle, stirred bool
	// keeping is whether offers were kept for a hold, and lookAgain whether they may be of use now.
	keeping, lookAgain bool
	// reshaped ends a pass, as a job has moved to a shape that is out of order or not in it.
	reshaped bool
	// promising has the queues with anything promised.
	promising []*node
	// These are set while placing takes several turns.
	acceptAt, holdUntil moment
	workshop            workshop
}

// acceptance is the tasks of one ACCEPT, and at the same index what each needs for its TaskInfo.
type acceptance struct {
	tasks    []*task
	launches []launch
	// operations come before the launch.
	operations []protos.Offer_Operation
}

type launch struct {
	template *template
	// reserved is all that the task takes, if any of that is reserved.
	reserved *offers.Resources
}

// place launches what fits, in the order of the queues, and gives back the rest of the offers.
func (c *Core) place() moment {
	p := &c.placer
	c.trimHolds()
	if p.keeping && p.lookAgain {
		p.idle = false
		for m := range c.pool.All() {
			if r := c.roleNamed(m.Role); r != nil {
				r.offered(m)
			}
		}
	}
	if p.lookAgain = false; p.idle || c.pool.Len() == 0 {
		p.holdUntil = 0
		return never
	}
	if c.makingWay() {
		return never
	}
	c.reviewWindows()
	c.pool.Expect(offers.Quantities(c.totals.demand), offers.Quantities(c.totals.capacity))
	c.placeAtVolumes()
	c.requeueTouched()
	budget := launchesPerFlush
	for _, r := range c.roles {
		if r.hasOffers {
			budget = c.placeRole(r, budget)
		}
	}
	c.requeueTouched()
	c.trimHolds()
	p.stirred = p.stirred || budget < launchesPerFlush
	if p.holdUntil == 0 {
		p.acceptAt, p.holdUntil = c.now.after(longestFill), c.now.after(longestHold)
	}
	switch {
	case budget > 0:
		c.giveBack(refuseUseless)
	case p.holdUntil <= c.now:
		c.giveBack(0)
	case p.acceptAt <= c.now:
		p.acceptAt = c.now.after(longestFill)
		for m := range c.pool.All() {
			if p.open[m] != nil {
				c.accept(m, 0)
			}
		}
		return c.now
	default:
		return c.now
	}
	return never
}

func (c *Core) placeLane(l *lane, wanted int) int {
	v := l.version
	defer c.countIdleVolumes(l)()
	f := c.newFinder(l)
	placed := 0
	for ; placed < wanted; placed++ {
		m, match := f.next()
		if m == nil {
			break
		}
		if in := l.takeInstance(); v.spec.Persistent != nil {
			c.launchOnNewVolume(c.addVolume(in, v, m), in, v, m, match)
		} else {
			c.launch(in, v, m, match)
		}
		l.useHold(c.agents.byNumber[m.Agent.Number])
	}
	f.search.Close()
	for _, m := range f.full {
		if c.placer.open[m] != nil {
			c.accept(m, 0)
		}
	}
	return placed
}

func (c *Core) accept(m *offers.Merged, refuse time.Duration) {
	a := c.placer.open[m]
	delete(c.placer.open, m)
	c.pool.Remove(m)
	if len(a.tasks) > 0 {
		a.operations = append(a.operations, protos.Offer_Operation{Type: protos.Offer_Operation_LAUNCH, Launch: &protos.Offer_Operation_Launch{TaskInfos: c.placer.workshop.taskInfos(a)}})
	}
	c.fly(&flight{role: c.roleNamed(m.Role), offerIDs: m.IDs, refuse: refuse, tasks: a.tasks}, &protos.Call{
		Type: protos.Call_ACCEPT, Accept: &protos.Call_Accept{OfferIDs: m.IDs, Filters: filters(refuse), Operations: a.operations},
	})
}

// opened gives what will be done with these offers.
func (p *placer) opened(m *offers.Merged) *acceptance {
	open := p.open[m]
	if open == nil {
		open = &acceptance{tasks: make([]*task, 0, 16), launches: make([]launch, 0, 16)}
		p.open[m] = open
	}
	return open
}

// giveBack accepts the offers that have tasks, and declines all others that are not kept for a hold.
func (c *Core) giveBack(refuse time.Duration) {
	c.placer.holdUntil, c.placer.idle, c.placer.keeping = 0, true, false
	for _, p := range c.partitions {
		p.inHand = size{}
	}
	unused := map[*role][]protos.OfferID{}
	for m := range c.pool.All() {
		if c.placer.open[m] != nil {
			c.accept(m, refuse)
			continue
		}
		if len(c.holds) > 0 {
			if c.keeps(m) {
				c.placer.keeping = true
				continue
			}
			c.pool.Remove(m)
		}
		r := c.roleNamed(m.Role)
		if unused[r] = append(unused[r], m.IDs...); len(unused[r]) >= offersPerDecline {
			c.decline(r, unused[r], refuse)
			unused[r] = nil
		}
	}
	for _, r := range c.roles {
		c.decline(r, unused[r], refuse)
		r.hasOffers = false
	}
	c.decline(nil, unused[nil], refuse)
	if len(c.holds) == 0 {
		c.pool = offers.NewPool() // which is quicker than to remove each
	}
}

func (c *Core) decline(r *role, ids []protos.OfferID, refuse time.Duration) {
	if len(ids) > 0 {
		c.totals.offersDeclined += uint64(len(ids))
		f := &flight{role: r, offerIDs: ids, refuse: refuse}
		c.fly(f, f.decline())
	}
}
