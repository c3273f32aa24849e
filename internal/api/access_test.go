package api_test

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/api"
	"github.com/tender/tender/internal/tokens"
)

// callers are the columns of the table. The job, task and secret that it touches are ana's.
var callers = []struct {
	name string
	access.Caller
}{
	{"no token", access.Caller{}},
	{"wrong token", access.Caller{}},
	{"other reader", access.Caller{User: "bo", Level: access.Read}},
	{"owning reader", access.Caller{User: "ana", Level: access.Read}},
	{"other submitter", access.Caller{User: "bo", Level: access.Submit}},
	{"owning submitter", access.Caller{User: "ana", Level: access.Submit}},
	{"admin", access.Caller{User: "op", Level: access.Admin}},
}

// A row has a letter for each caller: y gets through, 1 gets 401 and 3 gets 403.
const (
	anyone         = "yyyyyyy"
	readers        = "11yyyyy"
	owningReaders  = "113y3yy"
	owningChangers = "11333yy"
	admins         = "113333y"
)

// table is written apart from the API's own rules, and must have every route.
var table = map[string]struct{ who, query, body string }{
	"GET /healthz":                         {who: anyone},
	"GET /readyz":                          {who: anyone},
	"GET /openapi.json":                    {who: readers},
	"GET /metrics":                         {who: readers},
	"GET /v1/status":                       {who: readers},
	"GET /v1/backup":                       {who: admins},
	"GET /v1/agents":                       {who: readers},
	"GET /v1/usage":                        {who: readers},
	"GET /v1/usage/history":                {who: readers},
	"GET /v1/usage/agents":                 {who: readers},
	"GET /v1/usage/jobs":                   {who: readers},
	"GET /v1/usage/tasks":                  {who: readers},
	"GET /v1/usage/recommendations":        {who: readers},
	"GET /v1/tasks/{id}/usage":             {who: readers},
	"GET /v1/jobs/{name}/usage/history":    {who: readers},
	"GET /v1/jobs/{name}/recommendation":   {who: readers},
	"POST /v1/jobs/{name}/recommendation":  {who: owningChangers},
	"GET /v1/usage/seconds":                {who: readers},
	"GET /v1/queues":                       {who: readers},
	"GET /v1/queues/config":                {who: readers},
	"PUT /v1/queues":                       {who: admins, body: `{"queues": [{"name": "root.new"}]}`},
	"GET /v1/jobs":                         {who: readers},
	"GET /v1/jobs/{name}":                  {who: readers},
	"GET /v1/jobs/{name}/why":              {who: readers},
	"GET /v1/jobs/{name}/usage":            {who: readers},
	"GET /v1/jobs/{name}/runs":             {who: readers},
	"POST /v1/jobs":                        {who: owningChangers, body: `{"name": "it", "command": "y"}`},
	"POST /v1/plan":                        {who: owningChangers, body: `{"name": "it", "command": "y"}`},
	"PUT /v1/jobs/{name}":                  {who: owningChangers, body: `{"command": "y"}`},
	"DELETE /v1/jobs/{name}":               {who: owningChangers},
	"POST /v1/jobs/{name}/scale":           {who: owningChangers, body: `{"instances": 2}`},
	"POST /v1/jobs/{name}/runs":            {who: owningChangers},
	"GET /v1/tasks":                        {who: readers},
	"GET /v1/tasks/{id}":                   {who: readers},
	"GET /v1/tasks/{id}/logs":              {who: owningReaders},
	"POST /v1/tasks/{id}/kill":             {who: owningChangers},
	"GET /v1/events":                       {who: readers, query: "?follow=false"},
	"GET /v1/discovery/prometheus":         {who: readers},
	"GET /v1/discovery/traefik":            {who: readers},
	"GET /v1/agents/{id}":                  {who: readers},
	"POST /v1/agents/{id}/drain":           {who: admins},
	"DELETE /v1/agents/{id}/drain":         {who: admins},
	"GET /v1/jobs/{name}/history":          {who: readers},
	"POST /v1/jobs/{name}/restart":         {who: owningChangers},
	"POST /v1/jobs/{name}/rollback":        {who: owningChangers, body: `{"version": 1}`},
	"POST /v1/jobs/{name}/promote":         {who: owningChangers},
	"POST /v1/jobs/{name}/pause":           {who: owningChangers},
	"POST /v1/jobs/{name}/resume":          {who: owningChangers},
	"GET /v1/replicas":                     {who: readers},
	"PUT /v1/replicas/{address}":           {who: admins},
	"DELETE /v1/replicas/{address}":        {who: admins},
	"POST /v1/replicas/handover":           {who: admins},
	"GET /v1/volumes":                      {who: readers},
	"DELETE /v1/volumes/{name}/{instance}": {who: owningChangers},
	"GET /v1/secrets":                      {who: owningReaders, query: "?owner=ana"},
	"PUT /v1/secrets/{name}":               {who: owningChangers, query: "?owner=ana", body: "new"},
	"DELETE /v1/secrets/{name}":            {who: owningChangers, query: "?owner=ana"},

	"GET /v1/jobs/{name}/pipeline":             {who: readers},
	"GET /v1/jobs/{name}/runs/{run}":           {who: readers},
	"GET /v1/jobs/{name}/runs/{run}/instances": {who: readers},
	"POST /v1/jobs/{name}/runs/{run}/cancel":   {who: owningChangers},
	"POST /v1/jobs/{name}/cancel":              {who: owningChangers},
}

// guarded makes s take tokens, and returns each caller's Authorization header.
func guarded(s *site) map[string]string {
	headers := map[string]string{"wrong token": "Bearer tender_WRONG"}
	var entries []tokens.Entry
	for _, caller := range callers {
		if caller.User != "" {
			token, entry := tokens.New(caller.Caller, time.Now())
			headers[caller.name], entries = "Bearer "+token, append(entries, entry)
		}
	}
	s.handler = api.New(s.framework, api.Config{FindToken: tokens.SetOf(entries...).Find, Marathon: quiet})
	return headers
}

