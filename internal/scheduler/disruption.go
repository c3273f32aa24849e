package scheduler

import (
	"cmp"
	"slices"

	"github.com/tender/tender/jobs"
	"github.com/tender/tender/tasks"
)

// This file is the one disruption budget of a service. Whatever the cause, a
// healthy task goes only when its replacement is available, or through mayDisrupt.

func (j *job) limits() (surge, unavailable int) {
	surge, unavailable, _ = j.active.spec.Rollout.Limits(int(j.size()))
	if j.active.spec.Persistent != nil {
		surge = 0
	}
	return surge, unavailable
}

// floor is how many instances must stay available.
func (j *job) floor() int {
	_, unavailable := j.limits()
	return int(j.size()) - unavailable
}

// mayDisrupt reports whether an instance's task may be stopped before it has a replacement.
func (j *job) mayDisrupt(in *instance) bool {
	return j.rollout.available-difference(false, in.condition.available) >= j.floor()
}

// maySurge reports whether one more task may be started beside an old one.
func (j *job) maySurge() bool {
	surge, _ := j.limits()
	return surge > 0 && j.bulky+j.vacant() < int(j.size())+surge
}

// The lines in which tasks wait for their turn, the most urgent first. Each allows
// other ways to replace a task, so a task that has to wait holds up only its own line.
const (
	lineOverdue = iota
	lineMove
	lineUpdate
	turnLines
)

func (t *task) turnLine() int {
	switch {
	case !t.mustMove():
		return lineUpdate
	case t.agent.overdue():
		return lineOverdue
	}
	return lineMove
}

func (c *Core) awaitTurn(in *instance, old *task) {
	if r, line := &in.job.rollout, old.turnLine(); !in.inLine[line] {
		in.inLine[line], r.lines[line] = true, append(r.lines[line], in)
		c.touch(in.job)
	}
}

// steer judges a service's rollout, and gives turns to as many tasks that must go
// as the limits allow: first to those on agents that are being drained.
func (c *Core) steer(j *job) {
	c.judgeRollout(j)
	if !c.subscribed {
		return
	}
	for line := range turnLines {
		for waiting := &j.rollout.lines[line]; len(*waiting) > 0 && c.takeTurn((*waiting)[0], line); *waiting = (*waiting)[1:] {
			(*waiting)[0].inLine[line] = false
		}
	}
}

// takeTurn begins to replace an instance's old task. It gives false if that has to wait.
func (c *Core) takeTurn(in *instance, line int) bool {
	j := in.job
	current, old := c.sortOut(in)
	if current != nil || old == nil || merit(old) < meritRunning || old.State() == tasks.Cleaning || !c.confirmed(old) || old.turnLine() != line {
		return true // settling brings it back if need be
	}
	surge, _ := j.limits()
	switch {
	case old.expendable():
		c.stop(old, old.whyGoes())
	case j.maySurge():
		c.move(old, tasks.Step{State: tasks.Cleaning, Message: "to be stopped once its replacement is healthy: " + old.whyGoes()})
	case (surge == 0 || !old.mustMove() || old.agent.overdue()) && j.mayDisrupt(in):
		c.stop(old, old.whyGoes())
	default:
		return false
	}
	c.settle(in)
	return true
}

// scaleDown drops the instances that are too many: first those that do not serve,
// then those that must go anyway, then those where the job is most crowded.
func (c *Core) scaleDown(j *job) {
	excess := j.count - int(j.size())
	if excess <= 0 {
		return
	}
	type candidate struct {
		*instance
		worth, inGroup, onAgent int
		agent                   *agent
	}
	var all []candidate
	onAgent := map[*agent]int{}
	for _, in := range j.instances.sorted() {
		k := candidate{instance: in}
		for _, t := range in.tasks {
			worth := 2 * merit(t)
			if t.Fingerprint == j.active.fingerprint && !t.mustMove() {
				worth++
			}
			// An instance's number names its volume, so those go from the top.
			if worth > k.worth && !t.Released && j.active.spec.Persistent == nil {
				k.worth, k.agent = worth, t.agent
			}
		}
		all = append(all, k)
	}
	keepFirst := func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.worth, a.worth), cmp.Compare(a.inGroup, b.inGroup), cmp.Compare(a.onAgent, b.onAgent), cmp.Compare(a.number, b.number))
	}
	slices.SortFunc(all, keepFirst)
	for i, k := range all {
		if k.agent != nil && j.active.spec.Placement == jobs.Spread {
			all[i].onAgent = bump(onAgent, k.agent, 1)
		}
	}
	slices.SortFunc(all, keepFirst)
	if i := slices.IndexFunc(j.active.rules, func(r rule) bool { return r.Op == jobs.GroupBy }); i >= 0 {
		attribute, inGroup := j.active.rules[i].Attribute, map[string]int{}
		for i, k := range all {
			if k.agent != nil {
				value, _ := k.agent.attribute(attribute)
				all[i].inGroup = bump(inGroup, value, 1)
			}
		}
		slices.SortFunc(all, keepFirst)
	}
	for _, k := range all[len(all)-excess:] {
		c.dropInstance(k.instance, stopScaledDown)
	}
}
