package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"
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

	Shares  *Shares          `json:"shares,omitempty" doc:"Where it stands in its queue. Lists leave it out."`
	Rollout *RolloutProgress `json:"rollout,omitempty" doc:"That of a service's newest version."`
	Run     *Run             `json:"run,omitempty" doc:"The run under way, or else the last."`
	NextRun *Run             `json:"next_run,omitempty" doc:"The run that starts when that one has ended."`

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
	RunID   uint64 `json:"run_id,omitempty" doc:"The run of a batch job that this apply started."`
}

// AppliedList is what an apply did to each job, in the order given.
type AppliedList struct {
	Jobs []Applied `json:"jobs"`
}

// ScaleRequest asks for a number of instances.
type ScaleRequest struct {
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

func jobPath(name string) string { return "/v1/jobs/" + segment(name) }

// Apply creates or updates the jobs, all or none. It takes no IfVersion: Put does.
func (c *Client) Apply(ctx context.Context, specs []jobs.Spec, options ...WriteOption) ([]Applied, error) {
	w := writeOf(options)
	if w.ifMatch != "" {
		return nil, errors.New("IfVersion is for one job: call Put, not Apply")
	}
	list, err := call[AppliedList](ctx, c, request{method: http.MethodPost, path: "/v1/jobs", query: w.query(), body: specs})
	return list.Jobs, err
}

// Put creates or updates one job.
func (c *Client) Put(ctx context.Context, spec jobs.Spec, options ...WriteOption) (Job, error) {
	w := writeOf(options)
	return call[Job](ctx, c, request{method: http.MethodPut, path: jobPath(spec.Name), query: w.query(), body: spec, ifMatch: w.ifMatch})
}

// Job returns one job.
func (c *Client) Job(ctx context.Context, name string) (Job, error) {
	return call[Job](ctx, c, request{method: http.MethodGet, path: jobPath(name)})
}

// Jobs returns every job, by name.
func (c *Client) Jobs(ctx context.Context) ([]Job, error) {
	return gather(ctx, c, "/v1/jobs", url.Values{}, func(l JobList) ([]Job, string) { return l.Jobs, l.Next })
}

// Scale sets the number of a job's instances.
func (c *Client) Scale(ctx context.Context, name string, instances int, options ...WriteOption) (Job, error) {
	return call[Job](ctx, c, request{method: http.MethodPost, path: jobPath(name) + "/scale", body: ScaleRequest{Instances: instances}, ifMatch: writeOf(options).ifMatch})
}

// Delete stops a job's tasks. The job is Deleting until they have ended, and then is gone.
func (c *Client) Delete(ctx context.Context, name string, options ...WriteOption) error {
	_, err := call[struct{}](ctx, c, request{method: http.MethodDelete, path: jobPath(name), ifMatch: writeOf(options).ifMatch})
	return err
}

// Why says what keeps a job's instances waiting.
func (c *Client) Why(ctx context.Context, name string) (Why, error) {
	return call[Why](ctx, c, request{method: http.MethodGet, path: jobPath(name) + "/why"})
}
