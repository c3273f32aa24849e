package localcluster

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

var agentCapabilities = []protos.AgentInfo_Capability{
	{Type: protos.AgentInfo_Capability_MULTI_ROLE},
	{Type: protos.AgentInfo_Capability_HIERARCHICAL_ROLE},
	{Type: protos.AgentInfo_Capability_RESERVATION_REFINEMENT},
}

func (m *master) serveOperator(w http.ResponseWriter, r *http.Request) *refusal {
	var call protos.MasterCall
	if refused := readCall(w, r, &call); refused != nil {
		return refused
	}
	e, refused := replyEncoding(r)
	if refused != nil {
		return refused
	}
	at := m.locate(reachedAt(r))
	switch {
	case call.Type == protos.MasterCall_GET_AGENTS:
		data, err := e.marshal(&protos.MasterResponse{Type: protos.MasterResponse_GET_AGENTS, GetAgents: m.listAgents(at)})
		return reply(w, e, data, err)
	case call.Type == protos.MasterCall_GET_ROLES:
		data, err := e.marshal(&protos.MasterResponse{Type: protos.MasterResponse_GET_ROLES, GetRoles: m.listRoles()})
		return reply(w, e, data, err)
	case call.Type == protos.MasterCall_GET_MAINTENANCE_STATUS:
		data, err := e.marshal(&protos.MasterResponse{
			Type:                 protos.MasterResponse_GET_MAINTENANCE_STATUS,
			GetMaintenanceStatus: &protos.MasterResponse_GetMaintenanceStatus{Status: m.maintenanceStatus()},
		})
		return reply(w, e, data, err)
	case call.Type == protos.MasterCall_UPDATE_MAINTENANCE_SCHEDULE && call.UpdateMaintenanceSchedule != nil:
		return m.updateSchedule(&call.UpdateMaintenanceSchedule.Schedule, at)
	case call.Type == protos.MasterCall_TEARDOWN && call.Teardown != nil:
		return m.tearDown(call.Teardown.FrameworkID.Value)
	case call.Type == protos.MasterCall_UNKNOWN, call.Type == protos.MasterCall_TEARDOWN,
		call.Type == protos.MasterCall_UPDATE_MAINTENANCE_SCHEDULE:
		return refuse(http.StatusBadRequest, "The call needs a type, and the field of that name")
	}
	return refuse(http.StatusNotImplemented, "The local cluster does not have the call %v", call.Type)
}

// reply sends data, unless making it failed.
func reply(w http.ResponseWriter, e encoding, data []byte, err error) *refusal {
	if err != nil {
		return refuse(http.StatusInternalServerError, "%v", err)
	}
	w.Header().Set("Content-Type", string(e))
	_, _ = w.Write(data) // Nobody is left to tell of a failure.
	return nil
}

func (m *master) updateSchedule(schedule *protos.MaintenanceSchedule, at location) *refusal {
	machines, err := readSchedule(schedule)
	if err != nil {
		return refuse(http.StatusBadRequest, "The schedule is invalid: %v", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.setSchedule(machines, at)
	return nil
}

func (m *master) tearDown(id string) *refusal {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := m.frameworks[id]
	if f == nil {
		return refuse(http.StatusBadRequest, "Framework cannot be found")
	}
	m.removeFramework(f)
	return nil
}

func (m *master) listAgents(at location) *protos.MasterResponse_GetAgents {
	// Resources are values, so the lock is needed only to copy them.
	books := make([]struct{ total, free, used offers.Resources }, len(m.agentList))
	m.mu.Lock()
	for i, a := range m.agentList {
		books[i].total, books[i].free, books[i].used = a.total, a.free, a.used
	}
	m.mu.Unlock()
	list := make([]protos.MasterResponse_GetAgents_Agent, len(m.agentList))
	for i, a := range m.agentList {
		list[i] = protos.MasterResponse_GetAgents_Agent{
			AgentInfo: protos.AgentInfo{
				ID: &protos.AgentID{Value: a.id}, Hostname: a.Hostname, Port: new(a.port),
				Resources: a.Resources.Proto(""), Attributes: a.Attributes,
			},
			Active: true, Deactivated: new(false), Version: mesosVersion, PID: new(a.pid(at)),
			RegisteredTime: &protos.TimeInfo{Nanoseconds: m.started.UnixNano()}, Capabilities: agentCapabilities,
			TotalResources:     bothSpellings(books[i].total),
			AllocatedResources: bothSpellings(books[i].used),
			OfferedResources:   bothSpellings(books[i].total.Sub(books[i].free).Sub(books[i].used)),
		}
	}
	return &protos.MasterResponse_GetAgents{Agents: list}
}

// listRoles gives, like Mesos, the roles that have a framework or a reservation, and those above them.
func (m *master) listRoles() *protos.MasterResponse_GetRoles {
	known := set[string]{}
	add := func(role string) {
		for end := len(role); end > 0; end = strings.LastIndexByte(role[:end], '/') {
			known.add(role[:end])
		}
	}
	m.mu.Lock()
	for _, f := range m.frameworks {
		for _, role := range rolesOf(f.info) {
			add(role)
		}
	}
	for _, a := range m.agentList {
		for _, r := range a.total.Proto("") {
			if role := reservedFor(&r); role != anyRole {
				add(role)
			}
		}
	}
	m.mu.Unlock()
	var list protos.MasterResponse_GetRoles
	for _, name := range slices.Sorted(maps.Keys(known)) {
		list.Roles = append(list.Roles, protos.Role{Name: name, Weight: 1})
	}
	return &list
}

// bothSpellings gives role beside reservations, as Mesos's operator API does.
func bothSpellings(resources offers.Resources) []protos.Resource {
	list := resources.Proto("")
	for i := range list {
		addOldSpelling(&list[i])
	}
	return list
}
