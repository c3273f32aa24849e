package api_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/api"
	"github.com/tender/tender/internal/localcluster"
	"github.com/tender/tender/internal/server"
)

var quiet = slog.New(slog.DiscardHandler)

// server is the API on a real framework.
type site struct {
	t         *testing.T
	handler   http.Handler
	framework *server.Framework
}

func serverOn(t *testing.T, master string, changes ...func(*server.Config)) site {
	t.Helper()
	config := server.Config{Masters: []string{master}, DataDir: t.TempDir(), Roles: []string{"*", "prod"}, Logger: quiet}
	for _, change := range changes {
		change(&config)
	}
	f, err := server.Open(config)
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- f.Run(ctx) }()
	t.Cleanup(func() {
		cancel()
		check(t, errors.Join(<-stopped, f.Close()))
	})
	return site{t, api.New(f, api.Config{Version: "v1.2.3"}), f}
}

// withoutMaster has a master that refuses everything.
func withoutMaster(t *testing.T) site {
	t.Helper()
	master := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	t.Cleanup(master.Close)
	return serverOn(t, master.URL)
}

func withCluster(t *testing.T) site {
	t.Helper()
	return withAgents(t, `agents: [{hostname: a, count: 2, resources: "cpus:2;mem:1024;disk:512;ports:[31000-31009]"}]`)
}

func withAgents(t *testing.T, file string, changes ...func(*server.Config)) site {
	t.Helper()
	agents, err := agentfile.Read("", []byte(file))
	check(t, err)
	cluster, err := localcluster.Start(localcluster.Config{Listen: "127.0.0.1:0", DataDir: t.TempDir(), Agents: agents, NoExec: true, Logger: quiet})
	check(t, err)
	t.Cleanup(func() { check(t, cluster.Close()) })
	return serverOn(t, cluster.URL(), changes...)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// send takes a route such as "GET /v1/jobs", and headers as names and values in turn.
func (s site) send(route, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(route, " ")
	req := httptest.NewRequest(method, "http://127.0.0.1:7050"+path, strings.NewReader(body))
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	reply := httptest.NewRecorder()
	s.handler.ServeHTTP(reply, req)
	return reply
}

// expect also holds every refusal to the form of a problem.
func (s site) expect(status int, route, body string, headers ...string) *httptest.ResponseRecorder {
	s.t.Helper()
	reply := s.send(route, body, headers...)
	if reply.Code != status {
		s.t.Fatalf("%s %q: status %d, want %d: %.500s", route, headers, reply.Code, status, reply.Body)
	}
	if status >= 400 {
		p := decode[client.Problem](s.t, reply)
		if kind := reply.Header().Get("Content-Type"); kind != "application/problem+json" || p.Status != status || p.Title == "" || p.Detail == "" {
			s.t.Errorf("%s: not a problem: %s: %s", route, kind, reply.Body)
		}
	}
	return reply
}

func (s site) await(route, text string, requestBody ...string) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		body := s.send(route, strings.Join(requestBody, "")).Body.String()
		if strings.Contains(body, text) {
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("%s never gave %q: %s", route, text, body)
		}
	}
}

func decode[T any](t *testing.T, reply *httptest.ResponseRecorder) (value T) {
	t.Helper()
	check(t, json.Unmarshal(reply.Body.Bytes(), &value))
	return value
}

