package scheduler

import (
	"github.com/tender/tender/offers"
	"github.com/tender/tender/tasks"
)

// launch makes the next task of a job, on what it has taken from m.
func (c *Core) launch(j *job, m *offers.Merged, match offers.Match) {
	v, a, in := j.active, c.agents.byNumber[m.Agent.Number], c.takeInstance(j)
	seq := c.nextSeq()
	c.totals.launched++
	t := &task{
		Task: tasks.Task{
			ID: tasks.ID{Job: j.name(), Instance: in.number, Epoch: c.config.Epoch, Seq: seq}.String(), Seq: seq,
			Job: j.name(), Version: v.number, Fingerprint: v.fingerprint, Run: j.run(), Instance: in.number, Attempt: in.attempts + 1,
			AgentID: a.id, Hostname: a.hostname, Resources: match.Scalars, Ports: make([]tasks.Port, len(match.Ports)),
			// Room for STARTING and RUNNING.
			History: append(make([]tasks.Step, 0, 3), tasks.Step{State: tasks.Launched, Time: c.wall}),
		},
		job: j, instance: in, agent: a, size: v.request.Scalars, since: c.now, heard: c.reconciler.round, launching: true,
	}
	for i, port := range match.Ports {
		t.Ports[i] = tasks.Port{Name: v.spec.Ports[i].Name, Host: port}
	}
	c.admit(t)
	c.changed(t)
	c.settle(in)
	if !j.service() {
		c.runLaunched(j)
	}
	if !a.stored {
		a.stored = true
		c.agentChanged(a)
	}
	open := c.placer.open[m]
	if open == nil {
		open = &acceptance{make([]*task, 0, 16), make([]launch, 0, 16)}
		c.placer.open[m] = open
	}
	if v.template == nil {
		v.template = v.newTemplate()
	}
	l := launch{template: v.template}
	if match.Reserved {
		l.reserved = new(match.Resources())
	}
	open.tasks, open.launches = append(open.tasks, t), append(open.launches, l)
}
