package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

func newRuns() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "runs JOB [RUN]",
		Short: "List a batch job's runs, or the instances of one",
		Example: `  tender runs render
  tender runs render 3 --state failed`,
		Args:              takes(1, 2),
		ValidArgsFunction: inOrder(jobNames(jobs.Batch), fromServer(runNumbers)),
	}
	state := cmd.Flags().String("state", "", "only the runs or instances in this `STATE`, such as failed")
	all := cmd.Flags().Bool("all", false, "list all instances, not just the first 1,000")
	completeFlag(cmd, "state", func(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		return offer(listedStates(args), typed)
	})
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		if states := listedStates(args); *state != "" && !slices.Contains(states, *state) {
			return usagef("unknown state %q: use one of %s", *state, strings.Join(states, ", "))
		}
		switch id, err := runArgument(args); {
		case err != nil:
			return err
		case id != 0:
			return r.instances(ctx, args[0], id, *state, *all)
		}
		if job, err := r.Job(ctx, args[0]); err == nil && job.Spec.Kind != jobs.Batch {
			return fmt.Errorf("job %s is a service, and only batch jobs have runs: see 'tender history %[1]s'", job.Name)
		}
		runs, err := r.Runs(ctx, args[0])
		if err != nil {
			return err
		}
		runs = slices.DeleteFunc(runs, func(run client.Run) bool { return *state != "" && run.State != *state })
		return r.show(client.RunList{Runs: runs}, func() { r.tableOr(runRows(runs...), "No runs.") })
	})
}

// listedStates gives the states of what "runs" lists: instances if it has a run's number, and otherwise runs.
func listedStates(args []string) []string {
	states := []string{client.Waiting, client.Running, client.Succeeded, client.Failed, client.Cancelled}
	if len(args) > 1 {
		return append(states, client.Unknown)
	}
	return append(states, client.Skipped, client.Missed)
}

func (r remote) instances(ctx context.Context, name string, id uint64, state string, all bool) error {
	run, err := r.Run(ctx, name, id)
	if err != nil {
		return err
	}
	list, err := r.Instances(ctx, name, id, client.InstanceQuery{State: state})
	for err == nil && all && list.Next != "" {
		var page client.InstanceList
		page, err = r.Instances(ctx, name, id, client.InstanceQuery{State: state, After: list.Next, Limit: 10_000})
		list.Instances, list.Next = append(list.Instances, page.Instances...), page.Next
	}
	if err != nil {
		return err
	}
	return r.show(list, func() {
		r.table(runRows(run))
		if len(run.Env) > 0 {
			r.say("Variables: %s", pairs(run.Env, func(_, value string) string { return shorten(value) }))
		}
		r.say("")
		r.tableOr(instanceRows(list.Instances), "No such instance.")
		if list.Next != "" {
			r.say("… and more: choose with --state, or see --all.")
		}
	})
}

func runRows(runs ...client.Run) [][]string {
	rows := [][]string{{"RUN", "VERSION", "STATE", "TRIGGER", "SUCCEEDED", "FAILED", "RUNNING", "AGE", "TOOK", "BY", "MESSAGE"}}
	for _, run := range runs {
		message := run.Message
		if run.RerunOf != 0 {
			message = cmp.Or(message, fmt.Sprintf("what did not succeed in run %d", run.RerunOf))
		}
		if run.Trigger == "schedule" {
			message = strings.TrimSuffix("due "+run.ScheduledFor.Format(time.RFC3339)+": "+message, ": ")
		}
		rows = append(rows, []string{
			fmt.Sprint(run.ID), fmt.Sprint(run.Version), run.State, run.Trigger, fmt.Sprintf("%d/%d", run.Succeeded, run.Instances),
			strconv.Itoa(run.Failed), strconv.Itoa(run.Running), age(run.Created), took(run.Started, run.Ended), run.By, shorten(message),
		})
	}
	return rows
}

func instanceRows(all []client.Instance) [][]string {
	rows := [][]string{{"INSTANCE", "STATE", "EXIT", "ATTEMPT", "HOST", "TOOK", "TASK", "MESSAGE"}}
	for _, in := range all {
		var status, attempt string
		if in.ExitStatus != nil {
			status = strconv.Itoa(*in.ExitStatus)
		}
		task := cmp.Or(in.Task, &client.Task{})
		if in.Task != nil {
			attempt = strconv.Itoa(task.Attempt)
		}
		rows = append(rows, []string{strconv.Itoa(in.Instance), in.State, status, attempt, task.Hostname, took(task.Started, task.Ended), task.ID, shorten(in.Message)})
	}
	return rows
}

func took(start, end time.Time) string {
	if start.IsZero() || end.IsZero() {
		return ""
	}
	return max(end.Sub(start), 0).Round(time.Second).String()
}

func newCancel() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "cancel JOB [RUN]",
		Short: "End a batch job's runs, or one of them, and stop their tasks",
		Long: `End all runs of a batch job that are under way or queued, or only RUN, and stop
their tasks. The job stays, and its schedule goes on: 'tender pause' holds that.`,
		Example: `  tender cancel render
  tender cancel render 3`,
		Args:              takes(1, 2),
		ValidArgsFunction: inOrder(jobNames(jobs.Batch), fromServer(runNumbers)),
		SuggestFor:        []string{"stop"},
	}, func(ctx context.Context, r remote, args []string) error {
		id, err := runArgument(args)
		if err != nil {
			return err
		}
		runs, err := r.Cancel(ctx, args[0], id)
		if err != nil {
			return err
		}
		return r.show(client.RunList{Runs: runs}, func() {
			for _, run := range runs {
				r.say("%s: %s", run.Job, runText(run))
			}
		})
	})
}

func runText(run client.Run) string {
	text := fmt.Sprintf("run %d %s, %d of %d succeeded", run.ID, run.State, run.Succeeded, run.Instances)
	if run.Failed > 0 {
		text += fmt.Sprintf(", %d failed", run.Failed)
	}
	return text
}
