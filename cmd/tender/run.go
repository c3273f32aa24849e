package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
)

func newRun() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run (JOB | [flags] -- COMMAND...)",
		Short: "Start a run of a batch job, or run one command on the cluster",
		Long: `With a JOB, start a run of that batch job.

With a COMMAND, run it once on the cluster, print its output as it comes, and
exit with its status. No shell reads the arguments, and it has no input. Its
job is deleted afterwards, and on Ctrl-C.`,
		Example: `  tender run report --wait
  tender run -- echo hello
  tender run --cpus 2 --mem 1GiB -e MODE=fast -- sh -c 'echo $MODE on $HOST'`,
	}
	wait := addWaitFlags(cmd, "show progress until the run of JOB has ended")
	options := addOneOffFlags(cmd)
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		switch dash := cmd.ArgsLenAtDash(); {
		case dash == 0 && len(args) > 0:
			if r.json {
				return usagef("run -- COMMAND prints the command's own bytes, and has no -o json")
			}
			spec, err := options.spec(args)
			if err != nil {
				return usageError{err}
			}
			wait.aftermath = "the command is stopped and its job deleted"
			ctx, cancel := wait.limit(ctx)
			defer cancel()
			return r.runOnce(ctx, spec, options.force)
		case dash >= 0 || len(args) != 1 || args[0] == "":
			return usagef("write 'tender run JOB', or for a command 'tender run -- COMMAND...'")
		}
		for _, flag := range oneOffFlagNames {
			if cmd.Flags().Changed(flag) {
				return usagef("--%s is for 'tender run -- COMMAND'; a job has its settings in its file", flag)
			}
		}
		run, err := r.StartRun(ctx, args[0], client.RunRequest{})
		if err != nil {
			return err
		}
		if err := r.show(run, func() { r.say("%s: run %d %s", run.Job, run.ID, run.State) }); err != nil {
			return err
		}
		return wait.forJobs(ctx, r, client.Applied{Name: run.Job, Run: run.ID})
	})
}
