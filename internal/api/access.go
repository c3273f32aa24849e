package api

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/tender/tender/client"
)

// Anonymous makes every request to a server that takes no tokens.
var Anonymous = client.Caller{User: "anonymous", Level: client.Admin}

// rule says who may call a route. Whose job, task or secret a request touches is
// the framework's to check, in the same turn as the change.
type rule struct {
	level client.Level
	// open says that the route needs no token.
	open bool
	// stream says that a request may last, so that it counts against maxStreams.
	stream bool
	// An upload counts as the bodies of takesBody do. A page's form is small, and the page bounds it.
	upload, form bool
}

// rules has every route but the pages and Marathon's. One that is missing cannot be registered.
var rules = map[string]rule{
	"GET /healthz":      {open: true},
	"GET /readyz":       {open: true},
	"GET /openapi.json": {level: client.Read},
	"GET /metrics":      {level: client.Read},

	"GET /v1/status": {level: client.Read},
	"GET /v1/events": {level: client.Read, stream: true},
	"GET /v1/backup": {level: client.Admin},
	"GET /v1/usage":  {level: client.Read},

	"GET /v1/usage/seconds": {level: client.Read},
	"GET /v1/queues":        {level: client.Read},
	"GET /v1/queues/config": {level: client.Read},
	"PUT /v1/queues":        {level: client.Admin},

	"GET /v1/usage/history":               {level: client.Read},
	"GET /v1/usage/agents":                {level: client.Read},
	"GET /v1/usage/jobs":                  {level: client.Read},
	"GET /v1/usage/tasks":                 {level: client.Read},
	"GET /v1/usage/recommendations":       {level: client.Read},
	"GET /v1/tasks/{id}/usage":            {level: client.Read},
	"GET /v1/jobs/{name}/usage/history":   {level: client.Read},
	"GET /v1/jobs/{name}/recommendation":  {level: client.Read},
	"POST /v1/jobs/{name}/recommendation": {level: client.Submit},

	"GET /v1/discovery/prometheus": {level: client.Read},
	"GET /v1/discovery/traefik":    {level: client.Read},

	"GET /v1/agents":               {level: client.Read},
	"GET /v1/agents/{id}":          {level: client.Read},
	"POST /v1/agents/{id}/drain":   {level: client.Admin},
	"DELETE /v1/agents/{id}/drain": {level: client.Admin},

	"GET /v1/jobs":               {level: client.Read},
	"GET /v1/jobs/{name}":        {level: client.Read},
	"GET /v1/jobs/{name}/why":    {level: client.Read},
	"GET /v1/jobs/{name}/usage":  {level: client.Read},
	"GET /v1/jobs/{name}/runs":   {level: client.Read},
	"POST /v1/jobs":              {level: client.Submit},
	"PUT /v1/jobs/{name}":        {level: client.Submit},
	"DELETE /v1/jobs/{name}":     {level: client.Submit},
	"POST /v1/jobs/{name}/scale": {level: client.Submit},
	"POST /v1/jobs/{name}/runs":  {level: client.Submit},
	"POST /v1/plan":              {level: client.Submit},

	"GET /v1/jobs/{name}/pipeline":             {level: client.Read},
	"GET /v1/jobs/{name}/runs/{run}":           {level: client.Read},
	"GET /v1/jobs/{name}/runs/{run}/instances": {level: client.Read},
	"POST /v1/jobs/{name}/runs/{run}/cancel":   {level: client.Submit},
	"POST /v1/jobs/{name}/cancel":              {level: client.Submit},

	"GET /v1/jobs/{name}/history":   {level: client.Read},
	"POST /v1/jobs/{name}/restart":  {level: client.Submit},
	"POST /v1/jobs/{name}/rollback": {level: client.Submit},
	"POST /v1/jobs/{name}/promote":  {level: client.Submit},
	"POST /v1/jobs/{name}/pause":    {level: client.Submit},
	"POST /v1/jobs/{name}/resume":   {level: client.Submit},

	"GET /v1/replicas":              {level: client.Read},
	"PUT /v1/replicas/{address}":    {level: client.Admin},
	"DELETE /v1/replicas/{address}": {level: client.Admin},
	"POST /v1/replicas/handover":    {level: client.Admin},

	"GET /v1/volumes":                      {level: client.Read},
	"DELETE /v1/volumes/{name}/{instance}": {level: client.Submit},

	"GET /v1/tasks":            {level: client.Read},
	"GET /v1/tasks/{id}":       {level: client.Read},
	"GET /v1/tasks/{id}/logs":  {level: client.Read, stream: true},
	"POST /v1/tasks/{id}/kill": {level: client.Submit},

	"GET /v1/secrets":           {level: client.Read},
	"PUT /v1/secrets/{name}":    {level: client.Submit},
	"DELETE /v1/secrets/{name}": {level: client.Submit},
}

