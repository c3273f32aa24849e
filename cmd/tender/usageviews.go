package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/tender/tender/client"
)

func showOverview(ctx context.Context, r remote, _ string) error {
	usage, err := r.Usage(ctx)
	if err != nil {
		return err
	}
	if r.json {
		return r.show(usage, nil)
	}
	history, historyErr := r.UsageHistory(ctx)
	agents, agentsErr := r.AgentTrends(ctx)
	jobs, jobsErr := r.JobUsages(ctx)
	if err := cmp.Or(historyErr, agentsErr, jobsErr); err != nil {
		return err
	}
	var recent []client.UsagePoint
	for _, p := range history.Recent {
		recent = append(recent, client.UsagePoint{CPUs: p.CPUs.Used, MemBytes: p.MemBytes.Used, DiskBytes: p.DiskBytes.Used})
	}
	row := func(m measure, u client.Utilization) []string {
		return []string{m.name, m.show(u.Used), m.show(u.Reserved), m.show(u.Total), m.show(u.LongRunning), m.trend(recent, u.Total), age(usage.Time)}
	}
	r.table([][]string{
		{"CLUSTER", "USED", "RESERVED", "TOTAL", "LONG-RUNNING", "RECENT", "AGE"},
		row(cpuMeasure, usage.CPUs), row(memMeasure, usage.MemBytes), row(diskMeasure, usage.DiskBytes),
	})
	r.furtherTable(agentUsageRows(agents, []string{"CPUS-USED/RESERVED/TOTAL", "RECENT", "MEM-USED/RESERVED/TOTAL", "RECENT"}, func(a client.AgentTrend, u *client.AgentUsage) []string {
		return []string{
			cpuMeasure.of(u.CPUs.Used, u.CPUs.Reserved, u.CPUs.Total), cpuMeasure.trend(a.Recent, u.CPUs.Total),
			memMeasure.of(u.MemBytes.Used, u.MemBytes.Reserved, u.MemBytes.Total), memMeasure.trend(a.Recent, u.MemBytes.Total),
		}
	}))
	rows := [][]string{{"JOB", "TASKS", "CPUS-AVG/MAX/RESERVED", "RECENT", "MEM-AVG/MAX/RESERVED", "RECENT", "BURST", "AGE"}}
	for _, j := range jobs {
		if j.Samples > 0 {
			rows = append(rows, []string{
				j.Job, strconv.Itoa(j.Tasks), cpuMeasure.of(j.CPUs.Avg, j.CPUs.Max, &j.CPUs.Reserved), cpuMeasure.trend(j.Recent, &j.CPUs.Reserved),
				memMeasure.of(j.MemBytes.Avg, j.MemBytes.Max, &j.MemBytes.Reserved), memMeasure.trend(j.Recent, &j.MemBytes.Reserved),
				number(j.CPUBurstRating), age(j.Time),
			})
		}
	}
	r.furtherTable(rows)
	r.overloads(agents)
	return nil
}

// furtherTable follows another, unless it has only its heading.
func (c console) furtherTable(rows [][]string) {
	if len(rows) > 1 {
		c.say("")
		c.table(rows)
	}
}

func agentUsageRows(agents []client.AgentTrend, heading []string, cells func(client.AgentTrend, *client.AgentUsage) []string) [][]string {
	rows := [][]string{slices.Concat([]string{"HOST", "TASKS"}, heading, []string{"STATE", "AGE"})}
	for _, a := range slices.SortedStableFunc(slices.Values(agents), func(x, y client.AgentTrend) int { return cmp.Compare(x.Hostname, y.Hostname) }) {
		u, state := cmp.Or(a.Usage, &client.AgentUsage{}), "ok"
		switch {
		case a.Usage == nil:
			state = "unpolled"
		case u.Stale:
			state = "stale"
		case u.Overloaded:
			state = "overloaded"
		}
		rows = append(rows, slices.Concat([]string{a.Hostname, strconv.Itoa(u.Tasks)}, cells(a, u), []string{state, age(u.Time)}))
	}
	return rows
}

