package web

import (
	"context"
	"sync"
	"time"

	"github.com/tender/tender/client"
)

// The replicas are not asked again within peersFresh, and an answer is not shown after peersOld.
const peersFresh, peersOld = time.Second, 30 * time.Second

// peers remembers the replicas' last answer. Asking waits for the network, and longest when one
// of them is away, so an open overview shows the last answer while the next is on its way.
type peers struct {
	mu       sync.Mutex
	replicas []client.Replica
	answered time.Time
	asking   bool
}

func (p *peers) list(ask func(context.Context) client.ReplicaList) []client.Replica {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch age := time.Since(p.answered); {
	case p.asking:
	case age >= peersOld:
		p.replicas, p.answered = ask(context.Background()).Replicas, time.Now()
	case age >= peersFresh:
		p.asking = true
		go func() {
			replicas := ask(context.Background()).Replicas
			p.mu.Lock()
			defer p.mu.Unlock()
			p.replicas, p.answered, p.asking = replicas, time.Now(), false
		}()
	}
	return p.replicas
}
