package scheduler

import (
	"github.com/tender/tender/offers"
	"github.com/tender/tender/tasks"
)

// launch makes a task for an instance, on what it has taken from m.
func (c *Core) launch(in *instance, v *version, m *offers.Merged, match offers.Match) {
	j, a := in.job, c.agents.byNumber[m.Agent.Number]
	seq := c.nextSeq()
	c.totals.launched++
	t := &task{
		Task: tasks.Task{
			ID: tasks.ID{Job: j.name(), Instance: in.number, Epoch: c.config.Epoch, Seq: seq}.String(), Seq: seq,
			Job: j.name(), Version: v.number, Fingerprint: v.fingerprint, Run: in.runNumber(), Instance: in.number, Attempt: in.attempts + 1,
			AgentID: a.id, Hostname: a.hostname, Checked: v.spec.Health != nil, Resources: match.Scalars, Ports: make([]tasks.Port, len(match.Ports)),
			// Room for STARTING and RUNNING.
			History: append(make([]tasks.Step, 0, 3), tasks.Step{State: tasks.Launched, Time: c.wall}),
		},
		job: j, instance: in, agent: a, size: v.request.Scalars, since: c.now, heard: c.reconciler.round, launching: true,
	}
	for i, port := range match.Ports {
		t.Ports[i] = tasks.Port{Name: v.spec.Ports[i].Name, Host: port}
	}
	c.admit(t)
	c.taskChanged(t)
	c.settle(in)
	l := launch{template: c.templateOf(v)}
	if r := in.run; r != nil {
		c.runLaunched(j, r)
		if r.base != l.template {
			r.base, r.template = l.template, l.template.with(r.variables())
		}
		l.template = r.template
	}
	c.storeAgent(a)
	open := c.placer.opened(m)
	if match.Reserved {
		l.reserved = new(match.Resources())
	}
	open.tasks, open.launches = append(open.tasks, t), append(open.launches, l)
}
