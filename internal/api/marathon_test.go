package api_test

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/api"
	"github.com/tender/tender/internal/tokens"
	"github.com/tender/tender/internal/yamlfile"
)

func withMarathon(s site) site {
	s.handler = api.New(s.framework, api.Config{Marathon: quiet})
	return s
}

// ask is expect for Marathon's routes. It returns the body, which must have all of parts.
func (s site) ask(status int, route, body string, parts ...string) string {
	s.t.Helper()
	reply := s.send(route, body)
	text := reply.Body.String()
	if reply.Code != status || status >= 400 && !strings.HasPrefix(text, `{"message":"`) {
		s.t.Fatalf("%s %.200s: status %d, want %d: %s", route, body, reply.Code, status, text)
	}
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.t.Errorf("%s %.200s: %s is not in %s", route, body, part, text)
		}
	}
	return text
}

// first finds the first text under a key of some JSON.
func first(key, text string) string {
	return append(regexp.MustCompile(`"`+key+`":"([^"]*)"`).FindStringSubmatch(text), "", "")[1]
}

func (s site) job(name string) client.Job {
	s.t.Helper()
	job, err := s.framework.Job(name)
	check(s.t, err)
	return job
}

// settled applies a service whose tasks count at once, and waits for them.
func (s site) settled(name, keys string) {
	s.t.Helper()
	s.expect(201, "PUT /v1/jobs/"+name, "{command: x, rollout: {min_healthy: 0s, deadline: 1h}, "+keys+"}")
	s.await("GET /v1/jobs/"+name, `"state":"healthy"`)
}

func TestMarathonIsBehindItsFlag(t *testing.T) {
	s := withoutMaster(t)
	s.expect(404, "GET /v2/apps", "")
	s.expect(404, "GET /ping", "")
	withMarathon(s).ask(200, "GET /ping", "", "pong")
}

func TestMarathonAtEveryLevel(t *testing.T) {
	const submitters = "1133yyy"
	rows := map[string][]struct{ who, path, body string }{
		"GET /ping": {{who: anyone}}, "GET /v2/info": {{who: readers}}, "GET /v2/leader": {{who: readers}}, "GET /v2/events": {{who: readers}},
		"GET /v2/apps": {{who: readers}}, "GET /v2/tasks": {{who: readers}}, "GET /v2/deployments": {{who: readers}},
		"GET /v2/apps/{path...}":      {{who: readers, path: "it"}},
		"POST /v2/apps":               {{who: submitters, body: `{"id": "new", "cmd": "x"}`}},
		"PUT /v2/apps":                {{who: owningChangers, body: `[{"id": "it", "cmd": "y"}]`}},
		"PATCH /v2/apps":              {{who: owningChangers, body: `[{"id": "it", "cmd": "y"}]`}},
		"PUT /v2/apps/{path...}":      {{owningChangers, "it", `{"instances": 2}`}, {owningChangers, "it", `{}`}, {admins, "it", `{"user": "root"}`}},
		"PATCH /v2/apps/{path...}":    {{owningChangers, "it", `{"cmd": "y"}`}},
		"POST /v2/apps/{path...}":     {{who: owningChangers, path: "it/restart"}},
		"DELETE /v2/apps/{path...}":   {{who: owningChangers, path: "it"}, {who: owningChangers, path: "it/tasks"}},
		"POST /v2/tasks/delete":       {{who: owningChangers, body: `{"ids": ["it.0.e-1"]}`}},
		"DELETE /v2/deployments/{id}": {{who: owningChangers}},
	}
	if ruled := api.MarathonRoutes(); !slices.Equal(ruled, slices.Sorted(maps.Keys(rows))) {
		t.Fatalf("the API has rules for %q", ruled)
	}
	for route, cases := range rows {
		for _, row := range cases {
			s := withMarathon(withoutMaster(t))
			s.expect(201, "PUT /v1/jobs/it", `{command: x, owner: ana, user: nobody}`)
			request := strings.NewReplacer("{path...}", row.path, "{id}", first("id", s.ask(200, "GET /v2/deployments", ""))).Replace(route) + "?force=true"
			headers := guarded(&s)
			passed := false
			for i, caller := range callers {
				if route == "GET /v2/events" && row.who[i] == 'y' {
					continue // it would not end
				}
				before := s.framework.LastEvent()
				code := s.send(request, row.body, "Authorization", headers[caller.name]).Code
				if want, refused := map[byte]int{'1': 401, '3': 403}[row.who[i]]; refused && (code != want || s.framework.LastEvent() != before) {
					t.Errorf("%s %s by %s: status %d, want %d and no change", request, row.body, caller.name, code, want)
				} else if !refused && code >= 300 && (!passed || code != 404 && code != 409) { // the one before may have used its object up
					t.Errorf("%s %s by %s: status %d", request, row.body, caller.name, code)
				}
				passed = passed || row.who[i] == 'y'
			}
		}
	}
}

