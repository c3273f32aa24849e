package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

func newHistory() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "history JOB",
		Short: "List a job's versions: who changed what, and how each rollout went",
		Example: `  tender history web
  tender history web -o json    # with each whole spec`,
		Args:              takes(1, 1),
		ValidArgsFunction: inOrder(jobNames()),
	}, func(ctx context.Context, r remote, args []string) error {
		versions, err := r.History(ctx, args[0])
		if err != nil {
			return err
		}
		return r.show(client.VersionList{Versions: versions}, func() {
			for _, v := range versions {
				line := fmt.Sprintf("version %d  %s  %s by %s", v.Version, v.Created.Local().Format(time.DateTime), v.Cause, cmp.Or(v.By, "nobody known"))
				if v.Rollout != "" {
					line += ", rollout " + v.Rollout
				}
				if v.Message != "" {
					line += ": " + v.Message
				}
				r.say("%s", line)
				r.changes(v.Changes)
			}
		})
	})
}

func (c console) changes(all []jobs.Change) {
	for _, change := range all {
		before, after := fromDifference(change.Old, change.New)
		c.say("  %s: %s -> %s", change.Key, shorten(cmp.Or(before, "(none)")), shorten(cmp.Or(after, "(none)")))
	}
}

// fromDifference drops a long common start, or else two long commands would be shortened to the same text.
func fromDifference(a, b string) (string, string) {
	const longest, context = 80, 20
	x, y, same := []rune(a), []rune(b), 0
	for same < min(len(x), len(y)) && x[same] == y[same] {
		same++
	}
	if same <= longest {
		return a, b
	}
	return "…" + string(x[same-context:]), "…" + string(y[same-context:])
}
