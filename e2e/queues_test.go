package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tender/tender/client"
)

// awaitOutput waits until a command prints a match of every pattern.
func (s *server) awaitOutput(command string, patterns ...string) {
	s.t.Helper()
	eventually(s.t, func() error {
		out := s.tender(strings.Fields(command)...)
		for _, pattern := range patterns {
			if !regexp.MustCompile("(?m)" + pattern).MatchString(out) {
				return fmt.Errorf("tender %s has no %q:\n%s", command, pattern, out)
			}
		}
		return nil
	})
}

func (s *server) metrics() string {
	s.t.Helper()
	resp, err := http.Get(s.addr + "/metrics")
	check(s.t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(s.t, err)
	return string(body)
}

func TestTwoQueuesShareACluster(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:4;mem:4096")
	s := c.startServer()
	s.tender("queues", "apply", "-f", example(t, "queues.yaml"))
	config, began := s.tender("queues", "config"), time.Now()

	// Alone, research takes everything. Its tasks are slow to go, so that the hold can be seen.
	s.apply(`{name: sweep, kind: batch, queue: research, owner: ana, instances: 4, resources: {cpus: 1}, kill_grace: 5m,
		command: "trap 'until [ -e %s/go ]; do sleep 0.05; done; exit 1' TERM; sleep 1000 & echo $$ > %[1]s/pid$TENDER_INSTANCE; wait"}`, c.dir)
	letGo := func() { check(t, os.WriteFile(filepath.Join(c.dir, "go"), nil, 0o600)) }
	defer letGo()
	for i := range 4 {
		awaitPID(t, filepath.Join(c.dir, fmt.Sprint("pid", i)))
	}
	s.awaitOutput("queues", `^├─ root.research .* 4/4 .*\[#{20}\] 100% of its cpus$`)

	s.apply(`{name: web, queue: shop, owner: bo, instances: 2, resources: {cpus: 1}, command: exec sleep 1000, rollout: {min_healthy: 0s}}`)
	s.awaitOutput("why web", `a1 is held for it.*2 tasks preempted`)
	s.awaitOutput("queues", `root.research .* 4/2 .*\[#{10}\+{10}\] 200%`, `^└─ root.shop .* 0/2 .* cpus=2 +cpus=3 +\[-{10}\.{10}\] 0%`)
	if line := `tender_queue_reserved{partition="",queue="root.shop",resource="cpus"} 2`; !strings.Contains(s.metrics(), line) {
		t.Errorf("the metrics lack %s", line)
	}
	letGo()
	s.awaitState("web", client.Healthy)
	s.awaitOutput("status sweep", `^sweep +batch +1 +running +2/4 +2 +0 +0 `, `^Queue: +root.research$`, `^cpus +4 +2 +2 +4 +0$`)
	s.awaitOutput("events", `queues.updated`, `agent.held`)

	// With room to spare, the shop stops at its maximum.
	s.tender("delete", "sweep", "--wait")
	s.tender("scale", "web", "4")
	s.awaitOutput("why web", `queue root.shop has 3 cpus.* its max is 3`)

	accounts := func() []client.Account {
		list, err := s.ResourceSeconds(t.Context(), client.ByQueue, time.Hour)
		check(t, err)
		if len(list.Accounts) != 2 || list.Accounts[0].Name != "root.research" {
			t.Fatalf("accounts: %+v", list.Accounts)
		}
		return list.Accounts
	}
	before, killed := accounts(), time.Now()
	s.stop(syscall.SIGKILL)
	s = c.startServer()
	s.awaitReady()
	away := time.Since(killed).Seconds()
	after := accounts()
	// Research had 4 cpus for at least the 2 s that the shop waited. The shop's tasks ran on without the server.
	if after[0] != before[0] || after[0].CPUSeconds < 8 || after[1].CPUSeconds < before[1].CPUSeconds+2*away ||
		after[0].CPUSeconds+after[1].CPUSeconds > 4*time.Since(began).Seconds() {
		t.Errorf("before the restart %+v, and %.3f s later %+v", before, away, after)
	}
	if again := s.tender("queues", "config"); again != config || !strings.Contains(config, "root.shop") {
		t.Errorf("the queues were %s, and are %s", config, again)
	}
	s.awaitOutput("queues --owner bo", `root.shop +1 +drf +1 +3 +1 +3/3 `)
}

func TestDevAppliesQueuesBeforeJobs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeAgents(t, dir, "cpus:1;mem:256")
	file := "[{name: fits, kind: batch, command: 'true', queue: shop}, {name: large, command: 'true', queue: research, resources: {cpus: 2}}]"
	check(t, os.WriteFile(filepath.Join(dir, "jobs.yaml"), []byte(file), 0o600))
	dev := startDev(t, dir, "--agents", "agents.yaml", "--queues", example(t, "queues.yaml"), "-f", "jobs.yaml", "--no-owner-metrics")
	dev.awaitState("fits", client.Succeeded)
	list, err := dev.Queues(t.Context(), client.QueueQuery{})
	check(t, err)
	if !slices.ContainsFunc(list.Queues, func(q client.Queue) bool { return q.Name == "root.research" && q.Pending["cpus"] == 2 }) {
		t.Errorf("queues: %+v", list.Queues)
	}
	if metrics := dev.metrics(); strings.Contains(metrics, "tender_owner_") || !strings.Contains(metrics, "tender_queue_") {
		t.Errorf("with --no-owner-metrics:\n%s", metrics)
	}
}
