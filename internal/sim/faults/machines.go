package faults

import (
	"maps"
	"slices"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
)

// This file has machines that come back under a new agent ID, and checks what referred to the old one.

// renew takes a machine down, and has it return before the storm is over or at its end.
func (r *run) renew(agent int) {
	w, id := r.world, r.world.AgentID(agent)
	keepsDisk, silent, away := r.rare.IntN(3) > 0, r.rare.IntN(4) == 0, r.rare.IntN(3) == 0
	r.trace("MISHAP new ID (host%d was %s, keeps its disk: %t, silent: %t)", agent, id, keepsDisk, silent)
	r.noteDrain(id)
	if silent {
		w.Partition(agent)
		r.volumes.cutOff[agent] = true
	}
	maintained := w.Window(agent) != nil
	w.Renew(agent, keepsDisk)
	back := w.Now() + time.Second
	if away {
		back += time.Duration(r.rare.Int64N(int64(2 * time.Minute)))
	}
	w.At(min(back, stormLength), func() {
		if maintained {
			w.Maintain(agent, nil)
		}
		w.Heal(agent)
	})
}

// mayRenewSoon aims at an agent that something has just come to refer to.
func (r *run) mayRenewSoon(id string, oneIn int, within time.Duration) {
	if !r.befalls(oneIn) {
		return
	}
	r.world.At(r.world.Now()+time.Duration(r.rare.Int64N(int64(within))), func() {
		if agent := r.agentWithID(id); agent >= 0 && r.storm {
			r.renew(agent)
		}
	})
}

func (r *run) aimRenewal(e records.Event) {
	switch e.Type {
	case "agent.held":
		r.mayRenewSoon(e.AgentID, 8, 2*time.Second)
	case "agent.draining":
		r.mayRenewSoon(e.AgentID, 16, time.Minute)
	case "volume.ready":
		r.mayRenewSoon(e.AgentID, 20, 3*time.Minute)
	}
}

// noteDrain counts the drain of an agent that is about to go.
func (r *run) noteDrain(id string) {
	if drain := r.disk.agents[id].Drain; drain != nil && drain.Maintenance {
		r.saw("an agent gets a new ID in maintenance")
	} else if drain != nil {
		r.saw("a drained agent gets a new ID")
	}
}

// noteFailure follows the master's word that an agent is lost, before the scheduler has it.
func (r *run) noteFailure(id string) {
	w := &r.witness
	if job := w.heldFor[id]; job != "" && r.agentWithID(id) < 0 {
		if shares, _ := r.world.Core().JobShares(job); shares.ReservedTasks > 0 {
			r.saw("a held agent gets a new ID")
			w.bereft[job] = r.world.Now()
		}
		delete(w.heldFor, id)
	}
}

// checkHoldsLetGo checks, a turn later, that no job goes on holding an ID that has gone.
func (r *run) checkHoldsLetGo() {
	w := &r.witness
	for _, job := range slices.Sorted(maps.Keys(w.bereft)) {
		if w.bereft[job] == r.world.Now() {
			continue
		}
		delete(w.bereft, job)
		if shares, _ := r.world.Core().JobShares(job); shares.ReservedTasks > 0 && !slices.Contains(slices.Collect(maps.Values(w.heldFor)), job) {
			r.failed("holds", "job %s still holds an agent that has gone", job)
		}
	}
}

// checkUniqueHost checks a new task against a unique hostname, whatever IDs its machine has had.
func (r *run) checkUniqueHost(t *records.Task) {
	spec := r.disk.spec(t.Job, t.Version)
	// Constraints decide only where a volume is made.
	if spec.Persistent != nil || !slices.Contains(spec.Constraints, jobs.Constraint{Attribute: "hostname", Op: jobs.Unique}) {
		return
	}
	for _, other := range r.disk.tasksOf(t.Job) {
		switch {
		case other.Seq >= t.Seq || other.Hostname != t.Hostname: // a later one may be of a version without the constraint
		case present(other):
			r.failed("constraints", "task %s on %s shares %s with %s on %s", t.ID, t.AgentID, t.Hostname, other.ID, other.AgentID)
		case other.AgentID != t.AgentID:
			r.saw("a unique hostname is used again under a new ID")
		}
	}
}

// nameOf gives a machine's hostname if that must mean its present agent, and otherwise that agent's ID.
func (r *run) nameOf(core *scheduler.Core, agent int) string {
	id, hostname := r.world.AgentID(agent), r.agents[agent].Hostname
	if present, _ := core.Agent(id); present.State != "active" || present.Hostname != hostname {
		return id
	}
	shared := false
	for _, a := range core.Agents("", all) {
		if a.ID == id || a.Hostname != hostname {
			continue
		}
		if shared = true; a.State != "unreachable" || a.Drain != nil && !a.Drain.Maintenance {
			return id
		}
	}
	if shared {
		r.saw("a hostname that two agents have had means the new one")
	}
	return hostname
}

// checkNamed checks the answer to a command that has named an agent.
func (r *run) checkNamed(name, want, got string, err error) {
	if name != want && got != want {
		r.failed("hostnames", "%s means %q (%v), and not %s", name, got, err, want)
	}
}

// checkMachinesSettled checks that nothing is expected of an ID that has gone, nor carried over to the new one.
func (r *run) checkMachinesSettled() {
	core := r.world.Core()
	for _, a := range core.Agents("", all) {
		agent := r.agentWithID(a.ID)
		switch {
		case agent < 0 && r.lists && a.State != "unreachable":
			r.violated(15, "agent %s has gone, and is %s", a.ID, a.State)
		case agent < 0:
		case a.Drain == nil:
			// This changes nothing.
			r.do("undrain "+a.ID, func(core *scheduler.Core, now time.Time) (func(), error) {
				name := r.nameOf(core, agent)
				got, err := core.Undrain(name, "ana", now)
				r.checkNamed(name, a.ID, got, err)
				return func() {}, err
			})
		case !a.Drain.Maintenance && !r.user.drained[a.ID]:
			r.violated(16, "agent %s is drained, which nobody has asked for", a.ID)
		}
	}
}
