package sim

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/sim/world"
	"github.com/tender/tender/internal/usage"
)

// maxPolls bounds the polls of all agents in one run, at some minutes of work.
const maxPolls = 50_000_000

// Usage is how the agents fared with what tasks really used.
type Usage struct {
	OverloadedAgentMinutes float64 `json:"overloaded_agent_minutes"`
	// MostOverloaded is the largest number of agents that were so at one poll.
	MostOverloaded int `json:"most_overloaded"`
	// These count moves off overloaded agents. A dry run proposes them.
	Moved     int `json:"moved"`
	Abandoned int `json:"abandoned"`
	Proposed  int `json:"proposed"`
	// Series has the number of overloaded agents from each time at which it has changed.
	Series []Overload `json:"series"`
}

// Overload is a number of overloaded agents.
type Overload struct {
	Time   Seconds `json:"time"`
	Agents int     `json:"agents"`
}

// machine is what an agent measures. Its load is the CPUs that its tasks want. Where
// that is more than it has, they all get the same part. Memory is never refused.
type machine struct {
	total     usage.Amounts
	processes []process
	load      [3]float64
}

var loadWindows = [3]time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute}

type process struct {
	id         string
	job        *job
	cpuSeconds float64
	countedTo  time.Duration
}

// beginPolls polls all agents at every interval.
func (r *run) beginPolls(start time.Duration) error {
	w := r.workload
	if w.Until == nil {
		return errors.New("agents are polled for as long as a scenario with usage runs, so it needs an end: set until, or --until")
	}
	if polls := float64(*w.Until-start) / float64(w.Usage.Interval) * float64(len(w.Agents)); polls > maxPolls {
		return fmt.Errorf("that would be %.0f polls of agents, and the most is %d: end the run earlier, or poll less often", polls, maxPolls)
	}
	r.usage, r.machines = &Usage{Series: []Overload{{SecondsOf(start), 0}}}, make([]machine, len(w.Agents))
	for i, a := range w.Agents {
		r.machines[i].total = usage.AmountsOf(a.Resources.Scalars())
	}
	r.world.At(start+w.Usage.Interval, r.poll)
	return nil
}

func (r *run) poll() {
	config, now, overloaded := r.workload.Usage, r.world.Now(), 0
	for i := range r.machines {
		report, mem := r.machines[i].measure(now, r.world.Time(), config.Interval)
		r.world.Sample(i, report)
		if config.Limits.Judge(usage.AgentFigures{Used: usage.Amounts{MemBytes: usage.Of(mem)}, Total: report.Total, System: report.System}).Overloaded() {
			overloaded++
		}
	}
	u := r.usage
	u.OverloadedAgentMinutes, u.MostOverloaded = rounded(u.OverloadedAgentMinutes+float64(overloaded)*config.Interval.Minutes()), max(u.MostOverloaded, overloaded)
	if u.Series[len(u.Series)-1].Agents != overloaded {
		u.Series = append(u.Series, Overload{SecondsOf(now), overloaded})
	}
	r.lastEvent = now
	r.world.At(now+config.Interval, r.poll)
}

// measure takes what is wanted now to have been wanted since the last poll. It also gives the bytes in use.
func (m *machine) measure(now time.Duration, clock time.Time, interval time.Duration) (report usage.Report, memBytes float64) {
	var wanted float64
	for _, p := range m.processes {
		cpus, mem := p.job.Use(now)
		wanted, memBytes = wanted+cpus, memBytes+mem*usage.MiB
	}
	has, _ := m.total.CPUs.Get()
	for i := range m.processes {
		p := &m.processes[i]
		cpus, mem := p.job.Use(now)
		if wanted > has {
			cpus *= has / wanted
		}
		p.cpuSeconds, p.countedTo = p.cpuSeconds+cpus*(now-p.countedTo).Seconds(), now
		report.Tasks = append(report.Tasks, usage.TaskSample{TaskID: p.id, Sample: usage.Sample{
			Time: clock.UnixNano(), CPUSeconds: usage.Of(p.cpuSeconds), MemBytes: usage.Of(mem * usage.MiB),
		}})
	}
	for i, window := range loadWindows {
		m.load[i] = wanted + (m.load[i]-wanted)*math.Exp(-float64(interval)/float64(window))
	}
	report.Total = m.total
	report.System = usage.System{CPUs: m.total.CPUs, Load1: usage.Of(m.load[0]), Load5: usage.Of(m.load[1]), Load15: usage.Of(m.load[2])}
	return report, memBytes
}

func (r *run) startProcess(t world.Task) {
	if r.usage != nil {
		m := &r.machines[t.Agent]
		m.processes = append(m.processes, process{id: t.ID, job: r.jobs[t.Job], countedTo: r.world.Now()})
	}
}

func (r *run) endProcess(t world.Task) {
	if r.usage != nil {
		m := &r.machines[t.Agent]
		m.processes = slices.DeleteFunc(m.processes, func(p process) bool { return p.id == t.ID })
	}
}

func (r *run) countMoves(events []records.Event) {
	for i := range events {
		switch events[i].Type {
		case "shuffle.done":
			r.usage.Moved++
		case "shuffle.abandoned":
			r.usage.Abandoned++
		case "shuffle.proposed":
			r.usage.Proposed++
		}
	}
}
