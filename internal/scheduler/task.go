package scheduler

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/tasks"
)

// task is a task that has not ended. Unless it is Released, it holds its instance.
type task struct {
	tasks.Task
	job *job // nil once the job is deleted
	// instance is nil once the task is both released and stopped: then nothing is
	// left to do but to see it end.
	instance *instance
	agent    *agent
	stake    *stake
	size     offers.Quantities

	since  moment // of its last move, or of its last return to health
	killAt moment // when a KILL may be sent again
	alarm  alarm
	heard  round // in which Mesos last spoke of it
	kills  uint32
	// counted is what the running totals have of the task.
	counted standing
	// position is its place in its job's list, and phase what the job's census has of it.
	position uint32
	phase    phase
	// launching is set until the task's ACCEPT is known to have arrived, or known
	// never to arrive. Until then no other call may name the task.
	launching bool
	// proven is whether it has been healthy for its service's min_healthy.
	proven         bool
	dirty, removed bool
}

// stray reports whether the store had no live record of the task when Mesos
// spoke of it. Such a task is tracked only in order to kill it.
func (t *task) stray() bool { return t.Job == "" }

// taskList is in order of sequence number. Removed tasks stay until half are.
type taskList struct {
	list    []*task
	removed int
}

func (l *taskList) len() int { return len(l.list) - l.removed }

func (l *taskList) add(t *task) { l.list = append(l.list, t) }

// drop takes note that one of the tasks has been marked as removed.
func (l *taskList) drop() {
	if l.removed++; 2*l.removed > len(l.list) {
		// A new list, as the old one may be being walked.
		l.list, l.removed = slices.AppendSeq(make([]*task, 0, l.len()), l.after(0)), 0
	}
}

func (l *taskList) positionAfter(seq uint64) int {
	first, found := slices.BinarySearchFunc(l.list, seq, func(t *task, seq uint64) int { return cmp.Compare(t.Seq, seq) })
	if found {
		first++
	}
	return first
}

func (l *taskList) after(seq uint64) iter.Seq[*task] {
	return func(yield func(*task) bool) {
		for _, t := range l.list[l.positionAfter(seq):] {
			if !t.removed && !yield(t) {
				return
			}
		}
	}
}

// epochsKept bounds the framework's record. A task of an older epoch that comes
// back is reported as unknown, not killed.
const epochsKept = 200

func (c *Core) nextSeq() uint64 {
	f := &c.framework
	f.LastSeq++
	if n := len(f.Epochs); n == 0 || f.Epochs[n-1].Name != c.config.Epoch {
		kept := slices.Clone(f.Epochs[max(0, n-epochsKept):])
		kept = append(kept, records.Epoch{Name: c.config.Epoch, FirstSeq: f.LastSeq})
		f.Epochs = kept
	}
	c.dirty.framework = true
	return f.LastSeq
}

// launchedHere reports whether this store has ever held the task.
func (c *Core) launchedHere(id tasks.ID) bool {
	end := c.framework.LastSeq + 1
	for _, epoch := range slices.Backward(c.framework.Epochs) {
		if epoch.Name == id.Epoch {
			return epoch.FirstSeq <= id.Seq && id.Seq < end
		}
		end = epoch.FirstSeq
	}
	return false
}

// task finds a task that has not ended, or gives nil.
func (c *Core) task(id string) *task {
	if seq, err := strconv.ParseUint(id[strings.LastIndexByte(id, '-')+1:], 10, 64); err == nil {
		if t := c.tasks.get(seq); t != nil && t.ID == id {
			return t
		}
	}
	return c.strays[id]
}

// admit enters a task into the lists and totals.
func (c *Core) admit(t *task) {
	if t.stray() {
		c.strays[t.ID] = t
	}
	c.tasks.put(t.Seq, t)
	c.taskList.add(t)
	t.agent.tasks.add(t)
	if t.job != nil {
		t.job.addTask(t)
	}
	if t.instance != nil {
		t.instance.tasks = append(t.instance.tasks, t)
		t.instance.attempts = max(t.instance.attempts, t.Attempt)
	}
	if !c.confirmed(t) {
		c.reconciler.unconfirmed++
	}
	c.recount(t)
}

// remove moves a task from the live state to its job's history.
func (c *Core) remove(t *task) {
	if !c.confirmed(t) {
		c.reconciler.unconfirmed--
	}
	t.removed = true
	delete(c.strays, t.ID)
	c.tasks.remove(t.Seq)
	c.taskList.drop()
	c.timers.drop()
	t.agent.tasks.drop()
	c.agents.mayLeave(t.agent)
	if t.job != nil {
		t.job.dropTask()
	}
	c.usage.EndTask(t.ID)
	c.taskChanged(t)
}

// taskChanged follows every change to what is stored of a task.
func (c *Core) taskChanged(t *task) {
	c.recount(t)
	if !t.dirty {
		t.dirty = true
		c.dirty.tasks = append(c.dirty.tasks, t)
	}
}

func (c *Core) move(t *task, step tasks.Step) bool {
	step.Time = cmp.Or(step.Time, c.wall)
	if !t.Move(step) {
		return false
	}
	// To be chosen for replacement, or no longer, is no new start.
	if step.State != tasks.Cleaning && (t.counted.state != tasks.Cleaning || step.State != tasks.Running) {
		t.since, t.proven = c.now, false
	}
	c.taskChanged(t)
	c.taskEvent("task.state", t, "", step.Message)
	return true
}
