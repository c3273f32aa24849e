package offers

import (
	"cmp"
	"slices"
)

// mix is what the work as a whole asks for.
type mix struct {
	demand []float64 // by dimension
	// scarce lists the dimensions in demand, the one that runs out first at the front.
	scarce []int
}

// Expect tells the pool what all tasks, running and waiting, ask for and what
// all agents have. Packing then avoids using up one resource of an agent while
// a scarcer one is left there, stranded. Until it is called, packing is best fit.
func (p *Pool) Expect(demand, capacity Quantities) {
	p.mix.scarce = p.mix.scarce[:0]
	for _, q := range demand {
		if capacity.Get(q.Name) > 0 {
			p.mix.scarce = append(p.mix.scarce, p.dimension(q.Name))
		}
	}
	p.mix.demand = p.mix.demand[:0]
	for _, name := range p.dimensions {
		p.mix.demand = append(p.mix.demand, float64(demand.Get(name)))
	}
	pressure := func(d int) float64 { return p.mix.demand[d] / float64(capacity.Get(p.dimensions[d])) }
	slices.SortStableFunc(p.mix.scarce, func(a, b int) int { return cmp.Compare(pressure(b), pressure(a)) })
}

// stranding gives how much more of m's scarcest resource would be stranded if
// needs were taken from it, as a part of the whole demand for that resource. It
// is stranded when another resource is too short to use it at the mix's ratio.
func (x *mix) stranding(m *Merged, needs []need) float64 {
	i := slices.IndexFunc(x.scarce, func(d int) bool { return m.amount(d) > 0 })
	if i < 0 {
		return 0
	}
	scarcest := x.scarce[i]
	have := float64(m.amount(scarcest)) / x.demand[scarcest]
	left, usableBefore, usableAfter := have, have, have
	for _, n := range needs {
		if n.weight == 0 {
			continue
		}
		before := float64(m.amount(n.dimension)) * n.weight
		after := max(0, before-float64(n.amount)*n.weight)
		if n.dimension == scarcest {
			left = after
		}
		usableBefore, usableAfter = min(usableBefore, before), min(usableAfter, after)
	}
	// Rounding must not pass for a difference.
	const noise = 1e-12
	if more := (left - min(left, usableAfter)) - (have - usableBefore); more > noise {
		return more
	}
	return 0
}
