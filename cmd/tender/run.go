package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

func newRun() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run (JOB [--failed [RUN]] | [flags] -- COMMAND...)",
		Short: "Start a run of a batch job, or run one command on the cluster",
		Long: `With a JOB, start a run of that batch job.

With a COMMAND, run it once on the cluster, print its output as it comes, and
exit with its status. No shell reads the arguments, and it has no input. Its
job is deleted afterwards, and on Ctrl-C.`,
		Example: `  tender run report --wait -e DAY=2027-03-01
  tender run render --failed
  tender run -- echo hello
  tender run --cpus 2 --mem 1GiB -e MODE=fast -- sh -c 'echo $MODE on $HOST'`,
		ValidArgsFunction: completeRun,
	}
	wait := addWaitFlags(cmd, "show progress until the run of JOB, and those that follow from it, have ended")
	pairs := cmd.Flags().StringArrayP("env", "e", nil, "`NAME=VALUE` in the environment of this run; may be repeated")
	failed := cmd.Flags().Bool("failed", false, "run only the instances of JOB that did not succeed in its last run, or in RUN")
	key := cmd.Flags().String("idempotency-key", "", "start no second run of JOB for the same `KEY`")
	options := addOneOffFlags(cmd)
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		env, err := parseEnv(*pairs)
		if err != nil {
			return err
		}
		keyed := cmd.Flags().Changed("idempotency-key")
		switch dash := cmd.ArgsLenAtDash(); {
		case dash == 0 && (*failed || keyed):
			return usagef("--failed and --idempotency-key are for 'tender run JOB'")
		case dash == 0 && len(args) > 0:
			if r.json {
				return usagef("run -- COMMAND prints the command's own bytes, and has no -o json")
			}
			spec, err := options.spec(args, env)
			if err != nil {
				return usageError{err}
			}
			wait.aftermath = "the command is stopped and its job deleted"
			ctx, cancel := wait.limit(ctx)
			defer cancel()
			return r.runOnce(ctx, spec, options.force)
		case dash >= 0 || len(args) == 0 || args[0] == "" || len(args) > 2 || len(args) == 2 && !*failed:
			return usagef("write 'tender run JOB', or for a command 'tender run -- COMMAND...'")
		case keyed && (strings.TrimSpace(*key) == "" || strings.ContainsFunc(*key, unicode.IsControl)):
			return usagef("--idempotency-key is empty, or has a control character")
		}
		for _, flag := range oneOffFlagNames {
			if cmd.Flags().Changed(flag) {
				return usagef("--%s is for 'tender run -- COMMAND'; a job has its settings in its file", flag)
			}
		}
		request := client.RunRequest{Env: env, Failed: *failed, IdempotencyKey: cmp.Or(*key, rand.Text())}
		if request.RerunOf, err = runArgument(args); err != nil {
			return err
		}
		run, err := r.startRun(ctx, args[0], request)
		if err != nil {
			return err
		}
		if err := r.show(run, func() { r.say("%s: run %d %s", run.Job, run.ID, run.State) }); err != nil {
			return err
		}
		return wait.forJobs(ctx, r, client.Applied{Name: run.Job, RunID: run.ID})
	})
}

// startRun asks again if the answer is lost, which the request's key makes safe.
func (r remote) startRun(ctx context.Context, name string, request client.RunRequest) (run client.Run, err error) {
	// A wrong address is not worth a minute's patience.
	if _, err := r.Status(ctx); err != nil {
		return run, err
	}
	err = r.pollPatiently(ctx, func() (done bool, err error) {
		run, err = r.StartRun(ctx, name, request)
		if problem, ok := errors.AsType[*client.Problem](err); ok && problem.Status == http.StatusGatewayTimeout {
			return false, nil // the replica has lost the lead meanwhile
		}
		return true, err
	})
	return run, err
}

func parseEnv(pairs []string) (map[string]string, error) {
	env := map[string]string{}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, usagef("--env %q has no value: write NAME=VALUE", pair)
		}
		if err := checkUTF8(pair); err != nil {
			return nil, usageError{err}
		}
		env[name] = value
	}
	return env, nil
}

func checkUTF8(texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return fmt.Errorf("%q is not UTF-8, and a job can hold nothing else", text)
		}
	}
	return nil
}

// runArgument reads the RUN of "JOB [RUN]", or gives 0.
func runArgument(args []string) (uint64, error) {
	if len(args) < 2 {
		return 0, nil
	}
	id, err := strconv.ParseUint(args[1], 10, 64)
	if err != nil || id == 0 {
		return 0, usagef("%q is not a run: write a number from 'tender runs %s'", args[1], args[0])
	}
	return id, nil
}

// completeRun offers no job after --, where a command goes.
func completeRun(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	// To find out whether flags are still possible, Cobra parses the line with a -- of its own, so ArgsLenAtDash cannot tell.
	if slices.Contains(os.Args[:len(os.Args)-1], "--") {
		return anyFile(cmd, args, typed)
	}
	if len(args) > 0 && !cmd.Flags().Changed("failed") {
		return offer(nil, typed)
	}
	return inOrder(jobNames(jobs.Batch), fromServer(runNumbers))(cmd, args, typed)
}
