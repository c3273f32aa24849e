package world

import (
	"slices"
	"strconv"
	"time"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

func (w *World) handle(call *protos.Call) {
	m := &w.master
	if call.FrameworkID.GetValue() != frameworkID {
		w.violated("invariant 6: a call for framework %q", call.FrameworkID.GetValue())
	}
	switch call.Type {
	case protos.Call_ACCEPT:
		w.accept(call.Accept)
	case protos.Call_DECLINE:
		for _, id := range call.Decline.OfferIDs {
			if o := m.offers[id.Value]; o != nil {
				w.takeBack(o)
				w.recover(o.agent, o.role, o.resources, refusal(call.Decline.Filters))
			}
		}
	case protos.Call_SUPPRESS:
		for _, role := range call.Suppress.Roles {
			m.suppressed[role] = true
		}
	case protos.Call_REVIVE:
		for _, role := range call.Revive.Roles {
			delete(m.suppressed, role)
			for _, a := range m.agents {
				a.filters = slices.DeleteFunc(a.filters, func(f filter) bool { return f.role == role })
				a.askAgainAt = 0
				w.allocateSoon(a)
			}
		}
	case protos.Call_ACCEPT_INVERSE_OFFERS:
		w.answerInverseOffers(call.AcceptInverseOffers.InverseOfferIDs, call.AcceptInverseOffers.Filters)
	case protos.Call_DECLINE_INVERSE_OFFERS:
		w.answerInverseOffers(call.DeclineInverseOffers.InverseOfferIDs, call.DeclineInverseOffers.Filters)
	case protos.Call_ACKNOWLEDGE:
		w.acknowledge(call.Acknowledge)
	case protos.Call_KILL:
		if t := m.tasks[call.Kill.TaskID.Value]; t != nil && t.known {
			w.kill(t)
		} else {
			w.answerFor(call.Kill.TaskID.Value, call.Kill.AgentID)
		}
	case protos.Call_RECONCILE:
		w.reconcile(call.Reconcile.Tasks)
	default:
		w.violated("invariant 6: a call of type %s", call.Type)
	}
}

func refusal(filters *protos.Filters) time.Duration {
	return seconds(filters.GetRefuseSeconds())
}

func mark(set *map[string]bool, key string) {
	if *set == nil {
		*set = map[string]bool{}
	}
	(*set)[key] = true
}

func (w *World) accept(call *protos.Call_Accept) {
	m := &w.master
	var first *offer
	var left offers.Resources
	valid := true
	for _, id := range call.OfferIDs {
		if m.spent[id.Value] {
			w.violated("invariant 3: offer %s is accepted twice", id.Value)
		}
		if w.config.Trouble != nil {
			mark(&m.spent, id.Value)
		}
		o := m.offers[id.Value]
		switch {
		case o == nil:
			valid = false
			continue
		case first == nil:
			first = o
		case o.agent != first.agent || o.role != first.role:
			w.violated("invariant 3: offers %s and %s share an ACCEPT", first.id, o.id)
		}
		w.takeBack(o)
		left = left.Add(o.resources)
	}
	dropped := false
	for _, operation := range call.Operations {
		if valid && operation.Type != protos.Offer_Operation_LAUNCH {
			dropped = !w.convert(first.agent, &operation, &left) || dropped
		}
		for i := range operation.Launch.GetTaskInfos() {
			info := &operation.Launch.TaskInfos[i]
			if !valid {
				w.tell(info.TaskID.Value, &info.AgentID, protos.TASK_DROPPED, protos.REASON_INVALID_OFFERS)
				continue
			}
			resources := offers.FromProto(info.Resources)
			if dropped && !left.Contains(resources) {
				w.tell(info.TaskID.Value, &info.AgentID, protos.TASK_ERROR, protos.REASON_TASK_INVALID)
				continue
			}
			if !left.Contains(resources) || resources.IsZero() || info.AgentID.Value != first.agent.id {
				w.violated("invariant 3: task %s takes %s on %s from %s on %s", info.TaskID.Value, resources, info.AgentID.Value, left, first.agent.id)
			}
			left = left.Sub(resources)
			w.launch(first.agent, info, resources)
		}
	}
	switch {
	case valid:
		w.recover(first.agent, first.role, left, refusal(call.Filters))
	case first != nil:
		w.recover(first.agent, first.role, left, 0)
	}
}

func (w *World) launch(a *agent, info *protos.TaskInfo, resources offers.Resources) {
	m, name := &w.master, info.TaskID.Value
	if m.tasks[name] != nil {
		w.violated("invariant 5: task %s is launched twice", name)
	}
	if m.denied[name] {
		w.violated("invariant 5: a KILL or RECONCILE overtook the ACCEPT of task %s", name)
	}
	id, _ := tasks.ParseID(name)
	t := &task{
		Task:  Task{ID: name, Job: id.Job, Instance: id.Instance, Agent: a.index, Resources: resources, Ports: portsOf(info), Command: info.Command.GetValue(), User: info.Command.GetUser()},
		agent: a, state: protos.TASK_STAGING, reported: protos.TASK_STAGING, known: true, holding: true, lost: a.cutOff, check: info.HealthCheck,
	}
	w.mount(t, info)
	m.tasks[name], a.tasks = t, append(a.tasks, t)
	w.keepBusy(settling)
	if !t.lost {
		w.begin(t)
	}
}

func portsOf(info *protos.TaskInfo) []uint32 {
	var ports []uint32
	for _, v := range info.Command.GetEnvironment().GetVariables() {
		if v.Name == "PORT"+strconv.Itoa(len(ports)) {
			if port, err := strconv.ParseUint(v.GetValue(), 10, 16); err == nil {
				ports = append(ports, uint32(port))
			}
		}
	}
	return ports
}

func (w *World) reconcile(asked []protos.Call_Reconcile_Task) {
	for _, t := range asked {
		w.answerFor(t.TaskID.Value, t.AgentID)
	}
	if len(asked) > 0 {
		return
	}
	for _, a := range w.master.agents {
		for _, t := range a.tasks {
			if t.known {
				w.answerFor(t.ID, nil)
			}
		}
	}
}

func (w *World) answerFor(id string, agentID *protos.AgentID) {
	m := &w.master
	t, a, state := m.tasks[id], m.byID[agentID.GetValue()], protos.TASK_UNKNOWN
	if t == nil {
		mark(&m.denied, id)
	}
	switch {
	case t != nil && t.known:
		w.tellOf(t, t.reported, protos.REASON_RECONCILIATION)
		return
	case a == nil:
	case a.standing == recovering:
		return
	case a.standing == registered:
		state = protos.TASK_GONE
	case a.standing == unreachable:
		state = protos.TASK_UNREACHABLE
	case a.standing == gone:
		state = protos.TASK_GONE_BY_OPERATOR
	}
	w.tell(id, agentID, state, protos.REASON_RECONCILIATION)
}

// tell sends one of the master's own updates, which have no UUID and are sent once.
func (w *World) tell(id string, agentID *protos.AgentID, state protos.TaskState, reason protos.TaskStatus_Reason) {
	w.emitUpdate(w.masterStatus(id, agentID, state, reason))
}

// tellOf is tell for a task that the master knows. It repeats the health of the last update, if that had any.
func (w *World) tellOf(t *task, state protos.TaskState, reason protos.TaskStatus_Reason) {
	status := w.masterStatus(t.ID, &protos.AgentID{Value: t.agent.id}, state, reason)
	status.Healthy = t.reportedHealth
	w.emitUpdate(status)
}

func (w *World) masterStatus(id string, agentID *protos.AgentID, state protos.TaskState, reason protos.TaskStatus_Reason) protos.TaskStatus {
	return protos.TaskStatus{
		TaskID: protos.TaskID{Value: id}, AgentID: agentID, State: state, Source: new(protos.SOURCE_MASTER), Reason: &reason, Timestamp: w.timestamp(),
	}
}

func (w *World) timestamp() *float64 { return new(float64(epoch.Add(w.now).UnixNano()) / 1e9) }

func (w *World) emitUpdate(status protos.TaskStatus) {
	w.emit(&protos.Event{Type: protos.Event_UPDATE, Update: &protos.Event_Update{Status: status}})
}
