package localcluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

// batchDelay gathers freed resources into one allocation. It also keeps a
// framework that declines without a filter from spinning.
const batchDelay = 50 * time.Millisecond

const anyRole = "*"

type offer struct {
	id        string
	claim     *claim
	agent     *agent
	resources offers.Resources
}

// allocatable is Mesos's minimum: 0.01 cpus or 32 MiB.
func allocatable(r offers.Resources) bool {
	q := r.Scalars()
	return q.Get("cpus") >= offers.AmountOf(0.01) || q.Get("mem") >= offers.AmountOf(32)
}

func (m *master) markChanged(a *agent) {
	if !a.changed {
		a.changed = true
		m.changed = append(m.changed, a)
	}
	if m.batch == nil {
		m.batch = time.AfterFunc(batchDelay, func() { nudge(m.wake) })
	}
}

func (m *master) allocateUntil(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.wake:
			m.mu.Lock()
			m.allocate()
			m.mu.Unlock()
		}
	}
}

func (m *master) allocate() {
	if m.allChanged {
		for a := range m.spare {
			m.markChanged(a)
		}
	}
	agents := m.changed
	m.changed, m.allChanged = nil, false
	stopTimer(&m.batch)
	// Mesos offers agents in no fixed order, so no framework should come to rely on one.
	rand.Shuffle(len(agents), func(i, j int) { agents[i], agents[j] = agents[j], agents[i] })

	claims := m.activeClaims()
	made := map[*framework][]protos.Offer{}
	for _, a := range agents {
		a.changed = false
		slices.SortFunc(claims, m.compareClaims)
		for _, c := range claims {
			if o := m.makeOffer(c, a); o != nil {
				made[c.framework] = append(made[c.framework], o.proto())
			}
		}
		if allocatable(a.free) {
			m.spare.add(a)
		} else {
			delete(m.spare, a)
		}
	}
	for f, list := range made {
		f.send(&protos.Event{Type: protos.Event_OFFERS, Offers: &protos.Event_Offers{Offers: list}})
	}
	m.makeInverseOffers(agents)
}

func (m *master) activeClaims() []*claim {
	var claims []*claim
	for _, f := range m.frameworks {
		for _, c := range f.claims {
			if f.stream != nil && c.subscribed && !c.suppressed {
				claims = append(claims, c)
			}
		}
	}
	return claims
}

func (m *master) newOfferID() string {
	m.offerSeq++
	return fmt.Sprintf("%s-O%d", m.id, m.offerSeq)
}

// makeOffer gives the claim all that it may have of the agent, or returns nil.
func (m *master) makeOffer(c *claim, a *agent) *offer {
	if a.capacity.Get("gpus") > 0 && !hasCapability(c.framework.info, protos.FrameworkInfo_Capability_GPU_RESOURCES) {
		return nil
	}
	resources := a.free.For(c.role)
	if !hasCapability(c.framework.info, protos.FrameworkInfo_Capability_RESERVATION_REFINEMENT) {
		resources = offers.FromProto(slices.DeleteFunc(resources.Proto(""), func(r protos.Resource) bool { return len(r.Reservations) > 1 }))
	}
	if !allocatable(resources) || c.filtered(a, resources) {
		return nil
	}
	o := &offer{id: m.newOfferID(), claim: c, agent: a, resources: resources}
	m.offers[o.id] = o
	a.offers.add(o)
	c.framework.offers.add(o)
	a.free = a.free.Sub(resources)
	c.charge(resources.Scalars())
	return o
}

// withdraw ends the offer. Its resources stay charged to the claim, for tasks or for giveBack.
func (m *master) withdraw(o *offer) {
	delete(m.offers, o.id)
	delete(o.agent.offers, o)
	delete(o.claim.framework.offers, o)
}

func (m *master) giveBack(c *claim, a *agent, resources offers.Resources) {
	if resources.IsZero() {
		return
	}
	c.refund(resources.Scalars())
	a.free = a.free.Add(resources)
	m.markChanged(a)
}

func (m *master) discard(o *offer) {
	m.withdraw(o)
	m.giveBack(o.claim, o.agent, o.resources)
}

func (m *master) decline(call *protos.Call_Decline) {
	for _, id := range call.OfferIDs {
		if o := m.offers[id.Value]; o != nil {
			m.discard(o)
			m.addFilter(o.claim, o.agent, o.resources, call.Filters)
		}
	}
}

func (o *offer) proto() protos.Offer {
	f, a := o.claim.framework, o.agent
	resources := o.resources.Proto(o.claim.role)
	if !hasCapability(f.info, protos.FrameworkInfo_Capability_RESERVATION_REFINEMENT) {
		for i := range resources {
			addOldSpelling(&resources[i])
			resources[i].Reservations = nil
		}
	}
	return protos.Offer{
		ID: protos.OfferID{Value: o.id}, FrameworkID: protos.FrameworkID{Value: f.id}, AgentID: protos.AgentID{Value: a.id},
		Hostname: a.Hostname, URL: a.url(f.agentsAt), Resources: resources, Attributes: a.Attributes,
		Unavailability: a.unavailability, AllocationInfo: &protos.Resource_AllocationInfo{Role: new(o.claim.role)},
	}
}

// addOldSpelling sets role and reservation, which cannot express a refined reservation.
func addOldSpelling(r *protos.Resource) {
	if len(r.Reservations) > 1 {
		return
	}
	r.Role = new(reservedFor(r))
	if len(r.Reservations) == 1 && r.Reservations[0].GetType() == protos.Resource_ReservationInfo_DYNAMIC {
		r.Reservation = &protos.Resource_ReservationInfo{Principal: r.Reservations[0].Principal, Labels: r.Reservations[0].Labels}
	}
}

func reservedFor(r *protos.Resource) string {
	if len(r.Reservations) == 0 {
		return r.GetRole()
	}
	return r.Reservations[len(r.Reservations)-1].GetRole()
}
