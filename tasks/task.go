package tasks

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tender/tender/offers"
)

// Task is one attempt at one instance of a job. It runs once and is never reused.
// Times are Unix nanoseconds.
type Task struct {
	ID  string
	Seq uint64
	Job string
	// Version is the job's version at the launch. Fingerprint is the same for all
	// versions whose tasks are interchangeable.
	Version, Fingerprint uint64
	// Run is the number of a batch job's run, and 0 for a service.
	Run uint64
	// Instance counts from 0, and Attempt from 1.
	Instance, Attempt uint32
	AgentID, Hostname string
	// Resources holds the scalars, each with its reservation.
	Resources offers.Resources
	Ports     []Port
	// History ends with the present state. Of a long one, the middle is dropped.
	History []Step
	// Started is when the task was first known to run, or 0.
	Started int64
	// Stop is why the scheduler wants the task dead, if it does.
	Stop string
	// Released is whether the task has been unreachable for so long that it gave
	// up its instance.
	Released bool
	// Checked is whether Mesos checks the task's health. HealthySince is since when
	// it has passed, or has run if there is no check, or else 0. Move leaves it to
	// the caller, as health changes without a change of state.
	Checked      bool
	HealthySince int64
}

// Port is a port of the agent that a task has.
type Port struct {
	Name string
	Host uint32
}

// Step is a task's move to a state.
type Step struct {
	State           State
	Time            int64
	Reason, Message string
}

// These bound a record, however often its agent comes and goes and whatever its
// executor says.
const (
	maxSteps   = 16
	maxMessage = 4096
)

// Last gives the step to the present state.
func (t *Task) Last() Step {
	if len(t.History) == 0 {
		return Step{}
	}
	return t.History[len(t.History)-1]
}

// State gives the present state.
func (t *Task) State() State { return t.Last().State }

// Healthy reports whether the task runs and has passed its last health check, if it has one.
func (t *Task) Healthy() bool {
	state := t.State()
	return t.HealthySince != 0 && (state == Running || state == Cleaning)
}

// Serving reports whether the task is healthy, and not on its way out.
func (t *Task) Serving() bool { return t.Healthy() && t.Stop == "" }

// Move takes the step if the table of states allows it, and reports whether it
// did. So a duplicate or late update changes nothing. A task's first step is to
// Launched. Steps already taken are never overwritten, so a copy of the task can
// be read while the original moves on.
func (t *Task) Move(step Step) bool {
	if first := len(t.History) == 0 && step.State == Launched; !first && !t.State().CanBecome(step.State) {
		return false
	}
	if len(step.Message) > maxMessage {
		step.Message = strings.ToValidUTF8(step.Message[:maxMessage], "") + "…"
	}
	if len(t.History) >= maxSteps {
		t.History = slices.Concat(t.History[:maxSteps/2], t.History[maxSteps/2+1:])
	}
	t.History = append(t.History, step)
	if step.State == Running && t.Started == 0 {
		t.Started = step.Time
	}
	return true
}

var exitStatus = regexp.MustCompile(`exited with status (\d{1,3})\b`)

// ExitStatus gives the status that the task's command exited with. It gives
// false if the task has not ended, or ended in another way, such as by a signal.
// Mesos tells the status only in the text of its message.
func (t *Task) ExitStatus() (int, bool) {
	last := t.Last()
	if found := exitStatus.FindStringSubmatch(last.Message); found != nil && last.State.Ended() {
		status, err := strconv.Atoi(found[1])
		return status, err == nil
	}
	return 0, last.State == Finished
}
