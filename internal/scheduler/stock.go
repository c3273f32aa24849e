package scheduler

import (
	"math"
	"slices"

	"github.com/tender/tender/offers"
)

// stock is what an agent has for Tender, in a form from which its running totals tell what a task
// lacks there. Agents that are alike share one, so it must not be changed.
type stock struct {
	// whole is the agent's total, less what other frameworks use.
	whole offers.Resources
	// scalars are those that Tender's roles may have, and plain is whether all that they may is ordinary and unreserved.
	scalars offers.Quantities
	plain   bool
	// foreignPorts are reserved for other roles.
	ports, foreignPorts offers.Ranges
}

var notPorts = offers.Ranges{{Begin: 0, End: 0}, {Begin: math.MaxUint16 + 1, End: math.MaxUint64}}

func (c *Core) stockOf(whole offers.Resources) *stock {
	last := c.agents.lastStock
	if last != nil && last.whole.Contains(whole) && whole.Contains(last.whole) {
		return last
	}
	ours := c.forOurRoles(whole)
	s := &stock{whole: whole, scalars: ours.Scalars(), ports: ours.Ports().Sub(notPorts), foreignPorts: whole.Ports().Sub(ours.Ports())}
	// A request without a role takes only what is ordinary.
	_, lacks := ours.Match(offers.Request{Scalars: s.scalars})
	s.plain, c.agents.lastStock = lacks == nil && ours.For("").Contains(ours), s
	return s
}

// occupy notes that the agent has one live task more (1) or fewer (-1).
func (a *agent) occupy(t *task, d int) {
	if t.Resources.AnyReserved() {
		a.onReserved += d
	}
	for _, port := range t.Ports {
		if d > 0 {
			a.ports = append(a.ports, port.Host)
		} else {
			i := slices.Index(a.ports, port.Host)
			a.ports = slices.Delete(a.ports, i, i+1)
		}
	}
}

// lacksByTotals appends what a request misses in the agent's room, without a look at its tasks.
// It is not sure where there are reservations, or ports run short.
func (a *agent) lacksByTotals(request *offers.Request, found []obstacle) (_ []obstacle, sure bool) {
	s := a.stock
	if s == nil || !s.plain || len(a.volumes)+a.onReserved > 0 || request.ReservedOnly {
		return nil, false
	}
	for i, want := range request.Scalars {
		if free := max(0, s.scalars.Get(want.Name)-offers.Quantities(a.allocated).Get(want.Name)); free < want.Amount {
			found = append(found, lackOfScalar(request, i, want.Amount-free))
		}
	}
	wanted := len(request.Ports)
	for _, port := range request.Ports {
		holds := func(r offers.Range) bool { return r.Begin <= uint64(port) && uint64(port) <= r.End }
		switch {
		case port == 0:
		case slices.ContainsFunc(s.foreignPorts, holds):
			return nil, false
		case !slices.ContainsFunc(s.ports, holds) || slices.Contains(a.ports, port):
			wanted, found = wanted-1, append(found, lackOfPort(port, ""))
		}
	}
	return found, wanted == 0 || int(s.ports.Count())-len(a.ports) >= wanted
}