func TestJobsAreAcceptedWhileTheMasterIsAway(t *testing.T) {
	s := withoutMaster(t)
	s.expect(200, "GET /healthz", "")
	s.expect(503, "GET /readyz", "")
	if status := decode[client.Status](t, s.expect(200, "GET /v1/status", "")); status.Subscribed || status.Version != "v1.2.3" {
		t.Errorf("status: %+v", status)
	}

	// The name comes from the path, and the spellings are those of a file, also under curl's default type.
	reply := s.expect(201, "PUT /v1/jobs/web", "command: sleep 9\r\nresources: {mem: 1GiB}\r\n", "Content-Type", "application/x-www-form-urlencoded")
	job := decode[client.Job](t, reply)
	if job.Name != "web" || job.Spec.Resources["mem"] != 1024 || job.Pending != 1 || reply.Header().Get("ETag") != `"1"` {
		t.Errorf("ETag %s, job %+v", reply.Header().Get("ETag"), job)
	}
	// What GET gives can be put back, and changes nothing.
	spec := decode[struct{ Spec json.RawMessage }](t, s.expect(200, "GET /v1/jobs/web", "")).Spec
	if again := decode[client.Job](t, s.expect(200, "PUT /v1/jobs/web", string(spec))); again.Version != 1 {
		t.Errorf("the same spec made version %d", again.Version)
	}
}

func TestApplyIsAllOrNone(t *testing.T) {
	s := withoutMaster(t)
	problem := decode[client.Problem](t, s.expect(422, "POST /v1/jobs", "name: a\ncommand: x\n---\nname: b\ncommand: x\ninstances: -1\nkind: demon\n"))
	var places []string
	for _, fault := range problem.Errors {
		places = append(places, fmt.Sprint(fault.Line, " ", fault.Location))
	}
	if !slices.Equal(places, []string{"6 instances", "7 kind"}) {
		t.Errorf("faults: %+v", problem.Errors)
	}
	s.expect(404, "GET /v1/jobs/a", "")

	applied := decode[client.AppliedList](t, s.expect(200, "POST /v1/jobs", `[{"name":"a","command":"x"},{"name":"b","command":"x","kind":"batch"}]`))
	if want := []client.Applied{{Name: "a", Version: 1, Outcome: "created"}, {Name: "b", Version: 1, Outcome: "created", RunID: 1}}; !slices.Equal(applied.Jobs, want) {
		t.Errorf("applied: %+v", applied.Jobs)
	}
}

func TestRefusals(t *testing.T) {
	s := withoutMaster(t)
	s.expect(201, "PUT /v1/jobs/web", `{"command":"x"}`)
	large := `{"name":"large","command":"x","env":{"A":"` + strings.Repeat("a", 1<<20) + `"}}`
	for _, c := range []struct {
		status      int
		route, body string
	}{
		{400, "PUT /v1/jobs/web", ""},
		{422, "PUT /v1/jobs/web", `{"command":`},
		{422, "PUT /v1/jobs/web", `{"name":"other","command":"x"}`},
		{422, "PUT /v1/jobs/web", `[{"command":"x"},{"command":"y"}]`},
		{422, "PUT /v1/jobs/Not%20a%20name", `{"command":"x"}`},
		{413, "PUT /v1/jobs/large", large},
		{413, "POST /v1/jobs", `[{"name":"small","command":"x"},` + large + `]`},
		{413, "POST /v1/plan", large},
		{413, "POST /v1/jobs", strings.Repeat(" ", 16<<20+1)},
		{422, "POST /v1/jobs", `[]`},
		{422, "POST /v1/jobs/web/scale", `{}`},
		{422, "POST /v1/jobs/web/scale", `{"instances":-1}`},
		{422, "POST /v1/jobs/web/scale", `{"instances":1000001}`},
		{422, "GET /v1/jobs?limit=10001", ""},
		{422, "GET /v1/jobs?limit=0", ""},
		{422, "GET /v1/tasks?live=perhaps", ""},
		{422, "GET /v1/tasks?after=nonsense", ""},
		{422, "GET /v1/tasks/x/logs?stream=../other", ""},
		{422, "GET /v1/tasks/x/logs?offset=-1", ""},
		{404, "GET /v1/jobs/ghost", ""},
		{404, "DELETE /v1/jobs/ghost", ""},
		{404, "GET /v1/jobs/ghost/why", ""},
		{404, "GET /v1/jobs/ghost/usage", ""},
		{404, "GET /v1/jobs/ghost/runs", ""},
		{422, "GET /v1/jobs/ghost/runs?state=failed", ""},
		{422, "GET /v1/jobs/ghost/runs/1/instances?status=failed", ""},
		{404, "POST /v1/jobs/ghost/runs", ""},
		{404, "POST /v1/jobs/ghost/scale", `{"instances":1}`},
		{404, "GET /v1/tasks/ghost", ""},
		{404, "GET /v1/tasks/ghost/logs", ""},
		{404, "POST /v1/tasks/ghost/kill", ""},
		{404, "GET /v2/jobs", ""},
		{405, "PATCH /v1/jobs/web", ""},
	} {
		s.expect(c.status, c.route, c.body)
	}
	if job := decode[client.Job](t, s.expect(200, "GET /v1/jobs/web", "")); job.Version != 1 {
		t.Errorf("a refused request made version %d", job.Version)
	}
}

