package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

func newScale() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scale JOB N",
		Short: "Set the number of a service's instances",
		Example: `  tender scale web 5 --wait
  tender scale web 0`,
		Args:              takes(2, 2),
		ValidArgsFunction: inOrder(jobNames(jobs.Service)),
	}
	wait := addWaitFlags(cmd, "wait until the service is healthy")
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		n, err := strconv.Atoi(args[1])
		if err != nil || n < 0 {
			return usagef("%q is not a number of instances: write a whole number, 0 or more", args[1])
		}
		job, err := r.Scale(ctx, args[0], n)
		if err != nil {
			return err
		}
		if err := r.show(job, func() { r.say("%s: %s, version %d", job.Name, count(n, "instance"), job.Version) }); err != nil {
			return err
		}
		return wait.forJobs(ctx, r, client.Applied{Name: job.Name, Version: job.Version})
	})
}
