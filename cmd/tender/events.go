package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
)

func newEvents() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "events [JOB]",
		Short: "Print what has happened, to one job or to all",
		Long: `Print the newest events, oldest first, each with its number. With -o json each
is one line of JSON.`,
		Example: `  tender events
  tender events -f web
  tender events --after 0 -o json    # all that are kept`,
		Args:              takes(0, 1),
		ValidArgsFunction: inOrder(jobNames()),
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing, also after a restart of the server")
	last := cmd.Flags().Uint64("last", 50, "start with so many of the stored events")
	after := cmd.Flags().Uint64("after", 0, "start after the event with this `number`")
	cmd.MarkFlagsMutuallyExclusive("last", "after")
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		status, err := r.Status(ctx)
		if err != nil {
			return err
		}
		q := client.EventQuery{Job: optional(args), After: *after, Follow: *follow}
		if !cmd.Flags().Changed("after") {
			if q.After, err = r.startOfLast(ctx, q.Job, *last, status.LastEvent); err != nil {
				return err
			}
		}
		return r.pollPatiently(ctx, func() (bool, error) {
			return true, r.Events(ctx, q, func(event client.Event) error {
				q.After = event.Seq
				return r.event(event, len(fmt.Sprint(status.LastEvent)))
			})
		})
	})
}

// startOfLast gives the Seq after which the last n events follow.
func (r remote) startOfLast(ctx context.Context, job string, n, newest uint64) (uint64, error) {
	if job == "" || n == 0 {
		return newest - min(n, newest), nil
	}
	var seqs []uint64
	err := r.Events(ctx, client.EventQuery{Job: job}, func(event client.Event) error {
		if event.Type != client.EventsMissed {
			seqs = append(seqs, event.Seq)
		}
		return nil
	})
	if len(seqs) == 0 {
		return newest, err
	}
	return seqs[len(seqs)-int(min(n, uint64(len(seqs))))] - 1, err
}

// event prints one, with room for so many digits of its number.
func (c console) event(e client.Event, digits int) error {
	if c.json {
		return c.writeJSON(e, "")
	}
	subject := e.TaskID
	if subject == "" && e.Job != "" {
		if subject = e.Job; e.Version != 0 {
			subject += fmt.Sprintf(" version %d", e.Version)
		}
	}
	parts := slices.DeleteFunc([]string{subject, e.State, e.Message}, func(part string) bool { return part == "" })
	if e.By != "" {
		parts = append(parts, "by "+e.By)
	}
	c.say("%-*d  %s  %-18s  %s", digits, e.Seq, e.Time.Local().Format(time.DateTime), e.Type, strings.Join(parts, ", "))
	return nil
}
