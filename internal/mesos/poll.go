package mesos

import (
	"context"
	"math"
	"time"

	"github.com/tender/tender/internal/usage"
)

// Poll starts to read the usage of a framework's tasks from each agent, a bounded
// number at a time, and returns when the last has been started. It skips an agent
// whose previous poll is still under way, so a slow one does not set the pace.
//
// done is called from other goroutines, for each agent polled. The report is nil
// without the tasks' statistics. It comes with an error if only the agent's own
// figures are missing.
func (c *AgentClient) Poll(ctx context.Context, frameworkID string, agents []Agent, done func(*usage.Report, error)) {
	for _, agent := range agents {
		select {
		case c.slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		if _, busy := c.polling.LoadOrStore(agent.ID, true); busy {
			<-c.slots
			continue
		}
		c.polls.Go(func() {
			done(c.poll(ctx, frameworkID, agent))
			c.polling.Delete(agent.ID)
			<-c.slots
		})
	}
}

// executorStatistics is an entry of /monitor/statistics. A command task's
// executor has the task's ID.
type executorStatistics struct {
	FrameworkID string `json:"framework_id"`
	ExecutorID  string `json:"executor_id"`
	Statistics  struct {
		Timestamp     float64  `json:"timestamp"`
		UserSeconds   *float64 `json:"cpus_user_time_secs"`
		SystemSeconds *float64 `json:"cpus_system_time_secs"`
		MemBytes      *float64 `json:"mem_rss_bytes"`
		DiskBytes     *float64 `json:"disk_used_bytes"`
	} `json:"statistics"`
}

// metricsSnapshot is the part of /metrics/snapshot that Tender uses.
type metricsSnapshot struct {
	CPUs           *float64 `json:"slave/cpus_total"`
	MemMiB         *float64 `json:"slave/mem_total"`
	DiskMiB        *float64 `json:"slave/disk_total"`
	DiskUsedMiB    *float64 `json:"slave/disk_used"`
	SystemCPUs     *float64 `json:"system/cpus_total"`
	Load1          *float64 `json:"system/load_1min"`
	Load5          *float64 `json:"system/load_5min"`
	Load15         *float64 `json:"system/load_15min"`
	SystemMemBytes *float64 `json:"system/mem_total_bytes"`
	FreeMemBytes   *float64 `json:"system/mem_free_bytes"`
}

func (c *AgentClient) poll(ctx context.Context, frameworkID string, agent Agent) (*usage.Report, error) {
	executors, err := getJSON[[]executorStatistics](ctx, c, agent, "/monitor/statistics")
	if err != nil {
		return nil, err
	}
	report := &usage.Report{AgentID: agent.ID, Time: time.Now(), Tasks: samples(executors, frameworkID)}
	for _, e := range executors {
		if e.FrameworkID != frameworkID {
			report.OthersMemBytes = report.OthersMemBytes.Plus(reading(e.Statistics.MemBytes, 1))
		}
	}
	m, err := getJSON[metricsSnapshot](ctx, c, agent, "/metrics/snapshot")
	report.Total = usage.Amounts{
		CPUs: reading(m.CPUs, 1), MemBytes: reading(m.MemMiB, usage.MiB), DiskBytes: reading(m.DiskMiB, usage.MiB),
	}
	report.System = usage.System{
		CPUs:  reading(m.SystemCPUs, 1),
		Load1: reading(m.Load1, 1), Load5: reading(m.Load5, 1), Load15: reading(m.Load15, 1),
		MemTotalBytes: reading(m.SystemMemBytes, 1), MemFreeBytes: reading(m.FreeMemBytes, 1),
		DiskTotalBytes: reading(m.DiskMiB, usage.MiB), DiskUsedBytes: reading(m.DiskUsedMiB, usage.MiB),
	}
	return report, err
}

// maxTimestamp is about the last second that fits an int64 of nanoseconds.
const maxTimestamp = 9e9

func samples(executors []executorStatistics, frameworkID string) []usage.TaskSample {
	var all []usage.TaskSample
	for _, e := range executors {
		s := e.Statistics
		if e.FrameworkID != frameworkID || s.Timestamp <= 0 || s.Timestamp >= maxTimestamp {
			continue
		}
		sample := usage.Sample{
			// A float of today's seconds is exact to about a microsecond.
			Time:     int64(math.Round(s.Timestamp*1e6)) * 1e3,
			MemBytes: reading(s.MemBytes, 1), DiskBytes: reading(s.DiskBytes, 1),
		}
		if s.UserSeconds != nil && s.SystemSeconds != nil {
			sample.CPUSeconds = usage.Of(*s.UserSeconds + *s.SystemSeconds)
		}
		all = append(all, usage.TaskSample{TaskID: e.ExecutorID, Sample: sample})
	}
	return all
}

func reading(v *float64, unit float64) usage.Reading {
	if v == nil {
		return usage.Reading{}
	}
	return usage.Of(*v * unit)
}