// router is the one way to register a route, and puts its rule in front of it.
type router struct {
	mux      *http.ServeMux
	config   Config
	capacity *capacity
}

func (rt router) ServeHTTP(w http.ResponseWriter, r *http.Request) { rt.mux.ServeHTTP(w, r) }

func (rt router) HandleFunc(pattern string, handler func(http.ResponseWriter, *http.Request)) {
	rule, ok := rules[pattern]
	if !ok {
		panic(fmt.Sprintf("api: the route %q has no rule: add it to rules", pattern))
	}
	rt.handle(pattern, rule, handler)
}

func (rt router) handle(pattern string, rule rule, handler http.HandlerFunc) {
	rt.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		caller, known := rt.identify(r)
		if !known {
			// Strangers do not get to keep one of the limited connections.
			w.Header().Set("Connection", "close")
		}
		r = r.WithContext(context.WithValue(r.Context(), callerKey{}, caller))
		switch {
		case rule.open:
			handler(w, r)
		case !known:
			w.Header().Set("WWW-Authenticate", `Bearer realm="tender"`)
			refuse(w, http.StatusUnauthorized, unknownCaller(r))
		case !caller.Level.Includes(rule.level):
			refuse(w, http.StatusForbidden, fmt.Sprintf("this needs a token of level %s, and %s's is of level %s", rule.level, caller.User, caller.Level))
		default:
			rt.capacity.admit(rule, w, r, handler)
		}
	})
}

func (rt router) identify(r *http.Request) (client.Caller, bool) {
	if rt.config.FindToken == nil {
		return Anonymous, true
	}
	if token, found := marathonToken(r); found {
		return rt.config.FindToken(token)
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return client.Caller{}, false
	}
	return rt.config.FindToken(strings.TrimSpace(token))
}

func unknownCaller(r *http.Request) string {
	if r.Header.Get("Authorization") == "" {
		return "this server needs a token, sent as the header 'Authorization: Bearer TOKEN'"
	}
	return "the token is not one that this server takes: it is mistyped or revoked, or the server has not read its token file since"
}

type callerKey struct{}

// callerOf returns who makes the request that ctx belongs to.
func callerOf(ctx context.Context) client.Caller {
	caller, _ := ctx.Value(callerKey{}).(client.Caller)
	return caller
}

// guard keeps the pages of other sites out. A page can make a browser send requests to
// loopback: under the page's own name by rebinding it, which Host shows, or
// directly, which Origin shows. It cannot make it send a token, so a server
// that takes tokens may go by any name.
func guard(config Config, next http.Handler) http.Handler {
	anyHost := config.FindToken != nil || config.AnyHost
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		w = asMarathon(config, w, r)
		switch origin := r.Header.Get("Origin"); {
		case !anyHost && !isLoopback((&url.URL{Host: r.Host}).Hostname()):
			refuse(w, http.StatusForbidden, fmt.Sprintf("the Host %.200q is not this server's: address it as localhost or 127.0.0.1", r.Host))
		case origin != "" && !strings.EqualFold(origin, "http://"+r.Host) && !strings.EqualFold(origin, "https://"+r.Host):
			refuse(w, http.StatusForbidden, fmt.Sprintf("a page of the Origin %.200q may not call this server", origin))
		default:
			next.ServeHTTP(w, r)
		}
	})
}
