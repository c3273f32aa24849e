package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

func newDrain() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain AGENT",
		Short: "Move an agent's tasks away, and keep new ones off it",
		Long: `Empty an agent, named by hostname or ID. Services start replacements first and
keep their floor. Batch tasks may finish until the deadline, and are then killed
and run again elsewhere. Draining it again sets a new deadline.`,
		Example: `  tender drain a1 --wait
  tender drain a1 --deadline 10m`,
		Args:              takes(1, 1),
		ValidArgsFunction: inOrder(fromServer(agentNames)),
	}
	deadline := new(jobs.Duration)
	cmd.Flags().TextVar(deadline, "deadline", jobs.Duration(time.Hour), "the `time` that batch tasks may go on")
	wait := addWaitFlags(cmd, "show what is left until the agent is empty")
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		if *deadline < 0 {
			return usagef("--deadline %s is negative: write 0 or more, such as 10m", *deadline)
		}
		agent, err := r.Drain(ctx, args[0], client.DrainRequest{Deadline: deadline})
		if err != nil {
			return err
		}
		if wait.asked() {
			ctx, cancel := wait.limit(ctx)
			defer cancel()
			if agent, err = r.awaitDrained(ctx, agent); err != nil {
				return err
			}
		}
		return r.show(agent, func() { r.drain(agent) })
	})
}

func newUndrain() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:               "undrain AGENT",
		Short:             "Let a drained agent have tasks again",
		Example:           `  tender undrain a1`,
		Args:              takes(1, 1),
		ValidArgsFunction: inOrder(fromServer(agentNames)),
	}, func(ctx context.Context, r remote, args []string) error {
		err := r.Undrain(ctx, args[0])
		if err == nil && !r.json {
			r.say("%s: takes tasks again", args[0])
		}
		return err
	})
}

// awaitDrained tells what each task waits for, whenever that changes.
func (r remote) awaitDrained(ctx context.Context, agent client.Agent) (client.Agent, error) {
	id, name, told := agent.ID, agent.Hostname, map[string]string{}
	err := r.pollPatiently(ctx, func() (done bool, err error) {
		if agent, err = r.Agent(ctx, id); err != nil {
			return false, err
		}
		if agent.Drain == nil {
			return false, fmt.Errorf("%s was undrained meanwhile", name)
		}
		for _, task := range agent.Drain.Left {
			if told[task.ID] != task.Waits {
				told[task.ID] = task.Waits
				r.note("%s: %s left; %s: %s", name, count(agent.Tasks, "task"), task.ID, task.Waits)
			}
		}
		return agent.Drain.State == client.Drained, nil
	})
	return agent, err
}

// drain shows what is left on an agent.
func (c console) drain(agent client.Agent) {
	d := agent.Drain
	switch {
	case d == nil:
		c.say("%s: undrained meanwhile", agent.Hostname)
		return
	case d.State == client.Drained:
		c.say("%s: drained", agent.Hostname)
		return
	}
	c.say("%s: %s, %s left, deadline %s", agent.Hostname, d.State, count(agent.Tasks, "task"), d.Deadline.Local().Format(time.DateTime))
	rows := [][]string{{"TASK", "JOB", "WAITS"}}
	for _, task := range d.Left {
		rows = append(rows, []string{task.ID, task.Job, task.Waits})
	}
	c.table(rows)
}
