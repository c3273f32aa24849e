package main

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
)

// shownPlacements is how many of a job's tasks the table has. -o json has more.
const shownPlacements = 20

func newPlan() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan -f FILE...",
		Short: "Show what an apply would change, and where tasks would go",
		Long: `Show what applying the files would change, where tasks would go, and why some
would not fit. The server runs its scheduler on a copy, and changes nothing.`,
		Example: `  tender plan -f web.yaml
  tender plan -f jobs/*.yaml -o json`,
		ValidArgsFunction: anyFile,
		SuggestFor:        []string{"diff", "validate"},
	}
	files := addJobFilesFlag(cmd)
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		specs, err := files.require(cmd.InOrStdin(), args)
		if err != nil {
			return err
		}
		plan, err := r.Plan(ctx, specs)
		if err != nil {
			return err
		}
		if err := r.noteTrouble(ctx); err != nil {
			return err
		}
		if plan.Partial {
			r.note("The plan was too large to follow to its end, so its counts are only a beginning.")
		}
		return r.show(plan, func() {
			for i, job := range plan.Jobs {
				if i > 0 {
					r.say("")
				}
				r.jobPlan(job)
			}
		})
	})
}

func (c console) jobPlan(job client.JobPlan) {
	c.say("%s: would be %s, version %d", job.Name, job.Outcome, job.Version)
	if job.Refusal != "" {
		c.say("  an apply would be refused: %s", job.Refusal)
	}
	if job.Outcome == client.Updated {
		c.changes(job.Changes)
	}
	c.say("  %s would start, %d would stop", count(job.Start, "task"), job.Stop)
	c.upcoming("  would run at", job.Upcoming)
	if job.Unplaced > 0 {
		c.say("  %s would wait:", count(job.Unplaced, "instance"))
		for _, reason := range job.Why.Reasons {
			c.say("    %s", reason.Message)
		}
		if miss := job.Why.Nearest; miss != nil {
			c.say("    Nearest miss: %s (%s)", miss.Hostname, strings.Join(miss.Lacks, "; "))
		}
	}
	shown := job.Placements[:min(len(job.Placements), shownPlacements)]
	if len(shown) == 0 {
		return
	}
	rows := [][]string{{"INSTANCE", "HOST", "PORTS"}}
	for _, at := range shown {
		rows = append(rows, []string{strconv.Itoa(at.Instance), at.Hostname, portList(at.Ports)})
	}
	c.say("")
	c.table(rows)
	if job.Start > len(shown) {
		c.say("and %d more", job.Start-len(shown))
	}
}
