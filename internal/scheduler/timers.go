package scheduler

// timers wakes tasks, instances, jobs and agents. A timer is never cancelled: whatever it wakes
// looks at its own state, and most often finds nothing to do.
type timers struct {
	heap[timer]
	// swept is how many the last sweep left.
	swept int
	// ended counts the tasks that have been removed since their timers were last emptied.
	ended int
}

// timer has one of these, or none once its task has been removed.
type timer struct {
	task     *task
	instance *instance
	job      *job
	agent    *agent
}

// timersPerFlush keeps a step short when the timers of a large launch fall due together.
const timersPerFlush = 10_000

// alarm is when the earliest timer of its owner is due, or 0 if it has none.
type alarm moment

// set makes sure that a timer fires no later than at.
func (ts *timers) set(a *alarm, at moment, t timer) {
	if at != never && (*a == 0 || at < moment(*a)) {
		*a = alarm(at)
		ts.push(byTime(at), t)
		if len(ts.heap) > 2*ts.swept+64 {
			ts.sweep()
		}
	}
}

// drop takes note that a task has been removed. Its timer would keep it in memory until
// its launch timeout or the next sweep, by when several times the live tasks may have ended.
func (ts *timers) drop() {
	if ts.ended++; 8*ts.ended < len(ts.heap) {
		return
	}
	ts.ended = 0
	for i := range ts.heap {
		if t := &ts.heap[i].value; t.task != nil && t.task.removed {
			t.task = nil
		}
	}
}

// sweep drops the timers of what is gone. They would keep a deleted job in memory until its rollout's deadline.
func (ts *timers) sweep() {
	all := ts.heap
	ts.heap = all[:0]
	for _, entry := range all {
		if t := entry.value; t != (timer{}) && (t.task == nil || !t.task.removed) && (t.instance == nil || !t.instance.dropped) && (t.job == nil || !t.job.removed) {
			ts.push(entry.rank, t)
		}
	}
	ts.swept = len(ts.heap)
	clear(all[ts.swept:])
}

func (ts *timers) next() moment {
	if len(ts.heap) == 0 {
		return never
	}
	return moment(ts.heap[0].rank.age)
}

func (c *Core) fireTimers() {
	for n := 0; n < timersPerFlush && c.timers.next() <= c.now; n++ {
		due := alarm(c.timers.next())
		switch t := c.timers.pop(); {
		case t.task != nil && t.task.alarm == due:
			t.task.alarm = 0
			c.review(t.task)
		case t.instance != nil && t.instance.alarm == due:
			t.instance.alarm = 0
			c.settle(t.instance)
		case t.job != nil && t.job.alarm == due:
			t.job.alarm = 0
			c.touch(t.job)
		case t.agent != nil && t.agent.alarm == due:
			t.agent.alarm = 0
			c.reviewDrain(t.agent)
			c.reviewMissed(t.agent)
		}
	}
}
