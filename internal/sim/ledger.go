package sim

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tender/tender/internal/sim/workload"
	"github.com/tender/tender/offers"
)

const (
	maxResources = 64
	// maxSmallest bounds the work for each agent that changes.
	maxSmallest = 256
	ports       = "ports"
)

// vector has an amount for each of the ledger's names.
type vector []offers.Amount

func (v vector) fitsIn(other vector) bool {
	for i, amount := range v {
		if amount > other[i] {
			return false
		}
	}
	return true
}

// ledger keeps the cluster's allocated and stranded amounts. What is free on an
// agent is stranded if no task of the workload that asks for that resource is
// small enough for what the agent has left.
type ledger struct {
	names                         []string
	capacity, allocated, stranded vector
	agents                        []account
	changed                       []int
	// smallest has, for each resource, the sizes that ask for it and hold no other such size.
	smallest [][]vector
}

type account struct {
	free, stranded vector
	changed        bool
}

func newLedger(w *workload.Workload) (*ledger, error) {
	l := &ledger{names: resourceNames(w)}
	if len(l.names) > maxResources {
		return nil, fmt.Errorf("the jobs use %d kinds of resource, and at most %d can be simulated", len(l.names), maxResources)
	}
	l.capacity, l.allocated, l.stranded = l.zero(), l.zero(), l.zero()
	for i, agent := range w.Agents {
		free := l.vectorOf(agent.Resources.Scalars(), agent.Resources.Ports().Count())
		for r, amount := range free {
			if l.capacity[r] += amount; l.capacity[r] < 0 {
				return nil, fmt.Errorf("the agents have more %s together than can be counted", l.names[r])
			}
		}
		l.agents, l.changed = append(l.agents, account{free: free, stranded: l.zero()}), append(l.changed, i)
	}
	sizes := make([]vector, len(w.Jobs))
	for i := range w.Jobs {
		spec := &w.Jobs[i].Spec
		sizes[i] = l.vectorOf(offers.QuantitiesOf(spec.Resources), uint64(len(spec.Ports)))
	}
	slices.SortFunc(sizes, slices.Compare)
	sizes = slices.CompactFunc(sizes, slices.Equal)
	for r := range l.names {
		l.smallest = append(l.smallest, smallestWith(r, sizes))
	}
	return l, nil
}

// resourceNames lists what agents have: Mesos's own scalars, and whatever else jobs ask for.
func resourceNames(w *workload.Workload) []string {
	standard := []string{"cpus", "mem", "disk", "gpus"}
	had, asked := map[string]bool{}, map[string]bool{}
	for _, agent := range w.Agents {
		for _, q := range agent.Resources.Scalars() {
			had[q.Name] = true
		}
		had[ports] = had[ports] || len(agent.Resources.Ports()) > 0
	}
	for i := range w.Jobs {
		spec := &w.Jobs[i].Spec
		for name := range spec.Resources {
			if !slices.Contains(standard, name) {
				asked[name] = true
			}
		}
		if len(spec.Ports) > 0 {
			asked[ports] = true
		}
	}
	return slices.DeleteFunc(append(standard, slices.Sorted(maps.Keys(asked))...), func(name string) bool { return !had[name] })
}

// smallestWith needs sorted sizes, in which none holds a later one.
func smallestWith(resource int, sizes []vector) []vector {
	var smallest []vector
	for _, size := range sizes {
		switch {
		case size[resource] == 0 || slices.ContainsFunc(smallest, func(s vector) bool { return s.fitsIn(size) }):
		case len(smallest) < maxSmallest:
			smallest = append(smallest, slices.Clone(size))
		default:
			// The last stands for all the rest, so too little counts as stranded, never too much.
			for r, amount := range size {
				smallest[maxSmallest-1][r] = min(smallest[maxSmallest-1][r], amount)
			}
		}
	}
	return smallest
}

func (l *ledger) zero() vector { return make(vector, len(l.names)) }

func (l *ledger) vectorOf(scalars offers.Quantities, portCount uint64) vector {
	v := l.zero()
	for r, name := range l.names {
		if v[r] = scalars.Get(name); name == ports {
			v[r] = offers.AmountOf(float64(portCount))
		}
	}
	return v
}

// allocate gives a task's resources out, or with times -1 takes them back.
func (l *ledger) allocate(agent int, resources offers.Resources, times offers.Amount) {
	a := &l.agents[agent]
	for r, amount := range l.vectorOf(resources.Scalars(), resources.Ports().Count()) {
		a.free[r] -= times * amount
		l.allocated[r] += times * amount
	}
	if !a.changed {
		a.changed, l.changed = true, append(l.changed, agent)
	}
}

// settle brings the stranded amounts up to date.
func (l *ledger) settle() {
	for _, agent := range l.changed {
		a := &l.agents[agent]
		a.changed = false
		for r, smallest := range l.smallest {
			l.stranded[r] -= a.stranded[r]
			a.stranded[r] = 0
			if len(smallest) > 0 && !slices.ContainsFunc(smallest, func(size vector) bool { return size.fitsIn(a.free) }) {
				a.stranded[r] = a.free[r]
			}
			l.stranded[r] += a.stranded[r]
		}
	}
	l.changed = l.changed[:0]
}
