package localcluster

import (
	"cmp"
	"strings"

	"github.com/tender/tender/offers"
)

// account is what a node of the role tree holds, in offers and tasks. The nodes are
// roles with all below them, each role's own frameworks together, and those one by one.
type account struct {
	name   string
	held   offers.Quantities
	grants int
	claims int
}

// claim is a framework in one of its roles.
type claim struct {
	framework              *framework
	role                   string
	subscribed, suppressed bool
	accounts               []*account // From the top of the tree down.
	filters                map[*agent]set[*filter]
}

func (m *master) newClaim(f *framework, role string) *claim {
	c := &claim{framework: f, role: role, subscribed: true}
	// "." is no valid part of a role, so it can stand for the role's own frameworks.
	parts := strings.Split(role+"/./"+f.id, "/")
	for i := range parts {
		name := strings.Join(parts[:i+1], "/")
		if m.accounts[name] == nil {
			m.accounts[name] = &account{name: name}
		}
		m.accounts[name].claims++
		c.accounts = append(c.accounts, m.accounts[name])
	}
	return c
}

func (m *master) dropClaim(c *claim) {
	c.clearFilters()
	for _, a := range c.accounts {
		if a.claims--; a.claims == 0 {
			delete(m.accounts, a.name)
		}
	}
}

func (c *claim) charge(q offers.Quantities) {
	for _, a := range c.accounts {
		a.held = a.held.Add(q)
		a.grants++
	}
}

func (c *claim) refund(q offers.Quantities) {
	for _, a := range c.accounts {
		a.held = a.held.Sub(q)
	}
}

// compareClaims is dominant resource fairness, decided where two claims part in
// the tree. Counting grants makes equals take turns.
func (m *master) compareClaims(x, y *claim) int {
	for i := range min(len(x.accounts), len(y.accounts)) {
		if a, b := x.accounts[i], y.accounts[i]; a != b {
			return cmp.Or(cmp.Compare(m.share(a), m.share(b)), cmp.Compare(a.grants, b.grants), cmp.Compare(a.name, b.name))
		}
	}
	return 0
}

func (m *master) share(a *account) float64 {
	dominant := 0.0
	for _, q := range a.held {
		dominant = max(dominant, q.Amount.Float()/m.capacity.Get(q.Name).Float())
	}
	return dominant
}
