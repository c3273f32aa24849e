package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

// completionTimeout is how long Tab may hold up the shell.
const completionTimeout = time.Second

// commandLine is what has been typed when Tab asks the server for names.
type commandLine struct {
	*client.Client
	cmd   *cobra.Command
	args  []string
	typed string
}

// fromServer completes what list gives. Whatever goes wrong, it says nothing.
func fromServer(list func(context.Context, commandLine) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		c, err := connect(cmd)
		if err != nil {
			return offer(nil, typed)
		}
		names, _ := list(ctx, commandLine{c, cmd, args, typed})
		return offer(names, typed)
	}
}

func each[T any](all []T, name func(T) string) []string {
	names := make([]string, len(all))
	for i, item := range all {
		names[i] = name(item)
	}
	return names
}

// jobNames completes jobs of those kinds, or without any of all. It leaves out those that are named already.
func jobNames(kinds ...jobs.Kind) cobra.CompletionFunc {
	return fromServer(func(ctx context.Context, l commandLine) ([]string, error) { return l.jobNames(ctx, kinds...) })
}

func (l commandLine) jobNames(ctx context.Context, kinds ...jobs.Kind) ([]string, error) {
	all, err := l.Jobs(ctx)
	all = slices.DeleteFunc(all, func(job client.Job) bool {
		return len(kinds) > 0 && !slices.Contains(kinds, job.Spec.Kind) || slices.Contains(l.args, job.Name)
	})
	return each(all, func(job client.Job) string { return job.Name }), err
}

// taskIDs gives the tasks of the jobs among names whose tasks' IDs may start with what is typed.
func (l commandLine) taskIDs(ctx context.Context, names []string, live bool) ([]string, error) {
	var ids []string
	for _, name := range names {
		if strings.HasPrefix(l.typed, name+".") {
			all, err := l.Tasks(ctx, client.TaskQuery{Job: name, Live: live})
			if err != nil {
				return ids, err
			}
			ids = append(ids, each(all, taskID)...)
		}
	}
	return ids, nil
}

func taskID(task client.Task) string { return task.ID }

// jobsThenTasks gives a job's tasks only once its name and a dot are typed, so that Tab can finish the name.
func jobsThenTasks(ctx context.Context, l commandLine) ([]string, error) {
	names, err := l.jobNames(ctx)
	if err != nil {
		return nil, err
	}
	ids, err := l.taskIDs(ctx, names, false)
	return append(names, ids...), err
}

// liveTasks asks for all only if no job is typed yet: a large cluster's would not come in time.
func liveTasks(ctx context.Context, l commandLine) ([]string, error) {
	names, err := l.jobNames(ctx)
	if err != nil {
		return nil, err
	}
	if ids, err := l.taskIDs(ctx, names, true); len(ids) > 0 {
		return ids, err
	}
	all, err := l.Tasks(ctx, client.TaskQuery{Live: true})
	return each(all, taskID), err
}

// runNumbers gives those of the job that is the first argument.
func runNumbers(ctx context.Context, l commandLine) ([]string, error) {
	if len(l.args) == 0 {
		return nil, nil
	}
	all, err := l.Runs(ctx, l.args[0])
	return each(all, func(run client.Run) string { return fmt.Sprint(run.ID) }), err
}

func versionNumbers(ctx context.Context, l commandLine) ([]string, error) {
	all, err := l.History(ctx, l.args[0])
	return each(all, func(v client.Version) string { return fmt.Sprint(v.Version) }), err
}

// agentNames gives hostnames, and the ID of an agent whose hostname cannot be offered.
func agentNames(ctx context.Context, l commandLine) ([]string, error) {
	all, err := l.Agents(ctx)
	return each(all, func(agent client.Agent) string {
		if shellWord.MatchString(agent.Hostname) {
			return agent.Hostname
		}
		return agent.ID
	}), err
}

// queueNames gives those that take jobs, which are the ones without children.
func queueNames(ctx context.Context, l commandLine) ([]string, error) {
	list, err := l.Queues(ctx, client.QueueQuery{})
	parents := each(list.Queues, func(q client.Queue) string { return q.Parent })
	names := each(list.Queues, func(q client.Queue) string { return q.Name })
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(parents, name) }), err
}

func partitionNames(ctx context.Context, l commandLine) ([]string, error) {
	list, err := l.Queues(ctx, client.QueueQuery{})
	return each(list.Partitions, func(p client.Partition) string { return p.Name }), err
}

func roleNames(ctx context.Context, l commandLine) ([]string, error) {
	status, err := l.Status(ctx)
	return status.Roles, err
}

func secretNames(ctx context.Context, l commandLine) ([]string, error) {
	all, err := l.Secrets(ctx, flagText(l.cmd.Flag("owner")))
	return each(all, func(secret client.Secret) string { return secret.Name }), err
}

// volumeJobs has deleted jobs too, as their volumes outlive them.
func volumeJobs(ctx context.Context, l commandLine) ([]string, error) {
	all, err := l.Volumes(ctx, "")
	return slices.Compact(each(all, func(v client.PersistentVolume) string { return v.Job })), err
}

func volumeInstances(ctx context.Context, l commandLine) ([]string, error) {
	all, err := l.Volumes(ctx, l.args[0])
	return each(all, func(v client.PersistentVolume) string { return fmt.Sprint(v.Instance) }), err
}

func replicaAddresses(ctx context.Context, l commandLine) ([]string, error) {
	list, err := l.Replicas(ctx)
	return each(list.Replicas, func(r client.Replica) string { return r.Address }), err
}
