package faults

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/schedule"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/tasks"
)

// timetable goes through a job's due times one by one.
type timetable struct {
	schedule *schedule.Schedule
	// dealtWith is the time up to which each has a record, and next the one after it, or zero.
	dealtWith, next time.Time
	// summed is whether the last record stands for all times up to the next record's.
	summed bool
	// unheardAt is when the next was last put off for a task that Mesos had not spoken of.
	unheardAt time.Time
}

func (t *timetable) advance(to time.Time) {
	if to.After(t.dealtWith) {
		t.dealtWith = to
	}
	if t.next = (time.Time{}); t.schedule != nil {
		t.next = t.schedule.Next(t.dealtWith)
	}
}

func (t *timetable) dueBy(now time.Time) bool { return !t.next.IsZero() && !t.next.After(now) }

// scheduleOf gives nil for a job without one.
func scheduleOf(spec jobs.Spec, created time.Time) *schedule.Schedule {
	if spec.Schedule == "" {
		return nil
	}
	return must(schedule.Parse(spec.Schedule, spec.Timezone, spec.ScheduleFrom, spec.ScheduleUntil, created))
}

// followSchedule follows a new version. A changed schedule counts from now.
func (r *run) followSchedule(c *chronicle, was, spec jobs.Spec) {
	if was.Schedule != spec.Schedule || was.Timezone != spec.Timezone || !was.ScheduleUntil.Equal(spec.ScheduleUntil) {
		c.schedule = scheduleOf(spec, time.Unix(0, r.disk.jobs[spec.Name].Created))
		c.advance(r.world.Time())
	}
}

// checkDueTime checks that a run is for the next due time, and rightly runs or does not.
func (r *run) checkDueTime(c *chronicle, p *pass) {
	due, now, spec := time.Unix(0, p.ScheduledFor), r.world.Time(), r.disk.newest(p.Job)
	for c.summed && c.dueBy(due.Add(-1)) {
		r.saw("one record stands for many missed times")
		c.advance(c.next)
	}
	if !due.Equal(c.next) || due.After(now) {
		r.violated(11, "run %d of job %s is for %s, though the next due time is %s, and it is %s", p.Number, p.Job, due.UTC(), c.next.UTC(), now)
	}
	c.advance(due)
	c.summed = strings.Contains(p.Message, "all further times")
	late := now.Sub(due) > cmp.Or(time.Duration(spec.MaxLateness), time.Hour)
	record := r.disk.jobs[p.Job]
	busy := slices.ContainsFunc(runsOf(record), func(run records.Run) bool { return open(run) && run.Number < p.Number })
	var right bool
	switch {
	case c.dueBy(now):
		right = p.State == "missed"
	case late:
		r.saw("a due time is missed for max_lateness")
		right = p.State == "missed"
	case record.Paused || busy && spec.Overlap == "":
		right = p.State == "skipped"
	case busy && spec.Overlap == jobs.OverlapReplace:
	default:
		right = open(p.Run)
		if earlier := c.runs[p.Number-1]; earlier != nil && strings.HasPrefix(earlier.Message, "replaced by") {
			r.saw("a due time replaces a run")
		}
		if now.Sub(due) > time.Second {
			r.saw("a due time runs late")
		}
		if r.setBack {
			r.saw("a due time runs after the clock was set back")
		}
	}
	if !right {
		r.violated(11, "run %d of job %s is %s, though it is %s late, a later time is due: %t, and an earlier run is open: %t", p.Number, p.Job, p.State, now.Sub(due), c.dueBy(now), busy)
	}
}

// checkNothingDue follows a turn. Only doubt about a run under way may put a due time off, by a second at a time.
func (r *run) checkNothingDue(wake time.Time) {
	for _, name := range batchJobs {
		c := r.chronicles[name]
		if c == nil || c.next.IsZero() || r.disk.jobs[name].Deleting || !wake.IsZero() && !wake.After(c.next) && !c.dueBy(r.world.Time()) {
			continue
		}
		if slices.ContainsFunc(r.disk.tasksOf(name), func(t *records.Task) bool {
			return !r.witness.current[t.ID] || stateOf(t) == tasks.Launched || stateOf(t).InDoubt() || r.witness.endedByMesos[t.ID] && r.mayAwaitCause()
		}) {
			c.unheardAt = r.world.Time()
		}
		if wake.IsZero() || r.world.Time().Sub(c.unheardAt) > time.Second {
			r.violated(11, "job %s is due at %s, which has no record at %s, and the scheduler sleeps until %s", name, c.next.UTC(), r.world.Time(), wake)
		}
		r.saw("a due time waits for news")
	}
}
