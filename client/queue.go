package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"time"
)

// Shares is what a job or a queue has, waits for and may get, in one partition.
// A resource that an amount leaves out is 0.
type Shares struct {
	Demand    Amounts `json:"demand" doc:"Allocated and pending together."`
	Allocated Amounts `json:"allocated"`
	Pending   Amounts `json:"pending"`
	Reserved  Amounts `json:"reserved" doc:"The part of pending for which agents are held."`
	Available Amounts `json:"available" doc:"What the maximums and the partition leave."`
	MinShare  Amounts `json:"min_share"`
	MaxShare  Amounts `json:"max_share"`
	FairShare Amounts `json:"fair_share" doc:"Empty without demand."`
	Headroom  Amounts `json:"headroom" doc:"The part of available that is within the queue's fair share."`

	AllocatedTasks int `json:"allocated_tasks"`
	PendingTasks   int `json:"pending_tasks"`
	ReservedTasks  int `json:"reserved_tasks"`
}

// Queue is one queue in one partition, with all the queues below it.
type Queue struct {
	Name      string  `json:"name" example:"root.shop"`
	Parent    string  `json:"parent,omitempty"`
	Partition string  `json:"partition" doc:"Empty for the default one."`
	Owner     string  `json:"owner,omitempty" doc:"If one was asked for, only that owner's jobs count. The shares, available and headroom are still the queue's."`
	Weight    float64 `json:"weight"`
	Policy    string  `json:"policy" enum:"drf,fair,fifo"`
	Shares
	Jobs           int `json:"jobs"`
	RunningJobs    int `json:"running_jobs"`
	AllocatedTotal int `json:"allocated_total" doc:"Tasks allocated since the server started, with those that it found."`
	ReleasedTotal  int `json:"released_total" doc:"Tasks released since the server started."`
}

// Partition is agents that are shared apart from all others.
type Partition struct {
	Name     string  `json:"name" doc:"Empty for the default one."`
	Agents   int     `json:"agents"`
	Capacity Amounts `json:"capacity" doc:"What its active agents have, less what other frameworks use or have reserved."`
}

// QueueList is one page of a partition's queues, each before its children.
type QueueList struct {
	Queues     []Queue     `json:"queues"`
	Partitions []Partition `json:"partitions" doc:"The default one, and all that have an agent or a job."`
	Next       string      `json:"next,omitempty" doc:"Pass as ?after= for the next page."`
}

// QueueQuery chooses whose figures the queues show.
type QueueQuery struct {
	Partition string // "" for the default one
	Owner     string // "" for everybody
}

// Queues returns every queue, as one page.
func (c *Client) Queues(ctx context.Context, q QueueQuery) (all QueueList, err error) {
	query := url.Values{"partition": {q.Partition}, "owner": {q.Owner}, "limit": {"10000"}}
	all.Queues, err = gather(ctx, c, "/v1/queues", query, func(l QueueList) ([]Queue, string) {
		all.Partitions = l.Partitions
		return l.Queues, l.Next
	})
	return all, err
}

// SetQueues replaces all queues with those of a queues file in YAML or JSON, and
// returns what QueuesFile then would. A file that is refused changes nothing.
func (c *Client) SetQueues(ctx context.Context, file []byte) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, request{method: http.MethodPut, path: "/v1/queues", raw: file})
}

// QueuesFile returns the queues as they are configured, in a form that SetQueues takes.
func (c *Client) QueuesFile(ctx context.Context) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, request{method: http.MethodGet, path: "/v1/queues/config"})
}

// Grouping is what resource-seconds are added up by.
type Grouping string

// The groupings.
const (
	ByOwner Grouping = "owner"
	ByQueue Grouping = "queue"
	ByJob   Grouping = "job"
)

// Account is what the tasks of one owner, queue or job have reserved, times for how long.
type Account struct {
	Name       string  `json:"name"`
	CPUSeconds float64 `json:"cpu_seconds"`
	MemSeconds float64 `json:"mem_seconds" doc:"In MiB seconds."`
	GPUSeconds float64 `json:"gpu_seconds"`
}

// AccountList is one page of accounts, by name.
type AccountList struct {
	By       Grouping  `json:"by" enum:"owner,queue,job"`
	Since    time.Time `json:"since,omitzero" doc:"Absent if all that is kept counts."`
	Until    time.Time `json:"until"`
	Accounts []Account `json:"accounts"`
	Next     string    `json:"next,omitempty" doc:"Pass as ?after= for the next page."`
}

// ResourceSeconds returns every account, as one page. It counts the time since so
// long ago, or with 0 all that the server keeps.
func (c *Client) ResourceSeconds(ctx context.Context, by Grouping, since time.Duration) (AccountList, error) {
	var all AccountList
	query := url.Values{"by": {string(by)}, "since": {since.String()}, "limit": {"10000"}}
	accounts, err := gather(ctx, c, "/v1/usage/seconds", query, func(l AccountList) ([]Account, string) {
		all = l
		return l.Accounts, l.Next
	})
	all.Accounts = accounts
	return all, err
}