func TestHowMarathonsClientsSendAToken(t *testing.T) {
	s := withoutMaster(t)
	token, entry := tokens.New(access.Caller{User: "op", Level: access.Admin}, time.Now())
	s.handler = api.New(s.framework, api.Config{Marathon: quiet, FindToken: tokens.SetOf(entry).Find})
	basic := "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+token))
	for _, c := range []struct {
		status  int
		path    string
		headers []string
	}{
		{200, "/v2/apps", []string{basic}}, {200, "/v2/apps", []string{"token=" + token}}, {200, "/v2/apps", []string{"Bearer " + token}},
		{401, "/v2/apps", []string{basic, "Sec-Fetch-Site", "cross-site"}}, {401, "/v2/apps", []string{basic, "Origin", "http://127.0.0.1:7050"}},
		{403, "/v2/apps", []string{basic, "Origin", "null"}}, {401, "/v2/apps", []string{"token="}},
		{401, "/v1/jobs", []string{basic}}, {401, "/v1/jobs", []string{"token=" + token}},
	} {
		reply := s.send("GET "+c.path, "", append([]string{"Authorization"}, c.headers...)...)
		if reply.Code != c.status || strings.Contains(reply.Header().Get("WWW-Authenticate"), "Basic") {
			t.Errorf("%s %q: status %d, want %d: %v", c.path, c.headers, reply.Code, c.status, reply.Header())
		}
	}
}

func TestMarathonRefuses(t *testing.T) {
	s := withMarathon(withoutMaster(t))
	s.expect(201, "PUT /v1/jobs/nightly", `{command: x, kind: batch}`)
	s.ask(201, "POST /v2/apps/", "\ufeff{\r\n\"id\": \"a\\/b\", \"cmd\": \"x\"}", `"id":"/a/b"`)
	for _, c := range []struct {
		status            int
		route, body, says string
	}{
		{400, "POST /v2/apps", `{"id": `, "Invalid JSON"},
		{400, "PUT /v2/apps/a/b", `null`, "Invalid JSON"},
		{400, "PUT /v2/apps/a/b?force=perhaps", `{}`, "neither true nor false"},
		{400, "DELETE /v2/apps/a/b/tasks?scale=true&wipe=true", ``, "scale and wipe"},
		{400, "POST /v2/tasks/delete", `{"ids": ["x"]}`, "Invalid task id"},
		{404, "GET /v2/apps/a", ``, "App '/a' does not exist"},
		{404, "GET /v2/apps/nightly", ``, "does not exist"},
		{404, "GET /v2/apps/b/*", ``, "Group '/b'"},
		{404, "PATCH /v2/apps/c", `{"cmd": "x"}`, "does not exist"},
		{404, "PUT /v2/apps/a/b", `{"version": "2001-01-01T00:00:00Z"}`, "in version 2001"},
		{404, "DELETE /v2/apps/a/b/tasks/none", ``, "Task 'none'"},
		{404, "DELETE /v2/deployments/none", ``, "DeploymentPlan"},
		{404, "GET /v2/groups", ``, "no route"},
		{405, "POST /v2/apps/a/b", ``, "use PUT"},
		{409, "POST /v2/apps?force=true", `{"id": "/a/b", "cmd": "x"}`, "already exists"},
		{409, "PUT /v2/apps/a/b", `{"instances": 2}`, `"deployments":[{"id":`},
		{409, "POST /v2/apps/a/b/restart", ``, "locked"},
		{409, "DELETE /v2/apps/a/b?force=false", ``, "locked"},
		{409, "PUT /v2/apps/nightly", `{"cmd": "x"}`, "of kind batch"},
		{413, "POST /v2/apps", strings.Repeat(" ", yamlfile.MaxBytes+1), "MiB"},
		{422, "POST /v2/apps", `{"cmd": "x"}`, `"path":"/id"`},
		{422, "PUT /v2/apps/A_b", `{"cmd": "x"}`, "not an ID"},
		{422, "PUT /v2/apps/c", `{"id": "d", "cmd": "x"}`, "is expected here"},
		{422, "PUT /v2/apps/c", `{"cmd": "x", "constraints": [["a"]]}`, `"path":"/constraints(0)"`},
		{422, "PUT /v2/apps/c?strict=true", `{"cmd": "x", "tty": true}`, `"path":"/tty"`},
		{422, "PUT /v2/apps?force=true", `[{"id": "c", "cmd": "x"}, {"id": "a/b", "instances": -1}]`, "instances"},
		{422, "GET /v2/apps?label=a%3Db", ``, "cannot read"},
	} {
		before := s.framework.LastEvent()
		if s.ask(c.status, c.route, c.body, c.says); s.framework.LastEvent() != before {
			t.Errorf("%s was refused, and changed something", c.route)
		}
	}
	warnings := s.send("PUT /v2/apps//a/b?force=True", `{"tty": true, "ports": [10001], "é\r\n": 1}`).Header().Values("Warning")
	if len(warnings) != 2 || !slices.Contains(warnings, `299 - "/tty: left out: a task has no terminal (/a/b)"`) {
		t.Errorf("got the warnings %q", warnings)
	}
}

