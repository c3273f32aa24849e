package scheduler_test

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/usage"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/tasks"
)

// meters is what the agents of a story measure.
type meters struct {
	// uses has cpus and MiB by task or job, and by agent those of other frameworks.
	uses map[string]*[2]float64
	// faults has the agents that are silent, or bare of all figures.
	faults     map[string]string
	cpuSeconds map[string]float64
	// loads has each agent's averages over 1 and 5 minutes, which lag as real ones do.
	loads            map[string][2]float64
	polledAt, pollAt time.Time
}

func usageConfig(words string) (config scheduler.UsageConfig) {
	config.Place = strings.Contains(words, "place")
	if strings.Contains(words, "shuffle") {
		config.Shuffle = scheduler.ShuffleOn
	} else if strings.Contains(words, "dry-run") {
		config.Shuffle = scheduler.ShuffleDryRun
	}
	return config
}

// setUses takes lines of "NAME CPUS MIB", "AGENT silent" or "AGENT bare". The first call starts the polls.
func (s *stage) setUses(text string) {
	m := &s.meters
	if m.uses == nil {
		*m = meters{map[string]*[2]float64{}, map[string]string{}, map[string]float64{}, map[string][2]float64{}, s.now, s.now.Add(time.Minute)}
	}
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if delete(m.faults, fields[0]); len(fields) == 2 {
			m.faults[fields[0]] = fields[1]
			continue
		}
		var amounts [2]float64
		for i := range amounts {
			var err error
			amounts[i], err = strconv.ParseFloat(fields[1+i], 64)
			s.must(err)
		}
		m.uses[fields[0]] = &amounts
	}
}

// pollIfDue polls each agent once a minute, and reports whether it has.
func (s *stage) pollIfDue() bool {
	m := &s.meters
	if m.pollAt.IsZero() || m.pollAt.After(s.now) {
		return false
	}
	for _, id := range s.reachable() {
		report := s.measure(id)
		switch m.faults[id] {
		case "":
			s.core.Sampled(report, s.now)
		case "bare":
			s.core.Sampled(usage.Report{AgentID: id, Time: s.now}, s.now)
		}
	}
	m.polledAt, m.pollAt = s.now, s.now.Add(time.Minute)
	return true
}

func (s *stage) measure(agent string) usage.Report {
	m, nothing := &s.meters, &[2]float64{}
	others := cmp.Or(m.uses[agent], nothing)
	report := usage.Report{AgentID: agent, Time: s.now, Total: usage.AmountsOf(offers.FromProto(s.agents[agent].Resources).Scalars()), OthersMemBytes: usage.Of(others[1] * usage.MiB)}
	busy := others[0]
	for _, t := range slices.DeleteFunc(s.core.TasksOn(agent), func(t tasks.Task) bool { return t.Started == 0 || !t.State().Live() }) {
		use := cmp.Or(m.uses[t.ID], m.uses[t.Job], nothing)
		busy += use[0]
		m.cpuSeconds[t.ID] += use[0] * time.Duration(s.now.UnixNano()-max(t.Started, m.polledAt.UnixNano())).Seconds()
		sample := usage.Sample{Time: s.now.UnixNano(), CPUSeconds: usage.Of(m.cpuSeconds[t.ID]), MemBytes: usage.Of(use[1] * usage.MiB)}
		report.Tasks = append(report.Tasks, usage.TaskSample{TaskID: t.ID, Sample: sample})
	}
	loads := m.loads[agent]
	for i, minutes := range []float64{1, 5} {
		loads[i] = busy + (loads[i]-busy)*math.Exp(-s.now.Sub(m.polledAt).Minutes()/minutes)
	}
	m.loads[agent], report.System = loads, usage.System{CPUs: report.Total.CPUs, Load1: usage.Of(loads[0]), Load5: usage.Of(loads[1])}
	return report
}
