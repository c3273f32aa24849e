package server

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/mesos"
	"github.com/tender/tender/tasks"
)

// Logs reads a task's output from its agent: at most limit bytes from offset on,
// or with limit 0 as many as the agent gives at once. The chunk is empty if the
// task has written no more, or has not started yet. Output may hold secrets, so
// only the job's owner and admins get it.
func (f *Framework) Logs(ctx context.Context, by access.Caller, taskID string, stream client.Stream, offset int64, limit int) (client.LogChunk, error) {
	if stream != client.Stdout && stream != client.Stderr {
		return client.LogChunk{}, errorf(ErrInvalid, "stream %.40q is neither stdout nor stderr", stream)
	}
	return f.ReadFile(ctx, by, taskID, string(stream), offset, limit)
}

// ReadFile is Logs for any file in a task's sandbox. It should be one that Files
// shows as Regular: a Mesos agent that is asked for a named pipe waits for its writer.
func (f *Framework) ReadFile(ctx context.Context, by access.Caller, taskID, name string, offset int64, limit int) (client.LogChunk, error) {
	if offset < 0 || limit < 0 {
		return client.LogChunk{}, errorf(ErrInvalid, "the offset and limit of a log must not be negative")
	}
	task, file, err := f.findFile(by, taskID, name)
	if err != nil {
		return client.LogChunk{}, err
	}
	data, size, err := f.agents.ReadFile(ctx, file, offset, limit)
	if err := fileError(task, name, err); err != nil {
		return client.LogChunk{}, err
	}
	return client.LogChunk{Offset: offset, Data: append([]byte{}, data...), Size: size}, nil
}

// File is an entry of a directory in a task's sandbox.
type File struct {
	Name               string
	Directory, Regular bool
	Size               int64
	Modified           time.Time
}

// Files lists a directory of a task's sandbox by name, for those who may read its
// Logs. The top is ".". While the task lives, a directory that is not there yet is empty.
func (f *Framework) Files(ctx context.Context, by access.Caller, taskID, directory string) ([]File, error) {
	task, file, err := f.findFile(by, taskID, directory)
	if err != nil {
		return nil, err
	}
	if directory == "." {
		file.Name, directory = "", "files"
	}
	entries, err := f.agents.Browse(ctx, file)
	return convert(entries, func(e mesos.FileInfo) File {
		return File{
			Name: path.Base(e.Path), Directory: strings.HasPrefix(e.Mode, "d"), Regular: strings.HasPrefix(e.Mode, "-"),
			Size: e.Size, Modified: time.Unix(int64(e.Modified), 0).UTC(),
		}
	}), fileError(task, directory, err)
}

func (f *Framework) findFile(by access.Caller, taskID, name string) (task tasks.Task, _ mesos.SandboxFile, _ error) {
	if err := needs(by, access.Read); err != nil {
		return task, mesos.SandboxFile{}, err
	}
	// The agent keeps links from leading out of the sandbox. On Windows, it takes \ for /.
	if !fs.ValidPath(name) || strings.ContainsAny(name, "\\\x00") {
		return task, mesos.SandboxFile{}, errorf(ErrInvalid, "%.200q is not a path in a sandbox: write it like logs/app.log", name)
	}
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
			FrameworkID: f.core.Status().FrameworkID, TaskID: task.ID, Name: name,
		}, nil
	})
	return task, file, err
}

// fileError is nil for a file that a live task has yet to make.
func fileError(task tasks.Task, name string, err error) error {
	switch noFile := errors.Is(err, mesos.ErrNoFile); {
	case noFile && !task.State().Live():
		return errorf(ErrNotFound, "task %s has no %.200s on %s: it never started, or the agent has removed its sandbox", task.ID, name, task.Hostname)
	case err != nil && !noFile:
		return errorf(ErrUnavailable, "cannot read the %.200s of task %s: %w", name, task.ID, err)
	}
	return nil
}
