package world

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

// master behaves as Mesos's does towards one partition-aware framework.
type master struct {
	// agents has that of each machine, and then former ones that the master had yet to give up.
	agents []*agent
	byID   map[string]*agent
	// tasks has every task that was ever launched, so that a second launch shows.
	tasks map[string]*task
	// offers has those that are outstanding, and spent the IDs of those that an ACCEPT has named.
	offers map[string]*offer
	spent  map[string]bool
	// denied has the tasks that the master was asked about before they were launched.
	denied map[string]bool

	stream     int
	connected  bool
	suppressed map[string]bool
	changed    []*agent
	offerCount int
}

type offer struct {
	id        string
	agent     *agent
	role      string
	resources offers.Resources
}

type filter struct {
	role      string
	resources offers.Resources
	until     time.Duration
}

// subscribe voids every offer, filter and suppression.
func (w *World) subscribe() {
	w.disconnect()
	m := &w.master
	m.stream++
	m.connected, m.suppressed = true, map[string]bool{}
	for _, a := range m.agents {
		a.filters, a.askAgainAt = nil, 0
		w.allocateSoon(a)
	}
}

func (w *World) disconnect() {
	w.master.connected = false
	for _, a := range w.master.agents {
		w.rescindAll(a)
		w.rescindInverseOffer(a)
	}
}

func (w *World) rescindAll(a *agent) {
	for _, o := range slices.Clone(a.offers) {
		w.takeBack(o)
		w.recover(a, o.role, o.resources, 0)
		w.emit(&protos.Event{Type: protos.Event_RESCIND, Rescind: &protos.Event_Rescind{OfferID: protos.OfferID{Value: o.id}}})
	}
}

func (w *World) takeBack(o *offer) {
	delete(w.master.offers, o.id)
	o.agent.offers = slices.DeleteFunc(o.agent.offers, func(other *offer) bool { return other == o })
}

// recover makes resources available again, for the role only after refuse.
func (w *World) recover(a *agent, role string, resources offers.Resources, refuse time.Duration) {
	a.unoffered = a.unoffered.Add(resources)
	if refuse > 0 {
		a.filters = slices.DeleteFunc(a.filters, func(f filter) bool { return f.until <= w.now })
		a.filters = append(a.filters, filter{role, resources, w.now + refuse})
	}
	w.allocateSoon(a)
}

// allocateSoon has an agent looked at. The end of a filter does not do that, so
// a scheduler that relies on it instead of reviving is caught.
func (w *World) allocateSoon(a *agent) {
	m := &w.master
	if a.changed {
		return
	}
	if len(m.changed) == 0 {
		w.after(w.lag(), w.allocate)
	}
	a.changed, m.changed = true, append(m.changed, a)
}

func (w *World) allocate() {
	m := &w.master
	var list []protos.Offer
	for _, a := range m.changed {
		a.changed = false
		if !m.connected || a.standing != registered {
			continue
		}
		roles := w.config.Roles
		a.turn++
		for i := range roles {
			if o := w.offerTo(a, roles[(a.turn+i)%len(roles)]); o != nil {
				list = append(list, protos.Offer{
					ID: protos.OfferID{Value: o.id}, FrameworkID: protos.FrameworkID{Value: frameworkID}, AgentID: protos.AgentID{Value: a.id},
					Hostname: a.Hostname, Attributes: a.Attributes, Resources: o.resources.Proto(o.role),
					AllocationInfo: &protos.Resource_AllocationInfo{Role: &o.role}, Unavailability: a.window,
				})
			}
		}
	}
	changed := m.changed
	m.changed = nil
	if len(list) > 0 {
		w.emit(&protos.Event{Type: protos.Event_OFFERS, Offers: &protos.Event_Offers{Offers: list}})
	}
	for _, a := range changed {
		if m.connected && a.standing == registered {
			w.askBack(a)
		}
	}
}

// Offerable reports whether Mesos would make an offer of so little.
func Offerable(r offers.Resources) bool {
	scalars := r.Scalars()
	return scalars.Get("cpus") >= offers.AmountOf(0.01) || scalars.Get("mem") >= offers.AmountOf(32)
}

func (w *World) offerTo(a *agent, role string) *offer {
	m := &w.master
	if m.suppressed[role] {
		return nil
	}
	resources := a.unoffered.For(role)
	if !Offerable(resources) || slices.ContainsFunc(a.filters, func(f filter) bool {
		return f.role == role && f.until > w.now && f.resources.Contains(resources)
	}) {
		return nil
	}
	m.offerCount++
	o := &offer{id: "O" + strconv.Itoa(m.offerCount), agent: a, role: role, resources: resources}
	m.offers[o.id], a.offers, a.unoffered = o, append(a.offers, o), a.unoffered.Sub(resources)
	return o
}

func (w *World) agentList() *protos.MasterResponse_GetAgents {
	list := &protos.MasterResponse_GetAgents{}
	for _, a := range w.master.agents {
		info := protos.AgentInfo{ID: &protos.AgentID{Value: a.id}, Hostname: a.Hostname, Attributes: a.Attributes, Resources: a.Resources.Proto("")}
		switch a.standing {
		case unreachable, gone, absent:
		case recovering:
			list.RecoveredAgents = append(list.RecoveredAgents, info)
		case registered:
			list.Agents = append(list.Agents, protos.MasterResponse_GetAgents_Agent{
				AgentInfo: info, Active: true, TotalResources: a.total.Proto(""), AllocatedResources: a.total.Sub(w.Free(a.index)).Proto(""),
			})
		}
	}
	return list
}

func (w *World) newAgent(index int) *agent {
	spec := w.config.Agents[index]
	a := &agent{Agent: spec, index: index, id: fmt.Sprintf("S%06d", len(w.master.byID)), total: spec.Resources, checkpointed: spec.Resources, unoffered: spec.Resources}
	w.master.byID[a.id] = a
	return a
}

// Outstanding counts the offers that the scheduler has neither accepted nor declined.
func (w *World) Outstanding() int { return len(w.master.offers) }

// Suppressed reports whether the master withholds all offers from a role.
func (w *World) Suppressed(role string) bool { return w.master.suppressed[role] }
