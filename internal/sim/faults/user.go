package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
)

// user gives commands, and remembers what the API has confirmed.
type user struct {
	specs  map[string]jobs.Spec
	runs   map[string]uint64
	killed map[string]bool
	// versions has the least version of each job, and promoted the last that was.
	versions, promoted map[string]uint64
	// These have jobs, agents and volumes.
	paused, drained, destroyed map[string]bool
	secret                     []byte
	tree                       *queues.Tree
	// unconfirmed holds what the commands of this turn will have promised once it is stored.
	unconfirmed []func()
}

func newUser() user {
	return user{
		specs: map[string]jobs.Spec{}, runs: map[string]uint64{}, killed: map[string]bool{}, versions: map[string]uint64{}, promoted: map[string]uint64{},
		paused: map[string]bool{}, drained: map[string]bool{}, destroyed: map[string]bool{}, tree: treeOf(nil),
	}
}

// adopt takes over what a restored store has.
func (u *user) adopt(backup *records.Changes) {
	u.tree = treeOf(backup.Queues)
	for _, secret := range backup.Secrets {
		u.secret = reversed(secret.Sealed)
	}
}

func (r *run) confirm() {
	for _, promise := range r.user.unconfirmed {
		promise()
	}
	r.user.unconfirmed = nil
}

func (r *run) jobName() string { return oneOf(r, "web", "db", "api", r.batchJob(), r.batchJob()) }

func isBatch(job string) bool { return strings.HasPrefix(job, "batch") }

// service favors one, so that commands meet in mid-rollout.
func (r *run) service() string { return oneOf(r, "web", "web", "web", "db", "db", "api") }

func (r *run) lifetime(job string, _ uint32) (time.Duration, bool) {
	longest := oneOf(r, time.Second, 20*time.Second, 2*time.Minute)
	if r.shared && r.storm {
		longest = oneOf(r, longest, 3*time.Minute) // worth preempting
	}
	// Only its timeout ends a task that hangs.
	if _, found := r.disk.jobs[job]; found && r.storm && r.disk.active(job).Timeout > 0 && r.random.IntN(8) == 0 {
		return 0, false
	}
	return r.upTo(longest), isBatch(job) || r.strikes(1)
}

func (r *run) randomSpec(name string) jobs.Spec {
	spec := jobs.Spec{
		Name: name, Kind: jobs.Service, Command: oneOf(r, "one", "two", "three", "one", "two", "three", "sick", "sick", "crash"), Instances: new(1 + r.random.IntN(5)),
		Resources: oneOf(r, map[string]float64{"cpus": 0.3, "mem": 100}, map[string]float64{"cpus": 0.3, "mem": 100},
			map[string]float64{"cpus": 1.5, "mem": 300}, map[string]float64{"cpus": 0.1, "mem": 64, "gpus": 1}),
		Ports:        oneOf(r, nil, []jobs.Port{{Name: "a"}}, []jobs.Port{{Name: "a"}, {Name: "b", Host: 31000}}),
		Role:         oneOf(r, "", "", "prod"),
		Placement:    oneOf(r, jobs.Pack, jobs.Spread),
		ReplaceAfter: new(oneOf(r, 0, jobs.Duration(30*time.Second), jobs.Duration(5*time.Minute))),
	}
	if r.random.IntN(2) == 0 {
		spec.Constraints = []jobs.Constraint{oneOf(r,
			jobs.Constraint{Attribute: "hostname", Op: jobs.Unique}, jobs.Constraint{Attribute: "rack", Op: jobs.MaxPer, Value: "2"},
			jobs.Constraint{Attribute: "rack", Op: jobs.GroupBy}, jobs.Constraint{Attribute: "rack", Op: jobs.GroupBy, Value: "2"},
			jobs.Constraint{Attribute: "rack", Op: jobs.Cluster}, jobs.Constraint{Attribute: "rack", Op: jobs.Is, Value: "r1"},
			jobs.Constraint{Attribute: "rack", Op: jobs.Like, Value: "r[12]"}, jobs.Constraint{Attribute: "rack", Op: jobs.Unlike, Value: "r1"})}
	}
	if isBatch(name) {
		r.makeBatch(&spec)
	} else {
		r.makeService(&spec)
	}
	if r.endanger(&spec); r.random.IntN(6) == 0 {
		spec.Secrets = map[string]string{"KEY": secretKey.Name}
	}
	if r.shared {
		if r.assign(&spec); isBatch(name) && r.Focus != Services {
			return spec
		}
		if r.random.IntN(2) == 0 {
			spec.Resources, spec.Ports, spec.Constraints = map[string]float64{"cpus": oneOf(r, 0.5, 0.5, 1, 2), "mem": 200}, nil, nil
		}
		if spec.Kind == jobs.Batch {
			*spec.Instances *= 2
		}
	}
	return spec
}

