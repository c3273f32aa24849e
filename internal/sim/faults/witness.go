package faults

import (
	"bytes"
	"strings"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/sim/world"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// witness remembers what went over the wire, to check each call and commit against.
type witness struct {
	// These have task IDs, for all time.
	accepted, killed, ended, endedByMesos map[string]bool
	succeeded                             map[slot]bool
	updates                               map[updateKey]tasks.State
	// leaving has the earliest time for the first KILL of a task that served.
	leaving map[string]time.Duration
	// undrained has the agents that the user has ever undrained.
	undrained      map[string]bool
	preempted      map[string]bool
	lastPreemption time.Duration
	// held has when each agent was last said to be held.
	held map[string]time.Duration
	// heldFor has the job that it was held for.
	heldFor map[string]string
	// clockSetBack is whether that has happened since the last turn.
	clockSetBack bool

	// These are of the present subscription.
	subscribedAt instant
	current      map[string]bool // tasks that were launched or spoken of
	offers       map[string]*protos.Offer
	kept         map[string]keptOffer
	// outlived has the tasks that an update has called live after their executor had died.
	outlived map[string]bool
	// bereft has when jobs have lost an agent that was held for them.
	bereft map[string]time.Duration
	// askedBack has the agent of each inverse offer.
	askedBack  map[string]string
	unanswered map[scheduler.CallID]*protos.Call
	revived    map[string]time.Time
}

// slot is an instance of one run of one life of a job.
type slot struct {
	job           string
	firstSeq, run uint64
	instance      uint32
}

type updateKey struct{ task, uuid string }

func newWitness() witness {
	w := witness{
		accepted: map[string]bool{}, killed: map[string]bool{}, ended: map[string]bool{}, endedByMesos: map[string]bool{},
		succeeded: map[slot]bool{}, updates: map[updateKey]tasks.State{}, leaving: map[string]time.Duration{}, undrained: map[string]bool{},
		preempted: map[string]bool{}, held: map[string]time.Duration{}, heldFor: map[string]string{},
	}
	w.unsubscribed()
	return w
}

func (w *witness) unsubscribed() {
	w.current, w.offers, w.askedBack = map[string]bool{}, map[string]*protos.Offer{}, map[string]string{}
	w.kept, w.outlived, w.bereft = map[string]keptOffer{}, map[string]bool{}, map[string]time.Duration{}
	w.unanswered, w.revived = map[scheduler.CallID]*protos.Call{}, map[string]time.Time{}
}

// Received notes what the core has been told.
func (r *run) Received(event *protos.Event) {
	w := &r.witness
	switch event.Type {
	case protos.Event_SUBSCRIBED:
		w.subscribedAt = instant{r.world.Now(), r.elapsed()}
		r.trace("< SUBSCRIBED")
	case protos.Event_OFFERS:
		for i := range event.Offers.Offers {
			o := &event.Offers.Offers[i]
			w.offers[o.ID.Value], w.kept[o.ID.Value] = o, keptOffer{o.AgentID.Value, r.world.Now()}
			r.trace("< OFFER %s on %s (%s) for %s", o.ID.Value, o.Hostname, o.AgentID.Value, o.AllocationInfo.GetRole())
		}
	case protos.Event_FAILURE:
		r.trace("< FAILURE of %s", event.Failure.AgentID.Value)
		r.noteFailure(event.Failure.AgentID.Value)
	case protos.Event_RESCIND:
		delete(w.kept, event.Rescind.OfferID.Value)
		r.trace("< RESCIND %s", event.Rescind.OfferID.Value)
	case protos.Event_INVERSE_OFFERS:
		for _, o := range event.InverseOffers.InverseOffers {
			w.askedBack[o.ID.Value] = o.AgentID.Value
			r.trace("< INVERSE OFFER %s on %s", o.ID.Value, o.AgentID.Value)
		}
	case protos.Event_UPDATE:
		status := &event.Update.Status
		id := status.TaskID.Value
		state, _ := tasks.FromMesos(status.State)
		w.current[id], w.endedByMesos[id] = true, w.endedByMesos[id] || state.Ended()
		w.updates[updateKey{id, string(status.UUID)}] = state
		if state.Live() && r.world.LossOf(id) != world.NoLoss {
			w.outlived[id] = true
		}
		r.hear(status, state)
		if _, found := r.meter.ended[id]; !found && state.Ended() && len(status.UUID) > 0 {
			r.meter.ended[id] = int64(status.GetTimestamp() * 1e9)
		}
		if r.trace("< %s %s from %s %v", id, state, status.GetSource(), status.Reason); status.Healthy != nil {
			r.trace("    healthy=%t", *status.Healthy)
		}
	default:
		r.trace("< %s", event.Type)
	}
	r.sabotageEvent(event)
}

// Answered notes an answer. An ACCEPT or DECLINE that failed may still arrive.
func (r *run) Answered(id scheduler.CallID, accepted bool) {
	if call := r.witness.unanswered[id]; accepted || offersOf(call) == nil {
		delete(r.witness.unanswered, id)
	}
}

func offersOf(call *protos.Call) []protos.OfferID {
	return append(call.GetAccept().GetOfferIDs(), call.GetDecline().GetOfferIDs()...)
}

func (w *witness) roleOfCall(call *protos.Call) string {
	if ids := offersOf(call); ids != nil {
		return w.offers[ids[0].Value].AllocationInfo.GetRole()
	}
	return strings.Join(append(call.GetRevive().GetRoles(), call.GetSuppress().GetRoles()...), ",")
}

func stateOf(t *records.Task) tasks.State { return tasks.State(t.History[len(t.History)-1].State) }

// checkCall checks a call as it is sent.
func (r *run) checkCall(sent scheduler.Call) {
	w, call := &r.witness, sent.Call
	switch call.Type {
	case protos.Call_ACCEPT:
		for i := range call.Accept.Operations {
			operation := &call.Accept.Operations[i]
			r.trace("> ACCEPT %v: %s", call.Accept.OfferIDs, operation.Type)
			r.checkOperation(operation)
			for i := range operation.Launch.GetTaskInfos() {
				r.checkTaskInfo(&operation.Launch.TaskInfos[i], w.offers[call.Accept.OfferIDs[0].Value])
			}
		}
	case protos.Call_ACCEPT_INVERSE_OFFERS:
		r.checkGivenBack(call.AcceptInverseOffers.InverseOfferIDs)
	case protos.Call_ACKNOWLEDGE:
		id := call.Acknowledge.TaskID.Value
		state, stored := w.updates[updateKey{id, string(call.Acknowledge.UUID)}], r.disk.task(id)
		if stored != nil && stateOf(stored).Live() && stateOf(stored).CanBecome(state) && stateOf(stored) != tasks.Cleaning && stored.Job != "" {
			r.violated(2, "%s of task %s is acknowledged while the store has %s", state, id, stateOf(stored))
		}
	case protos.Call_KILL:
		id := call.Kill.TaskID.Value
		r.trace("> KILL %s", id)
		if stored := r.disk.task(id); stored != nil && stored.Stop == "" {
			r.violated(9, "task %s is killed, and the store does not remember that", id)
		} else if stored == nil && !w.endedByMesos[id] {
			r.violated(8, "task %s is killed without a record", id)
		} else if stored != nil {
			r.checkLeaveDelay(stored)
		}
		w.killed[id] = true
	case protos.Call_SUPPRESS, protos.Call_REVIVE:
		r.checkWish(call)
	default:
		r.trace("> %s %v%v", call.Type, offersOf(call), call.Reconcile.GetTasks())
	}
	for _, id := range offersOf(call) {
		delete(w.kept, id.Value)
	}
	if sent.ID != 0 {
		w.unanswered[sent.ID] = call
	}
}

func (r *run) checkWish(call *protos.Call) {
	w := &r.witness
	role := w.roleOfCall(call)
	r.trace("> %s %s", call.Type, role)
	for _, earlier := range w.unanswered {
		if w.roleOfCall(earlier) == role {
			r.violated(4, "%s for role %s may overtake a %s", call.Type, role, earlier.Type)
		}
	}
	if call.Type == protos.Call_REVIVE {
		if gap := r.world.Time().Sub(w.revived[role]); gap < time.Second {
			r.violated(4, "two REVIVEs for role %s are %s apart", role, gap)
		}
		w.revived[role] = r.world.Time()
	}
}

func (r *run) checkTaskInfo(info *protos.TaskInfo, offer *protos.Offer) {
	w, id := &r.witness, info.TaskID.Value
	r.trace("    %s", id)
	stored := r.disk.task(id)
	if stored == nil {
		r.violated(2, "task %s is accepted before it is stored", id)
	}
	if w.accepted[id] {
		r.violated(5, "task %s is accepted twice", id)
	}
	w.accepted[id], w.current[id] = true, true
	if near(offer.Unavailability, r.world.Time()) && !w.undrained[offer.AgentID.Value] {
		r.violated(16, "task %s is launched on %s, whose maintenance is near", id, offer.Hostname)
	}
	for _, v := range info.Command.GetEnvironment().GetVariables() {
		if v.Name == "TENDER_GANG_HOSTS" && stored != nil {
			r.checkGangHosts(stored, v.GetValue())
		}
		if v.Secret != nil {
			r.saw("a task gets a secret")
			if !bytes.Equal(v.Secret.Value.Data, r.user.secret) {
				r.failed("secrets", "task %s gets %q, not %q", id, v.Secret.Value.Data, r.user.secret)
			}
		}
	}
}

// checkGivenBack checks that the scheduler says yes to an inverse offer only for an agent that it has left.
func (r *run) checkGivenBack(ids []protos.OfferID) {
	r.trace("> ACCEPT INVERSE OFFERS %v", ids)
	r.saw("an inverse offer is accepted")
	for _, t := range r.disk.tasks {
		// One may have come back later in the turn.
		if t.AgentID == r.witness.askedBack[ids[0].Value] && stateOf(t).Live() && t.Job != "" && !r.disk.changed[t.Seq] {
			r.violated(16, "inverse offer %s is accepted while task %s is there", ids[0].Value, t.ID)
		}
	}
}
