package mesos

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"sync"
)

// candidate is a master as its znode describes it.
type candidate struct {
	id       string // new at each start of a master
	endpoint url.URL
	hostname string
}

// term is the time for which one master leads.
type term struct {
	candidate
	ctx context.Context // ends, with the cause, when another master leads
	end context.CancelCauseFunc
}

// election holds what ZooKeeper last said. Only a new leader ends a term: an
// ensemble that is away or empty is no reason to drop a working subscription.
type election struct {
	*ensemble
	log     *slog.Logger
	heard   chan struct{} // closed after the first answer or failure
	changed chan struct{} // signalled when a term begins

	mu      sync.Mutex
	term    *term
	problem error
	hear    sync.Once
}

var errNoLeader = errors.New("no master is registered")

func newElection(e *ensemble, log *slog.Logger) *election {
	return &election{ensemble: e, log: log, heard: make(chan struct{}), changed: make(chan struct{}, 1)}
}

func (e *election) elected(leader candidate) {
	e.mu.Lock()
	defer e.mu.Unlock()
	defer e.hear.Do(func() { close(e.heard) })
	e.problem = nil
	if e.term != nil {
		if e.term.candidate == leader {
			return
		}
		e.term.end(fmt.Errorf("ZooKeeper names a new leader, %s", leader.endpoint.Host))
	}
	e.term = &term{candidate: leader}
	e.term.ctx, e.term.end = context.WithCancelCause(context.Background())
	select {
	case e.changed <- struct{}{}:
	default:
	}
}

func (e *election) failed(server string, err error) {
	err = fmt.Errorf("ZooKeeper %s: %w", server, err)
	e.mu.Lock()
	defer e.mu.Unlock()
	defer e.hear.Do(func() { close(e.heard) })
	if e.problem == nil && e.term != nil {
		e.log.Warn("ZooKeeper names no leader for now", "error", err)
	}
	e.problem = err
}

// current returns the term of the master to try, or nil, and what is wrong with ZooKeeper, if anything.
func (e *election) current(ctx context.Context) (*term, error) {
	select {
	case <-e.heard:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	select {
	case <-e.changed:
	default:
	}
	if errors.Is(e.problem, errNoLeader) {
		return nil, e.problem
	}
	return e.term, e.problem
}
