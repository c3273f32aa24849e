package e2e

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tender/tender/client"
)

// offline runs a command beside the server's directory, and checks its status and output.
func (c cluster) offline(status int, pattern string, args ...string) {
	c.t.Helper()
	p := start(c.t, command(c.t, c.dir, args...))
	if got := p.wait(); got != status || !regexp.MustCompile(pattern).MatchString(p.output()) {
		c.t.Fatalf("tender %q: exit status %d, want %d and %q", args, got, status, pattern)
	}
}

// sleeper runs a service, and returns a check that it is still in its first task and process.
func (c cluster) sleeper(s *server, name string) (undisturbed func(*server)) {
	c.t.Helper()
	s.apply(`{name: %s, command: "echo $$ > '%s/%[1]s.pid'; exec sleep 1000", rollout: {min_healthy: 0s}}`, name, c.dir)
	first, pid := s.awaitState(name, client.Healthy)[0], awaitPID(c.t, filepath.Join(c.dir, name+".pid"))
	return func(s *server) {
		c.t.Helper()
		s.awaitReady()
		if now := s.awaitState(name, client.Healthy); len(now) != 1 || now[0].ID != first.ID || !alive(pid) {
			c.t.Errorf("the task was %s; its process is alive: %t; and now: %+v", first.ID, alive(pid), now)
		}
	}
}

func (s *server) status() client.Status {
	s.t.Helper()
	status, err := s.Status(s.t.Context())
	check(s.t, err)
	return status
}

func (s *server) eventsAfter(seq uint64) (all []client.Event) {
	s.t.Helper()
	s.insist(func() error {
		all = nil
		return s.Events(s.t.Context(), client.EventQuery{After: seq}, func(e client.Event) error {
			all = append(all, e)
			return nil
		})
	})
	return all
}

func TestOldBackupKeepsRunningTasksAndReportsUnknownOnes(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	s := c.startServer()
	oldUndisturbed := c.sleeper(s, "old")
	s.tender("backup", "b.gz")
	c.sleeper(s, "late")
	late, latePID, seen := s.awaitState("late", client.Healthy)[0], awaitPID(t, filepath.Join(c.dir, "late.pid")), s.status().LastEvent

	c.offline(1, "in use", "restore", "b.gz", "--data-dir", "state", "--replace")
	s.stop(syscall.SIGKILL)
	c.offline(1, "add --replace", "restore", "b.gz", "--data-dir", "state")
	c.offline(2, "write --data-dir before it", "store", "check", "state")
	c.offline(0, "No damage: 2 jobs", "store", "check", "--data-dir", "state")
	c.offline(0, `Restored 1 job, 1 task.*\n.* is now state/replaced-`, "restore", "b.gz", "--data-dir", "state", "--replace")

	s = c.startServer()
	oldUndisturbed(s)
	eventually(t, func() error {
		if shown := fmt.Sprint(s.status().UnknownTasks); !strings.Contains(shown, late.ID) {
			return fmt.Errorf("%s is not reported: %s", late.ID, shown)
		}
		return nil
	})
	// By now there are as many events again as the watcher has seen, and it must skip none.
	c.sleeper(s, "new")
	if events := s.eventsAfter(seen); len(events) < 2 || events[0].Type != client.EventsMissed || events[1].Job != "new" {
		t.Errorf("a watcher from before the restore gets %+v", events)
	}
	if events := s.eventsAfter(0); events[0].Job != "old" {
		t.Errorf("the backup's events are gone: %+v", events)
	}
	if !alive(latePID) {
		t.Fatal("the unknown task was killed unasked")
	}
	s.tender("kill", late.ID)
	eventually(t, func() error {
		if alive(latePID) {
			return fmt.Errorf("%s still runs", late.ID)
		}
		return nil
	})
}

func TestCutOffBackupLeavesTheOlderOne(t *testing.T) {
	t.Parallel()
	s := startDev(t, t.TempDir())
	c := cluster{t: t, dir: t.TempDir()}
	c.offline(0, "key for secrets is not in", "backup", "b.gz", "--addr", s.addr)
	path := filepath.Join(c.dir, "b.gz")
	whole := readFile(t, path)
	for _, size := range []int{0, len(whole) / 2, len(whole) - 1} {
		// As HTTP sees it the reply is whole, as it may be behind a proxy.
		cutting := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/gzip")
			fmt.Fprint(w, whole[:size])
		}))
		c.offline(1, "broke off", "backup", "b.gz", "--addr", cutting.URL)
		cutting.Close()
	}
	files, err := os.ReadDir(c.dir)
	check(t, err)
	info, err := os.Stat(path)
	check(t, err)
	if len(files) != 1 || readFile(t, path) != whole || info.Mode().Perm() != 0o600 {
		t.Errorf("left are %v, with mode %v", files, info.Mode())
	}
}

func TestWayBackFromARemovedFramework(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024;disk:100")
	s := c.startServer("--roles", "*,prod")
	_, err := s.SetQueues(t.Context(), []byte("queues: [{name: root.shop}]"))
	check(t, err)
	secret := s.cli("secret", "set", "word")
	secret.Stdin = bytes.NewBufferString("hush")
	check(t, secret.Run())
	s.apply(`
- name: db
  queue: root.shop
  role: prod
  persistent: {path: data, size: 8}
  secrets: {WORD: word}
  command: echo $WORD >> data/log; cp data/log '%s/log'; exec sleep 1000
- name: array
  kind: batch
  instances: 2
  command: cd '%[1]s'; echo $TENDER_INSTANCE >> starts; [ $TENDER_INSTANCE = 0 -o -e go ] || exec sleep 1000`, c.dir)
	awaitWords := func(file string, want ...string) {
		eventually(t, func() error {
			if got := slices.Sorted(slices.Values(strings.Fields(readFile(t, filepath.Join(c.dir, file))))); !slices.Equal(got, want) {
				return fmt.Errorf("%s has %q, want %q", file, got, want)
			}
			return nil
		})
	}
	awaitWords("log", "hush")
	awaitWords("starts", "0", "1")
	eventually(t, func() error {
		if job, err := s.Job(t.Context(), "array"); err != nil || job.Succeeded != 1 {
			return fmt.Errorf("no success yet: %w", err)
		}
		return nil
	})

	old := s.status().FrameworkID
	c.operate(`{"type":"TEARDOWN","teardown":{"framework_id":{"value":%q}}}`, old)
	s.await("tender store forget-framework " + old)
	s.wait()
	check(t, os.WriteFile(filepath.Join(c.dir, "go"), nil, 0o600))
	c.offline(1, "belongs to framework "+old, "store", "forget-framework", "other", "--data-dir", "state")
	c.offline(0, "Forgot", "store", "forget-framework", old, "--data-dir", "state")

	s = c.startServer("--roles", "*,prod")
	s.awaitState("array", client.Succeeded)
	awaitWords("starts", "0", "1", "1")
	awaitWords("log", "hush", "hush")
	if id := s.status().FrameworkID; id == old {
		t.Errorf("the framework is still %s", id)
	}
}
