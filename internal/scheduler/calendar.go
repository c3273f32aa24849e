package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/schedule"
	"github.com/tender/tender/jobs"
)

const (
	defaultLateness = time.Hour
	// missedKept is how many of the times that one downtime has missed get a record each.
	missedKept = 20
	// clockCheck is how soon it is noticed that the clock has been set ahead.
	clockCheck = time.Minute
	// newsPatience is how long after subscribing a due time waits to learn whether the last run has ended.
	newsPatience = time.Minute
	duePerFlush  = 1000
	// upcomingShown is how many due times are shown.
	upcomingShown = 5
)

// calendar has the jobs with a schedule, by the time of day at which they are next
// looked at. That, unlike a timer, follows the clock when it is set.
type calendar struct {
	heap[*job]
	// putOff has those that wait for news until retryAt, whatever the clock shows by then.
	putOff  []*job
	retryAt moment
}

func sameSchedule(a, b *jobs.Spec) bool {
	return a.Schedule == b.Schedule && a.Timezone == b.Timezone && a.ScheduleFrom.Equal(b.ScheduleFrom) && a.ScheduleUntil.Equal(b.ScheduleUntil)
}

// checkSchedule refuses a new schedule whose last time is past. One that has run out can be kept.
func (c *Core) checkSchedule(spec *jobs.Spec) error {
	created := c.last
	if j := c.jobs[spec.Name]; spec.ScheduleUntil.IsZero() || j != nil && sameSchedule(spec, &j.newest.spec) {
		return nil
	} else if j != nil {
		created = time.Unix(0, j.record.Created)
	}
	s, err := schedule.Parse(spec.Schedule, spec.Timezone, spec.ScheduleFrom, spec.ScheduleUntil, created)
	if err == nil && s.Next(c.last).IsZero() {
		return fmt.Errorf("schedule_until: no time is due from now until %s, so the job would never run; set a later end, or on_demand in place of the schedule", spec.ScheduleUntil.Format(time.RFC3339))
	}
	return err
}

// reschedule follows a new version. A changed schedule has missed nothing.
func (c *Core) reschedule(j *job, before *jobs.Spec) {
	if sameSchedule(&j.newest.spec, before) {
		return
	}
	j.record.ScheduledUntil = max(j.record.ScheduledUntil, c.wall)
	if err := c.loadSchedule(j); err != nil {
		panic(fmt.Sprintf("a normalized spec has no schedule: %v", err))
	}
}

func (c *Core) loadSchedule(j *job) (err error) {
	spec := &j.newest.spec
	if j.schedule, j.dueAt = nil, 0; spec.Schedule == "" || j.record.Deleting {
		return nil
	}
	if j.schedule, err = schedule.Parse(spec.Schedule, spec.Timezone, spec.ScheduleFrom, spec.ScheduleUntil, time.Unix(0, j.record.Created)); err != nil {
		return fmt.Errorf("job %q: %w", j.name(), err)
	}
	c.enter(j, j.dueAfter(j.record.ScheduledUntil))
	return nil
}

// dueAfter gives 0 if no later time is due.
func (j *job) dueAfter(wall int64) int64 {
	// Unix nanoseconds end in the year 2262.
	if next := j.schedule.Next(time.Unix(0, wall)); !next.IsZero() && next.Year() < 2262 {
		return next.UnixNano()
	}
	return 0
}

func (c *Core) enter(j *job, wall int64) {
	if j.dueAt = wall; wall == 0 {
		return
	}
	cal := &c.calendar
	// Otherwise the entries of schedules that have changed go only when they are due.
	if old := cal.heap; len(old) > 2*len(c.jobs)+64 {
		cal.heap = nil
		entered := map[*job]bool{j: true}
		for _, entry := range old {
			if entry.value.dueAt == entry.rank.age && !entered[entry.value] {
				entered[entry.value] = true
				cal.push(entry.rank, entry.value)
			}
		}
	}
	cal.push(rank{age: wall}, j)
}

