package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// Why Tender wants a task dead. These are stored and shown.
const (
	stopOperator      = "killed on request"
	stopReplaced      = "replaced by another version"
	stopDrained       = "its agent is drained"
	stopShuffled      = "its agent is overloaded"
	stopScaledDown    = "scaled down"
	stopDeleted       = "job deleted"
	stopDuplicate     = "its instance has another task"
	stopInstanceEnded = "its instance has ended"
	stopCancelled     = "its run is cancelled"
	stopTimeout       = "ran for longer than its timeout"
	stopGang          = "its gang has lost a task"
	stopLaunchTimeout = "did not start in time"
	stopGivenUp       = "came back after it was given up"
)

// A KILL is repeated after a growing delay.
const (
	firstKillRepeat = 5 * time.Second
	lastKillRepeat  = time.Minute
)

// stop has a task killed. It keeps its instance until it has ended. The caller
// settles that instance.
func (c *Core) stop(t *task, why string) {
	if t.Stop == "" {
		t.Stop = why
		c.letLeave(t)
		c.taskChanged(t)
		c.taskEvent("task.stopping", t, "", why)
	}
	if t.Released {
		c.detach(t)
	}
	c.sendKill(t)
}

// letLeave holds back the KILL of a task that has just left discovery, so that
// load balancers can follow.
func (c *Core) letLeave(t *task) {
	if t.job != nil && t.job.service() && t.Healthy() {
		t.killAt = c.now.after(time.Duration(*t.job.active.spec.LeaveDelay))
	}
}

// retire has a task killed, and frees its instance at once.
func (c *Core) retire(t *task, why string) {
	c.release(t)
	c.stop(t, why)
}

// release frees a task's instance. Unless the task is stopped, it may come back for it.
func (c *Core) release(t *task) {
	if !t.Released {
		t.Released = true
		c.taskChanged(t)
		if in := t.instance; in != nil && in.run != nil && t.Stop == "" {
			c.attemptOver(in, t)
		}
	}
	if t.Stop != "" {
		c.detach(t)
	}
}

// detach parts a task from its instance for good.
func (c *Core) detach(t *task) {
	in := t.instance
	if in == nil {
		return
	}
	t.instance = nil
	in.tasks = slices.DeleteFunc(in.tasks, func(other *task) bool { return other == t })
	c.instanceChanged(in) // which must now remember its attempts by itself
	if in.job.service() {
		c.serviceTaskLeft(in, t)
	} else {
		c.attemptOver(in, t)
	}
}

// sendKill sends or repeats a stopped task's KILL if it is time. Mesos forgets a
// KILL for a task that it cannot reach, so that waits for the task's return.
func (c *Core) sendKill(t *task) {
	if !c.subscribed || t.launching || !t.State().Live() {
		return
	}
	if t.job != nil && t.State() == tasks.Killing {
		// Docker signals a task again for each KILL, and many programs take a second SIGTERM as the order to quit at once.
		grace := cmp.Or(t.job.version(t.Version), t.job.active).spec.KillGrace
		t.killAt = max(t.killAt, t.since.after(time.Duration(*grace)).after(firstKillRepeat))
	}
	if t.killAt <= c.now {
		t.kills++
		c.totals.kills++
		t.killAt = c.now.after(backoff(t.kills, firstKillRepeat, lastKillRepeat))
		c.send(&protos.Call{Type: protos.Call_KILL, Kill: &protos.Call_Kill{
			TaskID: protos.TaskID{Value: t.ID}, AgentID: &protos.AgentID{Value: t.AgentID},
		}})
	}
	c.timers.set(&t.alarm, t.killAt, timer{task: t})
}

// review does what a task's state and age call for, and sets its timer.
func (c *Core) review(t *task) {
	if t.removed {
		return
	}
	if t.Stop != "" {
		c.sendKill(t)
	}
	// Silence is not death: no timeout fires on old news.
	in := t.instance
	if in == nil || t.Released || !c.subscribed || !c.confirmed(t) || t.launching {
		return
	}
	switch state := t.State(); {
	case state == tasks.Unreachable:
		if c.due(t, time.Duration(*in.job.active.spec.ReplaceAfter)) && c.mayReplace(t) {
			c.release(t)
			c.settle(in)
		}
	case t.Stop != "":
	case !in.job.service() && t.agent.overdue():
		c.stop(t, stopDrained)
	case !in.job.service() && c.timedOut(t):
		c.stop(t, stopTimeout)
	case in.job.service() && t.Healthy():
		if !t.proven && c.due(t, time.Duration(*in.job.active.spec.Rollout.MinHealthy)) {
			t.proven = true
			t.classify()
			c.settle(in)
		}
	case state == tasks.Launched || state == tasks.Staging || state == tasks.Starting:
		if c.due(t, c.config.LaunchTimeout) {
			c.warn(fmt.Sprintf("task %s is still %s after %s, and is killed", t.ID, state, c.config.LaunchTimeout))
			c.stop(t, stopLaunchTimeout)
			// Batch work must not run twice, so it waits for Mesos's word.
			if in.job.service() {
				c.release(t)
			}
			c.settle(in)
		}
	}
}

// due reports whether t has been in its state for the limit, or else sets its timer.
func (c *Core) due(t *task, limit time.Duration) bool {
	at := t.since.after(limit)
	if at > c.now {
		c.timers.set(&t.alarm, at, timer{task: t})
	}
	return at <= c.now
}
