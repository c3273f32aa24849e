package scheduler

import (
	"slices"
	"time"

	"github.com/tender/tender/tasks"
)

const (
	// steadyAfter is how long a task must run for its end not to count as a crash.
	steadyAfter = time.Minute
	// roomPatience is how long a replacement waits for an offer before the old task
	// is stopped for it, if the floor allows.
	roomPatience = 3 * time.Second
)

// condition is what an instance of a service adds to its job's counts.
type condition struct {
	// proven is whether it has a task that has been healthy for min_healthy, and
	// available whether Mesos has also confirmed that task on this subscription.
	proven, available bool
	// done is whether it is available in the active version.
	done bool
}

func (c *Core) available(t *task) bool {
	return t.proven && t.Serving() && c.subscribed && c.confirmed(t)
}

func (c *Core) setCondition(in *instance, is condition) {
	if was, r := in.condition, &in.job.rollout; was != is {
		r.proven += difference(was.proven, is.proven)
		r.available += difference(was.available, is.available)
		r.done += difference(was.done, is.done)
		in.condition = is
		c.touch(in.job)
	}
}

// doubtServices ends a subscription: until Mesos speaks of a task again, no other
// is stopped on the strength of its health.
func (c *Core) doubtServices() {
	for t := range c.taskList.after(0) {
		if in := t.instance; in != nil {
			c.setCondition(in, condition{proven: in.condition.proven})
		}
	}
}

// settleJob settles all instances, after a change to the whole job.
func (c *Core) settleJob(j *job) {
	if j.service() {
		c.chooseFallback(j)
		// These must find their volumes, which takes an instance.
		if j.anyPersistent() {
			c.addInstances(j)
		}
	}
	for _, in := range j.instances.sorted() {
		c.settle(in)
	}
	for t := range j.tasks.after(0) {
		c.review(t) // its limits may be new
	}
	c.touch(j)
}

// addInstances makes and stores all instances that a service lacks, first those
// that have left a volume behind.
func (c *Core) addInstances(j *job) {
	if j.fresh() > 0 && j.anyPersistent() {
		for _, vol := range c.Volumes(j.name()) {
			if j.fresh() > 0 && vol.State != volumeDestroying && j.instances.get(uint64(vol.Instance)) == nil {
				c.instanceChanged(j.addInstance(nil, vol.Instance))
			}
		}
	}
	for j.fresh() > 0 {
		c.instanceChanged(j.addFresh())
	}
}

func (c *Core) serviceTaskLeft(in *instance, t *task) {
	// A task may have killed its own executor, and a service has no limit on setbacks.
	byItself := t.Stop == "" && t.State().Ended() && (!clustersFault(t) || lostExecutor(t))
	switch {
	case t.Fingerprint != in.job.laneFor(in.number).version.fingerprint:
	case c.steady(t):
		in.crashes = 0
	case byItself || t.Stop == stopLaunchTimeout:
		c.crash(in, t)
	}
}

func (c *Core) steady(t *task) bool {
	return t.HealthySince != 0 && c.wall-t.HealthySince >= int64(steadyAfter)
}

// mustMove reports whether a task has to leave its agent. One with a volume has
// nowhere to go, so it serves for as long as the drain allows.
func (t *task) mustMove() bool {
	return t.agent.drain != nil && (!t.job.persistent(t.Instance) || t.agent.overdue()) || t.shuffled()
}

// expendable reports whether a task that must go can be stopped outside the budget.
// One that fails a check serves nobody. But if its version has worked, and the new
// one has yet to, it is likelier to recover than its replacement is to serve.
func (t *task) expendable() bool {
	j := t.job
	stable := j.version(j.record.Stable)
	return !t.Healthy() && (j.rollout.done > 0 || stable == nil || stable.fingerprint != t.Fingerprint)
}

