package world

import (
	"strconv"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/usage"
	"github.com/tender/tender/protos"
)

const frameworkID = "simulated-framework"

// server stands in for Tender's loop and its connection to the master.
type server struct {
	core  *scheduler.Core // nil while it is down
	lives int
	// stream is the number of its subscription, or 0.
	stream  int
	lastDue time.Duration // of an event, as a stream keeps its order
	wake    time.Duration
	waking  bool
	// took is the wall time of the inputs since the last turn.
	took time.Duration
}

// Start starts the scheduler from what it has stored.
func (w *World) Start(stored *records.Changes) error {
	s := &w.server
	s.lives++
	name := strconv.FormatUint(w.config.Seed, 36) + "x" + strconv.Itoa(s.lives)
	core, err := scheduler.New(scheduler.Config{Roles: w.config.Roles, Epoch: name, OpenSecret: w.config.OpenSecret, Usage: w.config.Usage}, stored, w.Time())
	if err != nil {
		return err
	}
	s.core = core
	w.flushSoon()
	w.connectSoon()
	return nil
}

func (w *World) connectSoon() {
	core := w.server.core
	w.after(w.lag(), func() {
		if w.server.core == core && w.server.stream == 0 {
			w.subscribe()
			w.server.stream = w.master.stream
			w.emit(&protos.Event{Type: protos.Event_SUBSCRIBED, Subscribed: &protos.Event_Subscribed{FrameworkID: protos.FrameworkID{Value: frameworkID}}})
			if w.config.Trouble == nil {
				w.ListAgents()
			}
		}
	})
}

// ListAgents gives the scheduler the master's list of agents.
func (w *World) ListAgents() {
	if w.server.core != nil {
		w.server.core.AgentsListed(w.agentList(), w.Time())
		w.flushSoon()
	}
}

// Sample gives the scheduler one poll of an agent, which it stamps with the agent's
// ID and its own clock. It reports false if either of the two is out of reach.
func (w *World) Sample(agent int, report usage.Report) bool {
	a := w.master.agents[agent]
	if w.server.core == nil || a.cutOff {
		return false
	}
	report.AgentID, report.Time = a.id, w.Time()
	w.server.core.Sampled(report, w.Time())
	w.flushSoon()
	return true
}

// flushSoon has the core flushed once all else that is due now has happened.
func (w *World) flushSoon() { w.server.wake, w.server.waking = w.now, true }

func (w *World) flush() {
	s := &w.server
	now, began := w.Time(), time.Now()
	out := s.core.Flush(now)
	took := s.took + time.Since(began)
	s.wake, s.waking, s.took = w.now+out.Wake.Sub(now), !out.Wake.IsZero(), 0
	if out.Fatal != nil {
		w.violated("the scheduler stopped: %w", out.Fatal)
	}
	if w.config.Decided != nil {
		w.config.Decided(launchesIn(out.Changes), took)
	}
	if w.config.Told != nil && out.Changes != nil {
		w.config.Told(out.Changes.Events)
	}
	if w.config.Trouble != nil {
		w.config.Trouble.Turn(out)
		return
	}
	for _, call := range out.Calls {
		w.Send(call)
	}
}

func launchesIn(changes *records.Changes) int {
	n := 0
	if changes != nil {
		for _, t := range changes.Tasks {
			if len(t.History) == 1 && t.Stop == "" {
				n++
			}
		}
	}
	return n
}

// Send sends one of the core's calls on the present subscription.
func (w *World) Send(call scheduler.Call) {
	stream, fate := w.server.stream, Fate{}
	if w.config.Trouble != nil {
		fate = w.config.Trouble.Fate(call.Call)
	}
	if fate.Delay > 0 && call.Call.Accept != nil {
		// The core overwrites its TaskInfos at the next Flush.
		data, err := call.Call.Marshal()
		if call.Call = new(protos.Call); err != nil || call.Call.Unmarshal(data) != nil {
			w.violated("an ACCEPT is not well formed: %w", err)
		}
	}
	answer := func(after time.Duration, accepted bool) {
		if call.ID == 0 {
			return
		}
		w.after(after, func() {
			if w.server.core == nil || w.server.stream != stream {
				return
			}
			if w.config.Trouble != nil {
				w.config.Trouble.Answered(call.ID, accepted)
			}
			w.server.core.Answered(call.ID, accepted, w.Time())
			w.flushSoon()
		})
	}
	if fate.FailsAfter > 0 {
		answer(fate.FailsAfter, false)
	}
	if fate.Lost {
		return
	}
	w.after(fate.Delay, func() {
		accepted := w.master.connected && w.master.stream == stream
		if accepted {
			w.handle(call.Call)
		}
		if fate.FailsAfter == 0 {
			answer(w.lag(), accepted)
		}
	})
}

// emit puts an event on the master's stream, if there is one.
func (w *World) emit(event *protos.Event) {
	s, stream := &w.server, w.master.stream
	if !w.master.connected {
		return
	}
	s.lastDue = max(s.lastDue, w.now+w.lag())
	w.At(s.lastDue, func() {
		if s.stream != stream {
			return
		}
		if w.config.Trouble != nil {
			w.config.Trouble.Received(event)
		}
		began := time.Now()
		s.core.Event(event, w.Time())
		s.took += time.Since(began)
		w.flushSoon()
	})
}
