package localcluster

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/tender/tender/protos"
)

// inverseOffer asks a framework to leave an agent. Once answered it stays for as
// long as the answer's filter, and so keeps the next one from being made.
type inverseOffer struct {
	id        string
	framework *framework
	agent     *agent
	refused   *time.Timer
}

type machineID struct{ hostname, ip string }

func readSchedule(schedule *protos.MaintenanceSchedule) (map[machineID]*protos.Unavailability, error) {
	machines := map[machineID]*protos.Unavailability{}
	for _, window := range schedule.Windows {
		if len(window.MachineIDs) == 0 {
			return nil, errors.New("a window names no machine")
		}
		if window.Unavailability.Duration.GetNanoseconds() < 0 {
			return nil, errors.New("a window has a negative duration")
		}
		for _, given := range window.MachineIDs {
			id := machineID{strings.ToLower(given.GetHostname()), given.GetIP()}
			_, err := netip.ParseAddr(id.ip)
			switch {
			case id == machineID{}:
				return nil, errors.New("a machine has neither hostname nor ip")
			case id.ip != "" && err != nil:
				return nil, fmt.Errorf("%q is not an IP address", id.ip)
			case machines[id] != nil:
				return nil, fmt.Errorf("the machine %q (%s) is listed twice", id.hostname, id.ip)
			}
			machines[id] = &window.Unavailability
		}
	}
	return machines, nil
}

// setSchedule replaces the schedule. A machine is an agent's only if both hostname and IP match.
func (m *master) setSchedule(machines map[machineID]*protos.Unavailability, at location) {
	for a := range m.maintained {
		m.setUnavailability(a, nil)
	}
	for id, window := range machines {
		if id.ip == at.ip {
			for _, a := range m.hostnames[id.hostname] {
				m.setUnavailability(a, window)
			}
		}
	}
}

func (m *master) setUnavailability(a *agent, window *protos.Unavailability) {
	for o := range a.offers {
		o.claim.framework.send(&protos.Event{
			Type: protos.Event_RESCIND, Rescind: &protos.Event_Rescind{OfferID: protos.OfferID{Value: o.id}},
		})
		m.discard(o)
	}
	for f, o := range a.inverseOffers {
		if o.refused == nil {
			f.send(&protos.Event{
				Type:                protos.Event_RESCIND_INVERSE_OFFER,
				RescindInverseOffer: &protos.Event_RescindInverseOffer{InverseOfferID: protos.OfferID{Value: o.id}},
			})
		}
		m.dropInverseOffer(o)
	}
	a.unavailability, a.inverseOffers = window, nil
	delete(m.maintained, a)
	if window != nil {
		a.inverseOffers = map[*framework]*inverseOffer{}
		m.maintained.add(a)
	}
	m.markChanged(a)
}

func (m *master) makeInverseOffers(agents []*agent) {
	made := map[*framework][]protos.InverseOffer{}
	ask := func(f *framework, a *agent) {
		if f.stream == nil || a.inverseOffers[f] != nil {
			return
		}
		o := &inverseOffer{id: m.newOfferID(), framework: f, agent: a}
		m.inverseOffers[o.id], a.inverseOffers[f] = o, o
		f.inverseOffers.add(o)
		made[f] = append(made[f], protos.InverseOffer{
			ID: protos.OfferID{Value: o.id}, URL: a.url(f.agentsAt), FrameworkID: protos.FrameworkID{Value: f.id},
			AgentID: &protos.AgentID{Value: a.id}, Unavailability: *a.unavailability,
		})
	}
	for _, a := range agents {
		if a.unavailability == nil {
			continue
		}
		for o := range a.offers {
			ask(o.claim.framework, a)
		}
		for t := range a.tasks {
			ask(t.claim.framework, a)
		}
	}
	for f, list := range made {
		f.send(&protos.Event{Type: protos.Event_INVERSE_OFFERS, InverseOffers: &protos.Event_InverseOffers{InverseOffers: list}})
	}
}

// answerInverseOffers serves for yes and for no, which differ only in what an operator is shown.
func (m *master) answerInverseOffers(ids []protos.OfferID, filters *protos.Filters) {
	for _, id := range ids {
		o := m.inverseOffers[id.Value]
		if o == nil || o.refused != nil {
			continue
		}
		o.refused = m.after(refusalTime(filters), func() {
			if m.inverseOffers[o.id] == o {
				m.dropInverseOffer(o)
			}
		})
	}
}

func (m *master) dropInverseOffer(o *inverseOffer) {
	stopTimer(&o.refused)
	delete(m.inverseOffers, o.id)
	delete(o.agent.inverseOffers, o.framework)
	delete(o.framework.inverseOffers, o)
	m.markChanged(o.agent)
}
