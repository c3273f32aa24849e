package world

import (
	"slices"
	"strconv"

	"github.com/tender/tender/protos"
)

// Maintain sets the maintenance window of an agent's machine, or with nil removes it.
func (w *World) Maintain(agent int, window *protos.Unavailability) {
	a := w.master.agents[agent]
	a.window, a.askAgainAt = window, 0
	w.rescindAll(a)
	w.rescindInverseOffer(a)
	w.allocateSoon(a)
}

// Window gives the maintenance window of an agent's machine, or nil.
func (w *World) Window(agent int) *protos.Unavailability { return w.master.agents[agent].window }

// askBack makes an inverse offer if the framework has something to lose on the
// agent. Suppressing offers does not stop these.
func (w *World) askBack(a *agent) {
	m := &w.master
	if a.window == nil || a.inverseOffer != "" || a.askAgainAt > w.now || a.unoffered.Contains(a.total) {
		return
	}
	m.offerCount++
	a.inverseOffer = "I" + strconv.Itoa(m.offerCount)
	w.emit(&protos.Event{Type: protos.Event_INVERSE_OFFERS, InverseOffers: &protos.Event_InverseOffers{InverseOffers: []protos.InverseOffer{{
		ID: protos.OfferID{Value: a.inverseOffer}, FrameworkID: protos.FrameworkID{Value: frameworkID},
		AgentID: &protos.AgentID{Value: a.id}, Unavailability: *a.window,
	}}}})
}

func (w *World) rescindInverseOffer(a *agent) {
	if a.inverseOffer != "" {
		w.emit(&protos.Event{Type: protos.Event_RESCIND_INVERSE_OFFER, RescindInverseOffer: &protos.Event_RescindInverseOffer{
			InverseOfferID: protos.OfferID{Value: a.inverseOffer},
		}})
		a.inverseOffer = ""
	}
}

// answerInverseOffers takes a yes or a no. Either only puts off the next inverse offer.
func (w *World) answerInverseOffers(ids []protos.OfferID, filters *protos.Filters) {
	for _, a := range w.master.agents {
		if slices.ContainsFunc(ids, func(id protos.OfferID) bool { return id.Value == a.inverseOffer }) {
			a.inverseOffer, a.askAgainAt = "", w.now+refusal(filters)
			w.At(a.askAgainAt, func() { w.allocateSoon(a) })
		}
	}
}
