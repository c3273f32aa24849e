package tasks_test

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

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
