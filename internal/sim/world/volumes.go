package world

import (
	"slices"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

// convert applies an operation other than LAUNCH to what is left of the accepted
// offers. It gives false if Mesos drops the operation, which it does in silence.
func (w *World) convert(a *agent, operation *protos.Offer_Operation, left *offers.Resources) bool {
	var from, to []protos.Resource
	switch operation.Type {
	case protos.Offer_Operation_RESERVE:
		to = operation.Reserve.Resources
		from = edited(to, popReservation)
	case protos.Offer_Operation_UNRESERVE:
		from = operation.Unreserve.Resources
		to = edited(from, popReservation)
	case protos.Offer_Operation_CREATE:
		to = operation.Create.Volumes
		if slices.Contains(volumesIn(a.total.Proto("")), volumesIn(to)[0]) {
			return false
		}
		from = edited(to, dropVolume)
	case protos.Offer_Operation_DESTROY:
		from = operation.Destroy.Volumes
		to = edited(from, dropVolume)
	default:
		w.violated("invariant 3: an operation of type %s", operation.Type)
	}
	consumed, converted := offers.FromProto(from), offers.FromProto(to)
	if consumed.IsZero() || !left.Contains(consumed) {
		w.violated("invariant 3: a %s takes %s from %s", operation.Type, consumed, left)
		return false
	}
	*left, a.total = left.Sub(consumed).Add(converted), a.total.Sub(consumed).Add(converted)
	if !a.cutOff {
		a.checkpointed = a.total
	}
	return true
}

func edited(list []protos.Resource, edit func(*protos.Resource)) []protos.Resource {
	list = slices.Clone(list)
	for i := range list {
		edit(&list[i])
	}
	return list
}

func popReservation(r *protos.Resource) { r.Reservations = r.Reservations[:len(r.Reservations)-1] }

func dropVolume(r *protos.Resource) { r.Disk = nil }

func volumesIn(list []protos.Resource) (ids []string) {
	for i := range list {
		if p := list[i].Disk.GetPersistence(); p != nil {
			ids = append(ids, p.ID)
		}
	}
	return ids
}

// mount gives a task the volume that it asks for, if any.
func (w *World) mount(t *task, info *protos.TaskInfo) {
	for _, t.Volume = range volumesIn(info.Resources) {
		for _, other := range t.agent.tasks {
			if other.Volume == t.Volume && !other.ended() && !other.lost {
				w.violated("volumes: tasks %s and %s both use volume %s", other.ID, t.ID, t.Volume)
			}
		}
	}
}

// undoLostOperations has the master take a returning agent's word on its
// resources, in place of what it had applied while the agent could not hear.
func (w *World) undoLostOperations(a *agent) {
	if a.total.Contains(a.checkpointed) {
		return
	}
	w.rescindAll(a)
	for _, t := range a.tasks {
		if t.lost {
			w.free(t)
		}
	}
	// Only the differences, as ports do not add up.
	a.unoffered, a.total = a.unoffered.Add(a.checkpointed.Sub(a.total)).Sub(a.total.Sub(a.checkpointed)), a.checkpointed
}

// Volumes gives the IDs of the persistent volumes on an agent.
func (w *World) Volumes(agent int) []string {
	return volumesIn(w.master.agents[agent].checkpointed.Proto(""))
}
