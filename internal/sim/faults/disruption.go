package faults

import (
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/tasks"
)

// limits are those of a service's rollout, as counts.
type limits struct {
	floor, surge, canaries int
	minHealthy, leaveDelay time.Duration
}

func limitsOf(spec jobs.Spec) limits {
	surge, unavailable, canaries := spec.Rollout.Limits(*spec.Instances)
	return limits{*spec.Instances - unavailable, surge, canaries, time.Duration(*spec.Rollout.MinHealthy), time.Duration(*spec.LeaveDelay)}
}

// limitsInTurn gives the loosest limits that a service had in this turn, in which
// a revert may have followed a stop.
func (r *run) limitsInTurn(job string, changes *records.Changes) limits {
	newest := r.disk.jobs[job].Version
	l := limitsOf(r.disk.spec(job, newest))
	for _, v := range changes.Versions {
		if v.Key.Job == job && v.Key.Version == newest && v.Cause == "revert" && r.disk.added[v.Key] {
			was := limitsOf(r.disk.spec(job, newest-1))
			l = limits{min(l.floor, was.floor), max(l.surge, was.surge), l.canaries, min(l.minHealthy, was.minHealthy), min(l.leaveDelay, was.leaveDelay)}
		}
	}
	return l
}

// checkDisruption checks what the scheduler has done to a service's task that served.
func (r *run) checkDisruption(before, t *records.Task, changes *records.Changes) {
	stopped, chosen := t.Stop != "", stateOf(before) == tasks.Running && stateOf(t) == tasks.Cleaning
	_, lapsed := r.hearsay.lapsed[t.ID]
	if !stopped && !chosen || lapsed || !r.hearsay.tasks[t.ID].healthy() || !healthy(t) {
		return
	}
	l, all := r.limitsInTurn(t.Job, changes), r.disk.tasksOf(t.Job)
	if !stopped {
		r.checkSurge(t, all, l)
		return
	}
	r.witness.leaving[t.ID] = r.elapsed() + l.leaveDelay
	available := map[uint32]bool{}
	for _, other := range all {
		// The scheduler hears of several tasks in a turn, so one that counted may be stopped by now.
		if _, lapsed := r.hearsay.lapsed[other.ID]; (other.Stop == "" || lapsed) && r.proven(other, l.minHealthy) {
			available[other.Instance] = true
		}
	}
	cause := t.Stop
	if preempted(t) {
		cause = "preempted"
	}
	// A pause holds back only a rollout.
	forced := preempted(t) || strings.Contains(t.Stop, "drained") || shuffled(t)
	if shuffled(t) {
		r.checkRelieved(t, all, l.minHealthy)
	}
	switch {
	case strings.Contains(t.Stop, "has another"):
		r.saw("a healthy duplicate is stopped")
		if !slices.ContainsFunc(all, func(other *records.Task) bool {
			return other.Instance == t.Instance && other != t && r.proven(other, 0)
		}) {
			r.violated(10, "task %s is stopped (%s), and no other serves its instance", t.ID, t.Stop)
		}
	case !forced && !strings.Contains(t.Stop, "replaced"):
	case available[t.Instance]:
		r.saw("a task is stopped after its replacement: " + cause)
	case len(available) >= l.floor:
		r.saw("a task is stopped before its replacement: " + cause)
		if !forced && stateOf(before) == tasks.Running && r.user.paused[t.Job] {
			r.violated(10, "task %s is stopped (%s), though its job is paused", t.ID, t.Stop)
		}
	default:
		r.violated(10, "task %s is stopped (%s), which leaves %d instances healthy and not %d", t.ID, t.Stop, len(available), l.floor)
	}
}

