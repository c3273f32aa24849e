package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

func newTasks() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tasks [JOB]",
		Short: "List tasks, with their hosts and ports",
		Example: `  tender tasks
  tender tasks web --live`,
		Args:              takes(0, 1),
		ValidArgsFunction: inOrder(jobNames()),
		SuggestFor:        []string{"ps"},
	}
	live := cmd.Flags().Bool("live", false, "leave out tasks that have ended or are in doubt")
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		query := client.TaskQuery{Live: *live}
		if len(args) == 1 {
			// An empty list would hide a mistyped name.
			if _, err := r.Job(ctx, args[0]); err != nil {
				return err
			}
			query.Job = args[0]
		}
		all, err := r.Tasks(ctx, query)
		if err != nil {
			return err
		}
		return r.show(client.TaskList{Tasks: all}, func() {
			if len(all) == 0 {
				r.note("No tasks.")
				return
			}
			r.table(taskRows(all))
		})
	})
}

func taskRows(all []client.Task) [][]string {
	rows := [][]string{{"TASK", "VERSION", "STATE", "HOST", "PORTS", "AGE", "HEALTH", "MESSAGE"}}
	for _, task := range all {
		rows = append(rows, []string{
			task.ID, fmt.Sprint(task.Version), task.State, task.Hostname,
			portList(task.Ports), age(task.Launched), health(task), shorten(cmp.Or(task.StopReason, task.Message)),
		})
	}
	return rows
}

func health(task client.Task) string {
	switch {
	case task.Serving:
		return "healthy"
	case task.Healthy:
		return "leaving"
	case task.State == "TASK_RUNNING":
		return "unhealthy"
	}
	return ""
}

// currentTasks picks, from a job's tasks in the order of their launch, the
// newest of each instance that the job still has, and of a batch job only those
// of the last run that launched any. They come in the order of their instances.
func currentTasks(job client.Job, all []client.Task) []client.Task {
	newest := map[int]client.Task{}
	for _, task := range all {
		scaledAway := job.Spec.Kind == jobs.Service && !task.Live && task.Instance >= *job.Spec.Instances
		if task.RunID == all[len(all)-1].RunID && !scaledAway {
			newest[task.Instance] = task
		}
	}
	return slices.SortedFunc(maps.Values(newest), func(a, b client.Task) int { return cmp.Compare(a.Instance, b.Instance) })
}

// shownTasks is currentTasks with the older tasks that still live, such as those that serve during a rollout.
func shownTasks(job client.Job, all []client.Task) []client.Task {
	current := map[string]bool{}
	for _, task := range currentTasks(job, all) {
		current[task.ID] = true
	}
	shown := slices.DeleteFunc(slices.Clone(all), func(task client.Task) bool { return !task.Live && !current[task.ID] })
	slices.SortStableFunc(shown, func(a, b client.Task) int { return cmp.Compare(a.Instance, b.Instance) })
	return shown
}

func portList(ports []client.TaskPort) string {
	var texts []string
	for _, port := range ports {
		texts = append(texts, strings.TrimPrefix(port.Name+"="+strconv.Itoa(port.Host), "="))
	}
	return strings.Join(texts, ",")
}
