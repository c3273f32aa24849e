package main

import (
	"bytes"
	"context"
	"io"
	"time"

	"github.com/spf13/cobra"
)

// usageFlags choose what "usage" shows, but for resource-seconds.
type usageFlags struct {
	tasks, agents, hours, watch, recommend, apply bool
	agent, minData                                string
}

// usageView shows something of a job, or with "" of all.
type usageView = func(ctx context.Context, r remote, job string) error

func newUsage() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage [JOB] [--tasks | --agents | --hours | --recommend | --by owner|queue|job]",
		Short: "Show what is really used beside what is reserved, propose sizes, or show resource-seconds",
		Long: `Show what is really used, beside what is reserved: in the cluster, on each agent
and by each job; or by one task of a job, over the newest samples of all its tasks.

With --recommend, propose cpus and mem from up to two weeks of samples. --apply
rolls the proposals out. It does not change your job files.

With --by, show resource-seconds: what running and ended tasks have reserved,
times for how long. These also come as CSV.`,
		Example: `  tender usage --watch
  tender usage web
  tender usage --agent a1
  tender usage --recommend
  tender usage web --apply --min-data 1h
  tender usage --by owner --since 30d -o csv`,
		Args:              takes(0, 1),
		ValidArgsFunction: inOrder(jobNames()),
		SuggestFor:        []string{"top"},
	}
	accounts, u, flags := addAccountFlags(cmd), &usageFlags{}, cmd.Flags()
	flags.BoolVar(&u.tasks, "tasks", false, "show each live task, or those of JOB")
	flags.StringVar(&u.agent, "agent", "", "show the tasks on the `AGENT` with that ID or hostname")
	flags.BoolVar(&u.agents, "agents", false, "show all figures of each agent")
	flags.BoolVar(&u.hours, "hours", false, "show each hour of the last two weeks, of the cluster or of JOB")
	flags.BoolVarP(&u.watch, "watch", "w", false, "show it again every 2 seconds")
	flags.BoolVar(&u.recommend, "recommend", false, "propose cpus and mem for each job, or for JOB")
	flags.BoolVar(&u.apply, "apply", false, "roll out what --recommend proposes")
	flags.StringVar(&u.minData, "min-data", "24h", "the `time` that a job's samples must span for a proposal")
	completeFlag(cmd, "agent", fromServer(agentNames))
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		job := ""
		if len(args) == 1 {
			job = args[0]
		}
		seconds, sizing := flags.Changed("by") || flags.Changed("since") || r.csv, u.recommend || u.apply
		view, views := showOverview, 0
		if job != "" {
			view = showJobUsage
		}
		choose := func(asked bool, chosen usageView) {
			if asked {
				view, views = chosen, views+1
			}
		}
		choose(seconds, func(ctx context.Context, r remote, _ string) error { return accounts.show(ctx, r) })
		choose(sizing, func(ctx context.Context, r remote, job string) error {
			return r.recommend(ctx, job, u.minData, u.apply)
		})
		choose(u.tasks || u.agent != "", func(ctx context.Context, r remote, job string) error { return showTaskUsage(ctx, r, job, u.agent) })
		choose(u.hours, showHours)
		choose(u.agents, showAgentUsage)
		switch {
		case views > 1:
			return usagef("choose one of: --tasks or --agent; --agents; --hours; --recommend or --apply; --by, which alone has -o csv")
		case seconds && job != "":
			return usagef("--by, --since and -o csv take no JOB: write 'tender usage --by job'")
		case u.agents && job != "":
			return usagef("--agents takes no JOB: for the tasks on one agent, write 'tender usage --agent AGENT'")
		case flags.Changed("min-data") && !sizing:
			return usagef("--min-data goes with --recommend or --apply")
		case u.watch && u.apply:
			return usagef("--apply is done once, and cannot be watched")
		case u.watch:
			return r.watch(ctx, view, job)
		}
		return view(ctx, r, job)
	}, "csv")
}

// watch shows a view again and again: on a terminal in place, and otherwise one after another.
func (r remote) watch(ctx context.Context, view usageView, job string) error {
	const every = 2 * time.Second
	var shown time.Time
	return r.pollPatiently(ctx, func() (bool, error) {
		if time.Since(shown) < every {
			return false, nil
		}
		// A whole frame at once does not flicker.
		var frame bytes.Buffer
		c := r
		if c.out = &frame; r.colour {
			frame.WriteString("\x1b[H\x1b[2J")
			c.err = &frame
		} else if !shown.IsZero() && !r.json {
			frame.WriteByte('\n')
		}
		if err := view(ctx, c, job); err != nil {
			return false, err
		}
		shown = time.Now()
		_, err := io.Copy(r.out, &frame)
		return false, err
	})
}