func (r *run) makeService(spec *jobs.Spec) {
	seconds := func(choices ...time.Duration) *jobs.Duration {
		return new(jobs.Duration(oneOf(r, choices...) * time.Second))
	}
	none, one, two, half := jobs.Count{}, jobs.Count{N: 1}, jobs.Count{N: 2}, jobs.Count{N: 50, Percent: true}
	if r.random.IntN(4) > 0 {
		spec.Health = &jobs.Health{Command: "check", Interval: seconds(5, 20), Grace: seconds(30, 120)}
	}
	surge, unavailable := oneOf(r, one, one, two, half, none), oneOf(r, none, none, one, two, half)
	// A job's volumes outlive a change of mind.
	if spec.Name == "db" && r.random.IntN(8) > 0 {
		spec.Persistent, spec.Role, surge = &jobs.Persistent{Path: "data", Size: 100}, "prod", none
	}
	if surge == none && unavailable == none {
		unavailable = one
	}
	spec.LeaveDelay = seconds(0, 2, 20)
	spec.Rollout = &jobs.Rollout{
		MaxSurge: &surge, MaxUnavailable: &unavailable, Canary: new(oneOf(r, none, none, none, one, one, half)),
		MinHealthy: seconds(0, 5, 30), Deadline: seconds(60, 120, 600), AutoRevert: new(r.random.IntN(4) > 0),
	}
}

// do gives a command, and notes the promise that it returns.
func (r *run) do(what string, command func(*scheduler.Core, time.Time) (promise func(), err error)) {
	if r.world.Core() == nil {
		return
	}
	err := r.world.Command(func(core *scheduler.Core, now time.Time) error {
		promise, err := command(core, now)
		if err == nil {
			r.user.unconfirmed = append(r.user.unconfirmed, promise)
		}
		return err
	})
	r.trace("USER %s: %v", what, err)
	lacksSecret := errors.Is(err, scheduler.ErrInvalid) && r.user.secret == nil && strings.Contains(err.Error(), "no secret")
	if err != nil && !lacksSecret && !errors.Is(err, scheduler.ErrNotFound) && !errors.Is(err, scheduler.ErrConflict) {
		r.violated(1, "%s: %w", what, err)
	}
}

func (r *run) command() {
	ofService := func() { oneOf(r, r.restartJob, r.rollback, r.promote)(r.service()) }
	ofJob := func() { oneOf(r, r.scale, r.scale, r.pauseAWhile)(oneOf(r, r.jobName(), r.service())) }
	oneOf(r, r.apply, r.apply, r.apply, r.apply, r.apply, r.apply, r.apply, ofJob, ofJob, ofJob, ofService, ofService, ofService,
		r.kill, r.batchCommand, func() { r.delete(r.jobName()) }, r.drain, r.destroySomeVolume, oneOf(r, r.setSecret, r.deleteSecret))()
}

func (r *run) apply() {
	name := oneOf(r, r.jobName(), r.service())
	spec := r.randomSpec(name)
	if old, found := r.user.specs[name]; found && r.random.IntN(3) > 0 {
		old.Command = spec.Command // a small change, the same again, or a way back
		spec = old
	}
	r.applySpec(spec)
}

func (r *run) applySpec(spec jobs.Spec) {
	spec = must(spec.Normalize())
	r.do("apply "+string(must(json.Marshal(spec))), func(core *scheduler.Core, now time.Time) (func(), error) {
		_, err := core.Apply([]jobs.Spec{r.sabotageSpec(spec)}, "ana", now)
		return func() { r.user.specs[spec.Name] = spec }, r.checkTriggers(core, spec, r.checkAdmission(core, spec, err))
	})
}

func (r *run) scale(name string) {
	n := r.random.IntN(6)
	r.do(fmt.Sprint("scale ", name, " ", n), func(core *scheduler.Core, now time.Time) (func(), error) {
		return func() {
			spec := r.user.specs[name]
			spec.Instances = &n
			r.user.specs[name] = spec
		}, core.Scale(name, n, "ana", now)
	})
}

func (r *run) delete(name string) {
	r.do("delete "+name, func(core *scheduler.Core, now time.Time) (func(), error) {
		return func() {
			delete(r.user.specs, name)
			delete(r.user.runs, name)
			delete(r.user.versions, name)
			delete(r.user.promoted, name)
			delete(r.user.paused, name)
			delete(r.gates, name)
		}, core.Delete(name, "ana", now)
	})
}

func (r *run) kill() {
	if ids := slices.Sorted(maps.Keys(r.disk.tasks)); len(ids) > 0 {
		r.killTask(r.disk.tasks[oneOf(r, ids...)].ID)
	}
}

func (r *run) killTask(id string) {
	r.do("kill "+id, func(core *scheduler.Core, now time.Time) (func(), error) {
		return func() { r.user.killed[id] = true }, core.Kill(id, "ana", now)
	})
}

// checkConfirmed checks a core that has just started against all that was confirmed.
func (r *run) checkConfirmed() {
	core := r.world.Core()
	for name, spec := range r.user.specs {
		if job, found := core.Job(name); !found || !job.Spec.Equal(spec) || job.State == "deleting" {
			r.violated(1, "job %s is not as it was applied", name)
		} else if number := r.user.runs[name]; number > 0 && r.disk.jobs[name].LastRun < number {
			r.violated(1, "run %d of job %s is lost", number, name)
		}
	}
	for _, job := range core.Jobs("", all) {
		if _, wanted := r.user.specs[job.Name]; !wanted && job.State != "deleting" {
			r.violated(1, "job %s is there, though it was deleted or never applied", job.Name)
		}
	}
	for id := range r.user.killed {
		if t, found := core.Task(id); found && t.Stop == "" {
			r.violated(1, "the kill of task %s is lost", id)
		}
	}
}
