package faults

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
)

// user gives commands, and remembers what the API has confirmed.
type user struct {
	specs  map[string]jobs.Spec
	runs   map[string]uint64
	killed map[string]bool
	// unconfirmed holds what the commands of this turn will have promised once it is stored.
	unconfirmed []func()
}

func newUser() user {
	return user{specs: map[string]jobs.Spec{}, runs: map[string]uint64{}, killed: map[string]bool{}}
}

func (r *run) confirm() {
	for _, promise := range r.user.unconfirmed {
		promise()
	}
	r.user.unconfirmed = nil
}

func (r *run) jobName() string { return oneOf(r, "web", "db", "api", "batch1", "batch2") }

func (r *run) lifetime(job string, _ uint32) (time.Duration, bool) {
	return r.upTo(oneOf(r, time.Second, 20*time.Second, 2*time.Minute)), strings.HasPrefix(job, "batch") || r.strikes(1)
}

func (r *run) randomSpec(name string) jobs.Spec {
	spec := jobs.Spec{
		Name: name, Kind: jobs.Service, Command: oneOf(r, "one", "two"), Instances: new(1 + r.random.IntN(5)),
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
	if strings.HasPrefix(name, "batch") {
		spec.Kind, spec.OnDemand = jobs.Batch, r.random.IntN(4) == 0
	}
	return spec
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
	if err != nil && !errors.Is(err, scheduler.ErrNotFound) && !errors.Is(err, scheduler.ErrConflict) {
		r.violated(1, "%s: %w", what, err)
	}
}

func (r *run) command() {
	oneOf(r, r.apply, r.apply, r.apply, r.scale, r.kill, r.startRun, func() { r.delete(r.jobName()) })()
}

func (r *run) apply() {
	name := r.jobName()
	spec := r.randomSpec(name)
	if old, found := r.user.specs[name]; found && r.random.IntN(2) == 0 {
		old.Command = spec.Command // a small change, the same again, or a way back
		spec = old
	}
	spec = must(spec.Normalize())
	what := fmt.Sprintf("apply %s %q ×%d %v %v role %q %v", name, spec.Command, *spec.Instances, spec.Resources, spec.Ports, spec.Role, spec.Constraints)
	r.do(what, func(core *scheduler.Core, now time.Time) (func(), error) {
		_, err := core.Apply([]jobs.Spec{spec}, "ana", now)
		return func() { r.user.specs[name] = spec }, err
	})
}

func (r *run) scale() {
	name, n := r.jobName(), r.random.IntN(6)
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
		}, core.Delete(name, "ana", now)
	})
}

func (r *run) startRun() {
	name := oneOf(r, "batch1", "batch2")
	r.do("run "+name, func(core *scheduler.Core, now time.Time) (func(), error) {
		run, err := core.Run(name, "ana", now)
		return func() { r.user.runs[name] = run.Number }, err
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
		} else if number := r.user.runs[name]; number > 0 && job.Run.Number < number {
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
