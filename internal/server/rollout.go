package server

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
)

// History returns the versions of a job that are kept, oldest first.
func (f *Framework) History(name string) (client.VersionList, error) {
	views, err := read(f, func() ([]scheduler.VersionView, error) { return f.core.History(name) })
	if err != nil {
		return client.VersionList{}, err
	}
	versions := make([]client.Version, len(views))
	for i, v := range views {
		versions[i] = versionOf(v)
		if i > 0 {
			versions[i].Changes = append(versions[i].Changes, jobs.Diff(views[i-1].Spec, v.Spec)...)
		}
	}
	return client.VersionList{Versions: versions}, nil
}

func versionOf(v scheduler.VersionView) client.Version {
	return client.Version{
		Version: v.Version, Created: v.Created.UTC(), By: v.By, Cause: v.Cause,
		Rollout: v.Rollout, Message: v.Message, Spec: v.Spec, Changes: []jobs.Change{},
	}
}

// Restart replaces all tasks of a service, as the rollout of a new version with
// the same spec. Here and in Rollback, Promote and Pause, the job must be at
// version unless that is 0.
func (f *Framework) Restart(ctx context.Context, by access.Caller, name string, version uint64) (client.Applied, error) {
	var applied scheduler.Applied
	err := f.writeIfMaySubmit(ctx, by, name, version, func(now time.Time) (err error) {
		applied, err = f.core.Restart(name, by.User, now)
		return err
	})
	return appliedOf(applied), err
}

// Rollback makes a new version from an earlier one, which must be a spec that the caller could apply.
func (f *Framework) Rollback(ctx context.Context, by access.Caller, name string, to client.RollbackRequest, version uint64) (client.Applied, error) {
	var applied scheduler.Applied
	err := f.writeIfMayStart(ctx, by, name, version, func(now time.Time) error {
		target, err := f.allowedTarget(by, name, to.Version)
		if err != nil {
			return err
		}
		if err := f.core.CheckSize(&target.Spec); err != nil && !to.Force {
			return err
		}
		applied, err = f.core.Rollback(name, target.Version, by.User, now)
		return err
	})
	return appliedOf(applied), err
}

// allowedTarget finds the version of a rollback, and fails if the caller may not go back to it.
func (f *Framework) allowedTarget(by access.Caller, name string, version uint64) (scheduler.VersionView, error) {
	target, err := f.core.RollbackTarget(name, version)
	if err != nil {
		return target, err
	}
	job, _ := f.core.Job(name)
	return target, cmp.Or(f.mayReturnTo(by, target), f.maySubmit(by, target.Spec), suitsWaitingRuns(job, target.Spec))
}

// RollbackTarget returns the version that Rollback would go back to, without its Changes.
func (f *Framework) RollbackTarget(name string, to client.RollbackRequest) (client.Version, error) {
	view, err := read(f, func() (scheduler.VersionView, error) { return f.core.RollbackTarget(name, to.Version) })
	return versionOf(view), err
}

// Promote lets a rollout go on beyond its canaries, and returns the job.
func (f *Framework) Promote(ctx context.Context, by access.Caller, name string, version uint64) (client.Job, error) {
	var left client.Job
	err := f.writeIfMaySubmit(ctx, by, name, version, func(now time.Time) error {
		defer func() { left = f.leftJob(name) }()
		return f.core.Promote(name, by.User, now)
	})
	return f.written(left, err)
}

// Pause pauses or resumes a job, and returns it. A paused service keeps its
// instances filled, but its rollout stands still. A paused batch job starts no task.
func (f *Framework) Pause(ctx context.Context, by access.Caller, name string, paused bool, version uint64) (client.Job, error) {
	command := f.writeIfMaySubmit
	if paused {
		command = f.writeIfMayStart
	}
	var left client.Job
	err := command(ctx, by, name, version, func(now time.Time) error {
		defer func() { left = f.leftJob(name) }()
		return f.core.Pause(name, paused, by.User, now)
	})
	return f.written(left, err)
}

func appliedOf(a scheduler.Applied) client.Applied {
	return client.Applied{Name: a.Name, Version: a.Version, Outcome: a.Outcome, RunID: a.Run}
}

var (
	// These explain a service's other reasons, and so come first.
	rootReasons = []string{"not_subscribed", "paused", "awaiting_promotion", "surge_blocked", "crash_loop"}
	// Every rollout that goes well has these, or they only repeat its state.
	passingReasons = []string{"rolling_out", "rollout_failed", "awaiting_offer", "placing", "starting", "min_healthy", "leaving"}
)

// blocker picks the reason that most holds a service up, or nil.
func blocker(why client.Why) *client.Reason {
	i := slices.IndexFunc(why.Reasons, func(r client.Reason) bool { return slices.Contains(rootReasons, r.Code) })
	if i < 0 {
		i = slices.IndexFunc(why.Reasons, func(r client.Reason) bool { return !slices.Contains(passingReasons, r.Code) })
	}
	if i < 0 {
		return nil
	}
	return &why.Reasons[i]
}
