package scheduler

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
)

const (
	// gatherFor is how long agents that have room for a gang are held until all are offered,
	// and gatherPause the time before it is tried again.
	gatherFor   = 30 * time.Second
	gatherPause = 2 * time.Minute
	// clustersTried bounds the values that a gang with a `cluster` constraint tries.
	clustersTried = 256
)

func (l *lane) gang() bool { return l.version.spec.Gang }

// unit is how many of the lane's tasks start together.
func (l *lane) unit() int {
	if l.gang() {
		return *l.version.spec.Instances
	}
	return 1
}

// need is what those take.
func (l *lane) need() offers.Quantities {
	var all sum
	all.add(l.version.request.Scalars, l.unit())
	return offers.Quantities(all)
}

// readyGang gives the oldest run that has no task left, and all instances ready, or nil.
func (j *job) readyGang() *run {
	for _, r := range j.runs {
		if size := int(r.Instances); r.underWay() && r.present == 0 && r.ready+r.fresh() == size && size <= j.room() {
			return r
		}
	}
	return nil
}

// tryClusters calls try until that has found a place for each task of a gang. Under a
// `cluster` constraint the first place rules out others, so a failure is tried again without its value.
func (l *lane) tryClusters(try func() []*agent) (best []*agent) {
	i := slices.IndexFunc(l.version.rules, func(r rule) bool { return r.Op == jobs.Cluster && r.relative() })
	if i < 0 {
		return try()
	}
	tally := &l.whereabouts.tallies[i]
	defer func() { tally.spurned = nil }()
	for len(best) < l.unit() && len(tally.spurned) < clustersTried {
		found := try()
		if len(found) > len(best) {
			best = found
		}
		if len(found) == 0 || len(tally.tasks) > 0 {
			break
		}
		value, _ := found[0].attribute(tally.attribute)
		tally.spurned = append(tally.spurned, value)
	}
	return best
}

type seat struct {
	offers *offers.Merged
	match  offers.Match
}

// placeGang launches all tasks of a run, or none. It gives how many.
func (c *Core) placeGang(l *lane) int {
	var seats []seat
	found := l.tryClusters(func() (agents []*agent) {
		f := c.newFinder(l)
		for seats = seats[:0]; len(seats) < l.unit(); {
			m, match := f.next()
			if m == nil {
				break
			}
			seats, agents = append(seats, seat{m, match}), append(agents, c.agents.byNumber[m.Agent.Number])
			l.whereabouts.add(agents[len(agents)-1], 1)
		}
		f.search.Close()
		l.countIn(agents, -1)
		if len(seats) < l.unit() {
			for _, s := range seats {
				f.giveBack(s.offers, s.match)
			}
		}
		return agents
	})
	if len(found) < l.unit() {
		c.placer.stirred = c.placer.stirred || len(found) > 0
		return 0
	}
	j := l.job
	r := j.readyGang()
	members := j.instancesOf(r)
	for r.fresh() > 0 {
		members = append(members, j.addFreshOf(r))
	}
	r.base = c.templateOf(l.version)
	r.template = r.base.with(slices.Concat(r.variables(), gangVariables(r.base, found, seats)))
	for i, in := range members {
		c.launch(in, l.version, seats[i].offers, seats[i].match)
		l.useHold(found[i])
	}
	return len(members)
}

// gangVariables tell each task where all are, in the order of their instances.
func gangVariables(t *template, agents []*agent, seats []seat) []records.RunVariable {
	list := func(item func(i int) string) string {
		items := make([]string, len(seats))
		for i := range items {
			items[i] = item(i)
		}
		return strings.Join(items, ",")
	}
	variables := []records.RunVariable{{Name: "TENDER_GANG_HOSTS", Value: list(func(i int) string { return agents[i].hostname })}}
	for port, names := range t.portVariables {
		numbers := list(func(i int) string { return strconv.Itoa(int(seats[i].match.Ports[port])) })
		for _, name := range names {
			variables = append(variables, records.RunVariable{Name: "TENDER_GANG_" + name, Value: numbers})
		}
	}
	return variables
}

// culprit gives the task that a gang's attempt is put down to when it loses one. A task that is
// being killed by hand or for its timeout came first, even if a mate's end is heard of before its own.
func (in *instance) culprit(lost *task) *task {
	for _, mate := range in.job.instancesOf(in.run) {
		for _, t := range mate.tasks {
			if t.Stop == stopOperator || t.Stop == stopTimeout && lost.Stop != stopOperator && lost.Stop != stopTimeout {
				lost = t
			}
		}
	}
	return lost
}

