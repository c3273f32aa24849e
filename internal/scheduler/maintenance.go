package scheduler

import (
	"math"
	"slices"
	"time"

	"github.com/tender/tender/protos"
)

const (
	// maintenanceLead is how long before its window an agent is drained.
	maintenanceLead = 24 * time.Hour
	// rescindGrace is how long a drain outlasts its inverse offer. Mesos also
	// rescinds one that it is about to make again.
	rescindGrace = 10 * time.Second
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
	record := protos.DrainRecord{Started: c.wall, Deadline: max(0, window.Start.Nanoseconds), By: byTender, Maintenance: true}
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
		// It is too early or too late. Mesos asks again.
		c.send(&protos.Call{Type: protos.Call_DECLINE_INVERSE_OFFERS, DeclineInverseOffers: &protos.Call_DeclineInverseOffers{
			InverseOfferIDs: []protos.OfferID{o.ID}, Filters: filters(10 * time.Minute),
		}})
		return
	}
	a.inverseOffers, c.agents.askedBack[o.ID.Value] = append(a.inverseOffers, o.ID), a
	c.checkDrained(a)
}

func (c *Core) acceptInverseOffers(a *agent) {
	if len(a.inverseOffers) == 0 {
		return
	}
	for _, id := range a.inverseOffers {
		delete(c.agents.askedBack, id.Value)
	}
	c.send(&protos.Call{Type: protos.Call_ACCEPT_INVERSE_OFFERS, AcceptInverseOffers: &protos.Call_AcceptInverseOffers{
		InverseOfferIDs: a.inverseOffers, Filters: filters(time.Minute),
	}})
	a.inverseOffers = nil
}

func (c *Core) rescindInverseOffer(id string) {
	a := c.agents.askedBack[id]
	if a == nil {
		return
	}
	delete(c.agents.askedBack, id)
	a.inverseOffers = slices.DeleteFunc(a.inverseOffers, func(other protos.OfferID) bool { return other.Value == id })
	if a.drain != nil && a.drain.record.Maintenance {
		c.setDrainEnd(a, c.wall+int64(rescindGrace))
	}
}
