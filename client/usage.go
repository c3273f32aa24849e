package client

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// UsageRange is what one task of a job uses, over all samples of all its tasks,
// beside what it reserves. The first three are absent until measured.
type UsageRange struct {
	Min      *float64 `json:"min,omitempty"`
	Avg      *float64 `json:"avg,omitempty"`
	Max      *float64 `json:"max,omitempty"`
	Reserved float64  `json:"reserved"`
}

// JobUsage is what a job's tasks use.
type JobUsage struct {
	Job            string       `json:"job"`
	CPUs           UsageRange   `json:"cpus"`
	MemBytes       UsageRange   `json:"mem_bytes"`
	DiskBytes      UsageRange   `json:"disk_bytes"`
	CPUBurstRating float64      `json:"cpu_burst_rating" doc:"The part of the intervals in which a task used more CPU than it reserves."`
	Samples        int          `json:"samples"`
	Tasks          int          `json:"tasks" doc:"How many the samples are of."`
	Time           time.Time    `json:"time,omitzero" doc:"That of the newest poll."`
	Recent         []UsagePoint `json:"recent" doc:"The mean of the tasks at each of the newest polls, oldest first."`
}

// JobUsageList is one page of jobs' usage, by name.
type JobUsageList struct {
	Jobs []JobUsage `json:"jobs"`
	Next string     `json:"next,omitempty" doc:"Pass as ?after= for the next page."`
}

// UsagePoint is what was used at one poll. What has not been measured is absent.
type UsagePoint struct {
	Time      time.Time `json:"time"`
	CPUs      *float64  `json:"cpus,omitempty"`
	MemBytes  *float64  `json:"mem_bytes,omitempty"`
	DiskBytes *float64  `json:"disk_bytes,omitempty"`
}

// TaskUsage is what one task uses and reserves.
type TaskUsage struct {
	TaskID     string       `json:"task_id"`
	Job        string       `json:"job"`
	Instance   int          `json:"instance"`
	AgentID    string       `json:"agent_id"`
	Hostname   string       `json:"hostname"`
	Time       time.Time    `json:"time,omitzero" doc:"That of the newest poll. Absent until the task has a sample."`
	CPUs       Utilization  `json:"cpus"`
	MemBytes   Utilization  `json:"mem_bytes"`
	DiskBytes  Utilization  `json:"disk_bytes"`
	CPUSeconds *float64     `json:"cpu_seconds,omitempty" doc:"User and system time since the task's start."`
	Recent     []UsagePoint `json:"recent" doc:"The newest samples, oldest first, by the agent's clock."`
}

// TaskUsageQuery chooses the tasks of a job, on an agent, or both. What is empty chooses all.
type TaskUsageQuery struct {
	Job, AgentID string
}

// TaskUsageList is one page of live tasks' usage, oldest first.
type TaskUsageList struct {
	Tasks []TaskUsage `json:"tasks"`
	Next  string      `json:"next,omitempty" doc:"Pass as ?after= for the next page."`
}

// Utilization is how much of one resource is used, on an agent or in the cluster.
// What has not been measured is absent.
type Utilization struct {
	Used        *float64 `json:"used,omitempty"`
	LongRunning *float64 `json:"long_running,omitempty" doc:"The part of used that services and old batch tasks use."`
	Reserved    *float64 `json:"reserved,omitempty"`
	Total       *float64 `json:"total,omitempty"`
}

// AgentUsage is an agent's newest poll.
type AgentUsage struct {
	Time           time.Time   `json:"time"`
	CPUs           Utilization `json:"cpus"`
	MemBytes       Utilization `json:"mem_bytes"`
	DiskBytes      Utilization `json:"disk_bytes"`
	Tasks          int         `json:"tasks"`
	System         SystemUsage `json:"system"`
	OthersMemBytes *float64    `json:"others_mem_bytes,omitempty" doc:"What other frameworks' tasks use. It counts only for overload."`
	Stale          bool        `json:"stale" doc:"The agent has missed its last polls, and is left out of the cluster's figures."`
	Overloaded     bool        `json:"overloaded" doc:"Never true of stale figures."`
	Overload       string      `json:"overload,omitempty" doc:"Why it is overloaded."`
}

// AgentTrend is an agent's newest polls.
type AgentTrend struct {
	ID       string       `json:"id"`
	Hostname string       `json:"hostname"`
	Usage    *AgentUsage  `json:"usage,omitempty" doc:"Absent until the agent has been polled."`
	Recent   []UsagePoint `json:"recent" doc:"Oldest first."`
}

// AgentTrendList is one page of agents' usage, by ID.
type AgentTrendList struct {
	Agents []AgentTrend `json:"agents"`
	Next   string       `json:"next,omitempty" doc:"Pass as ?after= for the next page."`
}

// SystemUsage is what an agent reports of its whole machine. What it does not report is absent.
type SystemUsage struct {
	CPUs           *float64 `json:"cpus,omitempty"`
	Load1          *float64 `json:"load_1m,omitempty"`
	Load5          *float64 `json:"load_5m,omitempty"`
	Load15         *float64 `json:"load_15m,omitempty"`
	MemTotalBytes  *float64 `json:"mem_total_bytes,omitempty"`
	MemFreeBytes   *float64 `json:"mem_free_bytes,omitempty"`
	DiskTotalBytes *float64 `json:"disk_total_bytes,omitempty"`
	DiskUsedBytes  *float64 `json:"disk_used_bytes,omitempty"`
}

