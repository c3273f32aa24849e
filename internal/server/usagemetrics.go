package server

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/scheduler"
)

// These bound UsageMetrics, as does meteredJobs.
const (
	meteredAgents = 1000
	meteredTasks  = 1000
)

// UsageMetrics is the figures of the cluster, and of a bounded number of agents, jobs and tasks.
// It keeps overloaded agents first, the jobs with the most tasks, and the oldest tasks, whose series change least.
type UsageMetrics struct {
	Cluster client.ClusterUsage
	// Agents and Jobs have samples, and no Recent.
	Agents []client.AgentTrend
	Jobs   []client.JobUsage
	Tasks  []client.TaskUsage
	// These count what was left out.
	OmittedAgents, OmittedJobs, OmittedTasks int
}

// UsageMetrics returns the figures for monitoring. So as not to hold scheduling up, it reads each kind at moments of its own.
func (f *Framework) UsageMetrics() (m UsageMetrics, err error) {
	if m.Cluster, err = f.Usage(); err != nil {
		return UsageMetrics{}, err
	}
	if err := cmp.Or(f.meterAgentUsage(&m), f.meterJobUsage(&m)); err != nil {
		return UsageMetrics{}, err
	}
	return read(f, func() (UsageMetrics, error) {
		m.Tasks = convert(f.core.Tasks("", 0, meteredTasks, true), f.taskUsage)
		for state, count := range f.core.Totals().Tasks {
			if state.Live() {
				m.OmittedTasks += count
			}
		}
		m.OmittedTasks = max(0, m.OmittedTasks-len(m.Tasks))
		return m, nil
	})
}

// inLooks hands look one page of a list after another, each between two turns. look gives the last key.
func inLooks[T any](f *Framework, page func(after string) []T, look func(T) (key string)) error {
	for after, more := "", true; more; {
		var err error
		more, err = read(f, func() (bool, error) {
			items := page(after)
			for _, item := range items {
				after = look(item)
			}
			return len(items) > 0, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *Framework) meterAgentUsage(m *UsageMetrics) error {
	list := shortlist[client.AgentTrend]{most: meteredAgents}
	err := inLooks(f, func(after string) []scheduler.AgentView { return f.core.Agents(after, jobsPerLook) }, func(a scheduler.AgentView) string {
		if u := f.agentUsage(a.ID); u != nil && utf8.ValidString(a.ID) && utf8.ValidString(a.Hostname) { // or they are no labels
			list.offer(client.AgentTrend{ID: a.ID, Hostname: a.Hostname, Usage: u}, u.Overloaded)
		}
		return a.ID
	})
	m.Agents, m.OmittedAgents = list.kept()
	return err
}

func (f *Framework) meterJobUsage(m *UsageMetrics) error {
	err := inLooks(f, func(after string) []scheduler.JobView { return f.core.Jobs(after, jobsPerLook) }, func(job scheduler.JobView) string {
		if u := f.jobUsage(job); u.Samples > 0 {
			m.Jobs = append(m.Jobs, u)
		}
		return job.Name
	})
	slices.SortStableFunc(m.Jobs, func(a, b client.JobUsage) int { return b.Tasks - a.Tasks })
	m.OmittedJobs = max(0, len(m.Jobs)-meteredJobs)
	m.Jobs = m.Jobs[:len(m.Jobs)-m.OmittedJobs]
	return err
}
