package web_test

import (
	"context"
	"html"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/api"
	"github.com/tender/tender/internal/localcluster"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/jobs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var operator = access.Caller{User: "op", Level: access.Admin}

// site is a server with two agents. A token is a user and a level, such as ana-submit.
type site struct {
	*server.Framework
	t       *testing.T
	handler http.Handler
	revoked *sync.Map
}

func newSite(t *testing.T, processes bool) site {
	return newSiteOf(t, processes, `agents:
  - {hostname: a1, resources: "cpus:4;mem:4096;ports:[31000-31009]", attributes: "rack:r1"}
  - {hostname: a2, resources: "cpus:4;mem:4096;ports:[31010-31019]", attributes: "rack:r2"}`)
}

func newSiteOf(t *testing.T, processes bool, twoAgents string) site {
	agents := must(agentfile.Read("", []byte(twoAgents)))
	cluster := must(localcluster.Start(localcluster.Config{DataDir: t.TempDir(), Agents: agents, NoExec: !processes}))
	s := site{t: t, revoked: &sync.Map{}, Framework: must(server.Open(server.Config{
		Masters: []string{cluster.URL()}, DataDir: t.TempDir(), UsageInterval: 200 * time.Millisecond, Logger: slog.New(slog.DiscardHandler),
	}))}
	ended := make(chan error, 1)
	go func() { ended <- s.Run(context.Background()) }()
	t.Cleanup(func() {
		for _, err := range []error{s.Close(), <-ended, cluster.Close()} {
			if err != nil {
				t.Error(err)
			}
		}
	})
	s.handler = api.New(s.Framework, api.Config{FindToken: func(token string) (access.Caller, bool) {
		user, level, ok := strings.Cut(token, "-")
		if _, revoked := s.revoked.Load(token); revoked || !ok {
			return access.Caller{}, false
		}
		return access.Caller{User: user, Level: access.Level(level)}, true
	}})
	s.until("agents", func() bool { return len(must(s.Agents("", 0)).Agents) == 2 })
	return s
}

func (s site) until(what string, done func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatal("waited in vain for", what)
		}
	}
}

func (s site) apply(file string) {
	must(s.Apply(s.t.Context(), operator, must(jobs.Read("", []byte(file))), nil, false))
}

// remake deletes a job, and applies a file once it has gone.
func (s site) remake(job, file string) {
	s.t.Helper()
	if err := s.Delete(s.t.Context(), operator, job, 0); err != nil {
		s.t.Fatal(err)
	}
	s.until("the job's end", func() bool { _, err := s.Job(job); return err != nil })
	s.apply(file)
}

// running waits for a task of a job that runs.
func (s site) running(job string) (task client.Task) {
	s.until("a task of "+job, func() bool {
		for _, task = range must(s.FindTasks(server.TaskFilter{Job: job, Condition: "healthy"}, "", 1)).Tasks {
			return true
		}
		return false
	})
	return task
}

type reply struct {
	*httptest.ResponseRecorder
	text string
}

// send makes a request such as "GET /jobs", with a token in the cookie unless that is "".
func (s site) send(token, request string, form url.Values, header ...string) reply {
	method, target, _ := strings.Cut(request, " ")
	var body io.Reader
	if form != nil {
		body = strings.NewReader(form.Encode())
	}
	r, w := httptest.NewRequest(method, target, body), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if token != "" {
		r.AddCookie(&http.Cookie{Name: "tender_token", Value: token})
	}
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	s.handler.ServeHTTP(w, r)
	words := html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(w.Body.String(), " "))
	return reply{w, strings.Join(strings.Fields(words), " ")}
}

// expect sends a request as an admin, and checks its status and that it shows each of the texts.
func (s site) expect(status int, request string, form url.Values, texts ...string) reply {
	s.t.Helper()
	got := s.send("op-admin", request, form)
	if got.Code != status {
		s.t.Fatalf("%s: status %d, not %d: %s", request, got.Code, status, got.text)
	}
	for _, text := range texts {
		if !strings.Contains(got.text, text) {
			s.t.Errorf("%s lacks %q: %s", request, text, got.text)
		}
	}
	return got
}

// await is expect for what a page shows sooner or later.
func (s site) await(path, text string) {
	s.t.Helper()
	var got reply
	defer func() {
		if s.t.Failed() {
			s.t.Log("the page shows:", got.text)
		}
	}()
	s.until(text+" on "+path, func() bool {
		got = s.send("op-admin", "GET "+path, nil)
		return strings.Contains(got.text, text)
	})
}

// action is where the answer to a question goes.
func (r reply) action() string { return r.find(`question" method="post" action="(.*?)"`) }

// find gives the first group of a pattern in the HTML.
func (r reply) find(pattern string) string {
	return html.UnescapeString(regexp.MustCompile(pattern).FindStringSubmatch(r.Body.String())[1])
}
