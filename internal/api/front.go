package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/internal/web"
)

const (
	// leaderWait outlasts an election and the new leader's start.
	leaderWait = 5 * time.Second
	// statusWait is short, as status is what one asks when something is wrong.
	statusWait = time.Second
)

// front is what a replica serves.
type front struct{ Config }

// NewFront returns the API of settings.Replica, and the settings for the API of
// each framework that it opens as the leader. All routes but a few are the
// leader's to answer. Both replicas check the token and the limits.
func NewFront(settings Config) (http.Handler, Config) {
	settings.Metrics = append([]prometheus.Collector{settings.Replica}, settings.Metrics...)
	settings.requests = newRequestCounter()
	f := front{settings}
	metrics, countRequests := newMetrics(nil, settings)
	own := map[string]http.HandlerFunc{
		"GET /healthz":     alive,
		"GET /readyz":      f.ready,
		"GET /v1/status":   f.status,
		"GET /v1/replicas": func(w http.ResponseWriter, r *http.Request) { sendJSON(w, f.Replica.Members(r.Context())) },
		"GET /metrics":     func(w http.ResponseWriter, r *http.Request) { cmp.Or(f.Replica.Handler(), metrics).ServeHTTP(w, r) },
	}
	mux := router{mux: http.NewServeMux(), config: settings, capacity: newCapacity()}
	for pattern := range rules {
		if own[pattern] == nil {
			own[pattern] = f.route
		}
		mux.HandleFunc(pattern, own[pattern])
	}
	missing := mux.pages(nil, f.routePage)
	if settings.Marathon != nil {
		mux.marathon(func(string) http.HandlerFunc { return f.route })
	}
	return countRequests(guard(settings, withProblems(mux.mux, missing))), settings
}

func (f front) route(w http.ResponseWriter, r *http.Request) {
	// The body is kept, as the first replica to get it may just have lost the lead.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("the body has more than %d MiB", maxBody>>20))
		return
	} else if err != nil {
		refuse(w, http.StatusBadRequest, "cannot read the body: "+err.Error())
		return
	}
	lasting := rules[r.Pattern].stream || r.Pattern == marathonEvents || strings.HasSuffix(r.Pattern, "/handover")
	if err := f.Replica.Route(w, r, body, lasting, leaderWait); err != nil {
		p := problemOf(err)
		if p.Status == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", "1")
		}
		refuse(w, p.Status, p.Detail)
	}
}

func (f front) routePage(route web.Route, w http.ResponseWriter, r *http.Request) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		return fmt.Errorf("%w form: %w", server.ErrInvalid, err)
	}
	return f.Replica.Route(w, r, body, route.Slow, leaderWait)
}

func (f front) ready(w http.ResponseWriter, r *http.Request) {
	err := f.Replica.Ready(r.Context())
	if err == nil {
		err = f.Replica.Route(w, r, nil, false, 0)
	}
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, err.Error())
	}
}

// status is the leader's, but for what it says of the server itself.
func (f front) status(w http.ResponseWriter, r *http.Request) {
	reply, status := &heldReply{headerOnly: headerOnly{}}, client.Status{}
	err := f.Replica.Route(reply, r, nil, false, statusWait)
	if err == nil && reply.status != http.StatusOK {
		refusal := &client.Problem{}
		err = cmp.Or[error](json.Unmarshal(reply.body.Bytes(), refusal), refusal)
	}
	if err == nil {
		err = json.Unmarshal(reply.body.Bytes(), &status)
	}
	if err != nil {
		status = f.Replica.Status()
		status.Problem = err.Error()
	}
	status.Leader, status.Version = err == nil && f.Replica.Handler() != nil, f.Version
	sendJSON(w, status)
}

type heldReply struct {
	headerOnly
	status int
	body   bytes.Buffer
}

func (h *heldReply) WriteHeader(status int)      { h.status = status }
func (h *heldReply) Write(p []byte) (int, error) { return h.body.Write(p) }

func sendJSON[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // fails only if the caller has left
}

func alive(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }
