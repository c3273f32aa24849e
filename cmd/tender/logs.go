package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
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
  tender logs -f --stderr web
  tender logs render --run 3`,
		Args:              takes(1, 1),
		ValidArgsFunction: inOrder(fromServer(jobsThenTasks)),
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing until the task or the run ends, also from new tasks")
	stderr := cmd.Flags().Bool("stderr", false, "print standard error instead of standard output")
	run := cmd.Flags().Uint64("run", 0, "print the output of a batch job's run `N`, not of its last")
	completeFlag(cmd, "run", fromServer(runNumbers))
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
			return l.ofJob(ctx, name, *run)
		}
		if !isNotFound(err) || *run != 0 {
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
	// tails is nil before the first look. It and unread are by task.
	tails  map[string]*tail
	unread map[string]bool
	// instances has those of the run that have a task to read.
	instances map[int]bool
}

func (l logs) ofTask(ctx context.Context, id string) error {
	t := tail{task: id, stream: l.stream, to: l.out}
	err := poll(ctx, func() (bool, error) {
		task, err := l.Task(ctx, id)
		if err == nil {
			err = t.copy(ctx, l.Client, task)
		}
		return t.done || !l.follow, err
	})
	if err == nil {
		l.noteSilence(&t)
	}
	return err
}

// ofJob prints the output of a job's tasks, or unless id is 0 of those of that run.
func (l logs) ofJob(ctx context.Context, name string, id uint64) error {
	var run *client.Run
	l.unread, l.instances = map[string]bool{}, map[int]bool{}
	err := poll(ctx, func() (bool, error) {
		job, err := l.Job(ctx, name)
		if run = job.Run; err == nil && id != 0 {
			run = new(client.Run)
			if *run, err = l.Run(ctx, name, id); err != nil {
				return false, err
			}
		}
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
		over, instances := job.Spec.Kind == jobs.Batch && job.NextRun == nil && (run == nil || run.Done()), *job.Spec.Instances
		if id != 0 {
			all = slices.DeleteFunc(all, func(task client.Task) bool { return task.RunID != id })
			over, instances = run.Done(), run.Instances
		}
		if l.tails == nil {
			l.tails = earlierTails(job, all)
		}
		for _, task := range all {
			if l.tails[task.ID] == nil {
				l.tails[task.ID] = newTail(task, l.stream, l.out, name+".", instances)
			}
			if run != nil && task.RunID == run.ID {
				l.instances[task.Instance] = true
			}
		}
		last := !l.follow || over && !slices.ContainsFunc(all, func(task client.Task) bool { return task.Live })
		if last && len(all) == 0 && id == 0 {
			l.note("%s has no task yet: see 'tender why %[1]s'.", name)
		}
		return last, l.copyAll(ctx, all, last)
	})
	if err != nil {
		return err
	}
	if run != nil {
		l.noteGaps(*run, id != 0)
	}
	if len(l.unread) > 0 {
		return fmt.Errorf("the output of %s could not be read", count(len(l.unread), "task"))
	}
	l.noteSilence(slices.Collect(maps.Values(l.tails))...)
	return nil
}

// noteSilence points to standard error, where many programs log, if tasks have written nothing to standard output.
func (l logs) noteSilence(tails ...*tail) {
	if l.stream == client.Stdout && len(tails) > 0 && !slices.ContainsFunc(tails, func(t *tail) bool { return t.offset > 0 }) {
		l.note("Nothing on standard output; --stderr prints standard error.")
	}
}

// copyAll passes on what tasks have written, in the order of their instances.
func (l logs) copyAll(ctx context.Context, all []client.Task, last bool) error {
	all = slices.DeleteFunc(all, func(task client.Task) bool { return l.tails[task.ID].done })
	slices.SortStableFunc(all, func(a, b client.Task) int { return a.Instance - b.Instance })
	for some := range slices.Chunk(all, readersAtOnce) {
		var tails []*tail
		for _, task := range some {
			tails = append(tails, l.tails[task.ID])
		}
		fetchAhead(ctx, l.Client, tails)
		for i, task := range some {
			err := tails[i].copy(ctx, l.Client, task)
			if isNotFound(err) {
				if _, err := l.Job(ctx, task.Job); isNotFound(err) {
					continue // it has been deleted since the list, as the next look says
				}
			}
			// One agent that is away must not hide the other tasks' output.
			if _, refused := errors.AsType[*client.Problem](err); !refused && err != nil {
				return err
			}
			if err == nil {
				delete(l.unread, task.ID)
			} else if !l.unread[task.ID] {
				l.unread[task.ID] = true
				l.note("%s: %v", task.ID, err)
			}
			if tails[i].done || last {
				if err := tails[i].flush(); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// noteGaps says of how many instances with a result there was no task to read.
func (l logs) noteGaps(run client.Run, asked bool) {
	switch missing := run.Succeeded + run.Failed - len(l.instances); {
	case missing > 0 && run.RerunOf != 0:
		l.note("Not shown: %s that succeeded before, as in run %d, or left the job's history.", count(missing, "instance"), run.RerunOf)
	case missing > 0:
		l.note("Not shown: %s of run %d, as the job's history keeps only the newest tasks and failures. 'tender runs %s %[2]d' has their results.",
			count(missing, "instance"), run.ID, run.Job)
	case asked && len(l.instances) == 0:
		l.note("Run %d is %s, and the job's history has no task of it.", run.ID, run.State)
	}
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
