package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/jobs"
)

// The states of a run. These are stored and shown.
const (
	runWaiting   = "waiting"
	runRunning   = "running"
	runSucceeded = "succeeded"
	runFailed    = "failed"
	runCancelled = "cancelled"
	// These are due times that did not run.
	runSkipped = "skipped"
	runMissed  = "missed"
)

// What started a run.
const (
	triggerApply    = "apply"
	triggerManual   = "manual"
	triggerRerun    = "rerun"
	triggerSchedule = "schedule"
	triggerAfter    = "after"
)

const (
	// openRuns is how many runs of a job may be under way or queued.
	openRuns = 100
	// failuresKept bounds what the history has of a run's instances, and failureText each message.
	failuresKept = 10_000
	failureText  = 200
)

// run is one pass of a batch job over its instances. Runs that are under way
// together have one version, so that they share their job's lane.
type run struct {
	records.Run
	// ready counts its instances that are in the lane, and present its tasks.
	ready, present int
	// template is that of its version, base, with the run's own variables.
	template, base *template
}

func (r *run) underWay() bool { return r.Ended == 0 }

// fresh counts the instances that are wanted and have not had a task.
func (r *run) fresh() int {
	if !r.underWay() {
		return 0
	}
	return int(r.Instances - r.Next)
}

// variables gives those that its tasks have beyond their version's.
func (r *run) variables() []records.RunVariable {
	if r.ScheduledFor == 0 {
		return r.Env
	}
	return append(slices.Clip(r.Env), records.RunVariable{Name: "TENDER_SCHEDULED_FOR", Value: time.Unix(0, r.ScheduledFor).UTC().Format(time.RFC3339)})
}

func (j *job) runNumbered(number uint64) *run {
	if i := slices.IndexFunc(j.runs, func(r *run) bool { return r.Number == number }); i >= 0 {
		return j.runs[i]
	}
	return nil
}

// open gives the runs that have not ended, oldest first.
func (j *job) open() []*run {
	return slices.DeleteFunc(slices.Concat(j.runs, j.queued), func(r *run) bool { return !r.underWay() })
}

// current gives the newest run that is under way, or else the last to have begun, or nil.
func (j *job) current() (newest *run) {
	for _, r := range j.runs {
		if newest == nil || r.underWay() || !newest.underWay() {
			newest = r
		}
	}
	return newest
}

func (j *job) instancesOf(r *run) []*instance {
	return slices.DeleteFunc(j.instances.sorted(), func(in *instance) bool { return in.run != r })
}

// StartsByItself reports whether a batch job runs once for each version.
func StartsByItself(spec *jobs.Spec) bool {
	return !spec.OnDemand && spec.Schedule == "" && len(spec.After) == 0
}

// updateBatch follows a new version of a batch job. A run that has started goes on
// with its own version. One that has not takes the new version, or makes way for its run.
func (c *Core) updateBatch(j *job, before *jobs.Spec) (started uint64) {
	v := j.newest
	for _, r := range j.open() {
		switch resized := r.Instances != uint32(*v.spec.Instances); {
		case r.State != runWaiting:
		case StartsByItself(&v.spec) || r.Trigger == triggerApply || r.RerunOf != 0 && (resized || v.spec.Gang):
			c.cancel(j, r, "", fmt.Sprintf("version %d came before it had started", v.number))
		default:
			if slices.Contains(j.runs, r) {
				c.putAway(j, r)
				j.queued = append(j.queued, r)
			}
			r.Version, r.Instances = v.number, uint32(*v.spec.Instances)
		}
	}
	slices.SortFunc(j.queued, func(a, b *run) int { return int(a.Number) - int(b.Number) })
	c.reschedule(j, before)
	c.relink(j, before.After, v.spec.After)
	if StartsByItself(&v.spec) {
		started = c.addRun(j, records.Run{Trigger: triggerApply, By: v.by}).Number
	}
	c.beginRuns(j)
	return started
}

// refusesRun says why a job's overlap policy allows no further run now, or gives "".
func (j *job) refusesRun() string {
	switch open, policy := j.open(), j.newest.spec.Overlap; {
	case policy == "" && len(open) > 0:
		return fmt.Sprintf("run %d of job %s has not ended", open[0].Number, j.name())
	case policy != jobs.OverlapReplace && len(open) >= openRuns:
		return fmt.Sprintf("%d runs of job %s have not ended, which is the most", len(open), j.name())
	}
	return ""
}

// number makes a record the job's newest run.
func (c *Core) number(j *job, record records.Run) *run {
	j.record.LastRun++
	r := &run{Run: record}
	r.Job, r.Number, r.Version, r.Created, r.Instances = j.name(), j.record.LastRun, j.newest.number, c.stamp(), uint32(*j.newest.spec.Instances)
	c.jobChanged(j)
	return r
}

