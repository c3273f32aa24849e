package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tender/tender/client"
)

func expectMatch(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text) {
			t.Fatalf("no match for %q in:\n%s", pattern, text)
		}
	}
}

// exits runs a client command that must end with a status, and returns all its output.
func (s *server) exits(want int, args ...string) string {
	s.t.Helper()
	p := start(s.t, s.cli(args...))
	if status := p.wait(); status != want {
		s.t.Fatalf("tender %q: exit status %d, want %d", args, status, want)
	}
	return p.output()
}

func TestPipelineExampleIsHeldUpAndGoesOn(t *testing.T) {
	t.Parallel()
	dir, file := t.TempDir(), example(t, "pipeline.yaml")
	s := startClusterIn(t, dir).startServer()
	expectMatch(t, s.exits(0, "apply", "-f", file, "--wait"), `^report: run 1 succeeded`)
	expectMatch(t, s.tender("logs", "clean"), `^clean\.3 \| cleaned part 3 of 4$`)

	// A new version of a job with parents starts nothing, so there is nothing to wait for.
	broken := strings.Replace(readFile(t, file), `echo "counted"`, `exit 7`, 1)
	check(t, os.WriteFile(filepath.Join(dir, "broken.yaml"), []byte(broken), 0o600))
	expectMatch(t, s.exits(0, "apply", "-f", "broken.yaml", "--wait"), `^count: no run is due`)

	expectMatch(t, s.exits(1, "run", "extract", "--wait"),
		`run 2 of count failed: .*status 7`, `^clean: run 2 succeeded`, `^report: no run is due: it is held up by job count`)
	expectMatch(t, s.tender("status", "report"), `^╰─│─● +count +failed +extract +run 2 failed`, `^  ╰─┴─● +report .* held up by count$`)
	expectMatch(t, s.metrics(), `^tender_job_last_run{state="failed",tender_job="count"} 1$`, `^tender_job_last_success_timestamp_seconds{tender_job="count"} [1-9]`)

	s.tender("apply", "-f", file)
	expectMatch(t, s.exits(0, "run", "count", "--wait"), `^report: run 2 succeeded`)
	expectMatch(t, s.tender("runs", "report"), `^2 .* after run 2 of clean, run 3 of count$`)
	expectMatch(t, s.tender("logs", "report", "--run", "1"), `\Areport number 1\n\z`)

	expectMatch(t, s.exits(1, "delete", "extract", "clean", "report"), `job count runs after job extract`)
	s.tender("delete", "extract", "clean", "report", "count", "--wait")
	if metrics := s.metrics(); strings.Contains(metrics, "tender_job_last") {
		t.Errorf("series of deleted jobs are left:\n%s", metrics)
	}
}

func TestScheduleRunsNoTimeTwiceAcrossAKill(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:2;mem:1024")
	s, began := c.startServer(), filepath.Join(c.dir, "began")
	s.apply(`{name: tick, schedule: "* * * * * *", command: 'echo $TENDER_SCHEDULED_FOR >> %s; until [ -e %s/go ]; do sleep 0.1; done'}`, began, c.dir)
	await := func(state string, n int) (runs []client.Run) {
		t.Helper()
		eventually(t, func() (err error) {
			runs, err = s.Runs(t.Context(), "tick")
			if found := slices.DeleteFunc(slices.Clone(runs), func(r client.Run) bool { return r.State != state }); err == nil && len(found) < n {
				err = fmt.Errorf("%d runs are %s, not %d", len(found), state, n)
			}
			return err
		})
		return runs
	}
	await(client.Running, 1)
	await(client.Skipped, 1)
	s.stop(syscall.SIGKILL)
	check(t, os.WriteFile(filepath.Join(c.dir, "go"), nil, 0o600))
	time.Sleep(2100 * time.Millisecond) // two times have to pass

	s = c.startServer()
	await(client.Missed, 1)
	await(client.Succeeded, 3)
	s.tender("pause", "tick")
	var ran []string
	runs := await(client.Succeeded, 3)
	for i, run := range runs {
		// Of a long downtime only the first times are recorded.
		if i > 0 && runs[i-1].State != client.Missed && run.ScheduledFor.Sub(runs[i-1].ScheduledFor) != time.Second {
			t.Errorf("%+v follows %+v", run, runs[i-1])
		}
		if run.State == client.Succeeded {
			ran = append(ran, run.ScheduledFor.Format(time.RFC3339))
		}
	}
	if got := strings.Fields(readFile(t, began)); len(got) > len(ran)+1 || !slices.Equal(got[:len(ran)], ran) {
		t.Errorf("tasks began for %q, and the runs that succeeded are for %q", got, ran)
	}
}

// A task of the gang below is this test program.
func init() {
	if hosts := os.Getenv("TENDER_GANG_HOSTS"); hosts != "" {
		if err := passOn(strings.Split(hosts, ","), strings.Split(os.Getenv("TENDER_GANG_PORT_RING"), ",")); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	}
}

// passOn tells the next member who this one is, and prints what the one before has said.
func passOn(hosts, ports []string) error {
	self, attempt := os.Getenv("TENDER_INSTANCE"), os.Getenv("TENDER_ATTEMPT")
	if self == "1" && attempt == "1" {
		return fmt.Errorf("instance %s fails at first, and the others wait for it", self)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:"+os.Getenv("PORT_RING"))
	if err != nil {
		return err
	}
	n, _ := strconv.Atoi(self)
	next := (n + 1) % len(hosts)
	for ; ; time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp4", net.JoinHostPort(hosts[next], ports[next])); err == nil {
			fmt.Fprintf(conn, "from %s in attempt %s\n", self, attempt)
			conn.Close()
			break
		}
	}
	conn, err := listener.Accept()
	if err == nil {
		_, err = io.Copy(os.Stdout, conn)
	}
	return err
}

func TestGangRestartsTogetherAndTalks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// Each agent has room for two of the three, under a name that leads to this machine.
	writeAgents(t, dir, "cpus:2;mem:1024", "localhost", "127.0.0.1")
	self, err := os.Executable()
	check(t, err)
	s := startClusterIn(t, dir).startServer()
	s.apply(`{name: ring, gang: true, on_demand: true, instances: 3, retries: 1, resources: {cpus: 1, mem: 256}, ports: [{name: ring}], args: [%q]}`, self)
	s.tender("run", "ring", "--wait")
	want := "ring.0 | from 2 in attempt 2\nring.1 | from 0 in attempt 2\nring.2 | from 1 in attempt 2\n"
	if got := s.tender("logs", "ring"); got != want {
		t.Errorf("logs:\n%swant:\n%s", got, want)
	}
}

func TestAResultLostWithItsExecutorCostsNoRetry(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	s := c.startServer()
	s.apply(`{name: once, kind: batch, command: "[ $TENDER_ATTEMPT = 2 ] || { echo $PPID > '%s/executor'; exec sleep 1000; }"}`, c.dir)
	s.awaitOutput("tasks once", "TASK_RUNNING")
	check(t, syscall.Kill(awaitPID(t, filepath.Join(c.dir, "executor")), syscall.SIGKILL))
	if all := s.awaitState("once", client.Succeeded); len(all) != 2 || all[0].Reason != "REASON_EXECUTOR_TERMINATED" {
		t.Errorf("the tasks are %+v", all)
	}
}