func TestEveryRouteAtEveryLevel(t *testing.T) {
	if ruled, tested := api.RuledRoutes(), slices.Sorted(maps.Keys(table)); !slices.Equal(ruled, tested) {
		t.Fatalf("the API has rules for\n%q\nand the table has\n%q", ruled, tested)
	}
	for route, row := range table {
		t.Run(route, func(t *testing.T) {
			t.Parallel()
			s := withCluster(t)
			s.await("GET /readyz", "ok\n")
			s.expect(200, "PUT /v1/secrets/it?owner=ana", "old")
			s.expect(201, "PUT /v1/jobs/it", `{command: x, owner: ana, user: nobody, role: prod, persistent: {path: data, size: 8}}`)
			s.await("GET /v1/jobs/it", `"running":1`)
			task := decode[client.TaskList](t, s.expect(200, "GET /v1/tasks", "")).Tasks[0]
			request := strings.NewReplacer("{name}", "it", "agents/{id}", "agents/"+task.AgentID, "{id}", task.ID, "{instance}", "0", "{run}", "1", "{address}", "127.0.0.1:1").Replace(route) + row.query
			state := func(s site) string {
				all := s.expect(200, "GET /v1/jobs", "").Body.String() + s.expect(200, "GET /v1/secrets", "").Body.String() +
					s.expect(200, "GET /v1/agents", "").Body.String() + s.expect(200, "GET /v1/volumes", "").Body.String()
				return strings.Join(regexp.MustCompile(`"(version|updated)":[^,]*|deleting|paused|drain|destroying`).FindAllString(all, -1), " ") +
					decode[client.Task](t, s.expect(200, "GET /v1/tasks/"+task.ID, "")).StopReason +
					s.expect(200, "GET /v1/queues/config", "").Body.String()
			}
			unguarded := s
			headers := guarded(&s)
			passed := false
			for i, caller := range callers {
				header := []string{"Authorization", headers[caller.name], "Content-Type", "application/json"}
				if status, refused := map[byte]int{'1': 401, '3': 403}[row.who[i]]; refused {
					before := state(unguarded)
					s.expect(status, request, row.body, header...)
					if after := state(unguarded); after != before {
						t.Errorf("%s was refused, and changed %s into %s", caller.name, before, after)
					}
					continue
				}
				// A write may have used its object up for the next caller, and a service has no runs.
				reply := s.send(request, row.body, header...)
				if code := reply.Code; code >= 300 && code != http.StatusConflict && (code != http.StatusNotFound || !passed) {
					t.Errorf("%s: status %d: %s", caller.name, code, reply.Body)
				}
				passed = true
			}
		})
	}
}

func TestARouteWithoutARuleCannotBeRegistered(t *testing.T) {
	defer func() {
		if text, _ := recover().(string); !strings.Contains(text, `"POST /v1/new" has no rule`) {
			t.Errorf("got %q", text)
		}
	}()
	api.Register("POST /v1/new")
}

func TestHowATokenIsSent(t *testing.T) {
	s := withoutMaster(t)
	header := guarded(&s)["admin"]
	token := strings.TrimPrefix(header, "Bearer ")
	for _, wrong := range []string{token, "Basic " + token, "Bearer", "Bearer ", header + "x", strings.ToLower(header)} {
		reply := s.expect(401, "GET /v1/jobs?access_token="+token, "", "Authorization", wrong)
		if reply.Header().Get("WWW-Authenticate") == "" || strings.Contains(reply.Body.String(), token) {
			t.Errorf("%q: %v %s", wrong, reply.Header(), reply.Body)
		}
	}
	s.expect(200, "GET /v1/jobs", "", "Authorization", "bearer  "+token, "Host", "tender.example:7050")
	s.expect(403, "GET /v1/jobs", "", "Authorization", header, "Origin", "https://pages.example")

	s.framework.Close()
	if body := s.expect(503, "GET /readyz", "").Body.String(); strings.Contains(body, "stopped") {
		t.Errorf("a stranger is told the cause: %s", body)
	}
	if body := s.expect(503, "GET /readyz", "", "Authorization", header).Body.String(); !strings.Contains(body, "stopped") {
		t.Errorf("an admin is not told the cause: %s", body)
	}
}

func TestWithoutAuthenticationAnyHostStillKeepsOtherOriginsOut(t *testing.T) {
	s := withoutMaster(t)
	s.handler = api.New(s.framework, api.Config{AnyHost: true})
	s.expect(200, "GET /v1/jobs", "", "Host", "tender:7050")
	s.expect(403, "GET /v1/jobs", "", "Host", "tender:7050", "Origin", "http://pages.example")
}

func TestRefusalsNeverQuoteASecret(t *testing.T) {
	s := withoutMaster(t)
	s.expect(200, "PUT /v1/secrets/most", strings.Repeat("v", client.MaxSecretBytes))
	s.expect(200, "PUT /v1/secrets/json", `{"hunter2`, "Content-Type", "application/json")
	for _, c := range []struct {
		status      int
		name, value string
	}{
		{413, "a", "hunter2" + strings.Repeat("v", client.MaxSecretBytes)},
		{422, "a", "hunter2\x00"}, {422, "a", "hunter2\xff"}, {422, "hunter2!", "v"}, {400, "a", ""},
	} {
		if body := s.expect(c.status, "PUT /v1/secrets/"+c.name, c.value).Body.String(); strings.Contains(body, "hunter2") {
			t.Errorf("the value is in %s", body)
		}
	}
}
