package scheduler

import (
	"math"
	"slices"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/offers"
)

// turn is a node's part in one pass over a role's offers: those of its children
// or shapes that are still to be tried, best first.
type turn struct {
	children heap[*node]
	shapes   heap[*shape]
	entered  bool
}

func (t *turn) len() int { return len(t.children) + len(t.shapes) }

// placeRole serves the role's shapes in the order of their queues, and gives what is left of the budget.
func (c *Core) placeRole(r *role, budget int) int {
	if r.largest != (size{}) {
		r.unblock()
	}
	for budget > 0 && len(r.toTry) > 0 {
		c.placer.reshaped = false
		for _, root := range beginPass(r) {
			for budget > 0 && root.turn.len() > 0 && !c.placer.reshaped {
				budget -= c.serve(root, budget, false)
			}
			root.endPass(r)
		}
	}
	return budget
}

// beginPass moves the shapes that are to be tried into their queues, and gives the roots of those.
func beginPass(r *role) (roots []*node) {
	// entered has the nodes by their depth, as a node's rank may depend on its children's.
	var entered [queues.MaxDepth + 1][]*node
	for _, s := range slices.DeleteFunc(r.toTry, (*shape).empty) {
		leaf, depth := s.key.leaf, -1
		leaf.turn.shapes.push(s.first().queued.rank, s)
		for range leaf.path {
			depth++
		}
		for n := leaf; n != nil && !n.turn.entered; n, depth = n.parent, depth-1 {
			n.turn.entered, entered[depth] = true, append(entered[depth], n)
		}
	}
	r.toTry = r.toTry[:0]
	for _, nodes := range slices.Backward(entered[1:]) {
		for _, n := range nodes {
			n.parent.turn.children.push(n.rank(n.best()), n)
		}
	}
	return entered[0]
}

// endPass hands the shapes that had no turn back to the role.
func (n *node) endPass(r *role) {
	for _, entry := range n.turn.shapes {
		r.toTry = append(r.toTry, entry.value)
	}
	for _, entry := range n.turn.children {
		entry.value.endPass(r)
	}
	// A large launch takes many passes, which use the same arrays.
	n.turn = turn{children: n.turn.children[:0], shapes: n.turn.shapes[:0]}
}

// best gives the rank of the job whose turn is next below the node.
func (n *node) best() rank {
	for len(n.turn.children) > 0 {
		n = n.turn.children[0].value
	}
	return n.turn.shapes[0].rank
}

// rank places a queue among its siblings. Those below their minimum come first, if
// they wait for any of what it is a minimum of.
func (n *node) rank(best rank) rank { return n.rankWith(offers.Quantities(n.allocated), best) }

func (n *node) rankWith(used offers.Quantities, best rank) rank {
	if slices.ContainsFunc(n.min, func(q offers.Quantity) bool { return q.Amount > 0 && offers.Quantities(n.pending).Get(q.Name) > 0 }) {
		if part := dominantOfMin(used, n.min); part < 1 {
			return rank{math.MinInt32, float32(part), best.age}
		}
	}
	// A policy that gave its room back to the victims would have it preempt them again and again.
	if n.reclaims {
		if part := level(n, used); part < 1 {
			return rank{math.MinInt32 + 1, float32(part), best.age}
		}
	}
	policy := n.parent.queue.Policy
	if policy == queues.FIFO {
		return rank{best.class, 0, best.age}
	}
	return rank{0, float32(policy.Share(used, offers.Quantities(n.partition.capacity)) / n.queue.Weight), best.age}
}

// dominantOfMin is the largest part of a minimum that is used. A minimum of 0 says nothing.
func dominantOfMin(used offers.Quantities, least []offers.Quantity) float64 {
	part := 0.0
	for i, q := range least {
		if q.Amount > 0 {
			part = max(part, queues.Dominant(used, least[i:i+1]))
		}
	}
	return part
}

