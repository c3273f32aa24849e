package server

import (
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/offers"
)

// Status says how the framework stands with its master. It leaves Version for
// the program to fill in.
func (f *Framework) Status() (client.Status, error) {
	return read(f, func() (client.Status, error) {
		s := f.core.Status()
		status := client.Status{
			FrameworkID: s.FrameworkID, Master: f.master.Masters(), Roles: slices.Clone(f.config.Roles),
			Subscribed: s.Subscribed, Reconciled: s.Reconciled, Leader: true, Problem: s.Problem, HeldOffers: s.HeldOffers, LastEvent: f.LastEvent(),
			UnknownTasks: convert(s.UnknownTasks, func(t scheduler.UnknownTask) client.UnknownTask {
				return client.UnknownTask{ID: t.ID, AgentID: t.AgentID, State: t.State.String()}
			}),
		}
		if s.Subscribed {
			status.Master = f.subscription.Master()
		}
		return status, nil
	})
}

// Agents returns a page of agents, by ID, each with its newest usage.
func (f *Framework) Agents(after string, limit int) (client.AgentList, error) {
	size, err := pageSize(limit)
	if err != nil {
		return client.AgentList{}, err
	}
	return read(f, func() (client.AgentList, error) {
		page, next := cutPage(f.core.Agents(after, size+1), size, func(agent scheduler.AgentView) string { return agent.ID })
		restraints := f.core.Restraints()
		return client.AgentList{Agents: convert(page, func(v scheduler.AgentView) client.Agent { return f.agentOf(v, restraints[v.ID]) }), Next: next}, nil
	})
}

// Agent returns the agent with that ID.
func (f *Framework) Agent(id string) (client.Agent, error) {
	return read(f, func() (client.Agent, error) { return f.findAgent(id, f.core.Restraints()[id]) })
}

// AgentOutline is Agent without what holds or avoids it, which takes a look at every job and offer.
func (f *Framework) AgentOutline(id string) (client.Agent, error) {
	return read(f, func() (client.Agent, error) { return f.findAgent(id, scheduler.Restraint{}) })
}

func (f *Framework) findAgent(id string, r scheduler.Restraint) (client.Agent, error) {
	agent, ok := f.core.Agent(id)
	if !ok {
		return client.Agent{}, errorf(ErrNotFound, "there is no agent with the ID %.200q", id)
	}
	return f.agentOf(agent, r), nil
}

func (f *Framework) agentOf(v scheduler.AgentView, r scheduler.Restraint) client.Agent {
	agent := client.Agent{
		ID: v.ID, Hostname: v.Hostname, URL: v.URL, State: v.State, Attributes: map[string]string{},
		Total: v.Total.Scalars().Floats(), Allocated: v.Allocated.Floats(), Ports: v.Total.Ports().String(), Tasks: v.Tasks,
		HeldOffers: r.Offers, HeldFor: r.HeldFor, AvoidedBy: r.AvoidedBy,
	}
	if v.Drain != nil {
		agent.Drain = drainOf(v.Drain)
		if v.State == "active" { // that an agent is away matters more
			agent.State = strings.Replace(v.Drain.State, client.Overdue, client.Draining, 1)
		}
	}
	for _, attribute := range v.Attributes {
		agent.Attributes[attribute.Name] = offers.AttributeText(attribute)
	}
	agent.Usage = f.agentUsage(v.ID)
	return agent
}

// Metrics is a snapshot of totals.
type Metrics struct {
	Subscribed bool
	// Pending counts the instances that wait for a task.
	Jobs, Agents, Pending, HeldOffers int
	// Tasks counts the tasks in each state that has not ended, such as TASK_RUNNING.
	Tasks map[string]int
	// Capacity is what all agents have, and Allocated what Tender's tasks reserve.
	Capacity, Allocated client.Amounts

	// The rest start from 0 at Open, and only rise.
	Launched, Kills, OffersReceived, OffersDeclined, Updates uint64
	Subscriptions, FailedCalls, FailedPolls, Commits         uint64
	// CommitTime is that of all Commits together.
	CommitTime time.Duration
}

// Metrics returns the totals.
func (f *Framework) Metrics() (Metrics, error) {
	return read(f, func() (Metrics, error) {
		status, t := f.core.Status(), f.core.Totals()
		m := Metrics{
			Subscribed: status.Subscribed, Jobs: t.Jobs, Agents: t.Agents, Pending: t.Pending, HeldOffers: status.HeldOffers,
			Tasks: map[string]int{}, Capacity: t.Capacity.Floats(), Allocated: t.Allocated.Floats(),
			Launched: t.Launched, Kills: t.Kills, OffersReceived: t.OffersReceived, OffersDeclined: t.OffersDeclined, Updates: t.Updates,
			Subscriptions: f.master.Subscriptions(), FailedCalls: f.master.FailedCalls(), FailedPolls: f.failedPolls.Load(),
			Commits: f.commits, CommitTime: f.commitTime,
		}
		for state, count := range t.Tasks {
			m.Tasks[state.String()] = count
		}
		return m, nil
	})
}
