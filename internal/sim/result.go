package sim

import (
	"math"
	"slices"
	"time"
)

// Result is what a run came to. All but Latency follows from the workload and the seed.
type Result struct {
	Seed       uint64 `json:"seed"`
	Agents     int    `json:"agents"`
	AgentsUsed int    `json:"agents_used"`
	Jobs       int    `json:"jobs"`
	// These count tasks. Placed ones have ended or are running.
	Placed     int `json:"placed"`
	Ended      int `json:"ended"`
	Running    int `json:"running"`
	Pending    int `json:"pending"`
	NotArrived int `json:"not_arrived"`
	// Preempted counts the times that a task was preempted. It is pending again from then.
	Preempted int `json:"preempted"`
	// CutShort says that more would have happened after End.
	CutShort bool    `json:"cut_short"`
	Start    Seconds `json:"start_seconds"`
	End      Seconds `json:"end_seconds"`
	Makespan Seconds `json:"makespan_seconds"`
	// Wait is how long a placed task was pending, in all.
	Wait      Distribution `json:"wait_seconds"`
	Resources []Resource   `json:"resources"`
	// Usage is nil unless the scenario has usage.
	Usage *Usage `json:"usage,omitempty"`
	// Decisions counts the core's turns that launched something. Latency is the
	// wall time that those took.
	Decisions int           `json:"decisions"`
	Latency   *Distribution `json:"decision_latency_seconds,omitempty"`
	// Waiting explains the largest groups of pending jobs, of PendingJobs in all.
	PendingJobs int       `json:"pending_jobs"`
	Waiting     []Waiting `json:"waiting"`
	Series      []Point   `json:"series"`
	// Queues has those with jobs, each before its children, and JobShares the largest jobs.
	Queues    []Queue     `json:"queues"`
	JobShares []JobShares `json:"job_shares"`
	Notes     []string    `json:"notes"`
}

// Seconds is a time in the run, or a duration.
type Seconds float64

// SecondsOf converts with one rounding, so that 1.1 s is printed as 1.1.
func SecondsOf(d time.Duration) Seconds { return Seconds(float64(d) / float64(time.Second)) }

// Resource is how one resource was used. Amounts are those at the end, and shares
// are of the capacity, from 0 to 1.
type Resource struct {
	Name            string  `json:"name"`
	Capacity        float64 `json:"capacity"`
	Allocated       float64 `json:"allocated"`
	Stranded        float64 `json:"stranded"`
	MeanUtilization float64 `json:"mean_utilization"`
	PeakUtilization float64 `json:"peak_utilization"`
	MeanStranded    float64 `json:"mean_stranded"`
}

// Point has the means from its time until that of the next. The last point has
// the state at the end.
type Point struct {
	Time        Seconds            `json:"time"`
	Running     float64            `json:"running"`
	Pending     float64            `json:"pending"`
	Utilization map[string]float64 `json:"utilization"`
	Stranded    map[string]float64 `json:"stranded"`
}

// Queue is what became of a queue in one partition, its children included.
type Queue struct {
	Name      string  `json:"name"`
	Partition string  `json:"partition"`
	Weight    float64 `json:"weight"`
	Policy    string  `json:"policy"`
	Placed    int     `json:"placed"`
	Pending   int     `json:"pending"`
	Preempted int     `json:"preempted"`
	MeanWait  Seconds `json:"mean_wait_seconds"`
	// These two are over time, and are taken from samples.
	MeanUsage     map[string]float64 `json:"mean_usage"`
	MeanFairShare map[string]float64 `json:"mean_fair_share"`
	// Series is nil for all but the largest queues.
	Series []SharePoint `json:"series,omitempty"`
}

// JobShares is a job's shares over time.
type JobShares struct {
	Name   string       `json:"name"`
	Series []SharePoint `json:"series"`
}

// SharePoint has the amounts at its time. Of changes that are close together, only the last has one.
type SharePoint struct {
	Time      Seconds            `json:"time"`
	Demand    map[string]float64 `json:"demand"`
	Usage     map[string]float64 `json:"usage"`
	MinShare  map[string]float64 `json:"min_share"`
	MaxShare  map[string]float64 `json:"max_share"`
	FairShare map[string]float64 `json:"fair_share"`
}

// Waiting is why pending jobs that ask for the same were not placed.
type Waiting struct {
	// Job is the first of Jobs to have arrived, and the reasons are its own.
	Job       string             `json:"job"`
	Jobs      int                `json:"jobs"`
	Pending   int                `json:"pending"`
	Resources map[string]float64 `json:"resources"`
	Reasons   []Reason           `json:"reasons"`
	Nearest   *Miss              `json:"nearest,omitempty"`
}

// Reason is one thing that a job waits for, and how many agents it is true of.
type Reason struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Agents  int    `json:"agents"`
}

// Miss is what one agent lacks.
type Miss struct {
	Hostname string   `json:"hostname"`
	Lacks    []string `json:"lacks"`
}

// Distribution sums up durations. It is all zero if there are none.
type Distribution struct {
	Mean Seconds `json:"mean"`
	P50  Seconds `json:"p50"`
	P90  Seconds `json:"p90"`
	P95  Seconds `json:"p95"`
	P99  Seconds `json:"p99"`
	Max  Seconds `json:"max"`
	// Percentiles has each from the 0th to the 100th, by nearest rank.
	Percentiles [101]Seconds `json:"-"`
}

// distributionOf sorts its argument.
func distributionOf(all []time.Duration) Distribution {
	var d Distribution
	if len(all) == 0 {
		return d
	}
	slices.Sort(all)
	for p := range d.Percentiles {
		rank := (p*len(all) + 99) / 100
		d.Percentiles[p] = SecondsOf(all[max(rank, 1)-1])
	}
	sum := 0.0
	for _, one := range all {
		sum += float64(one)
	}
	d.Mean = SecondsOf(time.Duration(math.Round(sum / float64(len(all)))))
	d.P50, d.P90, d.P95, d.P99, d.Max = d.Percentiles[50], d.Percentiles[90], d.Percentiles[95], d.Percentiles[99], d.Percentiles[100]
	return d
}

// rounded drops the digits that are only noise of arithmetic.
func rounded(n float64) float64 { return math.Round(n*1e6) / 1e6 }
