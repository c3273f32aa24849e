package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/tender/tender/jobs"
)

// VersionView is one version of a job. Its Spec must not be changed.
type VersionView struct {
	Version uint64
	Created time.Time
	Spec    jobs.Spec
	// By is the user who made it, and Cause how: apply, scale, restart, rollback or revert.
	By, Cause string
	// Rollout is, for a service, running, succeeded, failed or superseded. Message is why it failed.
	Rollout, Message string
}

// History gives the versions of a job that are kept, oldest first.
func (c *Core) History(name string) ([]VersionView, error) {
	j, err := c.findJob(name)
	if err != nil {
		return nil, err
	}
	views := make([]VersionView, len(j.versions))
	for i, v := range j.versions {
		views[i] = v.view()
	}
	return views, nil
}

func (v *version) view() VersionView {
	return VersionView{v.number, time.Unix(0, v.created), v.spec, v.by, v.cause, v.rollout, v.message}
}

// changeable finds a job that is not being deleted.
func (c *Core) changeable(name string) (*job, error) {
	j, err := c.findJob(name)
	if err == nil && j.record.Deleting {
		return nil, beingDeleted(j)
	}
	return j, err
}

// Restart replaces all tasks of a service, as the rollout of a new version with the same spec.
func (c *Core) Restart(name, by string, now time.Time) (Applied, error) {
	c.advance(now)
	j, err := c.changeable(name)
	if err != nil {
		return Applied{}, err
	}
	if !j.service() {
		return Applied{}, refusal{ErrConflict, fmt.Sprintf("job %s is a batch job, and only services restart: `tender run %[1]s` runs it again", name)}
	}
	v, err := c.prepare(j.newest.spec, by, causeRestart)
	if err != nil {
		return Applied{}, err
	}
	v.fingerprint += v.number // so that no task matches
	return c.install(v), nil
}

// RollbackTarget gives the version that Rollback would go back to.
func (c *Core) RollbackTarget(name string, number uint64) (VersionView, error) {
	j, err := c.changeable(name)
	if err != nil {
		return VersionView{}, err
	}
	if number == 0 {
		if number = j.lastGood(); number == 0 {
			return VersionView{}, refusal{ErrConflict, fmt.Sprintf("job %s has no earlier version to go back to that did not fail; name one from `tender history %[1]s`", name)}
		}
	}
	v := j.version(number)
	if v == nil {
		return VersionView{}, refusal{ErrNotFound, fmt.Sprintf("job %s has no version %d; `tender history %[1]s` lists those that are kept", name, number)}
	}
	return v.view(), nil
}

// lastGood is the newest version that worked and has other tasks than the newest,
// or else the newest earlier one that did not fail, or 0.
func (j *job) lastGood() uint64 {
	var fallback uint64
	for _, v := range slices.Backward(j.versions[:len(j.versions)-1]) {
		// Going back over a restart that has succeeded would only restart again.
		differs := v.fingerprint != j.newest.fingerprint && (j.newest.rollout != rolloutSucceeded || v.spec.Fingerprint() != j.newest.spec.Fingerprint())
		if differs && (!j.service() || v.rollout == rolloutSucceeded) {
			return v.number
		}
		// Once a version has worked, one that was overtaken on its way is no safe place.
		worked := v.rollout == rolloutSucceeded || j.record.Stable == 0 && v.rollout != rolloutFailed
		if fallback == 0 && worked && (differs || !v.spec.Equal(j.newest.spec)) {
			fallback = v.number
		}
	}
	return fallback
}

// Rollback makes a new version from an earlier one: that number, or with 0 the
// last that worked. Tasks that still run that version stay.
func (c *Core) Rollback(name string, number uint64, by string, now time.Time) (Applied, error) {
	c.advance(now)
	target, err := c.RollbackTarget(name, number)
	if err != nil {
		return Applied{}, err
	}
	j := c.jobs[name]
	return c.goBack(j, j.version(target.Version), by, causeRollback)
}

func (c *Core) goBack(j *job, to *version, by, cause string) (Applied, error) {
	if to.fingerprint == j.newest.fingerprint && to.spec.Equal(j.newest.spec) {
		return c.install(j.newest), nil
	}
	v, err := c.prepare(to.spec, by, cause)
	if err == nil {
		err = c.checkPipelines(v)
	}
	if err != nil {
		return Applied{}, err
	}
	v.fingerprint = to.fingerprint
	return c.install(v), nil
}

// Promote lets a rollout go on beyond its canaries.
func (c *Core) Promote(name, by string, now time.Time) error {
	c.advance(now)
	j, err := c.changeable(name)
	if err != nil {
		return err
	}
	if j.record.CanariesBelow == 0 {
		return refusal{ErrConflict, fmt.Sprintf("job %s has no rollout with canaries to promote", name)}
	}
	j.record.CanariesBelow, j.rollout.deadline = 0, 0
	c.jobChanged(j)
	c.jobEvent("rollout.promoted", j, by, "")
	c.settleJob(j)
	return nil
}

// Pause pauses or resumes a job. It stops no task. A paused service keeps its
// instances filled, but its rollout stands still. A paused batch job starts no task.
func (c *Core) Pause(name string, paused bool, by string, now time.Time) error {
	c.advance(now)
	j, err := c.changeable(name)
	if err != nil || j.record.Paused == paused {
		return err
	}
	j.record.Paused = paused
	c.jobChanged(j)
	if paused {
		c.jobEvent("job.paused", j, by, "")
	} else {
		c.jobEvent("job.resumed", j, by, "")
	}
	c.settleJob(j)
	return nil
}