func (c console) overloads(agents []client.AgentTrend) {
	first := true
	for _, a := range agents {
		if a.Usage != nil && a.Usage.Overloaded {
			if first {
				c.say("")
			}
			first = false
			c.say("%s is overloaded: %s.", a.Hostname, a.Usage.Overload)
		}
	}
}

func showAgentUsage(ctx context.Context, r remote, _ string) error {
	agents, err := r.AgentTrends(ctx)
	if err != nil {
		return err
	}
	return r.show(client.AgentTrendList{Agents: agents}, func() {
		heading := []string{"CPUS", "MEM", "DISK", "OTHERS-MEM", "LOAD-1/5/15", "SYS-CPUS", "SYS-MEM-FREE/TOTAL", "SYS-DISK-GIVEN/TOTAL"}
		r.table(agentUsageRows(agents, heading, func(_ client.AgentTrend, u *client.AgentUsage) []string {
			all := func(m measure, u client.Utilization) string { return m.of(u.Used, u.LongRunning, u.Reserved, u.Total) }
			s := u.System
			return []string{
				all(cpuMeasure, u.CPUs), all(memMeasure, u.MemBytes), all(diskMeasure, u.DiskBytes), memMeasure.show(u.OthersMemBytes),
				cpuMeasure.of(s.Load1, s.Load5, s.Load15), cpuMeasure.show(s.CPUs), memMeasure.of(s.MemFreeBytes, s.MemTotalBytes), diskMeasure.of(s.DiskUsedBytes, s.DiskTotalBytes),
			}
		}))
		r.note("CPUS, MEM and DISK are used/long-running/reserved/total.")
		r.overloads(agents)
	})
}

func showJobUsage(ctx context.Context, r remote, job string) error {
	usage, err := r.JobUsage(ctx, job)
	if err != nil {
		return err
	}
	if r.json {
		return r.show(usage, nil)
	}
	history, err := r.JobUsageHistory(ctx, job)
	if err != nil {
		return err
	}
	// An hour without samples is a gap.
	var hourly []client.UsagePoint
	for i, h := range history.Hours {
		if i > 0 {
			hourly = append(hourly, make([]client.UsagePoint, min(sparkWidth, max(0, h.Time.Sub(history.Hours[i-1].Time)/time.Hour-1)))...)
		}
		hourly = append(hourly, client.UsagePoint{CPUs: statsOf(h.CPUs).Avg, MemBytes: statsOf(h.MemBytes).Avg, DiskBytes: statsOf(h.DiskBytes).Avg})
	}
	row := func(m measure, s client.UsageRange) []string {
		return []string{m.name, m.show(s.Min), m.show(s.Avg), m.show(s.Max), m.text(s.Reserved), m.trend(usage.Recent, &s.Reserved), m.trend(hourly, &s.Reserved)}
	}
	r.table([][]string{
		{"PER-TASK", "MIN", "AVG", "MAX", "RESERVED", "RECENT", "HOURLY"},
		row(cpuMeasure, usage.CPUs), row(memMeasure, usage.MemBytes), row(diskMeasure, usage.DiskBytes),
	})
	r.say("")
	if usage.Samples == 0 {
		r.say("No recent samples: a task is measured once it has run through a poll of its agent.")
		return nil
	}
	r.say("%s of %s, the newest %s old; CPU burst rating %s.", count(usage.Samples, "sample"), count(usage.Tasks, "task"), age(usage.Time), number(usage.CPUBurstRating))
	return nil
}

// stats is client.UsageStats whose figures may be absent.
type stats struct{ Avg, P99, Max, Reserved *float64 }

func statsOf(s *client.UsageStats) stats {
	if s == nil {
		return stats{}
	}
	return stats{&s.Avg, &s.P99, &s.Max, &s.Reserved}
}