func TestMarathonLists(t *testing.T) {
	s := withMarathon(withoutMaster(t))
	s.expect(201, "PUT /v1/jobs/_no-id", `{command: x}`)
	id := first("deploymentId", s.ask(200, "PUT /v2/apps", `[{"id": "shop/a", "cmd": "Serve", "labels": {"tier": "web", "a/b": "c d"}},
		{"id": "shop/b", "cmd": "x", "labels": {"tier": "db"}}, {"id": "tasks", "cmd": "x"}]`))
	s.ask(200, "GET /v2/deployments", "", `"id":"`+id, `"affectedApps":["/shop/a","/shop/b","/tasks"]`)
	for query, want := range map[string]string{
		"": "/shop/a /shop/b /tasks", "/shop/*": "/shop/a /shop/b", "/tasks": "/tasks", "/%2Fshop%2Fa": "/shop/a", "?id=SHOP/": "/shop/a /shop/b", "?cmd=serv": "/shop/a",
		"tier": "/shop/a /shop/b", "tier==web": "/shop/a", "tier != web": "/shop/b", "tier in (db, x)": "/shop/b", "tier notin (db)": "/shop/a", `tier, a\/b==c\ d`: "/shop/a",
	} {
		if strings.HasPrefix(query, "tier") {
			query = "?label=" + url.QueryEscape(query)
		}
		var got []string
		for _, found := range regexp.MustCompile(`"id":"(/[^"]*)"`).FindAllStringSubmatch(s.ask(200, "GET /v2/apps"+query, ""), -1) {
			got = append(got, found[1])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gives %q, want %s", query, got, want)
		}
	}
	if strings.Contains(s.ask(200, "GET /v2/apps", ""), `"tasks":`) {
		t.Error("tasks are there unasked")
	}
	s.ask(200, "GET /v2/apps?embed=apps.tasks", "", `"tasks":[]`)
	s.ask(200, "DELETE /v2/deployments/"+id, "")
	s.ask(200, "GET /v2/apps", "", `{"apps":[]}`)
}

func TestMarathonVersionsAndServicePorts(t *testing.T) {
	s := withMarathon(withoutMaster(t))
	port := func(id string) string {
		return regexp.MustCompile(`"port":(\d+)`).FindStringSubmatch(s.ask(200, "GET /v2/apps/"+id, ""))[1]
	}
	s.expect(201, "PUT /v1/jobs/own", `{command: x, ports: [{name: http}]}`)
	lent := port("own")
	s.ask(200, "PUT /v2/apps/own?force=true", `{"instances": 2}`)
	if spec := s.job("own").Spec; port("own") != lent || len(lent) != 5 || spec.Labels != nil || spec.Env != nil {
		t.Errorf("the port %s became %s, and the job %+v", lent, port("own"), spec)
	}

	const file = `{"cmd": "x", "ports": [0, 80]}`
	created := s.ask(201, "PUT /v2/apps/a", file)
	assigned := port("a")
	s.ask(200, "PUT /v2/apps/a", file, first("deploymentId", created))
	s.ask(200, "PUT /v2/apps/a?force=true&partialUpdate=false", `{"cmd": "y", "mem": 64, "ports": [0, 80]}`)
	if label := s.job("a").Spec.Labels["MARATHON_SERVICE_PORTS"]; label != assigned+",80" {
		t.Errorf("the service port was %s, and the label is %s", assigned, label)
	}
	old := first("version", created)
	s.ask(200, "GET /v2/apps/a/versions", "", `","`+old+`"]`)
	s.ask(200, "GET /v2/apps/a/versions/"+old, "", `"cmd":"x"`, `"version":"`+old)
	s.ask(422, "PUT /v2/apps/a?force=true", `{"version": "`+old+`", "mem": 1}`, "only be combined with id")
	s.ask(200, "PUT /v2/apps/a?force=true", `{"version": "`+old+`"}`)
	s.ask(200, "GET /v2/apps/a", "", `"cmd":"x"`, `"mem":128`)
}

