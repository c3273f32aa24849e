package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/jobs"
)

// write runs command in a turn and waits for that turn's commit. If ctx ends
// first, the command has not run: once it has, the caller learns the outcome.
func (f *Framework) write(ctx context.Context, by access.Caller, command func(now time.Time) error) error {
	if err := cmp.Or(needs(by, access.Submit), ctx.Err()); err != nil {
		return err
	}
	var refused error
	stored := make(chan error, 1)
	if err := f.post(ctx, f.commands, input{func(now time.Time) { refused = command(now) }, stored}); err != nil {
		return err
	}
	if err := <-stored; err != nil {
		return err
	}
	return refused
}

// writeIfMayStart is write for a command that has a say in which tasks a job starts.
func (f *Framework) writeIfMayStart(ctx context.Context, by access.Caller, name string, version uint64, command func(now time.Time) error) error {
	return f.write(ctx, by, func(now time.Time) error {
		if err := cmp.Or(f.mayStart(by, name), f.expect(name, version)); err != nil {
			return err
		}
		return command(now)
	})
}

// writeIfMaySubmit is writeIfMayStart for a command that starts more tasks in the job's queue.
func (f *Framework) writeIfMaySubmit(ctx context.Context, by access.Caller, name string, version uint64, command func(now time.Time) error) error {
	return f.writeIfMayStart(ctx, by, name, version, func(now time.Time) error {
		job, _ := f.core.Job(name)
		if err := f.maySubmit(by, job.Spec); err != nil {
			return err
		}
		return command(now)
	})
}

// expect refuses a write to a job that is not at the version given, unless that is 0.
func (f *Framework) expect(name string, version uint64) error {
	if version == 0 {
		return nil
	}
	switch job, exists := f.core.Job(name); {
	case !exists:
		return errorf(ErrStale, "job %.128q was expected at version %d, and does not exist", name, version)
	case job.Version != version:
		return errorf(ErrStale, "job %q is at version %d, not %d: read it again and repeat the change", name, job.Version, version)
	}
	return nil
}

func normalize(specs []jobs.Spec) ([]jobs.Spec, error) {
	normal := make([]jobs.Spec, len(specs))
	for i, spec := range specs {
		// The size limit must still hold once admit has filled these two in.
		filled := spec
		filled.Owner, filled.User = cmp.Or(spec.Owner, strings.Repeat("x", maxOwner)), cmp.Or(spec.User, unprivileged)
		var err error
		if normal[i], err = filled.Normalize(); err != nil {
			return nil, kindError{ErrInvalid, fmt.Errorf("job %.128q: %w", spec.Name, err)}
		}
		normal[i].Owner, normal[i].User = spec.Owner, spec.User
	}
	return normal, nil
}

// Apply validates jobs and creates or updates them, all or none. A job that is
// named in versions, which may be nil, must be at that version. A job without an
// owner keeps the one it has, or becomes the caller's. A task that is larger
// than every agent of its partition is refused, once agents are known; with
// force it waits for one. A queue's max_task holds either way.
func (f *Framework) Apply(ctx context.Context, by access.Caller, specs []jobs.Spec, versions map[string]uint64, force bool) ([]client.Applied, error) {
	return f.apply(ctx, by, specs, versions, force, func() {})
}

// Put is Apply for one job, and returns that. Unless version is 0, the job must be at it.
func (f *Framework) Put(ctx context.Context, by access.Caller, spec jobs.Spec, version uint64, force bool) (_ client.Job, created bool, _ error) {
	var left client.Job
	applied, err := f.apply(ctx, by, []jobs.Spec{spec}, map[string]uint64{spec.Name: version}, force, func() { left = f.leftJob(spec.Name) })
	job, err := f.written(left, err)
	return job, err == nil && applied[0].Outcome == client.Created, err
}

// leftJob is a job as a write leaves it, in that write's turn.
func (f *Framework) leftJob(name string) client.Job {
	if view, exists := f.core.Job(name); exists {
		return jobOf(view)
	}
	return client.Job{}
}

// written gives the reply to a write: the job as it is now, unless another write has come between.
// With that one's version in If-Match, the caller would undo a change that it has never looked at.
func (f *Framework) written(left client.Job, refused error) (client.Job, error) {
	if refused != nil {
		return client.Job{}, refused
	}
	if job, err := f.Job(left.Name); err == nil && job.Version == left.Version && job.Created.Equal(left.Created) {
		return job, nil
	}
	return left, nil
}

func (f *Framework) apply(ctx context.Context, by access.Caller, specs []jobs.Spec, versions map[string]uint64, force bool, then func()) ([]client.Applied, error) {
	normal, err := normalize(specs)
	if err != nil {
		return nil, err
	}
	results := make([]client.Applied, 0, len(specs))
	err = f.write(ctx, by, func(now time.Time) error {
		admitted, err := f.admit(by, normal)
		if err != nil {
			return err
		}
		if err := f.maySubmit(by, admitted...); err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(versions)) {
			if err := f.expect(name, versions[name]); err != nil {
				return err
			}
		}
		if !force {
			if err := cmp.Or(f.oversized(admitted)...); err != nil {
				return err
			}
		}
		applied, err := f.core.Apply(admitted, by.User, now)
		for _, a := range applied {
			results = append(results, appliedOf(a))
		}
		then()
		return err
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// Scale sets the number of a job's instances, and returns the job. Unless
// version is 0, the job must be at it.
func (f *Framework) Scale(ctx context.Context, by access.Caller, name string, instances int, version uint64) (client.Job, error) {
	var left client.Job
	err := f.writeIfMaySubmit(ctx, by, name, version, func(now time.Time) error {
		defer func() { left = f.leftJob(name) }()
		return f.core.Scale(name, instances, by.User, now)
	})
	return f.written(left, err)
}

// Delete starts to kill a job's tasks. The job goes when they have ended. Unless
// version is 0, the job must be at it.
func (f *Framework) Delete(ctx context.Context, by access.Caller, name string, version uint64) error {
	return f.write(ctx, by, func(now time.Time) error {
		if err := cmp.Or(f.owns(by, name), f.expect(name, version)); err != nil {
			return err
		}
		return f.core.Delete(name, by.User, now)
	})
}

// Kill starts to kill a task, which may be one of Status's unknown tasks. A
// service replaces it.
func (f *Framework) Kill(ctx context.Context, by access.Caller, taskID string) error {
	return f.write(ctx, by, func(now time.Time) error {
		if by.Level != access.Admin {
			task, known := f.core.Task(taskID)
			if !known {
				return errorf(ErrNotFound, "there is no task %.200q, or it has ended; only an admin may kill one that is reported as unknown", taskID)
			}
			if err := f.ownsTask(by, task); err != nil {
				return err
			}
		}
		return f.core.Kill(taskID, by.User, now)
	})
}
