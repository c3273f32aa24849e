package tasks_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// names is in the order of the stored numbers, from 1.
var (
	live    = strings.Fields("LAUNCHED STAGING STARTING RUNNING CLEANING KILLING")
	inDoubt = strings.Fields("UNREACHABLE UNKNOWN LOST GONE_BY_OPERATOR LOST_WHILE_DOWN")
	ended   = strings.Fields("FINISHED FAILED KILLED ERROR DROPPED GONE")
	names   = slices.Concat(live, inDoubt, ended)
)

func TestStatesKeepTheirNumbersNamesAndKinds(t *testing.T) {
	if got := len(tasks.States()); got != len(names) {
		t.Fatalf("%d states, want %d", got, len(names))
	}
	for i, s := range tasks.States() {
		name := names[i]
		if int(s) != i+1 || s.String() != "TASK_"+name {
			t.Errorf("state %d is %s, want %d and TASK_%s", s, s, i+1, name)
		}
		if s.Live() != slices.Contains(live, name) || s.InDoubt() != slices.Contains(inDoubt, name) || s.Ended() != slices.Contains(ended, name) {
			t.Errorf("%s: live %t, in doubt %t, ended %t", s, s.Live(), s.InDoubt(), s.Ended())
		}
	}
}

// mayFollow states the rules in words of their own, so that a slip in the table shows.
func mayFollow(from, to string) bool {
	switch {
	case from == to, slices.Contains(ended, from), to == "LAUNCHED":
		return false
	case to == "CLEANING": // only a task that serves is chosen for replacement
		return from == "RUNNING"
	case slices.Contains(inDoubt, from): // it may come back as anything
		return true
	case to == "ERROR": // once an executor has spoken, this is about a second launch of the ID
		return from == "LAUNCHED" || from == "STAGING"
	case !slices.Contains(live, to), from == "CLEANING" && to == "RUNNING":
		return true
	}
	return slices.Index(live, from) < slices.Index(live, to)
}

func TestEveryPairOfStates(t *testing.T) {
	for i, from := range tasks.States() {
		for j, to := range tasks.States() {
			want := mayFollow(names[i], names[j])
			if got := from.CanBecome(to); got != want {
				t.Errorf("%s.CanBecome(%s) = %t", from, to, got)
			}
			task, after := tasks.Task{History: []tasks.Step{{State: from}}}, from
			if want {
				after = to
			}
			if moved := task.Move(tasks.Step{State: to}); moved != want || task.State() != after {
				t.Errorf("a move from %s to %s gave %t and %s", from, to, moved, task.State())
			}
		}
	}
}

func TestEveryStateOfMesosIsInTheTable(t *testing.T) {
	for number, name := range protos.TaskState_name {
		if s, ok := tasks.FromMesos(protos.TaskState(number)); !ok || s.String() != name {
			t.Errorf("Mesos's %s is read as %s, %t", name, s, ok)
		}
	}
	if got, want := len(tasks.States()), len(protos.TaskState_name)+3; got != want {
		t.Errorf("%d states, want Mesos's and three more: %d", got, want)
	}
	for _, number := range []int{-1, len(protos.TaskState_name), 1 << 30} {
		if s, ok := tasks.FromMesos(protos.TaskState(number)); ok {
			t.Errorf("state %d of Mesos is read as %s", number, s)
		}
	}
}

func TestOtherNumbersAreNoStates(t *testing.T) {
	for _, s := range []tasks.State{0, 18, 36, 255} {
		if s.Live() || s.InDoubt() || s.Ended() || s.CanBecome(tasks.Running) || tasks.Launched.CanBecome(s) || !strings.HasPrefix(s.String(), "TASK_STATE_") {
			t.Errorf("%d passes for a state: %s", s, s)
		}
	}
}
