package scheduler

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/usage"
	"github.com/tender/tender/tasks"
)

// ShuffleMode says whether services' tasks are moved off overloaded agents.
type ShuffleMode int

// The modes of shuffling. A dry run only tells, in events, what would be moved.
const (
	ShuffleOff ShuffleMode = iota
	ShuffleDryRun
	ShuffleOn
)

const (
	// So many moves may be under way in all and from one agent. A job has at most one.
	movesAtOnce  = 6
	movesOfAgent = 2
	// dryRunRepeat is how often a dry run tells of an agent that stays overloaded.
	dryRunRepeat = 15 * time.Minute
	// Looking for a task's new agent may look at all, so only so many searches may fail in a second.
	vainSearches = 16
	// A load average has all but forgotten a task after so many of its windows.
	loadMemory = 3
)

// shuffler has what is not stored of the moves. A move is a drain of one task.
type shuffler struct {
	// moving has the jobs with a move under way.
	moving []*job
	// proposed has the ends of a dry run's moves, each of which counts as under way for one interval.
	proposed  []moment
	failures  int
	countedAt moment
}

type departure struct {
	cpus float64
	at   moment
}

// shuffled reports whether a task is to leave an overloaded agent. Only one that
// serves is, and only if it can go on serving until it is replaced.
func (t *task) shuffled() bool {
	j := t.job
	if move := j.record.Shuffle; move == nil || move.Task != t.Seq {
		return false
	}
	return t.agent.drain == nil && t.Stop == "" && t.Healthy() && j.mayShuffle()
}

func (j *job) mayShuffle() bool {
	if !j.service() || j.record.Deleting || j.record.Paused || j.outdated > 0 || j.fallback != nil {
		return false
	}
	surge, _ := j.limits()
	return surge > 0 && (j.active.spec.Shuffle == nil || *j.active.spec.Shuffle)
}

// shuffleOff follows a poll, and moves tasks until the agent would no longer be overloaded.
func (c *Core) shuffleOff(a *agent, figures usage.AgentFigures) {
	config, h, s := &c.config.Usage, a.heat, &c.shuffler
	for _, j := range s.moving {
		c.touch(j) // its replacement's agent may have cooled
	}
	// After a start, nothing is known of the moves that a load average still shows.
	settling := c.now < moment(min(config.ShuffleAge, config.Limits.Window))
	if config.Shuffle == ShuffleOff || !h.pressure.Overloaded() || settling || h.quietUntil > c.now || a.drain != nil || !c.subscribed {
		return
	}
	left, moves := c.pressureAfterMoves(a, figures)
	s.proposed = slices.DeleteFunc(s.proposed, func(end moment) bool { return end <= c.now })
	for left.Overloaded() && moves < movesOfAgent && len(s.moving)+len(s.proposed) < movesAtOnce {
		t, used := c.toShuffle(a, left.MemBytes.Over())
		if t == nil {
			return
		}
		reason := fmt.Sprintf("%s is overloaded: %s; the task uses %.2f cpus and %.0f MiB", a.hostname, h.pressure, used.cpus, used.mem/usage.MiB)
		left.Load.Value, left.MemBytes.Value = left.Load.Value-used.cpus, left.MemBytes.Value-used.mem
		moves++
		if config.Shuffle == ShuffleDryRun {
			h.quietUntil, t.job.shuffleAgainAt = c.now.after(dryRunRepeat), c.now.after(config.Interval)
			s.proposed = append(s.proposed, t.job.shuffleAgainAt)
			c.taskEvent("shuffle.proposed", t, byTender, reason)
			continue
		}
		c.taskEvent("shuffle.started", t, byTender, reason)
		t.job.record.Shuffle = &records.Shuffle{Task: t.Seq, Started: c.wall}
		c.jobChanged(t.job)
		c.loadMove(t.job)
		c.settle(t.instance)
	}
}

// pressureAfterMoves leaves out the tasks that are on their way or gone, and counts those on their way.
func (c *Core) pressureAfterMoves(a *agent, figures usage.AgentFigures) (left usage.Pressure, moves int) {
	h, window := a.heat, c.config.Usage.Limits.Window
	left = h.pressure
	h.gone = slices.DeleteFunc(h.gone, func(d departure) bool { return d.at.after(loadMemory*window) <= c.now })
	for _, d := range h.gone {
		left.Load.Value -= d.cpus * math.Exp(-float64(c.now-d.at)/float64(window))
	}
	// On a machine that is saturated, a task adds more to the load than it gets to use.
	if recent, known := figures.System.Load1.Get(); known && len(h.gone) > 0 {
		left.Load.Value = min(left.Load.Value, recent)
	}
	for t := range a.tasks.after(0) {
		moving := t.job != nil && t.job.mover != nil && t.job.mover.leaves == t
		if used := c.usedBy(t); moving || t.Stop != "" {
			left.Load.Value, left.MemBytes.Value = left.Load.Value-used.cpus, left.MemBytes.Value-used.mem
			moves += difference(false, moving)
		}
	}
	return left, moves
}

func (c *Core) usedBy(t *task) (d draw) {
	used := c.usage.Used(t.ID)
	d.cpus, _ = used.CPUs.Get()
	d.mem, _ = used.MemBytes.Get()
	return d
}

