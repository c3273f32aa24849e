package localcluster

import (
	"math"
	"time"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

const (
	// shortestFilter is Mesos's allocation interval, below which it lets no filter last.
	shortestFilter = time.Second
	longestFilter  = 365 * 24 * time.Hour
)

// filter keeps an agent from being offered to a claim with no more than was refused.
type filter struct {
	refused offers.Resources
	expiry  *time.Timer
}

func refusalTime(filters *protos.Filters) time.Duration {
	switch s := filters.GetRefuseSeconds(); {
	case s < 0 || math.IsNaN(s):
		return seconds(protos.Default_Filters_RefuseSeconds)
	case s == 0:
		return 0
	default:
		return max(shortestFilter, seconds(min(s, longestFilter.Seconds())))
	}
}

func (m *master) addFilter(c *claim, a *agent, refused offers.Resources, filters *protos.Filters) {
	d := refusalTime(filters)
	if d == 0 || refused.IsZero() {
		return
	}
	if c.filters == nil {
		c.filters = map[*agent]set[*filter]{}
	}
	if c.filters[a] == nil {
		c.filters[a] = set[*filter]{}
	}
	f := &filter{refused: refused}
	c.filters[a].add(f)
	f.expiry = m.after(d, func() {
		if delete(c.filters[a], f); len(c.filters[a]) == 0 {
			delete(c.filters, a)
		}
		m.markChanged(a)
	})
}

func (c *claim) filtered(a *agent, resources offers.Resources) bool {
	for f := range c.filters[a] {
		if f.refused.Contains(resources) {
			return true
		}
	}
	return false
}

func (c *claim) clearFilters() {
	for _, filters := range c.filters {
		for f := range filters {
			f.expiry.Stop()
		}
	}
	c.filters = nil
}

// claimsNamed is all of the framework's if roles is empty. Mesos drops the whole
// call if one role is not the framework's.
func (m *master) claimsNamed(f *framework, roles []string) []*claim {
	if len(roles) == 0 {
		roles = rolesOf(f.info)
	}
	var claims []*claim
	for _, role := range roles {
		c := f.claims[role]
		if c == nil || !c.subscribed {
			m.log.Warn("dropping a call for a role that the framework is not subscribed to", "framework", f.id, "role", role)
			return nil
		}
		claims = append(claims, c)
	}
	return claims
}

func (m *master) suppress(f *framework, roles []string) {
	for _, c := range m.claimsNamed(f, roles) {
		c.suppressed = true
	}
}

func (m *master) revive(f *framework, roles []string) {
	for _, c := range m.claimsNamed(f, roles) {
		// A claim that was not suppressed has been offered all but what it filtered.
		m.allChanged = m.allChanged || c.suppressed
		for a := range c.filters {
			m.markChanged(a)
		}
		c.suppressed = false
		c.clearFilters()
		for o := range f.inverseOffers {
			if o.refused != nil {
				m.dropInverseOffer(o)
			}
		}
		nudge(m.wake)
	}
}
