package scheduler

import (
	"fmt"
	"time"
)

// What becomes of a service's version. These are stored and shown.
const (
	rolloutRunning    = "running"
	rolloutSucceeded  = "succeeded"
	rolloutFailed     = "failed"
	rolloutSuperseded = "superseded"
)

// byTender stands for the user where Tender acts by itself.
const byTender = "tender"

// rollout is what a service works out from its instances. What must outlast a
// restart is in its records and in the states of its tasks.
type rollout struct {
	// These count instances by their condition.
	proven, available, done int
	// lines has those that wait for their turn. They may have stale entries.
	lines [turnLines][]*instance
	// best is the most that have been done at once. Each new best sets a new
	// deadline, which is 0 while the rollout waits for a person.
	best     int
	deadline moment
}

// holdsBack reports whether an instance is to keep whatever version it has.
func (j *job) holdsBack(instance uint32) bool {
	return j.record.Paused || j.record.CanariesBelow > 0 && instance >= j.record.CanariesBelow
}

// chooseFallback gives a rollout that is held back a lane for the stable version.
// The caller settles all instances.
func (c *Core) chooseFallback(j *job) {
	stable := j.version(j.record.Stable)
	switch held := j.record.Paused || j.record.CanariesBelow > 0; {
	case held && stable != nil && stable.fingerprint != j.active.fingerprint:
		if j.fallback == nil {
			j.fallback = &lane{job: j, since: never}
		}
		j.fallback.use(stable)
	case j.fallback != nil:
		c.requeueLane(j.fallback, 0)
		j.fallback = nil
	}
}

// updateService begins the rollout of a service's newest version, which takes
// over from any that is under way.
func (c *Core) updateService(j *job) {
	before, v := j.active, j.newest
	if before != nil && before.rollout == rolloutRunning {
		c.endRollout(j, rolloutSuperseded, "")
	}
	v.rollout, j.rollout.best, j.rollout.deadline = rolloutRunning, 0, 0
	c.activate(j, v)
	for t := range j.tasks.after(0) {
		t.proven = t.proven && t.since.after(time.Duration(*v.spec.Rollout.MinHealthy)) <= c.now // which may be longer now
		t.classify()
	}
	c.scaleDown(j)
	changed := before == nil || before.fingerprint != v.fingerprint
	for _, in := range j.instances.sorted() {
		c.assess(in) // before any is stopped on the strength of another
		if changed && in.crashes > 0 {
			in.crashes, in.notBefore, in.last = 0, 0, nil
			c.instanceChanged(in)
		}
	}
	// A restart or a scale is no way around a promote.
	awaited := j.record.CanariesBelow > 0 && (!changed || v.cause == causeRestart)
	c.chooseCanaries(j, awaited || changed && v.cause == causeApply && j.outdated > 0)
	c.settleJob(j)
}

// chooseCanaries holds an untried version back from all but the lowest instances.
func (c *Core) chooseCanaries(j *job, untried bool) {
	v, stable, below := j.active, j.version(j.record.Stable), j.record.CanariesBelow
	_, _, canaries := v.spec.Rollout.Limits(int(j.size()))
	if j.record.CanariesBelow = 0; !untried || stable != nil && stable.fingerprint == v.fingerprint {
		return
	}
	if canaries == 0 {
		if j.size() == 0 {
			j.record.CanariesBelow = min(below, 1) // for when it has instances again
		}
		return
	}
	// Each instance needs its number now, and for good: one that came later and
	// filled a gap would be a canary too many.
	if j.count > 0 {
		j.lowestGap = max(j.lowestGap, below)
	}
	c.addInstances(j)
	j.record.CanariesBelow = j.instances.sorted()[canaries-1].number + 1
}

func (c *Core) endRollout(j *job, outcome, message string) {
	j.active.rollout, j.active.message = outcome, message
	c.versionChanged(j, j.active)
	c.emit(eventOf("rollout."+outcome, j.name(), j.active.number, "", message))
}

// canaries is how many instances get the new version before it is promoted.
func (j *job) canaries() int {
	if j.record.CanariesBelow == 0 {
		return 0
	}
	_, _, canaries := j.active.spec.Rollout.Limits(int(j.size()))
	return min(canaries, j.count)
}

func (j *job) awaitsPromotion() bool {
	return j.record.CanariesBelow > 0 && j.rollout.done >= j.canaries()
}

// judgeRollout ends a rollout that is complete, or has not advanced for its deadline.
func (c *Core) judgeRollout(j *job) {
	v, r := j.active, &j.rollout
	switch {
	case v.rollout == rolloutSucceeded:
	case r.done >= int(j.size()) && j.outdated == 0 && j.bulky <= int(j.size()) && j.record.CanariesBelow == 0:
		c.endRollout(j, rolloutSucceeded, "")
		j.record.Stable = v.number
		if j.fallback != nil {
			c.settleJob(j)
		}
	case v.rollout == rolloutFailed || c.drafting:
	case j.record.Paused || j.awaitsPromotion() || r.done >= int(j.size()):
		r.deadline = 0
	default:
		if r.deadline == 0 || r.done > r.best {
			r.best, r.deadline = r.done, c.now.after(time.Duration(*v.spec.Rollout.Deadline))
		}
		// Nothing fails for want of news.
		if r.deadline <= c.now && (!c.subscribed || c.reconciler.unconfirmed > 0) {
			r.deadline = c.now.after(min(time.Minute, time.Duration(*v.spec.Rollout.Deadline)))
		}
		if r.deadline <= c.now {
			c.failRollout(j)
		} else {
			c.timers.set(&j.alarm, r.deadline, timer{job: j})
		}
	}
}

func (c *Core) failRollout(j *job) {
	v := j.active
	message := fmt.Sprintf("%d of %s became healthy within the deadline of %s", j.rollout.best, counted(int(j.size()), "instance"), v.spec.Rollout.Deadline)
	if cause := c.why(j, c.now).gist(); cause != "" {
		message += ": " + cause
	}
	c.endRollout(j, rolloutFailed, message)
	c.warn(fmt.Sprintf("version %d of job %s has failed: %s", v.number, j.name(), message))
	stable := j.version(j.record.Stable)
	if !*v.spec.Rollout.AutoRevert || stable == nil || stable.fingerprint == v.fingerprint {
		return
	}
	// A count that was set apart from the failed change stays.
	back := *stable
	for _, later := range j.versions {
		if later.number > stable.number && (later.cause == causeScale || later.fingerprint == stable.fingerprint) {
			back.spec.Instances = later.spec.Instances
		}
	}
	if _, err := c.goBack(j, &back, byTender, causeRevert); err != nil {
		v.message += "; it cannot be reverted: " + err.Error()
	}
}

// RolloutView is the progress of a service's newest version.
type RolloutView struct {
	// State is running, succeeded or failed.
	State, Message string
	// Done counts the instances that have been healthy in this version for min_healthy.
	Done int
	// Canaries is 0 unless the rollout has yet to be promoted.
	Canaries        int
	AwaitsPromotion bool
	// Stable is the newest version whose rollout has succeeded, or 0.
	Stable uint64
}

func (j *job) rolloutView() *RolloutView {
	if !j.service() {
		return nil
	}
	return &RolloutView{
		State: j.active.rollout, Message: j.active.message, Done: j.rollout.done,
		Canaries: j.canaries(), AwaitsPromotion: j.awaitsPromotion(), Stable: j.record.Stable,
	}
}
