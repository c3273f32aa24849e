package mesos

import (
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/tender/tender/protos"
)

// listing subscribes to a master in the region "home" that has these agents and shows these roles.
func listing(t *testing.T, agents []protos.MasterResponse_GetAgents_Agent, roles ...protos.Role) *Subscription {
	m := newMaster(t, accept)
	mux := http.NewServeMux()
	mux.Handle(schedulerPath, m.Config.Handler)
	mux.HandleFunc("/api/v1", func(w http.ResponseWriter, r *http.Request) {
		var call protos.MasterCall
		body, _ := io.ReadAll(r.Body)
		equal(t, "error", call.Unmarshal(body), nil)
		reply := protos.MasterResponse{GetAgents: &protos.MasterResponse_GetAgents{Agents: agents}}
		if call.Type == protos.MasterCall_GET_ROLES {
			reply = protos.MasterResponse{GetRoles: &protos.MasterResponse_GetRoles{Roles: roles}}
		}
		body, _ = reply.Marshal()
		_, _ = w.Write(body)
	})
	r := run(t, nil, serve(t, mux.ServeHTTP).URL)
	take(t, m.streams).send(subscribedBy(protos.MasterInfo{Domain: inRegion("home")}))
	return take(t, r.subs)
}

func inRegion(name string) *protos.DomainInfo {
	return &protos.DomainInfo{FaultDomain: &protos.DomainInfo_FaultDomain{Region: protos.DomainInfo_FaultDomain_RegionInfo{Name: name}}}
}

func TestAListThatHidesARoleIsNotBelieved(t *testing.T) {
	for _, shown := range [][]protos.Role{nil, {{Name: "*"}, {Name: "dev"}}} {
		_, err := listing(t, nil, shown...).Agents()
		wantError(t, err, `role "prod"`, "view_roles")
		equal(t, "not allowed", errors.Is(err, ErrNotAllowed), true)
	}
	_, err := listing(t, nil, protos.Role{Name: "prod"}).Agents()
	equal(t, `error when only "*" is hidden`, err, nil)
}

func TestTheListHasOnlyWhatTenderCanUse(t *testing.T) {
	resources := []protos.Resource{
		{Name: "cpus", Revocable: &protos.Resource_RevocableInfo{}},
		{Name: "disk", Disk: &protos.Resource_DiskInfo{Source: &protos.Resource_DiskInfo_Source{Type: protos.Resource_DiskInfo_Source_MOUNT}}},
		{Name: "disk", Disk: &protos.Resource_DiskInfo{Persistence: &protos.Resource_DiskInfo_Persistence{ID: "db"}}},
		{Name: "mem"},
	}
	list, err := listing(t, []protos.MasterResponse_GetAgents_Agent{
		{Active: true, TotalResources: resources, AllocatedResources: resources},
		{Active: true, AgentInfo: protos.AgentInfo{Domain: inRegion("home")}},
		{Active: true, AgentInfo: protos.AgentInfo{Domain: inRegion("away")}},
	}, protos.Role{Name: "prod"}).Agents()
	if err != nil {
		t.Fatal(err)
	}
	agents := list.Agents
	equal(t, "active without a region, at home and away", [3]bool{agents[0].Active, agents[1].Active, agents[2].Active}, [3]bool{true, true, false})
	for _, left := range [][]protos.Resource{agents[0].TotalResources, agents[0].AllocatedResources} {
		if len(left) != 2 || left[0].Disk.GetPersistence() == nil || left[1].Name != "mem" {
			t.Errorf("got %v, want the volume and mem", left)
		}
	}
}
