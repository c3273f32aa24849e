package mesos

import (
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tender/tender/protos"
)

func TestFailedCallsAreSentOnceAndKeepTheSubscription(t *testing.T) {
	var got atomic.Int32
	m := newMaster(t, func(w http.ResponseWriter, r *http.Request, call protos.Call) {
		got.Add(1)
		switch call.Type {
		case protos.Call_ACCEPT:
			die(w, r)
		case protos.Call_KILL:
			http.Error(w, "Failed to validate", http.StatusBadRequest)
		case protos.Call_DECLINE:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			accept(w, r, call)
		}
	})
	c := run(t, func(d *timing) { d.disowned = 0 }, m.URL)
	s, sub := c.grant(t, m)
	for _, kind := range []protos.Call_Type{protos.Call_ACCEPT, protos.Call_KILL, protos.Call_DECLINE} {
		// A connection that has been used is the kind on which net/http retries.
		equal(t, "REVIVE accepted", take(t, send(sub, protos.Call_REVIVE)), true)
		equal(t, kind.String()+" accepted", take(t, send(sub, kind)), false)
	}
	c.wantAlive(t, s)
	equal(t, "calls that arrived", got.Load(), 6)
	equal(t, "failed calls", c.FailedCalls(), 3)
}

func TestCallTimesOut(t *testing.T) {
	m := newMaster(t, func(w http.ResponseWriter, r *http.Request, _ protos.Call) { hang(w, r) })
	c := run(t, func(d *timing) { d.call = 20 * time.Millisecond }, m.URL)
	s, sub := c.grant(t, m)
	equal(t, "accepted", take(t, send(sub, protos.Call_ACCEPT)), false)
	c.wantAlive(t, s)
}

func TestDisownedStreamIsGivenUp(t *testing.T) {
	for text, status := range map[string]int{
		"":                               http.StatusTemporaryRedirect,
		"Framework is not subscribed":    http.StatusForbidden,
		"The stream ID 'a' is not yours": http.StatusBadRequest,
	} {
		m := newMaster(t, func(w http.ResponseWriter, _ *http.Request, _ protos.Call) { http.Error(w, text, status) })
		c := run(t, func(d *timing) { d.disowned = time.Millisecond }, m.URL)
		_, sub := c.grant(t, m)
		equal(t, "accepted", take(t, send(sub, protos.Call_REVIVE)), false)
		c.wantCause(t, "subscription is void", text)
		c.grant(t, m)
	}
}

func TestDisownedStreamIsReadToItsError(t *testing.T) {
	m := newMaster(t, func(w http.ResponseWriter, _ *http.Request, _ protos.Call) {
		http.Error(w, "The stream ID 'a' is not yours", http.StatusBadRequest)
	})
	c := run(t, func(d *timing) { d.disowned = time.Minute }, m.URL)
	s, sub := c.grant(t, m)
	take(t, send(sub, protos.Call_REVIVE))
	s.send(&protos.Event{Type: protos.Event_ERROR, Error: &protos.Event_Error{Message: "taken over"}})
	equal(t, "error", take(t, c.events).Error.Message, "taken over")
	c.wantCause(t, "taken over")
}

func TestOldCallsNeverReachANewSubscription(t *testing.T) {
	m := newMaster(t, func(w http.ResponseWriter, r *http.Request, call protos.Call) {
		switch stream := r.Header.Get(streamIDHeader); {
		case call.Type == protos.Call_ACCEPT && stream == "stream-1":
			hang(w, r)
		case call.Type == protos.Call_REVIVE && stream == "stream-2":
			accept(w, r, call)
		default:
			t.Errorf("%v came on %s", call.Type, stream)
		}
	})
	c := run(t, nil, m.URL)
	first, old := c.grant(t, m)
	var answers []<-chan bool
	for range 5 * laneWidth {
		answers = append(answers, send(old, protos.Call_ACCEPT))
	}
	close(first.bytes)
	c.wantCause(t, "closed")
	_, current := c.grant(t, m)
	for _, answer := range append(answers, send(old, protos.Call_KILL)) {
		equal(t, "an old call accepted", take(t, answer), false)
	}
	equal(t, "a new call accepted", take(t, send(current, protos.Call_REVIVE)), true)
}

func TestFloodOfAcknowledgements(t *testing.T) {
	const flood = 1000
	arrived, release := make(chan bool, flood), make(chan struct{})
	m := newMaster(t, func(w http.ResponseWriter, r *http.Request, call protos.Call) {
		if call.Type == protos.Call_ACKNOWLEDGE {
			arrived <- true
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
		accept(w, r, call)
	})
	c := run(t, nil, m.URL)
	_, sub := c.grant(t, m)
	var answers []<-chan bool
	for range flood {
		answers = append(answers, send(sub, protos.Call_ACKNOWLEDGE))
	}
	for range laneWidth {
		take(t, arrived)
	}
	equal(t, "ACCEPT accepted", take(t, send(sub, protos.Call_ACCEPT)), true)
	equal(t, "KILL accepted", take(t, send(sub, protos.Call_KILL)), true)
	equal(t, "calls beyond the bound", len(arrived), 0)

	close(release)
	for _, answer := range answers {
		equal(t, "accepted", take(t, answer), true)
	}
	if n := m.connections.Load(); n > flood/10 {
		t.Errorf("%d connections for %d calls", n, flood)
	}
}

func TestAgentsTellsNotAllowedFromFailure(t *testing.T) {
	for status, notAllowed := range map[int]bool{401: true, 403: true, 503: false, 200: false} {
		m := newMaster(t, func(w http.ResponseWriter, r *http.Request, _ protos.Call) {
			equal(t, "path", r.URL.Path, "/api/v1")
			http.Error(w, "no list", status)
		})
		_, sub := run(t, nil, m.URL).grant(t, m)
		_, err := sub.Agents()
		wantError(t, err, "listing the agents")
		equal(t, http.StatusText(status)+" means not allowed", errors.Is(err, ErrNotAllowed), notAllowed)
	}
}

func BenchmarkAcknowledge(b *testing.B) {
	m := newMaster(b, accept)
	_, sub := run(b, nil, m.URL).grant(b, m)
	call := &protos.Call{Type: protos.Call_ACKNOWLEDGE, Acknowledge: &protos.Call_Acknowledge{UUID: make([]byte, 16)}}
	var answered sync.WaitGroup
	done := func(bool) { answered.Done() }
	b.ResetTimer()
	answered.Add(b.N)
	for range b.N {
		sub.Send(call, done)
	}
	answered.Wait()
}
