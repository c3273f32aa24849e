package faults

import (
	"maps"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// hearsay is what Mesos has told the scheduler of the health of tasks. It is worked
// out from the updates alone, so that the core's own idea of health is checked too.
type hearsay struct {
	tasks map[string]told
	// before has, for the tasks spoken of in this turn, what a crash would go back to.
	before map[string]told
	// lapsed has the tasks that ceased to be healthy in this turn, and since when they had been.
	lapsed map[string]time.Duration
}

type told struct {
	running, passed, over bool
	since                 time.Duration
}

func (t told) healthy() bool { return t.running && t.passed && !t.over }

func newHearsay() hearsay {
	return hearsay{tasks: map[string]told{}, before: map[string]told{}, lapsed: map[string]time.Duration{}}
}

func (h *hearsay) keep() {
	clear(h.before)
	clear(h.lapsed)
}

func (h *hearsay) lose() {
	maps.Copy(h.tasks, h.before)
	h.keep()
}

// elapsed is the most time that can seem to have passed: the scheduler cannot
// tell a jump ahead from time that has.
func (r *run) elapsed() time.Duration { return r.world.Now() + r.jumped }

func (r *run) hear(status *protos.TaskStatus, state tasks.State) {
	h, id := &r.hearsay, status.TaskID.Value
	was, stored := h.tasks[id], r.disk.task(id)
	if stored == nil {
		return
	}
	is := was
	switch {
	case state == tasks.Running && !was.running && len(status.UUID) > 0 && stateOf(stored).InDoubt() && status.Healthy != nil && !*status.Healthy:
		// This may be from before the agent was lost, so the scheduler may ask again instead.
		is.running = true
	case state == tasks.Running:
		is.running = true
		is.passed = !stored.Checked || status.GetHealthy() || status.Healthy == nil && was.passed
	case state.InDoubt():
		is.running = false
	case state.Ended():
		is.over = true
	}
	if is.healthy() && !was.healthy() {
		is.since = r.elapsed()
	}
	if _, found := h.lapsed[id]; !found && was.healthy() && !is.healthy() {
		h.lapsed[id] = was.since
	}
	if _, found := h.before[id]; !found {
		h.before[id] = was
	}
	h.tasks[id] = is
}

// proven reports whether, at some point of this turn, a task could be known to
// have been healthy for so long, on the present subscription.
func (r *run) proven(t *records.Task, long time.Duration) bool {
	told := r.hearsay.tasks[t.ID]
	since, lapsed := r.hearsay.lapsed[t.ID]
	if !lapsed {
		since = told.since
	}
	return (lapsed || told.healthy()) && r.witness.current[t.ID] && r.elapsed()-since >= long
}

// believe takes a restored store's word, as the scheduler must.
func (r *run) believe(backup *records.Changes) {
	r.hearsay = newHearsay()
	for _, t := range backup.Tasks {
		r.hearsay.tasks[t.ID] = told{running: !stateOf(t).InDoubt(), passed: t.HealthySince != 0, since: -24 * time.Hour}
	}
}
