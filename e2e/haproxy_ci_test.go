//go:build ci

package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/testport"
)

func TestNoRequestFailsBehindHAProxy(t *testing.T) {
	t.Parallel()
	c := startSite(t)
	blue := c.deploy("blue", "10m")
	c.await("rollout.succeeded", blue)
	traffic := startTraffic(t, startHAProxy(t, c))
	traffic.expect("at rest", c.settled())

	green := c.deploy("green", "10m")
	c.await("rollout.succeeded", green)
	serving := settledAt(c, green)
	traffic.expect("a rollout", serving)

	broken := c.deploy("broken", "3s")
	c.await("rollout.failed", broken)
	c.await("rollout.succeeded", broken+1)
	if after := c.settled(); !slices.Equal(ids(after), ids(serving)) {
		t.Errorf("the revert changed the tasks from %v to %v", ids(serving), ids(after))
	}
	traffic.expect("a reverted version", serving)

	drained := serving[0].AgentID
	_, err := c.Drain(t.Context(), drained, client.DrainRequest{})
	check(t, err)
	c.await("agent.drained", 0)
	if serving = c.settled(); slices.ContainsFunc(serving, func(task client.Task) bool { return task.AgentID == drained }) {
		t.Errorf("a task is still on %s: %+v", drained, serving)
	}
	traffic.expect("a drain", serving)

	// Once while a new task starts, and once while an old one waits out its leave_delay.
	red := c.deploy("red", "10m")
	var restarted time.Time
	began := c.await("job.updated", red).Seq
	for _, moment := range []string{"task.state", "task.stopping"} {
		c.awaitAfter(began, moment, func(e client.Event) bool { return e.Type == moment })
		c.killServer()
		traffic.await(100)
		restarted = time.Now()
		c.reopen()
	}
	if done := c.await("rollout.succeeded", red); done.Time.Before(restarted) {
		t.Errorf("the rollout had ended at %v, so the server was not killed in the middle of it", done.Time)
	}
	traffic.expect("kill -9 in a rollout", settledAt(c, red))
}

func settledAt(c *site, version uint64) []client.Task {
	c.t.Helper()
	live := c.settled()
	if slices.ContainsFunc(live, func(task client.Task) bool { return task.Version != version }) {
		c.t.Errorf("not all tasks are of version %d: %+v", version, live)
	}
	return live
}

// startHAProxy returns the URL of the service, once it answers.
func startHAProxy(t *testing.T, c *site) string {
	t.Helper()
	dir, address := t.TempDir(), testport.Address(t)
	config := writeExample(t, dir, "haproxy.cfg", "127.0.0.1:8080", address)
	if !strings.Contains(config, "retries 0") || strings.Contains(config, "redispatch") || strings.Contains(config, "check") {
		t.Fatalf("HAProxy could hide a failure:\n%s", config)
	}
	writeExample(t, dir, "follow.py")
	start(t, program(dir, "/usr/sbin/haproxy", "-db", "-n", "200", "-f", "haproxy.cfg"))
	start(t, program(dir, "python3", "follow.py", c.url(""), "web"))
	eventually(t, func() error {
		_, err := download("http://" + address)
		return err
	})
	return "http://" + address
}

// traffic is at most 100 requests a second, at most 4 at a time.
type traffic struct {
	t *testing.T

	mu       sync.Mutex
	answers  []string // the task that answered, or "" for a failure
	failures []string
	reported int
}

func startTraffic(t *testing.T, url string) *traffic {
	l := &traffic{t: t}
	ctx, cancel := context.WithCancel(t.Context())
	var users sync.WaitGroup
	for range 4 {
		users.Go(func() {
			for pace := time.Tick(40 * time.Millisecond); ctx.Err() == nil; <-pace {
				task, err := download(url)
				l.mu.Lock()
				if err != nil {
					task, l.failures = "", append(l.failures, fmt.Sprint(time.Now().Format("15:04:05.000 "), err))
				}
				l.answers = append(l.answers, task)
				l.mu.Unlock()
			}
		})
	}
	t.Cleanup(func() {
		cancel()
		users.Wait()
		l.report("the end")
	})
	return l
}

// await waits for n more requests, and returns the tasks that answered them.
func (l *traffic) await(n int) []string {
	l.t.Helper()
	l.mu.Lock()
	from := len(l.answers)
	l.mu.Unlock()
	tasks := map[string]bool{}
	eventually(l.t, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		if len(l.answers) < from+n {
			return fmt.Errorf("only %d of %d requests have ended", len(l.answers)-from, n)
		}
		for _, task := range l.answers[from:] {
			tasks[task] = true
		}
		return nil
	})
	return slices.Sorted(maps.Keys(tasks))
}

// expect waits until these tasks and no others answer, and reports what has failed since the last call.
func (l *traffic) expect(phase string, serving []client.Task) {
	l.t.Helper()
	eventually(l.t, func() error {
		if got := l.await(30); !slices.Equal(got, ids(serving)) {
			return fmt.Errorf("after %s the tasks %q answer, want %q", phase, got, ids(serving))
		}
		return nil
	})
	l.report(phase)
}

func (l *traffic) report(phase string) {
	l.t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.t.Logf("%s: %d of %d requests failed", phase, len(l.failures), len(l.answers)-l.reported)
	if len(l.failures) > 0 {
		l.t.Errorf("the first of them:\n%s", strings.Join(l.failures[:min(5, len(l.failures))], "\n"))
	}
	l.failures, l.reported = nil, len(l.answers)
}
