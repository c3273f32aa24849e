package client

import (
	"context"
	"net/http"
	"net/url"
)

// Status is how a server stands with its master.
type Status struct {
	FrameworkID  string        `json:"framework_id"`
	Master       string        `json:"master"`
	Subscribed   bool          `json:"subscribed"`
	Reconciled   bool          `json:"reconciled" doc:"Whether Mesos has answered for every task since subscribing."`
	Leader       bool          `json:"leader"`
	Version      string        `json:"version"`
	Roles        []string      `json:"roles"`
	Problem      string        `json:"problem,omitempty" doc:"Why the server is not subscribed."`
	HeldOffers   int           `json:"held_offers"`
	LastEvent    uint64        `json:"last_event" doc:"The seq of the newest event."`
	UnknownTasks []UnknownTask `json:"unknown_tasks,omitempty" doc:"Tasks that Mesos runs for this framework and the store does not know."`
}

// UnknownTask is a task that Tender reports and leaves alone until told to kill it.
type UnknownTask struct {
	ID      string `json:"id"`
	AgentID string `json:"agent_id"`
	State   string `json:"state"`
}

// Agent is a machine that runs tasks.
type Agent struct {
	ID         string            `json:"id"`
	Hostname   string            `json:"hostname"`
	URL        string            `json:"url"`
	Attributes map[string]string `json:"attributes"`
	State      string            `json:"state" doc:"active, inactive or unreachable; in place of active, draining or drained."`
	Total      Amounts           `json:"total"`
	Allocated  Amounts           `json:"allocated" doc:"What Tender's tasks reserve."`
	Ports      string            `json:"ports" doc:"The agent's port ranges." example:"[31000-32000]"`
	Tasks      int               `json:"tasks"`
	HeldOffers int               `json:"held_offers" doc:"Its offers that Tender has neither accepted nor declined yet."`
	HeldFor    string            `json:"held_for,omitempty" doc:"The job that it is held for. No other starts a task there."`
	AvoidedBy  []string          `json:"avoided_by,omitempty" doc:"The batch jobs that start no task there for now, as theirs keep failing there."`
	Usage      *AgentUsage       `json:"usage,omitempty" doc:"Absent until the agent has been polled."`
	Drain      *Drain            `json:"drain,omitempty" doc:"Absent unless the agent is being drained, or has been."`
}

// AgentList is one page of agents, by ID.
type AgentList struct {
	Agents []Agent `json:"agents"`
	Next   string  `json:"next,omitempty" doc:"Pass as ?after= for the next page."`
}

// Agents returns every agent, by ID.
func (c *Client) Agents(ctx context.Context) ([]Agent, error) {
	return gather(ctx, c, "/v1/agents", url.Values{}, func(l AgentList) ([]Agent, string) { return l.Agents, l.Next })
}

// Status returns how the server stands with its master.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, request{method: http.MethodGet, path: "/v1/status"})
}
