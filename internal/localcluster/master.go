package localcluster

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

// mesosVersion is the last release of the Mesos whose protocol the cluster speaks.
const mesosVersion = "1.11.0"

type set[T comparable] map[T]struct{}

func (s set[T]) add(item T) { s[item] = struct{}{} }

// master is the state of the master and of its agents.
type master struct {
	// These do not change once the cluster serves.
	id         string
	started    time.Time
	advertised string
	log        *slog.Logger
	machine    *machine // Nil under NoExec.
	agentList  []*agent
	agents     map[string]*agent
	capacity   offers.Quantities
	wake       chan struct{} // Wakes the allocator.

	mu            sync.Mutex
	stopped       bool
	frameworks    map[string]*framework
	removed       []string // The IDs of the frameworks removed last.
	frameworkSeq  int
	offers        map[string]*offer
	inverseOffers map[string]*inverseOffer
	offerSeq      int
	accounts      map[string]*account // By path in the role tree.
	maintained    set[*agent]
	schedule      map[machineID][]*agent // The machines in the maintenance schedule.

	// What the next allocation looks at.
	spare      set[*agent] // Agents with enough free to be offered.
	changed    []*agent
	allChanged bool
	batch      *time.Timer // Not nil while changes wait for it.
}

// agent is one agent, as both it and the master know it.
type agent struct {
	agentfile.Agent
	id       string
	port     int32
	capacity offers.Quantities

	total      offers.Resources // Resources, with the dynamic reservations and volumes.
	free, used offers.Resources // What is neither is offered.
	changed    bool
	offers     set[*offer]
	tasks      set[*task] // Those that hold resources.

	unavailability *protos.Unavailability
	inverseOffers  map[*framework]*inverseOffer
	answers        map[string]protos.InverseOfferStatus // The last of each framework, by its ID.
}

func newMaster(agents []agentfile.Agent, log *slog.Logger) *master {
	m := &master{
		id: newUUID(), started: time.Now(), log: log, wake: make(chan struct{}, 1),
		agents: map[string]*agent{}, frameworks: map[string]*framework{},
		offers: map[string]*offer{}, inverseOffers: map[string]*inverseOffer{},
		accounts: map[string]*account{}, maintained: set[*agent]{}, spare: set[*agent]{},
	}
	for i, described := range agents {
		a := &agent{
			Agent: described, id: agentID(described, i), capacity: described.Resources.Scalars(),
			total: described.Resources, free: described.Resources, offers: set[*offer]{}, tasks: set[*task]{},
		}
		m.agentList = append(m.agentList, a)
		m.agents[a.id] = a
		m.capacity = m.capacity.Add(a.capacity)
		m.spare.add(a)
	}
	return m
}

// agentID is the same at every start, like that of an unchanged Mesos agent after
// a reboot. So a framework learns that its old tasks are GONE, and can still read their logs.
func agentID(a agentfile.Agent, index int) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q%q", a.Hostname, a.Resources)
	for _, attribute := range a.Attributes {
		fmt.Fprintf(sum, "%q%q", attribute.Name, offers.AttributeText(attribute))
	}
	return fmt.Sprintf("%x-S%d", sum.Sum(nil)[:8], index)
}

// after runs f under the lock. Stopping the timer cannot hold back an f that
// already waits for the lock, so f must check that it is still wanted.
func (m *master) after(d time.Duration, f func()) *time.Timer {
	return time.AfterFunc(d, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		f()
	})
}

func stopTimer(t **time.Timer) {
	if *t != nil {
		(*t).Stop()
		*t = nil
	}
}

func (m *master) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stopped = true
	for _, f := range m.frameworks {
		m.removeFramework(f)
	}
	stopTimer(&m.batch)
}
