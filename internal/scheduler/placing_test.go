package scheduler_test

import (
	"testing"
	"time"

	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

func TestWhyLooksAtAgentsOnlyOnceALargeLaunchIsOver(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	now := time.Unix(1e9, 0)
	core, err := scheduler.New(scheduler.Config{Roles: []string{"*"}, Epoch: "a"}, nil, now)
	check(err)
	spec, err := jobs.Spec{Name: "big", Command: "x", Kind: jobs.Batch, Instances: new(5000)}.Normalize()
	check(err)
	_, err = core.Apply([]jobs.Spec{spec}, "ana", now)
	check(err)
	room, err := offers.Parse("cpus:80;mem:1000000")
	check(err)
	core.Event(&protos.Event{Type: protos.Event_SUBSCRIBED, Subscribed: &protos.Event_Subscribed{FrameworkID: protos.FrameworkID{Value: "f"}}}, now)
	core.Event(&protos.Event{Type: protos.Event_OFFERS, Offers: &protos.Event_Offers{Offers: []protos.Offer{
		{ID: protos.OfferID{Value: "o"}, AgentID: protos.AgentID{Value: "a1"}, Resources: room.Proto("*")},
	}}}, now)
	for _, want := range []string{"placing", "insufficient_cpus"} {
		core.Flush(now)
		why, err := core.Why("big", now)
		if check(err); why.Reasons[0].Code != want {
			t.Errorf("the reasons are %v, want %s first", why.Reasons, want)
		}
	}
}
