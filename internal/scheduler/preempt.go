package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/offers"
)

// preemptionsPerReview bounds the tasks that room is made for at once.
const preemptionsPerReview = 32

// A queue's level is the largest part that it has of its fair share of any
// resource. Preemption lifts no queue above 1 and pushes none below, so what it
// has done it never undoes.
func level(n *node, has offers.Quantities) float64 { return queues.Dominant(has, n.fair) }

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

func (c *Core) newOutlook() outlook {
	o := outlook{map[*node]offers.Quantities{}}
	for _, h := range c.holds {
		for range h.tasks {
			o.gain(h.lane.leaf(), h.lane.version.request.Scalars)
		}
		for _, t := range h.victims {
			if t.counted.present && t.job != nil {
				o.lose(t.stake.leaf, t.size)
			}
		}
	}
	return o
}

// preempt makes room for the queues that have waited below a share for their preempt_after.
func (c *Core) preempt(waiting []*lane) {
	below := map[*node][2]bool{}
	for _, l := range waiting {
		leaf := l.queued.shape.key.leaf
		with := offers.Quantities(leaf.allocated).Add(l.version.request.Scalars)
		below[leaf] = [2]bool{below[leaf][0] || withinMin(leaf, with), below[leaf][1] || level(leaf, with) <= 1}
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
		}
	}
	o, effort := c.newOutlook(), preemptionsPerReview
	for _, l := range waiting {
		for effort > 0 && l.held < l.queued.waiting && l.preemptAgainAt <= c.now && c.entitled(l, o) {
			effort--
			if !c.preemptFor(l, o) {
				l.preemptAgainAt = c.now.after(5 * sharingPace)
			}
		}
	}
}

func withinMin(n *node, has offers.Quantities) bool {
	part := dominantOfMin(has, n.min)
	return part > 0 && part <= 1
}

// entitled reports whether a lane's queue may preempt for one more of its tasks.
func (c *Core) entitled(l *lane, o outlook) bool {
	leaf := l.queued.shape.key.leaf
	waited := func(since moment, patience *time.Duration) bool {
		return patience != nil && since != never && since.after(*patience) <= c.now
	}
	forMin, forFair := waited(leaf.belowMin, leaf.queue.PreemptMin), waited(leaf.belowFair, leaf.queue.PreemptFair)
	if !forMin && !forFair {
		return false
	}
	with := o.of(leaf).Add(l.version.request.Scalars)
	allowed, _ := l.allowance()
	return allowed > l.held && level(leaf, with) <= 1 && (forFair || withinMin(leaf, with))
}

// preemptFor stops the fewest and youngest tasks that make one more of a lane's fit.
func (c *Core) preemptFor(l *lane, o outlook) bool {
	var best *agent
	var victims []*task
	for _, a := range c.worthWeighing(l, o) {
		chosen, found := c.victimsOn(a, l, o)
		if found && (best == nil || compareVictims(chosen, victims) < 0) {
			best, victims = a, chosen
		}
	}
	if best == nil {
		return false
	}
	h := c.holdAgent(best, l)
	o.gain(l.leaf(), l.version.request.Scalars)
	for _, t := range victims {
		in := t.instance
		h.victims = append(h.victims, t)
		o.lose(t.stake.leaf, t.size)
		c.stop(t, fmt.Sprintf("preempted for job %s of queue %s", l.job.name(), l.job.active.spec.Queue))
		c.settle(in)
	}
	return true
}

// worthWeighing gives the agents that have room or are held for the lane already,
// and those of the youngest tasks that may be taken.
func (c *Core) worthWeighing(l *lane, o outlook) []*agent {
	var list []*agent
	size := l.version.request.Scalars
	// One task at a time is all that such constraints can be judged for.
	open := func(a *agent) bool {
		return a.state == agentActive && l.mayUse(a, false) && (a.hold == nil || !l.version.relative()) && !slices.Contains(list, a)
	}
	for _, a := range c.agents.byNumber {
		if a != nil && len(list) < agentsWeighed && (a.hold != nil || a.mayHave(size)) && open(a) {
			list = append(list, a)
		}
	}
	for _, batch := range []bool{true, false} {
		limit, spare := len(list)+agentsWeighed, map[*node]bool{}
		for _, t := range slices.Backward(c.taskList.list) {
			if len(list) == limit {
				break
			}
			if !t.preemptible() || t.job.service() == batch || t.stake.partition != l.version.partition {
				continue
			}
			leaf := t.stake.leaf
			if _, known := spare[leaf]; !known {
				spare[leaf] = level(leaf, o.of(leaf)) > 1
			}
			if spare[leaf] && open(t.agent) && c.mayTake([]*task{t}, l, o) {
				list = append(list, t.agent)
			}
		}
	}
	return list
}

