package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

// Marathon 1063, Marathon 1553 and Chronos 371.
func TestReplicaThatLeadsAgainWorksFromTheStore(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	s := c.newSet()
	s.start()
	a := s.leader()
	b, frameworkID := s.others(a)[0], a.status().FrameworkID
	s.apply(`{name: web, command: "echo $$ >> '%s/starts'; exec sleep 1000", %s}`, c.dir, brisk)
	first := s.awaitState("web", client.Healthy)[0]
	c.awaitLines("starts", 1)

	s.handTo(b)
	// Until Mesos has confirmed the kill, the next leader would be right to repeat it.
	eventually(t, func() error {
		task, err := a.Task(t.Context(), first.ID)
		switch {
		case err != nil || !task.Live:
			return err
		case task.StopReason == "":
			err = a.Kill(t.Context(), first.ID)
		}
		return errors.Join(errors.New("the first task is live"), err)
	})
	c.awaitLines("starts", 2)
	before := s.awaitState("web", client.Healthy)

	s.handTo(a)
	s.apply(`{name: after, kind: batch, command: "true"}`)
	s.awaitState("after", client.Succeeded)
	after := s.awaitState("web", client.Healthy)
	if len(after) != 2 || after[1].ID != before[1].ID || after[1].StopReason != "" {
		t.Errorf("the tasks were %+v, and are %+v", before, after)
	}
	c.awaitLines("starts", 2)
	for _, r := range s.members {
		if status := r.status(); status.FrameworkID != frameworkID || len(status.UnknownTasks) > 0 {
			t.Errorf("the framework was %s, and %s says %+v", frameworkID, r.raft, status)
		}
	}
	leader, follower := s.scrape()
	contains(t, leader, "tender_kills_total 0\n")
	if contains(t, follower, "tender_replica_leader 0\n"); strings.Contains(follower, "tender_jobs") {
		t.Errorf("a follower has the leader's metrics:\n%s", follower)
	}
}

// Chronos 411.
func TestRunThatOutlastsItsLeaderIsNotOverlapped(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	s := c.newSet()
	s.start()
	s.apply(`{name: long, schedule: "@every 1s", overlap: skip, command: "echo $$ >> '%s/starts'; exec sleep 1000"}`, c.dir)
	c.awaitLines("starts", 1)
	s.leader().stop(syscall.SIGKILL)

	seen := s.leader().status().LastEvent
	eventually(t, func() error {
		if !slices.ContainsFunc(s.eventsAfter(seen), func(e client.Event) bool { return e.State == "skipped" }) {
			return errors.New("no due time has been skipped")
		}
		return nil
	})
	if tasks := s.awaitState("long", client.Running); len(tasks) != 1 {
		t.Errorf("the tasks are %+v", tasks)
	}
	c.awaitLines("starts", 1)
}

func TestThawedLeaderServesNothingStale(t *testing.T) {
	t.Parallel()
	s := startCluster(t, "cpus:1;mem:1024").newSet()
	s.start()
	round := 0
	// A request that another election leaves without an answer shows nothing, and takes another round.
	eventually(t, func() error {
		round++
		it, added := fmt.Sprint("it", round), fmt.Sprint("new", round)
		s.apply(`{name: %s, command: one, on_demand: true}`, it)
		frozen := s.leader()
		frozen.signal(syscall.SIGSTOP)
		defer frozen.signal(syscall.SIGCONT)
		s.leader(frozen)
		s.apply(`[{name: %s, command: two, on_demand: true}, {name: %s, command: x, on_demand: true}]`, it, added)

		// These wait in the frozen process's sockets. From its memory they would be a 404, a 412 and no change.
		outcomes := make(chan error, 3)
		sent := awaitSent(t, 3)
		go func() { _, err := frozen.Job(sent.ctx, added); outcomes <- err }()
		go func() {
			_, err := frozen.Put(sent.ctx, jobs.Spec{Name: added, Command: "y", OnDemand: true}, client.IfVersion(1))
			outcomes <- err
		}()
		go func() {
			_, err := frozen.Apply(sent.ctx, []jobs.Spec{{Name: it, Command: "one", OnDemand: true}})
			outcomes <- err
		}()
		sent.Wait()
		frozen.signal(syscall.SIGCONT)
		var lost error
		for range 3 {
			if err := <-outcomes; unanswered(err) {
				lost = err
			} else {
				check(t, err)
			}
		}
		if lost != nil {
			return lost
		}
		s.insist(func() error {
			job, err := s.Job(t.Context(), it)
			if err == nil && job.Version != 3 {
				t.Errorf("the job is %+v", job)
			}
			return err
		})
		return nil
	})
	s.start()
}

