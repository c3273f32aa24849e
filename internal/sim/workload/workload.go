// Package workload reads what the simulator runs: Tender's scenario files and
// other schedulers' traces, all into one form.
package workload

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
)

// Horizon is the latest time and the longest duration. Their sum, added to the
// date, still fits in 64 bits of nanoseconds.
const Horizon = 100 * year

const (
	year      = 365 * 24 * time.Hour
	maxBytes  = 256 << 20
	maxJobs   = 1_000_000
	maxTasks  = 20_000_000
	maxAgents = 100_000
)

// Workload is a cluster and the jobs that come to it.
type Workload struct {
	Agents []agentfile.Agent
	// Queues has the queue of every job.
	Queues *queues.Tree
	// Jobs that arrive together do so in this order.
	Jobs []Job
	// Until ends the run. It is nil if the file does not say.
	Until *time.Duration
	// Usage is nil unless agents are to be polled.
	Usage *scheduler.UsageConfig
	// Notes say what the file holds that was changed or left out.
	Notes []string
}

// Job is one arrival. A name comes twice only to update a service.
type Job struct {
	Spec jobs.Spec
	At   time.Duration
	// Durations is empty if the tasks never end, has one entry if they all take
	// the same time, and otherwise has one for each instance.
	Durations []time.Duration
	// After holds the job back until all tasks of these jobs have ended.
	After []string
	Curve Curve
}

// Duration returns how long an instance runs, or false if it never ends.
func (j *Job) Duration(instance uint32) (time.Duration, bool) {
	if len(j.Durations) == 0 {
		return 0, false
	}
	return j.Durations[min(int(instance), len(j.Durations)-1)], true
}

// AtOnce makes all jobs arrive at the start and never end, which tests packing.
// A service that is updated arrives in its last version.
func (w *Workload) AtOnce() {
	slices.SortStableFunc(w.Jobs, func(a, b Job) int { return cmp.Compare(a.At, b.At) })
	position := make(map[string]int, len(w.Jobs))
	all := w.Jobs[:0]
	for _, job := range w.Jobs {
		if i, seen := position[job.Spec.Name]; seen {
			all[i].Spec = job.Spec
			continue
		}
		position[job.Spec.Name] = len(all)
		all = append(all, Job{Spec: job.Spec, Curve: job.Curve})
	}
	w.Jobs = all
}

// Shuffle changes the order of the jobs that arrive together.
func (w *Workload) Shuffle(seed uint64) {
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(w.Jobs), func(i, j int) {
		w.Jobs[i], w.Jobs[j] = w.Jobs[j], w.Jobs[i]
	})
}