// mayHave is false if the agent surely has no room for a task of this size.
func (a *agent) mayHave(size offers.Quantities) bool {
	return !slices.ContainsFunc(size, func(q offers.Quantity) bool {
		return a.usable.Get(q.Name)-offers.Quantities(a.allocated).Get(q.Name) < q.Amount
	})
}

func (t *task) preemptible() bool {
	// What is reserved beside a volume is of no use to another task.
	return !t.removed && t.instance != nil && t.Stop == "" && t.State().Live() && !t.job.anyPersistent()
}

// mayTake reports whether stopping all these tasks for one of a lane's keeps every
// queue at its share and every service at its floor.
func (c *Core) mayTake(victims []*task, l *lane, o outlook) bool {
	leaf, size := l.leaf(), l.version.request.Scalars
	gainers := slices.Collect(leaf.path)
	losses, disrupted := outlook{map[*node]offers.Quantities{}}, map[*job]int{}
	for _, t := range victims {
		if t.job.service() && t.Serving() {
			disrupted[t.job] += difference(false, t.instance.condition.available)
			if t.job.rollout.available-disrupted[t.job] < t.job.floor() {
				return false
			}
		}
		for n := range t.stake.leaf.path {
			// Above the queue that has both, nothing changes hands.
			if common := slices.Index(gainers, n); common >= 0 {
				if common == 0 || slices.ContainsFunc(gainers[:common], func(g *node) bool { return level(g, o.of(g).Add(size)) > 1 }) {
					return false
				}
				break
			}
			if losses.has[n] = losses.has[n].Add(t.size); level(n, o.of(n).Sub(losses.has[n])) < 1 {
				return false
			}
		}
	}
	return true
}

// victimsOn chooses the tasks to stop on one agent, which may be none.
func (c *Core) victimsOn(a *agent, l *lane, o outlook) (chosen []*task, found bool) {
	tasks := 1
	if a.hold != nil {
		tasks += a.hold.tasks
	}
	enough := func(victims []*task) bool {
		return l.fits(a, tasks, func(t *task) bool { return t.Stop != "" || slices.Contains(victims, t) })
	}
	if enough(nil) {
		return nil, true
	}
	size := l.version.request.Scalars
	candidates := slices.DeleteFunc(slices.Collect(a.tasks.after(0)), func(t *task) bool { return !t.preemptible() || !c.mayTake([]*task{t}, l, o) })
	// Batch before services, then those that free most of what is needed, then the youngest.
	helps := func(t *task) (part float64) {
		for _, q := range size {
			part += float64(min(q.Amount, t.size.Get(q.Name))) / float64(q.Amount)
		}
		return part
	}
	slices.SortFunc(candidates, func(x, y *task) int {
		return cmp.Or(difference(y.job.service(), x.job.service()), cmp.Compare(helps(y), helps(x)), cmp.Compare(y.Seq, x.Seq))
	})
	for _, t := range candidates {
		if with := append(slices.Clip(chosen), t); c.mayTake(with, l, o) {
			if chosen = with; enough(chosen) {
				found = true
				break
			}
		}
	}
	if !found {
		return nil, false
	}
	// Spare those that turn out not to be needed, and swap each for a younger one that will do.
	for i := len(chosen) - 1; i >= 0; i-- {
		without := slices.Delete(slices.Clone(chosen), i, i+1)
		if enough(without) {
			chosen = without
			continue
		}
		for _, t := range candidates {
			with := append(slices.Clip(without), t)
			if t.Seq > chosen[i].Seq && (!t.job.service() || chosen[i].job.service()) && !slices.Contains(chosen, t) && c.mayTake(with, l, o) && enough(with) {
				chosen[i] = t
			}
		}
	}
	return chosen, true
}

// compareVictims prefers fewer tasks of services, then fewer tasks, then those whose oldest is younger.
func compareVictims(a, b []*task) int {
	weigh := func(victims []*task) (services int, oldest uint64) {
		for _, t := range victims {
			services += difference(false, t.job.service())
			oldest = min(cmp.Or(oldest, t.Seq), t.Seq)
		}
		return services, oldest
	}
	servicesA, oldestA := weigh(a)
	servicesB, oldestB := weigh(b)
	return cmp.Or(cmp.Compare(servicesA, servicesB), cmp.Compare(len(a), len(b)), cmp.Compare(oldestB, oldestA))
}
