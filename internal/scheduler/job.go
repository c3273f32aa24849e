package scheduler

import (
	"fmt"
	"slices"

	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

type job struct {
	record protos.JobRecord
	// newest is the version that was applied last. Tasks are launched from active,
	// which is an older one while a batch run of that is under way.
	newest, active *version

	// instances are the service's, or the present run's. Those from *next() on have
	// had no task, and cost nothing.
	instances              table[instance]
	serviceNext, replacing uint32
	// ready may start now, in this order, unless their flag has been cleared since.
	ready []*instance
	// These count instances.
	readyCount, delayed, troubled int
	// toReplace may have tasks of an older version.
	toReplace []*instance

	tasks       taskList
	whereabouts whereabouts
	// These count tasks.
	states            stateCounts
	serving, outdated int

	queued queued
	// loosened is whether its constraints may now allow agents that they did not.
	loosened, touched, dirty, removed bool
}

// version is a spec, and what is worked out from it once for all its tasks.
type version struct {
	number      uint64
	created     int64
	spec        jobs.Spec
	fingerprint uint64
	request     offers.Request
	rules       []rule
	// role is the one whose offers the tasks take. It is nil if the server does not have it.
	role *role
	// shape is equal for versions that fit in the same places.
	shape    string
	template *template // built at the first launch
}

func (c *Core) newVersion(spec jobs.Spec, number uint64) (*version, error) {
	v := &version{number: number, created: c.wall, spec: spec, request: spec.Request(), role: c.roles[0]}
	if spec.Role != "" {
		v.role = c.roleNamed(spec.Role)
	}
	var err error
	if v.rules, err = compileRules(spec.Constraints); err != nil {
		return nil, fmt.Errorf("job %s: %w", spec.Name, err)
	}
	v.shape = fmt.Sprintf("%v %q", v.request, spec.Constraints)
	if v.relative() {
		v.shape += spec.Name
	}
	return v, nil
}

func (j *job) name() string { return j.record.Name }

func (j *job) service() bool { return j.newest.spec.Kind == jobs.Service }

// run is the number of the run that the instances belong to, or 0.
func (j *job) run() uint64 {
	if j.record.Run == nil {
		return 0
	}
	return j.record.Run.Number
}

// size is how many instances are wanted.
func (j *job) size() uint32 {
	switch {
	case j.record.Deleting:
		return 0
	case j.service():
		return uint32(*j.active.spec.Instances)
	case j.record.Run != nil && j.record.Run.State != runCancelled:
		return j.record.Run.Instances
	}
	return 0
}

func (j *job) next() *uint32 {
	if j.record.Run != nil {
		return &j.record.Run.Next
	}
	return &j.serviceNext
}

// waiting counts the instances that could start now.
func (j *job) waiting() int { return j.readyCount + max(0, int(j.size())-int(*j.next())) }

// activate makes v the version that new tasks are launched from.
func (c *Core) activate(j *job, v *version) {
	old := j.active
	j.active = v
	c.dropUnused(j, old)
	j.whereabouts = newWhereabouts(v)
	for t := range j.tasks.after(0) {
		if t.counted.present {
			j.whereabouts.add(t.agent, 1)
		}
		c.recount(t)
	}
	c.touch(j)
}

func (c *Core) dropUnused(j *job, v *version) {
	if v != nil && v != j.newest && v != j.active {
		c.dirty.versions = append(c.dirty.versions, jobVersion{j, v})
	}
}

// finishDelete removes a job that is being deleted once it has no live task. Its
// tasks in doubt stay on record, and are killed if they come back.
func (c *Core) finishDelete(j *job) {
	if j.removed || j.states.live() > 0 {
		return
	}
	for t := range j.tasks.after(0) {
		t.job = nil
	}
	j.removed = true
	delete(c.jobs, j.name())
	i, _ := slices.BinarySearch(c.jobNames, j.name())
	c.jobNames = slices.Delete(c.jobNames, i, i+1)
	c.usage.ForgetJob(j.name())
	c.jobChanged(j)
	c.touch(j)
	c.note("job " + j.name() + " is deleted")
}

func (c *Core) addJob(record protos.JobRecord) *job {
	j := &job{record: record}
	c.jobs[record.Name] = j
	i, _ := slices.BinarySearch(c.jobNames, record.Name)
	c.jobNames = slices.Insert(c.jobNames, i, record.Name)
	return j
}
