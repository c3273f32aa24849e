package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tender/tender/client"
)

// rig is a server's side: an event log, a data directory and what was logged.
type rig struct {
	t   *testing.T
	dir string

	mu     sync.Mutex
	events []client.Event
	newest uint64
	grown  chan struct{}
	broken error
	logged strings.Builder
}

func newRig(t *testing.T) *rig { return &rig{t: t, dir: t.TempDir(), grown: make(chan struct{})} }

func (r *rig) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *rig) Write(line []byte) (n int, err error) {
	r.locked(func() { n, err = r.logged.Write(line) })
	return n, err
}

func (r *rig) log() (text string) {
	r.locked(func() { text = r.logged.String() })
	return text
}

func (r *rig) emit(kinds ...string) {
	r.locked(func() {
		for _, kind := range kinds {
			r.newest++
			r.events = append(r.events, client.Event{Seq: r.newest, Time: time.Now(), Type: kind, Job: "web"})
		}
		close(r.grown)
		r.grown = make(chan struct{})
	})
}

func (r *rig) after(ctx context.Context, after uint64, limit int) (page []client.Event, err error) {
	for {
		var grown chan struct{}
		r.locked(func() {
			page = slices.DeleteFunc(slices.Clone(r.events), func(e client.Event) bool { return e.Seq <= after })
			grown, err = r.grown, r.broken
		})
		if err != nil {
			return nil, err
		}
		if len(page) > 0 && page[0].Seq > after+1 {
			return []client.Event{{Seq: page[0].Seq - 1, Time: time.Now(), Type: client.EventsMissed}}, nil
		}
		if len(page) > 0 {
			return page[:min(limit, len(page))], nil
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (r *rig) config() Config {
	return Config{Keeper: Dir(r.dir), Events: r.after, Logger: slog.New(slog.NewTextHandler(r, nil)), Newest: func() (newest uint64) {
		r.locked(func() { newest = r.newest })
		return newest
	}}
}

func (r *rig) start(hooks ...Hook) *Dispatcher {
	r.t.Helper()
	d, err := Start(r.config(), hooks)
	must(r.t, err)
	r.t.Cleanup(func() { must(r.t, d.Close()) })
	return d
}

type request struct {
	*http.Request
	body []byte
	seq  uint64
}

type receiver struct {
	*httptest.Server
	t *testing.T

	mu  sync.Mutex
	got []request
}

// newReceiver answers 200 unless answer, which may be nil, says otherwise.
func newReceiver(t *testing.T, answer func(http.ResponseWriter, request)) *receiver {
	r := &receiver{t: t}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		body, err := io.ReadAll(in.Body)
		if err != nil {
			return // cut short by Close
		}
		var sent struct{ Data struct{ Seq uint64 } }
		if err := json.Unmarshal(body, &sent); err != nil {
			t.Errorf("the body %q: %v", body, err)
		}
		got := request{in.Clone(t.Context()), body, sent.Data.Seq}
		r.mu.Lock()
		r.got = append(r.got, got)
		r.mu.Unlock()
		if got.Request = in; answer != nil {
			answer(w, got)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *receiver) hook(name string, keys ...string) Hook {
	r.t.Helper()
	url := strings.Replace(r.URL, "//", "//ana:hunter2@", 1) + "/hunter2?token=hunter2"
	hooks, err := read(r.t, fmt.Sprintf("webhooks: [{name: %s, url: %q, secret_file: secret, %s}]", name, url, strings.Join(keys, ", ")))
	must(r.t, err)
	return hooks[0]
}

func (r *receiver) requests() []request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.got)
}

// expect waits for as many requests as it wants, and compares their events.
func (r *receiver) expect(want ...uint64) {
	r.t.Helper()
	await(r.t, fmt.Sprint("the events ", want), func() bool { return len(r.requests()) >= len(want) })
	var got []uint64
	for _, request := range r.requests() {
		got = append(got, request.seq)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("got the events %v, want %v", got, want)
	}
}

// metric reads a series by its name and then its labels' values, or gives -1.
func metric(t *testing.T, d *Dispatcher, series string) float64 {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	must(t, registry.Register(d))
	families, err := registry.Gather()
	must(t, err)
	for _, family := range families {
		for _, m := range family.Metric {
			name := []string{strings.TrimPrefix(family.GetName(), "tender_webhook_")}
			for _, label := range m.Label {
				name = append(name, label.GetValue())
			}
			if strings.Join(name, " ") == series {
				return m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	return -1
}

func awaitMetric(t *testing.T, d *Dispatcher, series string, want float64) {
	t.Helper()
	await(t, fmt.Sprint(series, " = ", want), func() bool { return metric(t, d, series) == want })
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
