package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/jobs"
)

// refusal is an error of a kind that its text does not repeat.
type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

// The outcomes of applying a spec.
const (
	Created   = "created"
	Updated   = "updated"
	Unchanged = "unchanged"
)

// Applied is what became of one spec.
type Applied struct {
	Name    string
	Version uint64
	Outcome string
	// Run is the number of the run that it started, or 0.
	Run uint64
}

// How a version came about. These are stored and shown.
const (
	causeApply    = "apply"
	causeScale    = "scale"
	causeRestart  = "restart"
	causeRollback = "rollback"
	causeRevert   = "revert"
)

// Apply creates or updates jobs from normalized specs, all or none. The specs
// must not change afterwards. Like every command, it is told which user gives it.
func (c *Core) Apply(specs []jobs.Spec, by string, now time.Time) ([]Applied, error) {
	c.advance(now)
	return c.apply(specs, by, causeApply)
}

func (c *Core) apply(specs []jobs.Spec, by, cause string) ([]Applied, error) {
	versions := make([]*version, len(specs))
	named := make(map[string]bool, len(specs))
	for i, spec := range specs {
		if named[spec.Name] {
			return nil, refusal{ErrInvalid, fmt.Sprintf("job %s is given twice", spec.Name)}
		}
		named[spec.Name] = true
		if j := c.jobs[spec.Name]; j != nil && !j.record.Deleting && j.newest.spec.Equal(spec) {
			versions[i] = j.newest
			continue
		}
		var err error
		if versions[i], err = c.prepare(spec, by, cause); err != nil {
			return nil, err
		}
	}
	if err := c.checkPipelines(versions...); err != nil {
		return nil, err
	}
	applied := make([]Applied, len(specs))
	for i, v := range versions {
		applied[i] = c.install(v)
	}
	return applied, nil
}

// prepare checks a spec and gives the job's next version. It changes nothing.
func (c *Core) prepare(spec jobs.Spec, by, cause string) (*version, error) {
	j, number := c.jobs[spec.Name], uint64(1)
	switch {
	case j == nil:
	case j.record.Deleting:
		return nil, beingDeleted(j)
	case j.newest.spec.Kind != spec.Kind:
		return nil, refusal{ErrConflict, fmt.Sprintf("job %s is of kind %s, and cannot become of kind %s: delete it first", spec.Name, j.newest.spec.Kind, spec.Kind)}
	default:
		number = j.newest.number + 1
	}
	v, err := c.newVersion(spec, number)
	if err != nil {
		return nil, refusal{ErrInvalid, err.Error()}
	}
	// A job that has outlived its role can still be scaled down.
	if v.role == nil && (j == nil || j.newest.spec.Role != spec.Role) {
		return nil, refusal{ErrInvalid, fmt.Sprintf("job %s: role: %s", spec.Name, c.roleMissing(spec.Role))}
	}
	if err := cmp.Or(checkQueue(c.tree, &spec), c.checkMaxTask(&spec), c.checkSchedule(&spec), c.checkContainer(&spec), c.checkSecrets(&spec), c.checkLaunchSize(j, &spec, cause), c.checkVolumes(&spec), c.checkVolumesPartition(&spec)); err != nil {
		return nil, refusal{ErrInvalid, fmt.Sprintf("job %s: %s", spec.Name, err)}
	}
	v.by, v.cause, v.fingerprint = by, cause, spec.Fingerprint()
	if j != nil {
		// The stored fingerprint counts: a restart changes it, and a later release may compute another.
		for _, earlier := range slices.Backward(j.versions) {
			if earlier.spec.Fingerprint() == v.fingerprint {
				v.fingerprint = earlier.fingerprint
				break
			}
		}
	}
	return v, nil
}

func (c *Core) roleMissing(role string) string {
	return fmt.Sprintf("the server is not subscribed to role %q, only to %s; add it to --roles", role, strings.Join(c.config.Roles, ", "))
}

func beingDeleted(j *job) error {
	return refusal{ErrConflict, fmt.Sprintf("job %s is being deleted; try again when its tasks have ended", j.name())}
}

func (c *Core) install(v *version) Applied {
	applied := Applied{Name: v.spec.Name, Version: v.number, Outcome: Updated}
	j, before := c.jobs[v.spec.Name], &jobs.Spec{}
	switch {
	case j == nil:
		j = c.addJob(records.Job{Name: v.spec.Name, Created: c.stamp(), FirstSeq: c.framework.LastSeq + 1})
		applied.Outcome = Created
	case j.newest == v:
		applied.Outcome = Unchanged
		return applied
	default:
		before = &j.newest.spec
	}
	c.addVersion(j, v)
	c.jobEvent("job."+applied.Outcome, j, v.by, v.cause)
	if j.service() {
		c.updateService(j)
	} else {
		applied.Run = c.updateBatch(j, before)
	}
	return applied
}

func (c *Core) findJob(name string) (*job, error) {
	if j := c.jobs[name]; j != nil {
		return j, nil
	}
	return nil, refusal{ErrNotFound, fmt.Sprintf("there is no job %q", name)}
}

// Scale sets the number of a service's instances. That is a new version, which restarts nothing.
func (c *Core) Scale(name string, instances int, by string, now time.Time) error {
	c.advance(now)
	j, err := c.findJob(name)
	if err != nil {
		return err
	}
	if !j.service() {
		return refusal{ErrConflict, fmt.Sprintf("job %s is a batch job, and only services scale: change instances in its file and apply that", name)}
	}
	spec := j.newest.spec
	spec.Instances = &instances
	if spec, err = spec.Normalize(); err != nil {
		return refusal{ErrInvalid, err.Error()}
	}
	_, err = c.apply([]jobs.Spec{spec}, by, causeScale)
	return err
}

// Delete kills a job's tasks, and removes the job when none is live.
func (c *Core) Delete(name, by string, now time.Time) error {
	c.advance(now)
	j, err := c.findJob(name)
	if err != nil {
		return err
	}
	if children := c.children[name]; len(children) > 0 {
		return refusal{ErrConflict, fmt.Sprintf("other jobs run after job %s: %.2000s; delete them first, or take it out of their `after`", name, strings.Join(children, ", "))}
	}
	if !j.record.Deleting {
		c.relink(j, j.newest.spec.After, nil)
	}
	j.record.Deleting, j.schedule, j.dueAt = true, nil, 0
	c.jobEvent("job.deleting", j, by, "")
	for _, in := range j.instances.sorted() {
		c.dropInstance(in, stopDeleted)
	}
	for _, r := range j.open() {
		c.cancel(j, r, "", "the job is deleted")
	}
	if j.active != j.newest {
		c.activate(j, j.newest) // as a restart would, so that its last tasks count for one queue
	}
	c.jobChanged(j)
	c.touch(j)
	c.finishDelete(j)
	return nil
}

// Kill stops a task, which may be one that is reported as unknown. A service
// replaces it, and an instance of a batch run fails.
func (c *Core) Kill(id, by string, now time.Time) error {
	c.advance(now)
	if u, found := c.unknown[id]; found {
		delete(c.unknown, id)
		c.killStray(id, u.agentID, u.state, stopOperator)
		c.taskEvent("task.kill", c.task(id), by, "")
		return nil
	}
	t := c.task(id)
	if t == nil {
		return refusal{ErrNotFound, fmt.Sprintf("there is no task %q, or it has ended", id)}
	}
	in := t.instance
	c.taskEvent("task.kill", t, by, "")
	c.stop(t, stopOperator)
	if in != nil {
		c.settle(in)
	}
	return nil
}
