package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
)

// maxKey is the length of the longest idempotency key.
const maxKey = 256

// StartRun starts a run of a batch job. A request that repeats the caller's
// idempotency key starts none, and returns the run that the first one started.
func (f *Framework) StartRun(ctx context.Context, by access.Caller, name string, asked client.RunRequest) (client.Run, error) {
	if len(asked.IdempotencyKey) > maxKey {
		return client.Run{}, errorf(ErrInvalid, "the idempotency key has %d bytes, and the most is %d", len(asked.IdempotencyKey), maxKey)
	}
	request := scheduler.RunRequest{Env: asked.Env}
	if asked.IdempotencyKey != "" {
		request.Key, request.Digest = digest("%q %q", by.User, asked.IdempotencyKey), digest("%q %t %d", asked.Env, asked.Failed, asked.RerunOf)
	}
	var (
		id  uint64
		run *client.Run
	)
	err := f.writeIfMaySubmit(ctx, by, name, 0, func(now time.Time) error {
		job, err := f.findBatch(name)
		if err != nil {
			return err
		}
		if request.Rerun, err = f.toRerun(job, asked); err != nil {
			return err
		}
		if err := maySet(by, job.Spec, request); err != nil {
			return err
		}
		if id, err = f.core.Run(name, request, by.User, now); err == nil {
			job, _ = f.core.Job(name)
			run = liveRun(job, id)
		}
		return err
	})
	switch {
	case err != nil:
		return client.Run{}, err
	case run == nil:
		return f.FindRun(name, id)
	}
	return *run, nil
}

// digest is never 0, which stands for no key.
func digest(format string, args ...any) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, format, args...))
	return max(1, binary.BigEndian.Uint64(sum[:]))
}

// toRerun finds the run whose failed instances are asked for, if any are.
func (f *Framework) toRerun(job scheduler.JobView, asked client.RunRequest) (*records.Run, error) {
	switch {
	case asked.RerunOf != 0:
		return f.wholeRun(job, asked.RerunOf)
	case !asked.Failed:
		return nil, nil
	case job.Run == nil:
		return nil, errorf(ErrConflict, "job %s has not run yet, so nothing of it has failed", job.Name)
	}
	return f.wholeRun(job, job.Run.Number)
}

// maySet holds a run's variables, also those that it inherits, to the rules for a spec's.
func maySet(by access.Caller, spec jobs.Spec, request scheduler.RunRequest) error {
	env := map[string]string{}
	if request.Rerun != nil {
		maps.Copy(env, envOf(*request.Rerun))
	}
	maps.Copy(env, request.Env)
	if err := spec.CheckRunEnv(env); err != nil {
		return kindError{ErrInvalid, err}
	}
	if privilege := privilegedVariable(spec, env); privilege != "" && by.Level != access.Admin {
		return errorf(ErrForbidden, "this run of job %s %s, which only an admin may ask for", spec.Name, privilege)
	}
	return nil
}

// suitsWaitingRuns refuses a new spec that a waiting run would take on, if the run's
// variables were checked against one in which they meant something else.
func suitsWaitingRuns(job scheduler.JobView, spec jobs.Spec) error {
	for _, run := range job.Runs {
		if run.State != client.Waiting || len(run.Env) == 0 {
			continue
		}
		env := envOf(run)
		err := spec.CheckRunEnv(env)
		if privilege := privilegedVariable(spec, env); privilege != "" && privilege != privilegedVariable(job.Spec, env) {
			err = fmt.Errorf("it then %s", privilege)
		}
		if err != nil {
			return errorf(ErrConflict, "job %s: run %d still waits, with variables that do not suit the new spec; cancel it first: %s", job.Name, run.Number, err.Error())
		}
	}
	return nil
}

// Cancel ends one run of a job, or with 0 all that have not ended, and returns them. Their tasks are killed.
func (f *Framework) Cancel(ctx context.Context, by access.Caller, name string, id uint64) (client.RunList, error) {
	var cancelled []uint64
	err := f.write(ctx, by, func(now time.Time) (err error) {
		if err := f.owns(by, name); err != nil {
			return err
		}
		cancelled, err = f.core.Cancel(name, id, by.User, now)
		return err
	})
	if err != nil {
		return client.RunList{}, err
	}
	all, err := f.Runs(name, strconv.FormatUint(cancelled[0]-1, 10), maxPage)
	return client.RunList{Runs: slices.DeleteFunc(all.Runs, func(r client.Run) bool { return !slices.Contains(cancelled, r.ID) })}, err
}

