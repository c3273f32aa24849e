package records

import (
	"fmt"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/tasks"
)

// TaskOf gives t as it is stored.
func TaskOf(t *tasks.Task) *Task {
	r := &Task{}
	r.Fill(t)
	return r
}

// Fill overwrites r with the record of t, and reuses the memory that r has.
func (r *Task) Fill(t *tasks.Task) {
	*r = Task{
		ID: t.ID, Seq: t.Seq, Job: t.Job, Version: t.Version, Fingerprint: t.Fingerprint, Run: t.Run,
		Instance: t.Instance, Attempt: t.Attempt, AgentID: t.AgentID, Hostname: t.Hostname,
		Resources: t.Resources.Fill(r.Resources), Started: t.Started, Stop: t.Stop, Released: t.Released,
		Checked: t.Checked, HealthySince: t.HealthySince, Ports: r.Ports[:0], History: r.History[:0],
	}
	for _, p := range t.Ports {
		r.Ports = append(r.Ports, Task_Port(p))
	}
	for _, s := range t.History {
		r.History = append(r.History, Task_Step{State: uint32(s.State), Time: s.Time, Reason: s.Reason, Message: s.Message})
	}
}

// ReadTask reads a stored task.
func ReadTask(r *Task) (tasks.Task, error) {
	if len(r.History) == 0 {
		return tasks.Task{}, fmt.Errorf("the record of task %q has no state", r.ID)
	}
	t := tasks.Task{
		ID: r.ID, Seq: r.Seq, Job: r.Job, Version: r.Version, Fingerprint: r.Fingerprint, Run: r.Run,
		Instance: r.Instance, Attempt: r.Attempt, AgentID: r.AgentID, Hostname: r.Hostname,
		Resources: offers.FromProto(r.Resources), Started: r.Started, Stop: r.Stop, Released: r.Released,
		Checked: r.Checked, HealthySince: r.HealthySince, History: make([]tasks.Step, len(r.History)),
	}
	for _, p := range r.Ports {
		t.Ports = append(t.Ports, tasks.Port(p))
	}
	for i, s := range r.History {
		state := tasks.State(s.State)
		if uint32(state) != s.State || !state.Live() && !state.InDoubt() && !state.Ended() {
			return tasks.Task{}, fmt.Errorf("the record of task %q has state %d, which this version does not know", r.ID, s.State)
		}
		t.History[i] = tasks.Step{State: state, Time: s.Time, Reason: s.Reason, Message: s.Message}
	}
	return t, nil
}
