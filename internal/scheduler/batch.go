package scheduler

import (
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// The states of a run. These are stored and shown.
const (
	runWaiting   = "waiting"
	runRunning   = "running"
	runSucceeded = "succeeded"
	runFailed    = "failed"
	runCancelled = "cancelled"
)

// What started a run.
const (
	triggerApply  = "apply"
	triggerManual = "manual"
)

func underWay(run *protos.RunRecord) bool { return run != nil && run.Ended == 0 }

// updateBatch follows a new version of a batch job. A run that has started goes
// on with its own version, and the new one waits for it.
func (c *Core) updateBatch(j *job) (run uint64) {
	if next := j.record.NextRun; next != nil {
		j.record.NextRun = nil
		c.endRun(j, next, runCancelled)
		c.dirty.runs = append(c.dirty.runs, jobRun{j, *next})
	}
	if run := j.record.Run; underWay(run) && run.State == runWaiting {
		c.endRun(j, run, runCancelled)
	}
	if !underWay(j.record.Run) {
		c.activate(j, j.newest)
	}
	if j.newest.spec.OnDemand {
		return 0
	}
	return c.addRun(j, triggerApply, j.newest.by).Number
}

func (c *Core) addRun(j *job, trigger, by string) *protos.RunRecord {
	j.record.LastRun++
	run := &protos.RunRecord{
		Job: j.name(), Number: j.record.LastRun, Version: j.newest.number, State: runWaiting, Trigger: trigger, By: by,
		Created: c.stamp(), Instances: uint32(*j.newest.spec.Instances),
	}
	j.record.NextRun = run
	c.runEvent(run, by)
	c.beginNextRun(j)
	return run
}

func (c *Core) beginNextRun(j *job) {
	c.jobChanged(j)
	if underWay(j.record.Run) {
		return
	}
	if j.active != j.newest {
		c.activate(j, j.newest)
	}
	if j.record.NextRun == nil {
		return
	}
	// The last run stays live until now, as a task in doubt may yet complete an instance.
	if last := j.record.Run; last != nil {
		for _, in := range j.instances.sorted() {
			c.dropInstance(in, stopInstanceEnded)
		}
		c.dirty.runs = append(c.dirty.runs, jobRun{j, *last})
	}
	j.record.Run, j.record.NextRun = j.record.NextRun, nil
	c.touch(j)
}

func (c *Core) endRun(j *job, run *protos.RunRecord, state string) {
	run.State, run.Ended = state, c.wall
	c.runEvent(run, "")
	c.jobChanged(j)
	c.touch(j)
}

// runLaunched follows a launch for the job's run.
func (c *Core) runLaunched(j *job) {
	if run := j.record.Run; run.State == runWaiting {
		run.State, run.Started = runRunning, c.wall
		c.runEvent(run, "")
	}
	c.jobChanged(j)
}

// clustersFault reports whether a task ended through no doing of its own.
func clustersFault(t *task) bool {
	last := t.Last()
	return last.State == tasks.Dropped || last.State == tasks.Gone || last.Reason == protos.REASON_AGENT_DRAINING.String()
}

func (c *Core) batchTaskLeft(in *instance, t *task) {
	state := t.State()
	switch {
	case in.dropped || in.failed || state == tasks.Finished:
	case t.Stop == stopLaunchTimeout:
		c.crash(in, t)
	case t.Stop == stopOperator || t.Stop == "" && state.Ended() && !clustersFault(t):
		for _, other := range in.tasks {
			if !other.Released {
				return // that attempt decides
			}
		}
		in.failed, in.last = true, mishapOf(t)
		in.job.record.Run.Failed++
	}
}

// succeed completes the instance of a finished task, even if that had been given up.
func (c *Core) succeed(j *job, t *task) {
	in := j.instances.get(uint64(t.Instance))
	if in == nil || t.Run != j.run() {
		return
	}
	if in.failed {
		j.record.Run.Failed--
	}
	j.record.Run.Succeeded++
	c.dropInstance(in, stopInstanceEnded)
	c.countRun(j)
}

func (c *Core) settleBatch(in *instance) {
	if in.failed {
		c.retireAll(in, stopInstanceEnded)
		c.want(in, false)
		c.countRun(in.job)
		return
	}
	c.want(in, c.keepOne(in, func(*task) bool { return true }) == nil)
}

// countRun ends the run once each instance has its result.
func (c *Core) countRun(j *job) {
	c.jobChanged(j)
	run, state := j.record.Run, runSucceeded
	if run.Failed > 0 {
		state = runFailed
	}
	if run.Succeeded+run.Failed == run.Instances && run.State != state {
		c.endRun(j, run, state)
		c.beginNextRun(j)
	}
}