// toShuffle gives the next task to move, of those that another agent has room for. For
// CPU, that is the one most above its reservation. For memory it is the one most
// below: the kernel deals with a task that takes too much.
func (c *Core) toShuffle(a *agent, forMem bool) (*task, draw) {
	type candidate struct {
		task *task
		used draw
		rank float64
	}
	var candidates []candidate
	for t := range a.tasks.after(0) {
		j := t.job
		if t.instance == nil || !j.mayShuffle() || j.mover != nil || j.shuffleAgainAt > c.now || !j.maySurge() ||
			t.State() != tasks.Running || !c.available(t) || len(t.instance.tasks) > 1 || c.wall-t.Started < int64(c.config.Usage.ShuffleAge) {
			continue
		}
		switch used, reserved := c.usedBy(t), drawOf(t.size); {
		case forMem && used.mem > 0:
			candidates = append(candidates, candidate{t, used, used.mem / reserved.mem})
		case !forMem && used.cpus > 0:
			candidates = append(candidates, candidate{t, used, -used.cpus / reserved.cpus})
		}
	}
	slices.SortStableFunc(candidates, func(x, y candidate) int { return cmp.Compare(x.rank, y.rank) })
	s := &c.shuffler
	if s.countedAt.after(time.Second) <= c.now {
		s.failures, s.countedAt = 0, c.now
	}
	candidates = candidates[:min(len(candidates), vainSearches)]
	for _, k := range candidates {
		if s.failures == vainSearches {
			return nil, draw{}
		}
		if c.hasRefuge(k.task) {
			return k.task, k.used
		}
		s.failures++
	}
	// The agents that are polled later get their turn.
	if len(candidates) > 0 {
		a.heat.quietUntil = max(a.heat.quietUntil, c.now.after(stalePolls*c.config.Usage.Interval))
	}
	return nil, draw{}
}

// hasRefuge reports whether a task's replacement could start now on an agent that it would not overload.
func (c *Core) hasRefuge(t *task) bool {
	l, need := &t.job.main, c.needOf(t)
	size := l.version.request.Scalars
	if allowed, _ := l.leaf().allowance(size, true, false); allowed == 0 || l.version.role == nil {
		return false
	}
	return slices.ContainsFunc(c.agents.byNumber, func(a *agent) bool {
		return a != nil && a.state == agentActive && c.shelters(a, t, need) && a.mayHave(size) && l.mayUse(a, false) && l.fits(a, 1, none)
	})
}

// needOf gives what a task's replacement is expected to use.
func (c *Core) needOf(t *task) draw {
	used, predicted := c.usedBy(t), c.predict(t.job)
	return draw{max(used.cpus, predicted.cpus), max(used.mem, predicted.mem)}
}

// shelters reports whether an agent is known to stay comfortable with a task's replacement.
func (c *Core) shelters(a *agent, t *task, need draw) bool {
	return a != t.agent && c.measured(a) && c.strain(a, need, t.size) <= comfortable
}

// loadMove gives the move in a job's record a lane, as its task may go to fewer agents than the job's others.
func (c *Core) loadMove(j *job) {
	move := j.record.Shuffle
	j.mover = &lane{job: j, since: never, leaves: cmp.Or(c.tasks.get(move.Task), &task{job: j, removed: true})}
	j.mover.use(j.active)
	j.moveUntil = c.momentOf(move.Started+int64(*j.active.spec.Rollout.Deadline), move.Started)
	c.shuffler.moving = append(c.shuffler.moving, j)
	c.touch(j)
}

// tendMove ends a job's move once its task is gone, or gives it up.
func (c *Core) tendMove(j *job) {
	t := j.mover.leaves
	switch {
	case t.removed || !t.State().Live():
		if t.Stop == stopShuffled {
			c.taskEvent("shuffle.done", t, byTender, "")
		} else if t.ID != "" {
			c.taskEvent("shuffle.abandoned", t, byTender, "the task has ended or is in doubt")
		}
		if a := t.agent; a != nil && a.heat != nil {
			a.heat.gone = append(a.heat.gone, departure{c.usedBy(t).cpus, c.now})
		}
	case t.Stop != "":
		return
	case c.config.Usage.Shuffle != ShuffleOn || !t.shuffled():
		c.taskEvent("shuffle.abandoned", t, byTender, "the task may no longer be moved")
	case j.moveUntil <= c.now:
		j.shuffleAgainAt = c.now.after(c.config.Usage.ShuffleAge)
		c.taskEvent("shuffle.abandoned", t, byTender, "no replacement became healthy on an agent that is not overloaded within rollout.deadline")
	default:
		c.timers.set(&j.alarm, j.moveUntil, timer{job: j})
		if j.mover.version != j.active {
			j.mover.use(j.active)
		}
		c.settle(t.instance)
		return
	}
	mover := j.mover
	j.record.Shuffle, j.mover = nil, nil
	c.shuffler.moving = slices.DeleteFunc(c.shuffler.moving, func(other *job) bool { return other == j })
	c.jobChanged(j)
	for _, in := range mover.ready {
		c.settle(in)
	}
	if t.instance != nil {
		c.settle(t.instance)
	}
	c.requeueLane(mover, 0)
}

// whyShuffling tells of a move under way.
func (j *job) whyShuffling(why *Why) {
	if l := j.mover; l != nil && l.leaves.Stop == "" {
		why.add("shuffling", fmt.Sprintf("task %s is to leave %s, which was overloaded, once its replacement is healthy on an agent that is not", l.leaves.ID, l.leaves.Hostname))
	}
}
