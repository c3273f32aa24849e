package scheduler

import (
	"maps"
	"slices"
	"strconv"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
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
		open = &acceptance{}
		c.placer.open[m] = open
	}
	open.tasks, open.infos = append(open.tasks, t), append(open.infos, v.taskInfo(t, match))
}

// template is the part of a TaskInfo that all tasks of a version share.
type template struct {
	info    protos.TaskInfo
	command protos.CommandInfo
	env     []protos.Environment_Variable
	// portVariables has, for each port, the names that it goes by.
	portVariables [][]string
}

func variable(name, value string) protos.Environment_Variable {
	return protos.Environment_Variable{Name: name, Value: &value}
}

func (v *version) newTemplate() *template {
	spec := &v.spec
	t := &template{}
	t.info = protos.TaskInfo{Name: spec.Name, KillPolicy: &protos.KillPolicy{GracePeriod: &protos.DurationInfo{Nanoseconds: int64(*spec.KillGrace)}}}
	if len(spec.Labels) > 0 {
		t.info.Labels = &protos.Labels{}
		for _, key := range slices.Sorted(maps.Keys(spec.Labels)) {
			t.info.Labels.Labels = append(t.info.Labels.Labels, protos.Label{Key: key, Value: new(spec.Labels[key])})
		}
	}
	t.command = protos.CommandInfo{Value: &spec.Command}
	if len(spec.Args) > 0 {
		t.command = protos.CommandInfo{Shell: new(false), Value: &spec.Args[0], Arguments: spec.Args}
	}
	if spec.User != "" {
		t.command.User = &spec.User
	}
	for _, f := range spec.Fetch {
		t.command.URIs = append(t.command.URIs, protos.CommandInfo_URI{Value: f.URI, Extract: f.Extract, Executable: &f.Executable, Cache: &f.Cache})
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Env)) {
		t.env = append(t.env, variable(name, spec.Env[name]))
	}
	t.env = append(t.env, variable("TENDER_JOB", spec.Name),
		variable("TENDER_VERSION", strconv.FormatUint(v.number, 10)), variable("TENDER_INSTANCES", strconv.Itoa(*spec.Instances)))
	for i, port := range spec.Ports {
		names := []string{"PORT" + strconv.Itoa(i)}
		if port.Name != "" {
			names = append(names, port.Variable())
		}
		t.portVariables = append(t.portVariables, names)
	}
	return t
}

func (v *version) taskInfo(t *task, match offers.Match) protos.TaskInfo {
	if v.template == nil {
		v.template = v.newTemplate()
	}
	shared := v.template
	env := append(make([]protos.Environment_Variable, 0, len(shared.env)+5+2*len(t.Ports)), shared.env...)
	env = append(env, variable("TENDER_TASK_ID", t.ID), variable("HOST", t.Hostname),
		variable("TENDER_INSTANCE", strconv.Itoa(int(t.Instance))), variable("TENDER_ATTEMPT", strconv.Itoa(int(t.Attempt))))
	if t.Run != 0 {
		env = append(env, variable("TENDER_RUN", strconv.FormatUint(t.Run, 10)))
	}
	for i, port := range t.Ports {
		number := strconv.Itoa(int(port.Host))
		for _, name := range shared.portVariables[i] {
			env = append(env, protos.Environment_Variable{Name: name, Value: &number})
		}
	}
	command, info := shared.command, shared.info
	command.Environment = &protos.Environment{Variables: env}
	info.TaskID.Value, info.AgentID.Value, info.Command = t.ID, t.AgentID, &command
	info.Resources = match.Resources().Proto(v.role.name)
	return info
}
