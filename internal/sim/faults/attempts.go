package faults

import (
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/sim/world"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/tasks"
)

// This file checks the tasks of batch runs.

// freeSetbacks is how many tasks the cluster may lose an instance before that costs retries.
const freeSetbacks = 20

// attempts is what the tasks of one instance have done.
type attempts struct {
	// spare counts the tasks that made way for an earlier one that came back, and so were not lost.
	launched, processes, spare int
	// failed has the attempts that have certainly cost a retry, and faulty those that may have.
	// over has those that have lost a task: the first loss decides what a gang's attempt costs.
	failed, faulty, over map[uint32]bool
	// killed is whether the user has killed one.
	killed bool
	// notBefore is when the delay after its last failure is over, and lastLoss how its last task has ended.
	notBefore time.Duration
	lastLoss  world.Loss
}

// launch is what is remembered of a batch task.
type launch struct {
	*attempts
	at         time.Duration
	atMostOnce bool
	// doubted is whether it was ever in doubt, and madeWay whether it counts as spare.
	doubted, madeWay bool
}

// attemptsOf gives those of a task's instance. A gang's instances fail together, and so share their failures.
func (r *run) attemptsOf(p *pass, t *records.Task) *attempts {
	if p.attempts[t.Instance] == nil {
		a := &attempts{failed: map[uint32]bool{}, faulty: map[uint32]bool{}, over: map[uint32]bool{}}
		if first := p.attempts[0]; first != nil && r.disk.spec(t.Job, t.Version).Gang {
			a.failed, a.faulty, a.over = first.failed, first.faulty, first.over
		}
		p.attempts[t.Instance] = a
	}
	return p.attempts[t.Instance]
}

func timedOut(t *records.Task) bool { return strings.HasSuffix(t.Stop, "its timeout") }

// followAttempt follows a task that has changed or ended.
func (r *run) followAttempt(p *pass, before, t *records.Task) {
	l, state := r.launches[t.ID], stateOf(t)
	l.doubted = l.doubted || state.InDoubt()
	l.killed = l.killed || t.Stop == "killed on request"
	may, must := timedOut(t), timedOut(t)
	if state.Ended() && t.Stop == "" {
		may, must = r.blameOf(t, l)
	}
	if state.Ended() {
		r.noteLoss(t, l)
	}
	switch {
	case state == tasks.Finished:
		// The history does not change.
		if slices.ContainsFunc(r.chronicles[t.Job].begun, func(run records.Run) bool { return run.Number == t.Run }) {
			p.succeeded[t.Instance] = true
		}
		if l.doubted && before.Released {
			r.saw("a task that was given up has finished")
		}
	case may:
		l.faulty[t.Attempt] = true
		if must && state.Ended() && !l.doubted && !t.Released && !l.over[t.Attempt] {
			l.failed[t.Attempt] = true
			l.notBefore = r.elapsed() + retryDelay(r.disk.spec(t.Job, t.Version).RetryDelay, len(l.failed))
		}
	}
	// The task that a gang loses in doubt is stopped with the others.
	if (state.Ended() || t.Released) && t.Stop != "its gang has lost a task" || t.Released && before.Stop == "" {
		l.over[t.Attempt] = true
	}
	// One that is being stopped already keeps that reason when it makes way for a task that is back.
	madeWay := before.Stop != "" && t.Released && !before.Released && slices.ContainsFunc(r.disk.tasksOf(t.Job), func(other *records.Task) bool {
		return other.Run == t.Run && other.Instance == t.Instance && other.Attempt < t.Attempt && !other.Released
	})
	if (t.Stop == "its instance has another task" && before.Stop == "" || madeWay) && !l.doubted && !l.madeWay {
		l.spare, l.madeWay = l.spare+1, true
	}
	if timedOut(t) && !timedOut(before) {
		r.saw("a task times out")
		if limit := time.Duration(r.disk.spec(t.Job, t.Version).Timeout); limit == 0 || r.elapsed()-l.at < limit {
			r.failed("timeout", "task %s is stopped after %s, and may run for %s", t.ID, r.elapsed()-l.at, limit)
		}
	}
}

// checkAttempts checks the new tasks of a commit, and the instances that it has fail.
func (r *run) checkAttempts(changes *records.Changes, before map[uint64]*records.Task) {
	launched := map[*pass][]*records.Task{}
	for _, t := range changes.Tasks {
		if p := r.passOf(t); p != nil && before[t.Seq] == nil {
			r.checkAttempt(p, t)
			launched[p] = append(launched[p], t)
		}
	}
	for _, t := range slices.Concat(changes.EndedTasks, changes.Tasks) {
		if p := r.passOf(t); p != nil {
			if list, due := launched[p]; due {
				delete(launched, p)
				r.checkCompany(p, list)
			}
			r.checkGangWhole(p)
		}
	}
	for _, in := range changes.Instances {
		if in.Failed {
			r.checkGivenUp(r.chronicles[in.Key.Job].runs[in.Key.Run], in.Key.Number)
		}
	}
}

