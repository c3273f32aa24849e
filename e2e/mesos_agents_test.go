//go:build mesos && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tender/tender/client"
)

// startTwoAgents starts a1 and a2, and a server that looks at them every second.
func startTwoAgents(t *testing.T, masterFlags ...string) (*mesos, *server) {
	t.Helper()
	m := newMesos(t, t.TempDir())
	writeAgents(t, m.dir, "cpus:1;mem:1024;disk:100", "a1", "a2")
	m.startMaster(masterFlags...)
	m.startAgents()
	return m, m.startServer("--usage-interval", "1s", "--roles", "prod")
}

// onFirstAgent starts a service and a batch job on a1. The latter has no retries, and ends once there is a file "go".
func (m *mesos) onFirstAgent(s *server) (web, once client.Task) {
	m.t.Helper()
	s.awaitOutput("agents", `^a2 `)
	s.tender("drain", "a2")
	s.apply(`
- {name: web, replace_after: 2s, command: "echo up; exec sleep 1000", `+brisk+`}
- {name: once, kind: batch, replace_after: 2s, command: "cd '%s'; until [ -e go ]; do sleep 0.1; done"}`, m.dir)
	web = s.awaitState("web", client.Healthy)[0]
	s.awaitOutput("tasks once", `TASK_RUNNING`)
	s.tender("undrain", "a2")
	return web, s.awaitState("once", client.Running)[0]
}

// awaitTasks waits until the job's tasks, oldest first, are such as "a1 TASK_KILLED".
func (s *server) awaitTasks(job string, want ...string) {
	s.t.Helper()
	eventually(s.t, func() error {
		all, err := s.Tasks(s.t.Context(), client.TaskQuery{Job: job})
		check(s.t, err)
		if !slices.EqualFunc(all, want, func(task client.Task, want string) bool { return task.Hostname+" "+task.State == want }) {
			return fmt.Errorf("want %q, and the tasks are %+v", want, all)
		}
		return nil
	})
}

// expectMoved is for a fault that has ended the tasks of onFirstAgent in this state.
func (m *mesos) expectMoved(s *server, state string) {
	m.t.Helper()
	s.awaitTasks("web", "a1 "+state, "a2 TASK_RUNNING")
	s.awaitTasks("once", "a1 "+state, "a2 TASK_RUNNING")
	writeFile(m.t, m.dir, "go", "")
	s.awaitState("once", client.Succeeded)
	s.awaitState("web", client.Healthy)
}

func TestRestartedAgentKeepsItsTasks(t *testing.T) {
	t.Parallel()
	m, s := startTwoAgents(t)
	_, once := m.onFirstAgent(s)
	s.apply(`{name: doomed, command: exec sleep 1000, constraints: [{attribute: hostname, op: is, value: a1}], ` + brisk + `}`)
	s.awaitState("doomed", client.Healthy)
	m.agent["a1"].stop(syscall.SIGKILL)
	s.awaitOutput("agents", `^a1 +inactive `)
	s.tender("scale", "doomed", "0")
	// An executor does not wait for its agent, so this success is lost.
	writeFile(t, m.dir, "go", "")
	eventually(t, func() error {
		for _, p := range m.inSandboxes("a1") {
			if environment, _ := p.Environ(); slices.Contains(environment, "TENDER_TASK_ID="+once.ID) {
				return fmt.Errorf("process %d still runs", p.PID)
			}
		}
		return nil
	})

	m.agent["a1"].start()
	s.awaitOutput("agents", `^a1 +active `)
	if all := s.awaitState("once", client.Succeeded); len(all) != 2 || !strings.HasPrefix(all[0].Reason, "REASON_EXECUTOR_") {
		t.Errorf("the tasks are %+v", all)
	}
	contains(t, s.tender("logs", "--stderr", once.ID), "exited with status 0")
	s.awaitTasks("doomed", "a1 TASK_KILLED")
	s.awaitTasks("web", "a1 TASK_RUNNING")
	s.awaitOutput("logs web", `\Aup\n\z`)
}

