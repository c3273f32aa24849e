package mesos

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tender/tender/protos"
)

// fakeMaster is a master that a test plays by hand.
type fakeMaster struct {
	*httptest.Server
	streams     chan *fakeStream // one for each SUBSCRIBE
	connections atomic.Int32
}

type fakeStream struct {
	id    string
	call  protos.Call
	bytes chan []byte // closing it ends the stream
}

// callHandler answers every call but SUBSCRIBE.
type callHandler func(w http.ResponseWriter, r *http.Request, call protos.Call)

func accept(w http.ResponseWriter, _ *http.Request, _ protos.Call) {
	w.WriteHeader(http.StatusAccepted)
}

func newMaster(t testing.TB, onCall callHandler) *fakeMaster {
	m := unstartedMaster(t, onCall)
	m.Start()
	return m
}

func unstartedMaster(t testing.TB, onCall callHandler) *fakeMaster {
	m := &fakeMaster{streams: make(chan *fakeStream, 100)}
	var streams atomic.Int32
	m.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var call protos.Call
		body, _ := io.ReadAll(r.Body)
		if strings.HasSuffix(r.URL.Path, "/scheduler") && call.Unmarshal(body) != nil {
			t.Errorf("a call does not decode: %x", body)
		}
		if call.Type != protos.Call_SUBSCRIBE {
			onCall(w, r, call)
			return
		}
		s := &fakeStream{id: fmt.Sprint("stream-", streams.Add(1)), call: call, bytes: make(chan []byte, 1000)}
		w.Header().Set(streamIDHeader, s.id)
		m.streams <- s
		for open := true; open; {
			w.(http.Flusher).Flush()
			var b []byte
			select {
			case b, open = <-s.bytes:
				_, _ = w.Write(b)
			case <-r.Context().Done():
				return
			}
		}
	}))
	m.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			m.connections.Add(1)
		}
	}
	t.Cleanup(m.Close)
	return m
}

func serve(t testing.TB, h http.HandlerFunc) *httptest.Server {
	s := httptest.NewServer(h)
	t.Cleanup(s.Close)
	return s
}

// hang takes a request and never answers it.
func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// die drops the connection, as a process that is killed does.
func die(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func record(body []byte) []byte { return append(fmt.Appendf(nil, "%d\n", len(body)), body...) }

func (s *fakeStream) send(e *protos.Event) {
	body, err := e.Marshal()
	if err != nil {
		panic(err)
	}
	s.bytes <- record(body)
}

func subscribed(heartbeat time.Duration) *protos.Event {
	return &protos.Event{Type: protos.Event_SUBSCRIBED, Subscribed: &protos.Event_Subscribed{
		FrameworkID: protos.FrameworkID{Value: "fw"}, HeartbeatIntervalSeconds: new(heartbeat.Seconds()),
	}}
}

func rescind(id string) *protos.Event {
	return &protos.Event{Type: protos.Event_RESCIND, Rescind: &protos.Event_Rescind{OfferID: protos.OfferID{Value: id}}}
}

// running is a client under test. Its handlers block until the test receives.
type running struct {
	*Client
	subs   chan *Subscription
	events chan *protos.Event
	causes chan error
	stop   func()
}

func run(t testing.TB, tune func(*timing), masters ...string) *running {
	return runWith(t, tune, Config{Masters: masters})
}

func newClient(t testing.TB, config Config) *Client {
	config.Name, config.User, config.Roles = "tender", "ana", []string{"*", "prod"}
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	if config.Masters == nil {
		config.Masters = []string{"127.0.0.1"}
	}
	c, err := NewClient(config)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func agentClient(t testing.TB, config Config) *AgentClient {
	return newClient(t, config).NewAgentClient()
}

func runWith(t testing.TB, tune func(*timing), config Config) *running {
	c := newClient(t, config)
	c.timing.retryFirst, c.timing.retryMax = time.Millisecond, 10*time.Millisecond
	if tune != nil {
		tune(&c.timing)
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	r := &running{c, make(chan *Subscription), make(chan *protos.Event), make(chan error), func() { cancel(); <-done }}
	go func() {
		defer close(done)
		c.Run(ctx, "", Handler{
			Subscribed:   func(s *Subscription, _ *protos.Event) { give(ctx, r.subs, s) },
			Event:        func(e *protos.Event) { give(ctx, r.events, e) },
			Disconnected: func(cause error) { give(ctx, r.causes, cause) },
		})
	}()
	t.Cleanup(r.stop)
	return r
}

// grant answers the client's next SUBSCRIBE.
func (r *running) grant(t testing.TB, m *fakeMaster) (*fakeStream, *Subscription) {
	t.Helper()
	s := take(t, m.streams)
	s.send(subscribed(time.Hour))
	return s, take(t, r.subs)
}

func (r *running) wantCause(t testing.TB, parts ...string) {
	t.Helper()
	wantError(t, take(t, r.causes), parts...)
}

// wantAlive checks that the stream still delivers.
func (r *running) wantAlive(t testing.TB, s *fakeStream) {
	t.Helper()
	s.send(rescind("alive"))
	equal(t, "the next event", take(t, r.events).GetRescind().GetOfferID().Value, "alive")
}

func give[T any](ctx context.Context, to chan<- T, v T) {
	select {
	case to <- v:
	case <-ctx.Done():
	}
}

func take[T any](t testing.TB, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(time.Minute):
		t.Fatalf("no %T came", v)
	}
	return v
}

func send(sub *Subscription, kind protos.Call_Type) <-chan bool {
	answer := make(chan bool, 1)
	sub.Send(&protos.Call{Type: kind}, func(accepted bool) { answer <- accepted })
	return answer
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %q, want one with %q", err, part)
		}
	}
}