func (r *run) checkAttempt(p *pass, t *records.Task) {
	spec, a := r.disk.spec(t.Job, t.Version), r.attemptsOf(p, t)
	r.launches[t.ID] = &launch{attempts: a, at: r.elapsed(), atMostOnce: spec.AtMostOnce}
	r.checkRetryDelay(t, a, spec)
	switch a.launched++; {
	case p.succeeded[t.Instance]:
		r.violated(11, "task %s runs an instance that has succeeded, in run %d or the one that it repeats", t.ID, p.Number)
	case !open(p.Run) || p.Version != t.Version || int(t.Attempt) != a.launched || r.disk.jobs[t.Job].Paused:
		r.violated(11, "task %s is attempt %d after %d others, of %+v, or its job is paused", t.ID, t.Attempt, a.launched-1, p.Run)
	case len(a.failed) > spec.Retries || a.launched-a.spare > 1+spec.Retries+freeSetbacks:
		r.failed("retries", "task %s is attempt %d after %d failures, with %d retries", t.ID, a.launched, len(a.failed), spec.Retries)
	case len(a.failed) > 0:
		r.saw("a failed instance is tried again")
	case a.launched > 1+spec.Retries:
		r.saw("a lost task costs no retry")
	}
}

// checkGivenUp checks that an instance which has failed for good had no attempt left.
func (r *run) checkGivenUp(p *pass, instance uint32) {
	spec, a := r.disk.spec(p.Job, p.Version), p.attempts[instance]
	killed := a.killed
	for _, mate := range p.attempts {
		killed = killed || spec.Gang && mate.killed
	}
	switch {
	case a.lastLoss == world.UnknownUser:
		r.saw("an unknown user uses up the retries")
	case a.lastLoss == world.DiedLate && spec.AtMostOnce:
		r.saw("an executor's death is not made good, for at_most_once")
	}
	switch lost := a.launched - len(a.faulty); {
	case killed || len(a.faulty) > spec.Retries || spec.Gang && len(p.succeeded) > 0:
	case spec.AtMostOnce:
		r.saw("a lost task is not made good, for at_most_once")
	case len(a.faulty)+lost-freeSetbacks > spec.Retries:
		r.saw("an instance has lost too many tasks")
	default:
		r.failed("retries", "instance %d of run %d of job %s is given up after %d attempts, of which %d failed, with %d retries", instance, p.Number, p.Job, a.launched, len(a.faulty), spec.Retries)
	}
}

// checkCompany checks what runs beside the new tasks of a run.
func (r *run) checkCompany(p *pass, launched []*records.Task) {
	spec, first := r.disk.spec(p.Job, p.Version), launched[0]
	others := slices.DeleteFunc(r.disk.tasksOf(p.Job), func(t *records.Task) bool { return !present(t) || slices.Contains(launched, t) })
	if n := len(others) + len(launched); spec.Parallelism > 0 && n > spec.Parallelism {
		r.failed("parallelism", "task %s makes %d at once, and %d are allowed", first.ID, n, spec.Parallelism)
	} else if n == spec.Parallelism && p.Next < p.Instances {
		r.saw("parallelism holds instances back")
	}
	for _, t := range others {
		switch same := t.Run == p.Number; {
		case same && (spec.Gang || !t.Released && slices.ContainsFunc(launched, func(l *records.Task) bool { return l.Instance == t.Instance })):
			r.violated(11, "task %s starts beside the earlier attempt %s", first.ID, t.ID)
		case same:
		case spec.Overlap == jobs.OverlapAllow:
			r.saw("runs overlap")
		case !r.launches[t.ID].doubted: // which may have come back since the run began
			r.failed("overlap", "task %s of run %d starts beside %s of run %d", first.ID, p.Number, t.ID, t.Run)
		}
	}
	for _, other := range runsOf(r.disk.jobs[p.Job]) {
		if spec.Overlap != jobs.OverlapAllow && open(other) && other.Number < p.Number {
			r.failed("overlap", "task %s of run %d starts before run %d has ended", first.ID, p.Number, other.Number)
		} else if spec.Overlap == jobs.OverlapQueue && other.Number > p.Number {
			r.saw("a run waits for an earlier one")
		}
	}
	if spec.Gang {
		r.checkGangLaunch(p, launched)
	}
}

// countProcess follows the real start of a task's program.
func (r *run) countProcess(t world.Task) {
	if l := r.launches[t.ID]; l != nil && l.atMostOnce {
		if l.processes++; l.processes > 1 {
			r.violated(11, "task %s is the second process of an instance that runs at_most_once", t.ID)
		}
	}
}