// addRun queues a run, which begins as soon as it may.
func (c *Core) addRun(j *job, record records.Run) *run {
	r := c.number(j, record)
	if j.newest.spec.Overlap == jobs.OverlapReplace {
		for _, earlier := range j.open() {
			c.cancel(j, earlier, "", fmt.Sprintf("replaced by run %d", r.Number))
		}
	}
	r.State, j.queued = runWaiting, append(j.queued, r)
	c.runEvent(r, r.By)
	c.beginRuns(j)
	return r
}

// beginRuns lets queued runs begin: beside others of their version if they may
// overlap, and else once the last task of an earlier run is gone.
func (c *Core) beginRuns(j *job) {
	for {
		busy := slices.ContainsFunc(j.runs, (*run).underWay)
		if !busy && j.active != j.newest {
			c.activate(j, j.newest)
		}
		if len(j.queued) == 0 || j.active != j.newest || j.active.spec.Overlap != jobs.OverlapAllow && (busy || j.states.live() > 0) {
			return
		}
		r := j.queued[0]
		j.runs, j.queued = append(j.runs, r), slices.Delete(j.queued, 0, 1)
		c.archiveRuns(j)
		for _, failure := range r.Failures {
			for n := failure.First; n <= failure.Last; n++ {
				in := j.addInstance(r, n)
				c.instanceChanged(in)
				c.settle(in)
			}
		}
		r.Failures = nil
		c.jobChanged(j)
		c.touch(j)
	}
}

// archiveRuns moves ended runs to the history. The last to have begun stays, as a
// task in doubt may yet complete one of its instances.
func (c *Core) archiveRuns(j *job) {
	for _, r := range slices.Clone(j.runs[:len(j.runs)-1]) {
		if !r.underWay() {
			c.putAway(j, r)
			c.archive(j, r)
		}
	}
}

// putAway takes a run out of those that have begun, with the results of its instances.
func (c *Core) putAway(j *job, r *run) {
	r.Failures = j.failuresOf(r)
	for _, in := range j.instancesOf(r) {
		c.dropInstance(in, stopInstanceEnded)
	}
	j.runs = slices.DeleteFunc(j.runs, func(other *run) bool { return other == r })
}

func (c *Core) archive(j *job, r *run) {
	if len(r.Failures) > failuresKept {
		r.Failures, r.FailuresCut = r.Failures[:failuresKept], true
	}
	c.dirty.runs = append(c.dirty.runs, jobRun{j, r.Run})
	c.jobChanged(j)
}

// brief gives what a run's history keeps of a mishap, which may be nil.
func (m *mishap) brief() string {
	if m == nil {
		return ""
	}
	return fmt.Sprintf("%.*s", failureText, m.message)
}

// failuresOf gives the instances of a run that has begun which have had a task, and have not succeeded.
func (j *job) failuresOf(r *run) (failures []records.Failure) {
	for _, in := range j.instancesOf(r) {
		next := records.Failure{First: in.number, Last: in.number, Failed: in.failed, Message: in.last.brief()}
		if n := len(failures) - 1; n >= 0 && failures[n].Last+1 == in.number && failures[n].Failed == next.Failed && failures[n].Message == next.Message {
			failures[n].Last++
		} else {
			failures = append(failures, next)
		}
	}
	return failures
}

func (c *Core) endRun(j *job, r *run, state, by string) {
	r.State, r.Ended = state, c.wall
	if state != runSkipped && state != runMissed {
		j.record.LastResult = state
	}
	if state == runSucceeded {
		j.record.SucceededAt = c.wall
	}
	c.runEvent(r, by)
	c.jobChanged(j)
	c.touch(j)
}

// cancel ends a run that has not ended, and kills its tasks.
func (c *Core) cancel(j *job, r *run, by, why string) {
	r.Message = why
	c.endRun(j, r, runCancelled, by)
	if i := slices.Index(j.queued, r); i >= 0 {
		j.queued = slices.Delete(j.queued, i, i+1)
		c.archive(j, r)
		return
	}
	for _, in := range j.instancesOf(r) {
		c.settle(in)
	}
	c.archiveRuns(j)
}

// runLaunched follows a launch for a run.
func (c *Core) runLaunched(j *job, r *run) {
	if r.State == runWaiting {
		r.State, r.Started = runRunning, c.wall
		c.runEvent(r, "")
	}
	c.jobChanged(j)
}

// countRun ends a run once each instance has its result.
func (c *Core) countRun(j *job, r *run) {
	c.jobChanged(j)
	state := runSucceeded
	if r.Failed > 0 {
		state = runFailed
	}
	if r.Succeeded+r.Failed < r.Instances || r.State == state || r.State == runCancelled {
		return
	}
	if c.endRun(j, r, state, ""); state == runSucceeded {
		c.recordSuccess(j, r)
	}
}

// tendBatch does what a change to a batch job, or its timer, may have made due.
func (c *Core) tendBatch(j *job) {
	if len(j.runs) > 1 {
		c.archiveRuns(j)
	}
	c.beginRuns(j)
	c.follow(j)
	c.forgive(j)
}
