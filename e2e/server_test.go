package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tender/tender/client"
)

var seed = flag.Uint64("seed", 1, "chooses the moments at which the server is killed")

// awaitReady waits until the server's tasks are as Mesos has them, and it has the list of agents.
func (s *server) awaitReady() {
	s.t.Helper()
	eventually(s.t, func() error {
		resp, err := http.Get(s.addr + "/readyz")
		check(s.t, err)
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return errors.New(resp.Status)
		}
		return nil
	})
}

// rushToLaunch returns as soon as it can after the job's first task has been stored.
func (s *server) rushToLaunch(job string) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	for {
		all, err := s.Tasks(ctx, client.TaskQuery{Job: job})
		if check(s.t, err); len(all) > 0 {
			return
		}
	}
}

func TestKillingTheServerRepeatsNoTask(t *testing.T) {
	t.Parallel()
	const rounds, width = 12, 4
	// Room for the service and a few batch tasks, so that launches go on all the time.
	c := startCluster(t, "cpus:1.8;mem:4096")
	starts := filepath.Join(c.dir, "starts")
	record := fmt.Sprintf("echo $TENDER_JOB.$TENDER_INSTANCE >> '%s'", starts)
	random := rand.New(rand.NewPCG(*seed, 0))
	moment := func(most time.Duration) { time.Sleep(time.Duration(random.Int64N(int64(most)))) }

	var want []string
	var frameworkID string
	for round := range rounds {
		s := c.startServer()
		if round == 0 {
			s.awaitReady()
			status, err := s.Status(t.Context())
			check(t, err)
			frameworkID = status.FrameworkID
		}
		s.apply(`[{name: web, instances: %d, command: "%s; exec sleep 1000"}, {name: batch%d, kind: batch, instances: %d, command: "%[2]s"}]`,
			round+1, record, round, width)
		want = append(want, fmt.Sprintf("web.%d", round))
		for i := range width {
			want = append(want, fmt.Sprintf("batch%d.%d", round, i))
		}
		if round%2 == 0 {
			// Chance alone seldom hits the gap between storing a launch and sending it.
			s.rushToLaunch(fmt.Sprintf("batch%d", round))
		} else {
			moment(5 * time.Millisecond << random.IntN(8))
		}
		s.stop(syscall.SIGKILL)
		if round%3 == 0 { // and some end while recovering
			p := c.launchServer()
			moment(100 * time.Millisecond)
			p.stop(syscall.SIGKILL)
		}
	}

	s := c.startServer()
	s.awaitReady()
	for round := range rounds {
		s.awaitState(fmt.Sprintf("batch%d", round), client.Succeeded)
	}
	s.awaitState("web", client.Healthy)
	var got []string
	eventually(t, func() error {
		got = strings.Fields(readFile(t, starts))
		for _, instance := range want {
			if !slices.Contains(got, instance) {
				return fmt.Errorf("%s never started", instance)
			}
		}
		return nil
	})
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("seed %d: started\n%v\nwant each once:\n%v", *seed, got, want)
	}
	all, err := s.Tasks(t.Context(), client.TaskQuery{})
	check(t, err)
	t.Logf("%d launches were stored, but cut off before Mesos had them", len(all)-len(want))
	status, err := s.Status(t.Context())
	check(t, err)
	if status.FrameworkID != frameworkID || len(status.UnknownTasks) != 0 {
		t.Errorf("the framework was %s, and now: %+v", frameworkID, status)
	}
}

func TestTaskThatEndsWhileTheServerIsDownIsRecorded(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	s := c.startServer()
	s.apply(`
name: late
kind: batch
instances: 2
command: cd '%s'; echo $$ > pid$TENDER_INSTANCE; until [ -e go ]; do sleep 0.05; done; exit $((TENDER_INSTANCE * 7))`, c.dir)
	pids := []int{awaitPID(t, filepath.Join(c.dir, "pid0")), awaitPID(t, filepath.Join(c.dir, "pid1"))}
	s.stop(syscall.SIGKILL)
	check(t, os.WriteFile(filepath.Join(c.dir, "go"), nil, 0o600))
	eventually(t, func() error {
		if slices.ContainsFunc(pids, alive) {
			return errors.New("the tasks still run")
		}
		return nil
	})

	s = c.startServer()
	s.awaitState("late", client.Failed)
	// The master may tell the state before the executor tells the status.
	eventually(t, func() error {
		var got []string
		for _, task := range s.awaitState("late", client.Failed) {
			if task.ExitStatus == nil {
				return fmt.Errorf("no exit status: %+v", task)
			}
			got = append(got, fmt.Sprint(task.Instance, " ", task.State, " ", *task.ExitStatus))
		}
		if slices.Sort(got); !slices.Equal(got, []string{"0 TASK_FINISHED 0", "1 TASK_FAILED 7"}) {
			t.Fatalf("recorded: %q", got)
		}
		return nil
	})
}

func TestStoppingTheServerLeavesTasksRunning(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	s := c.startServer()
	s.apply(`{name: web, command: "echo $$ > '%s/pid'; exec sleep 1000"}`, c.dir)
	before := s.awaitState("web", client.Healthy)
	pid := awaitPID(t, filepath.Join(c.dir, "pid"))
	if status := s.stop(syscall.SIGTERM); status != 0 {
		t.Errorf("SIGTERM gave exit status %d", status)
	}

	s = c.startServer()
	s.awaitReady()
	after := s.awaitState("web", client.Healthy)
	if len(after) != 1 || after[0].ID != before[0].ID || !alive(pid) {
		t.Errorf("the task was %s; its process is alive: %t; and now: %+v", before[0].ID, alive(pid), after)
	}
}

func TestSecondServerOnADirectoryIsRefused(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	first := c.startServer()
	second := c.launchServer()
	if status, said := second.wait(), second.output(); status != 1 || !strings.Contains(said, "state") || !strings.Contains(said, "in use") {
		t.Errorf("exit status %d, and: %s", status, said)
	}
	first.tender("run", "--", "true")
}

func TestIdleServerHoldsNoOffers(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:2;mem:1024")
	s := c.startServer()
	s.apply(`[{name: web, command: "exec sleep 1000"}, {name: once, kind: batch, command: "true"}]`)
	s.awaitState("web", client.Healthy)
	s.awaitState("once", client.Succeeded)

	// One look could fall between a decline and the next offer, so the quiet has
	// to last for longer than the master takes to offer again.
	const quiet = 2 * time.Second
	since := time.Now()
	eventually(t, func() error {
		if offered := c.agents()[0].OfferedResources; len(offered) > 0 {
			since = time.Now()
			return fmt.Errorf("on offer: %v", offered)
		}
		if time.Since(since) < quiet {
			return errors.New("offers keep coming")
		}
		return nil
	})
	status, err := s.Status(t.Context())
	check(t, err)
	if !status.Subscribed || status.HeldOffers != 0 {
		t.Errorf("status: %+v", status)
	}
	s.tender("run", "--", "true") // and new work still gets offers
}
