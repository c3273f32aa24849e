package scheduler

import (
	"fmt"
	"slices"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/schedule"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
)

type job struct {
	record records.Job
	// versions is oldest first. Tasks are launched from the active one, which is
	// the newest, but for a batch run that is under way with an older one.
	versions       []*version
	newest, active *version

	// instances are the service's, or those of runs, by slot. Those that have not had a
	// task are not there, and cost nothing. A service's numbers can have gaps.
	instances table[instance]
	lowestGap uint32 // no gap is below it
	// These count instances.
	count, delayed, pinned int
	rollout                rollout

	// runs have begun, and queued wait to. The record has neither while the job is loaded.
	runs, queued []*run
	schedule     *schedule.Schedule
	// dueAt is its entry in the calendar, or 0.
	dueAt int64
	// mayFollow is whether its parents may have a new round for it.
	mayFollow bool
	blames    blames
	// main launches the active version. While a rollout is held back, fallback
	// launches the stable one for the instances that it has not reached.
	main     lane
	fallback *lane
	// mover launches the replacement of a task that is being shuffled, until moveUntil.
	mover                     *lane
	moveUntil, shuffleAgainAt moment
	forecast                  forecast
	alarm                     alarm
	// pending and demand are what the totals have of the job.
	pending, demand demand
	stakes          []*stake

	tasks  taskList
	census census
	// These count tasks.
	states                            stateCounts
	present, serving, outdated, bulky int

	touched, dirty, removed bool
}

// versionsKept is how far back a job's history goes, besides the versions in use.
const versionsKept = 20

// version is a spec, and what is worked out from it once for all its tasks.
type version struct {
	number      uint64
	created     int64
	spec        jobs.Spec
	fingerprint uint64
	// by and cause say who made it and how, rollout and message what became of it.
	by, cause, rollout, message string
	// request is what a task takes from an offer, with its volume if it is to make one.
	request offers.Request
	// taken is what a task last took for it.
	taken offers.Resources
	rules []rule
	// role is the one whose offers the tasks take. It is nil if the server does not have it.
	role      *role
	partition *partition
	// shape is equal for versions that fit in the same places.
	shape    string
	template *template // built at the first launch
	// secrets is the generation of the secrets that are in template.
	secrets        int
	dirty, dropped bool
}

func (c *Core) newVersion(spec jobs.Spec, number uint64) (*version, error) {
	v := &version{number: number, created: c.wall, spec: spec, request: spec.Request(), role: c.roles[0], partition: c.partitionNamed(spec.Partition)}
	if spec.Role != "" {
		v.role = c.roleNamed(spec.Role)
	}
	if spec.Persistent != nil {
		// Only what is unreserved can be reserved.
		v.request.Scalars, v.request.Role = sizeOf(&spec), ""
	}
	var err error
	if v.rules, err = compileRules(spec.Constraints); err != nil {
		return nil, fmt.Errorf("job %s: %w", spec.Name, err)
	}
	v.shape = fmt.Sprintf("%q %v %q", spec.Role, v.request, spec.Constraints)
	if v.relative() || spec.Gang {
		v.shape += spec.Name
	}
	return v, nil
}

func (j *job) version(number uint64) *version {
	if i := slices.IndexFunc(j.versions, func(v *version) bool { return v.number == number }); i >= 0 {
		return j.versions[i]
	}
	return nil
}

func (j *job) name() string { return j.record.Name }

func (j *job) service() bool { return j.newest.spec.Kind == jobs.Service }

// size is how many instances a service wants.
func (j *job) size() uint32 {
	if j.record.Deleting || !j.service() {
		return 0
	}
	return uint32(*j.active.spec.Instances)
}

// fresh counts the instances that are wanted and have not had a task.
func (j *job) fresh() int {
	n := max(0, int(j.size())-j.count)
	for _, r := range j.runs {
		n += r.fresh()
	}
	return n
}

// wanted counts the vacant instances that its parallelism allows a task.
func (j *job) wanted() int { return min(j.vacant(), j.room()) }

// vacant counts the instances that need a task, now or after a delay.
func (j *job) vacant() int {
	n := j.fresh() + j.delayed + j.pinned
	for l := range j.lanes {
		n += l.readyCount
	}
	return n
}

// activate makes v the version that new tasks are launched from.
func (c *Core) activate(j *job, v *version) {
	j.active, j.blames = v, blames{}
	j.main.use(v)
	for t := range j.tasks.after(0) {
		c.recount(t)
	}
	c.touch(j)
}

func (c *Core) addVersion(j *job, v *version) {
	j.versions, j.newest, j.record.Version = append(j.versions, v), v, v.number
	c.versionChanged(j, v)
	c.touch(j)
	j.versions = slices.DeleteFunc(j.versions, func(old *version) bool {
		if old.dropped = old.number+versionsKept <= v.number && old != j.active && old.number != j.record.Stable; old.dropped {
			c.versionChanged(j, old)
		}
		return old.dropped
	})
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
	c.jobEvent("job.deleted", j, "", "")
}

func (c *Core) addJob(record records.Job) *job {
	j := &job{record: record}
	j.main = lane{job: j, since: never}
	c.jobs[record.Name] = j
	i, _ := slices.BinarySearch(c.jobNames, record.Name)
	c.jobNames = slices.Insert(c.jobNames, i, record.Name)
	return j
}
