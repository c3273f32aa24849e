package scheduler

import (
	"slices"
	"time"

	"github.com/tender/tender/protos"
)

// CallID names a call whose answer the core waits for.
type CallID uint64

// Call is a call to the master. Unless its ID is 0, the core must be told
// through Answered what became of it.
type Call struct {
	ID   CallID
	Call *protos.Call
}

// flights are the calls that others must not overtake.
type flights struct {
	last CallID
	byID map[CallID]*flight
	// retries are those whose offers are to be declined again.
	retries heap[*flight]
	// volumes has those that are in each offer, until the master has it back.
	volumes map[string][]*volume
}

// flight is an answer to offers until the master has taken them back, or
// a SUPPRESS or REVIVE until it is answered.
type flight struct {
	id       CallID
	role     *role // nil for offers to a role that Tender does not have
	offerIDs []protos.OfferID
	refuse   time.Duration
	// inverse is whether those are inverse offers.
	inverse  bool
	tasks    []*task
	failures uint32
}

func (c *Core) send(call *protos.Call) { c.sendAs(0, call) }

func (c *Core) sendAs(id CallID, call *protos.Call) {
	call.FrameworkID = &protos.FrameworkID{Value: c.framework.ID}
	c.output.Calls = append(c.output.Calls, Call{id, call})
}

func (c *Core) fly(f *flight, call *protos.Call) {
	c.flights.last++
	f.id = c.flights.last
	c.flights.byID[f.id] = f
	if f.role != nil && f.offerIDs != nil {
		f.role.returning(f.refuse)
	}
	c.sendAs(f.id, call)
}

func filters(refuse time.Duration) *protos.Filters {
	return &protos.Filters{RefuseSeconds: new(refuse.Seconds())}
}

func (f *flight) decline() *protos.Call {
	if f.inverse {
		return &protos.Call{Type: protos.Call_DECLINE_INVERSE_OFFERS, DeclineInverseOffers: &protos.Call_DeclineInverseOffers{
			InverseOfferIDs: f.offerIDs, Filters: filters(f.refuse),
		}}
	}
	return &protos.Call{Type: protos.Call_DECLINE, Decline: &protos.Call_Decline{OfferIDs: f.offerIDs, Filters: filters(f.refuse)}}
}

// Answered says whether the master answered a call with 202. Anything else,
// a timeout too, leaves open whether the call has arrived or still will.
func (c *Core) Answered(id CallID, accepted bool, now time.Time) {
	c.advance(now)
	f := c.flights.byID[id]
	switch {
	case f == nil:
	case f.offerIDs == nil:
		delete(c.flights.byID, id)
		f.role.answered(accepted)
	case accepted:
		c.land(f)
	default:
		// An ACCEPT is never sent again. Declining its offers fences it: once that is
		// answered, it either has arrived or can no longer succeed.
		if f.failures++; f.tasks != nil {
			f.refuse = 0
		}
		c.flights.retries.push(byTime(c.now.after(backoff(f.failures, 100*time.Millisecond, 5*time.Second))), f)
	}
}

func (c *Core) land(f *flight) {
	delete(c.flights.byID, f.id)
	if f.role != nil {
		f.role.unanswered--
	}
	for _, id := range f.offerIDs {
		c.offerGone(id.Value)
	}
	for _, t := range slices.DeleteFunc(f.tasks, func(t *task) bool { return !t.launching }) {
		t.launching = false
		if f.failures > 0 {
			c.distrust(t)
		}
		c.review(t)
	}
}

func (c *Core) retryFlights() moment {
	for retries := &c.flights.retries; len(*retries) > 0; {
		if at := moment((*retries)[0].rank.age); at > c.now {
			return at
		}
		f := retries.pop()
		c.sendAs(f.id, f.decline())
	}
	return never
}
