package scheduler_test

import (
	"testing"
	"time"

	"github.com/tender/tender/protos"
)

// Otherwise the answers for a large cluster fill the stream, and offers wait behind them.
func TestReconciliationKeepsPaceWithItsAnswers(t *testing.T) {
	s := newStage(t)
	s.play(cue{verb: "agents", text: "a1 cpus:400;mem:400000"})
	s.play(cue{verb: "subscribe"})
	s.play(cue{verb: "apply", text: "{name: web, command: x, instances: 3500}"})
	s.play(cue{verb: "offer", words: []string{"a1"}})
	s.core.Event(&protos.Event{Type: protos.Event_SUBSCRIBED, Subscribed: &protos.Event_Subscribed{FrameworkID: protos.FrameworkID{Value: s.core.Status().FrameworkID}}}, s.now)
	askedAfter := func(wait time.Duration) (asked []protos.Call_Reconcile_Task) {
		s.now = s.now.Add(wait)
		for _, call := range s.core.Flush(s.now).Calls {
			asked = append(asked, call.Call.Reconcile.GetTasks()...)
		}
		return asked
	}
	first, unanswered := askedAfter(0), askedAfter(100*time.Millisecond)
	for _, task := range first[:len(first)/2] {
		s.core.Event(&protos.Event{Type: protos.Event_UPDATE, Update: &protos.Event_Update{Status: protos.TaskStatus{TaskID: task.TaskID, State: protos.TASK_RUNNING}}}, s.now)
	}
	got := [...]int{len(first), len(unanswered), len(askedAfter(0)), len(askedAfter(499 * time.Millisecond)), len(askedAfter(time.Millisecond))}
	if want := [...]int{1000, 0, 1000, 0, 1000}; got != want {
		t.Errorf("it asks about %v tasks, want %v", got, want)
	}
}
