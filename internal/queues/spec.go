// Package queues is the tree of queues and its arithmetic: what is valid, fair
// shares and headroom. It does no I/O, and knows nothing of jobs or tasks.
package queues

import (
	"maps"
	"slices"
	"time"

	"github.com/tender/tender/offers"
)

// The queues that always exist.
const (
	Root    = "root"
	Default = "root.default"
)

// Policy is the order in which a queue serves its children, or its jobs.
type Policy string

// The policies.
const (
	DRF  Policy = "drf"  // the lowest dominant share for its weight
	Fair Policy = "fair" // the least memory for its weight
	FIFO Policy = "fifo" // the highest priority, then the oldest
)

// Spec configures one queue. Its JSON is what is stored, so the keys never change.
type Spec struct {
	Name string `json:"name"`
	// Weight is 1 if it is 0, and Policy DRF if it is empty.
	Weight float64 `json:"weight,omitempty"`
	Policy Policy  `json:"policy,omitempty"`
	// Min and Max hold in each partition.
	Min     Limits             `json:"min,omitempty"`
	Max     Limits             `json:"max,omitempty"`
	MaxTask map[string]float64 `json:"max_task,omitempty"`
	// MaxRunningJobs is nil for no limit.
	MaxRunningJobs *int `json:"max_running_jobs,omitempty"`
	// Partitions, besides the default one, are inherited. "*" stands for all,
	// and an empty list that is not nil for none.
	Partitions []string `json:"partitions,omitzero"`
	// Submit is inherited. If no queue up to the root has it, everyone may.
	Submit []string `json:"submit,omitempty"`
	// These are how long the queue waits below its minimum or its fair share before
	// it preempts. They are inherited, and nil up to the root means never.
	PreemptMin  *time.Duration `json:"preempt_min,omitempty"`
	PreemptFair *time.Duration `json:"preempt_fair,omitempty"`
}

// Limit is an amount, or a percentage of the partition.
type Limit struct {
	Value   float64 `json:"value"`
	Percent bool    `json:"percent,omitempty"`
}

// Limits has a limit for some resources.
type Limits map[string]Limit

// Resolve gives the limits as amounts, by name. Unlike Quantities it keeps a 0.
func (l Limits) Resolve(capacity offers.Quantities) []offers.Quantity {
	var amounts []offers.Quantity
	for _, name := range slices.Sorted(maps.Keys(l)) {
		limit := l[name]
		if limit.Percent {
			limit.Value *= capacity.Get(name).Float() / 100
		}
		amounts = append(amounts, offers.Quantity{Name: name, Amount: offers.AmountOf(limit.Value)})
	}
	return amounts
}
