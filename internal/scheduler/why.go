package scheduler

import (
	"fmt"
	"time"

	"github.com/tender/tender/tasks"
)

// Why says what a job is waiting for. It has no reasons if it waits for nothing.
type Why struct {
	Reasons []Reason
	// Misses has what agents lack, the nearest miss first. Nearest is that one,
	// unless some agent has room.
	Nearest *Miss
	Misses  []Miss
}

// Reason is one thing that a job waits for.
type Reason struct {
	Code, Message string
	// Agents counts those that the reason is true of.
	Agents int
}

// Miss is all that keeps a job's next task off one agent.
type Miss struct {
	AgentID, Hostname string
	Lacks             []string
}

// Why says what a job is waiting for. If it waits for room, that takes a look at every agent's totals.
func (c *Core) Why(name string, now time.Time) (Why, error) {
	j, err := c.findJob(name)
	if err != nil {
		return Why{}, err
	}
	return c.why(j, c.now.after(max(0, now.Sub(c.last)))), nil
}

func (c *Core) why(j *job, now moment) Why {
	var why Why
	if !c.subscribed && (j.vacant() > 0 || j.states.live() > 0) {
		why.add("not_subscribed", "Tender is not subscribed to a master: "+c.problem)
	}
	if j.record.Paused {
		why.add("paused", "the job is paused; `tender resume "+j.name()+"` lets it go on")
	}
	explained := false
	for l := range j.lanes {
		switch s := l.queued.shape; {
		case l.waiting() == 0 || l == j.mover:
			continue
		case explained:
			// The version that a rollout holds back may have a limit of its own.
			if s != nil {
				whyLimited(s.key.leaf, l.need(), l.unit(), s.key.running, l.hasPromise(), &why)
			}
		case c.placer.holdUntil != 0 && c.totals.pending > launchesPerFlush:
			// Looking at every agent would hold the launch up, for an answer that is about to change.
			why.add("placing", fmt.Sprintf("Tender is working through %s, and has offers left", counted(c.totals.pending, "waiting instance")))
		default:
			c.whyWaiting(l, &why)
		}
		explained = true
	}
	c.whyRollout(j, &why)
	c.whyDraining(j, &why)
	j.whyShuffling(&why)
	c.whyPinned(j, &why)
	c.whyInstances(j, &why, now)
	c.whyRuns(j, &why)
	c.whyTasks(j, &why)
	return why
}

func (w *Why) add(code, message string) {
	w.Reasons = append(w.Reasons, Reason{Code: code, Message: message})
}

// whyUnplaced reports whether there is an agent that lacks only room which other tasks have.
func (c *Core) whyUnplaced(l *lane, why *Why) (crowded bool) {
	if l.version.role == nil {
		why.add("role_not_subscribed", c.roleMissing(l.version.spec.Role))
		return false
	}
	if len(c.agents.byID) == 0 {
		why.add("no_agents", "no agent is known: the master has listed none and offered none")
		return false
	}
	if idle := c.idleVolumes(l); len(idle) > 0 {
		withVolumes := &lane{job: l.job} // a copy, as this must change nothing
		withVolumes.use(l.version)
		withVolumes.countIn(idle, 1)
		l = withVolumes
	}
	s := c.survey(l)
	if s.withRoom > 0 {
		why.Reasons = append(why.Reasons, Reason{"awaiting_offer", fmt.Sprintf(
			"there seems to be room on %s, which the master has not offered to role %s: another framework may hold it, or a quota may stand in the way",
			counted(s.withRoom, "agent"), l.version.role.name), s.withRoom})
	}
	for _, h := range s.hurdles {
		code, summary := l.reason(h.hurdle)
		why.Reasons = append(why.Reasons, Reason{code, fmt.Sprintf("%d of %s: %s", h.agents, counted(len(c.agents.byID), "agent"), summary), h.agents})
	}
	for _, m := range s.nearest {
		shown := Miss{AgentID: m.agent.id, Hostname: m.agent.hostname}
		for _, o := range l.obstacles(nil, m.agent, nil) {
			shown.Lacks = append(shown.Lacks, l.detail(o, m.agent))
		}
		why.Misses = append(why.Misses, shown)
	}
	if s.withRoom == 0 {
		why.Nearest = &why.Misses[0]
	}
	return s.crowded && s.withRoom == 0
}

func (c *Core) whyInstances(j *job, why *Why, now moment) {
	if j.delayed > 0 {
		var soonest *instance
		for _, in := range j.instances.sorted() {
			if in.delayed && (soonest == nil || in.notBefore < soonest.notBefore) {
				soonest = in
			}
		}
		wait := time.Duration(max(0, soonest.notBefore-now)).Round(100 * time.Millisecond)
		code, message := "crash_loop", fmt.Sprintf("%s held back after crashing; instance %d has crashed %s in a row and starts again in %s",
			counted(j.delayed, "instance"), soonest.number, counted(int(soonest.crashes), "time"), wait)
		if !j.service() {
			code, message = "retry_delay", fmt.Sprintf("%s to be tried again; instance %d has used %d of %d retries and starts in %s",
				counted(j.delayed, "instance"), soonest.number, soonest.failures(), j.active.spec.Retries, wait)
		}
		if last := soonest.last; last != nil {
			message += fmt.Sprintf(" (task %s, %s)", last.taskID, last.message)
		}
		why.add(code, message)
	}
}

func (c *Core) whyTasks(j *job, why *Why) {
	if t, n := j.oldest(phaseStarting); n > 0 {
		why.add("starting", fmt.Sprintf("%s yet to run, such as %s, which is %s on %s", counted(n, "task"), t.ID, t.State(), t.Hostname))
	}
	if t, n := j.oldest(phaseUnhealthy); n > 0 {
		why.add("unhealthy", fmt.Sprintf("%s running without passing the health check, such as %s on %s", counted(n, "task"), t.ID, t.Hostname))
	}
	if n := j.census.count(0, phaseYoung); n > 0 && j.service() {
		why.add("min_healthy", fmt.Sprintf("%s yet to be healthy for %s (rollout.min_healthy)", counted(n, "task"), j.active.spec.Rollout.MinHealthy))
	}
	if t, n := j.oldest(phaseUnreachable); n > 0 {
		if c.agents.inOutage() {
			why.add("outage", fmt.Sprintf("%d of %d agents are unreachable, which may be the network's fault, so the tasks of only one are replaced every %s",
				c.agents.outage.agents, len(c.agents.byID), outagePace))
		}
		why.add("unreachable", fmt.Sprintf("%s unreachable, such as %s on %s; each is replaced when it has been so for %s (replace_after)",
			counted(n, "task"), t.ID, t.Hostname, j.active.spec.ReplaceAfter))
	}
	var leaving, stopping []*task
	for t := range j.find(0, 0, phaseStopped) {
		if t.kills == 0 && t.killAt > c.now && t.State() != tasks.Killing {
			leaving = append(leaving, t)
		} else {
			stopping = append(stopping, t)
		}
	}
	if len(leaving) > 0 {
		t := leaving[0]
		why.add("leaving", fmt.Sprintf("%s out of discovery and to be killed after %s (leave_delay), such as %s on %s (%s)",
			counted(len(leaving), "task"), j.active.spec.LeaveDelay, t.ID, t.Hostname, t.Stop))
	}
	if len(stopping) > 0 {
		t := stopping[0]
		why.add("kill_unconfirmed", fmt.Sprintf("%s being killed, such as %s on %s (%s; %s sent); Mesos has yet to confirm it",
			counted(len(stopping), "task"), t.ID, t.Hostname, t.Stop, counted(int(t.kills), "kill")))
	}
}
