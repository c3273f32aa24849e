package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

func newLogs() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs JOB|TASK",
		Short: "Print what a job's tasks, or one task, wrote",
		Long: `Print what one task wrote, or the newest task of each of a job's instances.
If the job has several, each line starts with its instance.`,
		Example: `  tender logs web
  tender logs -f --stderr web`,
		Args: takes(1, 1),
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing until the task or the run ends, also from new tasks")
	stderr := cmd.Flags().Bool("stderr", false, "print standard error instead of standard output")
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		if r.json {
			return usagef("logs prints a task's own bytes, and has no -o json")
		}
		l := logs{remote: r, stream: client.Stdout, follow: *follow}
		if *stderr {
			l.stream = client.Stderr
		}
		name := args[0]
		_, err := r.Job(ctx, name)
		if err == nil {
			return l.ofJob(ctx, name)
		}
		if !isNotFound(err) {
			return err
		}
		if _, err = r.Task(ctx, name); isNotFound(err) {
			return fmt.Errorf("there is no job or task %q: 'tender status' and 'tender tasks' list them", name)
		}
		return l.ofTask(ctx, name)
	})
}

type logs struct {
	remote
	stream client.Stream
	follow bool
}

func (l logs) ofTask(ctx context.Context, id string) error {
	t := tail{task: id, stream: l.stream, to: l.out}
	return poll(ctx, func() (bool, error) {
		task, err := l.Task(ctx, id)
		if err == nil {
			err = t.copy(ctx, l.Client, task)
		}
		return t.done || !l.follow, err
	})
}

func (l logs) ofJob(ctx context.Context, name string) error {
	var (
		tails    map[string]*tail // nil before the first look
		unread   = map[string]error{}
		followed int
	)
	err := poll(ctx, func() (bool, error) {
		job, err := l.Job(ctx, name)
		var all []client.Task
		if err == nil {
			all, err = l.Tasks(ctx, client.TaskQuery{Job: name})
		}
		if isNotFound(err) {
			l.note("%s has been deleted.", name)
			return true, nil
		}
		if err != nil {
			return false, err
		}
		if tails == nil {
			tails = earlierTails(job, all)
		}
		last := !l.follow || (job.Spec.Kind == jobs.Batch && job.NextRun == nil && (job.Run == nil || job.Run.Done()))
		slices.SortStableFunc(all, func(a, b client.Task) int { return a.Instance - b.Instance })
		for _, task := range all {
			if tails[task.ID] == nil {
				tails[task.ID] = l.newTail(job, task)
				followed++
			}
			t := tails[task.ID]
			err := t.copy(ctx, l.Client, task)
			if isNotFound(err) {
				if _, err := l.Job(ctx, name); isNotFound(err) {
					return false, nil // it has been deleted since the list, as the next look says
				}
			}
			// One agent that is away must not hide the other tasks' output.
			if _, refused := errors.AsType[*client.Problem](err); !refused && err != nil {
				return false, err
			}
			if err == nil {
				delete(unread, task.ID)
			} else if unread[task.ID] == nil {
				unread[task.ID] = err
				l.note("%s: %v", task.ID, err)
			}
			if lines, ok := t.to.(*labelledLines); ok && (t.done || last) {
				if err := lines.flush(); err != nil {
					return false, err
				}
			}
		}
		if last && followed == 0 {
			l.note("%s has no task yet: see 'tender why %[1]s'.", name)
		}
		return last, nil
	})
	if err == nil && len(unread) > 0 {
		return fmt.Errorf("the output of %s could not be read", count(len(unread), "task"))
	}
	return err
}

// earlierTails marks as done the tasks that others have replaced.
func earlierTails(job client.Job, all []client.Task) map[string]*tail {
	tails := map[string]*tail{}
	for _, task := range all {
		tails[task.ID] = &tail{done: true}
	}
	for _, task := range currentTasks(job, all) {
		delete(tails, task.ID)
	}
	return tails
}

func (l logs) newTail(job client.Job, task client.Task) *tail {
	t := &tail{task: task.ID, stream: l.stream, to: l.out}
	if *job.Spec.Instances > 1 {
		t.to = &labelledLines{label: fmt.Sprintf("%s.%d | ", job.Name, task.Instance), to: l.out}
	}
	return t
}
