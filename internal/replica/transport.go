package replica

import (
	"context"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	callTimeout = 5 * time.Second
	pooledConns = 2 // for heartbeats and for entries
)

// voter is how Raft knows a member. Its address holds the ID too, as that is all that Dial is told.
func voter(id, address string) raft.Server {
	return raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id + "@" + address)}
}

func addressOf(s raft.ServerAddress) string {
	_, address, _ := strings.Cut(string(s), "@")
	return address
}

type streams struct {
	*inbox
	network *network
}

func (s streams) Dial(target raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	id, address, _ := strings.Cut(string(target), "@")
	conn, err := s.network.dial(s.network.ctx, address, id)
	if err != nil {
		return nil, err
	}
	return &steadyConn{Conn: conn}, nil
}

// steadyConn gives a call its time anew with each piece that is sent. Raft allows entries of any size
// the same time, and on a slow link would send those of a large commit again and again in vain.
type steadyConn struct {
	net.Conn
	allowed time.Duration
}

func (c *steadyConn) SetDeadline(deadline time.Time) error {
	c.allowed = time.Until(deadline)
	return c.Conn.SetDeadline(deadline)
}

func (c *steadyConn) Write(p []byte) (written int, err error) {
	for piece := range slices.Chunk(p, raft.DefaultTimeoutScale) {
		n, err := c.Conn.Write(piece)
		if written += n; err != nil {
			return written, err
		}
		_ = c.Conn.SetDeadline(time.Now().Add(c.allowed)) // if it fails, so does the next write or read
	}
	return written, nil
}

// transport makes up for what Raft does badly when a member has been away.
type transport struct {
	*raft.NetworkTransport
	node  *Node
	calls chan raft.RPC
}

func (n *Node) newTransport(log hclog.Logger) transport {
	t := transport{raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: streams{n.raftInbox, n.network}, Logger: log, Timeout: callTimeout, MaxPool: pooledConns,
		MaxRPCsInFlight: 1, // the framework commits one batch at a time
	}), n, make(chan raft.RPC)}
	n.workers.Go(func() {
		for {
			select {
			case call := <-t.NetworkTransport.Consumer():
				t.queue(call)
			case <-n.network.ctx.Done():
				return
			}
		}
	})
	return t
}

func (t transport) Consumer() <-chan raft.RPC { return t.calls }

func (t transport) queue(call raft.RPC) {
	select {
	case t.calls <- call:
	case <-t.node.network.ctx.Done():
	}
}

// SetHeartbeatHandler lets a heartbeat skip Raft's loop only if it changes
// nothing. One that deposed a leader behind the loop's back would let that append
// its next entry under the new leader's term, and their logs would seem to match.
func (t transport) SetHeartbeatHandler(handle func(raft.RPC)) {
	t.NetworkTransport.SetHeartbeatHandler(func(call raft.RPC) {
		r, term := t.node.raft.Load(), call.Command.(*raft.AppendEntriesRequest).Term
		if r != nil && r.State() == raft.Follower && r.CurrentTerm() == term {
			handle(call)
		} else {
			t.queue(call)
		}
	})
}

func (t transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	err := t.NetworkTransport.AppendEntries(id, target, req, resp)
	if heartbeat := req.PrevLogEntry == 0; err != nil && !heartbeat {
		t.awaitReturn(id, target, req.Term)
	}
	return err
}

// InstallSnapshot sends the store as it is now. See snapshots.
func (t transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, _ io.Reader) error {
	image, size, err := t.node.machine.image()
	if err == nil {
		defer image.Close()
		t.node.log.Info("sending the store", "to", addressOf(target), "bytes", size)
		req.Size = size
		err = t.NetworkTransport.InstallSnapshot(id, target, req, resp, image)
	}
	if err != nil && t.node.network.ctx.Err() == nil {
		t.node.log.Warn("cannot send the store", "to", addressOf(target), "error", err)
		t.awaitReturn(id, target, req.Term)
	}
	return err
}

// awaitReturn holds a failure back until the member answers again. Raft pauses
// longer after each, up to 10 s, and in a rolling restart no commit could be made meanwhile.
func (t transport) awaitReturn(id raft.ServerID, target raft.ServerAddress, term uint64) {
	n := t.node
	for n.leads(term) && slices.ContainsFunc(n.servers(), func(s raft.Server) bool { return s.ID == id }) {
		if found, err := n.ask(n.network.ctx, addressOf(target)); err == nil && found.ID == string(id) || !pause(n.network.ctx, beat) {
			return
		}
	}
}

func (t transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	return pastThePool(func() error { return t.NetworkTransport.RequestPreVote(id, target, req, resp) })
}

func (t transport) RequestVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	return pastThePool(func() error { return t.NetworkTransport.RequestVote(id, target, req, resp) })
}

// pastThePool repeats a call that found a connection from before the other's
// restart. Each of those would cost a round of the election.
func pastThePool(call func() error) (err error) {
	for range pooledConns + 1 {
		if err = call(); err == nil || timedOut(err) {
			break
		}
	}
	return err
}

// raftLog logs at the level debug: Raft repeats itself several times a second, and the node says what matters.
type raftLog struct{ log *slog.Logger }

func (l raftLog) Accept(_ string, _ hclog.Level, message string, args ...any) {
	l.log.Log(context.Background(), slog.LevelDebug, "raft: "+message, args...)
}

func newRaftLog(log *slog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Level: hclog.Off, Output: io.Discard})
	logger.RegisterSink(raftLog{log})
	return logger
}