func TestRebootedAgentKeepsItsVolumes(t *testing.T) {
	t.Parallel()
	m, s := startTwoAgents(t)
	m.onFirstAgent(s)
	s.tender("drain", "a2")
	s.apply(database)
	s.awaitStarts(1)
	m.agent["a1"].stop(syscall.SIGKILL)
	m.killTasks("a1")
	writeFile(t, m.agentDir("a1"), "work/meta/boot_id", "that of an earlier boot")
	writeFile(t, m.dir, "go", "")

	m.agent["a1"].start()
	s.awaitOutput("tasks db", `(?s)TASK_.*TASK_RUNNING`)
	s.awaitStarts(2)
	s.awaitState("web", client.Healthy)
	s.awaitState("once", client.Succeeded)
}

func TestAgentThatShutsDownLosesItsTasks(t *testing.T) {
	t.Parallel()
	m, s := startTwoAgents(t)
	m.onFirstAgent(s)
	m.agent["a1"].stop(syscall.SIGUSR1)
	m.expectMoved(s, "TASK_LOST")
}

func TestVolumeFollowsItsAgentToANewID(t *testing.T) {
	t.Parallel()
	m, s := startTwoAgents(t)
	s.awaitOutput("agents", `^a2 `)
	s.tender("drain", "a2")
	s.apply(database)
	oldID := s.awaitState("db", client.Healthy)[0].AgentID
	s.awaitStarts(1)
	s.tender("undrain", "a2")

	// A shutdown alone leaves the agent its ID.
	m.agent["a1"].stop(syscall.SIGUSR1)
	s.awaitTasks("db", "a1 TASK_LOST")
	m.agent["a1"].start()
	s.awaitTasks("db", "a1 TASK_LOST", "a1 TASK_RUNNING")
	s.awaitStarts(2)
	if id := s.volumeAgent("db"); id != oldID {
		t.Fatalf("the volume has gone from agent %s to %s", oldID, id)
	}

	m.agent["a1"].stop(syscall.SIGUSR1)
	s.awaitTasks("db", "a1 TASK_LOST", "a1 TASK_LOST")
	check(t, os.Remove(filepath.Join(m.agentDir("a1"), "work/meta/slaves/latest")))
	m.agent["a1"].start()
	newID := m.agent["a1"].await(`given agent ID (\S+)\n`)
	s.awaitTasks("db", "a1 TASK_LOST", "a1 TASK_LOST", "a1 TASK_RUNNING")
	s.awaitStarts(3)
	if id := s.volumeAgent("db"); id != newID || id == oldID {
		t.Fatalf("the volume is on agent %s, and a1 has gone from %s to %s", id, oldID, newID)
	}

	s.tender("delete", "db", "--wait")
	s.tender("volume", "destroy", "db", "0")
	s.awaitText("/v1/volumes", `"volumes":[]`)
	if agents := m.operate(`{"type":"GET_AGENTS"}`); strings.Contains(string(agents), `"reservations"`) {
		t.Errorf("something is still reserved: %s", agents)
	}
}

// volumeAgent returns the ID of the agent that has the job's one volume.
func (s *server) volumeAgent(job string) string {
	s.t.Helper()
	volumes, err := s.Volumes(s.t.Context(), job)
	if err != nil || len(volumes) != 1 {
		s.t.Fatalf("the volumes are %+v, %v", volumes, err)
	}
	return volumes[0].AgentID
}