// ClusterUsage is the sum over all agents.
type ClusterUsage struct {
	Time             time.Time   `json:"time,omitzero" doc:"That of the oldest poll in the sum."`
	Agents           int         `json:"agents"`
	OverloadedAgents int         `json:"overloaded_agents"`
	Tasks            int         `json:"tasks"`
	CPUs             Utilization `json:"cpus"`
	MemBytes         Utilization `json:"mem_bytes"`
	DiskBytes        Utilization `json:"disk_bytes"`
	System           SystemUsage `json:"system"`
}

// UsageStats describes the samples of one resource over some time. Each sample is of one task.
type UsageStats struct {
	Avg      float64 `json:"avg"`
	P95      float64 `json:"p95" doc:"At most 5% too high, as is p99."`
	P99      float64 `json:"p99"`
	Max      float64 `json:"max"`
	Reserved float64 `json:"reserved" doc:"What one task reserved, on average."`
}

// UsageSummary sums up a job's samples over some time. What has not been measured is absent.
type UsageSummary struct {
	From      time.Time   `json:"from,omitzero" doc:"The time of the first sample."`
	Until     time.Time   `json:"until,omitzero" doc:"The time of the last sample."`
	Samples   int         `json:"samples"`
	CPUs      *UsageStats `json:"cpus,omitempty"`
	MemBytes  *UsageStats `json:"mem_bytes,omitempty"`
	DiskBytes *UsageStats `json:"disk_bytes,omitempty"`
}

// JobHour is a job's usage in one hour.
type JobHour struct {
	Time  time.Time `json:"time" doc:"When the hour starts."`
	Tasks float64   `json:"tasks" doc:"How many were sampled at once, on average."`
	UsageSummary
}

// JobUsageHistory is a job's last two weeks. An hour without samples is left out.
type JobUsageHistory struct {
	Job   string    `json:"job"`
	Hours []JobHour `json:"hours" doc:"Oldest first."`
}

// ClusterAmounts is one resource of the cluster at one poll, or on average over an hour.
type ClusterAmounts struct {
	Used     *float64 `json:"used,omitempty"`
	MaxUsed  *float64 `json:"max_used,omitempty"`
	Reserved float64  `json:"reserved" doc:"What Tender's tasks reserve."`
	Total    float64  `json:"total"`
}

// ClusterPoint is the cluster at one poll, or in the hour that starts at Time.
type ClusterPoint struct {
	Time      time.Time      `json:"time"`
	CPUs      ClusterAmounts `json:"cpus"`
	MemBytes  ClusterAmounts `json:"mem_bytes"`
	DiskBytes ClusterAmounts `json:"disk_bytes"`
}

// ClusterUsageHistory is the cluster over time, oldest first.
type ClusterUsageHistory struct {
	Recent []ClusterPoint `json:"recent" doc:"The last 120 polls."`
	Hours  []ClusterPoint `json:"hours" doc:"The last two weeks."`
}

// Usage returns the cluster's totals.
func (c *Client) Usage(ctx context.Context) (ClusterUsage, error) {
	return call[ClusterUsage](ctx, c, request{method: http.MethodGet, path: "/v1/usage"})
}

// UsageHistory returns the cluster's totals over time.
func (c *Client) UsageHistory(ctx context.Context) (ClusterUsageHistory, error) {
	return call[ClusterUsageHistory](ctx, c, request{method: http.MethodGet, path: "/v1/usage/history"})
}

// JobUsage returns what a job's tasks use.
func (c *Client) JobUsage(ctx context.Context, name string) (JobUsage, error) {
	return call[JobUsage](ctx, c, request{method: http.MethodGet, path: jobPath(name) + "/usage"})
}

// JobUsageHistory returns what a job's tasks have used, hour by hour.
func (c *Client) JobUsageHistory(ctx context.Context, name string) (JobUsageHistory, error) {
	return call[JobUsageHistory](ctx, c, request{method: http.MethodGet, path: jobPath(name) + "/usage/history"})
}

// JobUsages returns the usage of every job, by name.
func (c *Client) JobUsages(ctx context.Context) ([]JobUsage, error) {
	return gather(ctx, c, "/v1/usage/jobs", url.Values{}, func(l JobUsageList) ([]JobUsage, string) { return l.Jobs, l.Next })
}

// TaskUsage returns what one task uses.
func (c *Client) TaskUsage(ctx context.Context, id string) (TaskUsage, error) {
	return call[TaskUsage](ctx, c, request{method: http.MethodGet, path: taskPath(id) + "/usage"})
}

// TaskUsages returns the usage of every live task that q chooses, oldest first.
func (c *Client) TaskUsages(ctx context.Context, q TaskUsageQuery) ([]TaskUsage, error) {
	query := url.Values{"job": {q.Job}, "agent_id": {q.AgentID}}
	return gather(ctx, c, "/v1/usage/tasks", query, func(l TaskUsageList) ([]TaskUsage, string) { return l.Tasks, l.Next })
}

// AgentTrends returns the newest polls of every agent, by ID.
func (c *Client) AgentTrends(ctx context.Context) ([]AgentTrend, error) {
	return gather(ctx, c, "/v1/usage/agents", url.Values{}, func(l AgentTrendList) ([]AgentTrend, string) { return l.Agents, l.Next })
}
