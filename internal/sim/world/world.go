// Package world runs the real scheduling core against a simulated Mesos in
// virtual time. Left alone, the network is instant and nothing fails; the hooks
// of Config and the methods in mishaps.go let a caller make anything go wrong.
package world

import (
	"container/heap"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

// Config describes a world. Every function may be nil.
type Config struct {
	Agents []agentfile.Agent
	// Roles defaults to * and every role that an agent reserves for.
	Roles []string
	// Seed goes into task IDs.
	Seed uint64
	// Lifetime says how long a task runs before it finishes, or false if it runs until it is killed.
	Lifetime       func(job string, instance uint32) (time.Duration, bool)
	Started, Ended func(Task)
	// Decided is told of each turn of the core, and of the wall time that it took.
	Decided func(launches int, took time.Duration)
	// Told gets the events that the core has stored.
	Told func([]records.Event)
	// OpenSecret is the scheduler's way to decrypt a secret.
	OpenSecret func(*records.Secret) ([]byte, error)
	// Usage says what the scheduler does with the reports of Sample.
	Usage scheduler.UsageConfig
	// Trouble, unless it is nil, makes the world unreliable.
	Trouble Trouble
}

// Task is a task on its agent.
type Task struct {
	ID, Job  string
	Instance uint32
	// Agent is an index into Config.Agents.
	Agent int
	// Resources has the ports too. Ports lists them in the order of the spec.
	Resources offers.Resources
	Ports     []uint32
	// Command is its shell command, and Volume the ID of its persistent volume, if it has one.
	Command, Volume string
	// User is empty for that of the framework.
	User string
}

// World is a cluster and its scheduler.
type World struct {
	config Config
	now    time.Duration
	skew   time.Duration // of the scheduler's clock
	agenda agenda
	// busyUntil is how long the core's timers are worth waiting for.
	busyUntil time.Duration
	// patience is the longest that a service's or a queue's settings can put off its next step.
	patience time.Duration
	server   server
	master   master
	errs     []error
}

var epoch = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// New gives a world whose scheduler has an empty store and is about to subscribe.
func New(config Config) (*World, error) {
	if config.Roles == nil {
		config.Roles = rolesOf(config.Agents)
	}
	w := &World{config: config, master: master{byID: map[string]*agent{}, tasks: map[string]*task{}, offers: map[string]*offer{}}}
	for i := range config.Agents {
		w.master.agents = append(w.master.agents, w.newAgent(i))
	}
	return w, w.Start(nil)
}

func rolesOf(agents []agentfile.Agent) []string {
	roles := []string{"*"}
	for _, a := range agents {
		for _, r := range a.Resources.Proto("") {
			for _, reservation := range r.Reservations {
				if !slices.Contains(roles, reservation.GetRole()) {
					roles = append(roles, reservation.GetRole())
				}
			}
		}
	}
	return roles
}

// Now is the virtual time since the start.
func (w *World) Now() time.Duration { return w.now }

// Time is what the scheduler's clock shows.
func (w *World) Time() time.Time { return epoch.Add(w.now + w.skew) }

// Core gives the scheduler, or nil while it is down.
func (w *World) Core() *scheduler.Core { return w.server.core }

// Apply applies jobs as a user would.
func (w *World) Apply(specs []jobs.Spec) error {
	return w.Command(func(core *scheduler.Core, now time.Time) error {
		for _, spec := range specs {
			if r := spec.Rollout; r != nil {
				wait := time.Duration(*r.MinHealthy + *spec.LeaveDelay)
				if _, found := core.Job(spec.Name); found {
					wait += time.Duration(*r.Deadline) // after which it may be reverted
				}
				w.patience = max(w.patience, wait)
			}
		}
		w.keepBusy(settling)
		_, err := core.Apply(specs, "sim", now)
		return err
	})
}

// Command gives the core an input of the caller's.
func (w *World) Command(command func(*scheduler.Core, time.Time) error) error {
	if w.server.core == nil {
		return errors.New("the scheduler is down")
	}
	w.flushSoon()
	core := w.server.core
	tree := core.Tree()
	err := command(core, w.Time())
	if core.Tree() != tree {
		for q := range core.Tree().All {
			for _, wait := range []*time.Duration{q.PreemptMin, q.PreemptFair} {
				if wait != nil {
					w.patience = max(w.patience, *wait)
				}
			}
		}
	}
	w.keepBusy(settling)
	return err
}

// AgentID gives the ID that an agent has now.
func (w *World) AgentID(agent int) string { return w.master.agents[agent].id }

// Free gives what no task has on an agent.
func (w *World) Free(agent int) offers.Resources {
	a := w.master.agents[agent]
	free := a.unoffered
	for _, o := range a.offers {
		free = free.Add(o.resources)
	}
	return free
}

// Err gives what the scheduler has done that Mesos would refuse, or that loses tasks.
func (w *World) Err() error { return errors.Join(w.errs...) }

func (w *World) violated(format string, args ...any) {
	w.errs = append(w.errs, fmt.Errorf(format, args...))
}

// After these times without a launch, an ending or a command, all that the core's
// timers can do in a reliable world is to repeat themselves. The longer one
// covers the delay before a service's task is replaced.
const (
	settling        = 10 * time.Second
	serviceSettling = 6 * time.Minute
)

func (w *World) keepBusy(d time.Duration) { w.busyUntil = max(w.busyUntil, w.now+w.patience+d) }

// Step runs the next instant. It gives false if that is after until, or if
// nothing more can happen.
func (w *World) Step(until time.Duration) bool {
	// Offers that are kept for a held agent are given back when its time is up.
	next, found := w.server.wake, w.server.waking && (w.config.Trouble != nil || w.Outstanding() > 0 || w.server.wake <= w.busyUntil)
	if len(w.agenda.entries) > 0 && (!found || w.agenda.entries[0].at < next) {
		next, found = w.agenda.entries[0].at, true
	}
	if !found || next > until {
		return false
	}
	w.now = max(w.now, next)
	for {
		switch {
		case len(w.agenda.entries) > 0 && w.agenda.entries[0].at <= w.now:
			heap.Pop(&w.agenda).(*entry).do()
		case w.server.waking && w.server.wake <= w.now:
			w.flush()
		default:
			return true
		}
	}
}

// At has do called at a virtual time, after all that is already set for that time.
func (w *World) At(at time.Duration, do func()) {
	w.agenda.count++
	heap.Push(&w.agenda, &entry{max(at, w.now), w.agenda.count, do})
}

func (w *World) after(d time.Duration, do func()) { w.At(w.now+min(d, 1<<62-w.now), do) }

type entry struct {
	at    time.Duration
	order uint64
	do    func()
}

type agenda struct {
	entries []*entry
	count   uint64
}

func (a *agenda) Len() int      { return len(a.entries) }
func (a *agenda) Swap(i, j int) { a.entries[i], a.entries[j] = a.entries[j], a.entries[i] }
func (a *agenda) Push(x any)    { a.entries = append(a.entries, x.(*entry)) }

func (a *agenda) Less(i, j int) bool {
	x, y := a.entries[i], a.entries[j]
	return x.at < y.at || x.at == y.at && x.order < y.order
}

func (a *agenda) Pop() any {
	last := len(a.entries) - 1
	e := a.entries[last]
	a.entries[last], a.entries = nil, a.entries[:last]
	return e
}

// Trouble decides what goes wrong, and watches what happens.
type Trouble interface {
	// Turn takes the place of sending the core's calls: it stores the changes and
	// calls Send, unless it calls Crash first.
	Turn(scheduler.Output)
	// Fate decides what the network does with a call.
	Fate(*protos.Call) Fate
	// Lag is how long the next event, or an agent's next action, takes.
	Lag() time.Duration
	// Quirk reports whether the quirk is to happen this time.
	Quirk(Quirk) bool
	// Conduct decides how a task that starts will behave.
	Conduct(Task) Conduct
	// HasUser reports whether the agent of a task knows its user.
	HasUser(Task) bool
	// Received is told of each event that reaches the core, and Answered of each answer.
	Received(*protos.Event)
	Answered(id scheduler.CallID, accepted bool)
}

// Fate is what becomes of a call.
type Fate struct {
	// Delay is how long it takes to arrive, unless it is Lost.
	Delay time.Duration
	Lost  bool
	// FailsAfter, unless it is 0, is when the caller sees it fail, whether or not it arrives.
	FailsAfter time.Duration
}

// Quirk is something that Mesos or a task does now and then.
type Quirk int

// The quirks.
const (
	TaskHangs    Quirk = iota // in STAGING
	TaskFails                 // soon after its start
	TaskSickens               // a while after it has passed its health check
	TaskRecovers              // before its health check kills it
	KillIgnored               // by the agent
	UpdateEchoes              // it comes again, much later
	ExecutorDies              // before it has started the program
	ResultLost                // with the executor, as when the program ends while its agent restarts
)

func (w *World) lag() time.Duration {
	if w.config.Trouble == nil {
		return 0
	}
	return w.config.Trouble.Lag()
}

func (w *World) quirk(q Quirk) bool { return w.config.Trouble != nil && w.config.Trouble.Quirk(q) }
