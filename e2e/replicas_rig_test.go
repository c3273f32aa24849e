package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/testport"
)

// replica is a "tender server --raft" that may be stopped and started again.
type replica struct {
	*server
	cluster
	raft, api, state string
	flags            []string
}

// set is replicas of one set. Its server has a client for all of them.
type set struct {
	*server
	members []*replica
}

func (c cluster) newReplica(flags ...string) *replica {
	raft := testport.Address(c.t)
	return &replica{cluster: c, raft: raft, api: testport.Address(c.t), state: "state-" + raft[len("127.0.0.1:"):], flags: flags}
}

func (c cluster) newSet(flags ...string) *set { return c.newSetOf(3, flags...) }

// newSetOf starts none of its replicas, which are by address.
func (c cluster) newSetOf(size int, flags ...string) *set {
	members := make([]*replica, size)
	for i := range members {
		members[i] = c.newReplica()
	}
	slices.SortFunc(members, func(a, b *replica) int { return strings.Compare(a.raft, b.raft) })
	var peers, apis []string
	for _, r := range members {
		peers, apis = append(peers, r.raft), append(apis, r.api)
	}
	for _, r := range members {
		r.flags = append([]string{"--peers", strings.Join(peers, ",")}, flags...)
	}
	all, err := client.New(strings.Join(apis, ","))
	check(c.t, err)
	return &set{&server{process: &process{t: c.t, cmd: command(c.t, c.dir)}, Client: all, addr: strings.Join(apis, ","), replicated: true}, members}
}

func (r *replica) launch() *process {
	args := []string{"server", "--master", r.master, "--data-dir", r.state, "--listen", r.api, "--raft", r.raft}
	return start(r.t, command(r.t, r.dir, append(args, r.flags...)...))
}

func (r *replica) start() {
	r.server = connect(r.launch(), `api=(http://\S+) `)
	r.replicated = true
}

func (r *replica) wipe() {
	r.stop(syscall.SIGKILL)
	check(r.t, os.RemoveAll(filepath.Join(r.dir, r.state)))
}

func (r *replica) signal(signal syscall.Signal) { check(r.t, r.cmd.Process.Signal(signal)) }

// start starts those that do not run, and waits until all are ready.
func (s *set) start() {
	s.t.Helper()
	for _, r := range s.members {
		if r.server == nil || r.ended() {
			r.start()
		}
	}
	for _, r := range s.members {
		r.awaitReady()
	}
}

// useToken has the clients of a set that runs send a token.
func (s *set) useToken(token string) {
	clientOf := func(addr string) *client.Client {
		api, err := client.New(addr, client.WithToken(token))
		check(s.t, err)
		return api
	}
	s.Client = clientOf(s.addr)
	for _, r := range s.members {
		r.Client = clientOf(r.addr)
	}
}

// leader waits until one of the members that run, but for those named, leads and has reconciled.
func (s *set) leader(but ...*replica) (leader *replica) {
	s.t.Helper()
	eventually(s.t, func() error {
		for _, leader = range s.others(but...) {
			if status := leader.status(); status.Leader && status.Reconciled {
				return nil
			}
		}
		return errors.New("no replica leads")
	})
	return leader
}

// others returns the members that run, but for those named.
func (s *set) others(but ...*replica) []*replica {
	return slices.DeleteFunc(slices.Clone(s.members), func(r *replica) bool { return r.ended() || slices.Contains(but, r) })
}

// handTo moves the lead. A busy machine can make one attempt fail.
func (s *set) handTo(r *replica) {
	s.t.Helper()
	eventually(s.t, func() error {
		if _, err := s.HandOver(s.t.Context(), r.raft); err != nil || s.leader() == r {
			return err
		}
		return errors.New("another has been elected")
	})
}

// steadily makes an attempt that an election can spoil. If it fails and there has been none, so does the test.
func (s *set) steadily(attempt func() error) {
	s.t.Helper()
	elections := func() (n int) {
		for _, r := range s.members {
			r.awaitReady()
			n += len(regexp.MustCompile(`msg="(stopped leading|no leader|new leader)"`).FindAllString(r.output(), -1))
		}
		return n
	}
	for left := 2; ; left-- {
		before := elections()
		err := attempt()
		if err == nil {
			return
		}
		if left == 0 || elections() == before {
			s.t.Fatal(err)
		}
		s.t.Log("again, as there was an election: ", err)
	}
}

// scrape returns the metrics of the leader and of a follower.
func (s *set) scrape() (leader, follower string) {
	s.t.Helper()
	eventually(s.t, func() error {
		r := s.leader()
		if leader, follower = r.get("/metrics"), s.others(r)[0].get("/metrics"); s.leader() != r || !strings.Contains(leader, "\ntender_jobs ") {
			return errors.New("the lead has changed")
		}
		return nil
	})
	return leader, follower
}

// awaitLines waits until a file that tasks write to has so many lines, and fails at more.
func (c cluster) awaitLines(name string, want int) {
	c.t.Helper()
	eventually(c.t, func() error {
		text := readFile(c.t, filepath.Join(c.dir, name))
		switch got := strings.Count(text, "\n"); {
		case got > want:
			c.t.Fatalf("%s has more than %d lines:\n%s", name, want, text)
		case got < want:
			return fmt.Errorf("%s has %d of %d lines", name, got, want)
		}
		return nil
	})
}

// sending waits until requests that are made with its ctx have been written.
type sending struct {
	*sync.WaitGroup
	ctx context.Context
}

func awaitSent(t *testing.T, requests int) sending {
	sent := new(sync.WaitGroup)
	sent.Add(requests)
	return sending{sent, httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { sent.Done() }})}
}
