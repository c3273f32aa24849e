package faults

import (
	"cmp"
	"slices"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/sim/world"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// This file checks that, long after the last fault, whatever has not ended cannot.

func (r *run) checkSettled() {
	core, waiting := r.world.Core(), map[string]bool{}
	if unknown := core.Status().UnknownTasks; len(unknown) > 0 {
		r.violated(15, "Tender has lost track of %v", unknown)
	}
	for _, job := range core.Jobs("", all) {
		live := core.Tasks(job.Name, 0, all, true)
		why := must(core.Why(job.Name, r.world.Time()))
		if job.Pending > 0 && len(why.Reasons) == 0 {
			r.violated(16, "job %s waits, and does not say why", job.Name)
		}
		var specs []jobs.Spec
		if job.Spec.Kind == jobs.Service {
			specs = r.checkServiceSettled(job, live, why)
		} else {
			specs = r.checkBatchSettled(job, live)
		}
		for _, spec := range specs {
			waiting[r.roleOf(spec)] = true
		}
	}
	for _, v := range core.Volumes("") {
		waiting[v.Role] = waiting[v.Role] || v.State == "destroying"
	}
	for _, role := range r.roles {
		if r.world.Suppressed(role) == waiting[role] {
			r.violated(4, "work waits for role %s: %t; its offers are suppressed: %t", role, waiting[role], waiting[role])
		}
	}
	r.checkDrainsSettled()
	r.checkVolumesSettled()
}

func (r *run) roleOf(spec jobs.Spec) string { return cmp.Or(spec.Role, r.roles[0]) }

// checkBatchSettled gives the spec that waits for an offer, if any does.
func (r *run) checkBatchSettled(job scheduler.JobView, live []tasks.Task) []jobs.Spec {
	settled := slices.Contains([]string{"idle", "succeeded", "failed", "cancelled"}, job.State)
	switch {
	case len(live) > 0:
		r.violated(14, "job %s still has task %s", job.Name, live[0].ID)
	case job.Paused:
	case settled && !slices.ContainsFunc(runsOf(r.disk.jobs[job.Name]), open) && job.Pending == 0:
		r.checkPipelineSettled(job)
	case settled || job.Pending == 0:
		r.violated(16, "job %s is %s with %d instances pending", job.Name, job.State, job.Pending)
	default:
		spec := *r.disk.active(job.Name)
		r.checkFitsNowhere(spec, live)
		return []jobs.Spec{spec}
	}
	return nil
}

// checkServiceSettled gives the spec of each instance that waits for an offer.
func (r *run) checkServiceSettled(job scheduler.JobView, live []tasks.Task, why scheduler.Why) (waiting []jobs.Spec) {
	record, l := r.disk.jobs[job.Name], limitsOf(job.Spec)
	if record.Shuffle != nil {
		r.violated(16, "the move of task %d of job %s has not ended", record.Shuffle.Task, job.Name)
	}
	newest, stable := r.disk.version(job.Name, job.Version), r.disk.version(job.Name, record.Stable)
	held := func(instance uint32) bool {
		return r.user.paused[job.Name] || record.CanariesBelow > 0 && instance >= record.CanariesBelow
	}
	// An instance that waits for its volume keeps its place, as far as constraints go.
	var absent []tasks.Task
	specOf := func(instance uint32) jobs.Spec {
		if held(instance) && stable.Spec != nil && stable.Fingerprint != newest.Fingerprint {
			return r.disk.spec(job.Name, record.Stable)
		}
		return job.Spec
	}
	await := func(instance uint32) {
		spec := specOf(instance)
		if v, found := r.disk.volumeOf(job.Name, instance); found && spec.Persistent != nil {
			r.checkCannotReturn(spec, v)
		} else if spec.Persistent != nil {
			r.checkFitsNowhere(spec, slices.Concat(live, absent))
		} else {
			r.checkFitsNowhere(spec, live)
		}
		waiting = append(waiting, spec)
	}

	filled, replacing, outdated := map[uint32]bool{}, 0, 0
	var unplaced []uint32
	for _, t := range live {
		if filled[t.Instance] || !t.Healthy() {
			r.violated(14, "task %s is %s and healthy=%t, or not the only one of its instance", t.ID, t.State(), t.Healthy())
		}
		if filled[t.Instance] = true; t.State() == tasks.Cleaning {
			replacing++
			unplaced = append(unplaced, t.Instance)
		}
	}
	unplaced = append(unplaced, r.emptyInstances(job, filled)...)
	for _, instance := range unplaced {
		if v, found := r.disk.volumeOf(job.Name, instance); found && specOf(instance).Persistent != nil {
			absent = append(absent, tasks.Task{Hostname: v.Hostname})
		}
	}
	for _, instance := range unplaced {
		await(instance)
	}
	if len(live) > *job.Spec.Instances || job.Pending != *job.Spec.Instances-len(live)+replacing {
		r.violated(14, "job %s wants %d instances, and has %d live, %d of them to be replaced, and %d pending", job.Name, *job.Spec.Instances, len(live), replacing, job.Pending)
	}
	draining := false
	for _, t := range live {
		old, drain := t.Fingerprint != newest.Fingerprint, r.drainOf(t.AgentID)
		if old {
			outdated++
		}
		draining = draining || drain != nil
		overdue := drain != nil && drain.State == "overdue"
		mustMove := overdue || drain != nil && specOf(t.Instance).Persistent == nil
		switch mustGo := mustMove || old && !held(t.Instance); {
		case !mustGo && t.State() == tasks.Cleaning:
			r.violated(16, "task %s is still to be replaced, for no reason", t.ID)
		case !mustGo:
		case t.State() != tasks.Cleaning && replacing < l.surge && job.Spec.Persistent == nil,
			len(live) > l.floor && (!mustMove || overdue || l.surge == 0 && t.State() != tasks.Cleaning):
			r.violated(16, "task %s must go and stays, though %d of its job are healthy, %d being replaced, and the limits are %+v", t.ID, len(live), replacing, l)
		default:
			r.saw("a task that must go is blocked in the calm")
		}
	}
	r.checkRolloutSettled(job, outdated, draining, why)
	return waiting
}

// emptyInstances gives the numbers of a service's instances without a live task:
// those that the store knows of, those with a volume, and then the lowest.
func (r *run) emptyInstances(job scheduler.JobView, filled map[uint32]bool) (empty []uint32) {
	add := func(n uint32) {
		if !filled[n] && !slices.Contains(empty, n) && len(filled)+len(empty) < *job.Spec.Instances {
			empty = append(empty, n)
		}
	}
	stored := r.disk.load()
	for _, in := range stored.Instances {
		if in.Key.Job == job.Name {
			add(in.Key.Number)
		}
	}
	for _, t := range r.disk.tasksOf(job.Name) {
		if t.Stop == "" {
			add(t.Instance)
		}
	}
	for n := range uint32(*job.Spec.Instances) {
		add(n)
	}
	return empty
}

func (r *run) checkRolloutSettled(job scheduler.JobView, outdated int, draining bool, why scheduler.Why) {
	says := func(code string) bool {
		return slices.ContainsFunc(why.Reasons, func(reason scheduler.Reason) bool { return reason.Code == code })
	}
	rollout := job.Rollout
	var truthful bool
	switch {
	case outdated == 0 && job.Pending == 0 && !rollout.AwaitsPromotion:
		truthful = rollout.State == "succeeded" && (job.Paused || job.State == "healthy" && (len(why.Reasons) > 0) == draining && says("draining") == draining)
	case job.Paused:
		truthful = says("paused")
	case rollout.AwaitsPromotion:
		r.saw("canaries wait for a promote in the calm")
		truthful = says("awaiting_promotion")
	case rollout.State == "failed":
		truthful = says("rollout_failed") && job.Pending > 0
	default:
		// Any other has passed its deadline.
		truthful = rollout.State == "succeeded" && job.Pending > 0
	}
	if !truthful {
		r.violated(16, "job %s is %s with %d outdated and %d pending, its rollout is %+v, and it says %v", job.Name, job.State, outdated, job.Pending, *rollout, why.Reasons)
	}
}

func (r *run) drainOf(agentID string) *scheduler.DrainView {
	a, _ := r.world.Core().Agent(agentID)
	return a.Drain
}

func (r *run) agentWithID(id string) int {
	for agent := range r.agents {
		if r.world.AgentID(agent) == id {
			return agent
		}
	}
	return -1
}

// near reports whether a maintenance window is open, or opens within a day.
func near(window *protos.Unavailability, now time.Time) bool {
	if window == nil {
		return false
	}
	wait := window.Start.Nanoseconds - now.UnixNano()
	return wait <= int64(24*time.Hour) && (window.Duration == nil || wait+window.Duration.Nanoseconds > 0)
}

// closed reports whether an agent is rightly kept free. One whose window has
// just closed, or is about to be near, may be either.
func (r *run) closed(agent int) bool {
	window, now := r.world.Window(agent), r.world.Time()
	return r.user.drained[r.world.AgentID(agent)] || near(window, now) || near(window, now.Add(-5*time.Minute))
}

func (r *run) checkFitsNowhere(spec jobs.Spec, live []tasks.Task) {
	request := spec.Request()
	if p := spec.Persistent; p != nil {
		request.Scalars, request.Role = request.Scalars.Add(offers.QuantitiesOf(map[string]float64{"disk": p.Size})), ""
	}
	free := make([]offers.Resources, len(r.agents))
	for agent, a := range r.agents {
		if has := r.world.Free(agent).For(r.roleOf(spec)); world.Offerable(has) && !r.closed(agent) && r.partitionOf[a.Hostname] == spec.Partition && !r.heldAgainst(spec.Name, agent) {
			free[agent] = has
		}
	}
	if hosts, fits := r.seats(spec, request, live, free, 0, together(spec)); fits && !r.limited(spec) {
		r.violated(14, "job %s waits, though it fits on %v, and the agents have %v", spec.Name, hosts, free)
	} else if spec.Gang {
		r.saw("a gang waits in the calm")
	}
}

// checkCannotReturn checks an instance that waits for its volume's agent.
func (r *run) checkCannotReturn(spec jobs.Spec, v records.Volume) {
	r.saw("an instance waits for its volume in the calm")
	agent := r.homeOf(v)
	if agent < 0 || r.closed(agent) || r.partitionOf[v.Hostname] != spec.Partition {
		return
	}
	free, request := r.world.Free(agent).For(v.Role), spec.Request()
	if r.agentOfVolume(v.ID) < 0 {
		request.Scalars, request.Role = request.Scalars.Add(offers.Quantities{{Name: "disk", Amount: offers.Amount(v.Amount)}}), ""
	}
	for _, resource := range free.Proto("") {
		if n := len(resource.Reservations); n > 0 && resource.Disk == nil && resource.Reservations[n-1].Labels != nil && resource.Reservations[n-1].Labels.Labels[0].GetValue() == v.ID {
			request.Scalars = request.Scalars.Sub(offers.FromProto([]protos.Resource{resource}).Scalars())
		}
	}
	if _, lacks := free.Match(request); lacks == nil && world.Offerable(free) && !r.limited(spec) {
		r.violated(14, "instance %d of job %s waits, though it fits beside its volume, where %s is free", v.Instance, v.Job, free)
	}
}

// checkDrainsSettled checks what is shown of drains. Whether their tasks could go is checked with each job.
func (r *run) checkDrainsSettled() {
	alive, now := r.world.Alive(), r.world.Time()
	for agent := range r.agents {
		var left []string
		for _, t := range alive {
			if t.Agent == agent {
				left = append(left, t.ID)
			}
		}
		id, window := r.world.AgentID(agent), r.world.Window(agent)
		drain := r.drainOf(id)
		if drain == nil {
			// The user may overrule a window.
			if r.user.drained[id] || len(left) > 0 && near(window, now) && near(window, now.Add(-15*time.Minute)) && !r.witness.undrained[id] {
				r.violated(16, "agent %s is not being drained, and has %v", id, left)
			}
			continue
		}
		if len(left) > 0 && !r.closed(agent) {
			r.violated(16, "agent %s is still being drained, for no reason", id)
		}
		var shown []string
		for _, t := range drain.Left {
			if t.Waits != "" {
				shown = append(shown, t.ID)
			}
		}
		slices.Sort(shown)
		if slices.Sort(left); !slices.Equal(shown, left) || (drain.State == "drained") != (len(left) == 0) {
			r.violated(16, "the drain of agent %s shows %+v, and it has %v", id, *drain, left)
		}
	}
}
