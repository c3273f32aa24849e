package faults

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/usage"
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
	RetryTooOften
	NeverRetry
	IgnoreAtMostOnce
	IgnoreParallelism
	IgnoreTimeout
	IgnoreOverlap
	IgnoreMaxLateness
	IgnoreTimezone
	IgnoreGang
	DueTimeNotStored
	MissedNotStored
	KeyNotStored
	RerunEverything
	FollowedNotStored
	OriginsNotStored
	SuccessNotStored
	DryRunMoves
	IgnoreShuffleAge
	IgnoreShuffleKey
	OverloadHidden
	IgnoreLossReason
	IgnoreLostAgent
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
	changed := spec
	switch {
	case r.Sabotage == None:
		return spec
	case spec.Kind == jobs.Service:
		changed.Rollout = new(*spec.Rollout)
		r.sabotageService(&changed)
	default:
		r.sabotageBatch(&changed)
	}
	if !changed.Equal(spec) {
		changed.Labels = map[string]string{"meant": string(must(json.Marshal(spec)))}
	}
	return changed
}

func (r *run) sabotageService(spec *jobs.Spec) {
	switch rollout := spec.Rollout; r.Sabotage {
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
		spec.LeaveDelay = new(jobs.Duration(0))
	case NeverRollOut:
		rollout.MinHealthy, rollout.Deadline = new(jobs.Duration(1000*time.Hour)), new(jobs.Duration(2000*time.Hour))
	case IgnoreShuffleKey:
		spec.Shuffle = nil
	}
}

func (r *run) sabotageBatch(spec *jobs.Spec) {
	switch r.Sabotage {
	case RetryTooOften:
		spec.Retries++
	case NeverRetry:
		spec.Retries = 0
	case IgnoreAtMostOnce:
		spec.AtMostOnce = false
	case IgnoreParallelism:
		spec.Parallelism = 0
	case IgnoreTimeout:
		spec.Timeout = 0
	case IgnoreOverlap:
		spec.Overlap = jobs.OverlapAllow
	case IgnoreMaxLateness:
		spec.MaxLateness = 0
	case IgnoreTimezone:
		spec.Timezone = ""
	case IgnoreGang:
		spec.Gang = false
	}
}

func restoreSpec(data []byte) []byte {
	var spec, meant jobs.Spec
	if json.Unmarshal(data, &spec) != nil || json.Unmarshal([]byte(spec.Labels["meant"]), &meant) != nil {
		return data
	}
	meant.Instances = spec.Instances // which a scale may have changed since
	return must(json.Marshal(meant))
}

func (r *run) sabotageRequest(request scheduler.RunRequest) scheduler.RunRequest {
	if r.Sabotage == RerunEverything && request.Rerun != nil {
		earlier := *request.Rerun
		earlier.Failures, request.Rerun = []records.Failure{{Last: earlier.Instances - 1}}, &earlier
		earlier.Next = earlier.Instances
	}
	return request
}

func (r *run) sabotageUsage(config scheduler.UsageConfig) scheduler.UsageConfig {
	switch r.Sabotage {
	case DryRunMoves:
		config.Shuffle = scheduler.ShuffleOn
	case IgnoreShuffleAge:
		config.ShuffleAge = time.Second
	}
	return config
}

func (r *run) sabotageReport(agent int, report usage.Report) usage.Report {
	if r.Sabotage == OverloadHidden && agent > 0 {
		report.System.Load1, report.OthersMemBytes = usage.Of(0), usage.Of(0)
	}
	return report
}

// sabotageJob changes a record without touching the lists that it shares with the core.
func (r *run) sabotageJob(j *records.Job) {
	switch r.Sabotage {
	case PauseNotStored:
		j.Paused = false
	case DueTimeNotStored:
		j.ScheduledUntil = j.Created
	case KeyNotStored:
		j.RunKeys = nil
	case FollowedNotStored:
		j.Followed = slices.Clone(j.Followed)
		for i := range j.Followed {
			j.Followed[i].Success = 0
		}
	case OriginsNotStored:
		j.Successes = slices.Clone(j.Successes)
		for i := range j.Successes {
			j.Successes[i].Origins = nil
		}
	case SuccessNotStored:
		j.Successes = nil
	}
}

// sabotageEvent changes an event after the checks have seen it, and before the core does.
func (r *run) sabotageEvent(event *protos.Event) {
	switch {
	case r.Sabotage == IgnoreHealthCheck && event.Update != nil:
		event.Update.Status.Healthy = new(true)
	case r.Sabotage == IgnoreLossReason && event.Update != nil && event.Update.Status.GetReason() == protos.REASON_EXECUTOR_TERMINATED:
		event.Update.Status.Reason = nil
	case r.Sabotage == IgnoreLostAgent:
		event.Failure = nil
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

func (r *run) sabotageChanges(changes *records.Changes) {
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
	case MissedNotStored:
		changes.EndedRuns = slices.DeleteFunc(changes.EndedRuns, func(run records.Run) bool { return run.State == "missed" })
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
		for i := range changes.Jobs {
			r.sabotageJob(&changes.Jobs[i])
		}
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
