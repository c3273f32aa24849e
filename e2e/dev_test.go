package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tender/tender/client"
)

func example(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", "examples", name))
	check(t, err)
	return path
}

// TestEveryExampleIsRun fails when an example is added without a test. Those in sim are run by the
// tests of that command, shop by the tutorial's, clock.yaml by the archive's, and hedge has its own.
func TestEveryExampleIsRun(t *testing.T) {
	entries, err := os.ReadDir(example(t, ""))
	check(t, err)
	for _, entry := range entries {
		if !slices.Contains([]string{"hello.yaml", "clock.yaml", "agents.yaml", "pipeline.yaml", "placement.yaml", "queues.yaml", "rollout.yaml", "shop", "sim", "hedge"}, entry.Name()) {
			t.Errorf("no test runs examples/%s", entry.Name())
		}
	}
}

func TestHelloExampleServesStopsAndComesBack(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeAgents(t, dir, "cpus:2;mem:2048")
	// As in a fresh clone, the sandboxes lie inside a Go module.
	check(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module around\n\ngo 1.26\n"), 0o600))
	// With a cold cache, the tasks would take longer to compile this than any condition may.
	warm := program(dir, "go", "build", "net/http")
	warm.Env = append(warm.Env, "GO111MODULE=off")
	if out, err := warm.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", warm, err, out)
	}
	dev := startDev(t, dir, "--agents", "agents.yaml", "-f", example(t, "hello.yaml"))

	addrs := awaitGreetings(t, dev)
	for _, addr := range addrs {
		dev.await("http://" + addr)
	}
	squares := dev.awaitState("squares", client.Succeeded)
	want := "squares.0 | 0 squared is 0\nsquares.1 | 1 squared is 1\nsquares.2 | 2 squared is 4\n"
	if got := dev.tender("logs", "squares"); got != want {
		t.Errorf("logs:\n%swant:\n%s", got, want)
	}

	if status := dev.stop(syscall.SIGINT); status != 0 {
		t.Errorf("Ctrl-C gave exit status %d", status)
	}
	for _, addr := range addrs {
		listener, err := net.Listen("tcp", addr)
		if err != nil {
			t.Fatalf("a task outlived dev: %v", err)
		}
		check(t, listener.Close())
	}
	_, err := os.Stat(filepath.Join(dir, ".tender"))
	check(t, err)

	dev = startDev(t, dir, "--agents", "agents.yaml")
	awaitGreetings(t, dev)
	if again := dev.awaitState("squares", client.Succeeded); len(again) != len(squares) {
		t.Errorf("the batch job had %d tasks, and after a restart %d", len(squares), len(again))
	}
}

// awaitGreetings waits until both instances of hello answer, and returns their addresses.
func awaitGreetings(t *testing.T, dev *server) (addrs []string) {
	t.Helper()
	eventually(t, func() error {
		status, err := dev.Status(t.Context())
		check(t, err)
		live, err := dev.Tasks(t.Context(), client.TaskQuery{Job: "hello", Live: true})
		check(t, err)
		if !status.Reconciled || len(live) != 2 {
			return fmt.Errorf("%d live tasks; status %+v", len(live), status)
		}
		addrs = nil
		for _, task := range live {
			addr := fmt.Sprintf("127.0.0.1:%d", task.Ports[0].Host)
			resp, err := http.Get("http://" + addr)
			if err != nil {
				return err
			}
			body, err := io.ReadAll(resp.Body)
			check(t, resp.Body.Close())
			if want := fmt.Sprintf("Hello from instance %d of hello\n", task.Instance); err != nil || string(body) != want {
				t.Fatalf("%s answered %q, %v; want %q", addr, body, err, want)
			}
			addrs = append(addrs, addr)
		}
		return nil
	})
	return addrs
}

func TestPlacementExample(t *testing.T) {
	t.Parallel()
	dev := startDev(t, t.TempDir(), "--agents", example(t, "agents.yaml"), "-f", example(t, "placement.yaml"))

	var hosts []string
	for _, task := range dev.awaitState("cache", client.Healthy) {
		hosts = append(hosts, task.Hostname)
	}
	if slices.Sort(hosts); !slices.Equal(hosts, []string{"a1", "a2", "b1"}) {
		t.Errorf("cache is on %v, want one task on each agent", hosts)
	}
	billing := dev.awaitState("billing", client.Healthy)[0]
	if port := billing.Ports[0].Host; billing.Hostname != "b1" || port < 31300 || port > 31309 {
		t.Errorf("billing is on %s:%d, which is not reserved for prod", billing.Hostname, port)
	}
	dev.awaitState("audit", client.Idle)
	dev.tender("run", "audit", "--wait")
	if got := dev.tender("logs", "audit"); !strings.HasPrefix(got, "run 1 of the audit, on a") {
		t.Errorf("the audit says %q", got)
	}
	dev.tender("scale", "cache", "4")
	eventually(t, func() error {
		if why := dev.tender("why", "cache"); !strings.Contains(why, "unique") {
			return fmt.Errorf("why does not name the constraint:\n%s", why)
		}
		return nil
	})
}

func TestDevNeedsNoFiles(t *testing.T) {
	t.Parallel()
	dev := startDev(t, t.TempDir())
	if got := dev.tender("run", "--", "echo", "hello"); got != "hello\n" {
		t.Errorf("got %q", got)
	}
}

func TestSecondDevLeavesTheFirstAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	dev := startDev(t, dir)
	dev.apply(`{name: nap, command: "echo $$ > '%s/pid'; echo asleep; exec sleep 1000"}`, dir)
	pid := awaitPID(t, filepath.Join(dir, "pid"))

	second := start(t, command(t, dir, "dev", "--listen", "127.0.0.1:0"))
	if status := second.wait(); status != 1 || !strings.Contains(second.output(), ".tender") || !strings.Contains(second.output(), "in use") {
		t.Errorf("on the same directory: exit status %d, and: %s", status, second.output())
	}
	listen := strings.TrimPrefix(dev.addr, "http://")
	third := start(t, command(t, t.TempDir(), "dev", "--listen", listen))
	if status := third.wait(); status != 1 || !strings.Contains(third.output(), listen+" is in use") {
		t.Errorf("on the same port: exit status %d, and: %s", status, third.output())
	}
	if logs := dev.tender("logs", "nap"); !alive(pid) || logs != "asleep\n" {
		t.Errorf("the first one's task: alive %t, logs %q", alive(pid), logs)
	}
}
