package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
)

func newDelete() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete JOB",
		Short:   "Stop a job's tasks, and forget the job and its history",
		Example: `  tender delete web --wait`,
		Args:    takes(1, 1),
	}
	wait := addWaitFlags(cmd, "wait until its tasks have ended and the job is gone")
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		name, outcome := args[0], "being deleted"
		if err := r.Delete(ctx, name); err != nil {
			return err
		}
		if wait.asked() {
			ctx, cancel := wait.limit(ctx)
			defer cancel()
			if err := r.awaitGone(ctx, name); err != nil {
				return err
			}
			outcome = "deleted"
		}
		if !r.json {
			r.say("%s: %s", name, outcome)
		}
		return nil
	})
}

// awaitGone waits until a deleted job is no more, or its name is another's.
func (r remote) awaitGone(ctx context.Context, name string) error {
	return poll(ctx, func() (bool, error) {
		job, err := r.Job(ctx, name)
		if isNotFound(err) {
			return true, nil
		}
		return job.State != client.Deleting, err
	})
}
