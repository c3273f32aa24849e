// Package web renders Tender's pages. They are plain links and forms, which one
// script keeps up to date. Package api mounts them, behind its guards and limits.
package web

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/server"
)

// Config is what the pages share with the API.
type Config struct {
	Version string // the program's
	// Identify says who makes a request by its Authorization header.
	Identify func(*http.Request) (access.Caller, bool)
	// FindToken says whose a token is. It is nil if the server takes no tokens.
	FindToken func(token string) (access.Caller, bool)
	// Admit runs next if the server has room for a request to the route.
	Admit func(route Route, w http.ResponseWriter, r *http.Request, next http.HandlerFunc)
	// StatusOf gives the HTTP status for an error of the framework.
	StatusOf func(error) int
	// Replicas lists the members of the set. It is nil for a single server.
	Replicas func(context.Context) client.ReplicaList
	// Forward is set for the front of a replica, which has no framework. It has
	// the leader answer a request, and has written nothing if it fails.
	Forward func(route Route, w http.ResponseWriter, r *http.Request) error
}

// Route is a pattern of http.ServeMux, and what a request to it may cost.
type Route struct {
	Pattern string
	// Upload says that the body is a job file. Any other is a form of at most maxForm.
	Upload bool
	// Slow says that the request waits for an agent.
	Slow bool
}

const maxForm = 8 << 10

// route says who may call a Route. Whose job or task a request touches is the framework's to check.
type route struct {
	Route
	level access.Level // "" needs no token
	serve func(*visit) error
}

// Missing is the route of a browser's request for what no other route has. It has no pattern.
var Missing = Route{}

var routes = []route{
	{Missing, access.Read, (*visit).missing},
	{Route{Pattern: "GET /assets/{name}"}, "", (*visit).asset},
	{Route{Pattern: "GET /sign-in"}, "", (*visit).askToken},
	{Route{Pattern: "POST /sign-in"}, "", (*visit).signIn},
	{Route{Pattern: "POST /sign-out"}, "", (*visit).signOut},

	{Route{Pattern: "GET /{$}"}, access.Read, (*visit).overview},
	{Route{Pattern: "GET /events"}, access.Read, (*visit).events},
	{Route{Pattern: "GET /queues"}, access.Read, (*visit).queues},

	{Route{Pattern: "GET /jobs"}, access.Read, (*visit).jobs},
	{Route{Pattern: "GET /jobs/{name}"}, access.Read, (*visit).job},
	{Route{Pattern: "GET /jobs/{name}/runs"}, access.Read, (*visit).runs},
	{Route{Pattern: "GET /jobs/{name}/runs/{run}"}, access.Read, (*visit).run},
	{Route{Pattern: "GET /jobs/{name}/usage"}, access.Read, (*visit).usage},
	{Route{Pattern: "GET /jobs/{name}/versions"}, access.Read, (*visit).versions},
	{Route{Pattern: "GET /jobs/{name}/{action}"}, access.Submit, (*visit).actOnJob},
	{Route{Pattern: "POST /jobs/{name}/{action}"}, access.Submit, (*visit).actOnJob},
	{Route{Pattern: "GET /jobs/{name}/edit"}, access.Submit, (*visit).openEditor},
	{Route{Pattern: "POST /jobs/{name}/edit", Upload: true}, access.Submit, (*visit).submitEditor},
	{Route{Pattern: "GET /new"}, access.Submit, (*visit).openEditor},
	{Route{Pattern: "POST /new", Upload: true}, access.Submit, (*visit).submitEditor},

	{Route{Pattern: "GET /tasks/{id}", Slow: true}, access.Read, (*visit).task},
	{Route{Pattern: "GET /tasks/{id}/tail", Slow: true}, access.Read, (*visit).tail},
	{Route{Pattern: "GET /tasks/{id}/download", Slow: true}, access.Read, (*visit).download},
	{Route{Pattern: "GET /tasks/{id}/kill"}, access.Submit, (*visit).kill},
	{Route{Pattern: "POST /tasks/{id}/kill"}, access.Submit, (*visit).kill},

	{Route{Pattern: "GET /agents"}, access.Read, (*visit).agents},
	{Route{Pattern: "GET /agents/{id}"}, access.Read, (*visit).agent},
	{Route{Pattern: "GET /agents/{id}/drain"}, access.Admin, (*visit).drain},
	{Route{Pattern: "POST /agents/{id}/drain"}, access.Admin, (*visit).drain},
	{Route{Pattern: "GET /agents/{id}/undrain"}, access.Admin, (*visit).undrain},
	{Route{Pattern: "POST /agents/{id}/undrain"}, access.Admin, (*visit).undrain},
}

// site is what all visits share.
type site struct {
	Config
	framework *server.Framework
	origins   http.CrossOriginProtection
	peers     peers
}

// visit is one request.
type visit struct {
	*site
	w      http.ResponseWriter
	r      *http.Request
	caller access.Caller
}

// New returns the handler of each route.
func New(f *server.Framework, config Config) map[Route]http.HandlerFunc {
	s := &site{Config: config, framework: f}
	handlers := map[Route]http.HandlerFunc{}
	for _, route := range routes {
		handlers[route.Route] = func(w http.ResponseWriter, r *http.Request) { (&visit{site: s, w: w, r: r}).enter(route) }
	}
	return handlers
}

const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func (v *visit) enter(route route) {
	header := v.w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin") // under no-referrer, forms would send no Origin
	var known bool
	if v.caller, known = v.identify(); !known {
		header.Set("Connection", "close") // strangers do not get to keep one of the limited connections
	}
	switch {
	case v.origins.Check(v.r) != nil:
		v.fail(refusal{http.StatusForbidden, "a page of another site sent this request, so nothing was done"})
	case route.level != "" && !known:
		v.turnAway()
	case route.level != "" && !v.caller.Level.Includes(route.level):
		v.fail(refusal{http.StatusForbidden, fmt.Sprintf("this needs a token of level %s, and %s's is of level %s", route.level, v.caller.User, v.caller.Level)})
	default:
		v.Admit(route.Route, v.w, v.r, func(http.ResponseWriter, *http.Request) {
			if err := v.answer(route); err != nil {
				v.fail(err)
			}
		})
	}
}

func (v *visit) answer(route route) error {
	if !route.Upload {
		v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxForm)
	}
	if v.Forward != nil && route.level != "" { // signing in needs no leader
		return v.Forward(route.Route, v.w, v.r)
	}
	if err := v.r.ParseForm(); err != nil { // it takes 10 MiB at most
		return refusal{http.StatusBadRequest, "the request cannot be read: " + err.Error()}
	}
	return route.serve(v)
}

// param gives a value of the form, or else of the query.
func (v *visit) param(name string) string { return strings.TrimSpace(v.r.Form.Get(name)) }

// refreshing reports whether the script asks, for a page that is open.
func (v *visit) refreshing() bool { return v.r.Header.Get("Tender-Refresh") != "" }
