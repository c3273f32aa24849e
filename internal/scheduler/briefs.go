package scheduler

import (
	"iter"
	"slices"
	"time"

	"github.com/tender/tender/internal/usage"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// The views here are for readers that show a part of all jobs, agents or instances.
// Each costs a few running totals, and allocates nothing of its own.

// JobBrief is what a list shows of a job. Its Spec must not be changed.
type JobBrief struct {
	Name, State string
	Spec        *jobs.Spec
	Updated     time.Time
	JobCounts
	// Instances is that of its run, if it has one.
	Instances       int
	AwaitsPromotion bool
}

// JobBriefs gives all jobs in order of name.
func (c *Core) JobBriefs() []JobBrief {
	briefs := make([]JobBrief, len(c.jobNames))
	for i, name := range c.jobNames {
		j, b := c.jobs[name], &briefs[i]
		*b = JobBrief{
			Name: name, State: j.state(), Spec: &j.newest.spec, Updated: time.Unix(0, j.newest.created),
			JobCounts: j.counts(), Instances: *j.newest.spec.Instances, AwaitsPromotion: j.service() && j.awaitsPromotion(),
		}
		if r := j.current(); r != nil {
			b.Instances = int(r.Instances)
		}
	}
	return briefs
}

// AgentLabel is what seldom changes of an agent. Its Attributes must not be changed.
type AgentLabel struct {
	ID, Hostname string
	Attributes   []protos.Attribute
	agent        *agent
}

// AgentsRelabelled rises whenever AgentLabels would give something else.
func (c *Core) AgentsRelabelled() uint64 { return c.agents.relabelled }

// AgentLabels gives all agents, in no useful order.
func (c *Core) AgentLabels() []AgentLabel {
	labels := make([]AgentLabel, 0, len(c.agents.byID))
	for _, a := range c.agents.byNumber {
		if a != nil {
			labels = append(labels, AgentLabel{a.id, a.hostname, a.attributes, a})
		}
	}
	return labels
}

// AgentCondition is what matters most about an agent.
type AgentCondition uint8

// The conditions of an agent.
const (
	AgentOverloaded AgentCondition = iota
	AgentActive
	AgentDraining
	AgentDrained
	AgentInactive
	AgentUnreachable
	AgentConditions // how many there are
)

func (c AgentCondition) String() string {
	return [...]string{"overloaded", agentActive, "draining", "drained", agentInactive, agentUnreachable}[c]
}

// Unmeasured stands for a part that is not known.
const Unmeasured = -1

// AgentLoad has an agent's figures as parts of what it has. Load is that of 5 minutes, for each CPU.
type AgentLoad struct {
	CPUsUsed, MemUsed, Load, CPUsAllocated, MemAllocated float64
	Tasks                                                int
	Condition                                            AgentCondition
}

// gauges is what readers want of an agent's last poll.
type gauges struct {
	polled          int64
	cpus, mem, load float64
	overloaded      bool
}

func gaugesOf(f usage.AgentFigures, limits usage.Limits) gauges {
	if f.Time.IsZero() {
		return gauges{}
	}
	part := func(some, all usage.Reading) float64 {
		if value, known := some.Get(); known {
			return partOf(value, all.OrZero())
		}
		return Unmeasured
	}
	return gauges{f.Time.UnixNano(), part(f.Used.CPUs, f.Total.CPUs), part(f.Used.MemBytes, f.Total.MemBytes), part(f.System.Load5, f.System.CPUs), limits.Judge(f).Overloaded()}
}

func partOf(some, all float64) float64 {
	if all <= 0 {
		return Unmeasured
	}
	return some / all
}

// readGauges takes them from the samples that the store had.
func (c *Core) readGauges(a *agent) {
	figures, _ := c.usage.Newest(a.id)
	a.gauges = gaugesOf(figures, c.config.Usage.Limits)
}

// AgentLoads gives the figures of the agents, in their order. A poll from before since does not count.
func (c *Core) AgentLoads(labels []AgentLabel, since time.Time) []AgentLoad {
	loads, fresh := make([]AgentLoad, len(labels)), since.UnixNano()
	for i := range labels {
		loads[i] = labels[i].agent.load(fresh)
	}
	return loads
}

// AgentLoad is AgentLoads for one agent.
func (c *Core) AgentLoad(id string, since time.Time) (AgentLoad, bool) {
	if a := c.agents.byID[id]; a != nil {
		return a.load(since.UnixNano()), true
	}
	return AgentLoad{}, false
}

func (a *agent) load(since int64) AgentLoad {
	allocated, g := drawOf(offers.Quantities(a.allocated)), a.gauges
	if g.polled < since {
		g = gauges{cpus: Unmeasured, mem: Unmeasured, load: Unmeasured}
	}
	return AgentLoad{g.cpus, g.mem, g.load, partOf(allocated.cpus, a.size.cpus), partOf(allocated.mem, a.size.mem), a.live, a.condition(since)}
}

// ConditionsOf is AgentLoads for those who need no figures.
func (c *Core) ConditionsOf(labels []AgentLabel, since time.Time) []AgentCondition {
	found, fresh := make([]AgentCondition, len(labels)), since.UnixNano()
	for i := range labels {
		found[i] = labels[i].agent.condition(fresh)
	}
	return found
}

func (a *agent) condition(since int64) AgentCondition {
	switch {
	case a.state == agentUnreachable:
		return AgentUnreachable
	case a.state == agentInactive:
		return AgentInactive
	case a.drain != nil && a.drain.drained:
		return AgentDrained
	case a.drain != nil:
		return AgentDraining
	case a.gauges.overloaded && a.gauges.polled >= since:
		return AgentOverloaded
	}
	return AgentActive
}

// Attempted is an instance of a run that has had a task, and has not succeeded.
type Attempted struct {
	Number uint32
	// Waits is whether it needs another task.
	Failed, Waits bool
	last          *mishap
}

// Message tells of its newest task that went wrong, as the run's history will.
func (a Attempted) Message() string { return a.last.brief() }

// AttemptedOf yields those of a run by number, from first on, if the run has begun and is not in the history yet.
func (c *Core) AttemptedOf(jobName string, run uint64, first uint32) (_ iter.Seq[Attempted], begun bool) {
	j := c.jobs[jobName]
	if j == nil || j.runNumbered(run) == nil {
		return nil, false
	}
	return func(yield func(Attempted) bool) {
		for in := range j.instances.between(slot(run, first), slot(run, j.runNumbered(run).Next)) {
			if !yield(Attempted{in.number, in.failed, in.lane != nil || in.delayed || in.pinned, in.last}) {
				return
			}
		}
	}, true
}

// TasksOfInstances gives the tasks of some instances of a run that have not ended. The numbers are sorted.
func (c *Core) TasksOfInstances(jobName string, run uint64, numbers []uint32) (found []tasks.Task) {
	j := c.jobs[jobName]
	if j == nil {
		return nil
	}
	for _, n := range numbers {
		if in := j.instances.get(slot(run, n)); in != nil {
			for _, t := range in.tasks {
				found = append(found, t.Task)
			}
		}
	}
	// Only a task that is released and stopped has left its instance.
	for t := range j.find(0, 0, phaseStopped, phaseInDoubt) {
		if _, wanted := slices.BinarySearch(numbers, t.Instance); wanted && t.instance == nil && t.Run == run {
			found = append(found, t.Task)
		}
	}
	return found
}
