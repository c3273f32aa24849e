package offers

import (
	"math/bits"
	"slices"
)

// shelf indexes the merged offers of one role.
type shelf struct {
	size int
	all  grid
	// byAttribute has a grid for each value of each attribute that a search has
	// asked about.
	byAttribute []attributeIndex
}

type attributeIndex struct {
	name  string
	grids map[string]*grid
}

// grid sorts agents into cells by roughly what they have free, so that a search
// skips all that are too small, and judges the rest a cell at a time.
type grid struct {
	keys  []cellKey // sorted, and only of cells that are not empty
	cells [][]*Merged
}

// cellKey is, from the highest byte down: whether the agent has GPUs, and the
// levels of its free gpus, cpus and mem.
type cellKey uint32

const gpuAgents cellKey = 1 << 24

func keyOf(amounts []Amount) cellKey {
	key := level(amounts[gpusDimension]/1000)<<16 | level(amounts[cpusDimension])<<8 | level(amounts[memDimension])
	if amounts[gpusDimension] > 0 {
		key |= gpuAgents
	}
	return key
}

// level grows by four for each doubling.
func level(a Amount) cellKey {
	if a < 8 {
		return cellKey(a)
	}
	shift := bits.Len64(uint64(a)) - 3
	return cellKey(shift*4) + cellKey(a>>shift)
}

// mayHold is false if no agent of the cell can hold a request with the key need.
func (k cellKey) mayHold(need cellKey) bool {
	return k&0xff >= need&0xff && k&0xff00 >= need&0xff00 && k&0xff0000 >= need&0xff0000
}

// seat is an agent's place in the cell of one grid.
type seat struct {
	grid  *grid
	place int // -1 while the agent is out
}

// seat puts m into the cell that suits it, in each of its shelf's grids.
func (m *Merged) seat() {
	m.cell = keyOf(m.amounts)
	if m.Agent.HasGPUs {
		m.cell |= gpuAgents
	}
	for len(m.seats) <= len(m.shelf.byAttribute) {
		m.seats = append(m.seats, seat{grid: m.gridFor(len(m.seats))})
	}
	for i := range m.seats {
		m.seats[i].place = m.seats[i].grid.add(m)
	}
}

// gridFor gives the grid for m's seat number n, or nil if m lacks that attribute.
func (m *Merged) gridFor(n int) *grid {
	if n == 0 {
		return &m.shelf.all
	}
	index := &m.shelf.byAttribute[n-1]
	value, found := AttributeOf(m.hostname, m.attributes, index.name)
	if found && index.grids[value] == nil {
		index.grids[value] = &grid{}
	}
	if !found {
		return nil
	}
	return index.grids[value]
}

func (g *grid) add(m *Merged) int {
	if g == nil {
		return -1
	}
	i, found := slices.BinarySearch(g.keys, m.cell)
	if !found {
		g.keys, g.cells = slices.Insert(g.keys, i, m.cell), slices.Insert(g.cells, i, nil)
	}
	g.cells[i] = append(g.cells[i], m)
	return len(g.cells[i]) - 1
}

// unseat takes m out of all grids, if it is in them.
func (m *Merged) unseat() {
	for n, s := range m.seats {
		if s.place < 0 {
			continue
		}
		g := s.grid
		i, _ := slices.BinarySearch(g.keys, m.cell)
		last := len(g.cells[i]) - 1
		moved := g.cells[i][last]
		g.cells[i][s.place], moved.seats[n].place = moved, s.place
		g.cells[i][last], g.cells[i] = nil, g.cells[i][:last]
		if last == 0 {
			g.keys, g.cells = slices.Delete(g.keys, i, i+1), slices.Delete(g.cells, i, i+1)
		}
		m.seats[n].place = -1
	}
}

// gridsOf gives the grids for each value of an attribute, and builds them when
// first asked.
func (s *shelf) gridsOf(attribute string) map[string]*grid {
	for _, index := range s.byAttribute {
		if index.name == attribute {
			return index.grids
		}
	}
	index := attributeIndex{attribute, map[string]*grid{}}
	s.byAttribute = append(s.byAttribute, index)
	for _, cell := range s.all.cells {
		for _, m := range cell {
			g := m.gridFor(len(s.byAttribute))
			m.seats = append(m.seats, seat{g, g.add(m)})
		}
	}
	return index.grids
}
