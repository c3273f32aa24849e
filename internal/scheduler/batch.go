package scheduler

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

const (
	// freeSetbacks is how many tasks an instance may lose through no doing of their own
	// before that costs retries, and promptSetbacks how many are made good without a delay.
	freeSetbacks   = 20
	promptSetbacks = 5
	// An agent repeats an update when the framework has subscribed, and again after 10 s. causePatience covers both.
	causePatience = 30 * time.Second
)

// clustersFault reports whether a task ended through no doing of its own.
func clustersFault(t *task) bool {
	last := t.Last()
	return last.State == tasks.Dropped && !gotNoSandbox(last) || last.State == tasks.Gone ||
		last.Reason == protos.REASON_AGENT_DRAINING.String() || lostExecutor(t)
}

// lostExecutor reports whether a task ran, and its executor ended without telling the result. Mesos calls that a
// failure, even if the command succeeded while its agent was restarting. An executor that never ran it would fail again.
func lostExecutor(t *task) bool {
	return t.State() == tasks.Failed && t.Last().Reason == protos.REASON_EXECUTOR_TERMINATED.String() && t.Started != 0
}

// awaitsCause reports whether the master's word that a task has failed is not enough yet. It does not say whether
// the executor was lost, and it knows the task only because the agent's update, which does, is to come again.
func (c *Core) awaitsCause(t *task) bool {
	return t.Run != 0 && t.Started != 0 && t.Stop == "" && t.State().Live() && !c.confirmed(t) && c.now < c.subscribedAt.after(causePatience)
}

// gotNoSandbox reports whether an agent dropped a task because it could not make its sandbox, as for
// a user that it does not have. Unlike other drops that would happen again, so it counts as a failure.
func gotNoSandbox(end tasks.Step) bool {
	return end.State == tasks.Dropped && end.Reason == protos.REASON_EXECUTOR_TERMINATED.String()
}

// ownFault reports whether a batch task that has left its instance costs a retry.
func ownFault(t *task) bool {
	return t.Stop == stopTimeout || t.Stop == stopOperator || t.Stop == "" && t.State().Ended() && !clustersFault(t)
}

// mayHaveRun is false only if Mesos has said that it dropped the launch. A task that is
// GONE may have run on an agent that has rebooted since.
func mayHaveRun(t *task) bool {
	return t.State() != tasks.Dropped || slices.ContainsFunc(t.History, func(step tasks.Step) bool {
		return step.State == tasks.Starting || step.State == tasks.Running
	})
}

// hasCounted reports whether the end of a task's attempt is in the instance's counts.
func (in *instance) hasCounted(t *task) bool { return in.crashes+in.setbacks >= t.Attempt }

// attemptOver follows a batch task that no longer holds its instance. One that was
// given up in doubt comes here again when it ends.
func (c *Core) attemptOver(in *instance, t *task) {
	if in.dropped || in.failed || !in.run.underWay() || t.State() == tasks.Finished || slices.ContainsFunc(in.tasks, func(other *task) bool { return !other.Released }) {
		return
	}
	spec := &in.job.active.spec
	if spec.Gang && !in.hasCounted(t) {
		if first := in.culprit(t); first != t {
			in.last = mishapOf(t)
			in, t = first.instance, first
		}
	}
	own := ownFault(t)
	switch counted := in.hasCounted(t); {
	case counted && (!own || spec.Gang):
		return
	case counted:
		in.crashes, in.setbacks = in.crashes+1, max(in.setbacks, 1)-1
	case own:
		in.crashes++
	default:
		in.setbacks++
	}
	in.last = mishapOf(t)
	if own && t.Stop != stopOperator || t.Stop == stopLaunchTimeout {
		c.blame(in.job, t.agent)
	}
	spent := t.Stop == stopOperator || in.failures() > spec.Retries || spec.AtMostOnce && (mayHaveRun(t) || spec.Gang)
	if !spent && (own || t.Stop == stopLaunchTimeout || in.setbacks > promptSetbacks) {
		in.notBefore = c.now.after(in.delay())
	}
	c.instanceChanged(in)
	if spec.Gang {
		c.breakGang(in, spent)
	} else if spent {
		in.fail()
	}
}

// failures counts the attempts that have cost a retry.
func (in *instance) failures() int {
	return int(in.crashes + max(in.setbacks, freeSetbacks) - freeSetbacks)
}

func (in *instance) fail() {
	in.failed = true
	in.run.Failed++
}

// delay is how long an instance waits after a task of it has gone wrong.
func (in *instance) delay() time.Duration {
	if in.run == nil {
		return backoff(in.crashes, firstRestartDelay, lastRestartDelay)
	}
	if in.crashes == 0 {
		return backoff(max(in.setbacks, promptSetbacks)-promptSetbacks, firstRestartDelay, lastRestartDelay)
	}
	delay := cmp.Or(time.Duration(in.job.active.spec.RetryDelay), firstRestartDelay)
	most := max(lastRestartDelay, 16*delay)
	for n := uint32(1); n < in.crashes && delay < most; n++ {
		delay *= 2
	}
	return min(delay, most)
}

// succeed completes the instance of a finished task, even if that had been given up.
func (c *Core) succeed(j *job, t *task) {
	in := j.instances.get(slot(t.Run, t.Instance))
	if in == nil {
		return
	}
	r := in.run
	if in.failed {
		r.Failed--
	}
	r.Succeeded++
	c.absolve(j, t.agent)
	c.dropInstance(in, stopInstanceEnded)
	if r.underWay() && j.active.spec.Gang && in.hasCounted(t) {
		c.failGang(j, r, t.ID)
	}
	c.countRun(j, r)
}

func (c *Core) settleBatch(in *instance) {
	switch {
	case in.failed:
		c.retireAll(in, stopInstanceEnded)
		c.want(in, false)
		c.countRun(in.job, in.run)
	case !in.run.underWay():
		c.retireAll(in, stopCancelled)
		c.want(in, false)
	default:
		c.want(in, c.keepOne(in, func(*task) bool { return true }) == nil)
	}
}

// timedOut reports whether a batch task has run for its timeout, or else sets its timer.
func (c *Core) timedOut(t *task) bool {
	timeout := time.Duration(t.job.active.spec.Timeout)
	// Its own clock starts anew with each move, as when it is back from being unreachable.
	return timeout > 0 && t.Started != 0 && c.due(t, timeout-time.Duration(max(0, t.Last().Time-t.Started)))
}

// room gives how many more tasks the job's parallelism allows.
func (j *job) room() int {
	if most := j.active.spec.Parallelism; most > 0 {
		return max(0, most-j.present)
	}
	return math.MaxInt
}
