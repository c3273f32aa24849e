package faults

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/usage"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/tasks"
)

// This file makes samples of agents that run hot, and checks the moves off them.

// heat is how agents are polled, and what the scheduler has been told of them.
type heat struct {
	config scheduler.UsageConfig
	// start is when the agents' clocks began, which do not jump.
	start time.Time
	// trouble has what is the matter with each agent, if anything is.
	trouble map[int]string
	// polls has the last of each agent, by ID, that this life of the scheduler has had.
	polls map[string]poll
	// launched has when each task was.
	launched map[string]instant
}

// instant is a time without the clock's jumps, and with those ahead.
type instant struct{ now, elapsed time.Duration }

type poll struct {
	at         time.Duration
	overloaded bool
}

func (r *run) randomUsage() scheduler.UsageConfig {
	on := scheduler.ShuffleOn
	return scheduler.UsageConfig{
		Interval: oneOf(r, 20*time.Second, time.Minute), Limits: usage.Limits{Window: time.Minute}, ShuffleAge: oneOf(r, 10*time.Second, 2*time.Minute),
		Place: r.random.IntN(2) == 0, Shuffle: oneOf(r, on, on, on, on, on, scheduler.ShuffleDryRun, scheduler.ShuffleDryRun, scheduler.ShuffleOff),
	}
}

// planPolls has them stop early in the calm, so that all figures go stale.
func (r *run) planPolls() {
	r.heat.start = r.world.Time()
	interval, until := r.heat.config.Interval, stormLength+r.upTo(5*time.Minute)
	for agent := range r.agents {
		for at := r.upTo(interval); at < until; at += interval {
			r.world.At(at, func() { r.poll(agent) })
		}
	}
}

// planHeat has many small services, as each may have only one move under way.
func (r *run) planHeat() {
	services := oneOf(r, 2, 2, 3, 8)
	for i := range services {
		r.world.At(r.upTo(10*time.Second), func() {
			spec := jobs.Spec{Name: fmt.Sprint("small", i), Command: "one", Instances: new(min(services, 4)), Resources: map[string]float64{"cpus": 0.1, "mem": 32}}
			spec.Shuffle = oneOf(r, nil, nil, nil, nil, nil, nil, new(false))
			if r.makeService(&spec); r.random.IntN(6) > 0 {
				// Slow moves meet each other, and the faults.
				spec.Rollout.MaxSurge, spec.Rollout.MinHealthy, spec.Rollout.Deadline = &jobs.Count{N: 1}, new(jobs.Duration(70*time.Second)), new(jobs.Duration(3*time.Minute))
			}
			r.applySpec(spec)
		})
	}
	// The first wave comes before other faults have left the services in disarray.
	r.world.At(2*time.Minute, func() { r.heatUp("load", 3) })
	for range 4 {
		r.world.At(r.upTo(stormLength), func() { r.heatUp(oneOf(r, "load", "memory", "memory", "silent", "no figures"), oneOf(r, 1, 3, 4)) })
	}
}

// touchSmall gets in the way of a move, if there is one.
func (r *run) touchSmall() {
	name := fmt.Sprint("small", r.random.IntN(3))
	for _, other := range slices.Sorted(maps.Keys(r.disk.jobs)) {
		if r.disk.jobs[other].Shuffle != nil {
			name = other
		}
	}
	oneOf(r, r.scale, r.restartJob, r.pauseAWhile)(name)
}

// heatUp troubles some agents for a while.
func (r *run) heatUp(what string, agents int) {
	until := r.world.Now() + time.Minute + r.upTo(oneOf(r, time.Minute, 10*time.Minute))
	for _, agent := range r.random.Perm(len(r.agents))[:agents] {
		r.trace("MISHAP %s (host%d)", what, agent)
		r.heat.trouble[agent] = what
		r.world.At(until, func() { delete(r.heat.trouble, agent) })
	}
}

