package tasks_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

func TestFirstStepIsLaunched(t *testing.T) {
	for _, s := range tasks.States() {
		var task tasks.Task
		if got := task.Move(tasks.Step{State: s}); got != (s == tasks.Launched) {
			t.Errorf("a first step to %s gave %t", s, got)
		}
	}
}

func TestAFlappingTaskKeepsItsFirstAndLastSteps(t *testing.T) {
	var task tasks.Task
	task.Move(tasks.Step{State: tasks.Launched, Time: 1})
	for now := int64(2); now <= 1000; now++ {
		copied, before := task, slices.Clone(task.History)
		step := tasks.Step{State: []tasks.State{tasks.Running, tasks.Unreachable}[now%2], Time: now}
		if !task.Move(step) || task.Last() != step {
			t.Fatalf("after %v the last step is %v", step, task.Last())
		}
		if !slices.Equal(copied.History, before) {
			t.Fatalf("step %d changed a copy of the task", now)
		}
	}
	if len(task.History) != 16 || task.History[0].State != tasks.Launched || task.Started != 2 {
		t.Errorf("started at %d, history %v", task.Started, task.History)
	}
}

func TestALongMessageIsCutBetweenCharacters(t *testing.T) {
	var task tasks.Task
	task.Move(tasks.Step{State: tasks.Launched, Message: strings.Repeat("€", 1<<20)})
	if m := task.Last().Message; len(m) > 4100 || !utf8.ValidString(m) || !strings.HasSuffix(m, "€…") {
		t.Errorf("a message of %d bytes, ending in %q", len(m), m[len(m)-9:])
	}
}

func TestExitStatus(t *testing.T) {
	for _, c := range []struct {
		state   tasks.State
		message string
		status  int
		known   bool
	}{
		{tasks.Finished, "Command exited with status 0", 0, true},
		{tasks.Finished, "Reconciliation: Latest task state", 0, true},
		{tasks.Failed, "Command exited with status 3", 3, true},
		{tasks.Killed, "Command exited with status 143", 143, true},
		{tasks.Killed, "Command terminated with signal Terminated", 0, false},
		{tasks.Failed, "Executor terminated", 0, false},
		{tasks.Failed, "Command exited with status 12345", 0, false},
		{tasks.Running, "Command exited with status 1", 0, false},
	} {
		task := tasks.Task{History: []tasks.Step{{State: c.state, Message: c.message}}}
		if status, known := task.ExitStatus(); status != c.status || known != c.known {
			t.Errorf("%s %q: got %d, %t", c.state, c.message, status, known)
		}
	}
}

func TestRecordRoundTrip(t *testing.T) {
	resources, err := offers.Parse("cpus:0.1;cpus(prod):2;mem:64")
	if err != nil {
		t.Fatal(err)
	}
	want := tasks.Task{
		ID: "web.5.e-1", Seq: 1, Job: "web", Version: 2, Fingerprint: 3, Run: 4, Instance: 5, Attempt: 6, AgentID: "S1", Hostname: "host",
		Resources: resources, Ports: []tasks.Port{{Name: "http", Host: 31001}, {Host: 31000}}, Started: 8, Stop: "scaled down", Released: true,
		Checked: true, HealthySince: 10,
		History: []tasks.Step{{State: tasks.Launched, Time: 7}, {State: tasks.Lost, Time: 9, Reason: "why", Message: "how"}},
	}
	for field, value := range reflect.ValueOf(want).Fields() {
		if value.IsZero() {
			t.Errorf("the sample lacks %s, so its loss would not show", field.Name)
		}
	}
	data, err := want.Record().Marshal()
	if err != nil {
		t.Fatal(err)
	}
	var record protos.TaskRecord
	if err := record.Unmarshal(data); err != nil {
		t.Fatal(err)
	}
	if got, err := tasks.FromRecord(&record); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestARecordWithoutAKnownStateIsRefused(t *testing.T) {
	for _, history := range [][]protos.TaskRecord_Step{nil, {{State: 0}}, {{State: 18}}, {{State: 256 + 4}, {State: 4}}} {
		if _, err := tasks.FromRecord(&protos.TaskRecord{ID: "web.0.e-1", History: history}); err == nil || !strings.Contains(err.Error(), "web.0.e-1") {
			t.Errorf("%v: got %v", history, err)
		}
	}
}