// serve gives one turn to the best job below a node, and returns how many tasks it launched.
func (c *Core) serve(n *node, budget int, contested bool) int {
	contested = contested || n.turn.len() > 1
	if len(n.turn.children) > 0 {
		child := n.turn.children.pop()
		placed := c.serve(child, budget, contested)
		if child.turn.len() > 0 {
			n.turn.children.push(child.rank(child.best()), child)
		} else {
			child.turn = turn{}
		}
		return placed
	}
	s := n.turn.shapes.pop()
	if s.empty() {
		return 0
	}
	l := s.first()
	r := l.queued.role
	allowed, limiter := l.allowance()
	wanted := min(l.waiting(), budget, allowed)
	if (contested || s.lanes > 1) && !l.gang() && !l.roomForAll() {
		wanted = min(wanted, 1)
	}
	placed, held := 0, l.held > 0
	if wanted > 0 && l.gang() {
		placed = c.placeGang(l)
	} else if wanted > 0 {
		placed = c.placeLane(l, wanted)
	}
	if placed > 0 {
		p := n.partition
		if !held {
			p.placed, p.placedRank = l, l.queued.rank
		}
		p.inHand = size{p.inHand.cpus - s.size.cpus*offers.Amount(placed), p.inHand.mem - s.size.mem*offers.Amount(placed)}
		c.requeue(l.job)
		c.placer.reshaped = l.queued.shape != nil && l.queued.shape != s
	}
	switch {
	case s.empty():
	case placed < wanted || allowed == 0:
		r.blocked = append(r.blocked, s)
	default:
		n.turn.shapes.push(s.first().queued.rank, s)
	}
	if placed == allowed {
		limiter.limited = true
	}
	return placed
}

// roomForAll reports whether all that waits in the lane's partition fits into the offers
// with room to spare. Then no order is unfair, and a job's tasks are placed in one go.
func (l *lane) roomForAll() bool {
	var root *node
	for root = range l.queued.shape.key.leaf.path {
		if len(root.max) > 0 {
			return false // jobs compete for that
		}
	}
	if slices.ContainsFunc(l.version.rules, func(r rule) bool { return !r.relative() }) {
		return false
	}
	if pending, inHand := offers.Quantities(root.pending), root.partition.inHand; pending.Get("cpus") > inHand.cpus/4*3 || pending.Get("mem") > inHand.mem/4*3 {
		return false
	}
	for _, q := range root.pending {
		free := offers.Quantities(root.partition.capacity).Get(q.Name) - offers.Quantities(root.allocated).Get(q.Name)
		if q.Amount > free/4*3 {
			return false
		}
	}
	return true
}

// allowance gives how many more tasks the queues let a waiting lane have, and which of them sets that limit.
func (l *lane) allowance() (int, *node) {
	key := l.queued.shape.key
	allowed, limiter := key.leaf.allowance(l.version.request.Scalars, key.running, l.hasPromise())
	if allowed < l.unit() {
		allowed = 0
	}
	return allowed, limiter
}

// allowance counts what is promised as taken, unless the one who asks has a promise.
func (n *node) allowance(size offers.Quantities, running, promised bool) (tasks int, limiter *node) {
	if full := n.fullOfJobs(); full != nil && !running {
		return 0, full
	}
	tasks = math.MaxInt
	for above := range n.path {
		for _, limit := range above.max {
			if need := size.Get(limit.Name); need > 0 {
				if fit := int(max(0, limit.Amount-above.taken(limit.Name, promised)) / need); fit < tasks {
					tasks, limiter = fit, above
				}
			}
		}
	}
	return tasks, limiter
}

func (n *node) taken(resource string, promised bool) offers.Amount {
	taken := offers.Quantities(n.allocated).Get(resource)
	if !promised {
		taken += offers.Quantities(n.promised).Get(resource)
	}
	return taken
}

// fullOfJobs gives the queue, from this one up, that has reached its max_running_jobs, or nil.
func (n *node) fullOfJobs() *node {
	for above := range n.path {
		if most := above.queue.MaxRunningJobs; most != nil && above.running >= *most {
			return above
		}
	}
	return nil
}

func (n *node) limitsJobs() bool {
	return n != nil && (n.queue.MaxRunningJobs != nil || n.parent.limitsJobs())
}

// ahead reports whether a's turn comes before b's, and gives their queues where
// their ways from the root part. Both must be in one partition. b is taken to be without lessB.
func ahead(a, b *node, rankA, rankB rank, lessB offers.Quantities) (isAhead bool, ofA, ofB *node) {
	pathA, pathB := slices.Collect(a.path), slices.Collect(b.path)
	for i, k := len(pathA)-1, len(pathB)-1; i >= 0 && k >= 0; i, k = i-1, k-1 {
		if pathA[i] != pathB[k] {
			return pathA[i].rank(rankA).before(pathB[k].rankWith(offers.Quantities(pathB[k].allocated).Sub(lessB), rankB)), pathA[i], pathB[k]
		}
	}
	return rankA.before(rankB), a, b
}

// queueAdmits reports whether a job's queues allow one more task that does not wait in a lane.
func (c *Core) queueAdmits(j *job, v *version) bool {
	c.requeue(j)
	s := j.stakeIn(v.partition)
	allowed, limiter := s.leaf.allowance(v.request.Scalars, s.posted.running > 0, false)
	if allowed == 0 {
		limiter.limited = true
	}
	return allowed > 0
}
