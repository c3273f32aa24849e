// Package replica makes several servers one, with Raft. The store is the state
// machine, and each commit of the framework is one entry of the log. Only the
// leader runs a framework, and the others hand their requests to it.
package replica

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tender/tender/internal/secrets"
	"github.com/tender/tender/internal/store"
)

const (
	// silence is how long a leader lasts without a quorum. Followers call an election after one to three times that.
	silence = 750 * time.Millisecond
	// beat is the time between looks at what Raft does not announce.
	beat = 100 * time.Millisecond
)

// Node is one replica.
type Node struct {
	config  Config
	log     *slog.Logger
	id      string // random, and as old as the data directory
	segment int64

	machine *machine
	journal *journal                  // nil until raft is
	raft    atomic.Pointer[raft.Raft] // nil until the node is a member
	resumed bool                      // whether it was a member at its start
	hasData bool                      // whether it brings data into a set that is yet to be founded
	called  chan struct{}             // has an item once a leader or candidate has reached it

	network               *network
	raftInbox, httpInbox  *inbox
	questions, forwarding *http.Transport

	// failed ends at an error after which the replica cannot go on.
	failed   context.Context
	fail     context.CancelCauseFunc
	hangUp   context.CancelFunc
	workers  sync.WaitGroup
	stopping atomic.Bool

	serving   atomic.Pointer[Term] // nil while this replica takes no requests itself
	handOvers chan handOver
	changing  sync.Mutex // held for each change of members
	leadsHeld atomic.Uint64
	answering atomic.Int64 // voters, when the leader last asked
}

// Open opens the data directory and the address. The node takes part once it runs.
func Open(config Config) (_ *Node, err error) {
	config.SecretsKeyFile = cmp.Or(config.SecretsKeyFile, filepath.Join(config.DataDir, "secrets.key"))
	config.Peers = slices.Sorted(slices.Values(config.Peers))
	n := &Node{
		config: config, log: config.Logger, segment: segmentBytes, network: &network{},
		called: make(chan struct{}, 1), handOvers: make(chan handOver),
	}
	if n.network.secure, err = loadTLS(config.KeyFile, n.log); err != nil {
		return nil, err
	}
	n.failed, n.fail = context.WithCancelCause(context.Background())
	n.machine = &machine{config: config, fail: n.fail}
	if err := n.machine.open(); err != nil {
		return nil, err
	}
	n.network.ctx, n.hangUp = context.WithCancel(context.Background())
	if err := n.open(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Node) open() (err error) {
	if err := n.resume(); err != nil {
		return err
	}
	if n.resumed = n.journal != nil; !n.resumed {
		if n.hasData, err = n.inspect(); err != nil {
			return err
		}
	}
	if n.id, err = loadID(filepath.Join(n.config.DataDir, raftDir)); err != nil {
		return err
	}
	listen := cmp.Or(n.config.Listen, n.config.Address)
	if n.network.listener, err = net.Listen("tcp", listen); err != nil {
		return fmt.Errorf("cannot listen for the other replicas: %w; if %s is not this machine's own, say what to bind with --raft-listen", err, listen)
	}
	n.raftInbox, n.httpInbox = newInbox(string(voter(n.id, n.config.Address).Address)), newInbox(listen)
	n.questions, n.forwarding = n.newHTTPTransport(maxQuestions), n.newHTTPTransport(0)
	return nil
}

// resume opens the log of a member, and checks that the store and the key still belong to it.
func (n *Node) resume() (err error) {
	if !store.IsReplica(n.config.DataDir) {
		return nil
	}
	if n.journal, err = openJournal(n.config.DataDir, n.fail); err != nil {
		return err
	}
	if j := n.journal; j.unused() {
		// It stopped as it began, or the file has been emptied. Either way it must not vote under its old ID.
		n.journal = nil
		return errors.Join(j.Close(), os.RemoveAll(filepath.Dir(j.path)))
	}
	if err := n.journal.guard(n.journal.check); err != nil {
		return err
	}
	if err := n.journal.claim(n.config.Address); err != nil {
		return err
	}
	if n.journal.snapshot.Load() == nil {
		return nil
	}
	if err := n.journal.follows(n.machine); err != nil {
		return err
	}
	_, err = n.machine.secretsKey()
	return err
}

// follows checks that the log has all that the store lacks.
func (j *journal) follows(m *machine) error {
	if meta := j.snapshot.Load(); meta != nil && m.applied() < meta.Index {
		return fmt.Errorf("the store in %s is older than its log, so it has been removed or replaced: %s", m.config.DataDir, wipeAdvice)
	}
	return nil
}

func loadID(dir string) (string, error) {
	path := filepath.Join(dir, idFile)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if err := secrets.WriteFile(path, secrets.Random()); err != nil {
			return "", fmt.Errorf("cannot keep the replica's ID: %w", err)
		}
	}
	random, _, err := secrets.ReadFile(path, "the replica's ID")
	if err != nil {
		return "", fmt.Errorf("%w; %s", err, wipeAdvice)
	}
	return hex.EncodeToString(random)[:len(httpDoor)], nil
}