// Runs returns a page of a job's runs, oldest first.
func (f *Framework) Runs(name, after string, limit int) (client.RunList, error) {
	number, size, err := numberedPage(after, limit)
	if err != nil {
		return client.RunList{}, err
	}
	return read(f, func() (client.RunList, error) {
		job, err := f.findJob(name)
		if err != nil {
			return client.RunList{}, err
		}
		runs, err := f.store.EndedRuns(name)
		if err != nil {
			return client.RunList{}, err
		}
		runs = append(runs, job.Runs...)
		runs = slices.DeleteFunc(runs, func(r records.Run) bool { return r.Number <= number })
		slices.SortFunc(runs, func(a, b records.Run) int { return cmp.Compare(a.Number, b.Number) })
		page, next := cutPage(runs, size, func(r records.Run) string { return strconv.FormatUint(r.Number, 10) })
		return client.RunList{Runs: convert(page, func(r records.Run) client.Run { return *runIn(job, &r) }), Next: next}, nil
	})
}

// FindRun returns one run of a job.
func (f *Framework) FindRun(name string, id uint64) (client.Run, error) {
	return read(f, func() (client.Run, error) {
		job, err := f.findBatch(name)
		if err != nil {
			return client.Run{}, err
		}
		if run := liveRun(job, id); run != nil {
			return *run, nil
		}
		record, err := f.wholeRun(job, id)
		if err != nil {
			return client.Run{}, err
		}
		return runOf(*record, 0), nil
	})
}

func (f *Framework) findBatch(name string) (scheduler.JobView, error) {
	job, err := f.findJob(name)
	if err == nil && job.Spec.Kind != jobs.Batch {
		err = errorf(ErrConflict, "job %s is a service, and only batch jobs have runs", name)
	}
	return job, err
}

// wholeRun finds a run with its failures.
func (f *Framework) wholeRun(job scheduler.JobView, id uint64) (*records.Run, error) {
	if record, found := f.core.FindRun(job.Name, id); found {
		return &record, nil
	}
	record, err := f.store.EndedRun(job.Name, id)
	if record == nil && err == nil {
		err = errorf(ErrNotFound, "job %s has no run %d, or it has left the job's history", job.Name, id)
	}
	return record, err
}

// liveRun gives nil for a run that is in the history.
func liveRun(job scheduler.JobView, id uint64) *client.Run {
	if i := slices.IndexFunc(job.Runs, func(r records.Run) bool { return r.Number == id }); i >= 0 {
		return runIn(job, &job.Runs[i])
	}
	return nil
}

func runIn(job scheduler.JobView, r *records.Run) *client.Run {
	if r == nil {
		return nil
	}
	return new(runOf(*r, job.RunTasks[r.Number]))
}

func runOf(r records.Run, tasks int) client.Run {
	run := client.Run{
		ID: r.Number, Job: r.Job, Version: r.Version, State: r.State, Message: r.Message,
		Trigger: r.Trigger, By: r.By, RerunOf: r.RerunOf, Env: envOf(r),
		ScheduledFor: timeOf(cmp.Or(r.ScheduledFor, r.Created)), Created: timeOf(r.Created), Started: timeOf(r.Started), Ended: timeOf(r.Ended),
		Instances: int(r.Instances), Succeeded: int(r.Succeeded), Failed: int(r.Failed),
	}
	if open := run.Instances - run.Succeeded - run.Failed; !run.Done() {
		// An instance that has its result may still have a task on its way out.
		run.Running = min(tasks, open)
		run.Pending = open - run.Running
	}
	if len(r.After) > 0 {
		run.After = map[string]uint64{}
	}
	for _, parent := range r.After {
		run.After[parent.Job] = parent.Run
	}
	return run
}

func envOf(r records.Run) map[string]string {
	if len(r.Env) == 0 {
		return nil
	}
	env := make(map[string]string, len(r.Env))
	for _, v := range r.Env {
		env[v.Name] = v.Value
	}
	return env
}

// Pipeline returns the pipeline that a job is part of, which may be that job alone.
func (f *Framework) Pipeline(name string) (client.Pipeline, error) {
	stages, err := read(f, func() ([]scheduler.Stage, error) { return f.core.Pipeline(name) })
	return client.Pipeline{Jobs: convert(stages, func(s scheduler.Stage) client.Stage {
		stage := client.Stage{Name: s.Name, State: s.State, After: []string{}, Run: runIn(s.JobView, s.Run), HeldUpBy: s.HeldUpBy}
		if s.State != client.Deleting { // it has left its pipeline then
			stage.After = append(stage.After, s.Spec.After...)
		}
		return stage
	})}, err
}
