// Package sim runs a workload through the real scheduling core, against a
// simulated master in virtual time, and measures what happens.
package sim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/sim/workload"
	"github.com/tender/tender/internal/sim/world"
	"github.com/tender/tender/jobs"
)

// Options are those of one run. Either function may be nil.
type Options struct {
	Seed uint64
	// Placed is told of each task as it starts. An error ends the run.
	Placed func(Placement) error
	// Progress is called very often, also in the middle of an instant.
	Progress func(Progress)
}

// Placement is where and when a task started.
type Placement struct {
	Time     time.Duration
	Job      string
	Instance uint32
	Hostname string
	Ports    []uint32
}

// Progress is how far a run has come, of so many Tasks in all.
type Progress struct {
	Time                 time.Duration
	Placed, Ended, Tasks int
}

type run struct {
	Options
	workload *workload.Workload
	world    *world.World
	jobs     map[string]*job
	// arrived has the jobs in order of their first arrival.
	arrived []*job
	fault   error

	meter   *meter
	sampler *sampler
	used    []bool
	// These are nil unless agents are polled.
	usage    *Usage
	machines []machine
	// waits are those of the tasks that have ended.
	waits, latencies  []time.Duration
	running           map[string]stint
	tasks, notArrived int
	preempted         int
	// ahead counts the arrivals and the ends of tasks that are sure to come.
	ahead int
	// lastTask is when a task last started or ended, and lastEvent also counts arrivals.
	lastTask, lastEvent time.Duration
}

// job is the state of a job, through all its updates.
type job struct {
	*workload.Job
	// wanted has, for each instance, when it came to need a task.
	wanted []time.Duration
	// unended counts its instances, and awaited the jobs that it follows.
	unended, awaited int
	followers        []*job
}

// stint is a task that runs.
type stint struct {
	wait  time.Duration
	queue *queueTrack
}

// started marks an instance that has had its task.
const started time.Duration = -1

// Run simulates until nothing more can happen, or until the workload's Until.
// If ctx ends first, the error is its cause.
func Run(ctx context.Context, w *workload.Workload, options Options) (*Result, error) {
	r := &run{Options: options, workload: w, jobs: make(map[string]*job, len(w.Jobs)), used: make([]bool, len(w.Agents)), running: map[string]stint{}}
	until := *cmp.Or(w.Until, new(workload.Horizon))
	var err error
	r.world, err = world.New(world.Config{
		Agents: w.Agents, Seed: options.Seed, Roles: roles(w), Started: r.taskStarted, Ended: r.taskEnded,
		Usage: *cmp.Or(w.Usage, &scheduler.UsageConfig{}), Told: r.countMoves,
		Lifetime: func(name string, instance uint32) (time.Duration, bool) { return r.jobs[name].Duration(instance) },
		Decided: func(launches int, took time.Duration) {
			if launches > 0 {
				r.latencies = append(r.latencies, took)
			}
		},
	})
	if err != nil {
		return nil, err
	}
	r.fail(r.world.Command(func(core *scheduler.Core, now time.Time) error { return core.SetQueues(w.Queues, "sim", now) }))
	start := min(r.schedule(), until)
	r.lastTask, r.lastEvent = start, start
	if r.meter, err = newMeter(w, start); err != nil {
		return nil, err
	}
	if w.Usage != nil {
		r.fail(r.beginPolls(start))
	}
	r.sampler = newSampler(w, w.Queues, r.meter.names, start)
	for r.fault == nil && r.step(until) {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if r.lastEvent == r.world.Now() {
			r.sampler.keep(r.lastEvent)
			r.meter.record(r.lastEvent, len(r.running), r.world.Core().Totals().Pending)
			r.report()
		}
	}
	if r.fail(r.world.Err()); r.fault != nil {
		return nil, r.fault
	}
	return r.result(until)
}

// step runs the next instant, and takes a sample first if one is due before it.
func (r *run) step(until time.Duration) bool {
	if !r.sampler.taken {
		if r.world.Step(min(r.sampler.due, until)) {
			return true
		}
		r.sampler.take(r.world.Core(), r.lastEvent)
	}
	return r.world.Step(until)
}