// Run takes part in the set until ctx ends, and then hands over the lead if it
// has it. It returns an error if it cannot go on. Until Close, it still votes and forwards.
func (n *Node) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(n.failed, cancel)()
	context.AfterFunc(ctx, func() { n.stopping.Store(true) })
	n.workers.Go(func() { n.network.accept(n.door) })
	n.workers.Go(n.servePeers)

	var err error
	if !n.resumed {
		err = n.join(ctx)
	}
	if err == nil && ctx.Err() == nil {
		err = n.takePart(ctx)
	}
	return cmp.Or(context.Cause(n.failed), err)
}

func (n *Node) door(name string) *inbox {
	switch {
	case name == httpDoor:
		return n.httpInbox
	case name != n.id || n.hasData && n.raft.Load() == nil:
		return nil
	}
	select {
	case n.called <- struct{}{}:
	default:
	}
	return n.raftInbox
}

func (n *Node) takePart(ctx context.Context) error {
	config := raft.DefaultConfig()
	config.LocalID, config.Logger = raft.ServerID(n.id), newRaftLog(n.log)
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = silence, silence, silence
	config.CommitTimeout, config.MaxAppendEntries = beat, 16
	config.SnapshotThreshold, config.NoSnapshotRestoreOnStart = math.MaxUint64, true // see trim and snapshots
	config.ShutdownOnRemove = false
	fsm := &snapshots{machine: n.machine, journal: n.journal}
	r, err := raft.NewRaft(config, fsm, n.journal, n.journal, fsm, n.newTransport(config.Logger))
	if err != nil {
		return fmt.Errorf("the log %s: %w; %s", n.journal.path, err, wipeAdvice)
	}
	n.raft.Store(r)
	n.workers.Go(func() { n.watch(r) })
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-r.LeaderCh():
		}
		for r.State() == raft.Leader && ctx.Err() == nil {
			if err := n.lead(ctx, r); err != nil {
				return err
			}
		}
	}
}

// watch trims the log, and tells of each change of leader.
func (n *Node) watch(r *raft.Raft) {
	for known := ""; pause(n.network.ctx, beat); n.trim(r) {
		switch leader := n.leader(); leader {
		case known:
		case "":
			n.log.Warn("no leader", "cause", n.whyNoLeader())
			known = leader
		default:
			n.log.Info("new leader", "leader", leader, "term", r.CurrentTerm())
			known = leader
		}
	}
}

// Close leaves the set without a word, and frees the data directory.
func (n *Node) Close() (err error) {
	n.hangUp()
	if r := n.raft.Load(); r != nil {
		err = r.Shutdown().Error()
	}
	if n.network.listener != nil {
		err = errors.Join(err, n.network.listener.Close(), n.httpInbox.Close())
	}
	n.workers.Wait()
	if n.journal != nil {
		err = errors.Join(err, n.journal.Close())
	}
	return errors.Join(err, n.machine.close())
}

// leader returns the address of the replica that this one takes for the leader, or "".
func (n *Node) leader() string {
	if r := n.raft.Load(); r != nil {
		address, _ := r.LeaderWithID()
		return addressOf(address)
	}
	return ""
}

func (n *Node) leads(term uint64) bool {
	r := n.raft.Load()
	return r != nil && r.State() == raft.Leader && r.CurrentTerm() == term
}

// servers returns the members, as far as this replica knows.
func (n *Node) servers() []raft.Server {
	if r := n.raft.Load(); r != nil {
		return r.GetConfiguration().Configuration().Servers
	}
	return nil
}

func (n *Node) voters() []raft.Server {
	return slices.DeleteFunc(slices.Clone(n.servers()), func(s raft.Server) bool { return s.Suffrage != raft.Voter })
}

func (n *Node) isSelf(s raft.Server) bool { return string(s.ID) == n.id }

// whyNoLeader names no host, as /readyz tells it to anyone.
func (n *Node) whyNoLeader() string {
	switch servers := n.servers(); {
	case len(servers) == 0:
		return "this replica is not part of a set yet, and its log says what it waits for"
	case !slices.ContainsFunc(servers, n.isSelf):
		return "this replica has been removed from its set"
	default:
		voters := len(n.voters())
		return fmt.Sprintf("a leader needs %d of the %d replicas, and 'tender replicas' shows which answer", quorum(voters), voters)
	}
}

func quorum(voters int) int { return voters/2 + 1 }
