package scheduler

import (
	"cmp"
	"slices"

	"github.com/tender/tender/offers"
)

// worthWeighing gives the agents that have room or are held for the lane already,
// and those of the youngest tasks that may be taken.
func (c *Core) worthWeighing(l *lane, o outlook, surplus [2][]*task) []*agent {
	var list []*agent
	size := l.version.request.Scalars
	open := func(a *agent) bool {
		return a.state == agentActive && (a.hold == nil || !a.hold.secured || a.hold.lane == l && !l.version.relative()) && l.suits(a, false) &&
			!slices.Contains(list, a) && !slices.Contains(l.letDown, a)
	}
	for _, a := range c.agents.byNumber {
		if a != nil && len(list) < agentsWeighed && (a.hold != nil || a.mayHave(size)) && open(a) {
			list = append(list, a)
		}
	}
	for _, tasks := range surplus {
		limit := len(list) + agentsWeighed
		for _, t := range tasks {
			if len(list) == limit {
				break
			}
			if t.preemptible() && open(t.agent) && t.agent.couldHave(size) && c.mayTake([]*task{t}, l, o) {
				list = append(list, t.agent)
			}
		}
	}
	return list
}

// couldHave is false if a task of this size would not fit even without Tender's other tasks.
func (a *agent) couldHave(size offers.Quantities) bool {
	return !slices.ContainsFunc(size, func(q offers.Quantity) bool { return a.usable.Get(q.Name) < q.Amount })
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
	losses, disrupted := map[*node]offers.Quantities{}, map[*job]int{}
	for _, t := range withMates(victims) {
		if t.job.service() && t.Serving() {
			disrupted[t.job] += difference(false, t.instance.condition.available)
			if t.job.rollout.available-disrupted[t.job] < t.job.floor() {
				return false
			}
		}
		for n := range t.stake.leaf.path {
			// Above the queue that has both, nothing changes hands.
			if common := slices.Index(gainers, n); common >= 0 {
				if common == 0 || slices.ContainsFunc(gainers[:common], func(g *node) bool { return !owed(g, o.of(g).Add(size), size) }) {
					return false
				}
				break
			}
			if !canSpare(n, o.of(n).Sub(losses[n]), t.size) {
				return false
			}
			losses[n] = losses[n].Add(t.size)
		}
	}
	return true
}

// victimsOn chooses the tasks to stop on one agent, which may be none.
func (c *Core) victimsOn(a *agent, l *lane, o outlook) (chosen []*task, found bool) {
	tasks := 1
	if a.hold != nil && a.hold.secured {
		tasks += a.hold.tasks
	}
	enough := func(victims []*task) bool {
		return o.withinMax(l, victims) && l.fits(a, tasks, func(t *task) bool { return t.Stop != "" || slices.Contains(victims, t) })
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
