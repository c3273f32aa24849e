package faults

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
)

// This file has what the user does with batch jobs.

// batchJobs has each job behind those that it mostly runs after.
var batchJobs = []string{"batch1", "batch2", "batch3", "batch4", "batch5"}

// diamond has a tail, which may run after the root too.
var diamond = map[string][]string{"batch2": {"batch1"}, "batch3": {"batch1"}, "batch4": {"batch2", "batch3"}, "batch5": {"batch4"}}

func (r *run) batchJob() string {
	switch r.Focus {
	case Pipelines:
		return oneOf(r, batchJobs...)
	case Gangs:
		return oneOf(r, batchJobs[:3]...)
	}
	return oneOf(r, batchJobs[:2]...)
}

func (r *run) makeBatch(spec *jobs.Spec) {
	span := func(choices ...time.Duration) jobs.Duration { return jobs.Duration(oneOf(r, choices...) * time.Second) }
	spec.Kind, spec.OnDemand = jobs.Batch, r.random.IntN(4) == 0
	spec.Retries, spec.RetryDelay, spec.Timeout = oneOf(r, 0, 0, 1, 3), span(0, 0, 20), span(0, 0, 0, 15, 90)
	spec.Overlap = oneOf(r, jobs.OverlapSkip, jobs.OverlapSkip, jobs.OverlapQueue, jobs.OverlapAllow, jobs.OverlapReplace)
	spec.AtMostOnce = spec.Retries == 0 && r.random.IntN(3) == 0
	if spec.Gang = r.random.IntN(10) == 0; !spec.Gang {
		spec.Parallelism = oneOf(r, 0, 0, 0, 1, 2, 3)
	}
	// Most should fit, and have tasks that succeed.
	if r.Focus != Services && r.random.IntN(8) > 0 {
		spec.Resources, spec.Ports, spec.Constraints = map[string]float64{"cpus": 0.2, "mem": 64}, nil, nil
		spec.Command, spec.Instances = oneOf(r, "one", "one", "one", "two", "two", "two", spec.Command), new(1+r.random.IntN(3))
	}
	switch r.Focus {
	case Schedules:
		if r.random.IntN(5) > 0 {
			r.makeScheduled(spec)
		} else if r.random.IntN(3) > 0 {
			spec.Command, spec.Timeout, spec.Instances, spec.OnDemand = "doomed", 0, new(1), false
		}
	case Pipelines:
		if spec.OnDemand, spec.After = false, diamond[spec.Name]; spec.After == nil && r.random.IntN(2) == 0 {
			r.makeScheduled(spec)
		}
	case Gangs:
		r.makeGang(spec)
	}
}

func (r *run) makeScheduled(spec *jobs.Spec) {
	spec.Schedule = oneOf(r, "@every 10s", "@every 45s", "10,40 * * * * *", "* * * * *", "*/2 * * * *")
	spec.Timezone = oneOf(r, "", "America/New_York", "Asia/Kathmandu")
	spec.OnDemand, spec.ScheduleUntil = false, r.world.Time().Add(time.Minute+r.upTo(8*time.Minute))
	spec.MaxLateness = jobs.Duration(oneOf(r, 0, 0, 2*time.Second, 20*time.Second))
}

// makeGang makes gangs that each need about half of the cluster, and an array that gets in their way.
func (r *run) makeGang(spec *jobs.Spec) {
	cpus := 0
	for _, a := range r.agents {
		cpus += int(a.Resources.For("*").Scalars().Get("cpus").Float())
	}
	size := oneOf(r, 1, 2, 2)
	spec.Resources, spec.Parallelism, spec.OnDemand = map[string]float64{"cpus": float64(size), "mem": 100}, 0, false
	if spec.Gang, spec.Instances = spec.Name != "batch3", new(min(max(2, cpus/size/2+r.random.IntN(2)), 6)); !spec.Gang {
		spec.Resources["cpus"], spec.Instances = 1, new(min(2*cpus, 16))
	}
}

// planBatch gives the jobs of a focus, and more commands for them.
func (r *run) planBatch() {
	for i, name := range batchJobs[:map[Focus]int{Schedules: 2, Pipelines: 5, Gangs: 3}[r.Focus]] {
		at := time.Duration(i+1) * 2 * time.Second
		if r.Focus == Pipelines {
			at /= 100
		}
		r.world.At(at, func() { r.applySpec(r.randomSpec(name)) })
	}
	for range 8 {
		r.world.At(r.upTo(stormLength), r.batchCommand)
	}
	if r.Focus == Schedules {
		r.world.At(r.upTo(2*time.Minute), func() { r.jump(-r.upTo(time.Minute)) })
		r.world.At(r.upTo(6*time.Minute), func() { r.jump(r.upTo(10 * time.Minute)) })
		// No command gets in the way of this one.
		if r.befalls(8) {
			r.world.At(3*time.Minute, func() {
				r.applySpec(jobs.Spec{Name: "batch3", Kind: jobs.Batch, Command: "doomed", Instances: new(1), Resources: map[string]float64{"cpus": 0.1, "mem": 32}})
			})
		}
	}
}

