package faults

import (
	"maps"
	"slices"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/jobs"
)

// chronicle is all that was ever stored of the runs of one life of a batch job.
type chronicle struct {
	runs map[uint64]*pass
	// begun has the runs that the job's record had before this commit, but for those that were queued.
	begun []records.Run
	// requests has the run that each of the user's requests has started.
	requests map[string]uint64
	timetable
	links
}

// pass is one run of a batch job.
type pass struct {
	records.Run
	// archived is whether it has gone to the history.
	archived  bool
	succeeded map[uint32]bool
	attempts  map[uint32]*attempts
	descent
}

func open(run records.Run) bool { return run.Ended == 0 }

func runsOf(j records.Job) []records.Run { return slices.Concat(j.Runs, j.QueuedRuns) }

// passOf gives the run of a task, or nil if that is not followed.
func (r *run) passOf(t *records.Task) *pass {
	if c := r.chronicles[t.Job]; c != nil && r.disk.owns(t) {
		return c.runs[t.Run]
	}
	return nil
}

// followRuns checks what a commit does to batch jobs. before has the earlier record of each of its tasks.
func (r *run) followRuns(changes *records.Changes, before map[uint64]*records.Task) {
	if r.restored {
		return
	}
	r.commits++
	for _, name := range changes.RemovedJobs {
		delete(r.chronicles, name)
	}
	for _, v := range changes.Versions {
		if r.disk.added[v.Key] && r.disk.spec(v.Key.Job, v.Key.Version).Kind == jobs.Batch {
			r.followBatchVersion(v.Key)
		}
	}
	for _, t := range slices.Concat(changes.EndedTasks, changes.Tasks) {
		if p := r.passOf(t); p != nil && before[t.Seq] != nil {
			r.followAttempt(p, before[t.Seq], t)
		}
	}
	var fresh []*pass
	for _, j := range changes.Jobs {
		if c := r.chronicles[j.Name]; c != nil {
			fresh = append(fresh, r.followRecords(c, j, changes.EndedRuns)...)
		}
	}
	for _, p := range fresh {
		r.checkTrigger(r.chronicles[p.Job], p)
	}
	r.checkAttempts(changes, before)
	for _, j := range changes.Jobs {
		if c := r.chronicles[j.Name]; c != nil {
			c.begun = j.Runs
			r.checkCounts(c, j)
		}
	}
}

func (r *run) followBatchVersion(key records.VersionKey) {
	var was jobs.Spec
	if r.chronicles[key.Job] == nil {
		r.chronicles[key.Job] = &chronicle{runs: map[uint64]*pass{}, requests: map[string]uint64{}}
	} else {
		was = r.disk.spec(key.Job, key.Version-1)
	}
	c, spec := r.chronicles[key.Job], r.disk.spec(key.Job, key.Version)
	r.followSchedule(c, was, spec)
	r.followParents(c, was, spec)
}

// followRecords checks that no run is lost or changes its end, and gives the new ones in order.
func (r *run) followRecords(c *chronicle, j records.Job, history []records.Run) (fresh []*pass) {
	for n := uint64(len(c.runs)) + 1; n <= j.LastRun; n++ {
		c.runs[n] = &pass{succeeded: map[uint32]bool{}, attempts: map[uint32]*attempts{}}
		fresh = append(fresh, c.runs[n])
	}
	kept := runsOf(j)
	for i, record := range slices.Concat(kept, history) {
		if record.Job != j.Name {
			continue
		}
		p := c.runs[record.Number]
		if p == nil || p.archived || i >= len(kept) && open(record) {
			r.violated(11, "run %d of job %s is stored twice, or goes to the history before its end", record.Number, j.Name)
			return nil
		}
		if record.State != p.State {
			r.trace("  stored run %d of %s (%s): %s %s", record.Number, j.Name, record.Trigger, record.State, record.Message)
			r.saw("a run is " + record.State)
			if !open(p.Run) && (p.State != "failed" || record.State != "succeeded") {
				r.violated(11, "run %d of job %s was %s, and is %s", record.Number, j.Name, p.State, record.State)
			}
			if record.State == "succeeded" {
				r.followSuccess(c, p, j.Name)
			}
		}
		p.Run, p.archived = record, i >= len(kept)
	}
	for n, p := range c.runs {
		if !p.archived && !slices.ContainsFunc(kept, func(record records.Run) bool { return record.Number == n }) {
			r.violated(1, "a run of job %s is neither in its record nor in the history", j.Name)
			return nil
		}
	}
	return fresh
}

// checkTrigger checks that a new run has a cause which has started no other.
func (r *run) checkTrigger(c *chronicle, p *pass) {
	switch p.Trigger {
	case "schedule":
		r.checkDueTime(c, p)
	case "after":
		r.checkRound(c, p)
	case "manual", "rerun":
		request := p.Env[0].Value
		if first := c.requests[request]; first != 0 {
			r.violated(11, "one key has started runs %d and %d of job %s", first, p.Number, p.Job)
		}
		c.requests[request], p.ancestors = p.Number, c.lastRound
	}
	if earlier := c.runs[p.RerunOf]; earlier != nil {
		if p.ancestors = earlier.ancestors; !r.disk.spec(p.Job, p.Version).Gang {
			p.succeeded = maps.Clone(earlier.succeeded)
		}
		if len(p.succeeded) > 0 {
			r.saw("a rerun leaves out what has succeeded")
		}
	}
}

// checkCounts compares the runs that have begun with what their tasks have done.
func (r *run) checkCounts(c *chronicle, j records.Job) {
	if j.Deleting {
		return
	}
	for _, run := range j.Runs {
		if n := uint32(len(c.runs[run.Number].succeeded)); run.Succeeded != n || run.State != "cancelled" && (run.State == "succeeded") != (n == run.Instances) {
			r.violated(11, "run %d of job %s is %s and counts %d successes, and %d of its %d instances have had one", run.Number, j.Name, run.State, run.Succeeded, n, run.Instances)
		}
	}
}
