package scheduler

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

// partitionAttribute is the attribute that puts an agent into a partition.
const partitionAttribute = "partition"

// partition is agents that are shared apart from all others. Its name is "" for
// those without the attribute.
type partition struct {
	name string
	// capacity is what its active agents have for Tender's roles, less what other frameworks use.
	capacity sum
	agents   int
	// nodes has the queues that have had a job here.
	nodes map[string]*node
	// stale is whether the shares are to be worked out again.
	stale bool
	// ranked is the capacity when all waiting jobs were last ranked.
	ranked offers.Quantities
	// inHand is about what its offers in the pool have left.
	inHand size
	// largest is the most that one agent has of each resource. It is nil when out of date.
	largest offers.Quantities
	// placed is the lane that launched last without a hold, until starving tasks are
	// next looked for, and placedRank the rank that it had.
	placed     *lane
	placedRank rank
}

// node is one queue in one partition.
type node struct {
	queue     *queues.Queue
	parent    *node
	partition *partition
	ledger
	owners map[string]*ledger
	// These are worked out while it has demand. Unlike Quantities they may hold a 0.
	min, max, fair []offers.Quantity
	// promised is what preemption has made room for below it, and what starving lanes save.
	promised sum
	// limited is whether its maximum or max_running_jobs has held work back.
	limited bool
	// reclaims is whether it, or a queue below it, has preempted since it last had nothing pending.
	reclaims bool
	// These are since when it has waited below each share, or never.
	belowMin, belowFair moment
	turn                turn
}

func (c *Core) partitionNamed(name string) *partition {
	p := c.partitions[name]
	if p == nil {
		p = &partition{name: name, nodes: map[string]*node{}}
		c.partitions[name] = p
	}
	return p
}

func (c *Core) sortedPartitions() []*partition {
	return slices.SortedFunc(maps.Values(c.partitions), func(a, b *partition) int { return strings.Compare(a.name, b.name) })
}

func (p *partition) node(q *queues.Queue) *node {
	n := p.nodes[q.Name]
	if n == nil {
		n = &node{queue: q, partition: p, owners: map[string]*ledger{}, belowMin: never, belowFair: never}
		if q.Parent != nil {
			n.parent = p.node(q.Parent)
		}
		p.nodes[q.Name], p.stale = n, true
	}
	return n
}

// path yields the node and then its ancestors.
func (n *node) path(yield func(*node) bool) {
	for ; n != nil && yield(n); n = n.parent {
		continue
	}
}

// enrol brings the partitions in line with an agent.
func (c *Core) enrol(a *agent) {
	name, _ := a.attribute(partitionAttribute)
	p, usable := c.partitionNamed(name), offers.Quantities(nil)
	whole := a.total
	if !a.others.IsZero() {
		whole = whole.Sub(a.others)
	}
	if a.stock = nil; !whole.IsZero() {
		if a.stock = c.stockOf(whole); a.state == agentActive {
			usable = a.stock.scalars
		}
	}
	if p == a.partition && slices.Equal(usable, a.usable) {
		return
	}
	if old := a.partition; old != p {
		c.moveTasks(a, p)
		if p.largest = nil; old != nil {
			old.largest = nil
			c.reconsider()
		}
	}
	a.partition.count(a.usable, -1)
	a.partition, a.usable = p, usable
	p.count(usable, 1)
}

func (p *partition) count(usable offers.Quantities, d int) {
	if p != nil && len(usable) > 0 {
		p.capacity.add(usable, d)
		p.agents += d
		p.stale, p.largest = true, nil
	}
}

func (p *partition) offered(o *protos.Offer) {
	for i := range o.Resources {
		switch r := &o.Resources[i]; r.Name {
		case "cpus":
			p.inHand.cpus += offers.AmountOf(r.Scalar.GetValue())
		case "mem":
			p.inHand.mem += offers.AmountOf(r.Scalar.GetValue())
		}
	}
}

// forOurRoles leaves out what is reserved for roles that Tender does not have.
func (c *Core) forOurRoles(r offers.Resources) offers.Resources {
	ours := r.For(c.roles[0].name)
	for _, role := range c.roles[1:] {
		ours = ours.Add(r.For(role.name).Sub(ours))
	}
	return ours
}

// largestAgent gives the most that an agent of the partition has of each resource,
// whoever uses it now.
func (c *Core) largestAgent(p *partition) offers.Quantities {
	if p.largest == nil {
		for _, a := range c.agents.byNumber {
			if a != nil && a.partition == p && a.state != agentUnreachable {
				p.largest = p.largest.Add(a.total.Scalars().Sub(p.largest))
			}
		}
	}
	return p.largest
}

// reshare works out the shares where they may have changed.
func (c *Core) reshare() {
	resized := false
	for _, p := range c.partitions { // in any order, as each is by itself
		if p.stale && p.resized() {
			p.ranked, resized = p.capacity.quantities(), true
		}
		if root := p.nodes[queues.Root]; p.stale && root != nil {
			for _, n := range p.nodes {
				n.fair = nil
			}
			if p.divide(p.capacity, []*node{root}) {
				c.reconsider()
			}
		}
		p.stale = false
	}
	if resized {
		c.rerank()
	}
}

// resized reports whether the capacity has changed by more than a hundredth since
// the jobs were ranked, whose dominant shares are parts of it.
func (p *partition) resized() bool {
	return len(p.ranked) != len(p.capacity) || slices.ContainsFunc(p.capacity, func(q offers.Quantity) bool {
		was := p.ranked.Get(q.Name)
		return max(q.Amount-was, was-q.Amount) > was/100
	})
}

// divide shares whole among siblings, and each one's part among its children. It
// reports whether a maximum has changed that was holding work back.
func (p *partition) divide(whole []offers.Quantity, siblings []*node) (loosened bool) {
	siblings = slices.DeleteFunc(siblings, func(n *node) bool { return n == nil || !n.demands() })
	for _, n := range siblings {
		was := n.max
		n.min, n.max = n.queue.Min.Resolve(offers.Quantities(p.capacity)), n.queue.Max.Resolve(offers.Quantities(p.capacity))
		loosened = loosened || n.limited && !slices.Equal(was, n.max)
	}
	claims := make([]queues.Claim, len(siblings))
	for _, q := range whole {
		for i, n := range siblings {
			claims[i] = queues.Claim{Weight: n.queue.Weight, Min: offers.Quantities(n.min).Get(q.Name), Max: limitOf(n.max, q.Name, math.MaxInt64)}
		}
		for i, share := range queues.Divide(q.Amount, claims) {
			siblings[i].fair = append(siblings[i].fair, offers.Quantity{Name: q.Name, Amount: share})
		}
	}
	for _, n := range siblings {
		if children := n.queue.Children; len(children) > 0 {
			nodes := make([]*node, len(children))
			for i, child := range children {
				nodes[i] = p.nodes[child.Name]
			}
			loosened = p.divide(n.fair, nodes) || loosened
		}
	}
	return loosened
}

// limitOf gives the limit of one resource, and at most otherwise.
func limitOf(limits []offers.Quantity, name string, otherwise offers.Amount) offers.Amount {
	if i := slices.IndexFunc(limits, func(q offers.Quantity) bool { return q.Name == name }); i >= 0 {
		return min(limits[i].Amount, otherwise)
	}
	return otherwise
}
