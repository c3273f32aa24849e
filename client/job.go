package client

import (
	"time"

	"github.com/tender/tender/jobs"
)

// The states of a job. A batch job is in the state of its last run, or idle
// before its first.
const (
	Deploying = "deploying"
	Healthy   = "healthy"
	Degraded  = "degraded"
	Idle      = "idle"
	Paused    = "paused"
	Deleting  = "deleting"
)

// Job is a job's current spec, and how its instances are doing.
type Job struct {
	Name    string    `json:"name"`
	Version uint64    `json:"version" doc:"Rises by one with each changed spec."`
	Spec    jobs.Spec `json:"spec"`
	State   string    `json:"state" doc:"A service is deploying, healthy or degraded; a batch job is idle or in the state of its last run. Either may be paused or deleting."`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`

	Pending   int `json:"pending" doc:"Instances that wait for a task."`
	Starting  int `json:"starting" doc:"Instances whose task does not run yet."`
	Running   int `json:"running"`
	Healthy   int `json:"healthy"`
	Outdated  int `json:"outdated" doc:"Tasks of an earlier spec that are still to be replaced."`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`

	Shares  *Shares   `json:"shares,omitempty" doc:"Where it stands in its queue. Lists leave it out."`
	Rollout *Progress `json:"rollout,omitempty" doc:"That of a service's newest version."`
	Run     *Run      `json:"run,omitempty" doc:"The run under way, or else the last."`
	NextRun *Run      `json:"next_run,omitempty" doc:"The run that starts when that one has ended."`

	Upcoming []time.Time `json:"upcoming,omitempty" doc:"The next times of its schedule, with the offset of its time zone. Lists have only the first."`
	Children []string    `json:"children,omitempty" doc:"The jobs that run after this one."`
}

// JobList is one page of jobs, by name.
type JobList struct {
	Jobs []Job  `json:"jobs"`
	Next string `json:"next,omitempty" doc:"Pass as ?after= for the next page."`
}

// What an apply can do to a job.
const (
	Created   = "created"
	Updated   = "updated"
	Unchanged = "unchanged"
)

// Applied is what an apply did to one job.
type Applied struct {
	Name    string `json:"name"`
	Version uint64 `json:"version"`
	Outcome string `json:"outcome" enum:"created,updated,unchanged"`
	Run     uint64 `json:"run,omitempty" doc:"The run of a batch job that this apply started."`
}

// AppliedList is what an apply did to each job, in the order given.
type AppliedList struct {
	Jobs []Applied `json:"jobs"`
}

// Scale asks for a number of instances.
type Scale struct {
	Instances int `json:"instances" minimum:"0"`
}

// Why says what keeps a job's instances waiting. It has no reasons if none waits.
type Why struct {
	Reasons []Reason `json:"reasons"`
	Nearest *Miss    `json:"nearest,omitempty" doc:"The agent that comes closest to fitting."`
	Misses  []Miss   `json:"misses" doc:"What each agent lacks, nearest first. Capped on a large cluster."`
}

// Reason is one cause of waiting.
type Reason struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Agents  int    `json:"agents" doc:"How many agents it rules out."`
}

// Miss is what one agent lacks for a task.
type Miss struct {
	AgentID  string   `json:"agent_id"`
	Hostname string   `json:"hostname"`
	Lacks    []string `json:"lacks"`
}
