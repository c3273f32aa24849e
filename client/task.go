package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Amounts are scalar resources by name, such as {"cpus": 0.5, "mem": 256}. Sizes are MiB.
type Amounts map[string]float64

// Task is one attempt at an instance of a job.
type Task struct {
	ID         string     `json:"id"`
	Job        string     `json:"job"`
	Version    uint64     `json:"version"`
	RunID      uint64     `json:"run_id,omitempty" doc:"Absent for a service."`
	Instance   int        `json:"instance"`
	Attempt    int        `json:"attempt"`
	State      string     `json:"state" example:"TASK_RUNNING"`
	Live       bool       `json:"live" doc:"False once the task has ended or is in doubt."`
	Healthy    bool       `json:"healthy" doc:"It runs, and has passed its last health check if it has one."`
	Serving    bool       `json:"serving" doc:"It is healthy and not on its way out, and so in discovery."`
	AgentID    string     `json:"agent_id"`
	Hostname   string     `json:"hostname"`
	Ports      []TaskPort `json:"ports"`
	Resources  Amounts    `json:"resources"`
	Reason     string     `json:"reason" doc:"Mesos's reason for the last change of state."`
	Message    string     `json:"message"`
	StopReason string     `json:"stop_reason,omitempty" doc:"Why Tender wants the task to end, if it does."`
	ExitStatus *int       `json:"exit_status,omitempty" doc:"Absent unless the command is known to have exited by itself."`
	Launched   time.Time  `json:"launched"`
	Started    time.Time  `json:"started,omitzero"`
	Ended      time.Time  `json:"ended,omitzero"`
	History    []Step     `json:"history,omitempty" doc:"Only when one task is asked for."`
}

// TaskPort is a port that a task holds on its agent.
type TaskPort struct {
	Name string `json:"name"`
	Host int    `json:"host"`
}

// Step is one change of a task's state.
type Step struct {
	State   string    `json:"state"`
	Time    time.Time `json:"time"`
	Reason  string    `json:"reason,omitempty"`
	Message string    `json:"message,omitempty"`
}

// TaskQuery chooses tasks.
type TaskQuery struct {
	Job  string // "" for every job
	Live bool   // leave out tasks that have ended or are in doubt
}

// TaskList is one page of tasks, oldest first.
type TaskList struct {
	Tasks []Task `json:"tasks"`
	Next  string `json:"next,omitempty" doc:"Pass as ?after= for the next page."`
}

// Stream names one of a task's two outputs.
type Stream string

// The streams, named as their files in the sandbox are.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

// LogChunk is a part of a task's output. The next part starts at Offset + len(Data).
type LogChunk struct {
	Offset int64  `json:"offset"`
	Data   []byte `json:"data"`
	Size   int64  `json:"size" doc:"Bytes in the whole stream so far."`
}

func taskPath(id string) string { return "/v1/tasks/" + segment(id) }

// Task returns one task, with its history.
func (c *Client) Task(ctx context.Context, id string) (Task, error) {
	return call[Task](ctx, c, request{method: http.MethodGet, path: taskPath(id)})
}

// Tasks returns every task that q chooses, oldest first.
func (c *Client) Tasks(ctx context.Context, q TaskQuery) ([]Task, error) {
	query := url.Values{}
	if q.Job != "" {
		query.Set("job", q.Job)
	}
	if q.Live {
		query.Set("live", "true")
	}
	return gather(ctx, c, "/v1/tasks", query, func(l TaskList) ([]Task, string) { return l.Tasks, l.Next })
}

// Kill stops a task. A service replaces it.
func (c *Client) Kill(ctx context.Context, id string) error {
	_, err := call[struct{}](ctx, c, request{method: http.MethodPost, path: taskPath(id) + "/kill"})
	return err
}

// Logs returns the part of a task's output that starts at offset. The part is
// empty if the task has written no more yet.
func (c *Client) Logs(ctx context.Context, id string, stream Stream, offset int64) (LogChunk, error) {
	query := url.Values{"stream": {string(stream)}, "offset": {strconv.FormatInt(offset, 10)}}
	return call[LogChunk](ctx, c, request{method: http.MethodGet, path: taskPath(id) + "/logs", query: query})
}
