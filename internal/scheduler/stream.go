package scheduler

import (
	"fmt"
	"time"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

// Event takes an event of the master's stream. The event must not change afterwards.
func (c *Core) Event(e *protos.Event, now time.Time) {
	c.advance(now)
	switch {
	case e.Type == protos.Event_SUBSCRIBED && e.Subscribed != nil:
		c.subscribe(e.Subscribed.FrameworkID.Value)
	case e.Type == protos.Event_ERROR:
		c.refused(e.Error.GetMessage())
	case !c.subscribed:
	case e.Type == protos.Event_OFFERS && e.Offers != nil:
		for i := range e.Offers.Offers {
			c.offer(&e.Offers.Offers[i])
		}
	case e.Type == protos.Event_RESCIND && e.Rescind != nil:
		c.rescind(e.Rescind.OfferID.Value)
	case e.Type == protos.Event_INVERSE_OFFERS && e.InverseOffers != nil:
		for i := range e.InverseOffers.InverseOffers {
			c.inverseOffer(&e.InverseOffers.InverseOffers[i])
		}
	case e.Type == protos.Event_RESCIND_INVERSE_OFFER && e.RescindInverseOffer != nil:
		c.rescindInverseOffer(e.RescindInverseOffer.InverseOfferID.Value)
	case e.Type == protos.Event_UPDATE && e.Update != nil:
		c.update(&e.Update.Status)
	case e.Type == protos.Event_FAILURE && e.Failure != nil && e.Failure.ExecutorID == nil:
		if a := c.agents.byID[e.Failure.AgentID.GetValue()]; a != nil {
			c.setAgent(a, agentUnreachable, a.total)
		}
	}
}

// Disconnected says that the subscription has ended, or could not be made.
func (c *Core) Disconnected(cause string, now time.Time) {
	c.advance(now)
	c.unsubscribe()
	c.problem = cause
}

// unsubscribe forgets all that lasts only as long as a subscription. Subscribing
// again voids every offer, so it also fences every ACCEPT that is under way.
func (c *Core) unsubscribe() {
	for _, a := range c.placer.open {
		for _, t := range a.tasks {
			t.launching = false
		}
	}
	for _, f := range c.flights.byID {
		for _, t := range f.tasks {
			t.launching = false
		}
	}
	if c.subscribed {
		c.doubtServices()
	}
	for _, a := range c.agents.askedBack {
		a.inverseOffers = nil
	}
	clear(c.agents.askedBack)
	for _, vol := range c.volumes {
		vol.missed = false
	}
	c.placer.atVolumes, c.placer.windows, c.placer.holdUntil = nil, nil, 0
	clear(c.placer.open)
	clear(c.flights.byID)
	for id := range c.flights.volumes {
		c.offerGone(id)
	}
	c.subscribed, c.pool, c.flights.retries, c.output.Calls = false, offers.NewPool(), nil, nil
	for _, r := range c.roles {
		r.wish = wish{}
	}
}

func (c *Core) subscribe(frameworkID string) {
	c.unsubscribe()
	if old := c.framework.ID; old != "" && old != frameworkID || frameworkID == "" {
		c.output.Fatal = fmt.Errorf("the master subscribed Tender as framework %q, but the store belongs to framework %q", frameworkID, old)
		return
	}
	if c.framework.ID == "" {
		c.framework.ID, c.dirty.framework = frameworkID, true
	}
	c.subscribed, c.problem = true, ""
	c.distrustTasks()
	c.doubtWindows()
	for _, name := range c.jobNames {
		c.touch(c.jobs[name])
	}
}

// refused handles an ERROR event. Mesos tells its causes apart only by their text.
func (c *Core) refused(message string) {
	c.unsubscribe()
	c.problem = "the master said: " + message
	switch message {
	case "Framework has been removed":
		c.output.Fatal = fmt.Errorf("the master has removed framework %s and killed its tasks, after a teardown or its failover timeout. "+
			"Tender never takes a new framework ID by itself: to keep all jobs and run them as a new framework, run 'tender store forget-framework %[1]s --data-dir DIR' and start again", c.framework.ID)
	case "Framework failed over":
		c.output.Fatal = fmt.Errorf("another scheduler has subscribed as framework %s, probably a Tender with a copy of this data directory. "+
			"Only one may run: stop the other before you start this one again", c.framework.ID)
	}
}

func (c *Core) offer(o *protos.Offer) {
	c.totals.offersReceived++
	if o.AgentID.Value == "" {
		c.warn(fmt.Sprintf("offer %q names no agent, and is declined", o.ID.Value))
		c.decline(c.roleNamed(o.AllocationInfo.GetRole()), []protos.OfferID{o.ID}, refuseUseless)
		return
	}
	a := c.offeringAgent(o)
	c.followMaintenance(a, o.Unavailability)
	if o.Unavailability != nil {
		c.placer.windows = append(c.placer.windows, o)
	}
	c.followVolumes(a, o.Resources)
	c.pooled(a, o)
}

func (c *Core) pooled(a *agent, o *protos.Offer) {
	c.placer.idle = false
	a.partition.offered(o)
	m := c.pool.Add(o, offers.Agent{Number: a.number, HasGPUs: a.hasGPUs})
	if r := c.roleNamed(m.Role); r != nil {
		r.offered(m)
	}
	if len(a.volumes) > 0 {
		c.placer.atVolumes = append(c.placer.atVolumes, m)
		c.noteVolumes(a, o)
	}
}

// noteVolumes remembers which of the agent's volumes are in an offer.
func (c *Core) noteVolumes(a *agent, o *protos.Offer) {
	resources := offers.FromProto(o.Resources)
	for _, vol := range a.volumes {
		if reserved, disk := vol.find(resources); reserved != nil || disk != nil {
			if c.flights.volumes == nil {
				c.flights.volumes = map[string][]*volume{}
			}
			vol.offers, vol.missed = vol.offers+1, false
			c.flights.volumes[o.ID.Value] = append(c.flights.volumes[o.ID.Value], vol)
		}
	}
}

// offerGone follows the moment when the master has an offer back.
func (c *Core) offerGone(id string) {
	for _, vol := range c.flights.volumes[id] {
		vol.offers, vol.seen = vol.offers-1, c.now
	}
	delete(c.flights.volumes, id)
}

func (c *Core) rescind(offerID string) {
	// Tasks that are stored stay stored. Their ACCEPT goes out, and Mesos drops them.
	if m := c.pool.Find(offerID); c.placer.open[m] != nil {
		c.accept(m, 0)
	}
	c.pool.Rescind(offerID)
	c.offerGone(offerID)
}
