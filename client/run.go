package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// The states of a run, and of its instances.
const (
	Waiting   = "waiting"
	Running   = "running"
	Succeeded = "succeeded"
	Failed    = "failed"
	Cancelled = "cancelled"
	// Skipped and Missed are those of a schedule's due time that did not run.
	Skipped = "skipped"
	Missed  = "missed"
	// Unknown is that of an instance whose run had too many failures to keep.
	Unknown = "unknown"
)

// Run is one pass of a batch job over all its instances.
type Run struct {
	ID      uint64 `json:"id" doc:"Counts from 1 for each job."`
	Job     string `json:"job"`
	Version uint64 `json:"version"`
	State   string `json:"state" enum:"waiting,running,succeeded,failed,cancelled,skipped,missed"`
	Message string `json:"message,omitempty" doc:"Why it was cancelled, skipped or missed, or which runs it follows."`

	Trigger string            `json:"trigger" enum:"apply,manual,rerun,schedule,after"`
	By      string            `json:"by,omitempty" doc:"The user who started it."`
	RerunOf uint64            `json:"rerun_of,omitempty" doc:"The run whose failed instances it runs again. The others count as succeeded from its start."`
	After   map[string]uint64 `json:"after,omitempty" doc:"The run of each parent that it follows."`
	Env     map[string]string `json:"env,omitempty" doc:"Its own variables, over those of the spec."`

	ScheduledFor time.Time `json:"scheduled_for" doc:"The schedule's time that it is for, or else when it was asked for."`
	Created      time.Time `json:"created"`
	Started      time.Time `json:"started,omitzero"`
	Ended        time.Time `json:"ended,omitzero"`

	Instances int `json:"instances"`
	Pending   int `json:"pending" doc:"Instances that wait for a task. 0 once the run has ended, as is running."`
	Running   int `json:"running" doc:"Instances that have a task, also one that still starts."`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
}

// Done reports whether the run has ended.
func (r Run) Done() bool { return r.State != Waiting && r.State != Running }

// RunList is one page of a job's runs, oldest first.
type RunList struct {
	Runs []Run  `json:"runs"`
	Next string `json:"next,omitempty" doc:"Pass as ?after= for the next page."`
}

// RunRequest asks for a run. Its zero value runs the job as it is.
type RunRequest struct {
	Env     map[string]string `json:"env,omitempty" doc:"Variables for this run, over those of the spec."`
	Failed  bool              `json:"failed,omitempty" doc:"Run only the instances that did not succeed in the job's last run, with its variables."`
	RerunOf uint64            `json:"rerun_of,omitempty" doc:"The same for an earlier run."`
	// IdempotencyKey makes the request safe to repeat: with a key that the user has
	// given the job before, it starts nothing and gives the run that was started then.
	IdempotencyKey string `json:"-"`
}

// Instance is what has become of one instance in a run.
type Instance struct {
	Instance   int    `json:"instance"`
	State      string `json:"state" enum:"waiting,running,succeeded,failed,cancelled,unknown"`
	ExitStatus *int   `json:"exit_status,omitempty" doc:"That of its last attempt, if the command has exited by itself."`
	Message    string `json:"message,omitempty" doc:"How its last attempt that went wrong has ended, unless it has succeeded since."`
	Task       *Task  `json:"task,omitempty" doc:"Its last task in this run, for as long as the job's history has that."`
}

// InstanceQuery chooses a page of a run's instances.
type InstanceQuery struct {
	State string // "" for every state
	After string // the Next of the page before
	Limit int    // 0 for the server's default
}

// InstanceList is one page of a run's instances, by number.
type InstanceList struct {
	Instances []Instance `json:"instances"`
	Next      string     `json:"next,omitempty" doc:"Pass as ?after= for the next page."`
}

// Pipeline is the jobs that `after` joins to one another.
type Pipeline struct {
	Jobs []Stage `json:"jobs" doc:"Each comes behind its parents."`
}

// Stage is one job of a pipeline.
type Stage struct {
	Name     string   `json:"name"`
	State    string   `json:"state"`
	After    []string `json:"after" doc:"Its parents."`
	Run      *Run     `json:"run,omitempty" doc:"The run under way, or else the last."`
	HeldUpBy string   `json:"held_up_by,omitempty" doc:"A job above it whose last run has failed or was cancelled, so that its own next run is not on its way."`
}

func runPath(name string, id uint64) string {
	return jobPath(name) + "/runs/" + strconv.FormatUint(id, 10)
}

// StartRun starts a run of a batch job.
func (c *Client) StartRun(ctx context.Context, name string, r RunRequest) (Run, error) {
	return call[Run](ctx, c, request{method: http.MethodPost, path: jobPath(name) + "/runs", body: r, idempotencyKey: r.IdempotencyKey})
}

// Run returns one run of a job.
func (c *Client) Run(ctx context.Context, name string, id uint64) (Run, error) {
	return call[Run](ctx, c, request{method: http.MethodGet, path: runPath(name, id)})
}

// Runs returns the runs of a job that the server still keeps, oldest first.
func (c *Client) Runs(ctx context.Context, name string) ([]Run, error) {
	return gather(ctx, c, jobPath(name)+"/runs", url.Values{}, func(l RunList) ([]Run, string) { return l.Runs, l.Next })
}

// Instances returns one page of a run's instances, of which there may be a million.
func (c *Client) Instances(ctx context.Context, name string, id uint64, q InstanceQuery) (InstanceList, error) {
	query := url.Values{"state": {q.State}, "after": {q.After}}
	if q.Limit != 0 {
		query.Set("limit", strconv.Itoa(q.Limit))
	}
	return call[InstanceList](ctx, c, request{method: http.MethodGet, path: runPath(name, id) + "/instances", query: query})
}

// Cancel ends one run of a job, or with 0 all that have not ended, and returns them. Their tasks are killed.
func (c *Client) Cancel(ctx context.Context, name string, id uint64) ([]Run, error) {
	path := jobPath(name)
	if id != 0 {
		path = runPath(name, id)
	}
	list, err := call[RunList](ctx, c, request{method: http.MethodPost, path: path + "/cancel"})
	return list.Runs, err
}

// Pipeline returns the pipeline that a job is part of, which may be that job alone.
func (c *Client) Pipeline(ctx context.Context, name string) (Pipeline, error) {
	return call[Pipeline](ctx, c, request{method: http.MethodGet, path: jobPath(name) + "/pipeline"})
}
