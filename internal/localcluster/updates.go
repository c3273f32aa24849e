package localcluster

import (
	"bytes"
	"time"

	"github.com/tender/tender/internal/localcluster/executor"
	"github.com/tender/tender/protos"
)

// An unacknowledged update is sent again at doubling intervals.
const (
	firstRetry = 10 * time.Second
	lastRetry  = 10 * time.Minute
)

// update is a report that the framework must acknowledge.
type update struct {
	executor.Report
	uuid []byte
	time time.Time
}

func (m *master) report(t *task, r executor.Report) {
	f := t.claim.framework
	if t.released || r.State == protos.TASK_KILLING && !hasCapability(f.info, protos.FrameworkInfo_Capability_TASK_KILLING_STATE) {
		return
	}
	if r.Ended() {
		m.release(t)
	}
	if r.State == protos.TASK_DROPPED {
		r.State = f.orLost(r.State)
	}
	t.updates = append(t.updates, update{r, randomUUID(), time.Now()})
	if len(t.updates) == 1 {
		f.waiting.add(t)
		m.forward(t, firstRetry)
	}
}

// forward sends the task's oldest update. For a framework that is away, subscribing does that.
func (m *master) forward(t *task, retryAfter time.Duration) {
	f := t.claim.framework
	stopTimer(&t.retry)
	if f.stream == nil {
		return
	}
	t.told = t.updates[0].Report
	f.sendStatus(t.status(t.updates[0]))
	var timer *time.Timer
	timer = m.after(retryAfter, func() {
		if t.retry == timer {
			m.forward(t, min(2*retryAfter, lastRetry))
		}
	})
	t.retry = timer
}

func (m *master) acknowledge(f *framework, call *protos.Call_Acknowledge) {
	t := f.tasks[call.TaskID.Value]
	if t == nil || t.agent.id != call.AgentID.Value || len(t.updates) == 0 || !bytes.Equal(t.updates[0].uuid, call.UUID) {
		return
	}
	if len(t.updates) > 1 {
		t.updates = t.updates[1:]
		m.forward(t, firstRetry)
		return
	}
	stopTimer(&t.retry)
	t.updates = nil
	delete(f.waiting, t)
	if t.released {
		delete(f.tasks, t.id)
	}
}

var reasons = map[executor.Cause]protos.TaskStatus_Reason{
	executor.CheckPassed:        protos.REASON_TASK_HEALTH_CHECK_STATUS_UPDATED,
	executor.CheckFailed:        protos.REASON_TASK_HEALTH_CHECK_STATUS_UPDATED,
	executor.TimedOut:           protos.REASON_MAX_COMPLETION_TIME_REACHED,
	executor.LaunchFailed:       protos.REASON_CONTAINER_LAUNCH_FAILED,
	executor.KilledDuringLaunch: protos.REASON_TASK_KILLED_DURING_LAUNCH,
	executor.OutOfMemory:        protos.REASON_CONTAINER_LIMITATION_MEMORY,
	executor.ExecutorDied:       protos.REASON_EXECUTOR_TERMINATED,
}

func (t *task) status(u update) protos.TaskStatus {
	status := protos.TaskStatus{
		TaskID: protos.TaskID{Value: t.id}, State: u.State, Source: new(protos.SOURCE_EXECUTOR),
		AgentID: &protos.AgentID{Value: t.agent.id}, ExecutorID: &protos.ExecutorID{Value: t.id},
		Timestamp: new(timestamp(u.time)), UUID: u.uuid,
	}
	if u.Cause >= executor.LaunchFailed {
		status.Source = new(protos.SOURCE_AGENT)
	}
	if reason, ok := reasons[u.Cause]; ok {
		status.Reason = &reason
	}
	if u.Message != "" {
		status.Message = new(u.Message)
	}
	t.describe(&status, u.Report)
	return status
}

// describe adds the health and the container, which reconciling repeats.
func (t *task) describe(status *protos.TaskStatus, r executor.Report) {
	if r.Cause == executor.CheckPassed || r.Cause == executor.CheckFailed || r.Cause == executor.KilledUnhealthy {
		status.Healthy = new(r.Cause == executor.CheckPassed)
	}
	if r.State == protos.TASK_STAGING || r.Cause >= executor.LaunchFailed {
		return
	}
	ip := t.claim.framework.agentsAt.ip
	status.ContainerStatus = &protos.ContainerStatus{
		ContainerID:  &protos.ContainerID{Value: t.container},
		NetworkInfos: []protos.NetworkInfo{{IPAddresses: []protos.NetworkInfo_IPAddress{{IPAddress: &ip}}}},
	}
	if t.run != nil {
		status.ContainerStatus.ExecutorPID = new(uint32(t.run.executor.PID()))
	}
}

// masterStatus has no UUID: it is not acknowledged, and never sent again.
func masterStatus(id protos.TaskID, agent *protos.AgentID, state protos.TaskState, reason protos.TaskStatus_Reason, text string) protos.TaskStatus {
	return protos.TaskStatus{
		TaskID: id, AgentID: agent, State: state, Source: new(protos.SOURCE_MASTER),
		Reason: &reason, Message: &text, Timestamp: new(timestamp(time.Now())),
	}
}

func timestamp(t time.Time) float64 { return float64(t.UnixMicro()) / 1e6 }

func (f *framework) sendStatus(status protos.TaskStatus) {
	f.send(&protos.Event{Type: protos.Event_UPDATE, Update: &protos.Event_Update{Status: status}})
}

// orLost gives a framework that is not PARTITION_AWARE the one state that it knows.
func (f *framework) orLost(state protos.TaskState) protos.TaskState {
	if hasCapability(f.info, protos.FrameworkInfo_Capability_PARTITION_AWARE) {
		return state
	}
	return protos.TASK_LOST
}
