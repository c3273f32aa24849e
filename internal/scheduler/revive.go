package scheduler

import (
	"cmp"
	"time"

	"github.com/tender/tender/protos"
)

const (
	// refuseUseless is how long the master keeps back what Tender could not use. It
	// offers the agent sooner if more becomes free there, or after a REVIVE.
	refuseUseless = 2 * time.Minute
	// wishSpacing is the least time between two REVIVEs, or two SUPPRESSes, of a role.
	wishSpacing = time.Second
	// While work waits, REVIVE is repeated in case one was lost or overtaken.
	firstReviveRepeat = 5 * time.Second
	lastReviveRepeat  = time.Minute
	// wishPatience is how long either waits for a gap between other calls before one is made.
	wishPatience = 5 * time.Second
)

// wish is what the master has been told about a role's appetite for offers. The
// zero value is that of a new subscription: offers flow, and nothing is filtered.
type wish struct {
	// suppressed is whether the master is believed to send no offers, and hindered
	// whether it may be keeping some back.
	suppressed, hindered bool
	// fresh is whether work waits that could use offers which were given back.
	fresh                bool
	inFlight             bool
	revives              uint32 // since the work was fresh
	reviveAt, suppressAt moment // the earliest for the next
	repeatAt             moment

	// unanswered counts the ACCEPTs and DECLINEs under way. A SUPPRESS or REVIVE
	// waits for them, as a filter that arrived after a REVIVE would outlive it.
	unanswered int
	// overdueAt is set while one waits.
	overdueAt moment
}

func (w *wish) returning(refuse time.Duration) {
	w.unanswered++
	w.hindered = w.hindered || refuse > 0
}

func (w *wish) answered(accepted bool) {
	w.inFlight = false
	if !accepted {
		// Either may be true now, so whichever is wanted is sent again.
		w.suppressed, w.hindered, w.fresh = false, true, true
	}
}

// makingWay reports whether placing must pause so that an overdue SUPPRESS or
// REVIVE can go. On a busy cluster some ACCEPT is always under way.
func (c *Core) makingWay() bool {
	for _, r := range c.roles {
		if r.overdueAt != 0 && r.overdueAt <= c.now {
			if c.askFor(r); r.overdueAt != 0 {
				return true
			}
		}
	}
	return false
}

// askForOffers suppresses the roles without waiting work, and revives the others.
func (c *Core) askForOffers() moment {
	wake := never
	for _, r := range c.roles {
		wake = min(wake, c.askFor(r))
	}
	return wake
}

func (c *Core) askFor(r *role) moment {
	if r.inFlight {
		return never
	}
	if r.waiting > 0 && r.fresh && !r.hindered {
		// The master is offering all that it has.
		r.fresh, r.revives, r.repeatAt = false, 0, c.now.after(firstReviveRepeat)
	}
	at := max(r.reviveAt, r.repeatAt)
	switch {
	case r.waiting == 0 && r.suppressed:
		at = never
	case r.waiting == 0:
		at = r.suppressAt
	case r.fresh || r.suppressed:
		at = r.reviveAt
	}
	if at > c.now {
		r.overdueAt = 0
		return at
	}
	if r.unanswered > 0 {
		r.overdueAt = cmp.Or(r.overdueAt, c.now.after(wishPatience))
		return never
	}
	r.overdueAt, r.inFlight = 0, true
	if r.waiting == 0 {
		r.suppressed, r.hindered, r.suppressAt = true, true, c.now.after(wishSpacing)
		c.fly(&flight{role: r}, &protos.Call{Type: protos.Call_SUPPRESS, Suppress: &protos.Call_Suppress{Roles: []string{r.name}}})
		return never
	}
	if r.revives++; r.fresh {
		r.revives = 1
	}
	r.suppressed, r.hindered, r.fresh = false, false, false
	r.reviveAt, r.repeatAt = c.now.after(wishSpacing), c.now.after(backoff(r.revives, firstReviveRepeat, lastReviveRepeat))
	c.fly(&flight{role: r}, &protos.Call{Type: protos.Call_REVIVE, Revive: &protos.Call_Revive{Roles: []string{r.name}}})
	return never
}
