package replica

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/store"
	"github.com/tender/tender/internal/webhook"
)

// drainTimeout is how long a leader that leaves waits for the requests under way, and then for its last commit.
const drainTimeout = 2 * time.Second

var errLost = errors.New("this replica has lost the lead")

// Term is one replica's unbroken time in the lead. It is a server.Lead and a webhook.Keeper.
type Term struct {
	node   *Node
	raft   *raft.Raft
	number uint64
	// ended ends with the lead, or at a commit that fails. Nothing is committed after that.
	ended context.Context
	end   context.CancelCauseFunc

	mu       sync.Mutex
	handler  http.Handler
	closed   bool
	requests sync.WaitGroup
}

// handOver asks the leader to make way for a member.
type handOver struct {
	to   raft.Server
	done chan<- error
}

// lead runs one term.
func (n *Node) lead(ctx context.Context, r *raft.Raft) error {
	t := &Term{node: n, raft: r, number: r.CurrentTerm()}
	t.ended, t.end = context.WithCancelCause(n.failed)
	defer t.end(errLost)
	working, stop := context.WithCancel(t.ended)
	defer stop()
	finished := make(chan error, 1)
	go func() { finished <- t.work(working) }()
	// Requests under way and the last commit get to finish, so that no write is left in doubt.
	resign := func() error {
		t.close(drainTimeout)
		stop()
		defer time.AfterFunc(drainTimeout, func() { t.end(errLost) }).Stop()
		return <-finished
	}
	for {
		select {
		case <-r.LeaderCh():
			if !n.leads(t.number) {
				t.end(errLost)
			}
		case err := <-finished:
			t.close(0)
			pause(ctx, beat) // if Raft still has it lead, what made it fail may last a moment
			return err
		case order := <-n.handOvers:
			err := resign()
			order.done <- n.transfer(r, order.to)
			return err
		case <-ctx.Done():
			heir, noHeir := n.heir(n.failed, "")
			err := resign()
			if noHeir == nil {
				_ = n.transfer(r, heir) // which logs it, and the others will hold an election
			}
			return err
		}
	}
}

// work returns only an error that the replica cannot outlive.
func (t *Term) work(ctx context.Context) error {
	n := t.node
	// Once an entry of this term is applied, the store has all that earlier leaders committed.
	err := t.propose(header{}, nil)
	if err == nil {
		n.leadsHeld.Add(1)
		n.log.Info("leading", "term", t.number)
		n.workers.Go(func() { n.tend(ctx) })
		err = n.config.Lead(ctx, t)
	}
	if cause := context.Cause(t.ended); cause != nil {
		n.log.Warn("stopped leading", "term", t.number, "cause", cause)
		return nil
	}
	return err
}

func (n *Node) transfer(r *raft.Raft, to raft.Server) error {
	address := addressOf(to.Address)
	err := r.LeadershipTransferToServer(to.ID, to.Address).Error()
	// The heir may need this replica's vote, so it stays until that has won.
	for deadline := time.Now().Add(4 * silence); err == nil && n.leader() != address; time.Sleep(beat / 10) {
		if time.Now().After(deadline) {
			err = errors.New("it was not elected")
		}
	}
	if err != nil {
		n.log.Warn("cannot hand over the lead", "to", address, "error", err)
		return fmt.Errorf("cannot hand the lead to %s: %w", address, err)
	}
	n.log.Info("handed over the lead", "to", address)
	return nil
}

// Serve has handler answer the requests of all replicas while the term lasts.
func (t *Term) Serve(handler http.Handler) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.handler = handler; !t.closed {
		t.node.serving.Store(t)
	}
}

// enter lets a request in unless the term is closing. If it counts, the caller calls requests.Done.
func (t *Term) enter(counts bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.closed && counts {
		t.requests.Add(1)
	}
	return !t.closed
}

func (t *Term) close(patience time.Duration) {
	t.mu.Lock()
	t.closed = true
	t.node.serving.Store(nil)
	t.mu.Unlock()
	ctx, drained := context.WithCancel(t.ended)
	go func() {
		t.requests.Wait()
		drained()
	}()
	pause(ctx, patience)
}

// Store returns the replica's store.
func (t *Term) Store() *store.Store { return t.node.machine.store.Load() }

// Commit returns once a quorum has the changes, and the store too.
func (t *Term) Commit(changes *records.Changes) error {
	data, err := changes.Marshal()
	if err != nil {
		return err
	}
	return t.propose(header{}, data)
}

// Positions returns those that any leader saved last.
func (t *Term) Positions() (webhook.Positions, error) {
	return t.node.machine.mark.Load().Webhooks, nil
}

// SavePositions commits them.
func (t *Term) SavePositions(p webhook.Positions) error { return t.propose(header{Webhooks: &p}, nil) }

func (t *Term) propose(h header, data []byte) error {
	h.Term = t.number
	entry, err := newEntry(h, data)
	if err != nil {
		return err
	}
	if t.ended.Err() != nil {
		return context.Cause(t.ended)
	}
	// This returns once Raft has the entry, so it is ahead of all that a later term proposes.
	future := t.raft.ApplyLog(entry, callTimeout)
	if err = await(t.ended, future); err == nil {
		err, _ = future.Response().(error)
	}
	if err != nil {
		t.end(fmt.Errorf("%w (%w)", errLost, err))
		return context.Cause(t.ended)
	}
	return nil
}

// await is future.Error with an end: Raft answers no entry that is committed and not yet applied when it shuts down.
func await(ctx context.Context, future raft.Future) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Confirm returns nil if a quorum is still in this term, so that no other leader
// can have committed anything before the call.
//
// Raft's VerifyLeader will not do. It counts members that have no vote, and answers to
// heartbeats that were sent before the call, as a process finds them when it is thawed.
func (t *Term) Confirm(ctx context.Context) error {
	voters := t.node.voters()
	votes := make(chan bool, len(voters))
	for _, s := range voters {
		go func() {
			// To cancel a question would cost its connection.
			found, err := t.node.ask(t.node.network.ctx, addressOf(s.Address))
			votes <- err == nil && found.ID == string(s.ID) && found.Term == t.number
		}()
	}
	for needed, left := quorum(len(voters)), len(voters); needed > 0; left-- {
		if left < needed {
			return errors.New("this replica cannot confirm its lead with a quorum")
		}
		select {
		case vote := <-votes:
			if vote {
				needed--
			}
		case <-t.ended.Done():
			return context.Cause(t.ended)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return context.Cause(t.ended)
}
