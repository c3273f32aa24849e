package web_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/tender/tender/internal/web"
)

// callers are the columns of the table. The jobs are ana's.
var callers = []string{"", "wrong", "bo-read", "ana-read", "bo-submit", "ana-submit", "op-admin"}

// A row has a letter for each caller: y gets through, 1 gets 401 and 3 gets 403.
const (
	anyone         = "yyyyyyy"
	readers        = "11yyyyy"
	owningReaders  = "113y3yy"
	submitters     = "1133yyy"
	owningChangers = "11333yy"
	admins         = "113333y"
)

// table is written apart from the pages' own, and must have every route.
var table = map[string]string{
	"GET /assets/{name}": anyone, "GET /sign-in": anyone, "POST /sign-in": anyone, "POST /sign-out": anyone,
	"GET /{$}": readers, "GET /events": readers, "GET /queues": readers, "GET /jobs": readers, "GET /jobs/{name}": readers,
	"GET /jobs/{name}/runs": readers, "GET /jobs/{name}/runs/{run}": readers, "GET /jobs/{name}/usage": readers, "GET /jobs/{name}/versions": readers,
	"GET /jobs/{name}/{action}": owningChangers, "POST /jobs/{name}/{action}": owningChangers,
	"GET /jobs/{name}/edit": owningChangers, "POST /jobs/{name}/edit": owningChangers, "GET /new": submitters, "POST /new": owningChangers,
	"GET /tasks/{id}": readers, "GET /tasks/{id}/tail": owningReaders, "GET /tasks/{id}/download": owningReaders,
	"GET /tasks/{id}/kill": submitters, "POST /tasks/{id}/kill": owningChangers,
	"GET /agents": readers, "GET /agents/{id}": readers,
	"GET /agents/{id}/drain": admins, "POST /agents/{id}/drain": admins, "GET /agents/{id}/undrain": admins, "POST /agents/{id}/undrain": admins,
}

const anas = `{name: it, kind: batch, command: x, owner: ana, user: nobody}`

func TestEveryPageAtEveryLevel(t *testing.T) {
	for route := range web.New(nil, web.Config{}) {
		if route == web.Missing {
			continue // it is found by no pattern, and has its own test
		}
		t.Run(route.Pattern, func(t *testing.T) {
			t.Parallel()
			who, listed := table[route.Pattern]
			if !listed {
				t.Fatal("the table lacks this route")
			}
			s := newSite(t, false)
			s.apply(anas)
			task := s.running("it")
			request := strings.NewReplacer("{$}", "", "assets/{name}", "assets/tender.css", "{name}", "it", "{run}", "1", "{action}", "pause",
				"agents/{id}", "agents/"+task.AgentID, "{id}", task.ID).Replace(route.Pattern)
			var form url.Values
			if strings.HasPrefix(request, "POST") {
				form = url.Values{"token": {"bo-read"}, "file": {anas}, "step": {"plan"}}
				for _, forged := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://example.com:31000"}, {"Origin", "null"}} {
					if got := s.send("op-admin", request, form, forged...); got.Code != http.StatusForbidden {
						t.Errorf("with %v: status %d", forged, got.Code)
					}
				}
			}
			for i, token := range callers {
				before := s.LastEvent()
				got := s.send(token, request, form)
				if status, refused := map[byte]int{'1': 401, '3': 403}[who[i]]; refused && (got.Code != status || s.LastEvent() != before) {
					t.Errorf("%q: status %d, not %d, with %d events", token, got.Code, status, s.LastEvent()-before)
				} else if usedUp := strings.HasPrefix(request, "POST") && i > strings.IndexByte(who, 'y'); !refused && got.Code >= 400 && (!usedUp || got.Code != 404 && got.Code != 409) {
					t.Errorf("%q: status %d: %s", token, got.Code, got.text)
				}
				if policy := got.Header().Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
					t.Errorf("%q: the policy is %q", token, policy)
				}
			}
		})
	}
}

func TestOnlyWhatMayBeDoneIsOffered(t *testing.T) {
	s := newSite(t, false)
	s.apply("- " + anas + "\n- {name: rooted, command: x, owner: ana, user: root}")
	task := s.running("it")
	for _, c := range []struct{ path, link, who string }{
		{"/jobs", `href="/new"`, "bo-submit ana-submit op-admin"},
		{"/jobs/it", `href="/jobs/it/edit"`, "ana-submit op-admin"},
		{"/jobs/rooted", `href="/jobs/rooted/scale"`, "op-admin"},
		{"/jobs/rooted", `href="/jobs/rooted/delete"`, "ana-submit op-admin"},
		{"/tasks/" + task.ID, `/kill"`, "ana-submit op-admin"},
		{"/tasks/" + task.ID, `id="log"`, "ana-read ana-submit op-admin"},
		{"/agents/" + task.AgentID, `/drain"`, "op-admin"},
	} {
		for _, token := range callers {
			if offered := strings.Contains(s.send(token, "GET "+c.path, nil).Body.String(), c.link); offered != (token != "" && strings.Contains(c.who, token)) {
				t.Errorf("%s has %s for %q: %t", c.path, c.link, token, offered)
			}
		}
	}
}

