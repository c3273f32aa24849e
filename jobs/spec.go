// Package jobs holds the job spec: it reads job files, fills in defaults,
// refuses what could never run, and compares versions.
package jobs

import (
	"strings"
	"time"

	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/offers"
)

// Spec says what a job runs and where. Its JSON is a valid job file.
//
// The methods other than Normalize expect a normalized spec, as Read returns.
type Spec struct {
	// The fields are the keys of the job file. Reading, Equal, Diff and Fingerprint
	// follow them and their tags, so a new key needs only its field and its check.
	//   only:    the one kind of job that may have the key.
	//   task:    "no" if a change leaves running tasks as they are.
	//   amounts: the map holds resources, so sizes may have a unit.
	//   size:    the number is MiB, and may have a unit.

	Name string `json:"name,omitempty"`
	Kind Kind   `json:"kind,omitempty"`
	// Command is run by sh -c. Args is a program and its arguments. A job has one
	// of the two, or neither and runs what its image does.
	Command string   `json:"command,omitempty"`
	Args    []string `json:"args,omitempty"`
	Image   string   `json:"image,omitempty"`
	// ImageArgs stand for the image's own command, and so go to its entrypoint.
	ImageArgs []string `json:"image_args,omitempty"`
	// ForcePull has the agent ask the registry for the image before each task.
	ForcePull bool `json:"force_pull,omitempty"`
	// Privileged and DockerOptions, each "name=value", are for Mesos's Docker containerizer.
	Privileged    bool     `json:"privileged,omitempty"`
	DockerOptions []string `json:"docker_options,omitempty"`
	Volumes       []Volume `json:"volumes,omitempty"`
	// Network is empty for a job without an image.
	Network Network `json:"network,omitempty"`
	// NetworkName is the Docker or CNI network that stands for the agent's usual bridge.
	NetworkName string `json:"network_name,omitempty"`
	Instances   *int   `json:"instances,omitempty" task:"no"`
	// Resources are those of one task, with mem and disk in MiB.
	Resources map[string]float64 `json:"resources,omitempty" amounts:"yes"`
	Ports     []Port             `json:"ports,omitempty"`
	// Role names the reservations that the job uses before unreserved resources.
	Role         string            `json:"role,omitempty"`
	ReservedOnly bool              `json:"reserved_only,omitempty"`
	Env          map[string]string `json:"env,omitempty"`
	// TaskEnv holds the variables whose values are made for each task.
	TaskEnv map[string]Template `json:"task_env,omitempty"`
	// Secrets maps a variable to the name of one of the owner's stored secrets.
	Secrets     map[string]string `json:"secrets,omitempty"`
	Fetch       []Fetch           `json:"fetch,omitempty"`
	User        string            `json:"user,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Constraints []Constraint      `json:"constraints,omitempty"`
	Placement   Placement         `json:"placement,omitempty" task:"no"`
	// KillGrace is the time from SIGTERM to SIGKILL.
	KillGrace *Duration `json:"kill_grace,omitempty"`
	// ReplaceAfter is how long a task may be unreachable before it is replaced.
	ReplaceAfter *Duration `json:"replace_after,omitempty" task:"no"`
	// Owner is the user whom the job belongs to. The server fills in the caller.
	Owner string `json:"owner,omitempty" task:"no"`
	// Queue is the one whose share the job uses. Priority orders the jobs in it, highest first.
	Queue    string `json:"queue,omitempty" task:"no"`
	Priority int    `json:"priority,omitempty" task:"no"`
	// Partition confines the job to agents with that "partition" attribute, or if empty to those with none.
	Partition string `json:"partition,omitempty" want:"one name, as a job runs in one partition"`

	Health *Health `json:"health,omitempty" only:"service"`
	// Rollout and LeaveDelay are set in every normalized service.
	Rollout *Rollout `json:"rollout,omitempty" task:"no" only:"service"`
	// LeaveDelay is the time from leaving discovery to SIGTERM.
	LeaveDelay *Duration   `json:"leave_delay,omitempty" task:"no" only:"service"`
	Persistent *Persistent `json:"persistent,omitempty" only:"service"`
	// Shuffle says whether tasks may be moved off an overloaded agent. Nil means that they may.
	Shuffle *bool `json:"shuffle,omitempty" task:"no" only:"service"`

	// Retries is how often an instance runs again after a task of it has failed. The first retry
	// waits for RetryDelay, or a second if that is 0, and each further one twice as long.
	Retries    int      `json:"retries,omitempty" task:"no" only:"batch"`
	RetryDelay Duration `json:"retry_delay,omitempty" task:"no" only:"batch"`
	// AtMostOnce forbids a second attempt, even if the first is lost with its agent.
	AtMostOnce bool `json:"at_most_once,omitempty" task:"no" only:"batch"`
	// Timeout is how long one task may run, and Parallelism how many the job may have at once. 0 is no limit.
	Timeout     Duration `json:"timeout,omitempty" task:"no" only:"batch"`
	Parallelism int      `json:"parallelism,omitempty" task:"no" only:"batch"`
	// Gang has all instances of a run start together, and start again together.
	Gang bool `json:"gang,omitempty" only:"batch"`
	// Schedule says when runs are due, in Timezone, or else in UTC. None is due
	// before ScheduleFrom or after ScheduleUntil.
	Schedule      string    `json:"schedule,omitempty" task:"no" only:"batch"`
	Timezone      string    `json:"timezone,omitempty" task:"no" only:"batch"`
	ScheduleFrom  time.Time `json:"schedule_from,omitzero" task:"no" only:"batch"`
	ScheduleUntil time.Time `json:"schedule_until,omitzero" task:"no" only:"batch"`
	// MaxLateness is how long after its due time a run may still start, or an hour if it is 0.
	MaxLateness Duration `json:"max_lateness,omitempty" task:"no" only:"batch"`
	// Overlap is empty for Skip.
	Overlap Overlap `json:"overlap,omitempty" task:"no" only:"batch"`
	// After names the jobs whose successes start this one.
	After []string `json:"after,omitempty" task:"no" only:"batch"`
	// OnDemand keeps a batch job from running until it is asked to.
	OnDemand bool `json:"on_demand,omitempty" task:"no" only:"batch"`
}

// Kind says whether a job's tasks are meant to end.
type Kind string

// The kinds of job.
const (
	Service Kind = "service"
	Batch   Kind = "batch"
)

// Overlap says what becomes of a run that is to start while another is under way.
type Overlap string

// The policies for runs that overlap.
const (
	Skip    Overlap = "skip"
	Queue   Overlap = "queue"
	Allow   Overlap = "allow"
	Replace Overlap = "replace"
)

// Placement says which of the agents that fit a task is preferred.
type Placement string

// The placements.
const (
	Spread Placement = "spread"
	Pack   Placement = "pack"
)

// Port is a port that each task needs on its agent.
type Port struct {
	Name string `json:"name,omitempty"`
	// Host is the port's number, or 0 for any that is offered.
	Host uint32 `json:"host,omitempty"`
	// Container is the port that Host leads to on a bridge network, or 0 for the same number.
	Container uint32 `json:"container,omitempty"`
	// Protocol is empty for TCP.
	Protocol Protocol `json:"protocol,omitempty"`
}

// Protocol is what a port carries.
type Protocol string

// The protocols.
const (
	TCP       Protocol = "tcp"
	UDP       Protocol = "udp"
	TCPAndUDP Protocol = "tcp+udp"
)

// Variable returns the name under which a task finds the port's number, such
// as PORT_HTTP, or "" for a port without a name.
func (p Port) Variable() string {
	if p.Name == "" {
		return ""
	}
	return "PORT_" + strings.ToUpper(strings.ReplaceAll(p.Name, "-", "_"))
}

// Fetch is a file that the agent puts into a task's sandbox before it starts.
type Fetch struct {
	URI        string `json:"uri"`
	Extract    *bool  `json:"extract,omitempty"`
	Executable bool   `json:"executable,omitempty"`
	Cache      bool   `json:"cache,omitempty"`
	// Output is the file's path in the sandbox, if that is not the last part of URI.
	Output string `json:"output,omitempty"`
}

// Constraint limits the agents that a job's tasks may run on.
type Constraint struct {
	// Attribute is "hostname" or the name of an agent attribute.
	Attribute string `json:"attribute"`
	Op        Op     `json:"op"`
	Value     string `json:"value,omitempty"`
}

// Op is the operator of a constraint.
type Op string

// The operators, which mean what Marathon's do.
const (
	Unique  Op = "unique"   // no two tasks share a value
	Cluster Op = "cluster"  // all tasks share a value: the given one, if any
	GroupBy Op = "group_by" // tasks are spread evenly over the values
	Like    Op = "like"     // a regular expression matches the whole value
	Unlike  Op = "unlike"   // it does not, or the agent lacks the attribute
	MaxPer  Op = "max_per"  // at most so many tasks share a value
	Is      Op = "is"       // the value is the given one
)

// Duration is a time.Duration that JSON holds as text, such as "1m30s".
type Duration time.Duration

// String writes 5m where time.Duration writes 5m0s.
func (d Duration) String() string { return yamlfile.Duration(d).String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler. It ignores letter case and spaces.
func (d *Duration) UnmarshalText(text []byte) error {
	return (*yamlfile.Duration)(d).UnmarshalText(text)
}

// Request returns what one task of the job needs from an offer, apart from its
// persistent volume.
func (s Spec) Request() offers.Request {
	request := offers.Request{Scalars: offers.QuantitiesOf(s.Resources), Role: s.Role, ReservedOnly: s.ReservedOnly}
	for _, port := range s.Ports {
		request.Ports = append(request.Ports, port.Host)
	}
	return request
}
