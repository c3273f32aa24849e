package framework

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/mesos"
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
	return tasks.FromRecord(record)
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
func (f *Framework) Tasks(q client.TaskQuery) (client.TaskList, error) {
	seq, size, err := numberedPage(q.After, q.Limit)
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
	ended, err := f.store.EndedTasks(q.Job, seq, n)
	if err != nil {
		return nil, err
	}
	for _, record := range ended {
		task, err := tasks.FromRecord(record)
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
		ID: t.ID, Job: t.Job, Version: t.Version, Run: t.Run, Instance: int(t.Instance), Attempt: int(t.Attempt),
		State: last.State.String(), Live: last.State.Live(), Healthy: t.Healthy(), Serving: t.Serving(),
		AgentID: t.AgentID, Hostname: t.Hostname, Resources: t.Resources.Scalars().Floats(),
		Ports:  convert(t.Ports, portOf),
		Reason: last.Reason, Message: last.Message, Stop: t.Stop,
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

// Logs reads a task's output from its agent: at most limit bytes from offset on,
// or with limit 0 as many as the agent gives at once. The chunk is empty if the
// task has written no more, or has not started yet. Output may hold secrets, so
// only the job's owner and admins get it.
func (f *Framework) Logs(ctx context.Context, by client.Caller, taskID string, stream client.Stream, offset int64, limit int) (client.LogChunk, error) {
	if err := needs(by, client.Read); err != nil {
		return client.LogChunk{}, err
	}
	if stream != client.Stdout && stream != client.Stderr {
		return client.LogChunk{}, errorf(ErrInvalid, "stream %.40q is neither stdout nor stderr", stream)
	}
	if offset < 0 || limit < 0 {
		return client.LogChunk{}, errorf(ErrInvalid, "the offset and limit of a log must not be negative")
	}
	var task tasks.Task
	file, err := read(f, func() (file mesos.SandboxFile, err error) {
		if task, err = f.findTask(taskID); err != nil {
			return file, err
		}
		if err := f.ownsTask(by, task); err != nil {
			return file, err
		}
		agent, known := f.core.Agent(task.AgentID)
		if !known || agent.URL == "" {
			return file, errorf(ErrNotFound, "the output of task %s was on agent %s (%s), which has left the cluster", task.ID, task.AgentID, task.Hostname)
		}
		return mesos.SandboxFile{
			Agent:       mesos.Agent{ID: agent.ID, URL: agent.URL, Hostname: agent.Hostname},
			FrameworkID: f.core.Status().FrameworkID, TaskID: task.ID, Name: string(stream),
		}, nil
	})
	if err != nil {
		return client.LogChunk{}, err
	}
	data, size, err := f.agents.ReadFile(ctx, file, offset, limit)
	switch noFile := errors.Is(err, mesos.ErrNoFile); {
	case noFile && !task.State().Live():
		return client.LogChunk{}, errorf(ErrNotFound, "task %s has no %s on %s: it never started, or the agent has removed its sandbox", task.ID, stream, task.Hostname)
	case err != nil && !noFile:
		return client.LogChunk{}, errorf(ErrUnavailable, "cannot read the %s of task %s: %w", stream, task.ID, err)
	}
	return client.LogChunk{Offset: offset, Data: append([]byte{}, data...), Size: size}, nil
}