func TestIfMatch(t *testing.T) {
	s := withoutMaster(t)
	s.expect(412, "PUT /v1/jobs/web", `{"command":"a"}`, "If-Match", "*")
	s.expect(201, "PUT /v1/jobs/web", `{"command":"a"}`)
	s.expect(200, "PUT /v1/jobs/web", `{"command":"b"}`, "If-Match", `"7", "1"`)
	for _, stale := range []string{`"1"`, `"0"`, `W/"2"`, "junk"} {
		s.expect(412, "PUT /v1/jobs/web", `{"command":"c"}`, "If-Match", stale)
		s.expect(412, "POST /v1/jobs/web/scale", `{"instances":5}`, "If-Match", stale)
		s.expect(412, "DELETE /v1/jobs/web", "", "If-Match", stale)
	}

	// Of many writers that read the same version, one wins.
	statuses := make([]int, 8)
	var writers sync.WaitGroup
	for i := range statuses {
		writers.Go(func() {
			statuses[i] = s.send("PUT /v1/jobs/web", fmt.Sprintf(`{"command":"echo %d"}`, i), "If-Match", `"2"`).Code
		})
	}
	writers.Wait()
	if slices.Sort(statuses); statuses[0] != 200 || statuses[1] != 412 || statuses[7] != 412 {
		t.Errorf("statuses: %v", statuses)
	}
	s.expect(202, "DELETE /v1/jobs/web", "", "If-Match", `"3"`)
}

func TestPaging(t *testing.T) {
	s := withCluster(t)
	s.expect(200, "POST /v1/jobs", `[{name: a, command: x, instances: 3}, {name: b, command: x, on_demand: true}, {name: c, command: x, instances: 0}]`)
	s.await("GET /v1/jobs/a", `"running":3`)
	s.expect(201, "POST /v1/jobs/b/runs", "")
	s.expect(409, "POST /v1/jobs/b/runs", "")
	s.await("GET /v1/jobs/b", `"running":1`)
	task := decode[client.TaskList](t, s.expect(200, "GET /v1/tasks?job=b", "")).Tasks[0]
	s.expect(202, "POST /v1/tasks/"+task.ID+"/kill", "")
	s.await("GET /v1/jobs/b", `"state":"failed"`)
	s.expect(201, "POST /v1/jobs/b/runs", "")
	for _, list := range []struct {
		query, key string
		items      int
	}{{"/v1/jobs?", "jobs", 3}, {"/v1/tasks?job=a&", "tasks", 3}, {"/v1/agents?", "agents", 2}, {"/v1/jobs/b/runs?", "runs", 2}} {
		seen, after := map[string]bool{}, ""
		for range list.items {
			page := decode[map[string]json.RawMessage](t, s.expect(200, "GET "+list.query+"limit=1&after="+after, ""))
			var items []struct{ ID, Name json.RawMessage }
			check(t, json.Unmarshal(page[list.key], &items))
			if len(items) != 1 {
				t.Fatalf("%s after %q: %d items", list.query, after, len(items))
			}
			seen[string(items[0].ID)+string(items[0].Name)] = true
			after = strings.Trim(string(page["next"]), `"`)
		}
		if len(seen) != list.items || after != "" {
			t.Errorf("%s gave %v, and then next %q", list.query, seen, after)
		}
	}
	if body := s.expect(200, "GET /v1/tasks?job=c", "").Body.String(); body != `{"tasks":[]}`+"\n" {
		t.Errorf("an empty list is %s", body)
	}
}