// breakGang follows the loss of one task: the others are stopped, and all start again when
// those have ended. An instance that has succeeded never runs again, so then the rest fail.
func (c *Core) breakGang(lost *instance, spent bool) {
	j, r := lost.job, lost.run
	if spent || r.Succeeded > 0 {
		lost.fail()
		c.failGang(j, r, lost.last.taskID)
		return
	}
	members := j.instancesOf(r)
	for _, in := range members {
		in.crashes, in.setbacks, in.notBefore, in.last = lost.crashes, lost.setbacks, lost.notBefore, lost.last
		c.instanceChanged(in)
	}
	for _, in := range members {
		for _, t := range slices.Clone(in.tasks) {
			c.stop(t, stopGang)
		}
		c.settle(in)
	}
}

// failGang fails the instances that have no result, as the task named has left the gang for good.
func (c *Core) failGang(j *job, r *run, taskID string) {
	members := j.instancesOf(r)
	for _, in := range members {
		if !in.failed {
			// One whose task has ended already keeps the cause of that.
			if len(in.tasks) > 0 {
				in.last = &mishap{taskID, stopGang}
			}
			in.fail()
			c.instanceChanged(in)
		}
	}
	for _, in := range members {
		c.settle(in)
	}
}

// withMates adds to tasks those that would have to start again with them.
func withMates(victims []*task) []*task {
	all := victims
	for _, t := range victims {
		if !t.job.active.spec.Gang {
			continue
		}
		for mate := range t.job.tasks.after(0) {
			if mate.Run == t.Run && mate.preemptible() && !slices.Contains(all, mate) {
				all = append(slices.Clip(all), mate)
			}
		}
	}
	return all
}

// gangSites gives an agent for as many of a gang's tasks as would fit if some tasks were
// gone, the emptiest agents first. It changes nothing.
func (c *Core) gangSites(l *lane, gone func(*task) bool) []*agent {
	trial := &lane{job: l.job}
	trial.use(l.version)
	agents := slices.DeleteFunc(slices.Clone(c.agents.byNumber), func(a *agent) bool {
		return a == nil || a.state != agentActive || a.hold != nil && a.hold.lane != l || !a.couldHave(l.version.request.Scalars)
	})
	fullness := func(a *agent) float64 { return queues.Dominant(offers.Quantities(a.allocated), a.usable) }
	slices.SortStableFunc(agents, func(a, b *agent) int { return cmp.Compare(fullness(a), fullness(b)) })
	return trial.tryClusters(func() (sites []*agent) {
		rooms := map[*agent]offers.Resources{}
		// Each pass takes one place from an agent, as group_by allows no more at a time.
		for open := slices.Clone(agents); ; {
			had := len(sites)
			open = slices.DeleteFunc(open, func(a *agent) bool {
				if len(sites) == l.unit() || !trial.suits(a, false) {
					return !l.version.groups()
				}
				if _, known := rooms[a]; !known {
					rooms[a] = a.lessTasks(a.total, gone).Sub(a.others)
				}
				match, lacks := rooms[a].Match(l.version.request)
				if lacks == nil {
					rooms[a], sites = rooms[a].Sub(match.Resources()), append(sites, a)
					trial.whereabouts.add(a, 1)
				}
				return lacks != nil
			})
			if len(sites) == had || len(sites) == l.unit() {
				trial.countIn(sites, -1)
				return sites
			}
		}
	})
}

// holdForGang holds agents for all of a gang's tasks or for none, and only for one
// gang of a partition at a time. So no two gangs can each have a part of what both need.
func (c *Core) holdForGang(l *lane, gone func(*task) bool, span time.Duration) bool {
	if slices.ContainsFunc(c.holds, func(h *hold) bool { return h.lane.gang() && h.agent.partition == l.version.partition }) {
		return false
	}
	sites := c.gangSites(l, gone)
	if len(sites) < l.unit() {
		return false
	}
	for _, a := range sites {
		c.holdAgent(a, l, false).until = c.now.after(span)
	}
	return true
}

// gather keeps the offers of the agents that have room for a gang, as a master that
// serves other frameworks too does not offer them all at once. It reports whether it has looked.
func (c *Core) gather(l *lane) bool {
	if allowed, _ := l.allowance(); allowed == 0 || l.held > 0 || l.gatherAgainAt > c.now {
		return false
	}
	if l.gatherAgainAt = c.now.after(firstReviveRepeat); c.holdForGang(l, none, gatherFor) {
		l.gatherAgainAt, l.gathers = c.now.after(gatherFor+gatherPause), true
	}
	return true
}
