// Package api serves a framework over HTTP: the routes under /v1, their OpenAPI
// description, metrics, health and the web pages.
package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/server"
)

// routes holds what the handlers need.
type routes struct {
	framework *server.Framework
	version   string
	api       huma.API
}

// Config sets up the API.
type Config struct {
	Version string // the program's
	// FindToken says whose a token is. If it is nil, every request is Anonymous's.
	FindToken func(token string) (access.Caller, bool)
	// AnyHost lets a server that takes no tokens go by other names than loopback's.
	AnyHost bool
	// NoOwnerMetrics leaves the series of owners out of /metrics.
	NoOwnerMetrics bool
	// Metrics are served at /metrics beside the framework's.
	Metrics []prometheus.Collector
	// Replica is nil for a single server. See NewFront.
	Replica Replica
	// Marathon, unless it is nil, has Marathon's API served too, and is told what that cannot carry over.
	Marathon *slog.Logger

	requests *prometheus.CounterVec // set if a front counts them
}

// New returns the whole API.
func New(f *server.Framework, settings Config) http.Handler {
	version := settings.Version
	config := huma.DefaultConfig("Tender", version)
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Info.Description = "Runs services and batch jobs on Mesos. A 2xx reply to a write means that it is on disk."
	// huma's docs page loads scripts from the internet, its hook adds a $schema
	// key to every reply, and its own /openapi.json fills its cache without a lock.
	config.DocsPath, config.SchemasPath, config.OpenAPIPath, config.CreateHooks = "", "", "", nil

	mux := router{mux: http.NewServeMux(), config: settings, capacity: newCapacity()}
	r := routes{framework: f, version: version, api: humago.New(mux, config)}
	r.jobs()
	r.runs()
	r.tasks()
	r.cluster()
	r.usage()
	r.secrets()
	r.rollouts()
	r.volumes()
	r.queues()
	r.discovery()
	r.replicas(settings.Replica)
	r.events(mux)
	if settings.Marathon != nil {
		r.marathon(mux)
	}
	settings.Metrics = append(slices.Clip(settings.Metrics), r.backup())

	description := sync.OnceValues(func() ([]byte, error) { return json.Marshal(r.api.OpenAPI()) })
	mux.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		data, err := description()
		if err != nil {
			refuse(w, http.StatusInternalServerError, err.Error())
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(data) // fails only if the caller has left
	})
	mux.HandleFunc("GET /healthz", alive)
	mux.HandleFunc("GET /readyz", r.ready)
	missing := mux.pages(f, nil)
	metrics, countRequests := newMetrics(f, settings)
	mux.HandleFunc("GET /metrics", metrics.ServeHTTP)
	if settings.requests != nil {
		return guard(settings, withProblems(mux.mux, missing))
	}
	return countRequests(guard(settings, withProblems(mux.mux, missing)))
}

func (r routes) ready(w http.ResponseWriter, req *http.Request) {
	switch status, err := r.framework.Status(); {
	case (err != nil || !status.Subscribed) && !callerOf(req.Context()).Level.Includes(access.Read):
		refuse(w, http.StatusServiceUnavailable, "not subscribed to a master; a request with a token is told why") // causes name hosts and paths
	case err != nil:
		refuse(w, http.StatusServiceUnavailable, err.Error())
	case !status.Subscribed && status.Problem != "":
		refuse(w, http.StatusServiceUnavailable, "not subscribed to a master: "+status.Problem)
	case !status.Subscribed:
		refuse(w, http.StatusServiceUnavailable, "not subscribed to a master yet")
	case !status.Reconciled:
		refuse(w, http.StatusServiceUnavailable, "Mesos has not answered for every task yet")
	case !r.framework.AgentsAsked():
		refuse(w, http.StatusServiceUnavailable, "the master has not listed its agents yet")
	default:
		fmt.Fprintln(w, "ok")
	}
}

// operation describes a route, which needs its line in rules.
func operation(id, method, path, summary string) huma.Operation {
	return huma.Operation{
		OperationID: id, Method: method, Path: path, Summary: summary,
		Security: []map[string][]string{{"token": {string(rules[method+" "+path].level)}}},
	}
}

// answering makes op succeed with status instead of 200.
func answering(status int, op huma.Operation) huma.Operation {
	op.DefaultStatus = status
	return op
}

// strict refuses a query that op does not know, where ignoring it would do something else than was meant.
func strict(op huma.Operation) huma.Operation {
	op.RejectUnknownQueryParameters = true
	return op
}

// orZero reads a body that may be left out.
func orZero[T any](body *T) T { return *cmp.Or(body, new(T)) }

func schemaOf[T any](api huma.API) *huma.Schema {
	return api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
}

// Page holds the parameters of every list. huma reads only exported embedded types.
type Page struct {
	After string `query:"after" doc:"The next of the page before."`
	Limit int    `query:"limit" minimum:"1" maximum:"10000" default:"1000"`
}

// reply is a response that is only a body.
type reply[T any] struct{ Body T }

// answer turns what the framework returned into what huma sends.
func answer[T any](body T, err error) (*reply[T], error) {
	if err != nil {
		return nil, problemOf(err)
	}
	return &reply[T]{Body: body}, nil
}

// accepted is answer for a request whose reply has no body.
func accepted(err error) (*struct{}, error) {
	if err != nil {
		return nil, problemOf(err)
	}
	return &struct{}{}, nil
}
