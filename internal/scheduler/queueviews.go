package scheduler

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/offers"
)

// Shares are the figures of a queue, an owner in a queue, or a job, in one partition.
type Shares struct {
	// Demand is Allocated and Pending together. Reserved is what agents are held for.
	Demand, Allocated, Pending, Reserved offers.Quantities
	// Available is what the maximums and the partition leave. Headroom is the part of that which is within the fair share.
	Available, Headroom           offers.Quantities
	MinShare, MaxShare, FairShare offers.Quantities

	AllocatedTasks, PendingTasks, ReservedTasks, Jobs, RunningJobs int
	// These count tasks since the core's start, which counts those that it loads as allocated.
	AllocatedTotal, ReleasedTotal int
}

// QueueView is one queue in one partition.
type QueueView struct {
	Queue *queues.Queue
	Shares
	// Owners have jobs in the queue or below it.
	Owners []string
}

// PartitionView is one partition.
type PartitionView struct {
	Name     string
	Agents   int
	Capacity offers.Quantities
}

// Partitions gives the default partition, and those that have an agent or a job.
func (c *Core) Partitions() []PartitionView {
	var views []PartitionView
	for _, p := range c.sortedPartitions() {
		if root := p.nodes[queues.Root]; p.name == "" || p.agents > 0 || root != nil && root.jobs > 0 {
			views = append(views, PartitionView{p.name, p.agents, p.capacity.quantities()})
		}
	}
	return views
}

// Queues gives each queue of a partition before its children.
func (c *Core) Queues(partitionName string) []QueueView {
	p := cmp.Or(c.partitions[partitionName], &partition{})
	var views []QueueView
	for q := range c.tree.All {
		n := cmp.Or(p.nodes[q.Name], &node{})
		views = append(views, QueueView{q, c.shares(p, q, &n.ledger, func(*job) bool { return true }), slices.Sorted(maps.Keys(n.owners))})
	}
	return views
}

// OwnerShares gives what one owner has and waits for in a queue. The shares and what is available are the queue's.
func (c *Core) OwnerShares(partitionName string, q *queues.Queue, owner string) Shares {
	p := cmp.Or(c.partitions[partitionName], &partition{})
	own := cmp.Or(cmp.Or(p.nodes[q.Name], &node{}).owners[owner], &ledger{})
	return c.shares(p, q, own, func(j *job) bool { return j.active.spec.Owner == owner })
}

// JobShares gives a job's figures in its partition. The jobs with demand share
// their queue's fair share equally, and each may use the queue's headroom.
func (c *Core) JobShares(name string) (Shares, bool) {
	j := c.jobs[name]
	if j == nil {
		return Shares{}, false
	}
	i := slices.IndexFunc(j.stakes, func(s *stake) bool { return s.partition == j.active.partition && s.leaf != nil })
	if i < 0 {
		return Shares{}, true // until the next Flush
	}
	s := j.stakes[i]
	shares := c.shares(s.partition, s.leaf.queue, &s.posted, func(other *job) bool { return other == j })
	whole := shares.FairShare
	shares.MinShare, shares.FairShare = nil, nil
	for _, q := range whole {
		if s.posted.demands() {
			shares.FairShare = shares.FairShare.Add(offers.Quantities{{Name: q.Name, Amount: q.Amount / offers.Amount(s.leaf.demanding)}})
		}
	}
	return shares, true
}

func (c *Core) shares(p *partition, q *queues.Queue, own *ledger, owns func(*job) bool) Shares {
	capacity := offers.Quantities(p.capacity)
	s := Shares{
		Allocated: own.allocated.quantities(), Pending: own.pending.quantities(),
		AllocatedTasks: own.allocatedTasks, PendingTasks: own.pendingTasks, Jobs: own.jobs, RunningJobs: own.running,
		AllocatedTotal: own.launched, ReleasedTotal: own.released,
	}
	s.Demand = s.Allocated.Add(s.Pending)
	used := func(q *queues.Queue) offers.Quantities {
		return offers.Quantities(cmp.Or(p.nodes[q.Name], &node{}).allocated)
	}
	least := offers.Quantities(q.Min.Resolve(capacity))
	most, available := slices.Clone(capacity), slices.Clone(capacity)
	for above := q; above != nil; above = above.Parent {
		limits := above.Max.Resolve(capacity)
		for i, whole := range capacity {
			limit := limitOf(limits, whole.Name, whole.Amount)
			if _, limited := above.Max[whole.Name]; limited && p.nodes[above.Name] != nil {
				available[i].Amount = min(available[i].Amount, limitOf(limits, whole.Name, math.MaxInt64)-p.nodes[above.Name].taken(whole.Name, false))
			}
			most[i].Amount, available[i].Amount = min(most[i].Amount, limit), min(available[i].Amount, limit-used(above).Get(whole.Name))
		}
	}
	// Adding to nothing drops what is not positive.
	var none offers.Quantities
	s.MinShare, s.MaxShare, s.Available = none.Add(least), none.Add(most), none.Add(available)
	s.FairShare = none.Add(cmp.Or(p.nodes[q.Name], &node{}).fair)
	s.Headroom = queues.Headroom(q.Policy, s.FairShare, used(q), s.Available)
	for _, h := range c.holds {
		if h.lane.queued.shape == nil || h.lane.version.partition != p || !owns(h.lane.job) {
			continue
		}
		for n := range h.lane.queued.shape.key.leaf.path {
			if n.queue == q {
				reserved := sum(s.Reserved)
				reserved.add(h.lane.version.request.Scalars, h.tasks)
				s.Reserved, s.ReservedTasks = offers.Quantities(reserved), s.ReservedTasks+h.tasks
			}
		}
	}
	return s
}
