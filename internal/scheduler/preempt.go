package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
)

const (
	// preemptionsPerReview bounds the tasks that room is made for at once.
	preemptionsPerReview = 32
	// A search that finds nothing may have looked at every task, so it counts as several.
	failureEffort = 8
)

// A queue's level is the largest part that it has of its fair share of any
// resource. Preemption gives a queue only what it is owed and takes only what it
// can spare, so what it has done it never undoes.
func level(n *node, has offers.Quantities) float64 { return queues.Dominant(has, n.fair) }

// minLevel is the same for its minimum, as scaled down. It gives false if that says nothing of a task of this size.
func minLevel(n *node, has, size offers.Quantities) (part float64, applies bool) {
	for _, q := range n.min {
		if least := limitOf(n.fair, q.Name, q.Amount); least > 0 {
			part, applies = max(part, has.Get(q.Name).Float()/least.Float()), applies || size.Get(q.Name) > 0
		}
	}
	return part, applies
}

// withinMin and owed judge a task by what its queue has with it.
func withinMin(n *node, with, size offers.Quantities) bool {
	part, applies := minLevel(n, with, size)
	return applies && part <= 1
}

func owed(n *node, with, size offers.Quantities) bool {
	return level(n, with) <= 1 || withinMin(n, with, size)
}

// canSpare reports whether a queue still has its minimum and its fair share without a task.
func canSpare(n *node, with, size offers.Quantities) bool {
	without := with.Sub(size)
	if part, applies := minLevel(n, without, size); applies && part < 1 || owed(n, with, size) {
		return false
	}
	return level(n, without) >= 1 || slices.ContainsFunc(n.fair, func(q offers.Quantity) bool { return q.Amount == 0 && size.Get(q.Name) > 0 })
}

// outlook is what queues will have once the preemptions under way are through.
type outlook struct {
	has map[*node]offers.Quantities
}

func (o outlook) of(n *node) offers.Quantities {
	if has, changed := o.has[n]; changed {
		return has
	}
	return offers.Quantities(n.allocated)
}

func (o outlook) gain(leaf *node, size offers.Quantities) {
	for n := range leaf.path {
		o.has[n] = o.of(n).Add(size)
	}
}

func (o outlook) lose(leaf *node, size offers.Quantities) {
	for n := range leaf.path {
		o.has[n] = o.of(n).Sub(size)
	}
}

// newOutlook has the gains. It lets go of a hold whose room has gone to another framework.
func (c *Core) newOutlook() outlook {
	o := outlook{map[*node]offers.Quantities{}}
	for _, h := range c.holds {
		if !h.secured {
			continue
		}
		if !h.lane.fits(h.agent, h.tasks, func(t *task) bool { return t.Stop != "" }) {
			h.count(-h.tasks)
		}
		for range h.tasks {
			o.gain(h.lane.leaf(), h.lane.version.request.Scalars)
		}
	}
	return o
}

// surplus takes the tasks that are being stopped out of the outlook, and gives
// those of the queues above their share: batch tasks and services', the youngest first.
func (c *Core) surplus(o outlook) (byKind [2][]*task) {
	above := map[*node]bool{}
	for _, t := range slices.Backward(c.taskList.list) {
		if t.job == nil || !t.counted.present {
			continue
		}
		leaf := t.stake.leaf
		is, known := above[leaf]
		if !known {
			is = level(leaf, offers.Quantities(leaf.allocated)) > 1
			above[leaf] = is
		}
		if t.Stop != "" {
			o.lose(leaf, t.size)
		} else if is && t.preemptible() {
			kind := difference(false, t.job.service())
			byKind[kind] = append(byKind[kind], t)
		}
	}
	return byKind
}