func (r *run) batchCommand() {
	name, more := r.batchJob(), r.editBatch
	if r.Focus == Pipelines {
		more = func(string) { r.startRun(batchJobs[0]) }
	}
	oneOf(r, r.startRun, r.startRun, r.rerun, r.rerun, r.rerun, r.cancel, r.editBatch, r.rollback, more, more)(name)
}

// editBatch changes one thing, while runs are under way.
func (r *run) editBatch(name string) {
	spec, found := r.user.specs[name]
	other := r.randomSpec(name)
	switch change := r.random.IntN(5); {
	case !found:
		spec = other
	case change == 0:
		spec.Overlap = other.Overlap
	case change == 1:
		spec.Command, spec.Instances, spec.Parallelism = other.Command, other.Instances, 0
	case r.Focus == Pipelines && spec.Schedule == "":
		// These may be missing, or close a cycle.
		spec.After = slices.DeleteFunc(oneOf(r, slices.Clone(other.After), []string{r.batchJob()}, append([]string{r.batchJob()}, spec.After...)), func(parent string) bool { return parent == name })
		spec.OnDemand = false
	case spec.Schedule != "":
		r.makeScheduled(&spec)
	default:
		spec = other
	}
	r.applySpec(spec)
}

// checkTriggers checks the answer to a new version that has parents or a schedule. It gives a right refusal as a conflict.
func (r *run) checkTriggers(core *scheduler.Core, spec jobs.Spec, err error) error {
	created := r.world.Time()
	if job, found := core.Job(spec.Name); found {
		created = job.Created
	}
	switch linked := wellLinked(core, spec.Name, spec.After); {
	case !linked && err == nil:
		r.violated(1, "job %s is let run after %v", spec.Name, spec.After)
	case !linked:
		r.saw("a job is refused for its parents")
		return fmt.Errorf("%w: %w", scheduler.ErrConflict, err)
	case err != nil && strings.Contains(err.Error(), "schedule_until") && scheduleOf(spec, created).Next(r.world.Time()).IsZero():
		return fmt.Errorf("%w: %w", scheduler.ErrConflict, err)
	}
	return err
}

func (r *run) startRun(name string) { r.request(name, scheduler.RunRequest{}) }

// rerun prefers a job's newest run that has not succeeded, and may take that of another job if it has none.
func (r *run) rerun(name string) {
	for _, name := range append([]string{name}, batchJobs...) {
		c := r.chronicles[name]
		if c == nil || r.world.Core() == nil {
			continue
		}
		for n := uint64(len(c.runs)); n > 0; n-- {
			if p := c.runs[n]; !open(p.Run) && p.State != "succeeded" && r.random.IntN(4) > 0 {
				r.request(name, scheduler.RunRequest{Rerun: &p.Run})
				return
			}
		}
	}
}

// request asks for a run, whose one variable says which request it is for. With a
// key it asks again later, as a client does that has had no answer.
func (r *run) request(name string, request scheduler.RunRequest) {
	r.requests++
	id, life := fmt.Sprint(r.requests), r.chronicles[name]
	request.Env = map[string]string{"REQUEST": id}
	ask := func() {
		r.do(fmt.Sprintf("run %s (request %s, key %d, rerun=%t)", name, id, request.Key, request.Rerun != nil), func(core *scheduler.Core, now time.Time) (func(), error) {
			asked := request
			if request.Rerun != nil {
				if r.chronicles[name] != life {
					return nil, scheduler.ErrNotFound
				}
				if record, found := core.FindRun(name, request.Rerun.Number); found {
					asked.Rerun = &record
				}
			}
			if c := r.chronicles[name]; c != nil && c.requests[id] != 0 {
				r.saw("a key is repeated")
			}
			number, err := core.Run(name, r.sabotageRequest(asked), "ana", now)
			return func() {
				if r.user.runs[name] = max(r.user.runs[name], number); r.chronicles[name].requests[id] != number {
					r.violated(1, "request %s is answered with run %d of job %s, and has started run %d", id, number, name, r.chronicles[name].requests[id])
				}
			}, err
		})
	}
	if r.random.IntN(3) > 0 {
		request.Key = r.requests
		r.laterInStorm(time.Second, ask)
		r.laterInStorm(5*time.Minute, ask)
		if r.storm && r.random.IntN(8) == 0 {
			r.world.At(r.world.Now()+oneOf(r, 0, time.Millisecond), func() { r.crash("before the answer") })
		}
	}
	ask()
}

func (r *run) cancel(name string) {
	number := oneOf(r, 0, r.disk.jobs[name].LastRun, max(r.disk.jobs[name].LastRun, 1)-1)
	r.do(fmt.Sprint("cancel ", name, " ", number), func(core *scheduler.Core, now time.Time) (func(), error) {
		cancelled, err := core.Cancel(name, number, "ana", now)
		return func() {
			for _, n := range cancelled {
				if r.chronicles[name].runs[n].State != "cancelled" {
					r.violated(1, "the cancel of run %d of job %s is not stored", n, name)
				}
			}
		}, err
	})
}
