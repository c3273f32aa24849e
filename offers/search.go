package offers

import (
	"math"
	"slices"
)

// Query says what to look for in a pool.
type Query struct {
	Request Request
	// OfferedTo is the allocation role of the offers to look at.
	OfferedTo string
	// Unless Attribute is empty, only agents that have one of Values for it are
	// looked at. See AttributeOf.
	Attribute string
	Values    []string
	// Allow, unless it is nil, says whether an agent may be used.
	Allow func(*Merged) bool
	// Load, unless it is nil, asks for spreading: agents with the lowest load come
	// first, and of those the emptiest. Otherwise the search packs: the fullest
	// agent that strands nothing comes first, or else the one that strands least.
	// An agent's load must not fall during a search.
	Load func(*Merged) int
	// Cost, unless it is nil, has spreading take the cheapest of the emptiest few dozen.
	Cost func(*Merged) float64
}

// costsCompared keeps a search with a Cost from looking at every agent.
const costsCompared = 64

// Search takes one request again and again from a pool. Agents with GPUs are
// used last. Until it is closed, the pool must not be used in any other way.
type Search struct {
	// Its Load and Cost may be changed between two calls of Take, and nothing else.
	Query
	pool  *Pool
	grids []*grid
	needs []need
	key   cellKey
	// simple is whether, on an agent without reservations, counting tells what fits.
	simple bool
	// unreserved is the request's scalars, shared by the matches that take just those.
	unreserved Resources
	// current is the agent last taken from. It and those that are parked are out
	// of the index, so that the search does not meet them again and again.
	current *Merged
	parked  []*Merged
	// load is the load up to which spreading uses agents without and with GPUs.
	load [2]int
}

type need struct {
	dimension int
	amount    Amount
	weight    float64 // 1 / the whole demand, or 0
}

// Search begins a search.
func (p *Pool) Search(q Query) *Search {
	s := &Search{Query: q, pool: p}
	shelf := p.shelves[q.OfferedTo]
	if shelf == nil {
		return s
	}
	var indexed [gpusDimension + 1]Amount
	s.needs = make([]need, len(q.Request.Scalars))
	for i, want := range q.Request.Scalars {
		d := slices.Index(p.dimensions, want.Name)
		if d < 0 {
			return s // no offer has had any
		}
		s.needs[i] = need{dimension: d, amount: want.Amount}
		if d < len(p.mix.demand) && p.mix.demand[d] > 0 {
			s.needs[i].weight = 1 / p.mix.demand[d]
		}
		if d < len(indexed) {
			indexed[d] = want.Amount
		}
	}
	s.key = keyOf(indexed[:])
	s.simple = !q.Request.ReservedOnly && !slices.ContainsFunc(q.Request.Ports, func(port uint32) bool { return port != 0 })
	if q.Attribute == "" {
		s.grids = []*grid{&shelf.all}
		return s
	}
	grids := shelf.gridsOf(q.Attribute)
	for _, value := range q.Values {
		if g := grids[value]; g != nil && !slices.Contains(s.grids, g) {
			s.grids = append(s.grids, g)
		}
	}
	return s
}

// Take takes the request from the best agent. It gives nil only if no allowed
// agent has room for it.
func (s *Search) Take() (*Merged, Match) {
	var m *Merged
	if s.Load == nil {
		m = s.pack()
	} else {
		m = s.spread()
	}
	if m == nil {
		return nil, Match{}
	}
	m.unseat()
	s.current = m
	for _, n := range s.needs {
		m.amounts[n.dimension] -= n.amount
	}
	m.ports -= len(s.Request.Ports)
	if m.tagged {
		return m, m.free.take(&s.Request, Resources{})
	}
	match := m.free.take(&s.Request, s.unreserved)
	s.unreserved = match.Scalars
	return m, match
}

// Rewind makes the search look again at agents that Allow has refused. Without
// it they are looked at again only when no other is left.
func (s *Search) Rewind() {
	s.park()
	for _, m := range s.parked {
		m.seat()
	}
	s.parked = s.parked[:0]
}

