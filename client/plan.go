package client

import (
	"context"
	"net/http"
	"time"

	"github.com/tender/tender/jobs"
)

// Plan is what an apply would do if the cluster stayed as it is.
type Plan struct {
	Jobs    []JobPlan `json:"jobs"`
	Partial bool      `json:"partial,omitempty" doc:"The plan was too large to follow to its end."`
}

// JobPlan is what an apply would do to one job.
type JobPlan struct {
	Name       string        `json:"name"`
	Outcome    string        `json:"outcome" enum:"created,updated,unchanged"`
	Refusal    string        `json:"refusal,omitempty" doc:"Why only a forced apply would do this."`
	Version    uint64        `json:"version" doc:"The version that the job would be at."`
	Changes    []jobs.Change `json:"changes" doc:"The keys that differ from the present spec, with their values as JSON."`
	Start      int           `json:"start" doc:"Tasks that would start."`
	Stop       int           `json:"stop" doc:"Tasks that would be stopped."`
	Placements []Placement   `json:"placements" doc:"Where tasks would start. Capped for a large job."`
	Unplaced   int           `json:"unplaced" doc:"Instances that would wait."`
	Why        Why           `json:"why" doc:"What would keep them waiting."`
	Upcoming   []time.Time   `json:"upcoming,omitempty" doc:"The next times of its schedule, with the offset of its time zone."`
}

// Placement is where the task of an instance would start.
type Placement struct {
	Instance int        `json:"instance"`
	AgentID  string     `json:"agent_id"`
	Hostname string     `json:"hostname"`
	Ports    []TaskPort `json:"ports"`
}

// Plan says what Apply would do with the jobs, and changes nothing.
func (c *Client) Plan(ctx context.Context, specs []jobs.Spec) (Plan, error) {
	return call[Plan](ctx, c, request{method: http.MethodPost, path: "/v1/plan", body: specs})
}