// fireSchedules starts the runs that are due, and gives when to look again.
func (c *Core) fireSchedules() moment {
	cal := &c.calendar
	if cal.retryAt <= c.now {
		for _, j := range cal.putOff {
			c.enter(j, j.dueAt)
		}
		cal.putOff, cal.retryAt = nil, c.now.after(time.Second)
	}
	wake := never
	for n := 0; len(cal.heap) > 0 && !c.drafting; n++ {
		at, j := cal.heap[0].rank.age, cal.heap[0].value
		if j.dueAt == at && at > c.wall || n == duePerFlush {
			wake = c.now.after(min(time.Duration(at-c.wall), clockCheck))
			break
		}
		if cal.pop(); j.dueAt == at {
			c.fallDue(j)
		}
	}
	if len(cal.putOff) > 0 {
		return min(wake, cal.retryAt)
	}
	return wake
}

// fallDue deals with all due times up to now, of which only the latest may run.
func (c *Core) fallDue(j *job) {
	spec, first := &j.newest.spec, j.dueAfter(j.record.ScheduledUntil)
	if (spec.Overlap == "" || spec.Overlap == jobs.OverlapReplace) && c.awaitsNews(j) {
		c.calendar.putOff = append(c.calendar.putOff, j)
		return
	}
	latest := j.latestDue(first, c.wall)
	for due, n := first, 1; due < latest && n <= missedKept; due, n = j.dueAfter(due), n+1 {
		message := "Tender was away, and a later time has come"
		if n == missedKept && j.dueAfter(due) < latest {
			message += "; so are all further times before " + time.Unix(0, latest).UTC().Format(time.RFC3339)
		}
		c.pass(j, due, runMissed, message)
	}
	lateness := jobs.Duration(cmp.Or(time.Duration(spec.MaxLateness), defaultLateness))
	switch refusal := j.refusesRun(); {
	case c.wall-latest > int64(lateness):
		c.pass(j, latest, runMissed, fmt.Sprintf("Tender was away, and it is more than %s late (max_lateness)", lateness))
	case j.record.Paused:
		c.pass(j, latest, runSkipped, "the job is paused")
	case refusal != "":
		c.pass(j, latest, runSkipped, refusal)
	default:
		c.addRun(j, records.Run{Trigger: triggerSchedule, ScheduledFor: latest})
	}
	j.record.ScheduledUntil = latest
	c.enter(j, j.dueAfter(latest))
}

// awaitsNews reports whether a run that seems to be under way may have ended unheard.
func (c *Core) awaitsNews(j *job) bool {
	if j.states.live() == 0 || !slices.ContainsFunc(j.runs, (*run).underWay) {
		return false
	}
	return !c.subscribed || c.subscribedAt.after(newsPatience) > c.now && c.reconciler.unconfirmed > 0 &&
		slices.ContainsFunc(j.tasks.list, func(t *task) bool { return !t.removed && !c.confirmed(t) })
}

// latestDue finds the last due time up to now, given one, without going through all.
func (j *job) latestDue(due, now int64) int64 {
	for none := now; ; {
		next := j.dueAfter(due)
		if next == 0 || next > now {
			return due
		}
		middle := next + (none-next)/2
		if later := j.dueAfter(middle); later != 0 && later <= now {
			due = later
		} else {
			due, none = next, middle
		}
	}
}

// pass records a due time that does not run.
func (c *Core) pass(j *job, due int64, state, message string) {
	r := c.number(j, records.Run{Trigger: triggerSchedule, ScheduledFor: due, Message: message})
	c.endRun(j, r, state, "")
	c.archive(j, r)
}

// upcoming gives the next due times, in the job's time zone.
func (j *job) upcoming() (times []time.Time) {
	for at := time.Unix(0, j.record.ScheduledUntil); j.schedule != nil && len(times) < upcomingShown; times = append(times, at) {
		if at = j.schedule.Next(at); at.IsZero() {
			break
		}
	}
	return times
}