func TestRollingRestartHandsOverAndLosesNoWrite(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	c.offline(0, "Wrote raft.key", "replicas", "key", "raft.key")
	s := c.newSet("--raft-key", "raft.key")
	s.start()
	undisturbed := c.sleeper(s.server, "web")
	stop, confirmed := make(chan struct{}), make(chan []string)
	go func() {
		var names []string
		for i := 0; ; i++ {
			select {
			case <-stop:
				confirmed <- names
				return
			case <-t.Context().Done():
				return
			case <-time.After(5 * time.Millisecond):
			}
			name := fmt.Sprint("job", i)
			if _, err := s.Apply(t.Context(), []jobs.Spec{{Name: name, Command: "x", OnDemand: true}}); err == nil {
				names = append(names, name)
			} else {
				t.Log(err)
			}
		}
	}()
	eventually(t, func() error {
		leader := s.leader()
		if status := leader.stop(syscall.SIGTERM); status != 0 {
			t.Errorf("exit status %d", status)
		}
		log := leader.output()
		if s.start(); !strings.Contains(log, "handed over the lead") {
			return errors.New("the leader left an election behind")
		}
		return nil
	})
	close(stop)
	s.expectJobs(<-confirmed...)
	undisturbed(s.leader().server)
}

func TestFromOneServerToASetAndBackFromALostQuorum(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	single := c.startServer()
	undisturbed := c.sleeper(single, "web")
	_, err := single.SetSecret(t.Context(), "", "word", []byte("sesame"))
	check(t, err)
	single.stop(syscall.SIGTERM)

	// The one with the data has the last address, and starts last.
	s := c.newSet()
	old, wiped := s.members[2], s.members[0]
	old.state = "state"
	for _, r := range s.members[:2] {
		r.start()
	}
	wiped.await("a new set needs all of its --peers")
	s.start()
	s.handTo(wiped)
	wiped.wipe()
	s.start()
	s.handTo(wiped)
	undisturbed(wiped.server)
	s.apply(`{name: tell, kind: batch, secrets: {WORD: word}, command: "echo $WORD >> '%s/told'"}`, c.dir)
	s.awaitState("tell", client.Succeeded)
	contains(t, readFile(t, filepath.Join(c.dir, "told")), "sesame")

	s.apply(`{name: last, command: x, on_demand: true}`)
	survivor := s.leader()
	lost := s.others(survivor)
	for _, step := range []func(*replica){(*replica).wipe, (*replica).start} {
		step(lost[0])
		step(lost[1])
	}
	_, err = survivor.Jobs(t.Context())
	if problem, ok := errors.AsType[*client.Problem](err); !ok || problem.Status != http.StatusServiceUnavailable {
		t.Fatalf("without a quorum: %v", err)
	}
	contains(t, survivor.tender("replicas"), "unreachable")
	survivor.stop(syscall.SIGTERM)
	c.offline(1, "tender replicas recover", "server", "--master", c.master, "--data-dir", survivor.state, "--listen", "127.0.0.1:0")
	c.offline(0, "is now a single server's", "replicas", "recover", "--data-dir", survivor.state)
	s.start()
	s.expectJobs("last")
	undisturbed(survivor.server)
	c.awaitLines("told", 1)
}

func TestFiveReplicasOutlastTwoLossesAndWaitAtAThird(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	s := c.newSetOf(5)
	s.start()
	undisturbed := c.sleeper(s.server, "web")
	first := s.leader()
	first.stop(syscall.SIGKILL)
	s.leader().stop(syscall.SIGKILL)
	s.apply(`{name: among-three, kind: batch, command: "echo $$ >> '%s/starts'"}`, c.dir)
	s.awaitState("among-three", client.Succeeded)

	// The leader is one of the two that stay, and must give up.
	s.others(s.leader())[0].stop(syscall.SIGKILL)
	eventually(t, func() error {
		if slices.ContainsFunc(s.others(), func(r *replica) bool { return r.status().Leader }) {
			return errors.New("two of five have a leader")
		}
		return nil
	})
	_, err := s.others()[0].Apply(t.Context(), []jobs.Spec{{Name: "among-two", Command: "x", OnDemand: true}})
	if problem, ok := errors.AsType[*client.Problem](err); !ok || problem.Status != http.StatusServiceUnavailable || !strings.Contains(problem.Detail, "3 of the 5") {
		t.Fatalf("without a quorum: %v", err)
	}

	// The one that has missed most is enough for a quorum.
	first.start()
	s.apply(`{name: again, command: x, on_demand: true}`)
	s.start()
	s.handTo(first)
	first.expectJobs("among-three", "again")
	first.insist(func() error {
		all, err := first.Jobs(t.Context())
		for _, job := range all {
			if job.Name == "among-two" {
				t.Error("a write that was refused has been made")
			}
		}
		return err
	})
	undisturbed(first.server)
	c.awaitLines("starts", 1)
}

