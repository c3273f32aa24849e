package web

import (
	"context"
	"sync"
	"time"

	"github.com/tender/tender/client"
)

const (
	// The replicas are not asked again within peersFresh, and an answer is not shown after peersOld.
	peersFresh, peersOld = time.Second, 30 * time.Second
	// peersPatience is how long a visit waits if there is no answer to show.
	peersPatience = 100 * time.Millisecond
)

// peers remembers the replicas' last answer. Asking waits for the network, and longest when one
// of them is away, so an open overview shows the last answer while the next is on its way.
type peers struct {
	mu       sync.Mutex
	replicas []client.Replica
	answered time.Time
	asking   chan struct{} // closed by the answer, and nil from then on
}

// list gives nil if the replicas have yet to answer.
func (p *peers) list(ask func(context.Context) client.ReplicaList) []client.Replica {
	replicas, asking := p.recent(ask)
	if replicas == nil {
		select {
		case <-asking:
			replicas, _ = p.recent(ask)
		case <-time.After(peersPatience):
		}
	}
	return replicas
}

// recent gives the last answer unless it is too old, and asks again if that is due.
func (p *peers) recent(ask func(context.Context) client.ReplicaList) (_ []client.Replica, asking <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	age := time.Since(p.answered)
	if age >= peersOld {
		p.replicas = nil
	}
	if age >= peersFresh && p.asking == nil {
		p.asking = make(chan struct{})
		go func() {
			replicas := ask(context.Background()).Replicas
			p.mu.Lock()
			defer p.mu.Unlock()
			close(p.asking)
			p.replicas, p.answered, p.asking = replicas, time.Now(), nil
		}()
	}
	return p.replicas, p.asking
}
