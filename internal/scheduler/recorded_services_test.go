//go:build ci

package scheduler_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

// In the recording a window is scheduled for the agent of a task, and called off.
func TestRecordedMaintenance(t *testing.T) {
	lines := readTranscript(t, "maintenance")
	asked := slices.IndexFunc(lines, func(l transcriptLine) bool { return l.event.GetInverseOffers() != nil })
	inverse := lines[asked].event.InverseOffers.InverseOffers[0]
	// The core must not choose the other agent of the first offers.
	first := lines[slices.IndexFunc(lines, func(l transcriptLine) bool { return l.event.GetOffers() != nil })].event.Offers
	first.Offers = slices.DeleteFunc(first.Offers, func(o protos.Offer) bool { return o.AgentID != *inverse.AgentID })
	s := newStage(t)
	_, ids := s.replay(lines[:asked+1])
	agent, _ := s.core.Agent(inverse.AgentID.Value)
	if d := agent.Drain; d == nil || !d.Maintenance || d.Deadline.UnixNano() != inverse.Unavailability.Start.Nanoseconds || len(d.Left) != 1 || d.Left[0].ID != ids["t"] {
		t.Fatalf("the drain is %+v, after\n%s", d, &s.out)
	}
	for _, line := range lines[asked+1:] {
		if line.event != nil {
			s.event(line.event)
			s.flush()
			s.checkStore()
		}
	}
	s.wait(2 * time.Hour)
	agent, _ = s.core.Agent(inverse.AgentID.Value)
	if got := s.outcome("t", ids["t"]); agent.Drain != nil || got != "t: LAUNCHED STARTING RUNNING; running" || strings.Contains(s.out.String(), "INVERSE_OFFERS") {
		t.Errorf("the drain is %+v, and %s, after\n%s", agent.Drain, got, &s.out)
	}
}

// Given the offers that the recording used, the core sends the operations that
// Mesos carried out there. Only the label and the volume's ID are its own.
func TestRecordedVolumeOperations(t *testing.T) {
	const id = "db.0.a-1"
	rename := func(list []protos.Resource) {
		for _, r := range list {
			if len(r.Reservations) > 0 {
				r.Reservations[0].Labels.Labels[0] = protos.Label{Key: offers.InstanceLabel, Value: new(id)}
			}
			if r.Disk != nil {
				r.Disk.Persistence.ID = id
			}
		}
	}
	resourcesOf := func(op protos.Offer_Operation) []protos.Resource {
		list, _, _ := operands(op)
		for _, info := range op.Launch.GetTaskInfos() {
			list = append(list, info.Resources...)
		}
		return list
	}
	describe := func(accept *protos.Call_Accept) (words []string) {
		for _, op := range accept.GetOperations() {
			words = append(words, op.Type.String())
			for _, r := range offers.FromProto(resourcesOf(op)).Proto("") {
				words = append(words, r.String())
			}
		}
		return words
	}

	s := bareStage(t)
	s.principal = ""
	s.start()
	offered := map[protos.OfferID]protos.Offer{}
	var compared []string
	for _, line := range readTranscript(t, "volumes") {
		if line.event.GetSubscribed() != nil {
			s.event(line.event)
			s.play(cue{verb: "apply", text: "{name: db, command: x, role: dev, resources: {cpus: 1}, persistent: {path: data, size: 100}}"})
		}
		for _, o := range line.event.GetOffers().GetOffers() {
			rename(o.Resources)
			offered[o.ID] = o
		}
		want := line.Call.Accept
		// The recording also tries what Mesos refuses: to unreserve the disk under a
		// volume, and to name a reservation without its labels.
		if want == nil || want.Operations[0].Unreserve != nil || resourcesOf(want.Operations[0])[0].Reservations[0].Labels == nil {
			continue
		}
		if want.Operations[0].Destroy != nil {
			s.play(cue{verb: "delete", words: []string{"db"}})
			s.play(cue{verb: "destroy", words: []string{"db", "0"}})
		}
		s.unanswered, s.newTasks = nil, nil
		s.event(&protos.Event{Type: protos.Event_OFFERS, Offers: &protos.Event_Offers{Offers: []protos.Offer{offered[want.OfferIDs[0]]}}})
		s.flush()
		for _, op := range want.Operations {
			rename(resourcesOf(op))
			compared = append(compared, op.Type.String())
		}
		i := slices.IndexFunc(s.unanswered, func(c *protos.Call) bool { return c.Accept != nil })
		if i < 0 || !slices.Equal(describe(s.unanswered[i].Accept), describe(want)) {
			t.Fatalf("sent %v\nwant %v", s.unanswered, describe(want))
		}
		s.play(cue{verb: "update", words: []string{"FINISHED", "launched"}})
		s.wait(time.Minute)
	}
	if got := strings.Join(compared, " "); got != "RESERVE CREATE LAUNCH LAUNCH DESTROY UNRESERVE" {
		t.Errorf("compared %s", got)
	}
}
