package faults

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/tasks"
)

// commit stores changes, and checks each against what was stored before.
func (r *run) commit(changes *records.Changes) {
	for _, e := range changes.Events {
		if e.Type == "agent.draining" || e.Type == "agent.undrained" || e.Type == "task.stopping" && e.Message == "its agent is drained" || e.Type == "run.state" || e.Type == "task.state" && isBatch(e.Job) {
			r.movedAt = r.world.Now()
		}
	}
	data := must(changes.Marshal())
	if bytes.Contains(data, []byte(inClear)) {
		r.failed("secrets", "one is stored in the clear")
	}
	changes = decode(data)
	d, w := r.disk, &r.witness
	was := cmp.Or(d.framework, &records.Framework{})
	is := cmp.Or(changes.Framework, was)
	if was.ID != "" && was.ID != is.ID {
		r.violated(6, "the framework ID changes from %q to %q", was.ID, is.ID)
	}
	r.checkEvents(changes.Events, was.LastEvent, is.LastEvent)
	for _, seq := range changes.RemovedTasks {
		// A clock that jumps ahead can make a task in doubt old enough to be forgotten.
		if t := d.tasks[seq]; t != nil && !w.endedByMesos[t.ID] && !stateOf(t).InDoubt() {
			r.violated(7, "task %s has ended without Mesos's word", t.ID)
		} else if t != nil {
			w.ended[t.ID] = true
		}
	}
	before := make(map[uint64]*records.Task, len(changes.Tasks))
	for _, t := range slices.Concat(changes.Tasks, changes.EndedTasks) {
		before[t.Seq] = d.tasks[t.Seq]
	}
	for _, t := range changes.EndedTasks {
		if stateOf(t) == tasks.Finished && t.Run != 0 {
			w.succeeded[r.slotOf(t)] = true
		}
	}
	r.checkPreemptionIsFree(changes.Instances)
	d.apply(changes)
	r.runMeter(changes)
	for _, t := range changes.Tasks {
		r.trace("  stored %s on %s: %s v%d healthy=%t released=%t %s", t.ID, t.Hostname, stateOf(t), t.Version, healthy(t), t.Released, t.Stop)
		if before[t.Seq] == nil {
			r.checkNewTask(t)
		} else {
			r.checkChangedTask(before[t.Seq], t)
		}
	}
	r.followRuns(changes, before)
	r.followStreaks(changes, before)
	// What follows is checked against the commands of this turn too.
	r.confirm()
	r.checkMoves(changes.Events)
	for _, id := range changes.RemovedVolumes {
		r.checkVolumeRemoved(id)
	}
	for _, v := range changes.Versions {
		r.checkVersion(v, was.LastSeq)
	}
	for _, t := range changes.Tasks {
		if preempted(t) && (before[t.Seq] == nil || !preempted(before[t.Seq])) {
			r.checkPreemption(t)
		}
		switch service := t.Run == 0 && t.Job != ""; {
		case before[t.Seq] == nil && t.Job != "":
			if d.agents[t.AgentID].Drain != nil || r.user.drained[t.AgentID] {
				r.violated(16, "task %s is launched on %s, which is being drained", t.ID, t.Hostname)
			}
			r.checkShareOfLaunch(t, was.LastSeq)
			r.checkUniqueHost(t)
			if service {
				r.checkLaunch(t)
			}
		case service && serving(before[t.Seq]):
			r.checkDisruption(before[t.Seq], t, changes)
		}
	}
}

func (r *run) checkEvents(events []records.Event, last, newest uint64) {
	for _, e := range events {
		if last++; e.Seq != last {
			r.failed("events", "event %d follows event %d", e.Seq, last-1)
		}
		r.aimRenewal(e)
		if r.saw(e.Type); e.Type == "agent.held" {
			r.trace("  %s is held for %s", e.Message, e.Job)
			r.witness.held[e.AgentID], r.witness.heldFor[e.AgentID] = r.world.Now(), e.Job
		}
	}
	if last != newest {
		r.failed("events", "the last is %d, and the framework's record says %d", last, newest)
	}
}

// checkVersion follows a version that is new, or whose rollout has ended.
func (r *run) checkVersion(v records.Version, lastSeq uint64) {
	d, name := r.disk, v.Key.Job
	spec := d.spec(name, v.Key.Version)
	if spec.Kind != jobs.Service {
		return
	}
	if d.added[v.Key] {
		r.saw("a version by " + v.Cause)
		r.followVersion(v, lastSeq)
	}
	if v.Rollout == "succeeded" && v.Key.Version == d.jobs[name].Version {
		delete(r.gates, name)
	}
	if d.added[v.Key] && v.Cause == "revert" {
		if failed := v.Key.Version - 1; d.version(name, failed).Rollout != "failed" || !*d.spec(name, failed).Rollout.AutoRevert {
			r.violated(1, "version %d of job %s is reverted, though it has not failed or must stay", failed, name)
		}
		r.user.specs[name] = spec
	}
}

func (r *run) slotOf(t *records.Task) slot {
	return slot{t.Job, r.disk.jobs[t.Job].FirstSeq, t.Run, t.Instance}
}

func (r *run) checkNewTask(t *records.Task) {
	if t.Job == "" {
		if !r.witness.ended[t.ID] && !r.user.killed[t.ID] && len(r.user.unconfirmed) == 0 {
			r.violated(8, "task %s is to be killed, though the store never ended it", t.ID)
		}
		return
	}
	r.heat.launched[t.ID] = instant{r.world.Now(), r.elapsed()}
	if r.witness.ended[t.ID] || r.witness.accepted[t.ID] {
		r.violated(9, "task %s is live again", t.ID)
	}
	if t.Run != 0 && r.witness.succeeded[r.slotOf(t)] {
		r.violated(11, "task %s runs an instance that has succeeded", t.ID)
	}
	if reserved := offers.FromProto(t.Resources); !reserved.For("prod").Contains(reserved) {
		r.violated(3, "task %s takes another role's resources: %s", t.ID, reserved)
	}
}

func healthy(t *records.Task) bool {
	return (stateOf(t) == tasks.Running || stateOf(t) == tasks.Cleaning) && t.HealthySince != 0
}

func serving(t *records.Task) bool { return healthy(t) && t.Stop == "" }

func (r *run) checkChangedTask(before, t *records.Task) {
	if before.Stop != "" && t.Stop == "" {
		r.violated(9, "the kill of task %s is forgotten", t.ID)
	}
	stopped := func(why string) bool { return before.Stop == "" && strings.HasPrefix(t.Stop, why) }
	fired := stopped("did not start") || stopped("ran for longer") || !before.Released && t.Released && t.Stop == "" && stateOf(t) == tasks.Unreachable
	if fired && !r.witness.current[t.ID] {
		r.violated(7, "a timeout of task %s fired before it was reconciled", t.ID)
	}
}
