package world

import (
	"time"

	"github.com/tender/tender/protos"
)

// Conduct is how the program of a task behaves.
type Conduct int

// The kinds of conduct.
const (
	Works Conduct = iota
	NeverPasses
	Crashes
	KillsExecutor
)

// behave plays a task's program and health check from its start.
func (w *World) behave(t *task) {
	conduct := Works
	if w.config.Trouble != nil {
		conduct = w.config.Trouble.Conduct(t.Task)
	}
	if conduct == Crashes || w.quirk(TaskFails) {
		w.then(t, 20*w.lag(), func() { w.move(t, protos.TASK_FAILED, "Command exited with status 1") })
	}
	switch {
	case conduct == KillsExecutor:
		w.then(t, 20*w.lag(), func() { w.loseExecutor(t) })
	case t.check == nil:
	case conduct == NeverPasses:
		// Failures in the grace period are not reported.
		w.then(t, seconds(t.check.GetGracePeriodSeconds()), func() { w.failCheck(t, 1, false) })
	default:
		w.then(t, 100*w.lag(), func() { w.passCheck(t) })
	}
}

// passCheck reports the first pass of a row, as the later ones are not sent.
func (w *World) passCheck(t *task) {
	w.reportHealth(t, true)
	if w.quirk(TaskSickens) {
		w.then(t, min(3000*w.lag(), 3*time.Minute), func() { w.failCheck(t, 1, true) })
	}
}

// failCheck reports the nth failure in a row. The executor itself kills the task at the last.
func (w *World) failCheck(t *task, n uint32, mayRecover bool) {
	w.reportHealth(t, false)
	if n >= t.check.GetConsecutiveFailures() {
		t.killedForHealth = true
		w.terminate(t)
		return
	}
	w.then(t, seconds(t.check.GetIntervalSeconds()), func() {
		if mayRecover && w.quirk(TaskRecovers) {
			w.passCheck(t)
		} else {
			w.failCheck(t, n+1, mayRecover)
		}
	})
}

func (w *World) reportHealth(t *task, healthy bool) {
	w.enqueue(t, protos.TaskStatus{State: protos.TASK_RUNNING, Healthy: &healthy, Reason: new(protos.REASON_TASK_HEALTH_CHECK_STATUS_UPDATED)})
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