func TestFollowerChecksTokensAndForwardsStreams(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	admin, reader := grant(t, c.dir, "op", "admin"), grant(t, c.dir, "bo", "read")
	s := c.newSet("--tokens", "tokens")
	s.start()
	s.useToken(strings.TrimPrefix(admin, "TENDER_TOKEN="))
	follower := s.others(s.leader())[0]
	contains(t, outcome(t, 1, follower.cli("status")), "needs a token")
	contains(t, outcome(t, 1, follower.cli("replicas", "handover"), reader), "level admin")
	through := func(want string, args ...string) {
		s.steadily(func() error {
			cmd := s.others(s.leader())[0].cli(args...)
			cmd.Env = append(cmd.Env, admin)
			p := start(t, cmd)
			if status := p.wait(); status != 0 || !strings.Contains(p.output(), want) {
				return fmt.Errorf("tender %q: exit status %d, want 0 and %q: %s", args, status, want, p.output())
			}
			return nil
		})
	}
	through("through a follower", "run", "--", "echo", "through a follower")
	through("Wrote", "backup", "saved.gz")
	c.offline(0, "No damage", "store", "check", "saved.gz")

	// An event comes while the stream is open, so nothing holds it back.
	arrived, version := errors.New("arrived"), 0
	eventually(t, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		version++
		err := follower.Events(ctx, client.EventQuery{Follow: true}, func(e client.Event) error {
			if e.Seq == 1 {
				s.apply(`{name: news%d, command: x, on_demand: true}`, version)
			} else if e.Job == fmt.Sprint("news", version) && e.By == "op" {
				return arrived
			}
			return nil
		})
		if errors.Is(err, arrived) {
			return nil
		}
		return err
	})
}

func TestNewLeaderGoesOnWithTheWebhooks(t *testing.T) {
	t.Parallel()
	var (
		mu       sync.Mutex
		accepted []string
		down     = true
	)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		name := regexp.MustCompile(`first|second`).Find(body)
		mu.Lock()
		defer mu.Unlock()
		if down && string(name) == "second" {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			accepted = append(accepted, string(name))
		}
	}))
	t.Cleanup(receiver.Close)
	awaitAccepted := func(name string) (times int) {
		eventually(t, func() error {
			mu.Lock()
			defer mu.Unlock()
			if times = strings.Count(fmt.Sprint(accepted), name); times == 0 {
				return errors.New(name + " has not come")
			}
			return nil
		})
		return times
	}
	c := startCluster(t, "cpus:1;mem:1024")
	writeFile(t, c.dir, "secret", "whsec_"+strings.Repeat("A", 32))
	writeFile(t, c.dir, "hooks.yaml", fmt.Sprintf(`webhooks: [{name: chat, url: "%s", secret_file: secret, events: [job.created]}]`, receiver.URL))
	s := c.newSet("--webhooks", "hooks.yaml")
	s.start()
	s.apply(`[{name: first, command: x, on_demand: true}, {name: second, command: x, on_demand: true}]`)
	// The position is known to be stored once a leader has begun with the second event.
	eventually(t, func() error {
		metrics, _ := s.scrape()
		if strings.Contains(metrics, `tender_webhook_failed_attempts_total{webhook="chat"} 0`) {
			return errors.New("the leader has not tried the second event")
		}
		if !strings.Contains(metrics, `tender_webhook_delivered_total{webhook="chat"} 0`) {
			s.handTo(s.others(s.leader())[0])
			return errors.New("each leader sends the first event again")
		}
		return nil
	})
	before := awaitAccepted("first")

	s.leader().stop(syscall.SIGKILL)
	mu.Lock()
	down = false
	mu.Unlock()
	if awaitAccepted("second"); awaitAccepted("first") != before {
		t.Error("a new leader has sent an old event again")
	}
}