func TestMarathonKeepsAFailedDeployment(t *testing.T) {
	s := withMarathon(withCluster(t))
	s.settled("it", "instances: 1")
	s.expect(200, "PUT /v1/jobs/it", `{command: x, rollout: {min_healthy: 0s, deadline: 50ms}}`)
	s.await("GET /v2/deployments", "[]\n")
	const nowhere = `{"constraints": [["hostname", "IS", "nowhere"]]}`
	id := first("deploymentId", s.ask(200, "PUT /v2/apps/it", nowhere))
	s.await("GET /v1/jobs/it/history", `"cause":"revert","rollout":"succeeded"`)
	s.ask(200, "GET /v2/apps/it", "", `"constraints":[]`, `"deployments":[{"id":"`+id)
	withMarathon(s).ask(200, "GET /v2/deployments", "", id) // as after a restart
	s.ask(200, "DELETE /v2/deployments/"+id, "")
	s.ask(200, "GET /v2/deployments", "", "[]\n")

	// One that is cancelled by force stands still until the next write.
	s.settled("other", "instances: 1")
	id = first("deploymentId", s.ask(200, "PUT /v2/apps/other", nowhere))
	s.ask(202, "DELETE /v2/deployments/"+id+"?force=true", "")
	s.ask(200, "GET /v2/deployments", "", "[]\n")
	if state := s.job("other").State; state != client.Paused {
		t.Errorf("the job is %s", state)
	}
	s.ask(200, "PUT /v2/apps/other", nowhere, id)
	s.ask(200, "GET /v2/deployments", "", id)
	s.ask(200, "PUT /v2/apps/other?force=true", `{"constraints": []}`)
	s.await("GET /v1/jobs/other", `"state":"healthy"`)
}

func TestMarathonShowsATaskLeaving(t *testing.T) {
	s := withMarathon(withCluster(t))
	s.settled("it", "instances: 2, constraints: [{attribute: hostname, op: unique}], leave_delay: 1h, ports: [{}], health: {tcp: true}, labels: {MARATHON_SERVICE_PORTS: 80}")
	live := httptest.NewServer(s.handler)
	defer live.Close()
	stream, err := (&http.Client{Timeout: time.Minute}).Get(live.URL + "/v2/events?event_type=status_update_event")
	check(t, err)
	defer stream.Body.Close()

	all, err := s.framework.Tasks(client.TaskQuery{}, "", 0)
	check(t, err)
	killed, kept := all.Tasks[0], all.Tasks[1]
	s.ask(200, "DELETE /v2/apps/it/tasks?host="+killed.Hostname+"&scale=true", "", "deploymentId")
	s.ask(200, "GET /v2/apps/it", "", `"instances":1`, `"tasksRunning":1,"tasksHealthy":1,"tasksUnhealthy":0`,
		killed.ID+`","appId":"/it","state":"TASK_KILLING"`, `"alive":false,"instanceId":"`+killed.ID)
	if got, want := s.send("GET /v2/tasks", "", "Accept", "text/plain").Body.String(), fmt.Sprintf("it\t80\t%s:%d\t\n", kept.Hostname, kept.Ports[0].Host); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if strings.Contains(s.ask(200, "GET /v2/tasks?status=running", "", kept.ID), killed.ID) {
		t.Error("the task that leaves is among those that run")
	}
	lines := bufio.NewScanner(stream.Body)
	for lines.Scan() && !strings.HasPrefix(lines.Text(), "data: ") {
		continue
	}
	if !strings.Contains(lines.Text(), killed.ID+`","taskStatus":"TASK_KILLING"`) {
		t.Errorf("the first event is %q: %v", lines.Text(), lines.Err())
	}

	s.ask(200, "POST /v2/tasks/delete", `{"ids": ["`+kept.ID+`"]}`, `{"tasks":[{"id":"`+kept.ID)
	id := first("deploymentId", s.ask(200, "DELETE /v2/apps/it", ""))
	s.ask(404, "GET /v2/apps/it", "")
	s.ask(200, "GET /v2/deployments", "", id, "StopApplication")
	s.ask(409, "POST /v2/apps", `{"id": "it", "cmd": "x"}`, "being deleted")
	s.ask(409, "DELETE /v2/deployments/"+id, "", "cannot be undone")
}

func TestMarathonForcesItsWayAfterADelete(t *testing.T) {
	s := withMarathon(withCluster(t))
	s.settled("it", "leave_delay: 200ms")
	s.ask(200, "DELETE /v2/apps/it", "")
	s.ask(201, "POST /v2/apps?force=true", `{"id": "it", "cmd": "y"}`)
}
