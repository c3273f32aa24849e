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

func newStatus() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "status [JOB]",
		Short: "Show how all jobs are doing, or one in detail",
		Example: `  tender status
  tender status web
  tender status web -o json`,
		Args:              takes(0, 1),
		ValidArgsFunction: inOrder(jobNames()),
		SuggestFor:        []string{"jobs", "list", "ls", "ps"},
	}, func(ctx context.Context, r remote, args []string) error {
		if err := r.noteTrouble(ctx); err != nil {
			return err
		}
		if len(args) == 1 {
			return r.jobStatus(ctx, args[0])
		}
		all, err := r.Jobs(ctx)
		if err != nil {
			return err
		}
		switch {
		case r.json:
			return r.show(client.JobList{Jobs: all}, nil)
		case len(all) == 0:
			r.note("No jobs. Add some with 'tender apply -f FILE'.")
			return nil
		}
		r.table(jobRows(all...))
		return r.rollouts(ctx, all)
	})
}

// rollouts tells of the first few services that are not at rest.
func (r remote) rollouts(ctx context.Context, all []client.Job) error {
	const most = 10
	open := slices.DeleteFunc(all, func(job client.Job) bool {
		return job.Rollout == nil || job.Rollout.State == client.Succeeded && job.State != client.Degraded || job.State == client.Deleting
	})
	for i, listed := range open[:min(len(open), most)] {
		job, err := r.Job(ctx, listed.Name) // a list does not say what blocks
		if err != nil && !isNotFound(err) {
			return err
		}
		if i == 0 {
			r.say("")
		}
		if job.Rollout == nil {
			continue
		}
		r.say("Rollout of %s: %s", job.Name, rolloutText(job))
		if job.Rollout.Blocked != nil {
			r.say("  Blocked: %s", job.Rollout.Blocked.Message)
		}
	}
	if len(open) > most {
		r.say("… and %d more: see 'tender status JOB'.", len(open)-most)
	}
	return nil
}

func rolloutText(job client.Job) string {
	rollout := job.Rollout
	text := fmt.Sprintf("version %d %s, %d of %d done", job.Version, rollout.State, rollout.Done, *job.Spec.Instances)
	if job.Outdated > 0 {
		text += fmt.Sprintf(", %d to replace", job.Outdated)
	}
	if rollout.Canaries > 0 {
		text += fmt.Sprintf(", canaries: %d", rollout.Canaries)
	}
	if rollout.Message != "" {
		text += ": " + rollout.Message
	}
	return text
}

// noteTrouble warns of what makes the figures stale or incomplete.
func (r remote) noteTrouble(ctx context.Context) error {
	status, err := r.Status(ctx)
	if err != nil {
		return err
	}
	if !status.Subscribed {
		r.note("Warning: the server is not subscribed to a master (%s), so this may be out of date.", cmp.Or(status.Problem, "still connecting"))
	}
	for _, task := range status.UnknownTasks {
		r.note("Warning: task %s on agent %s is %s, and the server has no record of it. 'tender kill' stops it.", task.ID, task.AgentID, task.State)
	}
	return nil
}

func jobRows(all ...client.Job) [][]string {
	rows := [][]string{{"JOB", "KIND", "VERSION", "STATE", "RUNNING", "PENDING", "SUCCEEDED", "FAILED", "UPDATED"}}
	for _, job := range all {
		var succeeded, failed string
		if job.Spec.Kind == jobs.Batch {
			succeeded, failed = strconv.Itoa(job.Succeeded), strconv.Itoa(job.Failed)
		}
		rows = append(rows, []string{
			job.Name, string(job.Spec.Kind), fmt.Sprint(job.Version), job.State,
			fmt.Sprintf("%d/%d", job.Running, *job.Spec.Instances), strconv.Itoa(job.Pending), succeeded, failed, age(job.Updated),
		})
	}
	if slices.ContainsFunc(all, func(job client.Job) bool { return len(job.Upcoming) > 0 }) {
		rows[0] = append(rows[0], "NEXT")
		for i, job := range all {
			var next string
			if len(job.Upcoming) > 0 && job.State != client.Paused {
				next = job.Upcoming[0].Format(time.RFC3339)
			}
			rows[i+1] = append(rows[i+1], next)
		}
	}
	return rows
}

// jobStatus shows a job with its newest runs and tasks, and why it waits if it does.
func (r remote) jobStatus(ctx context.Context, name string) error {
	const mostTasks = 20
	job, err := r.Job(ctx, name)
	if err != nil {
		return err
	}
	if r.json {
		return r.show(job, nil)
	}
	r.table(jobRows(job))
	r.say("")
	r.say("Command:    %s", shorten(cmp.Or(strings.TrimSpace(job.Spec.Command), fmt.Sprintf("%q", job.Spec.Args))))
	r.say("Resources:  %s", pairs(job.Spec.Resources, amount))
	r.say("Queue:      %s", queueText(job))
	if job.Rollout != nil {
		r.say("Rollout:    %s", rolloutText(job))
	}
	if job.Spec.Schedule != "" {
		r.say("Schedule:   %s (%s)", job.Spec.Schedule, cmp.Or(job.Spec.Timezone, "UTC"))
		r.upcoming("Next:      ", job.Upcoming)
	}
	r.jobShares(job)
	if job.Spec.Kind == jobs.Batch {
		if err := r.batchStatus(ctx, job); err != nil {
			return err
		}
	}
	all, err := r.Tasks(ctx, client.TaskQuery{Job: name})
	if err != nil {
		return err
	}
	if current := shownTasks(job, all); len(current) > 0 {
		r.say("")
		r.table(taskRows(current[:min(len(current), mostTasks)]))
		if len(current) > mostTasks {
			r.say("… and %d more: see 'tender tasks %s'.", len(current)-mostTasks, name)
		}
	}
	why, err := r.Why(ctx, name)
	if err == nil && len(why.Reasons) > 0 {
		r.say("")
		for _, reason := range why.Reasons {
			if reason.Code == "failed" {
				r.say("%s", reason.Message)
			} else {
				r.say("Waiting: %s", reason.Message)
			}
		}
	}
	return err
}

// batchStatus shows a job's pipeline, and its newest runs.
func (r remote) batchStatus(ctx context.Context, job client.Job) error {
	const mostRuns = 5
	if len(job.Spec.After)+len(job.Children) > 0 {
		pipeline, err := r.Pipeline(ctx, job.Name)
		if err != nil {
			return err
		}
		r.say("")
		r.table(pipelineRows(pipeline.Jobs))
	}
	runs, err := r.Runs(ctx, job.Name)
	if err != nil || len(runs) == 0 {
		return err
	}
	// Skipped times must not hide the run that they were skipped for.
	shown := runs[max(0, len(runs)-mostRuns):]
	if job.Run != nil && job.Run.ID < shown[0].ID {
		shown[0] = *job.Run
	}
	r.say("")
	r.table(runRows(shown...))
	return nil
}

// upcoming lists a schedule's times beside a label.
func (c console) upcoming(label string, times []time.Time) {
	for _, at := range times {
		c.say("%s %s", label, dueTime(at))
		label = strings.Repeat(" ", len(label))
	}
}
