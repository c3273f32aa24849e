package localcluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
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
// Mesos rescinds the offers of every agent, even of those in neither schedule.
func (m *master) setSchedule(machines map[machineID]*protos.Unavailability, at location) {
	m.schedule = map[machineID][]*agent{}
	for id := range machines {
		m.schedule[id] = nil
	}
	for _, a := range m.agentList {
		id := machineID{strings.ToLower(a.Hostname), at.ip}
		if m.setUnavailability(a, machines[id]); machines[id] != nil {
			m.schedule[id] = append(m.schedule[id], a)
		}
	}
}

func (m *master) maintenanceStatus() (status protos.ClusterStatus) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, id := range slices.SortedFunc(maps.Keys(m.schedule), func(a, b machineID) int {
		return cmp.Or(cmp.Compare(a.hostname, b.hostname), cmp.Compare(a.ip, b.ip))
	}) {
		var machine protos.ClusterStatus_DrainingMachine
		if id.hostname != "" {
			machine.ID.Hostname = &id.hostname
		}
		if id.ip != "" {
			machine.ID.IP = &id.ip
		}
		for _, a := range m.schedule[id] {
			for _, framework := range slices.Sorted(maps.Keys(a.answers)) {
				machine.Statuses = append(machine.Statuses, a.answers[framework])
			}
		}
		status.DrainingMachines = append(status.DrainingMachines, machine)
	}
	return status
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
	a.unavailability, a.inverseOffers, a.answers = window, nil, nil
	delete(m.maintained, a)
	if window != nil {
		a.inverseOffers, a.answers = map[*framework]*inverseOffer{}, map[string]protos.InverseOfferStatus{}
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
func (m *master) answerInverseOffers(answer protos.InverseOfferStatus_Status, ids []protos.OfferID, filters *protos.Filters) {
	for _, id := range ids {
		o := m.inverseOffers[id.Value]
		if o == nil || o.refused != nil {
			continue
		}
		o.agent.answers[o.framework.id] = protos.InverseOfferStatus{
			Status: &answer, FrameworkID: protos.FrameworkID{Value: o.framework.id}, Timestamp: protos.TimeInfo{Nanoseconds: time.Now().UnixNano()},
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
