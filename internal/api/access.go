package api

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/tender/tender/internal/access"
)

// Anonymous makes every request to a server that takes no tokens.
var Anonymous = access.Caller{User: "anonymous", Level: access.Admin}

// rule says who may call a route. Whose job, task or secret a request touches is
// the framework's to check, in the same turn as the change.
type rule struct {
	level access.Level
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
	"GET /openapi.json": {level: access.Read},
	"GET /metrics":      {level: access.Read},

	"GET /v1/status": {level: access.Read},
	"GET /v1/events": {level: access.Read, stream: true},
	"GET /v1/backup": {level: access.Admin},
	"GET /v1/usage":  {level: access.Read},

	"GET /v1/usage/seconds": {level: access.Read},
	"GET /v1/queues":        {level: access.Read},
	"GET /v1/queues/config": {level: access.Read},
	"PUT /v1/queues":        {level: access.Admin},

	"GET /v1/usage/history":               {level: access.Read},
	"GET /v1/usage/agents":                {level: access.Read},
	"GET /v1/usage/jobs":                  {level: access.Read},
	"GET /v1/usage/tasks":                 {level: access.Read},
	"GET /v1/usage/recommendations":       {level: access.Read},
	"GET /v1/tasks/{id}/usage":            {level: access.Read},
	"GET /v1/jobs/{name}/usage/history":   {level: access.Read},
	"GET /v1/jobs/{name}/recommendation":  {level: access.Read},
	"POST /v1/jobs/{name}/recommendation": {level: access.Submit},

	"GET /v1/discovery/prometheus": {level: access.Read},
	"GET /v1/discovery/traefik":    {level: access.Read},

	"GET /v1/agents":               {level: access.Read},
	"GET /v1/agents/{id}":          {level: access.Read},
	"POST /v1/agents/{id}/drain":   {level: access.Admin},
	"DELETE /v1/agents/{id}/drain": {level: access.Admin},

	"GET /v1/jobs":               {level: access.Read},
	"GET /v1/jobs/{name}":        {level: access.Read},
	"GET /v1/jobs/{name}/why":    {level: access.Read},
	"GET /v1/jobs/{name}/usage":  {level: access.Read},
	"GET /v1/jobs/{name}/runs":   {level: access.Read},
	"POST /v1/jobs":              {level: access.Submit},
	"PUT /v1/jobs/{name}":        {level: access.Submit},
	"DELETE /v1/jobs/{name}":     {level: access.Submit},
	"POST /v1/jobs/{name}/scale": {level: access.Submit},
	"POST /v1/jobs/{name}/runs":  {level: access.Submit},
	"POST /v1/plan":              {level: access.Submit},

	"GET /v1/jobs/{name}/pipeline":             {level: access.Read},
	"GET /v1/jobs/{name}/runs/{run}":           {level: access.Read},
	"GET /v1/jobs/{name}/runs/{run}/instances": {level: access.Read},
	"POST /v1/jobs/{name}/runs/{run}/cancel":   {level: access.Submit},
	"POST /v1/jobs/{name}/cancel":              {level: access.Submit},

	"GET /v1/jobs/{name}/history":   {level: access.Read},
	"POST /v1/jobs/{name}/restart":  {level: access.Submit},
	"POST /v1/jobs/{name}/rollback": {level: access.Submit},
	"POST /v1/jobs/{name}/promote":  {level: access.Submit},
	"POST /v1/jobs/{name}/pause":    {level: access.Submit},
	"POST /v1/jobs/{name}/resume":   {level: access.Submit},

	"GET /v1/replicas":              {level: access.Read},
	"PUT /v1/replicas/{address}":    {level: access.Admin},
	"DELETE /v1/replicas/{address}": {level: access.Admin},
	"POST /v1/replicas/handover":    {level: access.Admin},

	"GET /v1/volumes":                      {level: access.Read},
	"DELETE /v1/volumes/{name}/{instance}": {level: access.Submit},

	"GET /v1/tasks":            {level: access.Read},
	"GET /v1/tasks/{id}":       {level: access.Read},
	"GET /v1/tasks/{id}/logs":  {level: access.Read, stream: true},
	"POST /v1/tasks/{id}/kill": {level: access.Submit},

	"GET /v1/secrets":           {level: access.Read},
	"PUT /v1/secrets/{name}":    {level: access.Submit},
	"DELETE /v1/secrets/{name}": {level: access.Submit},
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

func (rt router) identify(r *http.Request) (access.Caller, bool) {
	if rt.config.FindToken == nil {
		return Anonymous, true
	}
	if token, found := marathonToken(r); found {
		return rt.config.FindToken(token)
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return access.Caller{}, false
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
func callerOf(ctx context.Context) access.Caller {
	caller, _ := ctx.Value(callerKey{}).(access.Caller)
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
