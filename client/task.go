package client

import "time"

// Amounts are scalar resources by name, such as {"cpus": 0.5, "mem": 256}. Sizes are MiB.
type Amounts map[string]float64

// Task is one attempt at an instance of a job.
type Task struct {
	ID         string     `json:"id"`
	Job        string     `json:"job"`
	Version    uint64     `json:"version"`
	Run        uint64     `json:"run,omitempty" doc:"Absent for a service."`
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
	Stop       string     `json:"stop,omitempty" doc:"Why Tender wants the task to end, if it does."`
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

// TaskQuery chooses a page of tasks.
type TaskQuery struct {
	Job   string // "" for every job
	Live  bool   // leave out tasks that have ended or are in doubt
	After string // the Next of the page before
	Limit int    // 0 for the server's default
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