// sortOut gives the best of an instance's tasks that may stay, and of those that must
// go. The others are retired.
func (c *Core) sortOut(in *instance) (current, old *task) {
	j := in.job
	isNew := func(t *task) bool { return !t.Released && t.Fingerprint == j.active.fingerprint && !t.mustMove() }
	// A replacement that has begun is finished even if the rollout is held back.
	anyVersion := j.holdsBack(in.number) && !slices.ContainsFunc(in.tasks, isNew)
	stays := func(t *task) bool { return isNew(t) || anyVersion && !t.mustMove() }
	return c.keepOne(in, stays), c.keepOne(in, func(t *task) bool { return !stays(t) })
}

// whyGoes is the reason to stop a task that must go.
func (t *task) whyGoes() string {
	switch {
	case t.shuffled():
		return stopShuffled
	case t.mustMove():
		return stopDrained
	}
	return stopReplaced
}

// settleService gives an instance one task that may stay. One that must go, for
// a rollout, a drain or a shuffle, serves until steer gives it its turn and its replacement
// is available.
func (c *Core) settleService(in *instance) {
	current, old := c.sortOut(in)
	if current != nil && current.State() == tasks.Cleaning && current.Stop == "" {
		c.move(current, tasks.Step{State: tasks.Running, Message: "it is no longer to be replaced"})
	}
	for old != nil && current != nil && (c.relieves(current, old) || merit(old) < meritRunning) {
		c.retire(old, old.whyGoes())
		_, old = c.sortOut(in)
	}
	switch {
	case old == nil:
	case current != nil || old.Stop != "" || !c.subscribed || !c.confirmed(old):
	case merit(old) < meritRunning:
		c.retire(old, old.whyGoes())
		old = nil
	case old.expendable():
		c.stop(old, old.whyGoes())
	case old.State() == tasks.Cleaning && in.losesTurn():
		c.move(old, tasks.Step{State: tasks.Running, Message: "it waits for another turn to be replaced"})
		c.awaitTurn(in, old)
	case old.State() == tasks.Cleaning:
		c.makeRoom(in, old)
	default:
		c.awaitTurn(in, old)
	}
	c.want(in, !slices.ContainsFunc(in.tasks, func(t *task) bool {
		return !t.Released && (t != old || t.State() != tasks.Cleaning || t.Stop != "")
	}))
	c.assess(in)
}

// relieves reports whether a replacement is ready to take over from a task that serves.
func (c *Core) relieves(current, old *task) bool {
	return c.available(current) && (!old.shuffled() || c.measured(current.agent) && !c.overloaded(current.agent))
}

// losesTurn reports whether an instance can no longer have a replacement beside its old
// task: a new version allows no surge, or a replacement that was given up still uses it.
func (in *instance) losesTurn() bool {
	surge, _ := in.job.limits()
	return surge == 0 || in.lane == nil && !in.delayed && !in.pinned && !in.job.maySurge()
}

// assess works out an instance's condition from its tasks.
func (c *Core) assess(in *instance) {
	var is condition
	for _, t := range in.tasks {
		is.proven = is.proven || t.proven && t.Serving()
		is.available = is.available || c.available(t)
		is.done = is.done || c.available(t) && t.Fingerprint == in.job.active.fingerprint
	}
	c.setCondition(in, is)
}

// makeRoom stops an old task first if its replacement finds no place and the floor allows.
func (c *Core) makeRoom(in *instance, old *task) {
	if _, unavailable := in.job.limits(); unavailable == 0 {
		return
	}
	// The room on an agent that is being drained is of no use to the replacement.
	useful := !old.mustMove() || old.agent.overdue()
	// Only its own timer finds the instance still waiting, and without an alarm.
	if useful && (in.lane != nil || in.pinned) && in.alarm == 0 && in.job.mayDisrupt(in) {
		c.stop(old, old.whyGoes())
	} else if useful {
		c.timers.set(&in.alarm, c.now.after(roomPatience), timer{instance: in})
	}
}
