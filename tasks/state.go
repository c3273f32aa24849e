// Package tasks holds the states that a task goes through, the moves between
// them, and the record of one task. It does no I/O.
package tasks

import (
	"fmt"

	"github.com/tender/tender/protos"
)

// State is one of Mesos's 14 task states, or one of the three that Tender adds.
// The numbers are stored, so they never change.
type State uint8

// The live states.
const (
	// Launched means that the task is stored, and Mesos has said nothing yet.
	Launched State = 1
	Staging  State = 2
	Starting State = 3
	Running  State = 4
	// Cleaning means that the task still serves, and is chosen to be replaced.
	Cleaning State = 5
	Killing  State = 6
)

// The states in doubt, from which a task may come back.
const (
	Unreachable    State = 7
	Unknown        State = 8
	Lost           State = 9
	GoneByOperator State = 10
	// LostWhileDown means that the task was found missing after Tender was away.
	LostWhileDown State = 11
)

// The ended states, which a task never leaves.
const (
	Finished State = 12
	Failed   State = 13
	Killed   State = 14
	Error    State = 15
	Dropped  State = 16
	Gone     State = 17
)

// set has a bit for each state.
type set uint32

const (
	live    set = 1<<Launched | 1<<Staging | 1<<Starting | 1<<Running | 1<<Cleaning | 1<<Killing
	inDoubt set = 1<<Unreachable | 1<<Unknown | 1<<Lost | 1<<GoneByOperator | 1<<LostWhileDown
	ended   set = 1<<Finished | 1<<Failed | 1<<Killed | 1<<Error | 1<<Dropped | 1<<Gone

	// A task comes back in whatever state Mesos finds it in.
	back = live &^ (1<<Launched | 1<<Cleaning)
	// TASK_ERROR refuses a launch. For a task that is known to have reached its
	// agent it can only be about a second launch under the same ID.
	afterStart = inDoubt | ended&^(1<<Error)
)

// table is every state's name and the states that may follow it.
var table = [...]struct {
	name string
	next set
}{
	Launched: {"TASK_LAUNCHED", back | inDoubt | ended},
	Staging:  {"TASK_STAGING", 1<<Starting | 1<<Running | 1<<Killing | inDoubt | ended},
	Starting: {"TASK_STARTING", 1<<Running | 1<<Killing | afterStart},
	Running:  {"TASK_RUNNING", 1<<Cleaning | 1<<Killing | afterStart},
	Cleaning: {"TASK_CLEANING", 1<<Running | 1<<Killing | afterStart},
	Killing:  {"TASK_KILLING", afterStart},

	Unreachable:    {"TASK_UNREACHABLE", back | inDoubt | ended},
	Unknown:        {"TASK_UNKNOWN", back | inDoubt | ended},
	Lost:           {"TASK_LOST", back | inDoubt | ended},
	GoneByOperator: {"TASK_GONE_BY_OPERATOR", back | inDoubt | ended},
	LostWhileDown:  {"TASK_LOST_WHILE_DOWN", back | inDoubt | ended},

	Finished: {"TASK_FINISHED", 0},
	Failed:   {"TASK_FAILED", 0},
	Killed:   {"TASK_KILLED", 0},
	Error:    {"TASK_ERROR", 0},
	Dropped:  {"TASK_DROPPED", 0},
	Gone:     {"TASK_GONE", 0},
}

var fromMesos = [...]State{
	protos.TASK_STAGING: Staging, protos.TASK_STARTING: Starting, protos.TASK_RUNNING: Running, protos.TASK_KILLING: Killing,
	protos.TASK_UNREACHABLE: Unreachable, protos.TASK_UNKNOWN: Unknown, protos.TASK_LOST: Lost, protos.TASK_GONE_BY_OPERATOR: GoneByOperator,
	protos.TASK_FINISHED: Finished, protos.TASK_FAILED: Failed, protos.TASK_KILLED: Killed,
	protos.TASK_ERROR: Error, protos.TASK_DROPPED: Dropped, protos.TASK_GONE: Gone,
}

// States lists all states.
func States() []State {
	var all []State
	for s := Launched; s.valid(); s++ {
		all = append(all, s)
	}
	return all
}

// FromMesos gives the state that Mesos reported, and false if there is no such state.
func FromMesos(s protos.TaskState) (State, bool) {
	if s < 0 || int(s) >= len(fromMesos) {
		return 0, false
	}
	return fromMesos[s], true
}

func (s State) valid() bool { return s.in(live | inDoubt | ended) }

func (s State) in(states set) bool { return states&(1<<s) != 0 }

// Live reports whether the task is taken to be running, or on its way to or from that.
func (s State) Live() bool { return s.in(live) }

// InDoubt reports whether Mesos has lost sight of the task.
func (s State) InDoubt() bool { return s.in(inDoubt) }

// Ended reports whether the task is over for good.
func (s State) Ended() bool { return s.in(ended) }

// CanBecome reports whether a task may move from s to next. No state follows itself.
func (s State) CanBecome(next State) bool {
	return s != next && s.valid() && next.in(table[s].next)
}

// String gives a name such as TASK_RUNNING.
func (s State) String() string {
	if !s.valid() {
		return fmt.Sprintf("TASK_STATE_%d", s)
	}
	return table[s].name
}
