package main

import (
	"context"
	"maps"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
)

func newAgents() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "agents",
		Short: "List agents, with what is allocated of what they have",
		Long: `List agents, with what Tender's tasks reserve of what they have. OFFERS counts
those that Tender holds. Below the table are the agents that are held for one job,
avoided by some or being drained.`,
		Example: `  tender agents
  tender agents -o json`,
		Args:       takes(0, 0),
		SuggestFor: []string{"nodes", "hosts"},
	}, func(ctx context.Context, r remote, _ []string) error {
		if err := r.noteTrouble(ctx); err != nil {
			return err
		}
		agents, err := r.Agents(ctx)
		if err != nil {
			return err
		}
		return r.show(client.AgentList{Agents: agents}, func() {
			if len(agents) == 0 {
				r.note("No agents are known.")
				return
			}
			r.table(agentRows(agents))
			r.restraints(agents)
			for _, agent := range agents {
				if agent.Drain != nil && len(agent.Drain.Left) > 0 {
					r.say("")
					r.drain(agent)
				}
			}
		})
	})
}

// restraints says why an agent that has room may get no task.
func (c console) restraints(agents []client.Agent) {
	gap := sync.OnceFunc(func() { c.say("") })
	for _, agent := range agents {
		if agent.HeldFor != "" {
			gap()
			c.say("%s is held for %s, and starts no other job's task: see 'tender why %[2]s'.", agent.Hostname, agent.HeldFor)
		}
		if len(agent.AvoidedBy) > 0 {
			gap()
			c.say("%s is avoided by %s, whose tasks keep failing there.", agent.Hostname, shorten(strings.Join(agent.AvoidedBy, ", ")))
		}
	}
}

func agentRows(agents []client.Agent) [][]string {
	rows := [][]string{{"HOST", "STATE", "TASKS", "CPUS", "MEM", "DISK", "OTHER", "PORTS", "OFFERS", "ATTRIBUTES", "AGENT"}}
	for _, agent := range agents {
		share := func(name string, total float64) string {
			return amount(name, agent.Allocated[name]) + "/" + amount(name, total)
		}
		row := []string{agent.Hostname, agent.State, strconv.Itoa(agent.Tasks)}
		other := maps.Clone(agent.Total)
		for _, name := range []string{"cpus", "mem", "disk"} {
			row = append(row, share(name, agent.Total[name]))
			delete(other, name)
		}
		attributes := pairs(agent.Attributes, func(_, value string) string { return value })
		rows = append(rows, append(row, pairs(other, share), agent.Ports, strconv.Itoa(agent.HeldOffers), attributes, agent.ID))
	}
	return rows
}