// roles subscribes to what jobs name, as an operator would, so that none is refused.
func roles(w *workload.Workload) []string {
	named := map[string]bool{}
	for i := range w.Jobs {
		if role := w.Jobs[i].Spec.Role; role != "" {
			named[role] = true
		}
	}
	return append([]string{"*"}, slices.Sorted(maps.Keys(named))...)
}

// schedule sets the arrivals, and returns the time of the first.
func (r *run) schedule() time.Duration {
	var arrivals []*workload.Job
	for i := range r.workload.Jobs {
		arrival := &r.workload.Jobs[i]
		r.tasks += *arrival.Spec.Instances
		r.jobs[arrival.Spec.Name] = &job{Job: arrival, unended: *arrival.Spec.Instances, awaited: len(arrival.After)}
		if len(arrival.After) == 0 {
			arrivals = append(arrivals, arrival)
		}
	}
	r.notArrived = r.tasks
	for i := range r.workload.Jobs {
		for _, name := range r.workload.Jobs[i].After {
			r.jobs[name].followers = append(r.jobs[name].followers, r.jobs[r.workload.Jobs[i].Spec.Name])
		}
	}
	slices.SortStableFunc(arrivals, func(a, b *workload.Job) int { return cmp.Compare(a.At, b.At) })
	first := workload.Horizon
	for len(arrivals) > 0 {
		at, n := arrivals[0].At, 1
		for n < len(arrivals) && arrivals[n].At == at {
			n++
		}
		r.arriveAt(at, arrivals[:n])
		arrivals, first = arrivals[n:], min(first, at)
	}
	return first
}

func (r *run) arriveAt(at time.Duration, arrivals []*workload.Job) {
	r.ahead++
	r.world.At(at, func() {
		r.ahead--
		r.lastEvent = at
		specs := make([]jobs.Spec, len(arrivals))
		for i, arrival := range arrivals {
			specs[i] = simulated(arrival.Spec)
			r.arrive(arrival, at)
		}
		r.fail(r.world.Apply(specs))
	})
}

// simulated leaves out what only a real server has, and what does not bear on where
// tasks go: its secrets, and what its containerizer can do.
func simulated(spec jobs.Spec) jobs.Spec {
	if len(spec.Secrets) > 0 || spec.Image != "" {
		// A change to them must still be rolled out.
		spec.Env = map[string]string{"WAS": fmt.Sprint(spec.Fingerprint())}
	}
	spec.Secrets, spec.Image = nil, ""
	return spec
}

// reverts tells of the updates that did not get through, as one that was
// reverted leaves nothing pending.
func (r *run) reverts() []string {
	var notes []string
	for _, j := range r.arrived {
		versions, _ := r.world.Core().History(j.Spec.Name) // no job is ever deleted
		for i, v := range versions {
			if reverted := i+1 < len(versions) && versions[i+1].Cause == "revert"; reverted {
				notes = append(notes, fmt.Sprintf("version %d of job %s failed and was reverted: %s", v.Version, j.Spec.Name, v.Message))
			}
		}
	}
	return notes
}

func (r *run) arrive(arrival *workload.Job, now time.Duration) {
	j, instances := r.jobs[arrival.Spec.Name], *arrival.Spec.Instances
	if j.wanted == nil {
		r.arrived = append(r.arrived, j)
	}
	wanted := make([]time.Duration, instances)
	for i := range wanted {
		if wanted[i] = now; i < len(j.wanted) && j.wanted[i] != started {
			wanted[i] = j.wanted[i] // an update does not end a wait
		}
	}
	j.Job, j.wanted = arrival, wanted
	r.notArrived -= instances
}

