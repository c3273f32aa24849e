package scheduler

import (
	"fmt"
	"math"
	"slices"

	"github.com/tender/tender/offers"
)

// whyWaiting names the limit that holds a lane back, or else what the agents lack.
func (c *Core) whyWaiting(l *lane, why *Why) {
	i := slices.IndexFunc(c.holds, func(h *hold) bool { return h.lane == l })
	if i >= 0 {
		h := c.holds[i]
		message := h.agent.hostname + " is held for it, and starts no other job's task while room becomes free"
		if len(h.victims) > 0 {
			message += fmt.Sprintf(" (%s preempted there)", counted(len(h.victims), "task"))
		}
		why.add("agent_held", message)
	}
	inLine := l.queued.shape != nil
	if inLine && whyLimited(l.queued.shape.key.leaf, l.need(), l.unit(), l.queued.shape.key.running, l.hasPromise(), why) {
		return
	}
	if crowded := l.gang() && c.whyGang(l, why) || c.whyUnplaced(l, why); crowded && inLine && i < 0 {
		c.whyBehind(l, why)
	}
}

// whyLimited reports whether a queue's limit holds back so many tasks that start together,
// and have size in all. The other arguments are those of allowance.
func whyLimited(leaf *node, size offers.Quantities, together int, running, promised bool, why *Why) bool {
	allowed, n := leaf.allowance(size, running, promised)
	if allowed > 0 {
		return false
	}
	who := "a task"
	if together > 1 {
		who = fmt.Sprintf("the gang of %d tasks", together)
	}
	for _, limit := range n.max {
		if has, need := n.taken(limit.Name, promised), size.Get(limit.Name); need > 0 && has+need > limit.Amount {
			message := fmt.Sprintf("queue %s has %s %s, %s needs %s more, and its max is %s", n.queue.Name, has, limit.Name, who, need, limit.Amount)
			if aside := has - n.taken(limit.Name, true); aside > 0 {
				message += fmt.Sprintf("; of what it has, %s is set aside for another job", aside)
			}
			why.add("queue_max", message)
			return true
		}
	}
	why.add("queue_max_running_jobs", fmt.Sprintf("queue %s has %s running, and its max_running_jobs is %d", n.queue.Name, counted(n.running, "job"), *n.queue.MaxRunningJobs))
	return true
}

// whyBehind names the job that is first in line for room, unless that is the lane's.
func (c *Core) whyBehind(l *lane, why *Why) {
	leaf, first := l.queued.shape.key.leaf, l
	for _, r := range c.roles {
		for _, s := range slices.Concat(r.blocked, r.toTry) {
			if s.empty() || s.key.leaf.partition != leaf.partition {
				continue
			}
			other := s.peek()
			isAhead, _, _ := ahead(s.key.leaf, first.queued.shape.key.leaf, other.queued.rank, first.queued.rank, nil)
			if allowed, _ := other.allowance(); isAhead && allowed > 0 {
				first = other
			}
		}
	}
	if first.job == l.job {
		return
	}
	_, theirs, ours := ahead(first.queued.shape.key.leaf, leaf, first.queued.rank, l.queued.rank, nil)
	if theirs == ours {
		why.add("job_ahead", fmt.Sprintf("job %s is ahead of it in queue %s, by priority and the policy %s", first.job.name(), leaf.queue.Name, leaf.queue.Policy))
		return
	}
	why.add("queue_ahead", fmt.Sprintf("queue %s is ahead of %s, with job %s: it has %s, and %[2]s has %[5]s",
		theirs.queue.Name, ours.queue.Name, first.job.name(), theirs.describeLevel(), ours.describeLevel()))
}

func (n *node) describeLevel() string {
	if part := level(n, offers.Quantities(n.allocated)); !math.IsInf(part, 0) {
		return fmt.Sprintf("%.0f%% of its fair share", 100*part)
	}
	return "more than its fair share of 0"
}

// peek is first for readers, which must change nothing.
func (s *shape) peek() *lane {
	if front := s.line[0].value; !front.stale() {
		return front.lane
	}
	var first *lane
	for _, entry := range s.line {
		if !entry.value.stale() && (first == nil || entry.rank.before(first.queued.rank)) {
			first = entry.value.lane
		}
	}
	return first
}
