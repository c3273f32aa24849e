package scheduler

import (
	"slices"

	"github.com/tender/tender/offers"
)

// ledger is what a job, or all jobs of a queue or owner, have and wait for in one partition.
type ledger struct {
	// allocated is that of the tasks that are live or still hold their instance.
	allocated, pending           sum
	allocatedTasks, pendingTasks int
	// These count jobs: all, those with demand, and those that count as running.
	jobs, demanding, running int
	// These count tasks since the start of the server.
	launched, released int
}

func (l *ledger) demands() bool { return l.demanding > 0 }

func (l *ledger) add(other *ledger, times int) {
	l.allocated.add(offers.Quantities(other.allocated), times)
	l.pending.add(offers.Quantities(other.pending), times)
	l.allocatedTasks += times * other.allocatedTasks
	l.pendingTasks += times * other.pendingTasks
	l.jobs += times * other.jobs
	l.demanding += times * other.demanding
	l.running += times * other.running
	l.launched += times * other.launched
	l.released += times * other.released
}

func (l *ledger) isZero() bool {
	return len(l.allocated)+len(l.pending) == 0 && l.allocatedTasks|l.pendingTasks|l.jobs|l.demanding|l.running|l.launched|l.released == 0
}

// stake is a job's ledger in one partition. A job has several only while it
// moves between partitions.
type stake struct {
	partition *partition
	// posted is what leaf, its ancestors and their ledgers for owner have of the job.
	posted ledger
	leaf   *node
	owner  string
	// unposted gathers changes, so that a hundred launches climb the tree once.
	unposted ledger
}

func (j *job) stakeIn(p *partition) *stake {
	i := slices.IndexFunc(j.stakes, func(s *stake) bool { return s.partition == p })
	if i < 0 {
		i, j.stakes = len(j.stakes), append(j.stakes, &stake{partition: p})
	}
	return j.stakes[i]
}

// allocate notes that a task has become present (1), or no longer is (-1).
func (c *Core) allocate(t *task, d int) {
	if t.stake == nil {
		name, _ := t.agent.attribute(partitionAttribute)
		t.stake = t.job.stakeIn(c.partitionNamed(name))
	}
	change := &t.stake.unposted
	change.allocated.add(t.size, d)
	change.allocatedTasks += d
	if d > 0 {
		change.launched++
		return
	}
	change.released++
	// Mesos may tell of an end long after it, as when Tender was away.
	if ended := t.Last(); ended.State.Ended() && ended.Time < c.wall-int64(lateNews) {
		c.refund(t)
	}
}

// moveTasks has an agent's tasks count for the partition that it has moved to.
func (c *Core) moveTasks(a *agent, to *partition) {
	for t := range a.tasks.after(0) {
		from := t.stake
		if t.stake = nil; t.job == nil || !t.counted.present {
			continue
		}
		t.stake = t.job.stakeIn(to)
		from.unposted.allocated.add(t.size, -1)
		from.unposted.allocatedTasks--
		t.stake.unposted.allocated.add(t.size, 1)
		t.stake.unposted.allocatedTasks++
		c.touch(t.job)
	}
}

// pendingIn gives what the job waits for in a partition.
func (j *job) pendingIn(p *partition) demand {
	pending := j.pending
	if l := j.fallback; l != nil && l.version.partition != j.active.partition {
		if p == l.version.partition {
			return demand{l.version.request.Scalars, l.waiting()}
		}
		pending.tasks -= l.waiting()
	}
	if p != j.active.partition {
		return demand{}
	}
	return pending
}

// post brings the queues in line with a job.
func (c *Core) post(j *job) {
	v := j.active
	home := j.stakeIn(v.partition)
	if slices.ContainsFunc(j.stakes, func(s *stake) bool { return len(s.unposted.allocated) > 0 || s.movesTo(v) }) {
		c.meter(j)
	}
	for _, s := range j.stakes {
		if s.movesTo(v) {
			j.record.ChargedSince = j.record.ChargedUntil
			s.unposted.add(&s.posted, 1)
			c.withdraw(s)
			s.leaf = nil
		}
		if s.leaf == nil {
			s.leaf, s.owner = s.partition.node(c.tree.Find(v.spec.Queue)), v.spec.Owner
		}
		pending := j.pendingIn(s.partition)
		change, was := &s.unposted, &s.posted
		change.pending = append(change.pending[:0], was.pending...)
		for i := range change.pending {
			change.pending[i].Amount *= -1
		}
		change.pending.add(pending.size, pending.tasks)
		change.pendingTasks = pending.tasks - was.pendingTasks
		tasks := was.allocatedTasks + change.allocatedTasks
		change.jobs = difference(was.jobs > 0, s == home && !j.removed || tasks+pending.tasks > 0)
		change.demanding = difference(was.demanding > 0, tasks+pending.tasks > 0)
		change.running = difference(was.running > 0, tasks > 0 || s == home && j.runStarted())
		if !change.isZero() {
			c.climb(s, change)
			*change = ledger{allocated: change.allocated[:0], pending: change.pending[:0]}
		}
	}
}

func (s *stake) movesTo(v *version) bool {
	return s.leaf != nil && (s.leaf.queue.Name != v.spec.Queue || s.owner != v.spec.Owner)
}

// runStarted reports whether a batch job keeps its place among the running jobs between two tasks.
func (j *job) runStarted() bool {
	return slices.ContainsFunc(j.runs, func(r *run) bool { return r.State == runRunning })
}

// withdraw takes a job out of its queue, which keeps the counters.
func (c *Core) withdraw(s *stake) {
	var change ledger
	change.add(&s.posted, -1)
	c.climb(s, &change)
}

// climb adds a change to a stake, its queue and all above that.
func (c *Core) climb(s *stake, change *ledger) {
	s.posted.add(change, 1)
	s.posted.launched, s.posted.released = 0, 0
	for n := range s.leaf.path {
		demanded := n.demands()
		n.add(change, 1)
		s.partition.stale = s.partition.stale || demanded != n.demands()
		owner := n.owners[s.owner]
		if owner == nil {
			owner = &ledger{}
			n.owners[s.owner] = owner
		}
		if owner.add(change, 1); owner.jobs == 0 {
			delete(n.owners, s.owner)
		}
		if n.limited && (change.allocatedTasks < 0 || change.running < 0) {
			n.limited = false
			c.reconsider()
		}
	}
}

// reconsider has offers made again that were declined for a reason that no longer holds.
func (c *Core) reconsider() {
	c.placer.lookAgain = true
	for _, r := range c.roles {
		r.fresh = true
	}
}
