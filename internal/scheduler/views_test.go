package scheduler_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/usage"
)

// newCluster has jobs api and web, each with a running task of 1 cpu on a1 and on a2.
func newCluster(t *testing.T) *stage {
	s := newStage(t)
	s.play(cue{verb: "agents", text: "a2 cpus:4;mem:4096\na1 cpus:4;mem:4096"})
	s.play(cue{verb: "subscribe"})
	s.play(cue{verb: "apply", text: "[&j {name: web, command: x, instances: 2, resources: {cpus: 1}}, {<<: *j, name: api}]"})
	s.play(cue{verb: "offer", words: []string{"a1", "a2"}, options: map[string]string{"then": "RUNNING"}})
	return s
}

func TestPagesAndTotals(t *testing.T) {
	s := newCluster(t)
	s.play(cue{verb: "master", words: []string{"UNREACHABLE", "web.1.a-2"}})
	var got []string
	for _, j := range slices.Concat(s.core.Jobs("", 1), s.core.Jobs("api", 9), s.core.Jobs("b", 9), s.core.Jobs("web", 9)) {
		got = append(got, j.Name)
	}
	for _, a := range slices.Concat(s.core.Agents("", 1), s.core.Agents("a1", 9)) {
		got = append(got, a.ID)
	}
	for _, task := range slices.Concat(s.core.Tasks("", 1, 2, false), s.core.Tasks("web", 0, 9, true), s.core.Tasks("nobody", 0, 9, false)) {
		got = append(got, task.ID)
	}
	if want := strings.Fields("api web web a1 a2 web.1.a-2 api.0.a-3 web.0.a-1"); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	task, found := s.core.Task("web.1.a-2")
	if _, other := s.core.Task("web.9.a-9"); !found || other || !task.State().InDoubt() {
		t.Errorf("got %+v, %t, and %t for a task that never was", task, found, other)
	}
	totals := s.core.Totals()
	if got, want := fmt.Sprint(totals.Capacity, totals.Allocated, totals.Launched, totals.OffersReceived, totals.Updates),
		"[{cpus 8} {mem 8192}] [{cpus 3} {mem 192}] 4 2 5"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSamplesCountFromATasksStartAndOnItsAgentOnly(t *testing.T) {
	s := newCluster(t)
	s.wait(10 * time.Second)
	task, _ := s.core.Task("web.0.a-1")
	report := usage.Report{AgentID: task.AgentID, Time: s.now}
	for _, id := range []string{"web.0.a-1", "web.1.a-2", "of-another-framework"} {
		report.Tasks = append(report.Tasks, usage.TaskSample{TaskID: id, Sample: usage.Sample{Time: s.now.UnixNano(), CPUSeconds: usage.Of(5)}})
	}
	s.core.Sampled(report, s.now)
	if got, _ := s.core.Usage().Job("web"); got.Samples != 1 || got.CPUs.Mean != 0.5 || got.Reserved.CPUs != usage.Of(1) {
		t.Errorf("got %+v", got)
	}
	s.play(cue{verb: "delete", words: []string{"web"}})
	s.play(cue{verb: "update", words: []string{"KILLED", "web.0.a-1", "web.1.a-2"}})
	if got, found := s.core.Usage().Job("web"); found {
		t.Errorf("a deleted job has %+v", got)
	}
}

func TestAStoreThatContradictsItselfIsRefused(t *testing.T) {
	s := newCluster(t)
	for cause, damage := range map[string]func(*records.Changes){
		"is missing":         func(ch *records.Changes) { ch.Versions = nil },
		"lacks its defaults": func(ch *records.Changes) { ch.Versions[0].Spec = []byte("{}") },
		"version 1 of job":   func(ch *records.Changes) { ch.Versions[0].Spec = []byte("{") },
		"has no state":       func(ch *records.Changes) { ch.Tasks[0].History = nil },
		"which is not there": func(ch *records.Changes) { ch.Instances = []records.Instance{{}} },
	} {
		stored := s.load()
		damage(stored)
		if _, err := scheduler.New(scheduler.Config{Roles: s.roles, Epoch: "z"}, stored, s.now); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
