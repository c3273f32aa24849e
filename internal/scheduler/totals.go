package scheduler

import (
	"slices"
	"strings"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/tasks"
)

// totals are kept up to date so that nothing has to count all tasks.
type totals struct {
	states stateCounts
	// demand is that of live tasks and waiting instances together.
	demand, allocated, capacity sum
	pending                     int

	launched, kills, offersReceived, offersDeclined, updates uint64
}

type stateCounts [tasks.Gone + 1]int

func (s *stateCounts) live() int {
	n := 0
	for state, count := range s {
		if tasks.State(state).Live() {
			n += count
		}
	}
	return n
}

// sum adds up amounts in place. It is sorted by name.
type sum []offers.Quantity

func (s *sum) add(amounts offers.Quantities, times int) {
	for _, q := range amounts {
		i := slices.IndexFunc(*s, func(have offers.Quantity) bool { return have.Name == q.Name })
		if i < 0 {
			i, _ = slices.BinarySearchFunc(*s, q.Name, func(have offers.Quantity, name string) int { return strings.Compare(have.Name, name) })
			*s = slices.Insert(*s, i, offers.Quantity{Name: q.Name})
		}
		if (*s)[i].Amount += q.Amount * offers.Amount(times); (*s)[i].Amount == 0 {
			*s = slices.Delete(*s, i, i+1)
		}
	}
}

func (s sum) quantities() offers.Quantities { return offers.Quantities(slices.Clone(s)) }

// standing is what a task adds to the totals.
type standing struct {
	state tasks.State // 0 for a task that adds nothing
	// present tasks count for constraints and spreading.
	present, serving, outdated bool
	// bulky tasks count against max_surge. One that hangs before it has run does not.
	bulky bool
}

func (t *task) standing() standing {
	if t.removed || t.stray() {
		return standing{}
	}
	s := standing{state: t.State(), serving: t.Serving()}
	s.present = s.state.Live() || !t.Released
	s.bulky = s.present && (!t.Released || t.Started != 0)
	s.outdated = s.present && t.job != nil && t.job.service() && t.Fingerprint != t.job.active.fingerprint
	return s
}

// difference is 1 for what has become true, and -1 for what no longer is.
func difference(was, is bool) int {
	switch {
	case was == is:
		return 0
	case is:
		return 1
	}
	return -1
}

// recount brings the totals in line with a task.
func (c *Core) recount(t *task) {
	t.classify()
	was, is := t.counted, t.standing()
	if was == is {
		return
	}
	t.counted = is
	c.totals.states[was.state]--
	c.totals.states[is.state]++
	if d := difference(was.state.Live(), is.state.Live()); d != 0 {
		c.totals.allocated.add(t.size, d)
		t.agent.allocated.add(t.size, d)
		t.agent.live += d
		t.agent.occupy(t, d)
		c.checkDrained(t.agent)
	}
	c.agents.countUnreachable(t.agent, difference(was.state == tasks.Unreachable, is.state == tasks.Unreachable))
	j := t.job
	if j == nil {
		return
	}
	j.states[was.state]--
	j.states[is.state]++
	j.serving += difference(was.serving, is.serving)
	j.outdated += difference(was.outdated, is.outdated)
	j.bulky += difference(was.bulky, is.bulky)
	if d := difference(was.present, is.present); d != 0 {
		j.present += d
		if r := j.runNumbered(t.Run); r != nil {
			r.present += d
		}
		j.locate(t.agent, d)
		c.allocate(t, d)
	}
	c.touch(j)
}
