package scheduler

import (
	"maps"
	"slices"
	"time"

	"github.com/tender/tender/protos"
)

const (
	// Tasks are asked about in portions, so that neither the master nor the loop stalls on
	// the answers, and no offer waits behind them. The next goes after reconcilePause
	// if half of the last is answered, and else after reconcilePatience.
	reconcilePortion  = 1000
	reconcilePause    = 20 * time.Millisecond
	reconcilePatience = 500 * time.Millisecond
	// The master does not answer for an agent that has yet to return to it.
	firstReconcileRepeat = 2 * time.Second
	lastReconcileRepeat  = time.Minute
	// forgetAfter is how long a task stays in doubt: as long as Mesos, by default,
	// remembers an unreachable agent. If it comes back later, it is killed.
	forgetAfter = 14 * 24 * time.Hour
)

// round numbers the times that Tender has set out to ask about all tasks.
type round uint32

// reconciler asks about each task until Mesos has spoken of it in this round.
type reconciler struct {
	round round
	// first is the first round of this subscription. Tasks not heard of since are unconfirmed.
	first       round
	unconfirmed int
	nextRound   moment

	// Each pass moves the tasks that it asks about from toAsk to asked.
	toAsk, asked []*task
	passes       uint32
	askAt        moment
	// awaited counts the answers that the next portion waits for, and soonest is when it may then go.
	awaited int
	soonest moment
	// implicit is whether the master is still to be asked for all that it knows,
	// which is how tasks without a record are found.
	implicit bool
}

func (c *Core) confirmed(t *task) bool { return t.heard >= c.reconciler.first }

func (c *Core) hear(t *task) {
	if !c.confirmed(t) {
		c.reconciler.unconfirmed--
	}
	r := &c.reconciler
	if t.heard != r.round && r.awaited > 0 {
		if r.awaited--; r.awaited == 0 {
			r.askAt = min(r.askAt, r.soonest)
		}
	}
	t.heard = r.round
}

// distrustTasks begins a subscription, before which anything may have happened.
func (c *Core) distrustTasks() {
	c.beginRound()
	c.subscribedAt = c.now
	c.reconciler.first, c.reconciler.unconfirmed = c.reconciler.round, c.taskList.len()
}

// distrust has one task asked about at once.
func (c *Core) distrust(t *task) {
	r := &c.reconciler
	if c.confirmed(t) {
		r.unconfirmed++
	}
	t.heard = 0
	r.toAsk, r.passes, r.askAt = append(r.toAsk, t), 0, c.now
}

func (c *Core) beginRound() {
	r := &c.reconciler
	maps.DeleteFunc(c.unknown, func(_ string, u unknownTask) bool { return u.heard+1 < r.round })
	r.round++
	r.toAsk, r.asked, r.passes, r.implicit = slices.Clone(c.taskList.list), nil, 0, true
	r.askAt, r.nextRound = c.now, c.now.after(c.config.ReconcileInterval)
}

func (c *Core) reconcile() moment {
	r := &c.reconciler
	// A round that takes longer than the interval still gets to its last task.
	if r.nextRound <= c.now && !r.implicit {
		c.beginRound()
	}
	if r.askAt <= c.now {
		c.askPortion()
	}
	if r.implicit {
		return r.askAt
	}
	return min(r.askAt, r.nextRound)
}

func (c *Core) askPortion() {
	r := &c.reconciler
	if len(r.toAsk) == 0 {
		r.toAsk, r.asked = r.asked, nil
	}
	var ask []protos.Call_Reconcile_Task
	for looked := 0; len(r.toAsk) > 0 && len(ask) < reconcilePortion && looked < 10*reconcilePortion; looked++ {
		t := r.toAsk[0]
		r.toAsk = r.toAsk[1:]
		switch {
		case t.removed || t.heard == r.round || t.launching:
		case t.Released && t.State().InDoubt() && c.confirmed(t) && t.since.after(forgetAfter) <= c.now:
			c.forget(t)
		default:
			r.asked = append(r.asked, t)
			ask = append(ask, protos.Call_Reconcile_Task{TaskID: protos.TaskID{Value: t.ID}, AgentID: &protos.AgentID{Value: t.AgentID}})
		}
	}
	if len(ask) > 0 {
		c.send(&protos.Call{Type: protos.Call_RECONCILE, Reconcile: &protos.Call_Reconcile{Tasks: ask}})
	}
	if len(r.toAsk) > 0 {
		r.awaited, r.soonest = len(ask)/2, c.now.after(reconcilePause)
		if r.askAt = r.soonest; r.awaited > 0 {
			r.askAt = c.now.after(reconcilePatience)
		}
		return
	}
	r.awaited = 0
	if r.implicit {
		r.implicit = false
		c.send(&protos.Call{Type: protos.Call_RECONCILE, Reconcile: &protos.Call_Reconcile{}})
	}
	r.passes++
	r.toAsk, r.askAt = nil, never
	if len(r.asked) > 0 {
		r.askAt = c.now.after(backoff(r.passes, firstReconcileRepeat, lastReconcileRepeat))
	}
}

// forget moves a task to the history in the state of doubt that it has.
func (c *Core) forget(t *task) {
	in := t.instance
	c.remove(t)
	c.detach(t)
	if in != nil {
		c.settle(in)
	}
}
