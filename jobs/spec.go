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
	// The fields are the keys of the job file. Reading, Equal, Diff, Fingerprint and the
	// JSON Schema follow them and their tags, so a new key needs only its field and its check.
	//   doc:     what an editor shows for the key.
	//   enum:    the values that an editor offers.
	//   only:    the one kind of job that may have the key.
	//   task:    "no" if a change leaves running tasks as they are.
	//   amounts: the map holds resources, so sizes may have a unit.
	//   size:    the number is MiB, and may have a unit.

	Name string `json:"name,omitempty" doc:"Lower-case letters, digits, -, _ and dots; at most 128."`
	Kind Kind   `json:"kind,omitempty" enum:"service,batch" doc:"A service's tasks are kept running, and a batch job's run to their end. The default is service, or batch if the job has a key that only those have."`
	// Command is run by sh -c. Args is a program and its arguments. A job has one
	// of the two, or neither and runs what its image does.
	Command string   `json:"command,omitempty" doc:"Run by sh -c. A job needs a command, args or an image."`
	Args    []string `json:"args,omitempty" doc:"A program and its arguments, run without a shell."`
	Image   string   `json:"image,omitempty" doc:"A container image, such as nginx:1.27. Alone, it runs its own command."`
	// ImageArgs stand for the image's own command, and so go to its entrypoint.
	ImageArgs []string `json:"image_args,omitempty" doc:"Arguments for the image's entrypoint, in place of its own command."`
	// ForcePull has the agent ask the registry for the image before each task.
	ForcePull bool `json:"force_pull,omitempty" doc:"Ask the registry for the image before each task."`
	// Privileged and DockerOptions, each "name=value", are for Mesos's Docker containerizer.
	Privileged    bool     `json:"privileged,omitempty" doc:"Run a privileged container. Needs Mesos's Docker containerizer."`
	DockerOptions []string `json:"docker_options,omitempty" doc:"Options for docker run, each as name=value. Needs Mesos's Docker containerizer."`
	Volumes       []Volume `json:"volumes,omitempty" doc:"Paths of the agent that each task sees at paths of its own."`
	// Network is empty for a job without an image.
	Network Network `json:"network,omitempty" enum:"host,bridge" doc:"Whose network a container uses. The default is host, or bridge if a port has container."`
	// NetworkName is the Docker or CNI network that stands for the agent's usual bridge.
	NetworkName string `json:"network_name,omitempty" doc:"The Docker or CNI network to use in place of the agent's usual bridge."`
	Instances   *int   `json:"instances,omitempty" task:"no" doc:"The number of tasks, up to 1,000,000. The default is 1."`
	// Resources are those of one task, with mem and disk in MiB.
	Resources map[string]float64 `json:"resources,omitempty" amounts:"yes" doc:"What one task reserves: cpus, mem, disk, gpus or any scalar of the agents. The default is 0.1 cpus and 64 MiB of mem."`
	Ports     []Port             `json:"ports,omitempty" doc:"The ports of each task, which it finds in PORT0, PORT1 and so on."`
	// Role names the reservations that the job uses before unreserved resources.
	Role         string            `json:"role,omitempty" doc:"Use what is reserved for this Mesos role first, then unreserved resources."`
	ReservedOnly bool              `json:"reserved_only,omitempty" doc:"Never use unreserved resources. Needs a role."`
	Env          map[string]string `json:"env,omitempty" doc:"Variables and their values, which are not expanded."`
	// TaskEnv holds the variables whose values are made for each task.
	TaskEnv map[string]Template `json:"task_env,omitempty" doc:"Variables whose values are made for each task."`
	// Secrets maps a variable to the name of one of the owner's stored secrets.
	Secrets     map[string]string `json:"secrets,omitempty" doc:"Variables, each with the name of one of the owner's stored secrets."`
	Fetch       []Fetch           `json:"fetch,omitempty" doc:"Files that the agent puts into the sandbox before a task starts."`
	User        string            `json:"user,omitempty" doc:"The Unix user that runs the task. The default is the framework's."`
	Labels      map[string]string `json:"labels,omitempty" doc:"Names and values of your own."`
	Constraints []Constraint      `json:"constraints,omitempty" doc:"Limits on the agents that tasks may run on. All must hold."`
	Placement   Placement         `json:"placement,omitempty" task:"no" enum:"spread,pack" doc:"Spread tasks over many agents, or pack them onto few. The default is spread, or pack for batch."`
	// KillGrace is the time from SIGTERM to SIGKILL.
	KillGrace *Duration `json:"kill_grace,omitempty" doc:"The time from SIGTERM to SIGKILL. The default is 10s."`
	// ReplaceAfter is how long a task may be unreachable before it is replaced.
	ReplaceAfter *Duration `json:"replace_after,omitempty" task:"no" doc:"How long a task may be unreachable before it is replaced. The default is 5m."`
	// Owner is the user whom the job belongs to. The server fills in the caller.
	Owner string `json:"owner,omitempty" task:"no" doc:"The user whom the job belongs to. The default is the caller."`
	// Queue is the one whose share the job uses. Priority orders the jobs in it, highest first.
	Queue    string `json:"queue,omitempty" task:"no" doc:"The queue whose share the job uses. The default is root.default."`
	Priority int    `json:"priority,omitempty" task:"no" doc:"Higher goes first within the queue. The default is 0."`
	// Partition confines the job to agents with that "partition" attribute, or if empty to those with none.
	Partition string `json:"partition,omitempty" want:"one name, as a job runs in one partition" doc:"Run only on agents with this partition attribute. Without it, only on agents that have none."`

	Health *Health `json:"health,omitempty" only:"service" doc:"A check that Mesos runs beside each task, with one of http, tcp and command."`
	// Rollout and LeaveDelay are set in every normalized service.
	Rollout *Rollout `json:"rollout,omitempty" task:"no" only:"service" doc:"How tasks are replaced by those of a new version."`
	// LeaveDelay is the time from leaving discovery to SIGTERM.
	LeaveDelay *Duration   `json:"leave_delay,omitempty" task:"no" only:"service" doc:"The time from leaving discovery to SIGTERM. The default is 2s."`
	Persistent *Persistent `json:"persistent,omitempty" only:"service" doc:"A directory that each instance keeps from task to task. Needs a role."`
	// Shuffle says whether tasks may be moved off an overloaded agent. Nil means that they may.
	Shuffle *bool `json:"shuffle,omitempty" task:"no" only:"service" doc:"Whether tasks may be moved off an overloaded agent. The default is true."`

	// Retries is how often an instance runs again after a task of it has failed. The first retry
	// waits for RetryDelay, or a second if that is 0, and each further one twice as long.
	Retries    int      `json:"retries,omitempty" task:"no" only:"batch" doc:"How often an instance runs again after it has failed, up to 1,000. The default is 0."`
	RetryDelay Duration `json:"retry_delay,omitempty" task:"no" only:"batch" doc:"The wait before the first retry. Each further one waits twice as long. The default is 1s."`
	// AtMostOnce forbids a second attempt, even if the first is lost with its agent.
	AtMostOnce bool `json:"at_most_once,omitempty" task:"no" only:"batch" doc:"Never make a second attempt, even if the first is lost with its agent."`
	// Timeout is how long one task may run, and Parallelism how many the job may have at once. 0 is no limit.
	Timeout     Duration `json:"timeout,omitempty" task:"no" only:"batch" doc:"How long one task may run. The default is no limit."`
	Parallelism int      `json:"parallelism,omitempty" task:"no" only:"batch" doc:"How many tasks the job may have at once. The default is no limit."`
	// Gang has all instances of a run start together, and start again together.
	Gang bool `json:"gang,omitempty" only:"batch" doc:"Start all instances together or none, and restart them together."`
	// Schedule says when runs are due, in Timezone, or else in UTC. None is due
	// before ScheduleFrom or after ScheduleUntil.
	Schedule      string    `json:"schedule,omitempty" task:"no" only:"batch" doc:"When runs are due: a cron line such as '30 2 * * *', a word such as '@daily', or '@every 90s'."`
	Timezone      string    `json:"timezone,omitempty" task:"no" only:"batch" doc:"The zone of the schedule, such as Europe/Berlin. The default is UTC."`
	ScheduleFrom  time.Time `json:"schedule_from,omitzero" task:"no" only:"batch" doc:"No run is due before this time, such as 2030-01-31 08:00."`
	ScheduleUntil time.Time `json:"schedule_until,omitzero" task:"no" only:"batch" doc:"No run is due after this time, or after the end of this date."`
	// MaxLateness is how long after its due time a run may still start, or an hour if it is 0.
	MaxLateness Duration `json:"max_lateness,omitempty" task:"no" only:"batch" doc:"How long after its due time a run may still start. The default is 1h."`
	// Overlap is empty for Skip.
	Overlap Overlap `json:"overlap,omitempty" task:"no" only:"batch" enum:"skip,queue,allow,replace" doc:"What becomes of a run that is to start while another is under way. The default is skip."`
	// After names the jobs whose successes start this one.
	After []string `json:"after,omitempty" task:"no" only:"batch" doc:"Run when each of these jobs has a new success."`
	// OnDemand keeps a batch job from running until it is asked to.
	OnDemand bool `json:"on_demand,omitempty" task:"no" only:"batch" doc:"Run only when asked."`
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
	OverlapSkip    Overlap = "skip"
	OverlapQueue   Overlap = "queue"
	OverlapAllow   Overlap = "allow"
	OverlapReplace Overlap = "replace"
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
	Name string `json:"name,omitempty" doc:"Gives the task the variable PORT_ and this name in upper case."`
	// Host is the port's number, or 0 for any that is offered.
	Host uint32 `json:"host,omitempty" doc:"The port on the agent. The default is any that it offers."`
	// Container is the port that Host leads to on a bridge network, or 0 for the same number.
	Container uint32 `json:"container,omitempty" doc:"The port in the container, on a bridge network. The default is the same number."`
	// Protocol is empty for TCP.
	Protocol Protocol `json:"protocol,omitempty" enum:"tcp,udp,tcp+udp" doc:"What the port carries. The default is tcp."`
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
	URI        string `json:"uri" doc:"A URL with a path, or a path on the agent."`
	Extract    *bool  `json:"extract,omitempty" doc:"Unpack the file if it is an archive. The default is true."`
	Executable bool   `json:"executable,omitempty" doc:"Make the file executable, and do not unpack it."`
	Cache      bool   `json:"cache,omitempty" doc:"Let the agent keep the file for later tasks."`
	// Output is the file's path in the sandbox, if that is not the last part of URI.
	Output string `json:"output,omitempty" doc:"The file's path in the sandbox. The default is the last part of the uri."`
}

// Constraint limits the agents that a job's tasks may run on.
type Constraint struct {
	// Attribute is "hostname" or the name of an agent attribute.
	Attribute string `json:"attribute" doc:"The name of an agent attribute, or hostname."`
	Op        Op     `json:"op" enum:"unique,cluster,group_by,like,unlike,max_per,is" doc:"The operator, which means what Marathon's does."`
	Value     string `json:"value,omitempty" doc:"Text for cluster and is, a regular expression for like and unlike, a number for group_by and max_per."`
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
