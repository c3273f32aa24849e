package world

import "github.com/tender/tender/protos"

// Loss is an end that an agent reports for a task, as there is no executor to do it.
type Loss int

// The kinds of loss. All have the same reason, REASON_EXECUTOR_TERMINATED.
const (
	NoLoss      Loss = iota
	UnknownUser      // TASK_DROPPED, as the agent cannot hand the sandbox over
	DiedEarly        // TASK_FAILED, before the executor has started the program
	DiedLate         // TASK_FAILED, whatever the program has done
)

// LossOf gives the truth about a task, whatever the scheduler has heard of it.
func (w *World) LossOf(id string) Loss {
	if t := w.master.tasks[id]; t != nil {
		return t.loss
	}
	return NoLoss
}

// KillExecutors ends the executors of an agent, and their tasks with them.
func (w *World) KillExecutors(agent int) {
	for _, t := range w.master.agents[agent].tasks {
		if !t.ended() && !t.lost {
			w.loseExecutor(t)
		}
	}
}

func (w *World) loseExecutor(t *task) {
	if t.loss = DiedEarly; t.started {
		t.loss = DiedLate
	}
	w.endByAgent(t, protos.TASK_FAILED, "Executor terminated")
}

func (w *World) refuseUser(t *task) {
	t.loss = UnknownUser
	w.endByAgent(t, protos.TASK_DROPPED, "Failed to chown directory to '"+t.User+"': No such user '"+t.User+"'")
}

// endByAgent sends an update that has a UUID and waits its turn, like those of an executor.
func (w *World) endByAgent(t *task, state protos.TaskState, message string) {
	w.enqueue(t, protos.TaskStatus{State: state, Message: &message, Source: new(protos.SOURCE_AGENT), Reason: new(protos.REASON_EXECUTOR_TERMINATED)})
}
