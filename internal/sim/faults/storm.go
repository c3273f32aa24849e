package faults

import (
	"fmt"
	"time"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/sim/world"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *run) makeCluster() {
	r.roles = oneOf(r, []string{"*", "prod"}, []string{"prod", "dev"}, []string{"prod"})
	r.shared = r.random.IntN(5) < 2
	r.partitioned = r.shared && r.random.IntN(3) == 0
	agents := 2 + r.random.IntN(4)
	if r.shared && !r.partitioned {
		agents = 1 + r.random.IntN(3)
	}
	if r.Focus == Usage {
		agents = 5
	}
	for i := range agents {
		resources := oneOf(r, "cpus:2;mem:2048;disk:250;ports:[31000-31002]", "cpus:4;mem:1024;disk:1000;ports:[31000-31001,31005-31009]") +
			oneOf(r, "", "", ";gpus:1", ";cpus(prod):1;mem(prod):256;ports(prod):[32000-32001]", ";cpus(other):8")
		hostname, attributes := fmt.Sprint("host", i), oneOf(r, "rack:r1", "rack:r2", "rack:r3")
		if r.partitioned && i > 0 && r.random.IntN(2) == 0 {
			r.partitionOf[hostname], attributes = otherPartition, attributes+";partition:"+otherPartition
		}
		r.agents = append(r.agents, agentfile.Agent{
			Hostname: hostname, Resources: must(offers.Parse(resources)),
			Attributes: must(offers.ParseAttributes(attributes)),
		})
	}
}

// plan sets the times of the storm. They come in bursts, as most faults of a
// scheduler need a second thing to happen while a first is under way.
func (r *run) plan() {
	w := r.world
	w.At(0, r.setSecret)
	if r.shared {
		r.planSharing()
	}
	w.At(0, r.apply)
	w.At(r.upTo(time.Second), r.apply)
	command := r.command
	switch r.Focus {
	case Services:
	case Usage:
		r.planHeat()
		command = r.touchSmall
	default:
		r.planBatch()
		command = r.batchCommand
	}
	if r.heat.config.Interval > 0 {
		r.planPolls()
	}
	for range 10 {
		burst := r.upTo(stormLength - time.Minute)
		for range 1 + r.random.IntN(6) {
			w.At(burst+r.upTo(oneOf(r, 300*time.Millisecond, 2*time.Second, 20*time.Second)), oneOf(r, r.command, command, command, r.mishap, r.mishap))
		}
		if r.befalls(10) {
			w.At(burst+time.Duration(r.rare.Int64N(int64(2*time.Second))), r.killExecutors)
		}
		if r.befalls(20) {
			w.At(burst+time.Duration(r.rare.Int64N(int64(2*time.Second))), func() { r.renew(r.rare.IntN(len(r.agents))) })
		}
	}
	w.At(r.upTo(stormLength), func() { r.backup = r.disk.load() })
	// Some masters do not let Tender list agents.
	if r.lists = r.random.IntN(4) > 0; r.lists {
		var list func()
		list = func() {
			w.ListAgents()
			w.At(w.Now()+3*time.Minute, list)
		}
		w.At(0, list)
	}
}

func (r *run) mishap() {
	w, agent := r.world, r.random.IntN(len(r.agents))
	what := oneOf(r, "crash", "dropped stream", "failover", "partition", "partition", "reboot", "gone", "rescind", "clock", "maintenance")
	r.trace("MISHAP %s (host%d)", what, agent)
	switch what {
	case "crash":
		r.crash("between turns")
	case "dropped stream":
		r.witness.unsubscribed()
		w.DropStream()
	case "failover":
		r.witness.unsubscribed()
		w.FailOver()
	case "partition":
		w.Partition(agent)
		r.volumes.cutOff[agent] = true
		w.At(w.Now()+r.upTo(oneOf(r, time.Minute, 4*time.Minute, 15*time.Minute)), func() { w.Heal(agent) })
	case "reboot":
		w.Reboot(agent)
	case "gone":
		w.MarkGone(agent)
	case "rescind":
		w.Rescind(agent)
	case "clock":
		r.jump(oneOf(r, time.Duration(1), -1) * r.upTo(oneOf(r, time.Minute, 48*time.Hour)))
	case "maintenance":
		r.maintain(agent)
	}
}

func (r *run) jump(d time.Duration) {
	r.trace("  the clock jumps by %s", d)
	clear(r.witness.revived) // the scheduler cannot tell a jump from time that has passed
	r.jumped, r.setBack = r.jumped+max(0, d), r.setBack || d < 0
	r.witness.clockSetBack = r.witness.clockSetBack || d < 0
	r.world.Jump(d)
}

