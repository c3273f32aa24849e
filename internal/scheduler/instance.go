package scheduler

import (
	"slices"
	"time"

	"github.com/tender/tender/tasks"
)

// The delay before an instance starts again grows with each crash in a row.
const (
	firstRestartDelay = time.Second
	lastRestartDelay  = 5 * time.Minute
)

// instance is a numbered place for one task, which outlasts its tasks.
type instance struct {
	job *job
	run *run // nil for a service
	// tasks are those that hold the instance, and those in doubt that may come back for it.
	tasks  []*task
	number uint32
	// crashes counts a service's in a row, or a batch instance's failed tasks. setbacks counts those that it has lost otherwise.
	attempts, crashes, setbacks uint32
	notBefore                   moment
	alarm                       alarm
	// last tells of the newest task that went wrong.
	last *mishap

	// lane is where the instance waits for an offer, if it does, and pinned whether
	// it waits for its volume's agent instead.
	lane            *lane
	pinned, delayed bool
	condition       condition
	// inLine says which of its rollout's lines it is in.
	inLine [turnLines]bool
	// failed is for an instance of a batch run, and for good.
	failed                 bool
	stored, dirty, dropped bool
}

type mishap struct{ taskID, message string }

// slot is an instance's place in its job's table.
func slot(run uint64, number uint32) uint64 { return run<<32 | uint64(number) }

func (in *instance) runNumber() uint64 {
	if in.run == nil {
		return 0
	}
	return in.run.Number
}

func (j *job) addInstance(r *run, number uint32) *instance {
	in := &instance{job: j, run: r, number: number}
	j.instances.put(slot(in.runNumber(), number), in)
	j.count++
	return in
}

// settle compares what an instance has with what it should have, and starts or
// stops tasks to match. It may be called at any time.
func (c *Core) settle(in *instance) {
	switch {
	case in.dropped:
	case in.job.service():
		c.settleService(in)
	default:
		c.settleBatch(in)
	}
}

// keepOne leaves one of the holders that match, and retires the others.
func (c *Core) keepOne(in *instance, match func(*task) bool) *task {
	var best *task
	holders := 0
	for _, t := range in.tasks {
		if !t.Released && match(t) {
			if holders++; best == nil || merit(t) > merit(best) {
				best = t
			}
		}
	}
	if holders > 1 {
		// A task that serves does not go for one that is only believed to.
		unsure := in.job.service() && (!c.subscribed || !c.confirmed(best))
		for _, t := range slices.Clone(in.tasks) {
			if t != best && !t.Released && match(t) && (!unsure || !t.Serving()) {
				c.retire(t, stopDuplicate)
			}
		}
	}
	return best
}

// merit ranks the tasks of one instance. Of equals, the older stays.
func merit(t *task) int {
	switch state := t.State(); {
	case t.Stop != "" || state == tasks.Killing:
		return 0
	case state == tasks.Unreachable:
		return 1
	case state != tasks.Running && state != tasks.Cleaning:
		return 2
	case !t.Healthy():
		return meritRunning
	case !t.proven:
		return 4
	}
	return 5
}

const meritRunning = 3

// want says whether the instance needs a task. It starts once its delay is over.
func (c *Core) want(in *instance, wanted bool) {
	j := in.job
	ready, delayed := wanted && in.notBefore <= c.now, wanted && in.notBefore > c.now
	if delayed {
		c.timers.set(&in.alarm, in.notBefore, timer{instance: in})
	}
	var l *lane
	vol := c.volumeOf(in)
	if ready && vol == nil {
		if l = j.laneFor(in.number); j.mover != nil && j.mover.leaves.instance == in && j.mover.leaves.shuffled() {
			l = j.mover
		}
	}
	pinned := ready && vol != nil
	if l == in.lane && pinned == in.pinned && delayed == in.delayed {
		return
	}
	if l != in.lane {
		if in.run != nil {
			in.run.ready += difference(in.lane != nil, l != nil)
		}
		in.lane.leave()
		l.enter(in)
	}
	j.pinned += difference(in.pinned, pinned)
	j.delayed += difference(in.delayed, delayed)
	in.lane, in.pinned, in.delayed = l, pinned, delayed
	// Also that of an instance whose new version has none.
	if vol := c.volumes[volumeKey{j.name(), in.number}]; vol != nil {
		c.awaitOffer(vol)
	}
	c.touch(j)
}

// crash delays the instance's next task.
func (c *Core) crash(in *instance, t *task) {
	in.crashes++
	in.notBefore = c.now.after(in.delay())
	in.last = mishapOf(t)
}

func mishapOf(t *task) *mishap {
	if last := t.Last(); t.Stop == "" {
		return &mishap{t.ID, last.State.String() + ": " + last.Message}
	}
	return &mishap{t.ID, t.Stop}
}

func (c *Core) retireAll(in *instance, why string) {
	for _, t := range slices.Clone(in.tasks) {
		c.retire(t, why)
	}
}

// dropInstance ends an instance, and its tasks with it.
func (c *Core) dropInstance(in *instance, why string) {
	in.dropped = true
	c.retireAll(in, why)
	c.want(in, false)
	c.setCondition(in, condition{})
	in.job.count--
	in.job.lowestGap = min(in.job.lowestGap, in.number)
	in.job.instances.remove(slot(in.runNumber(), in.number))
	c.instanceChanged(in)
}

// takeInstance gives the instance that is next to start. One must be waiting.
func (l *lane) takeInstance() *instance {
	for l.readyCount > 0 {
		in := l.ready[0]
		if l.ready = l.ready[1:]; in.lane == l {
			return in
		}
	}
	return l.job.addFresh()
}

// addFresh makes the lowest instance that is wanted and has not had a task.
func (j *job) addFresh() *instance {
	for _, r := range j.runs {
		if r.fresh() > 0 {
			return j.addFreshOf(r)
		}
	}
	for j.instances.get(uint64(j.lowestGap)) != nil {
		j.lowestGap++
	}
	return j.addInstance(nil, j.lowestGap)
}

func (j *job) addFreshOf(r *run) *instance {
	r.Next++
	return j.addInstance(r, r.Next-1)
}
