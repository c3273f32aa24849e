package scheduler_test

import (
	"fmt"
	"testing"
)

// Marathon 1683 and 2101: jobs are changed and deleted for months.
func TestTheLiveStateDoesNotGrowWithPastChanges(t *testing.T) {
	s := newStage(t)
	s.play(cue{verb: "agents", text: "a1 cpus:4;mem:4096"})
	s.play(cue{verb: "subscribe"})
	apply := func(format string, round int) {
		s.play(cue{verb: "apply", text: fmt.Sprintf(format, round)})
	}
	offer := func(then string) {
		s.play(cue{verb: "offer", words: []string{"a1"}, options: map[string]string{"then": then}})
	}
	for round := range 110 {
		apply("{name: kept, kind: batch, command: v%d}", round)
		offer("FINISHED")
		apply("{name: web%d, command: x}", round)
		offer("FAILED")
		s.play(cue{verb: "delete", words: []string{fmt.Sprint("web", round)}})
	}
	live := s.load()
	got := [...]int{len(live.Jobs), len(live.Versions), len(live.Instances), len(live.Tasks), len(live.Agents), len(live.Framework.Epochs)}
	if want := [...]int{1, 20, 0, 0, 1, 1}; got != want {
		t.Errorf("jobs, versions, instances, tasks, agents and epochs number %v, want %v", got, want)
	}
	ended, err := s.store.EndedTasks("", 0, 1000)
	s.must(err)
	runs, err := s.store.EndedRuns("kept")
	s.must(err)
	if launched := s.core.Totals().Launched; launched != 220 || len(ended) != 100 || len(runs) != 100 {
		t.Errorf("%d launches left %d tasks and %d runs in the history, want 220, 100 and 100", launched, len(ended), len(runs))
	}
}

func TestWorkWaitsOnWhileManyOtherShapesComeAndGo(t *testing.T) {
	s := newStage(t)
	s.play(cue{verb: "agents", text: "a1 cpus:4;mem:4096"})
	s.play(cue{verb: "subscribe"})
	s.play(cue{verb: "apply", text: "{name: patient, command: x}"})
	for size := range 100 {
		s.play(cue{verb: "apply", text: fmt.Sprintf("{name: fickle, command: x, resources: {cpus: %d}}", 5+size)})
	}
	s.play(cue{verb: "offer", words: []string{"a1"}})
	if got := fmt.Sprint(s.newTasks); got != "[patient.0.a-1]" {
		t.Errorf("launched %s", got)
	}
}