// preempt makes room for the queues that have waited below a share for their preempt_after.
func (c *Core) preempt(waiting []*lane) {
	below := map[*node][2]bool{}
	for _, l := range waiting {
		leaf, size := l.queued.shape.key.leaf, l.version.request.Scalars
		with := offers.Quantities(leaf.allocated).Add(size)
		below[leaf] = [2]bool{below[leaf][0] || withinMin(leaf, with, size), below[leaf][1] || owed(leaf, with, size)}
	}
	c.starving = len(below) > 0
	since := func(since *moment, is bool) {
		if *since = min(*since, c.now); !is {
			*since = never
		}
	}
	for _, p := range c.partitions {
		for _, n := range p.nodes {
			since(&n.belowMin, below[n][0])
			since(&n.belowFair, below[n][1])
			n.reclaims = n.reclaims && n.pendingTasks > 0
		}
	}
	o, effort := c.newOutlook(), preemptionsPerReview
	if !slices.ContainsFunc(waiting, func(l *lane) bool { return c.entitled(l, o) }) {
		return
	}
	surplus := c.surplus(o)
	for _, l := range waiting {
		for effort > 0 && c.entitled(l, o) {
			if effort--; !c.preemptFor(l, o, surplus) {
				effort -= failureEffort
				// The longer the line, the longer the pause, so that its end has a turn too.
				l.preemptAgainAt = c.now.after(time.Duration(5+len(waiting)/4) * sharingPace)
			}
		}
	}
}

// entitled reports whether a lane's queue may preempt for one more of its tasks.
func (c *Core) entitled(l *lane, o outlook) bool {
	leaf := l.queued.shape.key.leaf
	waited := func(since moment, patience *time.Duration) bool {
		return patience != nil && since != never && since.after(*patience) <= c.now
	}
	forMin, forFair := waited(leaf.belowMin, leaf.queue.PreemptMin), waited(leaf.belowFair, leaf.queue.PreemptFair)
	// Room for a part of a gang is of no use.
	if !forMin && !forFair || l.gang() || l.secured >= l.queued.waiting || l.preemptAgainAt > c.now {
		return false
	}
	// A constraint between tasks on different agents can be judged for only one task at a time.
	if l.secured > 0 && slices.ContainsFunc(l.version.rules, func(r rule) bool {
		return r.relative() && (r.Attribute != "hostname" || r.Op != jobs.Unique && r.Op != jobs.MaxPer)
	}) {
		return false
	}
	if !l.queued.shape.key.running && leaf.fullOfJobs() != nil {
		return false
	}
	size := l.version.request.Scalars
	with := o.of(leaf).Add(size)
	return forFair && owed(leaf, with, size) || withinMin(leaf, with, size)
}

// withinMax reports whether one more of a lane's tasks keeps its queues within their maximums once the victims are gone.
func (o outlook) withinMax(l *lane, victims []*task) bool {
	for n := range l.leaf().path {
		if len(n.max) == 0 {
			continue
		}
		size := l.version.request.Scalars
		with := o.of(n).Add(size)
		for _, t := range victims {
			for above := range t.stake.leaf.path {
				if above == n {
					with = with.Sub(t.size)
				}
			}
		}
		if slices.ContainsFunc(n.max, func(q offers.Quantity) bool { return size.Get(q.Name) > 0 && with.Get(q.Name) > q.Amount }) {
			return false
		}
	}
	return true
}

// preemptFor stops the fewest and youngest tasks that make one more of a lane's fit.
func (c *Core) preemptFor(l *lane, o outlook, surplus [2][]*task) bool {
	defer c.countIdleVolumes(l)()
	var best *agent
	var victims []*task
	for _, a := range c.worthWeighing(l, o, surplus) {
		chosen, found := c.victimsOn(a, l, o)
		if found && (best == nil || compareVictims(chosen, victims) < 0) {
			best, victims = a, chosen
		}
	}
	if best == nil {
		return false
	}
	for n := range l.leaf().path {
		n.reclaims = n.reclaims || len(victims) > 0
	}
	h := c.holdAgent(best, l, true)
	o.gain(l.leaf(), l.version.request.Scalars)
	for _, t := range withMates(victims) {
		in := t.instance
		h.victims = append(h.victims, t)
		o.lose(t.stake.leaf, t.size)
		c.stop(t, fmt.Sprintf("preempted for job %s of queue %s", l.job.name(), l.job.active.spec.Queue))
		c.settle(in)
	}
	return true
}
