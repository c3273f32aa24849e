package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

func newKill() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "kill TASK",
		Short: "Stop one task",
		Long: `Stop one task: SIGTERM, and after the job's kill_grace SIGKILL. A service
replaces the task. To stop a job for good, delete it or scale it to 0.`,
		Example: `  tender tasks web --live    # shows the IDs
  tender kill TASK`,
		Args:              takes(1, 1),
		ValidArgsFunction: inOrder(fromServer(liveTasks)),
	}, func(ctx context.Context, r remote, args []string) error {
		id := args[0]
		err := r.Kill(ctx, id)
		if isNotFound(err) {
			if _, jobErr := r.Job(ctx, id); jobErr == nil {
				return fmt.Errorf("%s is a job, not a task: 'tender tasks %[1]s' lists its tasks, and 'tender delete %[1]s' stops them all", id)
			}
		}
		if err == nil && !r.json {
			r.say("%s: being killed", id)
		}
		return err
	})
}