func TestPartitionedAgentComesBack(t *testing.T) {
	t.Parallel()
	m, s := startTwoAgents(t, "--agent_ping_timeout=2secs", "--max_agent_ping_timeouts=3")
	m.onFirstAgent(s)
	s.apply(`{name: doomed, command: exec sleep 1000, constraints: [{attribute: hostname, op: is, value: a1}], ` + brisk + `}`)
	s.awaitState("doomed", client.Healthy)
	m.agent["a1"].signal(syscall.SIGSTOP)
	s.awaitTasks("web", "a1 TASK_UNREACHABLE", "a2 TASK_RUNNING")
	s.awaitTasks("once", "a1 TASK_UNREACHABLE", "a2 TASK_RUNNING")
	s.awaitState("web", client.Healthy)
	s.tender("scale", "doomed", "0")

	m.agent["a1"].signal(syscall.SIGCONT)
	s.awaitTasks("doomed", "a1 TASK_KILLED")
	for _, job := range []string{"web", "once"} {
		s.awaitOutput("tasks "+job, `TASK_KILLED`, `TASK_RUNNING`)
	}
	s.awaitOutput("agents", `^a1 +active `)
	writeFile(t, m.dir, "go", "")
	s.awaitState("once", client.Succeeded)
	s.awaitState("web", client.Healthy)
}

func TestAgentMarkedGoneIsGivenUp(t *testing.T) {
	t.Parallel()
	m, s := startTwoAgents(t)
	web, _ := m.onFirstAgent(s)
	s.tender("drain", "a2")
	s.apply(database)
	s.awaitStarts(1)
	s.tender("undrain", "a2")
	m.operate(`{"type":"MARK_AGENT_GONE","mark_agent_gone":{"agent_id":{"value":%q}}}`, web.AgentID)
	m.expectMoved(s, "TASK_GONE_BY_OPERATOR")

	s.awaitOutput("why db", `volume`)
	s.tender("volume", "destroy", "--forget", "db", "0")
	s.awaitTasks("db", "a1 TASK_GONE_BY_OPERATOR", "a2 TASK_RUNNING")
	s.awaitStarts(1)
}

func TestMesosDrainsAnAgent(t *testing.T) {
	t.Parallel()
	m, s := startTwoAgents(t)
	web, _ := m.onFirstAgent(s)
	m.operate(`{"type":"DRAIN_AGENT","drain_agent":{"agent_id":{"value":%q}}}`, web.AgentID)
	m.expectMoved(s, "TASK_KILLED")
	s.awaitOutput("agents", `^a1 +inactive `)
	eventually(t, func() error {
		// Mesos refuses this until the ends of all tasks are acknowledged.
		_, err := callOperator(m.operator, fmt.Sprintf(`{"type":"REACTIVATE_AGENT","reactivate_agent":{"agent_id":{"value":%q}}}`, web.AgentID))
		return err
	})
	s.apply(`{name: back, kind: batch, command: "true", constraints: [{attribute: hostname, op: is, value: a1}]}`)
	s.awaitState("back", client.Succeeded)
}

func TestMachineGoesDownForMaintenance(t *testing.T) {
	t.Parallel()
	m, s := startTwoAgents(t)
	m.onFirstAgent(s)
	const machine = `[{"hostname":"a1","ip":"127.0.0.1"}]`
	m.operate(`{"type":"UPDATE_MAINTENANCE_SCHEDULE","update_maintenance_schedule":{"schedule":{"windows":[
		{"machine_ids":%s,"unavailability":{"start":{"nanoseconds":%d}}}]}}}`, machine, time.Now().Add(time.Hour).UnixNano())
	s.awaitTasks("web", "a1 TASK_KILLED", "a2 TASK_RUNNING")
	if status := m.operate(`{"type":"GET_MAINTENANCE_STATUS"}`); strings.Contains(string(status), `"ACCEPT"`) {
		t.Errorf("the inverse offer is accepted while a task runs there: %s", status)
	}

	// The operator does not wait for the batch task.
	m.operate(`{"type":"START_MAINTENANCE","start_maintenance":{"machines":%s}}`, machine)
	s.awaitTasks("once", "a1 TASK_LOST", "a2 TASK_RUNNING")
	m.agent["a1"].wait()
	m.operate(`{"type":"STOP_MAINTENANCE","stop_maintenance":{"machines":%s}}`, machine)
	m.agent["a1"].start()
	s.apply(`{name: back, kind: batch, command: "true", constraints: [{attribute: hostname, op: is, value: a1}]}`)
	s.awaitState("back", client.Succeeded)
	s.awaitOutput("agents", `^a1 +active `)
	s.tender("drain", "a1", "--wait")
}