func (r *run) poll(agent int) {
	trouble := r.heat.trouble[agent]
	if trouble == "silent" || r.strikes(1) {
		return
	}
	total := r.agents[agent].Resources.Scalars()
	report := usage.Report{Total: usage.AmountsOf(total)}
	cpus, mem := total.Get("cpus").Float(), total.Get("mem").Float()*usage.MiB
	var load, used, others float64
	for _, t := range r.world.Alive() {
		if id, _ := tasks.ParseID(t.ID); t.Agent == agent {
			// Some tasks are idle, and some take more than they have reserved.
			size := t.Resources.Scalars()
			rate, bytes := size.Get("cpus").Float()*float64(id.Seq%4)/2, size.Get("mem").Float()*usage.MiB/2
			load, used = load+rate, used+bytes
			report.Tasks = append(report.Tasks, usage.TaskSample{TaskID: t.ID, Sample: usage.Sample{
				Time: r.heat.start.Add(r.world.Now()).UnixNano(), CPUSeconds: usage.Of(rate * (r.world.Now() - r.heat.launched[t.ID].now).Seconds()), MemBytes: usage.Of(bytes),
			}})
		}
	}
	switch trouble {
	case "load":
		load += 1.1 * cpus
	case "memory":
		others = 0.9 * mem
	}
	overloaded := load > cpus || used+others > 0.82*mem
	report.OthersMemBytes, report.System = usage.Of(others), usage.System{CPUs: usage.Of(cpus), Load1: usage.Of(load)}
	if trouble == "no figures" {
		report, overloaded = usage.Report{}, false
	}
	if r.world.Sample(agent, r.sabotageReport(agent, report)) {
		r.trace("< POLL of host%d: load %.2f of %.0f, overloaded=%t", agent, load, cpus, overloaded)
		r.heat.polls[r.world.AgentID(agent)] = poll{r.world.Now(), overloaded}
	}
}

// checkMoves follows a commit.
func (r *run) checkMoves(events []records.Event) {
	for _, e := range events {
		if e.Type != "shuffle.started" && e.Type != "shuffle.proposed" {
			continue
		}
		t, config := r.disk.task(e.TaskID), r.heat.config
		spec := r.disk.newest(e.Job)
		if config.Shuffle == scheduler.ShuffleOff || config.Shuffle == scheduler.ShuffleDryRun && e.Type == "shuffle.started" {
			r.failed("shuffling", "it is off or a dry run, and task %s has %s", e.TaskID, e.Type)
		}
		if !r.heat.polls[e.AgentID].overloaded {
			r.failed("shuffling", "task %s is to leave an agent that is not overloaded", e.TaskID)
		}
		if age := r.elapsed() - r.heat.launched[t.ID].elapsed; t.Run != 0 || spec.Shuffle != nil && !*spec.Shuffle || spec.Persistent != nil || age < config.ShuffleAge {
			r.failed("shuffling", "task %s may not be moved, at the age of %s", e.TaskID, age)
		}
		r.checkMoveLimits()
	}
}

func (r *run) checkMoveLimits() {
	moves, from := 0, map[string]int{}
	for _, j := range r.disk.jobs {
		if j.Shuffle != nil && r.disk.tasks[j.Shuffle.Task] != nil {
			moves++
			from[r.disk.tasks[j.Shuffle.Task].Hostname]++
		}
	}
	for _, a := range r.agents {
		if moves > 6 || from[a.Hostname] > 2 {
			r.failed("shuffling", "%d moves are under way, %d of them from %s", moves, from[a.Hostname], a.Hostname)
		} else if from[a.Hostname] == 2 {
			r.saw("an agent has all the moves that it may")
		}
	}
	if moves == 6 {
		r.saw("the cluster has all the moves that it may")
	}
}

func shuffled(t *records.Task) bool { return t.Stop == "its agent is overloaded" }

// checkRelieved checks a task that has been stopped for its move.
func (r *run) checkRelieved(t *records.Task, all []*records.Task, minHealthy time.Duration) {
	config := r.heat.config
	for _, other := range all {
		last, polled := r.heat.polls[other.AgentID]
		// A clock that is set back loses the time since the last turn.
		fresh := polled && (r.world.Now()-last.at <= 3*config.Interval+30*time.Second || r.setBack)
		if other.Instance == t.Instance && other.AgentID != t.AgentID && r.proven(other, minHealthy) && fresh && !last.overloaded && config.Shuffle == scheduler.ShuffleOn {
			return
		}
	}
	r.failed("shuffling", "task %s is stopped, and has no healthy replacement on an agent that is known not to be overloaded", t.ID)
}
