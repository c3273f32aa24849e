package scheduler

import (
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
)

// finder takes room for a lane's tasks from the pool, one after another. It asks
// for more than the lane must have for as long as that can be had.
type finder struct {
	core   *Core
	lane   *lane
	search *offers.Search
	// newGroups allows only the values of a group_by that have no task, and choosy
	// only the agents that are preferred.
	newGroups, choosy bool
	// byUsage is whether agents are judged by what they use, and need what a task adds to that.
	byUsage bool
	need    draw
	found   int
	// full has the offers that have no CPU left.
	full []*offers.Merged
}

func (c *Core) newFinder(l *lane) *finder {
	v := l.version
	f := &finder{core: c, lane: l, newGroups: v.groups(), byUsage: c.config.Usage.Place || l.leaves != nil}
	if l.leaves != nil {
		f.need = c.needOf(l.leaves)
	} else if f.byUsage || c.config.Usage.Shuffle != ShuffleOff {
		f.need = c.predict(l.job)
	}
	query := offers.Query{Request: v.request, OfferedTo: v.role.name}
	query.Attribute, query.Values = v.narrowest()
	if f.picky() || len(v.rules)+c.agents.draining+len(c.holds) > 0 || len(c.partitions) > 1 {
		query.Allow = f.allows
	}
	f.search = c.pool.Search(query)
	f.setChoosy(f.picky())
	return f
}

// picky reports whether some agents are preferred.
func (f *finder) picky() bool { return f.byUsage || len(f.lane.job.blames.agents) > 0 }

// setChoosy also says how the agents are ranked. Where none is comfortable, packing would take the hottest.
func (f *finder) setChoosy(choosy bool) {
	f.choosy, f.search.Load = choosy, nil
	if f.lane.version.spec.Placement == jobs.Spread || f.byUsage && !choosy {
		f.search.Load = func(m *offers.Merged) int { return f.lane.whereabouts.onAgent[m.Agent.Number] }
	}
	if f.byUsage {
		f.search.Cost = f.strain
	}
}

func (f *finder) strain(m *offers.Merged) float64 {
	return f.core.strain(f.core.agents.byNumber[m.Agent.Number], f.need, f.lane.version.request.Scalars)
}

func (f *finder) allows(m *offers.Merged) bool {
	a, l := f.core.agents.byNumber[m.Agent.Number], f.lane
	if l.leaves != nil && !f.core.shelters(a, l.leaves, f.need) || f.choosy && (f.byUsage && f.strain(m) > comfortable || l.job.blames.agents[a].failures > 0) {
		return false
	}
	return l.mayUse(a, f.newGroups)
}

// next gives nil if no agent will do. The caller counts the task in the lane's whereabouts before it asks again.
func (f *finder) next() (*offers.Merged, offers.Match) {
	v := f.lane.version
	if f.found > 0 && f.search.Load == nil && v.groups() {
		f.search.Rewind()
	}
	m, match := f.search.Take()
	for ; m == nil; m, match = f.search.Take() {
		switch {
		case f.choosy:
			f.setChoosy(false)
		case f.newGroups:
			f.newGroups = false
			f.setChoosy(f.picky())
		default:
			return nil, match
		}
	}
	// One search's tasks share their resources, and so must those that are placed one by one.
	if f.found++; f.found == 1 {
		if !v.taken.Contains(match.Scalars) {
			v.taken = match.Scalars
		}
		match.Scalars = v.taken
	}
	if h := f.core.agents.byNumber[m.Agent.Number].heat; h != nil {
		h.expected = h.expected.plus(f.need)
	}
	if m.Amount("cpus") == 0 {
		f.full = append(f.full, m)
	}
	return m, match
}

// giveBack undoes next, once the search is closed.
func (f *finder) giveBack(m *offers.Merged, match offers.Match) {
	f.core.pool.Return(m, match)
	if h := f.core.agents.byNumber[m.Agent.Number].heat; h != nil {
		h.expected = h.expected.plus(draw{-f.need.cpus, -f.need.mem})
	}
}
