package scheduler

import (
	"math"
	"slices"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/protos"
)

const (
	// maintenanceLead is how long before its window an agent is drained.
	maintenanceLead = 24 * time.Hour
	// rescindGrace is how long a drain outlasts its inverse offer. Mesos also
	// rescinds one that it is about to make again.
	rescindGrace = 10 * time.Second
	// askAgainAfter is the filter on an inverse offer that is answered.
	askAgainAfter = time.Minute
)

// followMaintenance drains an agent for a window that is near, and ends that drain
// when there is none. An operator's own drain is left as it is.
func (c *Core) followMaintenance(a *agent, window *protos.Unavailability) {
	if a.drain != nil && !a.drain.record.Maintenance {
		return
	}
	if window == nil {
		c.endDrain(a, byTender)
		return
	}
	record := records.Drain{Started: c.wall, Deadline: max(0, window.Start.Nanoseconds), By: byTender, Maintenance: true}
	if d := window.Duration; d != nil {
		record.Until = record.Deadline + min(max(d.Nanoseconds, 1), math.MaxInt64-record.Deadline)
	}
	switch {
	case record.Deadline-c.wall > int64(maintenanceLead) || record.Until != 0 && record.Until <= c.wall:
		c.endDrain(a, byTender)
	case a.drain == nil || a.drain.record.Deadline != record.Deadline:
		c.beginDrain(a, record)
	case a.drain.record.Until != record.Until:
		c.setDrainEnd(a, record.Until)
	}
}

// reviewWindows looks again at the offers in the pool, whose windows may have come near while they lay there.
func (c *Core) reviewWindows() {
	c.placer.windows = slices.DeleteFunc(c.placer.windows, func(o *protos.Offer) bool { return c.pool.Find(o.ID.Value) == nil })
	for _, o := range c.placer.windows {
		if a := c.agents.byID[o.AgentID.Value]; a != nil && a.drain == nil {
			c.followMaintenance(a, o.Unavailability)
		}
	}
}

func (c *Core) setDrainEnd(a *agent, until int64) {
	record := a.drain.record
	record.Until, record.Started = until, min(record.Started, c.wall)
	c.loadDrain(a, record)
	c.agentChanged(a)
}

// inverseOffer is held until the agent is drained, and then accepted.
func (c *Core) inverseOffer(o *protos.InverseOffer) {
	a := c.agents.byID[o.AgentID.GetValue()]
	if a != nil {
		c.followMaintenance(a, &o.Unavailability)
	}
	if a == nil || a.drain == nil {
		c.declineInverseOffers([]protos.OfferID{o.ID}) // it is too early or too late
		return
	}
	a.inverseOffers, c.agents.askedBack[o.ID.Value] = append(a.inverseOffers, o.ID), a
	c.checkDrained(a)
}

// takeInverseOffers gives the agent's inverse offers, to be answered.
func (as *agents) takeInverseOffers(a *agent) []protos.OfferID {
	ids := a.inverseOffers
	for _, id := range ids {
		delete(as.askedBack, id.Value)
	}
	a.inverseOffers = nil
	return ids
}

func (c *Core) acceptInverseOffers(ids []protos.OfferID) {
	if len(ids) > 0 {
		c.fly(&flight{offerIDs: ids, inverse: true, refuse: askAgainAfter}, &protos.Call{Type: protos.Call_ACCEPT_INVERSE_OFFERS, AcceptInverseOffers: &protos.Call_AcceptInverseOffers{
			InverseOfferIDs: ids, Filters: filters(askAgainAfter),
		}})
	}
}

// declineInverseOffers has Mesos ask again, which it never does while one is held.
func (c *Core) declineInverseOffers(ids []protos.OfferID) {
	if len(ids) > 0 {
		f := &flight{offerIDs: ids, inverse: true, refuse: askAgainAfter}
		c.fly(f, f.decline())
	}
}

func (c *Core) rescindInverseOffer(id string) {
	a := c.agents.askedBack[id]
	if a == nil {
		return
	}
	delete(c.agents.askedBack, id)
	a.inverseOffers = slices.DeleteFunc(a.inverseOffers, func(other protos.OfferID) bool { return other.Value == id })
	c.doubtWindow(a, rescindGrace)
}

// doubtWindows begins a subscription. Nothing tells of a window that was called off
// meanwhile, but for one that stands Mesos soon asks again wherever tasks run.
func (c *Core) doubtWindows() {
	for _, a := range c.agents.byNumber {
		if a != nil && a.live > 0 {
			c.doubtWindow(a, askAgainAfter+rescindGrace)
		}
	}
}

// doubtWindow ends a drain for maintenance unless Mesos names the window again in time.
func (c *Core) doubtWindow(a *agent, patience time.Duration) {
	if d := a.drain; d != nil && d.record.Maintenance && c.now.after(patience) < d.until {
		c.setDrainEnd(a, c.wall+int64(patience))
	}
}
