package scheduler

import (
	"maps"
	"time"
)

const (
	// An agent where so many tasks of a batch job have failed in a row gets no more of
	// them, if they succeed elsewhere. After fewer it is only used last.
	shunAfter = 3
	// blameLasts is how long a failure is held against an agent.
	blameLasts = 5 * time.Minute
)

// blames is what a batch job holds against agents. It is not stored. A broken
// agent always has room, so without this it would use up the retries of a whole array.
type blames struct {
	agents map[*agent]blame
	// reviewAt is when the first may be over.
	reviewAt moment
	// workedOn is where a task has last succeeded.
	workedOn *agent
}

type blame struct {
	failures int
	until    moment
}

func (b *blames) shuns(a *agent) bool {
	return len(b.agents) > 0 && b.agents[a].failures >= shunAfter && b.workedOn != nil && b.workedOn != a && b.workedOn.state == agentActive
}

func (c *Core) blame(j *job, a *agent) {
	b := &j.blames
	if len(b.agents) == 0 {
		b.agents, b.reviewAt = map[*agent]blame{}, c.now.after(blameLasts)
	}
	b.agents[a] = blame{b.agents[a].failures + 1, c.now.after(blameLasts)}
}

// absolve follows a success.
func (c *Core) absolve(j *job, a *agent) {
	j.main.loosened = j.main.loosened || j.blames.shuns(a)
	j.blames.workedOn = a
	delete(j.blames.agents, a)
}

// forgive drops the blames that are over, and sets the timer for the others.
func (c *Core) forgive(j *job) {
	b := &j.blames
	if len(b.agents) == 0 {
		return
	}
	if b.reviewAt <= c.now {
		maps.DeleteFunc(b.agents, func(_ *agent, held blame) bool { return held.until <= c.now })
		j.main.loosened, b.reviewAt = true, c.now.after(blameLasts/10)
	}
	c.timers.set(&j.alarm, b.reviewAt, timer{job: j})
}