// checkSurge checks that a task may be chosen to get a replacement beside it.
func (r *run) checkSurge(t *records.Task, all []*records.Task, l limits) {
	extra := 0
	for _, other := range all {
		replaced := other.Released && other.Started != 0 && stateOf(other).Live() && r.witness.killed[other.ID] && !r.disk.changed[other.Seq]
		if replaced || stateOf(other) == tasks.Cleaning && other.Stop == "" {
			extra++
		}
	}
	if extra > l.surge {
		r.violated(10, "task %s is to get a replacement, which makes %d extra tasks and not %d", t.ID, extra, l.surge)
	}
	if extra > 1 {
		r.saw("several tasks are replaced at once")
	}
	if r.disk.agents[t.AgentID].Drain == nil && r.user.paused[t.Job] {
		r.violated(10, "task %s is to be replaced, though its job is paused", t.ID)
	}
}

// checkLaunch checks that a service may have a new task.
func (r *run) checkLaunch(t *records.Task) {
	gate, gated := r.gates[t.Job]
	canaries := map[uint32]bool{}
	for _, other := range r.disk.tasksOf(t.Job) {
		if other.Instance == t.Instance && other != t && !other.Released && stateOf(other) != tasks.Cleaning {
			r.violated(10, "task %s starts beside %s, which has not had its turn", t.ID, other.ID)
		}
		if other.Fingerprint == gate.fingerprint && other.Seq > gate.after && other.Stop == "" && !other.Released {
			canaries[other.Instance] = true
		}
	}
	switch {
	case !gated:
	case t.Fingerprint != gate.fingerprint:
		r.saw("the stable version is launched while canaries wait")
	case len(canaries) > gate.limit:
		r.violated(10, "task %s makes %d canaries, and %d are allowed before a promote", t.ID, len(canaries), gate.limit)
	default:
		r.saw("a canary is launched")
	}
}

// gate is an untried version that only so many instances may have until it is promoted.
type gate struct {
	fingerprint uint64
	// after is the newest task from before it.
	after uint64
	limit int
}

// followVersion works out from a service's new version whether that needs a promote.
func (r *run) followVersion(v records.Version, lastSeq uint64) {
	d, name := r.disk, v.Key.Job
	previous, stable := d.version(name, v.Key.Version-1), d.version(name, d.jobs[name].Stable)
	g, gated := r.gates[name]
	canaries := limitsOf(d.spec(name, v.Key.Version)).canaries
	outdated := slices.ContainsFunc(d.tasksOf(name), func(t *records.Task) bool {
		return t.Fingerprint != v.Fingerprint && t.Seq <= lastSeq && (stateOf(t).Live() || !t.Released)
	})
	switch same := previous.Fingerprint == v.Fingerprint; {
	case canaries == 0 || !outdated || stable.Spec == nil || stable.Fingerprint == v.Fingerprint:
		delete(r.gates, name)
	case same && gated:
		r.gates[name] = gate{g.fingerprint, g.after, max(g.limit, canaries)}
	case !same && (v.Cause == "apply" || v.Cause == "restart" && gated):
		r.gates[name] = gate{v.Fingerprint, lastSeq, canaries}
	default:
		delete(r.gates, name)
	}
}

// checkLeaveDelay checks a KILL of a task that load balancers may still be sending to.
func (r *run) checkLeaveDelay(t *records.Task) {
	due, leaving := r.witness.leaving[t.ID]
	if delete(r.witness.leaving, t.ID); leaving && r.elapsed() < due && healthy(t) {
		r.violated(10, "task %s is killed %s before its leave_delay is over", t.ID, due-r.elapsed())
	}
}

// resumeLeaving follows a start, when only the present leave_delay of tasks that are still healthy is known.
func (r *run) resumeLeaving() {
	for id, due := range r.witness.leaving {
		t := r.disk.task(id)
		if t == nil || !healthy(t) || !slices.Contains(r.disk.tasksOf(t.Job), t) {
			delete(r.witness.leaving, id)
			continue
		}
		r.witness.leaving[id] = min(due, r.elapsed()+time.Duration(*r.disk.newest(t.Job).LeaveDelay))
	}
}
