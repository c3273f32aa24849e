package faults

import (
	"cmp"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/sim/world"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// This file has users that agents do not know and executors that die, and checks the delays that follow.

const (
	// No agent has the user stranger during the storm, and every other one has guest.
	stranger, guest = "stranger", "guest"
	// reckless is a command that kills its own executor during the storm.
	reckless = "reckless"
	// causePatience is how long after subscribing the scheduler waits for an agent to say why a task has failed.
	causePatience = 30 * time.Second
)

// befalls decides whether something that Spared leaves out comes about, one time in so many.
// The first wave of overload is left alone, as its moves need all services whole.
func (r *run) befalls(oneIn int) bool {
	return r.storm && !r.Spared && (r.Focus != Usage || r.world.Now() > 5*time.Minute) && r.rare.IntN(oneIn) == 0
}

// endanger gives some specs a user or a command that will lose tasks.
func (r *run) endanger(spec *jobs.Spec) {
	oneIn := 60
	if spec.Retries > 0 {
		oneIn = 12
	}
	for _, user := range []string{stranger, guest} {
		if r.befalls(oneIn) {
			spec.User = user
			return
		}
	}
	if r.befalls(60) || spec.AtMostOnce && r.befalls(3) {
		spec.Command = reckless
	}
}

// HasUser has all users everywhere once the storm is over.
func (r *run) HasUser(t world.Task) bool { return !r.storm || t.User == guest && t.Agent%2 == 0 }

func (r *run) killExecutors() {
	agent := r.rare.IntN(len(r.agents))
	r.trace("MISHAP executors die (host%d)", agent)
	r.world.KillExecutors(agent)
}

// toldOfLoss reports whether a task that is lost has ended on its agent's word. The master repeats the state without the reason.
func (r *run) toldOfLoss(t *records.Task) bool {
	reason := t.History[len(t.History)-1].Reason
	return r.world.LossOf(t.ID) != world.NoLoss && reason != protos.REASON_RECONCILIATION.String() && reason != protos.REASON_AGENT_REREGISTERED.String()
}

// mayAwaitCause reports whether the scheduler may still be waiting for an agent to say why a task has failed.
// A clock that is set back loses the time since the last turn.
func (r *run) mayAwaitCause() bool {
	return r.world.Now()-r.witness.subscribedAt.now < 2*causePatience
}

// blameOf says whether the end of a batch task that nobody has stopped may cost a retry, and whether it must.
func (r *run) blameOf(t *records.Task, l *launch) (may, must bool) {
	switch loss := r.world.LossOf(t.ID); {
	case loss == world.UnknownUser:
		return r.toldOfLoss(t), r.toldOfLoss(t)
	case stateOf(t) != tasks.Failed:
		return false, false
	case loss != world.DiedLate:
		return true, true
	}
	// After a doubt the master's word comes first, and does not say that the task ran.
	if l.doubted && t.Started == 0 {
		return true, false
	}
	// The scheduler waits for the reason only until it has news of the task, and an echo passes for that.
	awaited := t.Started != 0 && !l.doubted && !r.witness.outlived[t.ID] && r.elapsed()-r.witness.subscribedAt.elapsed < causePatience
	return !r.toldOfLoss(t) && !awaited, false
}

// noteLoss follows the end of a batch task, for what its instance does next.
func (r *run) noteLoss(t *records.Task, l *launch) {
	if l.lastLoss = world.NoLoss; r.toldOfLoss(t) && t.Stop == "" {
		l.lastLoss = r.world.LossOf(t.ID)
	}
}

// retryDelay is the wait after an instance's nth failure, by the manual.
func retryDelay(first jobs.Duration, n int) time.Duration {
	delay := cmp.Or(time.Duration(first), time.Second)
	return min(delay<<min(n-1, 16), max(5*time.Minute, 16*delay))
}

// checkRetryDelay checks a new task of a batch instance.
func (r *run) checkRetryDelay(t *records.Task, a *attempts, spec jobs.Spec) {
	if early := a.notBefore - r.elapsed(); early > 0 {
		r.failed("backoff", "task %s starts %s early, after %d failures", t.ID, early, len(a.failed))
	}
	switch {
	case a.lastLoss == world.UnknownUser:
		r.saw("a batch task of an unknown user is tried again")
	case a.lastLoss == world.DiedLate && len(a.faulty) == spec.Retries:
		r.saw("an executor's death costs no retry")
	}
}

// streak is a row of young tasks that one instance of one version of a service has lost.
type streak struct {
	version   uint64
	losses    int
	last      world.Loss
	notBefore time.Duration
}

// followStreaks checks that a service waits longer after each such loss. before has the earlier record of each task.
func (r *run) followStreaks(changes *records.Changes, before map[uint64]*records.Task) {
	ofService := func(t *records.Task) bool { return t.Run == 0 && r.disk.owns(t) && !r.restored }
	for _, t := range changes.EndedTasks {
		if !ofService(t) {
			continue
		}
		key, job := r.slotOf(t), r.disk.jobs[t.Job]
		young := r.elapsed()-r.heat.launched[t.ID].elapsed < time.Minute || t.Started == 0
		wanted := t.Fingerprint == r.disk.version(t.Job, job.Version).Fingerprint && !job.Paused && job.CanariesBelow == 0
		row := r.streaks[key]
		if !r.toldOfLoss(t) || t.Stop != "" || t.Released || !young || !wanted || r.disk.added[records.VersionKey{Job: t.Job, Version: job.Version}] {
			delete(r.streaks, key)
			continue
		}
		if row.version != job.Version {
			row.losses = 0
		}
		r.streaks[key] = streak{job.Version, row.losses + 1, r.world.LossOf(t.ID), r.elapsed() + retryDelay(0, row.losses+1)}
	}
	for _, t := range changes.Tasks {
		if !ofService(t) {
			continue
		}
		switch row, was := r.streaks[r.slotOf(t)], before[t.Seq]; {
		case row.version != r.disk.jobs[t.Job].Version:
		case was != nil:
			if was.HealthySince != 0 && r.elapsed()-r.heat.launched[t.ID].elapsed >= time.Minute {
				delete(r.streaks, r.slotOf(t)) // it may have run for long enough to end the row
			}
		case r.elapsed() < row.notBefore:
			r.failed("backoff", "task %s starts %s early, after %d losses in a row", t.ID, row.notBefore-r.elapsed(), row.losses)
		case row.losses > 2 && row.last == world.UnknownUser:
			r.saw("a service of an unknown user backs off")
		case row.losses > 2 && row.last == world.DiedLate:
			r.saw("a service that kills its executors backs off")
		}
	}
}
