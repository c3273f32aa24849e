package scheduler

import "time"

// When many agents are unreachable at once the network is the likelier cause, and
// replacing all their tasks would swamp the agents that are left.
const (
	outageAgents = 3 // at least, and more than a third of all
	outagePace   = 30 * time.Second
)

type outage struct {
	// agents counts those with unreachable tasks.
	agents int
	// next is when the tasks of one more may be replaced.
	next moment
}

func (as *agents) countUnreachable(a *agent, d int) {
	as.outage.agents += difference(a.unreachable > 0, a.unreachable+d > 0)
	if a.unreachable += d; a.unreachable == 0 {
		a.replaceAt = 0
	}
	if !as.inOutage() {
		as.outage.next = 0 // the next outage does not queue behind this one
	}
}

func (as *agents) inOutage() bool {
	return as.outage.agents >= outageAgents && 3*as.outage.agents > len(as.byID)
}

// mayReplace reports whether an unreachable task may give up its instance now,
// or else sets its timer.
func (c *Core) mayReplace(t *task) bool {
	as, a := &c.agents, t.agent
	if !as.inOutage() {
		return true
	}
	if a.replaceAt == 0 {
		a.replaceAt = max(as.outage.next, c.now, 1)
		as.outage.next = a.replaceAt.after(outagePace)
	}
	if a.replaceAt > c.now {
		// The outage may end before that.
		c.timers.set(&t.alarm, min(a.replaceAt, c.now.after(outagePace)), timer{task: t})
	}
	return a.replaceAt <= c.now
}
