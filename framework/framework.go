// Package framework runs Tender: it joins a Mesos master, the scheduler, the
// store and the usage poller. Its methods may be called from any goroutine.
package framework

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

// Errors wrap one of these, unless they are the context's or the disk's.
var (
	ErrNotFound    = errors.New("not found")     // 404
	ErrConflict    = errors.New("conflict")      // 409
	ErrStale       = errors.New("stale version") // 412
	ErrInvalid     = errors.New("invalid")       // 422; for a spec, errors.As also finds jobs.Error
	ErrUnavailable = errors.New("unavailable")   // 503: Run has ended, or an agent does not answer
)

// Config sets up a Framework. Only Masters and DataDir are required.
type Config struct {
	Masters           []string // host:port or http(s) URLs
	DataDir           string
	Roles             []string      // default "*"; the first serves jobs without a role
	Name              string        // shown by Mesos; default "tender"
	User              string        // Unix user of tasks that name none; default: this process's
	UsageInterval     time.Duration // default 1 minute
	LaunchTimeout     time.Duration
	ReconcileInterval time.Duration
	History           int          // ended tasks and runs kept for each job; default 100
	Logger            *slog.Logger // default slog.Default()
}

// Metrics is a snapshot of totals. Counters start from 0 at Open.
type Metrics struct {
	Subscribed                        bool
	Jobs, Agents, Pending, HeldOffers int
	Tasks                             map[string]int // unended tasks by state, such as TASK_RUNNING
	Capacity, Allocated               client.Amounts

	Launched, Kills, OffersReceived, OffersDeclined, Updates uint64
	Subscriptions, FailedCalls, FailedPolls, Commits         uint64
	CommitTime                                               time.Duration // of all Commits together
}

// Framework is one scheduler with its store.
type Framework struct{}

var errPending = errors.ErrUnsupported

// Open opens the store and loads it. Reads work at once; writes wait for Run.
func Open(Config) (*Framework, error) { return nil, errPending }

// Run schedules until ctx ends (nil) or it cannot go on. Call it once.
func (f *Framework) Run(ctx context.Context) error { return errPending }

// Close closes the store. Call it after Run has returned.
func (f *Framework) Close() error { return errPending }

// Apply normalizes and stores jobs, all or none. A job named in versions (may be nil) must be at that version.
func (f *Framework) Apply(ctx context.Context, specs []jobs.Spec, versions map[string]uint64) ([]client.Applied, error) {
	return nil, errPending
}

// Scale sets a job's instances. Unless version is 0, the job must be at it.
func (f *Framework) Scale(ctx context.Context, name string, instances int, version uint64) (client.Job, error) {
	return client.Job{}, errPending
}

// Delete kills a job's tasks and then removes it. Unless version is 0, the job must be at it.
func (f *Framework) Delete(ctx context.Context, name string, version uint64) error { return errPending }

// Kill kills a task.
func (f *Framework) Kill(ctx context.Context, taskID string) error { return errPending }

// StartRun starts a run of a batch job.
func (f *Framework) StartRun(ctx context.Context, name string) (client.Run, error) {
	return client.Run{}, errPending
}

// Job returns one job.
func (f *Framework) Job(name string) (client.Job, error) { return client.Job{}, errPending }

// Jobs returns a page. In every list, limit 0 means 1,000, and a bad cursor or a limit over 10,000 is ErrInvalid.
func (f *Framework) Jobs(after string, limit int) (client.JobList, error) {
	return client.JobList{}, errPending
}

// Runs returns a page of a job's runs, oldest first.
func (f *Framework) Runs(name, after string, limit int) (client.RunList, error) {
	return client.RunList{}, errPending
}

// Task returns one task with its history.
func (f *Framework) Task(id string) (client.Task, error) { return client.Task{}, errPending }

// Tasks returns a page of tasks, oldest first. An unknown q.Job is ErrNotFound.
func (f *Framework) Tasks(q client.TaskQuery) (client.TaskList, error) {
	return client.TaskList{}, errPending
}

// Logs reads at most limit bytes (0: as many as the agent gives at once) from offset (not negative).
func (f *Framework) Logs(ctx context.Context, taskID string, stream client.Stream, offset int64, limit int) (client.LogChunk, error) {
	return client.LogChunk{}, errPending
}

// Why says what keeps a job's instances waiting.
func (f *Framework) Why(name string) (client.Why, error) { return client.Why{}, errPending }

// JobUsage returns what a job's tasks use.
func (f *Framework) JobUsage(name string) (client.JobUsage, error) {
	return client.JobUsage{}, errPending
}

// Agents returns a page of agents with their usage.
func (f *Framework) Agents(after string, limit int) (client.AgentList, error) {
	return client.AgentList{}, errPending
}

// Usage returns the sums over all agents.
func (f *Framework) Usage() (client.ClusterUsage, error) { return client.ClusterUsage{}, errPending }

// Status says how the framework stands with its master. Version is left for the program to fill in.
func (f *Framework) Status() (client.Status, error) { return client.Status{}, errPending }

// Metrics returns the totals.
func (f *Framework) Metrics() (Metrics, error) { return Metrics{}, errPending }
