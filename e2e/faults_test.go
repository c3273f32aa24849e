package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

// writeUntilRefused makes jobs, one at a time, and returns those that were confirmed.
func (s *server) writeUntilRefused(ctx context.Context) (confirmed []string, refusal error) {
	for {
		name := fmt.Sprint("job", len(confirmed))
		if _, err := s.Apply(ctx, []jobs.Spec{{Name: name, Command: strings.Repeat("#", 2000), OnDemand: true}}); err != nil {
			return confirmed, err
		}
		confirmed = append(confirmed, name)
	}
}

func (s *server) expectJobs(names ...string) {
	s.t.Helper()
	if len(names) == 0 {
		s.t.Error("no write was confirmed")
	}
	for _, name := range names {
		s.insist(func() error {
			if _, err := s.Job(s.t.Context(), name); err != nil {
				return fmt.Errorf("%s was confirmed: %w", name, err)
			}
			return nil
		})
	}
}

func TestThawedServerActsOnNoOldNews(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	s := c.startServer()
	undisturbed := c.sleeper(s, "web")
	// Both get there while the server is frozen, and the rollout's deadline passes then too.
	const deadline = 10 * time.Second
	s.apply(`
- name: slow
  command: echo $$ > '%s/pid'; exec sleep 1000
  health: {command: "test -e '%[1]s/go'", interval: 200ms, timeout: 30s}
  rollout: {min_healthy: 0s, deadline: %s}
- {name: once, kind: batch, command: "cd '%[1]s'; echo run >> starts; until [ -e go ]; do sleep 0.05; done"}`, c.dir, deadline)
	awaitPID(t, filepath.Join(c.dir, "pid"))
	ctx, enough := context.WithCancel(t.Context())
	written := make(chan []string, 1)
	go func() {
		confirmed, _ := s.writeUntilRefused(ctx)
		written <- confirmed
	}()
	s.await("job1")

	check(t, s.cmd.Process.Signal(syscall.SIGSTOP))
	check(t, os.WriteFile(filepath.Join(c.dir, "go"), nil, 0o600))
	time.Sleep(deadline + time.Second)
	check(t, s.cmd.Process.Signal(syscall.SIGCONT))

	s.await("the server has stood still")
	undisturbed(s)
	enough()
	s.awaitState("slow", client.Healthy)
	s.awaitState("once", client.Succeeded)
	if strings.Contains(s.output(), "rollout.failed") {
		t.Error("a rollout has failed for want of news")
	}
	if starts := readFile(t, filepath.Join(c.dir, "starts")); starts != "run\n" {
		t.Errorf("the batch instance's starts: %q", starts)
	}
	s.stop(syscall.SIGKILL)
	c.startServer().expectJobs(<-written...)
}

func TestSilentMasterIsPassedOver(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	s := c.startServer()
	undisturbed := c.sleeper(s, "web")
	s.stop(syscall.SIGTERM)
	// The system accepts its connections, and nothing ever reads them.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer silent.Close()
	c.master = silent.Addr().String() + "," + c.master

	s = c.startServer()
	s.apply(`{name: meanwhile, kind: batch, command: "true"}`)
	if status := s.stop(syscall.SIGTERM); status != 0 {
		t.Errorf("SIGTERM gave exit status %d", status)
	}
	s = c.startServer()
	s.await("no answer to SUBSCRIBE")
	undisturbed(s)
	s.awaitState("meanwhile", client.Succeeded)
}

func TestWatcherThatNeverReadsHoldsUpNothing(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	s := c.startServer()
	undisturbed := c.sleeper(s, "web")
	// With small segments the system buffers kilobytes for it, and not megabytes.
	dialer := net.Dialer{Control: func(_, _ string, conn syscall.RawConn) (err error) {
		return errors.Join(conn.Control(func(fd uintptr) {
			err = errors.Join(syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 536),
				syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 2048))
		}), err)
	}}
	watcher, err := dialer.Dial("tcp", strings.TrimPrefix(s.addr, "http://"))
	check(t, err)
	defer watcher.Close()
	fmt.Fprint(watcher, "GET /v1/events?after=0 HTTP/1.1\r\nHost: localhost\r\n\r\n")

	specs := make([]jobs.Spec, 1500)
	for i := range specs {
		specs[i] = jobs.Spec{Name: fmt.Sprintf("job%0120d", i), Command: "true", OnDemand: true}
	}
	_, err = s.Apply(t.Context(), specs)
	check(t, err)
	s.tender("run", "--", "true")
	if all := s.eventsAfter(0); len(all) < len(specs) {
		t.Errorf("another watcher got %d events", len(all))
	}
	if status := s.stop(syscall.SIGTERM); status != 0 {
		t.Errorf("SIGTERM gave exit status %d", status)
	}
	last := specs[len(specs)-1].Name
	if got, _ := io.ReadAll(watcher); len(got) == 0 || strings.Contains(string(got), last) {
		t.Errorf("the watcher never stalled: %d bytes were buffered", len(got))
	}
	s = c.startServer()
	undisturbed(s)
	s.expectJobs(last)
}
