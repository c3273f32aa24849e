package scheduler

import (
	"slices"
	"time"

	"github.com/tender/tender/tasks"
)

const (
	// steadyAfter is how long a task must run for its end not to count as a crash.
	steadyAfter = time.Minute
	// provenAfter is how long a replacement must run before the old task is stopped.
	provenAfter = 5 * time.Second
	// roomPatience is how long a replacement waits for an offer before Tender looks
	// whether the old task is what stands in its way.
	roomPatience = 2 * time.Second
)

// updateService follows a new version of a service.
func (c *Core) updateService(j *job) {
	changed := j.active == nil || j.active.fingerprint != j.newest.fingerprint
	c.activate(j, j.newest)
	size := j.size()
	j.serviceNext = min(j.serviceNext, size)
	if j.replacing > size {
		j.replacing = 0
	}
	instances := j.instances.sorted()
	for _, in := range instances {
		switch {
		case in.number >= size:
			c.dropInstance(in, stopScaledDown)
		case changed && in.crashes > 0:
			in.crashes, in.notBefore, in.last = 0, 0, nil
			c.instanceChanged(in)
		}
	}
	for _, in := range instances {
		c.settle(in)
	}
	for t := range j.tasks.after(0) {
		c.review(t) // replace_after may be new
	}
}

func (c *Core) serviceTaskLeft(in *instance, t *task) {
	state := t.State()
	byItself := t.Stop == "" && state.Ended() && !clustersFault(t)
	switch {
	case t.Fingerprint != in.job.active.fingerprint:
	case t.Started != 0 && c.wall-t.Started >= int64(steadyAfter):
		in.crashes = 0
	case byItself || t.Stop == stopLaunchTimeout:
		c.crash(in, t)
	}
}

// settleService keeps one task of the active version. An older one stays until
// it is the instance's turn and its replacement has proven itself.
func (c *Core) settleService(in *instance) {
	j := in.job
	current := c.keepOne(in, func(t *task) bool { return t.Fingerprint == j.active.fingerprint })
	old := c.keepOne(in, func(t *task) bool { return t.Fingerprint != j.active.fingerprint })
	turn := j.replacing == in.number+1

	if current != nil && current.State() == tasks.Cleaning && current.Stop == "" {
		c.move(current, tasks.Step{State: tasks.Running, Message: "its version is wanted again"})
	}
	proven := (turn || old != nil) && current != nil && c.proven(current)
	switch {
	case old == nil:
	case proven || current != nil && merit(old) < 3:
		c.retire(old, stopReplaced)
		old = nil
	case turn && current == nil && old.Stop == "":
		c.prepareToReplace(in, old)
	case !turn && !in.toReplace:
		in.toReplace, j.toReplace = true, append(j.toReplace, in)
	}
	c.want(in, current == nil && (old == nil || turn && old.Stop == ""))
	in.setTroubled(!slices.ContainsFunc(in.tasks, (*task).serving) &&
		(current == nil || current.Attempt > 1 || current.State() == tasks.Unreachable || current.Stop != ""))

	if turn && proven {
		j.replacing = 0
		c.jobChanged(j)
	}
	c.takeTurn(j)
}

// takeTurn picks the next instance to replace, unless one is being replaced.
func (c *Core) takeTurn(j *job) {
	for j.replacing == 0 && len(j.toReplace) > 0 {
		in := j.toReplace[0]
		j.toReplace, in.toReplace = j.toReplace[1:], false
		if slices.ContainsFunc(in.tasks, func(t *task) bool { return t.counted.outdated && !t.Released }) {
			j.replacing = in.number + 1
			c.jobChanged(j)
			c.settle(in)
		}
	}
}

// resumeTurn finds the instance that was being replaced before a restart: the one
// whose old task is marked, or else one that has nothing to rely on. Otherwise a
// bad version would take one more task's place at each restart.
func (c *Core) resumeTurn(j *job, instances []*instance) {
	marked := func(t *task) bool { return t.serving() && t.State() == tasks.Cleaning }
	reliable := func(t *task) bool { return t.serving() && (t.counted.outdated || t.since.after(provenAfter) <= c.now) }
	i := slices.IndexFunc(instances, func(in *instance) bool { return slices.ContainsFunc(in.tasks, marked) })
	if i < 0 {
		i = slices.IndexFunc(instances, func(in *instance) bool { return !slices.ContainsFunc(in.tasks, reliable) })
	}
	if i >= 0 && j.outdated > 0 {
		j.replacing = instances[i].number + 1
	}
}

// proven reports whether t has run for long enough, or else sets its instance's timer.
func (c *Core) proven(t *task) bool {
	if !t.serving() {
		return false
	}
	at := t.since.after(provenAfter)
	if !c.subscribed || !c.confirmed(t) {
		at = c.now.after(provenAfter) // it may have died unseen
	}
	if at > c.now {
		c.timers.set(&t.instance.alarm, at, timer{instance: t.instance})
	}
	return at <= c.now
}

// prepareToReplace marks the old task, and stops it first if its replacement can
// start nowhere but in its place.
func (c *Core) prepareToReplace(in *instance, old *task) {
	if old.State() == tasks.Running {
		c.move(old, tasks.Step{State: tasks.Cleaning, Message: "a newer version is to replace it"})
	}
	if in.ready && in.alarm == 0 && c.subscribed && c.inTheWay(old) {
		c.stop(old, stopMakeRoom)
		return
	}
	c.timers.set(&in.alarm, c.now.after(roomPatience), timer{instance: in})
}

func (c *Core) inTheWay(old *task) bool {
	j := old.job
	if j.active.role == nil || !old.State().Live() || len(j.obstacles(old.agent, old)) > 0 {
		return false
	}
	for t := range j.tasks.after(0) {
		// The room of a task that is on its way out is worth waiting for.
		if t.Stop != "" && t.State().Live() && len(j.obstacles(t.agent, t)) == 0 {
			return false
		}
	}
	return !slices.ContainsFunc(c.agents.byNumber, func(a *agent) bool { return a != nil && len(j.obstacles(a, nil)) == 0 })
}