// maintain schedules a window, which most often is called off before the storm is over.
func (r *run) maintain(agent int) {
	wait := r.upTo(oneOf(r, time.Minute, 10*time.Minute, 48*time.Hour))
	window := &protos.Unavailability{
		Start:    protos.TimeInfo{Nanoseconds: r.world.Time().Add(wait).UnixNano()},
		Duration: oneOf(r, nil, &protos.DurationInfo{Nanoseconds: int64(r.upTo(5 * time.Minute))}),
	}
	r.trace("  its window opens in %s, for %v", wait, window.Duration)
	r.world.Maintain(agent, window)
	r.laterInStorm(15*time.Minute, func() {
		r.trace("MISHAP no maintenance (host%d)", agent)
		r.world.Maintain(agent, nil)
	})
}

func (r *run) crash(when string) {
	w := r.world
	if w.Core() == nil {
		return
	}
	r.trace("CRASH %s", when)
	w.Crash()
	r.witness.unsubscribed()
	r.user.unconfirmed = nil
	r.hearsay.lose()
	w.At(w.Now()+r.upTo(oneOf(r, 100*time.Millisecond, 5*time.Second, 2*time.Minute)), r.restart)
}

func (r *run) restart() {
	r.trace("START")
	clear(r.heat.polls)
	if err := r.world.Start(r.disk.load()); err != nil {
		r.violated(1, "the scheduler does not start: %w", err)
		return
	}
	r.checkConfirmed()
	r.checkSteering()
	r.checkTree()
	r.resumeLeaving()
}

// Turn does what Tender's loop does with an output, and may crash at every point of it.
func (r *run) Turn(out scheduler.Output) {
	for _, note := range out.Notes {
		r.trace("  note: %s", note.Text)
	}
	calls := r.sabotage(&out)
	if out.Changes != nil {
		// A failed commit ends the process, so it is the same as this.
		if r.strikes(0.2) {
			r.crash("before the commit")
			return
		}
		r.commit(out.Changes)
	}
	r.confirm()
	r.hearsay.keep()
	if out.Changes != nil {
		r.checkTotals()
	}
	if out.Changes != nil || len(r.heldInPart) > 0 {
		r.checkGangHolds()
	}
	if len(r.witness.bereft) > 0 {
		r.checkHoldsLetGo()
	}
	r.checkNothingDue(out.Wake)
	for _, call := range calls {
		if r.strikes(0.03) {
			r.crash("before a call")
			return
		}
		r.send(call)
	}
	r.checkKeptOffers()
	if (out.Changes != nil || len(calls) > 0) && r.strikes(0.03) {
		r.crash("after the turn")
	}
}

func (r *run) send(call scheduler.Call) {
	r.checkCall(call)
	r.world.Send(call)
}

// Fate loses or delays a call, or answers it with 503.
func (r *run) Fate(call *protos.Call) world.Fate {
	var fate world.Fate
	switch {
	case !r.strikes(2):
		return world.Fate{Delay: r.Lag()}
	case r.random.IntN(2) == 0:
		fate = world.Fate{Lost: true, FailsAfter: r.upTo(oneOf(r, 50*time.Millisecond, 15*time.Second))}
	default:
		fate = world.Fate{Delay: r.upTo(oneOf(r, time.Second, 30*time.Second)), FailsAfter: oneOf(r, 0, r.upTo(2*time.Second))}
	}
	r.trace("  fate of %s: %+v", call.Type, fate)
	return fate
}

// Lag is mostly short, so that things happen in all orders, and sometimes long.
func (r *run) Lag() time.Duration {
	if r.strikes(0.5) {
		return r.upTo(2 * time.Second)
	}
	return r.upTo(50 * time.Millisecond)
}

// Quirk lets every quirk happen during the storm.
func (r *run) Quirk(q world.Quirk) bool {
	switch q {
	case world.ExecutorDies:
		return r.befalls(100)
	case world.ResultLost:
		return r.befalls(20)
	}
	odds := 0.04 + r.severity
	if q == world.TaskSickens || q == world.TaskRecovers {
		odds += 0.2
	}
	return r.storm && r.random.Float64() < odds
}

func (r *run) started(t world.Task) {
	r.checkMount(t)
	r.countProcess(t)
}

// Conduct has bad versions misbehave during the storm.
func (r *run) Conduct(t world.Task) world.Conduct {
	switch {
	case r.storm && t.Command == "doomed":
		// Its delays are skipped, or the storm would be over long before it has lost too many tasks.
		r.world.At(r.world.Now(), func() { r.world.Reboot(t.Agent) })
		r.laterInStorm(5*time.Second, func() { r.jump(5 * time.Minute) })
	case r.storm && t.Command == "sick":
		return world.NeverPasses
	case r.storm && t.Command == "crash":
		return world.Crashes
	case r.storm && t.Command == reckless:
		return world.KillsExecutor
	}
	return world.Works
}
