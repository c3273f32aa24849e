package scheduler

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tender/tender/internal/records"
)

// runKeysKept is how many idempotency keys a job remembers.
const runKeysKept = 100

// RunRequest is what a user may say of a run.
type RunRequest struct {
	// Env has variables for its tasks. The caller has checked them.
	Env map[string]string
	// Key, unless it is 0, is the hash of an idempotency key, and Digest that of the rest of the request.
	Key, Digest uint64
	// Rerun, unless it is nil, is a run of the job, from FindRun or the history. Only
	// its instances that have not succeeded run, with its variables beneath Env.
	Rerun *records.Run
}

// findBatch finds a batch job that is not being deleted.
func (c *Core) findBatch(name string) (*job, error) {
	j, err := c.changeable(name)
	if err == nil && j.service() {
		return nil, refusal{ErrConflict, fmt.Sprintf("job %s is a service, and only batch jobs have runs", name)}
	}
	return j, err
}

// Run starts a run of a batch job, and gives its number. For a key that it has
// seen it starts nothing, and gives the run that the key has started.
func (c *Core) Run(name string, request RunRequest, by string, now time.Time) (uint64, error) {
	c.advance(now)
	j, err := c.findBatch(name)
	if err != nil {
		return 0, err
	}
	keys := j.record.RunKeys
	if i := slices.IndexFunc(keys, func(k records.RunKey) bool { return k.Key == request.Key }); i >= 0 {
		if keys[i].Request != request.Digest {
			return 0, refusal{ErrConflict, fmt.Sprintf("that idempotency key has started run %d of job %s, which was asked for differently; use a new key", keys[i].Run, name)}
		}
		return keys[i].Run, nil
	}
	record, env := records.Run{Trigger: triggerManual, By: by, Origins: j.record.Origins}, map[string]string{}
	if earlier := request.Rerun; earlier != nil {
		if err := j.prepareRerun(&record, earlier); err != nil {
			return 0, refusal{ErrConflict, fmt.Sprintf("run %d of job %s %s", earlier.Number, name, err)}
		}
		for _, v := range earlier.Env {
			env[v.Name] = v.Value
		}
	}
	if cause := j.refusesRun(); cause != "" {
		return 0, refusal{ErrConflict, cause + "; try again later, cancel it, or change the job's overlap"}
	}
	maps.Copy(env, request.Env)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		record.Env = append(record.Env, records.RunVariable{Name: name, Value: env[name]})
	}
	r := c.addRun(j, record)
	if request.Key != 0 {
		j.record.RunKeys = appendCapped(keys, records.RunKey{Key: request.Key, Request: request.Digest, Run: r.Number}, runKeysKept)
	}
	return r.Number, nil
}

// appendCapped keeps the newest items. It makes a new list, as records that were handed out share the old one.
func appendCapped[T any](list []T, item T, most int) []T {
	return slices.Concat(list[max(0, len(list)+1-most):], []T{item})
}

// prepareRerun has a run begin where an earlier one has ended. A gang runs whole.
func (j *job) prepareRerun(record, earlier *records.Run) error {
	spec := &j.newest.spec
	switch {
	case earlier.Ended == 0 || earlier.State == runSucceeded:
		return fmt.Errorf("%s, so nothing of it is to be run again", fate(earlier.State))
	case earlier.FailuresCut:
		return fmt.Errorf("had more than the %d stretches of failed instances that are kept; run the whole job", failuresKept)
	case earlier.Instances != uint32(*spec.Instances):
		return fmt.Errorf("had %s, and the job now has %d; run the whole job", counted(int(earlier.Instances), "instance"), *spec.Instances)
	case earlier.Succeeded == earlier.Instances:
		return errors.New("has no instance that did not succeed")
	}
	record.Trigger, record.RerunOf, record.Origins, record.ScheduledFor = triggerRerun, earlier.Number, earlier.Origins, earlier.ScheduledFor
	if !spec.Gang {
		record.Next, record.Succeeded = earlier.Next, earlier.Succeeded
		for _, failure := range earlier.Failures {
			record.Failures = append(record.Failures, records.Failure{First: failure.First, Last: failure.Last})
		}
	}
	return nil
}

// Cancel ends one run of a job, or with 0 all that have not ended, and kills their tasks. It gives their numbers.
func (c *Core) Cancel(name string, number uint64, by string, now time.Time) (cancelled []uint64, err error) {
	c.advance(now)
	j, err := c.findBatch(name)
	if err != nil {
		return nil, err
	}
	for _, r := range j.open() {
		if number == 0 || r.Number == number {
			c.cancel(j, r, by, "cancelled by "+by)
			cancelled = append(cancelled, r.Number)
		}
	}
	switch {
	case number > j.record.LastRun:
		return nil, refusal{ErrNotFound, fmt.Sprintf("job %s has no run %d", name, number)}
	case cancelled == nil && number != 0:
		return nil, refusal{ErrConflict, fmt.Sprintf("run %d of job %s has ended already", number, name)}
	case cancelled == nil:
		return nil, refusal{ErrConflict, fmt.Sprintf("job %s has no run under way; `tender pause %[1]s` keeps later ones from starting", name)}
	}
	c.beginRuns(j)
	return cancelled, nil
}

// FindRun gives a run that is not in the history yet. Its Failures are all instances
// below Next that have not succeeded, also those that still wait or run.
func (c *Core) FindRun(name string, number uint64) (records.Run, bool) {
	j := c.jobs[name]
	if j == nil {
		return records.Run{}, false
	}
	if r := j.runNumbered(number); r != nil {
		record := r.Run
		record.Failures = j.failuresOf(r)
		return record, true
	}
	if i := slices.IndexFunc(j.queued, func(r *run) bool { return r.Number == number }); i >= 0 {
		return j.queued[i].Run, true
	}
	return records.Run{}, false
}
