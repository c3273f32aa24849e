package faults

import (
	"slices"
	"strings"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// commit stores changes, and checks each against what was stored before.
func (r *run) commit(changes *protos.Changes) {
	changes = throughBytes(changes)
	d, w := r.disk, &r.witness
	if d.framework != nil && changes.Framework != nil && d.framework.ID != changes.Framework.ID {
		r.violated(6, "the framework ID changes from %q to %q", d.framework.ID, changes.Framework.ID)
	}
	for _, seq := range changes.RemovedTasks {
		// A clock that jumps ahead can make a task in doubt old enough to be forgotten.
		if t := d.tasks[seq]; t != nil && !w.endedByMesos[t.ID] && !stateOf(t).InDoubt() {
			r.violated(7, "task %s has ended without Mesos's word", t.ID)
		} else if t != nil {
			w.ended[t.ID] = true
		}
	}
	before := make([]*protos.TaskRecord, len(changes.Tasks))
	for i, t := range changes.Tasks {
		before[i] = d.tasks[t.Seq]
	}
	for _, t := range changes.EndedTasks {
		if stateOf(t) == tasks.Finished && t.Run != 0 {
			w.succeeded[r.slotOf(t)] = true
		}
	}
	d.apply(changes)
	for i, t := range changes.Tasks {
		r.trace("  stored %s on %s: %s released=%t %s", t.ID, t.Hostname, stateOf(t), t.Released, t.Stop)
		if before[i] == nil {
			r.checkNewTask(t)
		} else {
			r.checkChangedTask(before[i], t)
		}
	}
}

func (r *run) slotOf(t *protos.TaskRecord) slot {
	return slot{t.Job, r.disk.jobs[t.Job].FirstSeq, t.Run, t.Instance}
}

func (r *run) checkNewTask(t *protos.TaskRecord) {
	if t.Job == "" {
		if !r.witness.ended[t.ID] && !r.user.killed[t.ID] && len(r.user.unconfirmed) == 0 {
			r.violated(8, "task %s is to be killed, though the store never ended it", t.ID)
		}
		return
	}
	if r.witness.ended[t.ID] || r.witness.accepted[t.ID] {
		r.violated(9, "task %s is live again", t.ID)
	}
	if t.Run != 0 && r.witness.succeeded[r.slotOf(t)] {
		r.violated(11, "task %s runs an instance that has succeeded", t.ID)
	}
	if reserved := offers.Read(t.Resources); !reserved.For("prod").Contains(reserved) {
		r.violated(3, "task %s takes another role's resources: %s", t.ID, reserved)
	}
}

func serving(t *protos.TaskRecord) bool {
	return (stateOf(t) == tasks.Running || stateOf(t) == tasks.Cleaning) && t.Stop == "" && t.HealthySince != 0
}

func (r *run) checkChangedTask(before, t *protos.TaskRecord) {
	if before.Stop != "" && t.Stop == "" {
		r.violated(9, "the kill of task %s is forgotten", t.ID)
	}
	stopped := func(why string) bool { return before.Stop == "" && strings.HasPrefix(t.Stop, why) }
	timedOut := stopped("did not start") || !before.Released && t.Released && t.Stop == "" && stateOf(t) == tasks.Unreachable
	if timedOut && !r.witness.current[t.ID] {
		r.violated(7, "a timeout of task %s fired before it was reconciled", t.ID)
	}
	if !serving(before) || stateOf(t) != stateOf(before) || t.Run != 0 {
		return
	}
	others := slices.DeleteFunc(r.disk.load().Tasks, func(other *protos.TaskRecord) bool { return other.Job != t.Job || other.Seq == t.Seq })
	switch {
	case stopped("replaced") || stopped("its instance has another"):
		if !slices.ContainsFunc(others, func(other *protos.TaskRecord) bool { return other.Instance == t.Instance && serving(other) }) {
			r.violated(10, "task %s is stopped (%s), and no other serves its instance", t.ID, t.Stop)
		}
	case stopped("making room"):
		if slices.ContainsFunc(others, func(other *protos.TaskRecord) bool {
			return other.Stop == t.Stop && !other.Released && stateOf(other).Live()
		}) {
			r.violated(10, "task %s is stopped to make room, and so is another", t.ID)
		}
	}
}