func showTaskUsage(ctx context.Context, r remote, job, agent string) error {
	query := client.TaskUsageQuery{Job: job, AgentID: agent}
	if agent != "" {
		agents, err := r.Agents(ctx)
		if err != nil {
			return err
		}
		// An agent that has restarted afresh leaves its old self behind, without tasks.
		named := slices.DeleteFunc(agents, func(a client.Agent) bool { return a.ID != agent && a.Hostname != agent })
		busy := slices.DeleteFunc(slices.Clone(named), func(a client.Agent) bool { return a.Tasks == 0 })
		if len(named) == 0 {
			return fmt.Errorf("no agent has the ID or hostname %.200q: 'tender agents' lists them", agent)
		}
		if len(busy) > 1 {
			return fmt.Errorf("%d agents have the hostname %.200q; give an ID from 'tender agents'", len(named), agent)
		}
		query.AgentID = append(busy, named...)[0].ID
	}
	tasks, err := r.TaskUsages(ctx, query)
	if err != nil {
		return err
	}
	return r.show(client.TaskUsageList{Tasks: tasks}, func() {
		rows := [][]string{{"TASK", "HOST", "CPUS-USED/RESERVED", "RECENT", "MEM-USED/RESERVED", "RECENT", "DISK-USED/RESERVED", "AGE"}}
		for _, t := range tasks {
			rows = append(rows, []string{
				t.TaskID, t.Hostname, cpuMeasure.of(t.CPUs.Used, t.CPUs.Reserved), cpuMeasure.trend(t.Recent, t.CPUs.Reserved),
				memMeasure.of(t.MemBytes.Used, t.MemBytes.Reserved), memMeasure.trend(t.Recent, t.MemBytes.Reserved),
				diskMeasure.of(t.DiskBytes.Used, t.DiskBytes.Reserved), age(t.Time),
			})
		}
		r.tableOr(rows, "No such task is live.")
	})
}

// tableOr prints a note in place of a table that has only its heading.
func (c console) tableOr(rows [][]string, note string) {
	if len(rows) == 1 {
		c.note("%s", note)
		return
	}
	c.table(rows)
}

func showHours(ctx context.Context, r remote, job string) error {
	const layout, none = "2006-01-02T15:04Z", "No hours yet: samples are summed up one poll after they are taken."
	if job == "" {
		history, err := r.UsageHistory(ctx)
		if err != nil {
			return err
		}
		rows := [][]string{{"HOUR", "CPUS-AVG/MAX/ALLOCATED/TOTAL", "MEM-AVG/MAX/ALLOCATED/TOTAL", "DISK-AVG/MAX/ALLOCATED/TOTAL"}}
		all := func(m measure, a client.ClusterAmounts) string {
			return m.of(a.Used, a.MaxUsed, &a.Reserved, &a.Total)
		}
		for _, h := range history.Hours {
			rows = append(rows, []string{h.Time.Format(layout), all(cpuMeasure, h.CPUs), all(memMeasure, h.MemBytes), all(diskMeasure, h.DiskBytes)})
		}
		return r.show(history, func() { r.tableOr(rows, none) })
	}
	history, err := r.JobUsageHistory(ctx, job)
	if err != nil {
		return err
	}
	rows := [][]string{{"HOUR", "TASKS", "SAMPLES", "CPUS-AVG/P99/MAX/RESERVED", "MEM-AVG/P99/MAX/RESERVED", "DISK-AVG/P99/MAX/RESERVED"}}
	all := func(m measure, s stats) string { return m.of(s.Avg, s.P99, s.Max, s.Reserved) }
	for _, h := range history.Hours {
		rows = append(rows, []string{
			h.Time.Format(layout), number(h.Tasks), strconv.Itoa(h.Samples),
			all(cpuMeasure, statsOf(h.CPUs)), all(memMeasure, statsOf(h.MemBytes)), all(diskMeasure, statsOf(h.DiskBytes)),
		})
	}
	return r.show(history, func() { r.tableOr(rows, none) })
}
