package localcluster

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/tender/tender/protos"
)

func (p *peer) schedule(ids ...protos.MachineID) *refusal {
	return p.m.updateSchedule(&protos.MaintenanceSchedule{Windows: []protos.MaintenanceWindow{{MachineIDs: ids}}}, p.f.agentsAt)
}

// wantEvents takes those that are neither offers nor updates.
func (p *peer) wantEvents(t *testing.T, want ...protos.Event_Type) {
	t.Helper()
	if p.wait(batchDelay); !slices.Equal(p.others, want) {
		t.Fatalf("got %v, want %v", p.others, want)
	}
	p.others = nil
}

var ownMachine = protos.MachineID{Hostname: new("HOST"), IP: new("127.0.0.1")}

func TestMaintenanceRescindsAndAsksUntilItIsCalledOff(t *testing.T) {
	withMaster(t, oneAgent, func(t *testing.T, m *master) {
		p := subscribed(m, frameworkInfo("", "a"))
		p.offer(t)
		if p.schedule() == nil || p.schedule(protos.MachineID{Hostname: new("host")}) != nil {
			t.Fatal("a window needs a machine, which need not be an agent's")
		}
		p.wantEvents(t, protos.Event_SUBSCRIBED, protos.Event_HEARTBEAT, protos.Event_RESCIND)
		if p.offer(t).Unavailability != nil {
			t.Error("the hostname alone should not name the agent")
		}
		p.schedule(ownMachine)
		p.wantEvents(t, protos.Event_RESCIND, protos.Event_INVERSE_OFFERS)
		if p.offer(t).Unavailability == nil {
			t.Error("the new offer lacks the window")
		}
		p.call(&protos.Call{Type: protos.Call_DECLINE_INVERSE_OFFERS, DeclineInverseOffers: &protos.Call_DeclineInverseOffers{
			InverseOfferIDs: []protos.OfferID{p.asked.ID},
		}})
		p.wantEvents(t)
		p.wait(5 * time.Second)
		p.wantEvents(t, protos.Event_INVERSE_OFFERS)
		p.schedule(protos.MachineID{Hostname: new("other")})
		p.wantEvents(t, protos.Event_RESCIND, protos.Event_RESCIND_INVERSE_OFFER)
	})
}

func TestASuppressedFrameworkIsAskedToLeaveWhileItHasATask(t *testing.T) {
	withMaster(t, oneAgent, func(t *testing.T, m *master) {
		p := subscribed(m, frameworkInfo("f", "a"))
		o := p.offer(t)
		suppress := &protos.Call{Type: protos.Call_SUPPRESS}
		p.call(suppress)
		p.call(acceptCall(o, taskInfo("t", o, "cpus:1", "")))
		p.schedule(ownMachine)
		p.wantEvents(t, protos.Event_SUBSCRIBED, protos.Event_HEARTBEAT, protos.Event_INVERSE_OFFERS)
		accept := func() {
			t.Helper()
			p.call(&protos.Call{Type: protos.Call_ACCEPT_INVERSE_OFFERS, AcceptInverseOffers: &protos.Call_AcceptInverseOffers{
				InverseOfferIDs: []protos.OfferID{p.asked.ID}, Filters: &protos.Filters{RefuseSeconds: new(3600.0)},
			}})
			p.wait(time.Minute)
			p.wantEvents(t)
		}
		accept()
		if got := m.maintenanceStatus().DrainingMachines[0].Statuses; len(got) != 1 || got[0].GetStatus() != protos.InverseOfferStatus_ACCEPT || got[0].FrameworkID.Value != "f" {
			t.Errorf("the status is %v", got)
		}

		// A new schedule, a REVIVE and a new subscription each end the filter.
		p.schedule(ownMachine)
		p.wantEvents(t, protos.Event_INVERSE_OFFERS)
		if got := m.maintenanceStatus().DrainingMachines[0].Statuses; len(got) > 0 {
			t.Errorf("the answer to the old schedule is still shown: %v", got)
		}
		accept()
		p.call(&protos.Call{Type: protos.Call_REVIVE})
		p.wantEvents(t, protos.Event_INVERSE_OFFERS)
		accept()
		for range 2 { // The second time, one is outstanding.
			p = must(trySubscribe(m, &protos.Call_Subscribe{FrameworkInfo: frameworkInfo("f", "a"), SuppressedRoles: []string{"a"}}))
			p.wantEvents(t, protos.Event_SUBSCRIBED, protos.Event_HEARTBEAT, protos.Event_INVERSE_OFFERS)
		}
		accept()
		p.call(killCall("t"))
		p.wait(2 * time.Hour)
		p.wantEvents(t)
	})
}

func TestMaintenanceStatusListsTheScheduledMachines(t *testing.T) {
	url := started(t, Config{NoExec: true}).URL() + "/api/v1"
	send(http.MethodPost, url, []byte(`{"type":"UPDATE_MAINTENANCE_SCHEDULE","update_maintenance_schedule":{"schedule":{"windows":[
		{"machine_ids":[{"hostname":"m"}],"unavailability":{"start":{"nanoseconds":1}}}]}}}`), "Content-Type", string(jsonEncoding))
	_, got := send(http.MethodPost, url, []byte(`{"type":"GET_MAINTENANCE_STATUS"}`), "Content-Type", string(jsonEncoding))
	if string(got) != `{"type":"GET_MAINTENANCE_STATUS","get_maintenance_status":{"status":{"draining_machines":[{"id":{"hostname":"m"}}]}}}` {
		t.Errorf("got %s", got)
	}
}
