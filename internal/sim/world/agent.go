package world

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

// standing is what the master thinks of an agent.
type standing int

const (
	registered standing = iota
	recovering          // after a failover of the master
	unreachable
	gone
	absent // it has shut down, or has yet to register
)

type agent struct {
	agentfile.Agent
	index    int
	id       string
	standing standing
	// cutOff is the truth about its link to the master.
	cutOff bool
	// tasks stay until their last update is acknowledged.
	tasks []*task

	// total has the reservations and volumes as the master sees them, and checkpointed as they are.
	total, checkpointed offers.Resources

	window *protos.Unavailability
	// inverseOffer is the ID of the one that is outstanding, if any.
	inverseOffer string
	askAgainAt   time.Duration

	unoffered offers.Resources
	offers    []*offer
	filters   []filter
	changed   bool
	turn      int // which role is offered first
}

type task struct {
	Task
	agent *agent
	// state is the truth, and reported the last that the master has passed on.
	state, reported protos.TaskState
	// health and reportedHealth are what the updates of those two states said, if anything.
	health, reportedHealth *bool
	check                  *protos.HealthCheck
	killedForHealth        bool
	loss                   Loss
	// known is whether the master knows the task, and holding whether it counts its resources as used.
	known, holding bool
	// lost is a launch that never reached the agent.
	lost, started bool
	// pending updates wait for the first of them to be acknowledged.
	pending []protos.TaskStatus
	updates byte
}

func (t *task) ended() bool {
	return t.state != protos.TASK_STAGING && t.state != protos.TASK_STARTING && t.state != protos.TASK_RUNNING && t.state != protos.TASK_KILLING
}

func (a *agent) linked() bool { return !a.cutOff && a.standing == registered }

// then moves a task on after a delay, unless something else has moved it first.
func (w *World) then(t *task, delay time.Duration, next func()) {
	state := t.state
	w.after(delay, func() {
		if t.state == state {
			next()
		}
	})
}

func (w *World) begin(t *task) {
	if t.User != "" && w.config.Trouble != nil && !w.config.Trouble.HasUser(t.Task) {
		w.then(t, w.lag(), func() { w.refuseUser(t) })
		return
	}
	if w.quirk(TaskHangs) {
		return
	}
	w.then(t, w.lag(), func() {
		w.move(t, protos.TASK_STARTING, "")
		w.then(t, w.lag(), func() { w.run(t) })
	})
}

func (w *World) run(t *task) {
	if w.quirk(ExecutorDies) {
		w.loseExecutor(t)
		return
	}
	t.started = true
	if w.config.Started != nil {
		w.config.Started(t.Task)
	}
	w.move(t, protos.TASK_RUNNING, "")
	w.behave(t)
	if w.config.Lifetime == nil {
		return
	}
	if lifetime, ends := w.config.Lifetime(t.Job, t.Instance); ends {
		w.then(t, lifetime, func() { w.finish(t) })
	}
}

func (w *World) finish(t *task) {
	if w.quirk(ResultLost) {
		w.loseExecutor(t)
	} else {
		w.move(t, protos.TASK_FINISHED, "Command exited with status 0")
	}
}

func (w *World) kill(t *task) {
	if !t.agent.linked() || t.lost || t.ended() || t.state == protos.TASK_KILLING || w.quirk(KillIgnored) {
		return
	}
	w.terminate(t)
}

func (w *World) terminate(t *task) {
	w.move(t, protos.TASK_KILLING, "")
	w.then(t, 10*w.lag(), func() { w.move(t, protos.TASK_KILLED, "Command terminated with signal Terminated") })
}

func (w *World) move(t *task, state protos.TaskState, message string) {
	status := protos.TaskStatus{State: state, Message: &message}
	if state == protos.TASK_KILLED && t.killedForHealth {
		status.Healthy = new(false)
	}
	w.enqueue(t, status)
}

// enqueue completes an update from the task's agent, and sends it when it is its turn.
func (w *World) enqueue(t *task, status protos.TaskStatus) {
	t.state, t.health = status.State, status.Healthy
	t.updates++
	status.TaskID, status.AgentID = protos.TaskID{Value: t.ID}, &protos.AgentID{Value: t.agent.id}
	status.Source, status.UUID, status.Timestamp = cmp.Or(status.Source, new(protos.SOURCE_EXECUTOR)), []byte{t.updates}, w.timestamp()
	t.pending = append(t.pending, status)
	if t.ended() {
		w.ended(t)
	}
	if len(t.pending) == 1 {
		w.report(t)
	}
}

func (w *World) ended(t *task) {
	w.keepBusy(settling)
	if core := w.server.core; core != nil && w.config.Trouble == nil {
		if job, found := core.Job(t.Job); found && job.Spec.Kind == jobs.Service {
			w.keepBusy(serviceSettling)
		}
	}
	if t.started && w.config.Ended != nil {
		w.config.Ended(t.Task)
	}
}

// report sends the oldest pending update, again and again until it is acknowledged.
func (w *World) report(t *task) {
	status := t.pending[0]
	if t.agent.linked() && t.known {
		t.reported, t.reportedHealth = status.State, status.Healthy
		// An update tells the master the newest state too, so resources can be offered
		// again before the framework hears that their task has ended.
		if t.ended() {
			w.free(t)
		}
		w.emitUpdate(status)
		if w.quirk(UpdateEchoes) {
			w.after(200*w.lag(), func() { w.emitUpdate(status) })
		}
	}
	if w.config.Trouble != nil {
		w.after(10*time.Second, func() {
			if len(t.pending) > 0 && bytes.Equal(t.pending[0].UUID, status.UUID) {
				w.report(t)
			}
		})
	}
}

func (w *World) free(t *task) {
	if t.holding {
		t.holding = false
		w.recover(t.agent, "", t.Resources, 0)
	}
}

func (w *World) acknowledge(call *protos.Call_Acknowledge) {
	t := w.master.tasks[call.TaskID.Value]
	if t == nil || !t.agent.linked() || len(t.pending) == 0 || !bytes.Equal(t.pending[0].UUID, call.UUID) {
		return
	}
	switch t.pending = t.pending[1:]; {
	case len(t.pending) > 0:
		w.report(t)
	case t.ended():
		w.forget(t)
	default:
		t.pending = nil
	}
}

func (w *World) forget(t *task) {
	w.free(t)
	t.known, t.pending = false, nil
	t.agent.tasks = slices.DeleteFunc(t.agent.tasks, func(other *task) bool { return other == t })
	if w.config.Trouble == nil {
		delete(w.master.tasks, t.ID) // a long trace must not fill the memory
	}
}

// Alive lists the tasks that truly have not ended, whoever knows of them.
func (w *World) Alive() []Task {
	var alive []Task
	for _, a := range w.master.agents {
		for _, t := range a.tasks {
			if !t.ended() && !t.lost {
				alive = append(alive, t.Task)
			}
		}
	}
	return alive
}
