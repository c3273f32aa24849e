package faults

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/protos"
)

// Sabotage is a fault of the scheduler itself.
type Sabotage int

// The kinds of sabotage.
const (
	None Sabotage = iota
	AcknowledgeBeforeCommit
	AcceptBeforeCommit
	KillOnlyOnce
	KillNotStored
	IgnoreMinHealthy
	IgnoreHealthCheck
	IgnoreMaxUnavailable
	IgnoreMaxSurge
	IgnoreCanary
	IgnoreLeaveDelay
	IgnoreMaintenance
	NeverRollOut
	DrainNotStored
	PauseNotStored
	VolumeNotStored
	DestroyUnasked
	EventSkipped
	QueuesNotStored
	IgnoreMaximum
	IgnoreMaxRunningJobs
	ChargeLost
	OffersNotDeclined
)

// sabotageTree gives the core a tree without some of the user's limits.
func (r *run) sabotageTree(tree *queues.Tree) *queues.Tree {
	specs := slices.Clone(tree.Specs)
	for i := range specs {
		switch r.Sabotage {
		case IgnoreMaximum:
			specs[i].Max = nil
		case IgnoreMaxRunningJobs:
			specs[i].MaxRunningJobs = nil
		default:
			return tree
		}
	}
	return must(queues.Build(specs))
}

// sabotageSpec gives the core other settings than the user's, which travel in a
// label and take their place again on the way to the disk.
func (r *run) sabotageSpec(spec jobs.Spec) jobs.Spec {
	if spec.Rollout == nil || r.Sabotage == None {
		return spec
	}
	rollout, changed := *spec.Rollout, spec
	switch r.Sabotage {
	case IgnoreMinHealthy:
		rollout.MinHealthy = new(jobs.Duration(0))
	case IgnoreMaxUnavailable:
		rollout.MaxUnavailable = &jobs.Count{N: rollout.MaxUnavailable.N + 1}
	case IgnoreMaxSurge:
		if spec.Persistent == nil {
			rollout.MaxSurge = &jobs.Count{N: rollout.MaxSurge.N + 1}
		}
	case IgnoreCanary:
		rollout.Canary = &jobs.Count{}
	case IgnoreLeaveDelay:
		changed.LeaveDelay = new(jobs.Duration(0))
	case NeverRollOut:
		rollout.MinHealthy, rollout.Deadline = new(jobs.Duration(1000*time.Hour)), new(jobs.Duration(2000*time.Hour))
	default:
		return spec
	}
	changed.Rollout, changed.Labels = &rollout, map[string]string{"meant": string(must(json.Marshal(jobs.Spec{Rollout: spec.Rollout, LeaveDelay: spec.LeaveDelay})))}
	return changed
}

func restoreSpec(data []byte) []byte {
	var spec, meant jobs.Spec
	if json.Unmarshal(data, &spec) != nil || json.Unmarshal([]byte(spec.Labels["meant"]), &meant) != nil {
		return data
	}
	spec.Rollout, spec.LeaveDelay, spec.Labels = meant.Rollout, meant.LeaveDelay, nil
	return must(json.Marshal(spec))
}

// sabotageEvent changes an event after the checks have seen it, and before the core does.
func (r *run) sabotageEvent(event *protos.Event) {
	switch {
	case r.Sabotage == IgnoreHealthCheck && event.Update != nil:
		event.Update.Status.Healthy = new(true)
	case r.Sabotage == IgnoreMaintenance && event.Offers != nil:
		offers := append([]protos.Offer(nil), event.Offers.Offers...)
		for i := range offers {
			offers[i].Unavailability = nil
		}
		event.Offers.Offers = offers
	case r.Sabotage == DestroyUnasked && event.Update != nil:
		for _, v := range r.world.Core().Volumes("") {
			_ = r.world.Core().DestroyVolume(v.Job, v.Instance, false, "tender", r.world.Time()) // it refuses one that is in use
		}
	}
}

func (r *run) sabotageChanges(changes *protos.Changes) {
	switch r.Sabotage {
	case None:
	case KillNotStored:
		for _, t := range changes.Tasks {
			t.Stop = ""
		}
	case DrainNotStored:
		for i := range changes.Agents {
			changes.Agents[i].Drain = nil
		}
	case PauseNotStored:
		for i := range changes.Jobs {
			changes.Jobs[i].Paused = false
		}
	case VolumeNotStored:
		for _, v := range changes.Volumes {
			if v.State == "ready" {
				changes.Volumes, changes.RemovedVolumes = nil, append(changes.RemovedVolumes, v.ID)
			}
		}
	case QueuesNotStored:
		if r.disk.queues != nil {
			changes.Queues = nil
		}
	case ChargeLost:
		if len(changes.Charges) > 1 {
			changes.Charges = changes.Charges[1:]
		}
	case EventSkipped:
		if len(changes.Events) > 1 {
			changes.Events = changes.Events[1:]
		}
	default:
		for i := range changes.Versions {
			changes.Versions[i].Spec = restoreSpec(changes.Versions[i].Spec)
		}
	}
}

// sabotage gives the calls that are left to send after the commit.
func (r *run) sabotage(out *scheduler.Output) []scheduler.Call {
	if out.Changes != nil {
		r.sabotageChanges(out.Changes)
	}
	var later []scheduler.Call
	for _, call := range out.Calls {
		switch kind := call.Call.Type; {
		case r.Sabotage == AcknowledgeBeforeCommit && kind == protos.Call_ACKNOWLEDGE, r.Sabotage == AcceptBeforeCommit && kind == protos.Call_ACCEPT:
			r.send(call)
		case r.Sabotage == KillOnlyOnce && kind == protos.Call_KILL && r.witness.killed[call.Call.Kill.TaskID.Value]:
		case r.Sabotage == OffersNotDeclined && kind == protos.Call_DECLINE:
		default:
			later = append(later, call)
		}
	}
	return later
}
