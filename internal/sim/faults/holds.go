package faults

import (
	"strings"
	"time"

	"github.com/tender/tender/internal/records"
)

// This file checks held agents and preemption.

const (
	// longestHold is how long the scheduler may hold an agent for a task.
	longestHold = 15 * time.Minute
	// offerPatience covers an offer's wait for slow calls to be answered.
	offerPatience = 2 * time.Minute
	// quietEnd is the end of the calm, in which nothing may be preempted.
	quietEnd = 10 * time.Minute
)

// keptOffer is one that no call has named yet.
type keptOffer struct {
	agentID string
	since   time.Duration
}

// mayBeHeld reports whether the scheduler has announced a hold of an agent that may still last.
func (r *run) mayBeHeld(agentID string) bool {
	since, found := r.witness.held[agentID]
	return found && r.world.Now() <= since+longestHold+time.Second
}

func (r *run) reservesAny() bool {
	core := r.world.Core()
	for _, p := range core.Partitions() {
		if core.Queues(p.Name)[0].ReservedTasks > 0 {
			return true
		}
	}
	return false
}

// checkKeptOffers follows a turn.
func (r *run) checkKeptOffers() {
	w, now := &r.witness, r.world.Now()
	if w.clockSetBack {
		// The scheduler has lost the time since its last turn.
		for id := range w.held {
			w.held[id] = now
		}
		w.clockSetBack = false
	}
	for id, o := range w.kept {
		if now-o.since > 5*time.Second && r.mayBeHeld(o.agentID) {
			r.saw("an offer is kept for a hold")
		}
		// The wait for slow calls may begin only when a hold ends.
		if now-o.since > offerPatience/8 && r.mayBeHeld(o.agentID) && r.reservesAny() {
			w.kept[id] = keptOffer{o.agentID, now}
		} else if now-o.since > offerPatience {
			r.violated(4, "offer %s is kept, and its agent is not held, or for too long", id)
		}
	}
}

// offersOfHolds counts the offers that may be kept.
func (r *run) offersOfHolds() (n int) {
	for _, o := range r.witness.kept {
		if r.mayBeHeld(o.agentID) && r.reservesAny() {
			n++
		}
	}
	return n
}

// heldAgainst reports whether an agent is held for another job, and this one says so.
func (r *run) heldAgainst(job string, agent int) bool {
	return r.mayBeHeld(r.world.AgentID(agent)) && r.says(job, "agent_held_for_other")
}

func preempted(t *records.Task) bool { return strings.HasPrefix(t.Stop, "preempted") }

// checkPreemption checks a task that has just been preempted. checkDisruption sees to a service's floor.
func (r *run) checkPreemption(t *records.Task) {
	if t.Run != 0 {
		r.saw("a batch task is preempted")
	}
	r.witness.preempted[t.ID], r.witness.lastPreemption = true, r.world.Now()
	own, entitled := r.disk.active(t.Job).Queue, false
	for job := range r.disk.jobs {
		q := r.user.tree.Find(r.disk.active(job).Queue)
		entitled = entitled || q != nil && q.Name != own && (q.PreemptMin != nil || q.PreemptFair != nil) && strings.Contains(t.Stop, " job "+job+" ")
	}
	if !entitled {
		r.failed("preemption", "task %s of queue %s is %s, which may not do that", t.ID, own, t.Stop)
	}
}

func (r *run) checkPreemptionIsFree(instances []records.Instance) {
	for _, in := range instances {
		// Whether a batch instance may start again is for checkGivenUp.
		if r.witness.preempted[in.LastTask] && in.Crashes > r.disk.instances[in.Key].Crashes {
			r.failed("preemption", "task %s counts against its instance (%d crashes)", in.LastTask, in.Crashes)
		}
	}
}

func (r *run) checkPreemptionHasStopped() {
	if ago := r.world.Now() - r.witness.lastPreemption; ago < quietEnd {
		r.failed("preemption", "it has not stopped: the last was %s ago", ago)
	}
}
