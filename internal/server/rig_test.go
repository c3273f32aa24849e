package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/localcluster"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/protos"
)

const twoAgents = `
agents:
  - {hostname: a1, resources: "cpus:4;mem:4096;disk:1024;ports:[31000-31009];cpus(prod):2", attributes: "rack:r1;gen:3"}
  - {hostname: a2, resources: "cpus:2;mem:2048"}
`

var operator = access.Caller{User: "op", Level: access.Admin}

func startCluster(t testing.TB, agentsFile string, noExec bool) *localcluster.Cluster {
	agents, err := agentfile.Read("agents.yaml", []byte(agentsFile))
	check(t, err)
	cluster, err := localcluster.Start(localcluster.Config{DataDir: t.TempDir(), Agents: agents, NoExec: noExec})
	check(t, err)
	t.Cleanup(func() { check(t, cluster.Close()) })
	return cluster
}

// tap is a proxy in front of a master that keeps the scheduler's calls.
type tap struct {
	*httptest.Server
	mu    sync.Mutex
	calls []tapped
	// intercept sees each request first, and says whether it has answered it.
	intercept func(w http.ResponseWriter, r *http.Request, call protos.Call) bool
}

type tapped struct {
	protos.Call
	wire []byte
}

func startTap(t testing.TB, master string) *tap {
	target, err := url.Parse(master)
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	p := &tap{}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		wire, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(wire))
		var call protos.Call
		p.mu.Lock()
		if strings.HasSuffix(r.URL.Path, "/scheduler") && call.Unmarshal(wire) == nil {
			p.calls = append(p.calls, tapped{call, wire})
		}
		intercept := p.intercept
		p.mu.Unlock()
		if intercept == nil || !intercept(w, r, call) {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(p.Close)
	return p
}

func (p *tap) setIntercept(f func(http.ResponseWriter, *http.Request, protos.Call) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = f
}

func (p *tap) sent(kind protos.Call_Type) []tapped {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.calls), func(c tapped) bool { return c.Type != kind })
}

// running is a framework under test.
type running struct {
	*Framework
	t      testing.TB
	cancel func()
	result func() error // waits for Run
}

func configFor(t testing.TB, master string) Config {
	return Config{Masters: []string{master}, DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
}

// absentMaster returns the URL of a master that never has a leader.
func absentMaster(t testing.TB) string {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "No leader elected", http.StatusServiceUnavailable)
	}))
	t.Cleanup(s.Close)
	return s.URL
}

func start(t testing.TB, config Config) *running {
	f, err := Open(config)
	check(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- f.Run(ctx) }()
	r := &running{f, t, cancel, sync.OnceValue(func() error {
		select {
		case err := <-ended:
			return err
		case <-time.After(time.Minute):
			t.Error("Run does not end")
			return nil
		}
	})}
	t.Cleanup(func() { _ = r.shutDown() }) // Tests that care for the result have asked for it.
	return r
}

func (r *running) shutDown() error {
	r.cancel()
	return errors.Join(r.result(), r.Close())
}

func (r *running) apply(text string) {
	r.t.Helper()
	specs, err := jobs.Read("job.yaml", []byte(text))
	check(r.t, err)
	_, err = r.Apply(context.Background(), operator, specs, nil, true) // some tests want a task that never fits
	check(r.t, err)
}

func (r *running) waitState(name, state string) {
	r.t.Helper()
	await(r.t, func() (client.Job, error) { return r.Job(name) }, func(j client.Job) bool { return j.State == state })
}

func (r *running) waitReconciled() client.Status {
	r.t.Helper()
	return await(r.t, r.Status, func(s client.Status) bool { return s.Subscribed && s.Reconciled })
}

// tasks reads every page of a query.
func (r *running) tasks(q client.TaskQuery) []client.Task { return r.tasksInPages(q, 0) }

func (r *running) tasksInPages(q client.TaskQuery, limit int) (all []client.Task) {
	r.t.Helper()
	for after := ""; ; {
		page, err := r.Tasks(q, after, limit)
		check(r.t, err)
		if all = append(all, page.Tasks...); page.Next == "" {
			return all
		}
		after = page.Next
	}
}

func ids(tasks []client.Task) string {
	return strings.Join(convert(tasks, func(t client.Task) string { return t.ID }), " ")
}

// await returns the first value of get that is good.
func await[T any](t testing.TB, get func() (T, error), good func(T) bool) T {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		v, err := get()
		if err == nil && good(v) {
			return v
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting at %+v, %v", v, err)
		}
	}
}

func until(t testing.TB, condition func() bool) {
	t.Helper()
	await(t, func() (bool, error) { return condition(), nil }, func(ok bool) bool { return ok })
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func second[T any](_ T, err error) error { return err }

func wantError(t testing.TB, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("error %q, want one of kind %q with %q", err, kind, text)
	}
}