func TestMetrics(t *testing.T) {
	s := withCluster(t)
	s.await("GET /readyz", "ok\n")
	s.expect(201, "PUT /v1/jobs/web", `{command: private, instances: 3, resources: {cpus: 0.5, mem: 100, disk: 10}}`)
	s.send("PRIVATE-METHOD /private-path", "")
	for _, line := range []string{
		`tender_tasks{state="TASK_RUNNING"} 3`, `tender_tasks{state="TASK_UNREACHABLE"} 0`, `tender_launches_total 3`,
		`tender_jobs 1`, `tender_agents 2`, `tender_subscribed 1`, `tender_build_info{version="v1.2.3"} 1`,
		`tender_capacity_cpus 4`, `tender_allocated_cpus 1.5`, `tender_allocated_mem_bytes 3.145728e+08`, `tender_allocated_disk_bytes 3.145728e+07`,
		`tender_http_requests_total{code="201",method="put"} 1`,
	} {
		s.await("GET /metrics", "\n"+line+"\n")
	}
	if body := s.expect(200, "GET /metrics", "").Body.String(); strings.Contains(strings.ToLower(body), "private") {
		t.Errorf("a label holds text from a request or a command:\n%s", body)
	}
}

func TestWebPagesAreKeptOut(t *testing.T) {
	s := withoutMaster(t)
	for _, header := range [][]string{
		{"Host", "pages.example:7050"}, {"Host", "127.0.0.1.pages.example"}, {"Host", "localhost.pages.example"},
		{"Origin", "http://pages.example"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:8000"},
	} {
		s.expect(403, "POST /v1/jobs", `{"name":"web","command":"x"}`, header...)
		s.expect(403, "GET /metrics", "", header...)
	}
	for _, header := range [][]string{{"Host", "localhost:9000"}, {"Host", "[::1]:7050"}, {"Host", "LOCALHOST"}, {"Origin", "http://127.0.0.1:7050"}} {
		s.expect(404, "GET /v1/jobs/web", "", header...)
	}
}

func TestLoopbackAddresses(t *testing.T) {
	for addr, ok := range map[string]bool{
		"127.0.0.1:7050": true, "localhost:0": true, "[::1]:7050": true,
		":7050": false, "0.0.0.0:7050": false, "[::]:7050": false, "192.0.2.1:7050": false, "host.example:7050": false,
		"": false, "7050": false, "127.0.0.1": false, "127.0.0.1:": false, "127.0.0.1:70500": false,
	} {
		if err := api.CheckAddress(addr); (err == nil && api.OnLoopback(addr)) != ok {
			t.Errorf("%q: %v", addr, err)
		}
	}
}

func TestEveryRouteIsInOpenAPIAndTheManual(t *testing.T) {
	description := decode[struct {
		Paths      map[string]map[string]json.RawMessage
		Components struct{ Schemas map[string]json.RawMessage }
	}](t, withoutMaster(t).expect(200, "GET /openapi.json", ""))
	manual, err := os.ReadFile("../../docs/api.md")
	check(t, err)
	described := 0
	for path, methods := range description.Paths {
		for method := range methods {
			described++
			if route := fmt.Sprintf("| `%s %s`", strings.ToUpper(method), path); !strings.Contains(string(manual), route) {
				t.Errorf("docs/api.md lacks %s", route)
			}
		}
	}
	if documented := len(regexp.MustCompile("(?m)^\\| `[A-Z]+ /v1/").FindAll(manual, -1)); documented != described {
		t.Errorf("%d routes are described, and %d documented", described, documented)
	}
	if spec := string(description.Components.Schemas["Spec"]); !regexp.MustCompile(`"kill_grace":{"description":"[^"]+","type":"string"}`).MatchString(spec) {
		t.Errorf("the schema of a spec: %s", spec)
	}
}
