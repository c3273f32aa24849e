package client

import (
	"context"
	"net/http"
	"time"

	"github.com/tender/tender/jobs"
)

// The states of a drain.
const (
	Draining = "draining"
	Overdue  = "overdue" // past its deadline, with tasks left
	Drained  = "drained"
)

// Drain is how far an agent has been emptied.
type Drain struct {
	State       string     `json:"state" enum:"draining,overdue,drained"`
	Started     time.Time  `json:"started"`
	Deadline    time.Time  `json:"deadline"`
	By          string     `json:"by"`
	Maintenance bool       `json:"maintenance" doc:"A maintenance window of Mesos began it."`
	Left        []LeftTask `json:"left" doc:"The first 100 of the agent's tasks."`
}

// LeftTask is a task that is still on an agent that is being drained.
type LeftTask struct {
	ID    string `json:"id"`
	Job   string `json:"job"`
	Waits string `json:"waits" doc:"What it waits for."`
}

// DrainRequest asks for a drain.
type DrainRequest struct {
	Deadline *jobs.Duration `json:"deadline,omitempty" doc:"How long batch tasks may go on, such as 30m. The default is 1h."`
}

func agentPath(name string) string { return "/v1/agents/" + segment(name) }

// Agent returns the agent with that ID.
func (c *Client) Agent(ctx context.Context, id string) (Agent, error) {
	return call[Agent](ctx, c, request{method: http.MethodGet, path: agentPath(id)})
}

// Drain starts to empty an agent, named by ID or hostname. Draining it again sets a new deadline.
func (c *Client) Drain(ctx context.Context, agent string, order DrainRequest) (Agent, error) {
	return call[Agent](ctx, c, request{method: http.MethodPost, path: agentPath(agent) + "/drain", body: order})
}

// Undrain lets an agent, named by ID or hostname, have tasks again.
func (c *Client) Undrain(ctx context.Context, agent string) error {
	_, err := call[struct{}](ctx, c, request{method: http.MethodDelete, path: agentPath(agent) + "/drain"})
	return err
}
