package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/client"
)

// brisk are the keys of a service that spare a test the default pauses.
const brisk = `rollout: {min_healthy: 100ms}, leave_delay: 100ms`

func (s *server) get(path string) string {
	s.t.Helper()
	resp, err := http.Get(s.addr + path)
	check(s.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		s.t.Fatalf("%s: %s, %v", path, resp.Status, err)
	}
	return string(body)
}

func (s *server) awaitText(path, want string) {
	s.t.Helper()
	eventually(s.t, func() error {
		if got := s.get(path); !strings.Contains(got, want) {
			return fmt.Errorf("%q is not in %s: %s", want, path, got)
		}
		return nil
	})
}

func TestRolloutExample(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := startClusterIn(t, dir).startServer()
	contains(t, s.exits(0, "apply", "-f", example(t, "rollout.yaml"), "--wait"), "shop: healthy, 3 of 3")
	writeFile(t, dir, "green.yaml", strings.Replace(readFile(t, example(t, "rollout.yaml")), "COLOUR: blue", "COLOUR: green", 1))
	greens := func(want int) {
		t.Helper()
		if logs := s.tender("logs", "shop"); strings.Count(logs, "green") != want {
			t.Fatalf("want %d green instances:\n%s", want, logs)
		}
	}
	contains(t, outcome(t, 0, s.cli("apply", "-f", "green.yaml", "--wait")), "tender promote shop")
	greens(1)
	s.tender("promote", "shop", "--wait")
	greens(3)
}

func TestOnlyATaskThatPassesItsCheckIsDiscovered(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeAgents(t, dir, "cpus:1;mem:256")
	s := startClusterIn(t, dir).startServer()
	s.apply(`{name: web, command: exec sleep 1000, ports: [{name: http}], rollout: {min_healthy: 100ms}, leave_delay: 1h,
		health: {command: "test -e '%s/well'", interval: 100ms, failures: 1000}}`, dir)
	expect := func(healthy, serving bool) {
		t.Helper()
		s.awaitText("/v1/tasks", fmt.Sprintf(`"live":true,"healthy":%t,"serving":%t`, healthy, serving))
		all, err := s.Tasks(t.Context(), client.TaskQuery{})
		check(t, err)
		for _, tool := range []string{"prometheus", "traefik"} {
			if got := s.get("/v1/discovery/" + tool); strings.Contains(got, fmt.Sprintf(`127.0.0.1:%d"`, all[0].Ports[0].Host)) != serving {
				t.Fatalf("serving is %t, and %s is told %s", serving, tool, got)
			}
		}
	}
	s.awaitText("/v1/jobs/web", `"blocked":{"code":"unhealthy"`)
	expect(false, false)
	writeFile(t, dir, "well", "")
	expect(true, true)
	check(t, os.Remove(filepath.Join(dir, "well")))
	expect(false, false)
	writeFile(t, dir, "well", "")
	expect(true, true)
	s.tender("scale", "web", "0")
	expect(true, false)
}

func TestMesosChecksOverHTTPAndTCP(t *testing.T) {
	t.Parallel()
	s := startCluster(t, "cpus:2;mem:1024").startServer()
	const spec = `{name: %s, args: [%q], env: {COLOUR: %s}, ports: [{name: metrics}, {name: http}], ` + brisk + `,
		health: {%s, port: http, interval: 200ms, timeout: 30s, grace: %s}}`
	for name, kind := range map[string]string{"asked": "http: /", "called": "tcp: true"} {
		for _, colour := range []string{"blue", "green"} {
			s.apply(spec, name, built(t, "app"), colour, kind, "1m")
			all := s.awaitState(name, client.Healthy)
			task := all[len(all)-1]
			eventually(t, func() error {
				got, err := download(fmt.Sprint("http://127.0.0.1:", task.Ports[1].Host))
				if err == nil && got != task.ID {
					t.Fatalf("%s answers at the port of %s", got, task.ID)
				}
				return err
			})
		}
	}

	s.apply(spec, "broken", built(t, "app"), "broken", "http: /", "0s")
	s.apply(`{name: deaf, command: exec sleep 1000, ports: [{name: http}], health: {tcp: true, interval: 200ms, grace: 0s}}`)
	for _, name := range []string{"broken", "deaf"} {
		s.awaitOutput("tasks "+name, `TASK_KILLED`)
		s.awaitOutput("why "+name, `health check`)
	}
}

func TestWaitingFollowsAScaleAndEndsAtANewerVersion(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := startClusterIn(t, dir).startServer()
	writeFile(t, dir, "slow.yaml", `{name: web, command: exec sleep 1000, rollout: {min_healthy: 5m}}`)
	waiter := start(t, s.cli("apply", "-f", "slow.yaml", "--wait"))
	waiter.await("deploying version 1")
	s.tender("scale", "web", "2")
	waiter.await("deploying version 2, 0 of 2")
	s.apply(`{name: web, command: exec sleep 999}`)
	if waiter.wait() != 1 {
		t.Error("the waiter did not fail")
	}
	contains(t, waiter.output(), "superseded by version 3 (apply by anonymous)")
}

func TestAMaintenanceWindowDrainsItsAgent(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, dir, "agents.yaml", `agents: [{hostname: a, count: 2, resources: "cpus:1;mem:256"}]`)
	c := startClusterIn(t, dir)
	s := c.startServer()
	schedule := func(windows string) {
		c.operate(`{"type":"UPDATE_MAINTENANCE_SCHEDULE","update_maintenance_schedule":{"schedule":{"windows":[%s]}}}`, windows)
	}
	s.apply(`{name: web, command: exec sleep 1000, ` + brisk + `}`)
	old := s.awaitState("web", client.Healthy)[0]

	schedule(fmt.Sprintf(`{"machine_ids":[{"hostname":%q,"ip":"127.0.0.1"}],"unavailability":{"start":{"nanoseconds":%d}}}`,
		old.Hostname, time.Now().Add(5*time.Minute).UnixNano()))
	s.awaitText("/v1/agents/"+old.AgentID, `"state":"drained"`)
	contains(t, s.get("/v1/agents/"+old.AgentID), `"maintenance":true`)
	all := s.awaitState("web", client.Healthy)
	if len(all) != 2 || all[1].AgentID == old.AgentID || all[0].Ended.Before(all[1].Started) {
		t.Errorf("the task was not replaced elsewhere before it stopped: %+v", all)
	}

	eventually(t, func() error {
		if status := c.operate(`{"type":"GET_MAINTENANCE_STATUS"}`); !strings.Contains(string(status), `"ACCEPT"`) {
			return fmt.Errorf("the inverse offer is not accepted: %s", status)
		}
		return nil
	})

	// Only an offer tells that the window is off, and offers come only while there is work.
	schedule("")
	s.apply(`{name: back, kind: batch, command: "true", constraints: [{attribute: hostname, op: is, value: %s}]}`, old.Hostname)
	s.awaitState("back", client.Succeeded)
	contains(t, s.get("/v1/agents/"+old.AgentID), `"state":"active"`)
}
