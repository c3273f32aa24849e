package main

import (
	"context"
	"strconv"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
)

func newUsage() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage [JOB | --by owner|queue|job]",
		Short: "Show what is really used, beside what is reserved, or resource-seconds",
		Long: `Show what is really used, beside what is reserved: in the cluster and on each
agent, or by one task of a job, over all samples of all its tasks.

With --by, show resource-seconds: what running and ended tasks have reserved,
times for how long. These also come as CSV.`,
		Example: `  tender usage
  tender usage web
  tender usage --by owner --since 30d -o csv`,
		Args: takes(0, 1),
	}
	accounts := addAccountFlags(cmd)
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		if cmd.Flags().Changed("by") || cmd.Flags().Changed("since") || r.csv {
			if len(args) > 0 {
				return usagef("--by, --since and -o csv take no JOB: write 'tender usage --by job'")
			}
			return accounts.show(ctx, r)
		}
		if len(args) == 1 {
			usage, err := r.JobUsage(ctx, args[0])
			if err != nil {
				return err
			}
			return r.show(usage, func() { r.jobUsage(usage) })
		}
		usage, err := r.Usage(ctx)
		if err != nil {
			return err
		}
		agents, err := r.Agents(ctx)
		if err != nil {
			return err
		}
		return r.show(usage, func() { r.clusterUsage(usage, agents) })
	}, "csv")
}

// measured shows a figure that may be absent.
func measured(n *float64, text func(float64) string) string {
	if n == nil {
		return ""
	}
	return text(*n)
}

func (c console) jobUsage(usage client.JobUsage) {
	row := func(name string, s client.Spread, text func(float64) string) []string {
		return []string{name, measured(s.Min, text), measured(s.Avg, text), measured(s.Max, text), text(s.Reserved)}
	}
	c.table([][]string{
		{"PER-TASK", "MIN", "AVG", "MAX", "RESERVED"},
		row("cpus", usage.CPUs, number),
		row("mem", usage.MemBytes, units.BytesSize),
		row("disk", usage.DiskBytes, units.BytesSize),
	})
	c.say("")
	if usage.Samples == 0 {
		c.say("No samples yet: a task is measured once it has run through a poll of its agent.")
		return
	}
	c.say("%s; CPU burst rating %s.", count(usage.Samples, "sample"), number(usage.CPUBurstRating))
}

func (c console) clusterUsage(usage client.ClusterUsage, agents []client.Agent) {
	row := func(name string, u client.Utilization, text func(float64) string) []string {
		return []string{name, measured(u.Used, text), measured(u.Reserved, text), measured(u.Total, text)}
	}
	c.table([][]string{
		{"CLUSTER", "USED", "RESERVED", "TOTAL"},
		row("cpus", usage.CPUs, number),
		row("mem", usage.MemBytes, units.BytesSize),
		row("disk", usage.DiskBytes, units.BytesSize),
	})
	rows := [][]string{{"HOST", "TASKS", "CPUS-USED", "CPUS-RESERVED", "MEM-USED", "MEM-RESERVED", "LOAD-5M", "SAMPLED"}}
	for _, agent := range agents {
		row := []string{agent.Hostname, strconv.Itoa(agent.Tasks), "", number(agent.Allocated["cpus"]), "", amount("mem", agent.Allocated["mem"]), "", ""}
		if u := agent.Usage; u != nil {
			row[2], row[4], row[6], row[7] = measured(u.CPUs.Used, number), measured(u.MemBytes.Used, units.BytesSize), measured(u.System.Load5, number), age(u.Time)
		}
		rows = append(rows, row)
	}
	if len(agents) > 0 {
		c.say("")
		c.table(rows)
	}
}
