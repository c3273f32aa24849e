package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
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

func writeFile(t *testing.T, dir, name, text string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

func TestRolloutExample(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	dev := startDev(t, dir, "-f", example(t, "rollout.yaml"))
	dev.await("shop: healthy, 3 of 3")
	writeFile(t, dir, "green.yaml", strings.Replace(readFile(t, example(t, "rollout.yaml")), "COLOUR: blue", "COLOUR: green", 1))
	greens := func(want int) {
		t.Helper()
		if logs := dev.tender("logs", "shop"); strings.Count(logs, "green") != want {
			t.Fatalf("want %d green instances:\n%s", want, logs)
		}
	}
	contains(t, outcome(t, 0, dev.cli("apply", "-f", "green.yaml", "--wait")), "tender promote shop")
	greens(1)
	dev.tender("promote", "shop", "--wait")
	greens(3)
}

func TestOnlyATaskThatPassesItsCheckIsDiscovered(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeAgents(t, dir, "cpus:1;mem:256")
	dev := startDev(t, dir, "--agents", "agents.yaml")
	dev.apply(`{name: web, command: exec sleep 1000, ports: [{name: http}], rollout: {min_healthy: 100ms}, leave_delay: 1h,
		health: {command: "test -e '%s/well'", interval: 100ms, failures: 1000}}`, dir)
	expect := func(healthy, serving bool) {
		t.Helper()
		dev.awaitText("/v1/tasks", fmt.Sprintf(`"live":true,"healthy":%t,"serving":%t`, healthy, serving))
		all, err := dev.Tasks(t.Context(), client.TaskQuery{})
		check(t, err)
		for _, tool := range []string{"prometheus", "traefik"} {
			if got := dev.get("/v1/discovery/" + tool); strings.Contains(got, fmt.Sprintf(`127.0.0.1:%d"`, all[0].Ports[0].Host)) != serving {
				t.Fatalf("serving is %t, and %s is told %s", serving, tool, got)
			}
		}
	}
	dev.awaitText("/v1/jobs/web", `"blocked":{"code":"unhealthy"`)
	expect(false, false)
	writeFile(t, dir, "well", "")
	expect(true, true)
	check(t, os.Remove(filepath.Join(dir, "well")))
	expect(false, false)
	writeFile(t, dir, "well", "")
	expect(true, true)
	dev.tender("scale", "web", "0")
	expect(true, false)
}

func TestWaitingFollowsAScaleAndEndsAtANewerVersion(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	dev := startDev(t, dir)
	writeFile(t, dir, "slow.yaml", `{name: web, command: exec sleep 1000, rollout: {min_healthy: 5m}}`)
	waiter := start(t, dev.cli("apply", "-f", "slow.yaml", "--wait"))
	waiter.await("deploying version 1")
	dev.tender("scale", "web", "2")
	waiter.await("deploying version 2, 0 of 2")
	dev.apply(`{name: web, command: exec sleep 999}`)
	if waiter.wait() != 1 {
		t.Error("the waiter did not fail")
	}
	contains(t, waiter.output(), "superseded by version 3 (apply by anonymous)")
}

func TestAMaintenanceWindowDrainsItsAgent(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, dir, "agents.yaml", `agents: [{hostname: a, count: 2, resources: "cpus:1;mem:256"}]`)
	dev := startDev(t, dir, "--agents", "agents.yaml")
	master := dev.await(`Master +(\S+)\n`)
	schedule := func(windows string) {
		t.Helper()
		resp, err := http.Post(master+"/api/v1", "application/json",
			bytes.NewBufferString(`{"type":"UPDATE_MAINTENANCE_SCHEDULE","update_maintenance_schedule":{"schedule":{"windows":[`+windows+`]}}}`))
		check(t, err)
		if check(t, resp.Body.Close()); resp.StatusCode != http.StatusOK {
			t.Fatal(resp.Status)
		}
	}
	dev.apply(`{name: web, command: exec sleep 1000, ` + brisk + `}`)
	old := dev.awaitState("web", client.Healthy)[0]

	schedule(fmt.Sprintf(`{"machine_ids":[{"hostname":%q,"ip":"127.0.0.1"}],"unavailability":{"start":{"nanoseconds":%d}}}`,
		old.Hostname, time.Now().Add(5*time.Minute).UnixNano()))
	dev.awaitText("/v1/agents/"+old.AgentID, `"state":"drained"`)
	contains(t, dev.get("/v1/agents/"+old.AgentID), `"maintenance":true`)
	all := dev.awaitState("web", client.Healthy)
	if len(all) != 2 || all[1].AgentID == old.AgentID || all[0].Ended.Before(all[1].Started) {
		t.Errorf("the task was not replaced elsewhere before it stopped: %+v", all)
	}

	// Only an offer tells that the window is off, and offers come only while there is work.
	schedule("")
	dev.apply(`{name: back, kind: batch, command: "true", constraints: [{attribute: hostname, op: is, value: %s}]}`, old.Hostname)
	dev.awaitState("back", client.Succeeded)
	contains(t, dev.get("/v1/agents/"+old.AgentID), `"state":"active"`)
}

func TestAVolumeKeepsItsDataUntilItIsDestroyed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeAgents(t, dir, "cpus:1;mem:256;disk:100")
	writeFile(t, dir, "db.yaml", `{name: db, role: prod, persistent: {path: data, size: 10}, ports: [{name: sql}], `+brisk+`,
		command: 'echo start >> data/log; echo starts: $(grep -c start data/log); exec sleep 1000'}`)
	args := []string{"--agents", "agents.yaml", "--roles", "prod", "-f", "db.yaml"}
	dev := startDev(t, dir, args...)
	starts := func(n int) {
		t.Helper()
		eventually(t, func() error {
			if logs := dev.tender("logs", "db"); logs != fmt.Sprintf("starts: %d\n", n) {
				return fmt.Errorf("want start %d, and the task says %q", n, logs)
			}
			return nil
		})
	}
	first := dev.awaitState("db", client.Healthy)[0]
	starts(1)
	dev.tender("kill", first.ID)
	starts(2)
	dev.awaitState("db", client.Healthy)

	dev.stop(syscall.SIGINT)
	dev = startDev(t, dir, args...)
	port := dev.await(`db: instance 0 has 127.0.0.1:(\d+)\n`)
	// The address is that of a new task, and not of the one that the store remembered.
	live, err := dev.Tasks(t.Context(), client.TaskQuery{Live: true})
	if err != nil || len(live) != 1 || live[0].Attempt != 3 || !live[0].Serving || fmt.Sprint(live[0].Ports[0].Host) != port {
		t.Fatalf("dev named the port %s, and the tasks are %+v, %v", port, live, err)
	}
	starts(3)
	contains(t, outcome(t, 1, dev.cli("volume", "destroy", "db", "0")), "uses that volume")

	dev.tender("delete", "db", "--wait")
	contains(t, strings.Join(strings.Fields(dev.tender("volume", "list")), " "), "db 0 ready 10MiB a1 prod anonymous")
	dev.tender("apply", "-f", "db.yaml", "--wait")
	starts(4)

	dev.tender("scale", "db", "0", "--wait")
	dev.tender("volume", "destroy", "db", "0")
	dev.awaitText("/v1/volumes", `"volumes":[]`)
	dev.tender("scale", "db", "1", "--wait")
	starts(1)
}
