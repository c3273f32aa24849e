package scheduler

import "slices"

// Restraint is what keeps an agent's free room from some jobs, or from other frameworks.
type Restraint struct {
	// Offers counts those of the agent that are neither accepted nor declined yet.
	Offers int
	// HeldFor is the job that the agent is held for, or "".
	HeldFor string
	// AvoidedBy has the batch jobs whose tasks keep failing there, by name.
	AvoidedBy []string
}

// Restraints gives those of the agents that have any, by ID. It looks at every job, so it is no part of AgentView.
func (c *Core) Restraints() map[string]Restraint {
	all := map[string]Restraint{}
	for m := range c.pool.All() {
		r := all[m.AgentID]
		r.Offers += len(m.IDs)
		all[m.AgentID] = r
	}
	for _, h := range c.holds {
		r := all[h.agent.id]
		r.HeldFor = h.lane.job.name()
		all[h.agent.id] = r
	}
	for name, j := range c.jobs {
		for a := range j.blames.agents {
			if r := all[a.id]; j.blames.shuns(a) {
				r.AvoidedBy = append(r.AvoidedBy, name)
				all[a.id] = r
			}
		}
	}
	for _, r := range all {
		slices.Sort(r.AvoidedBy)
	}
	return all
}
