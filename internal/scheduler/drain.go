package scheduler

import (
	"fmt"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/tasks"
)

// DefaultDrainDeadline is how long batch tasks may go on unless a drain says otherwise.
const DefaultDrainDeadline = time.Hour

// drain keeps new tasks off an agent, and has its services move. At the deadline
// its batch tasks are killed and run again elsewhere, and tasks of services that
// could not move are stopped as far as their floor allows.
type drain struct {
	record          records.Drain
	deadline, until moment
	drained         bool
}

func (a *agent) overdue() bool { return a.drain != nil && a.drain.record.Overdue }

// findAgent takes an ID, or a hostname that only one agent has. A machine may return with
// a new ID, and the old one is remembered for its lost tasks. That one is passed over, unless an operator drained it.
func (c *Core) findAgent(name string) (*agent, error) {
	if a := c.agents.byID[name]; a != nil {
		return a, nil
	}
	var named, present []*agent
	for _, a := range c.agents.byNumber {
		if a == nil || a.hostname != name {
			continue
		}
		named = append(named, a)
		if a.state != agentUnreachable || a.drain != nil && !a.drain.record.Maintenance {
			present = append(present, a)
		}
	}
	switch {
	case len(present) == 1:
		return present[0], nil
	case len(named) == 1:
		return named[0], nil
	case len(named) == 0:
		return nil, refusal{ErrNotFound, fmt.Sprintf("there is no agent with the ID or hostname %q", name)}
	}
	return nil, refusal{ErrConflict, fmt.Sprintf("agents %s and %s both have the hostname %q; give the ID of one", named[0].id, named[1].id, name)}
}

// Drain empties an agent, named by ID or hostname, and gives its ID. Draining it again sets a new deadline.
func (c *Core) Drain(name string, deadline time.Duration, by string, now time.Time) (string, error) {
	c.advance(now)
	a, err := c.findAgent(name)
	if err != nil {
		return "", err
	}
	if deadline < 0 || deadline > 365*24*time.Hour {
		return "", refusal{ErrInvalid, fmt.Sprintf("the deadline is %s, and must be from 0 to a year", deadline)}
	}
	c.beginDrain(a, records.Drain{Started: c.wall, Deadline: c.wall + int64(deadline), By: by})
	return a.id, nil
}

// Undrain lets an agent, named by ID or hostname, have tasks again, and gives its ID.
func (c *Core) Undrain(name, by string, now time.Time) (string, error) {
	c.advance(now)
	a, err := c.findAgent(name)
	if err != nil {
		return "", err
	}
	c.endDrain(a, by)
	c.agents.mayLeave(a)
	return a.id, nil
}

func (c *Core) beginDrain(a *agent, record records.Drain) {
	c.agentEvent("agent.draining", a, record.By)
	c.loadDrain(a, record)
	a.stored, a.drain.drained = true, false
	c.agentChanged(a)
	c.checkDrained(a)
}

// momentOf converts a stored time. The clock may have been set back since it was
// stored, which must not make it later than it can be.
func (c *Core) momentOf(wall, storedAt int64) moment {
	return c.now.after(time.Duration(wall - max(c.wall, storedAt)))
}

func (c *Core) loadDrain(a *agent, record records.Drain) {
	c.agents.draining += difference(a.drain != nil, true)
	a.drain = &drain{record: record, deadline: c.momentOf(record.Deadline, record.Started), until: never, drained: a.live == 0}
	if record.Until != 0 {
		a.drain.until = c.momentOf(record.Until, record.Started)
	}
	c.reviewDrain(a)
}

func (c *Core) endDrain(a *agent, by string) {
	if a.drain == nil {
		return
	}
	a.drain = nil
	c.agents.draining--
	c.declineInverseOffers(c.agents.takeInverseOffers(a))
	c.agentChanged(a)
	c.agentEvent("agent.undrained", a, by)
	c.settleAgent(a)
	for _, r := range c.roles {
		r.fresh = true // its offers were declined
	}
}

// reviewDrain does what the drain's times call for, and sets its timer.
func (c *Core) reviewDrain(a *agent) {
	d := a.drain
	switch {
	case d == nil:
		return
	case d.until <= c.now:
		c.endDrain(a, byTender)
		return
	}
	switch {
	case d.record.Overdue:
	case d.deadline <= c.now:
		d.record.Overdue = true
		c.agentChanged(a)
	default:
		c.timers.set(&a.alarm, d.deadline, timer{agent: a})
	}
	c.timers.set(&a.alarm, d.until, timer{agent: a})
	c.settleAgent(a)
}

func (c *Core) settleAgent(a *agent) {
	for t := range a.tasks.after(0) {
		if c.review(t); t.instance != nil {
			c.touch(t.job)
			c.settle(t.instance)
		}
	}
}

// checkDrained follows every change to the number of an agent's live tasks.
func (c *Core) checkDrained(a *agent) {
	if a.drain == nil {
		return
	}
	if a.live == 0 && !a.drain.drained {
		c.agentEvent("agent.drained", a, "")
	}
	if a.drain.drained = a.live == 0; a.drain.drained {
		c.acceptInverseOffers(c.agents.takeInverseOffers(a))
	}
}

// DrainView is the progress of a drain.
type DrainView struct {
	// State is draining, overdue (past the deadline) or drained.
	State             string
	Started, Deadline time.Time
	By                string
	Maintenance       bool
	// Left has the first of the live tasks, of which AgentView has the number.
	Left []LeftTask
}

// LeftTask is a task on an agent that is being drained, and what it waits for.
type LeftTask struct{ ID, Job, Waits string }

const leftShown = 100

func (c *Core) drainView(a *agent) *DrainView {
	d := a.drain
	if d == nil {
		return nil
	}
	view := &DrainView{State: "draining", Started: time.Unix(0, d.record.Started), Deadline: time.Unix(0, d.record.Deadline), By: d.record.By, Maintenance: d.record.Maintenance}
	if d.drained {
		view.State = "drained"
	} else if a.overdue() {
		view.State = "overdue"
	}
	for t := range a.tasks.after(0) {
		if t.State().Live() && !t.stray() && len(view.Left) < leftShown {
			view.Left = append(view.Left, LeftTask{t.ID, t.Job, c.drainWaits(t)})
		}
	}
	return view
}

func (c *Core) drainWaits(t *task) string {
	j, in := t.job, t.instance
	switch {
	case t.Stop != "" || in == nil:
		return "it is being stopped"
	case !c.subscribed || !c.confirmed(t):
		return "Mesos has yet to confirm its state"
	case !j.service() && j.active.spec.AtMostOnce:
		return "it may finish until the deadline, and is then killed, which fails its instance (at_most_once)"
	case !j.service():
		return "it may finish until the deadline, and is then killed and run again elsewhere"
	case !t.mustMove():
		return "its volume is here, so it cannot move; at the deadline it is stopped, if rollout.max_unavailable allows"
	case t.State() != tasks.Cleaning:
		return "it waits for its turn: " + j.budget()
	case in.lane != nil || in.pinned:
		return "its replacement has no place yet; from the deadline on it is stopped without one, if rollout.max_unavailable allows"
	}
	return fmt.Sprintf("its replacement is yet to be healthy for %s (rollout.min_healthy)", j.active.spec.Rollout.MinHealthy)
}
