package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"github.com/tender/tender/jobs"
)

func jobPath(name string) string { return "/v1/jobs/" + segment(name) }
func taskPath(id string) string  { return "/v1/tasks/" + segment(id) }

// Apply creates or updates the jobs, all or none. It refuses a task that is larger than every agent.
func (c *Client) Apply(ctx context.Context, specs ...jobs.Spec) ([]Applied, error) {
	return c.apply(ctx, specs, nil)
}

// ForceApply is Apply that lets a task wait for a larger agent than there is.
func (c *Client) ForceApply(ctx context.Context, specs ...jobs.Spec) ([]Applied, error) {
	return c.apply(ctx, specs, url.Values{"force": {"true"}})
}

func (c *Client) apply(ctx context.Context, specs []jobs.Spec, query url.Values) ([]Applied, error) {
	list, err := call[AppliedList](ctx, c, request{method: http.MethodPost, path: "/v1/jobs", query: query, body: specs})
	return list.Jobs, err
}

// Update replaces a job's spec if the job is still at version. If it is not,
// the error is a Problem with status 412.
func (c *Client) Update(ctx context.Context, spec jobs.Spec, version uint64) (Job, error) {
	return call[Job](ctx, c, request{method: http.MethodPut, path: jobPath(spec.Name), body: spec, ifMatch: fmt.Sprintf(`"%d"`, version)})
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
func (c *Client) Scale(ctx context.Context, name string, instances int) (Job, error) {
	return call[Job](ctx, c, request{method: http.MethodPost, path: jobPath(name) + "/scale", body: Scale{Instances: instances}})
}

// Delete stops a job's tasks. The job is Deleting until they have ended, and then is gone.
func (c *Client) Delete(ctx context.Context, name string) error {
	_, err := call[struct{}](ctx, c, request{method: http.MethodDelete, path: jobPath(name)})
	return err
}

// Why says what keeps a job's instances waiting.
func (c *Client) Why(ctx context.Context, name string) (Why, error) {
	return call[Why](ctx, c, request{method: http.MethodGet, path: jobPath(name) + "/why"})
}

// Task returns one task, with its history.
func (c *Client) Task(ctx context.Context, id string) (Task, error) {
	return call[Task](ctx, c, request{method: http.MethodGet, path: taskPath(id)})
}

// Tasks returns every task that q chooses, oldest first. It asks for q.Limit at a time.
func (c *Client) Tasks(ctx context.Context, q TaskQuery) ([]Task, error) {
	query := url.Values{}
	if q.Job != "" {
		query.Set("job", q.Job)
	}
	if q.Live {
		query.Set("live", "true")
	}
	if q.After != "" {
		query.Set("after", q.After)
	}
	if q.Limit != 0 {
		query.Set("limit", strconv.Itoa(q.Limit))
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

// Agents returns every agent, by ID.
func (c *Client) Agents(ctx context.Context) ([]Agent, error) {
	return gather(ctx, c, "/v1/agents", url.Values{}, func(l AgentList) ([]Agent, string) { return l.Agents, l.Next })
}

// Status returns how the server stands with its master.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, request{method: http.MethodGet, path: "/v1/status"})
}
