package server

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/tasks"
)

func (f *Framework) findTask(id string) (tasks.Task, error) {
	if task, ok := f.core.Task(id); ok {
		return task, nil
	}
	record, err := f.store.EndedTask(id)
	if err != nil {
		return tasks.Task{}, err
	}
	if record == nil {
		return tasks.Task{}, errorf(ErrNotFound, "there is no task %.200q, or it has left its job's history", id)
	}
	return records.ReadTask(record)
}

// Task returns one task with its history.
func (f *Framework) Task(id string) (client.Task, error) {
	return read(f, func() (client.Task, error) {
		task, err := f.findTask(id)
		if err != nil {
			return client.Task{}, err
		}
		answer := taskOf(task)
		answer.History = convert(task.History, func(s tasks.Step) client.Step {
			return client.Step{State: s.State.String(), Time: timeOf(s.Time), Reason: s.Reason, Message: s.Message}
		})
		return answer, nil
	})
}

// Tasks returns a page of tasks, oldest first.
func (f *Framework) Tasks(q client.TaskQuery, after string, limit int) (client.TaskList, error) {
	seq, size, err := numberedPage(after, limit)
	if err != nil {
		return client.TaskList{}, err
	}
	found, err := read(f, func() ([]tasks.Task, error) { return f.firstTasks(q, seq, size+1) })
	if err != nil {
		return client.TaskList{}, err
	}
	slices.SortFunc(found, func(a, b tasks.Task) int { return cmp.Compare(a.Seq, b.Seq) })
	page, next := cutPage(found, size, func(t tasks.Task) string { return strconv.FormatUint(t.Seq, 10) })
	return client.TaskList{Tasks: convert(page, taskOf), Next: next}, nil
}

// firstTasks returns the first n tasks after seq in the core, and those in the history.
func (f *Framework) firstTasks(q client.TaskQuery, seq uint64, n int) ([]tasks.Task, error) {
	if q.Job != "" {
		if _, err := f.findJob(q.Job); err != nil {
			return nil, err
		}
	}
	found := f.core.Tasks(q.Job, seq, n, q.Live)
	if q.Live {
		return found, nil
	}
	return f.withEnded(found, q.Job, seq, n)
}

// withEnded appends the first n tasks after seq in the history.
func (f *Framework) withEnded(found []tasks.Task, job string, seq uint64, n int) ([]tasks.Task, error) {
	ended, err := f.store.EndedTasks(job, seq, n)
	if err != nil {
		return nil, err
	}
	for _, record := range ended {
		task, err := records.ReadTask(record)
		if err != nil {
			return nil, err
		}
		found = append(found, task)
	}
	return found, nil
}

func taskOf(t tasks.Task) client.Task {
	last := t.Last()
	task := client.Task{
		ID: t.ID, Job: t.Job, Version: t.Version, RunID: t.Run, Instance: int(t.Instance), Attempt: int(t.Attempt),
		State: last.State.String(), Live: last.State.Live(), Healthy: t.Healthy(), Serving: t.Serving(),
		AgentID: t.AgentID, Hostname: t.Hostname, Resources: t.Resources.Scalars().Floats(),
		Ports:  convert(t.Ports, portOf),
		Reason: last.Reason, Message: last.Message, StopReason: t.Stop,
		Launched: timeOf(t.History[0].Time), Started: timeOf(t.Started),
	}
	if last.State.Ended() {
		task.Ended = timeOf(last.Time)
	}
	if status, ok := t.ExitStatus(); ok {
		task.ExitStatus = &status
	}
	return task
}

func portOf(p tasks.Port) client.TaskPort { return client.TaskPort{Name: p.Name, Host: int(p.Host)} }