func TestWhatAQueueOrAVersionForbidsIsNotOffered(t *testing.T) {
	s := newSite(t, false)
	must(s.SetQueues(t.Context(), operator, []byte("queues: [{name: root.closed, submit: [bo]}]")))
	const ana = "command: x, owner: ana, leave_delay: 0s, rollout: {min_healthy: 0s}"
	for _, settings := range []string{"user: nobody", "user: nobody, queue: root.closed", "user: root", "user: nobody, env: {A: b}"} {
		s.apply("{name: it, " + ana + ", " + settings + "}")
		s.await("/jobs/it", "it healthy")
	}
	s.until("the old task's end", func() bool { return len(must(s.Census("it"))) == 1 })
	s.apply("[{name: shut, " + ana + ", user: nobody, queue: root.closed}, {name: batch, command: x, owner: ana, user: nobody, on_demand: true, queue: root.closed}]")
	s.await("/jobs/shut/usage?min_data=1s", "another size is proposed")
	for _, c := range []struct {
		path, link string
		allowed    bool
	}{
		{"it", "it/scale", true}, {"it", "it/rollback", false},
		{"it/versions", "it/rollback?to=1", true}, {"it/versions", "it/rollback?to=2", false}, {"it/versions", "it/rollback?to=3", false},
		{"shut", "shut/edit", true}, {"shut", "shut/pause", true}, {"shut", "shut/delete", true},
		{"shut", "shut/scale", false}, {"shut", "shut/restart", false}, {"batch", "batch/run", false},
		{"shut/usage?min_data=1s", "shut/resize?min_data=1s", false},
	} {
		for token, want := range map[string]bool{"ana-submit": c.allowed, "op-admin": true} {
			if offered := strings.Contains(s.send(token, "GET /jobs/"+c.path, nil).Body.String(), `href="/jobs/`+c.link+`"`); offered != want {
				t.Errorf("%s is offered to %s: %t", c.link, token, offered)
			}
		}
		if !c.allowed {
			if got := s.send("ana-submit", "POST /jobs/"+c.link, url.Values{"instances": {"2"}}); got.Code != http.StatusForbidden {
				t.Errorf("%s gets status %d", c.link, got.Code)
			}
		}
	}
	if got := s.send("ana-submit", "GET /jobs/shut", nil); !strings.Contains(got.text, "not on the submit list") {
		t.Errorf("the page gives no reason: %s", got.text)
	}
}

func TestSigningInAndOut(t *testing.T) {
	s := newSite(t, false)
	if to := s.send("", "GET /jobs?q=a", nil, "Accept", "text/html").Header().Get("Location"); to != "/sign-in?next=%2Fjobs%3Fq%3Da" {
		t.Errorf("a stranger is sent to %q", to)
	}
	if got := s.send("", "POST /sign-in", url.Values{"token": {"wrong"}}); got.Code != 401 || len(got.Result().Cookies()) > 0 {
		t.Errorf("a wrong token gets %d and %v", got.Code, got.Result().Cookies())
	}
	if got := s.send("", "POST /sign-in", url.Values{"token": {"bo-read"}, "next": {strings.Repeat("x", 9000)}}); got.Code != 400 {
		t.Errorf("a large form gets %d", got.Code)
	}
	for _, c := range []struct {
		target, origin string
		secure         bool
	}{{"/sign-in", "http://example.com", false}, {"https://example.com/sign-in", "", true}, {"/sign-in", "https://example.com", true}} {
		cookie := s.send("", "POST "+c.target, url.Values{"token": {" bo-read\n"}}, "Origin", c.origin).Result().Cookies()[0]
		if cookie.Value != "bo-read" || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Secure != c.secure {
			t.Errorf("%+v: the cookie is %s", c, cookie)
		}
	}
	for next, local := range map[string]bool{
		"/jobs/web?show=ended": true, "/?span=day": true,
		"": false, "//example.org": false, `/\example.org`: false, "/\t/example.org": false, "https://example.org": false, `/a/..\\example.org`: false, "/jobs\n": false,
	} {
		to := s.send("", "POST /sign-in", url.Values{"token": {"bo-read"}, "next": {next}}).Header().Get("Location")
		if local && to != next || !local && to != "/" && to != "/jobs" {
			t.Errorf("next=%q leads to %q", next, to)
		}
	}
	if got := s.send("op-admin", "GET /v1/jobs", nil); got.Code != 401 {
		t.Errorf("the cookie gets %d from the API", got.Code)
	}
	if got := s.send("", "GET /jobs", nil, "Authorization", "Bearer bo-read"); got.Code != 200 {
		t.Errorf("the header gets %d from a page", got.Code)
	}
	if cookie := s.send("bo-read", "POST /sign-out", nil).Result().Cookies()[0]; cookie.MaxAge >= 0 || cookie.Value != "" {
		t.Errorf("signing out sets %s", cookie)
	}
	s.revoked.Store("bo-read", true)
	if got := s.send("bo-read", "GET /jobs", nil); got.Code != 401 {
		t.Errorf("a revoked token gets %d", got.Code)
	}
}
