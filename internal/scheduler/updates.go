package scheduler

import (
	"fmt"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

func (c *Core) update(status *protos.TaskStatus) {
	c.totals.updates++
	if len(status.UUID) > 0 && status.AgentID != nil {
		c.acknowledge(status)
	}
	state, known := tasks.FromMesos(status.State)
	if !known {
		c.warn(fmt.Sprintf("task %q is in state %d, which this version does not know", status.TaskID.Value, status.State))
		return
	}
	step := tasks.Step{State: state, Message: status.GetMessage()}
	if state == tasks.Killed && status.Healthy != nil && !*status.Healthy {
		// That is all that Mesos's executors say of it: their message names only the signal.
		step.Message = "Killed for failing its health check. " + step.Message
	}
	if status.Reason != nil {
		step.Reason = status.Reason.String()
	}
	t := c.task(status.TaskID.Value)
	if t == nil || t.stray() {
		c.updateWithoutRecord(status, step)
	}
	if t == nil {
		return
	}
	if state == tasks.Failed && onlyState(status) && c.awaitsCause(t) {
		return // it is asked about again
	}
	if state == tasks.Error && status.GetReason() == protos.REASON_TASK_INVALID && c.awaitsNewVolume(t) {
		// Mesos drops a RESERVE or CREATE without a word, and then only finds the task too large for its offer.
		step.Message = "its volume was probably not made: see the master's log, and its reserve_resources and create_volumes ACLs. " + step.Message
	}
	if c.foundNoDocker(t, step) {
		step.Message = "its agent probably runs no Docker containerizer: see the agent's --containerizers, and the server's --containerizer. " + step.Message
	}
	// A task that was given up is charged again from now, so none of its later steps may be older.
	back := t.Released && t.State().InDoubt() && state.Live()
	if len(status.UUID) > 0 && status.GetTimestamp() > 0 && !back {
		// An agent's update can be old, but its clock is trusted only within what is possible.
		step.Time = min(max(int64(min(*status.Timestamp*1e9, float64(c.wall))), t.Last().Time), c.wall)
	}
	was := t.State()
	if was.InDoubt() && state.Live() && predates(status, t.Last()) {
		c.distrust(t) // the master is asked whether it is back
		return
	}
	if !c.confirmed(t) && was.Live() && was != tasks.Launched && t.Stop == "" && missing(status) {
		step.State = tasks.LostWhileDown
	}
	t.launching = false // or Mesos would not know of it
	c.hear(t)
	// Mesos knows nothing of CLEANING, so its RUNNING is no news.
	moved := (was != tasks.Cleaning || state != tasks.Running) && c.move(t, step)
	if state == tasks.Running {
		c.learnHealth(t, status.Healthy, was.InDoubt())
	}
	if moved {
		c.confirmVolume(t, was)
		c.moved(t, was)
		if was.InDoubt() && state.Live() {
			c.reclaimVolume(t)
		}
	} else if t.instance != nil {
		c.settle(t.instance)
	}
	c.review(t)
}

// learnHealth takes what a TASK_RUNNING says. A pass is sent only once, so one
// that says nothing changes nothing.
func (c *Core) learnHealth(t *task, passed *bool, back bool) {
	was := t.HealthySince != 0
	healthy := !t.Checked || passed == nil && was || passed != nil && *passed
	if healthy == was && !back {
		return
	}
	// Once its health is gone, nothing tells that it had ended a row of crashes.
	if in := t.instance; in != nil && in.crashes > 0 && in.job.service() && c.steady(t) && t.Fingerprint == in.job.laneFor(in.number).version.fingerprint {
		in.crashes = 0
		c.instanceChanged(in)
	}
	if t.HealthySince, t.since, t.proven = 0, c.now, false; healthy {
		t.HealthySince = c.wall
	}
	c.taskChanged(t)
	if t.Checked && healthy && !was {
		c.taskEvent("task.healthy", t, "", "")
	} else if was && !healthy {
		c.taskEvent("task.unhealthy", t, "", "")
	}
}

func (c *Core) acknowledge(status *protos.TaskStatus) {
	// One allocation for the most frequent call.
	both := &struct {
		call protos.Call
		body protos.Call_Acknowledge
	}{body: protos.Call_Acknowledge{AgentID: *status.AgentID, TaskID: status.TaskID, UUID: status.UUID}}
	both.call.Type, both.call.Acknowledge = protos.Call_ACKNOWLEDGE, &both.body
	c.send(&both.call)
}

// predates reports whether an agent made the update before the step was taken.
func predates(status *protos.TaskStatus, step tasks.Step) bool {
	return len(status.UUID) > 0 && status.Timestamp != nil && *status.Timestamp*1e9 < float64(step.Time)
}

// onlyState reports whether the master passes on a task's state, without the reason that its agent gave.
func onlyState(status *protos.TaskStatus) bool {
	return status.GetReason() == protos.REASON_RECONCILIATION || status.GetReason() == protos.REASON_AGENT_REREGISTERED
}

// missing reports whether the master answers that it has no trace of a task.
func missing(status *protos.TaskStatus) bool {
	return status.GetReason() == protos.REASON_RECONCILIATION &&
		(status.State == protos.TASK_GONE || status.State == protos.TASK_UNKNOWN || status.State == protos.TASK_LOST)
}

// moved draws the consequences of a task's new state.
func (c *Core) moved(t *task, was tasks.State) {
	j, in, state := t.job, t.instance, t.State()
	switch {
	case state.Ended():
		if last := t.Last(); t.Stop == "" && (state == tasks.Failed || state == tasks.Error || gotNoSandbox(last)) {
			c.warn(fmt.Sprintf("task %s on %s is %s: %s", t.ID, t.Hostname, state, last.Message))
		}
		c.remove(t)
		c.detach(t)
		if state == tasks.Finished && j != nil && !j.service() {
			c.succeed(j, t)
		}
	case state.InDoubt():
		if was.Live() {
			c.warn(fmt.Sprintf("task %s on %s is %s", t.ID, t.Hostname, state))
		}
		if t.kills > 0 {
			t.killAt = 0 // it is repeated as soon as the task is back
		}
		if state != tasks.Unreachable {
			c.release(t)
		}
	case t.Released && in != nil:
		t.Released = false // it is back, and asks for its instance
		c.taskChanged(t)
	}
	if in != nil {
		c.settle(in)
	}
	if j != nil && j.record.Deleting {
		c.finishDelete(j)
	}
}

// unknownTask runs under this framework's ID, but was not launched from this store.
type unknownTask struct {
	agentID string
	state   tasks.State
	heard   round
}

func (c *Core) updateWithoutRecord(status *protos.TaskStatus, step tasks.Step) {
	name, agentID := status.TaskID.Value, status.AgentID.GetValue()
	id, wellFormed := tasks.ParseID(name)
	ours, fromAgent := wellFormed && c.launchedHere(id), len(status.UUID) > 0
	switch {
	case ours && fromAgent && step.State.Ended():
		// The master may have ended the task first, without its exit status.
		c.dirty.epilogues = append(c.dirty.epilogues, records.Epilogue{
			Job: id.Job, TaskID: name, State: uint32(step.State), Reason: step.Reason, Message: step.Message,
		})
	case c.task(name) != nil:
	case !step.State.Live() || agentID == "":
		delete(c.unknown, name)
	case !ours:
		if _, reported := c.unknown[name]; !reported {
			c.warn(fmt.Sprintf("task %q on agent %q is not in the store and is left running; `tender kill` stops it", name, agentID))
		}
		c.unknown[name] = unknownTask{agentID, step.State, c.reconciler.round}
	case !fromAgent:
		// An agent's update can be late, but the master speaks of the present.
		c.killStray(name, agentID, step.State, stopGivenUp)
	}
}

// killStray makes a record for a task that has none, so that its kill is stored
// and repeated like any other.
func (c *Core) killStray(id, agentID string, state tasks.State, why string) {
	a := c.agentWithID(agentID)
	t := &task{
		Task:  tasks.Task{ID: id, Seq: c.nextSeq(), AgentID: a.id, Hostname: a.hostname, Released: true, History: []tasks.Step{{State: state, Time: c.wall}}},
		agent: a, heard: c.reconciler.round, since: c.now,
	}
	c.admit(t)
	c.stop(t, why)
}
