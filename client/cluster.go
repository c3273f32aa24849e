package client

import "time"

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
	Usage      *AgentUsage       `json:"usage,omitempty" doc:"Absent until the agent has been polled."`
	Drain      *Drain            `json:"drain,omitempty" doc:"Absent unless the agent is being drained, or has been."`
}

// AgentList is one page of agents, by ID.
type AgentList struct {
	Agents []Agent `json:"agents"`
	Next   string  `json:"next,omitempty" doc:"Pass as ?after= for the next page."`
}

// Spread is what one task of a job uses, over all samples of all its tasks,
// beside what it reserves. The first three are absent until measured.
type Spread struct {
	Min      *float64 `json:"min,omitempty"`
	Avg      *float64 `json:"avg,omitempty"`
	Max      *float64 `json:"max,omitempty"`
	Reserved float64  `json:"reserved"`
}

// JobUsage is what a job's tasks use.
type JobUsage struct {
	Job            string  `json:"job"`
	CPUs           Spread  `json:"cpus"`
	MemBytes       Spread  `json:"mem_bytes"`
	DiskBytes      Spread  `json:"disk_bytes"`
	CPUBurstRating float64 `json:"cpu_burst_rating" doc:"The part of the intervals in which a task used more CPU than it reserves."`
	Samples        int     `json:"samples"`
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
	Time      time.Time   `json:"time"`
	CPUs      Utilization `json:"cpus"`
	MemBytes  Utilization `json:"mem_bytes"`
	DiskBytes Utilization `json:"disk_bytes"`
	Tasks     int         `json:"tasks"`
	System    SystemUsage `json:"system"`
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
	Agents    int         `json:"agents"`
	Tasks     int         `json:"tasks"`
	CPUs      Utilization `json:"cpus"`
	MemBytes  Utilization `json:"mem_bytes"`
	DiskBytes Utilization `json:"disk_bytes"`
}
