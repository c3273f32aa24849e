package localcluster

import (
	"cmp"
	"time"

	"github.com/tender/tender/internal/localcluster/executor"
	"github.com/tender/tender/internal/localcluster/sandbox"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

type task struct {
	id        string
	container string
	claim     *claim
	agent     *agent
	resources offers.Resources
	grace     time.Duration
	run       *run // Nil under NoExec.
	released  bool // It has ended, or its framework has been removed.

	updates []update // Unacknowledged. Only the first has been sent.
	retry   *time.Timer
	told    executor.Report // What the framework was last sent, which is what reconciling repeats.
}

func (m *master) launch(c *claim, a *agent, info *protos.TaskInfo, resources offers.Resources) {
	f := c.framework
	t := &task{
		id: info.TaskID.Value, claim: c, agent: a, resources: resources,
		container: sandbox.NewRun(sandbox.Owner{Agent: a.id, Framework: f.id, Task: info.TaskID.Value}),
		grace:     executor.Grace(info.KillPolicy, executor.DefaultGrace),
		told:      executor.Report{State: protos.TASK_STAGING},
	}
	f.tasks[t.id] = t
	a.tasks.add(t)
	a.used = a.used.Add(resources)
	if m.machine == nil {
		m.report(t, executor.Report{State: protos.TASK_STARTING})
		m.report(t, executor.Report{State: protos.TASK_RUNNING})
		if info.HealthCheck != nil {
			m.report(t, executor.Report{State: protos.TASK_RUNNING, Cause: executor.CheckPassed})
		}
		return
	}
	site := executor.Site{Run: t.container, User: cmp.Or(info.Command.GetUser(), f.info.User), Env: []string{
		"MESOS_FRAMEWORK_ID=" + f.id, "MESOS_EXECUTOR_ID=" + t.id, "MESOS_SLAVE_ID=" + a.id, "MESOS_ALLOCATION_ROLE=" + c.role,
	}}
	t.run = m.machine.start(a, info, site, func(r executor.Report) {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.report(t, r)
	})
}

// release frees the task's resources, which does not wait for any acknowledgement.
func (m *master) release(t *task) {
	if t.released {
		return
	}
	t.released = true
	delete(t.agent.tasks, t)
	t.agent.used = t.agent.used.Sub(t.resources)
	m.giveBack(t.claim, t.agent, t.resources)
}

func (m *master) kill(f *framework, call *protos.Call_Kill) {
	switch t := f.tasks[call.TaskID.Value]; {
	case t == nil:
		m.reconcileTask(f, call.TaskID, call.AgentID)
	case call.AgentID != nil && call.AgentID.Value != t.agent.id:
		m.log.Warn("dropping a kill that names the wrong agent", "framework", f.id, "task", t.id)
	case t.run != nil:
		t.run.executor.Kill(executor.Grace(call.KillPolicy, t.grace))
	default:
		m.report(t, executor.Report{State: protos.TASK_KILLING})
		m.report(t, executor.Report{State: protos.TASK_KILLED, Message: "Command terminated with signal Terminated"})
	}
}

func (m *master) reconcile(f *framework, call *protos.Call_Reconcile) {
	if len(call.Tasks) == 0 {
		for id := range f.tasks {
			m.reconcileTask(f, protos.TaskID{Value: id}, nil)
		}
	}
	for _, asked := range call.Tasks {
		m.reconcileTask(f, asked.TaskID, asked.AgentID)
	}
}

func (m *master) reconcileTask(f *framework, id protos.TaskID, agentID *protos.AgentID) {
	const reason = protos.REASON_RECONCILIATION
	switch t := f.tasks[id.Value]; {
	case t != nil:
		status := masterStatus(id, &protos.AgentID{Value: t.agent.id}, t.told.State, reason, "Reconciliation: Latest task state")
		t.describe(&status, t.told)
		f.sendStatus(status)
	case m.agents[agentID.GetValue()] != nil:
		f.sendStatus(masterStatus(id, agentID, f.orLost(protos.TASK_GONE), reason, "Reconciliation: Task is unknown to the agent"))
	default:
		f.sendStatus(masterStatus(id, agentID, f.orLost(protos.TASK_UNKNOWN), reason, "Reconciliation: Task is unknown"))
	}
}
