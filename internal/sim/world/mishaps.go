package world

import (
	"slices"
	"time"

	"github.com/tender/tender/protos"
)

// Crash ends the scheduler at once. Calls that it has sent may still arrive.
func (w *World) Crash() {
	w.hangUp()
	w.server.core, w.server.waking = nil, false
}

// DropStream breaks the subscription, and the scheduler subscribes again.
func (w *World) DropStream() {
	w.hangUp()
	if core := w.server.core; core != nil {
		core.Disconnected("the stream broke", w.Time())
		w.flushSoon()
		w.connectSoon()
	}
}

// hangUp closes the scheduler's end. The master notices later.
func (w *World) hangUp() {
	stream := w.master.stream
	w.server.stream = 0
	w.after(10*w.lag(), func() {
		if w.master.stream == stream {
			w.disconnect()
		}
	})
}

// Jump moves the scheduler's clock, either way.
func (w *World) Jump(d time.Duration) {
	w.skew += d
	if w.server.core != nil {
		w.flushSoon()
	}
}

// Rescind takes back the offers of an agent.
func (w *World) Rescind(agent int) { w.rescindAll(w.master.agents[agent]) }

// FailOver replaces the master with one that knows no task until its agent has returned.
func (w *World) FailOver() {
	w.disconnect()
	w.DropStream()
	for _, a := range w.master.agents {
		if a.standing != registered {
			continue
		}
		a.standing = recovering
		for _, t := range a.tasks {
			t.known = false
		}
		w.after(100*w.lag(), func() { w.reregister(a) })
		w.giveUpLater(a, 10*time.Minute)
	}
}

// Partition cuts an agent off. If that lasts, the master declares it unreachable.
func (w *World) Partition(agent int) {
	a := w.master.agents[agent]
	a.cutOff = true
	w.giveUpLater(a, 75*time.Second)
}

func (w *World) giveUpLater(a *agent, patience time.Duration) {
	w.after(patience, func() {
		if a.cutOff && (a.standing == registered || a.standing == recovering) {
			w.dismiss(a, unreachable, protos.TASK_UNREACHABLE, protos.REASON_AGENT_REMOVED)
		}
	})
}

func (w *World) dismiss(a *agent, as standing, state protos.TaskState, reason protos.TaskStatus_Reason) {
	id := &protos.AgentID{Value: a.id}
	a.standing = as
	for _, t := range a.tasks {
		if t.known {
			t.known = false
			w.tell(t.ID, id, state, reason)
		}
	}
	w.rescindAll(a)
	w.rescindInverseOffer(a)
	w.emit(&protos.Event{Type: protos.Event_FAILURE, Failure: &protos.Event_Failure{AgentID: id}})
}

// Heal ends an agent's partition, if it has one.
func (w *World) Heal(agent int) {
	if a := w.master.agents[agent]; a.cutOff {
		a.cutOff = false
		w.reregister(a)
	}
}

func (w *World) reregister(a *agent) {
	if a.cutOff || a.standing == gone {
		return
	}
	wasUnreachable := a.standing == unreachable
	a.standing = registered
	w.undoLostOperations(a)
	for _, t := range slices.Clone(a.tasks) {
		switch {
		case t.lost && t.known:
			t.lost = false
			w.move(t, protos.TASK_DROPPED, "the agent does not know the task")
		case t.lost:
			w.forget(t)
		default:
			if !t.known {
				t.known, t.reportedHealth = true, t.health
			}
			if wasUnreachable {
				w.tellOf(t, t.state, protos.REASON_AGENT_REREGISTERED)
			}
		}
	}
	w.allocateSoon(a)
}

// Reboot ends all tasks of an agent, which keeps its ID and its unsent updates.
func (w *World) Reboot(agent int) {
	a := w.master.agents[agent]
	w.rescindAll(a)
	for _, t := range a.tasks {
		if !t.ended() && !t.lost {
			w.move(t, protos.TASK_GONE, "the agent has rebooted")
		}
	}
}

// MarkGone removes an agent for good, and starts a new one on its machine.
func (w *World) MarkGone(agent int) {
	a := w.master.agents[agent]
	w.dismiss(a, gone, protos.TASK_GONE_BY_OPERATOR, protos.REASON_AGENT_REMOVED_BY_OPERATOR)
	w.allocateSoon(w.succeed(a))
}

// Renew shuts an agent down. Heal starts another on its machine, with a new ID, as after a reboot with other resources. That
// one has the reservations and volumes too, unless the work directory is lost: Mesos keeps them apart from the ID.
func (w *World) Renew(agent int, keepsDisk bool) {
	a := w.master.agents[agent]
	if a.linked() {
		// Even a partition-aware framework gets LOST, and later UNKNOWN.
		w.dismiss(a, absent, protos.TASK_LOST, protos.REASON_AGENT_REMOVED)
	} else if a.standing == registered || a.standing == recovering {
		// The master has not heard, and has both until it gives up.
		w.master.agents = append(w.master.agents, a)
	}
	a.cutOff = true
	next := w.succeed(a)
	if next.standing, next.cutOff = absent, true; keepsDisk {
		next.total, next.checkpointed, next.unoffered = a.checkpointed, a.checkpointed, a.checkpointed
	}
}

// succeed ends an agent's tasks without a word, and gives its machine a new agent.
func (w *World) succeed(a *agent) *agent {
	for _, t := range a.tasks {
		alive := !t.ended()
		if t.state, t.pending = protos.TASK_GONE, nil; alive {
			w.ended(t)
		}
	}
	next := w.newAgent(a.index)
	next.window, w.master.agents[a.index] = a.window, next // the window is the machine's
	return next
}