// Close ends the search.
func (s *Search) Close() {
	if s.current != nil {
		s.current.seat()
		s.current = nil
	}
	s.Rewind()
}

func (s *Search) park() {
	if s.current != nil {
		s.parked, s.current = append(s.parked, s.current), nil
	}
}

func (s *Search) holds(m *Merged) bool {
	for _, n := range s.needs {
		if m.amount(n.dimension) < n.amount {
			return false
		}
	}
	if m.ports < len(s.Request.Ports) {
		return false
	}
	return s.simple && !m.tagged || m.free.fits(&s.Request, nil)
}

func (s *Search) suits(m *Merged) bool { return s.holds(m) && (s.Allow == nil || s.Allow(m)) }

func (s *Search) pack() *Merged {
	if m := s.current; m != nil {
		switch {
		case !s.suits(m):
			s.park()
		case s.pool.mix.stranding(m, s.needs) == 0:
			return m
		default:
			m.seat()
			s.current = nil
		}
	}
	m := s.tightest()
	if m == nil && len(s.parked) > 0 {
		s.Rewind()
		m = s.tightest()
	}
	return m
}

func (s *Search) tightest() *Merged {
	var best *Merged
	least := math.Inf(1)
	// beats reports whether a candidate is better than the best so far.
	beats := func(key cellKey, stranding float64) bool {
		switch {
		case best == nil:
			return true
		case key&gpuAgents != best.cell&gpuAgents:
			return key < best.cell
		case stranding != least:
			return stranding < least
		}
		return key < best.cell
	}
	for _, g := range s.grids {
		first, _ := slices.BinarySearch(g.keys, s.key)
		for i := first; i < len(g.keys) && beats(g.keys[i], 0); i++ {
			key, cell := g.keys[i], g.cells[i]
			// The agents of a cell are alike, so one is asked for all.
			if !key.mayHold(s.key) || best != nil && !beats(key, s.pool.mix.stranding(cell[0], s.needs)) {
				continue
			}
			if j := slices.IndexFunc(cell, s.suits); j >= 0 {
				if stranding := s.pool.mix.stranding(cell[j], s.needs); beats(key, stranding) {
					best, least = cell[j], stranding
				}
			}
		}
	}
	return best
}

func (s *Search) spread() *Merged {
	s.park()
	for _, class := range []cellKey{0, gpuAgents} {
		for {
			if m := s.emptiest(class); m != nil {
				return m
			}
			lowest := math.MaxInt
			for _, m := range s.parked {
				if m.cell&gpuAgents == class && s.suits(m) {
					lowest = min(lowest, s.Load(m))
				}
			}
			if lowest == math.MaxInt {
				break
			}
			s.Rewind()
			s.load[class/gpuAgents] = lowest
		}
	}
	return nil
}

// emptiest finds the emptiest agent of a class whose load is low enough, and
// parks those that it meets whose load is not.
func (s *Search) emptiest(class cellKey) *Merged {
	var best *Merged
	busy, toCompare, least := len(s.parked), 0, math.Inf(1)
	for _, g := range s.grids {
		if s.Cost != nil {
			toCompare = costsCompared
		}
		end, _ := slices.BinarySearch(g.keys, class+gpuAgents)
		for i := end - 1; i >= 0 && g.keys[i] >= max(class, s.key) && (best == nil || toCompare > 0 || s.Cost == nil && g.keys[i] > best.cell); i-- {
			if !g.keys[i].mayHold(s.key) {
				continue
			}
			for _, m := range g.cells[i] {
				if !s.suits(m) {
					continue
				}
				if s.Load(m) > s.load[class/gpuAgents] {
					s.parked = append(s.parked, m)
					continue
				}
				if s.Cost == nil {
					best = m
				} else if cost := s.Cost(m); best == nil || cost < least {
					best, least = m, cost
				}
				if toCompare--; toCompare <= 0 {
					break
				}
			}
		}
	}
	for _, m := range s.parked[busy:] {
		m.unseat()
	}
	return best
}