func (r *run) taskStarted(t world.Task) {
	now, j, wait := r.world.Now(), r.jobs[t.Job], time.Duration(0)
	if i := int(t.Instance); i < len(j.wanted) && j.wanted[i] != started {
		wait, j.wanted[i] = now-j.wanted[i], started
	}
	s := stint{wait, r.sampler.queues[place{j.Spec.Partition, j.Spec.Queue}]}
	r.running[t.ID], r.used[t.Agent], r.lastTask, r.lastEvent = s, true, now, now
	for q := s.queue; q != nil; q = q.parent {
		q.placed, q.waited = q.placed+1, q.waited+SecondsOf(wait)
	}
	if len(j.Durations) > 0 {
		r.ahead++
	}
	r.meter.allocate(t.Agent, t.Resources, 1)
	r.startProcess(t)
	if r.Placed != nil {
		r.fail(r.Placed(Placement{now, t.Job, t.Instance, r.workload.Agents[t.Agent].Hostname, t.Ports}))
	}
	r.report()
}

func (r *run) taskEnded(t world.Task) {
	now, j := r.world.Now(), r.jobs[t.Job]
	s := r.running[t.ID]
	delete(r.running, t.ID)
	r.lastTask, r.lastEvent = now, now
	if len(j.Durations) > 0 {
		r.ahead--
	}
	r.meter.allocate(t.Agent, t.Resources, -1)
	r.endProcess(t)
	// The core has yet to hear of the end, so it still has the task.
	if task, _ := r.world.Core().Task(t.ID); strings.HasPrefix(task.Stop, "preempted") {
		r.takeBack(j, int(t.Instance), s)
		return
	}
	r.waits = append(r.waits, s.wait)
	if j.unended--; j.unended != 0 {
		return
	}
	for _, follower := range j.followers {
		if follower.awaited--; follower.awaited == 0 {
			r.arriveAt(max(now, follower.At), []*workload.Job{follower.Job})
		}
	}
}

// takeBack makes a preempted task pending again. Its wait goes on from where it stood.
func (r *run) takeBack(j *job, instance int, s stint) {
	r.preempted++
	for q := s.queue; q != nil; q = q.parent {
		q.placed, q.preempted, q.waited = q.placed-1, q.preempted+1, q.waited-SecondsOf(s.wait)
	}
	if instance < len(j.wanted) && j.wanted[instance] == started {
		j.wanted[instance] = r.world.Now() - s.wait
	}
}

func (r *run) fail(err error) { r.fault = cmp.Or(r.fault, err) }

func (r *run) report() {
	if r.Progress != nil {
		r.Progress(Progress{Time: r.world.Now(), Placed: len(r.waits) + len(r.running), Ended: len(r.waits), Tasks: r.tasks})
	}
}

func (r *run) result(until time.Duration) (*Result, error) {
	start, ended := r.meter.series.start, len(r.waits)
	for _, s := range r.running {
		r.waits = append(r.waits, s.wait)
	}
	result := &Result{
		Seed: r.Seed, Agents: len(r.workload.Agents), Jobs: len(r.jobs),
		Placed: len(r.waits), Ended: ended, Running: len(r.running), Preempted: r.preempted, Usage: r.usage,
		Pending: r.world.Core().Totals().Pending, NotArrived: r.notArrived,
		Start: SecondsOf(start), Makespan: SecondsOf(r.lastTask - start), Wait: distributionOf(r.waits),
		Decisions: len(r.latencies), Latency: new(distributionOf(r.latencies)),
		Notes: append(append([]string{}, r.workload.Notes...), r.reverts()...),
	}
	for _, used := range r.used {
		if used {
			result.AgentsUsed++
		}
	}
	end := r.lastEvent
	if result.CutShort = r.ahead > 0; result.CutShort {
		end = until
	}
	result.End = SecondsOf(end)
	r.meter.record(end, result.Running, result.Pending)
	result.Resources, result.Series = r.meter.resources(), r.meter.points()
	r.sampler.take(r.world.Core(), r.lastEvent)
	r.sampler.keep(end)
	result.Queues, result.JobShares = r.sampler.results(r.workload.Queues)
	var err error
	result.PendingJobs, result.Waiting, err = r.explain()
	return result, err
}
