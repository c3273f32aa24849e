package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

const waitForRollout = "show progress until the rollout has ended"

func newRestart() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "restart JOB",
		Short:             "Replace all tasks of a service, as a rollout of the same spec",
		Example:           `  tender restart web --wait`,
		Args:              takes(1, 1),
		ValidArgsFunction: inOrder(jobNames(jobs.Service)),
	}
	wait := addWaitFlags(cmd, waitForRollout)
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		applied, err := r.Restart(ctx, args[0])
		if err != nil {
			return err
		}
		if err := r.show(applied, func() { r.say("%s: restarting, version %d", applied.Name, applied.Version) }); err != nil {
			return err
		}
		return wait.forJobs(ctx, r, applied)
	})
}

func newRollback() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback JOB [VERSION]",
		Short: "Go back to an earlier spec",
		Long: `Make a new version from an earlier one, by default the last that worked. Tasks
that still run that version stay. 'tender history JOB' lists the versions.`,
		Example: `  tender rollback web --wait
  tender rollback web 3`,
		Args:              takes(1, 2),
		ValidArgsFunction: inOrder(jobNames(), fromServer(versionNumbers)),
		SuggestFor:        []string{"revert", "undo"},
	}
	wait := addWaitFlags(cmd, waitForRollout)
	force := cmd.Flags().Bool("force", false, "accept a task that is larger than every agent, and let it wait")
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) (err error) {
		var version uint64
		if len(args) == 2 {
			if version, err = strconv.ParseUint(args[1], 10, 64); err != nil || version == 0 {
				return usagef("%q is not a version: write a number from 'tender history %s'", args[1], args[0])
			}
		}
		applied, err := r.Rollback(ctx, args[0], version, client.Force(*force))
		if err != nil {
			return err
		}
		if err := r.show(applied, func() { r.rolledBack(ctx, applied) }); err != nil {
			return err
		}
		return wait.forJobs(ctx, r, applied)
	})
}

// rolledBack shows what a rollback has changed, since the user has not seen the spec.
func (r remote) rolledBack(ctx context.Context, applied client.Applied) {
	r.applied([]client.Applied{applied})
	history, _ := r.History(ctx, applied.Name) // the rollback has been made, and must not seem to fail
	for _, v := range history {
		if v.Version == applied.Version && applied.Outcome != client.Unchanged {
			r.changes(v.Changes)
		}
	}
}

func newPromote() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "promote JOB",
		Short:             "Let a rollout go on beyond its canaries",
		Example:           `  tender promote web --wait`,
		Args:              takes(1, 1),
		ValidArgsFunction: inOrder(jobNames(jobs.Service)),
	}
	wait := addWaitFlags(cmd, waitForRollout)
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		job, err := r.Promote(ctx, args[0])
		if err != nil {
			return err
		}
		if err := r.show(job, func() { r.say("%s: promoted, version %d", job.Name, job.Version) }); err != nil {
			return err
		}
		return wait.forJobs(ctx, r, client.Applied{Name: job.Name, Version: job.Version})
	})
}

func newPause() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "pause JOB",
		Short: "Hold a rollout where it is, or keep a batch job from starting tasks",
		Long: `Hold a service's rollout where it is, or keep a batch job from starting tasks.
No task is stopped, and a paused service still replaces those that end.`,
		Example:           `  tender pause web`,
		Args:              takes(1, 1),
		ValidArgsFunction: inOrder(jobNames()),
		SuggestFor:        []string{"stop"},
	}, func(ctx context.Context, r remote, args []string) error {
		job, err := r.Pause(ctx, args[0])
		if err != nil {
			return err
		}
		return r.show(job, func() { r.say("%s: paused", job.Name) })
	})
}

func newResume() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:               "resume JOB",
		Short:             "Let a paused job go on",
		Example:           `  tender resume web`,
		Args:              takes(1, 1),
		ValidArgsFunction: inOrder(jobNames()),
	}, func(ctx context.Context, r remote, args []string) error {
		job, err := r.Resume(ctx, args[0])
		if err != nil {
			return err
		}
		return r.show(job, func() { r.say("%s: resumed", job.Name) })
	})
}
