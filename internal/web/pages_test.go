package web_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tender/tender/client"
)

func TestJobsAreSearchedSortedAndPaged(t *testing.T) {
	s := newSite(t, false)
	s.expect(200, "GET /jobs", nil, "No jobs yet", "tender apply -f FILE")
	var file strings.Builder
	for i := range 60 {
		fmt.Fprintf(&file, "- {name: job%d, command: x, on_demand: true, instances: %d, owner: user%d}\n", i, 100-i, i%2)
	}
	s.apply(file.String() + "- {name: web, command: x, instances: 3, resources: {cpus: 3}, labels: {team: Shop}}")
	s.await("/", "Waiting · 1 job web")
	for query, want := range map[string]string{
		"sort=name&q=job1":                     "job1 job10 job11 job12 job13 job14 job15 job16 job17 job18 job19",
		"sort=name&from=57":                    "job57 job58 job59 web",
		"sort=-name&from=9999&owner=user0&q=5": "job58 job56 job54 job52 job50",
		"sort=-instances&q=9&kind=batch":       "job59 job49 job39 job29 job19 job9",
		"state=waiting&sort=nonsense&from=-1":  "web",
		"q=TEAM%3Dshop+op&queue=root":          "web",
		"queue=root.def":                       "",
	} {
		var names []string
		for _, row := range regexp.MustCompile(`<tr id="job-(.*?)"`).FindAllStringSubmatch(s.expect(200, "GET /jobs?"+query, nil).Body.String(), -1) {
			names = append(names, row[1])
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s lists %q, not %q", query, got, want)
		}
	}
	next := s.expect(200, "GET /jobs?kind=batch&sort=name", nil, "1–50 of 60").find(`href="([^"]*)" rel="next"`)
	s.expect(200, "GET "+next, nil, "job50", "51–60 of 60")

	s.await("/jobs/web", "Version 1 2 healthy 2 healthy")
	s.await("/jobs/web", "Instances 1 waiting")
	s.await("/jobs/web", "Why it waits 2 of 2 agents")
	s.await("/agents?group=rack&in=r2&heat=cpus-allocated", "r2 1 agent · mean 75% a2 75%")
	s.await("/queues", "default 61 jobs")
	older := s.expect(200, "GET /events", nil, "job created web").find(`href="([^"]*)" rel="next"`)
	s.expect(200, "GET "+older, nil, "job created job0 ")
}

func TestAnEditIsPlannedFirstAndLosesNoUpdate(t *testing.T) {
	s := newSite(t, false)
	s.apply("{name: web, command: one}")
	submit := func(status int, page reply, step, file string, texts ...string) reply {
		t.Helper()
		form := url.Values{"file": {file}, "step": {step}, "version": {page.find(`name="version" value="(.*?)"`)}, "seal": {page.find(`name="seal" value="(.*?)"`)}}
		return s.expect(status, "POST /jobs/web/edit", form, texts...)
	}
	page := s.expect(200, "GET /jobs/web/edit", nil, "command: one")
	submit(422, page, "plan", "command: two\r\ninstanses: 2\r\n", "instanses: 2", "instances")
	submit(409, page, "apply", "command: two", "Nothing was applied")
	page = submit(200, page, "plan", "command: two", `command "one" "two"`)
	submit(409, page, "apply", "command: three", "Nothing was applied", `"three"`)

	s.apply("{name: web, command: one, instances: 2}")
	page = submit(409, page, "apply", "command: two", "gone on to version 2", "instances 1 2", "instances 2 1")
	s.expect(412, "POST /jobs/web/restart?version=1", url.Values{}, "is at version 2")
	if job := must(s.Job("web")); job.Version != 2 {
		t.Fatalf("the job is at version %d", job.Version)
	}
	submit(303, page, "apply", "command: two")
	if job := must(s.Job("web")); job.Spec.Command != "two" {
		t.Errorf("the command is %q", job.Spec.Command)
	}
	page = submit(200, page, "plan", "{command: two, resources: {cpus: 99}}", "Apply anyway")
	submit(303, page, "force", "{command: two, resources: {cpus: 99}}")

	s.remake("web", "{name: web, command: first}")
	page = submit(200, s.expect(200, "GET /jobs/web/edit", nil), "plan", "command: mine")
	s.remake("web", "{name: web, command: theirs}")
	submit(409, page, "apply", "command: mine", `"theirs" "mine"`)
}

func TestPortsOfAnEarlierVersionKeepTheirLinks(t *testing.T) {
	s := newSite(t, false)
	s.apply("{name: it, command: x, ports: [{name: http}, {name: dns, protocol: udp}]}")
	task := s.running("it")
	s.apply("{name: it, command: x, ports: [{name: dns, protocol: udp}, {name: http}], constraints: [{attribute: rack, op: is, value: none}]}")
	s.await("/jobs/it", "version 2")
	page := s.expect(200, "GET /tasks/"+task.ID, nil).Body.String()
	for _, port := range task.Ports {
		if linked := strings.Contains(page, fmt.Sprintf(`href="http://127.0.0.1:%d"`, port.Host)); linked != (port.Name == "http") {
			t.Errorf("%s is a link: %t", port.Name, linked)
		}
	}
}

func TestPagesSayWhatIsSo(t *testing.T) {
	s := newSite(t, true)
	s.apply(`[{name: web, command: x, instances: 0}, {name: bad, kind: batch, command: "printf 'a\\033(B\\033[mb\\033]0;title\\007c'; exit 1"}]`)
	s.answer(303, "/jobs/web/restart", nil)
	s.answer(303, "/jobs/web/rollback?to=1", nil)
	if text := s.expect(200, "GET /jobs/web/versions", nil, "Version 3").text; strings.Count(text, "no earlier version") != 1 {
		t.Errorf("the versions are %s", text)
	}
	s.expect(200, "GET /queues?partition=gpu", nil, "gpu partition has 0 agents")
	s.await("/jobs/bad", "Why it failed")
	s.expect(200, "GET /tasks/"+must(s.EndedTasks("bad"))[0].ID, nil, "abc")
}

func TestOnlyABrowserOutsideTheAPIGetsAPageForAnUnknownURL(t *testing.T) {
	s := newSite(t, false)
	const browser, page, problem = "text/html,*/*;q=0.8", "text/html; charset=utf-8", "application/problem+json"
	for _, c := range []struct{ request, accept, want string }{
		{"GET /jbos", browser, page}, {"GET /jobs/a/b/c/d", browser, page},
		{"GET /jbos", "*/*", problem}, {"GET /v1/jbos", browser, problem}, {"GET /v1", browser, problem}, {"POST /jbos", browser, problem},
	} {
		got := s.send("op-read", c.request, nil, "Accept", c.accept)
		if h := got.Header(); got.Code != 404 || h.Get("Content-Type") != c.want || c.want == page && (h.Get("Content-Security-Policy") == "" || !strings.Contains(got.text, "There is no page")) {
			t.Errorf("%+v: status %d with %v: %s", c, got.Code, h, got.text)
		}
	}
	if got := s.send("", "GET /jbos", nil, "Accept", browser); got.Code != 303 || !strings.HasPrefix(got.Header().Get("Location"), "/sign-in") {
		t.Errorf("a stranger gets status %d: %s", got.Code, got.text)
	}
}

// answer follows a link to its question, and says yes.
func (s site) answer(status int, link string, form url.Values, texts ...string) reply {
	s.t.Helper()
	return s.expect(status, "POST "+s.expect(200, "GET "+link, nil).action(), form, texts...)
}

func TestActions(t *testing.T) {
	s := newSite(t, false)
	s.apply(`[{name: web, command: x, leave_delay: 0s, rollout: {min_healthy: 0s}}, {name: first, command: x, on_demand: true}, {name: second, command: x, after: [first]}]`)
	task := s.running("web")
	for _, bad := range []string{"", "-1", "two", "99999999999"} {
		s.answer(422, "/jobs/web/scale", url.Values{"instances": {bad}}, "nstances")
	}
	s.answer(303, "/jobs/web/scale", url.Values{"instances": {"2"}})
	s.await("/jobs/web/versions", "scale by op")
	s.answer(303, "/tasks/"+task.ID+"/kill", nil)
	s.await("/jobs/web?show=ended", task.ID+" killed")
	s.answer(303, "/jobs/web/pause", nil)
	s.expect(200, "GET /jobs/web", nil, "web paused", "Resume")
	s.answer(303, "/jobs/web/resume", nil)
	s.answer(303, "/jobs/web/restart", nil)
	s.await("/jobs/web/versions", "Version 3 succeeded restart by op")
	s.await("/jobs/web/usage", "reserved 64 MiB")
	s.answer(409, "/jobs/web/resize", nil, "too little data")
	s.await("/jobs/web/usage?min_data=1s", "another size is proposed")
	resize := s.expect(200, "GET /jobs/web/resize?min_data=1s", nil, "gets 0.05 cpus · 32 MiB mem").action()
	// As if another size had been proposed when the question was put.
	for _, stale := range []string{strings.Replace(resize, "cpus=0.05", "cpus=0.06", 1), strings.Replace(resize, "mem=32", "mem=48", 1)} {
		resize = s.expect(412, "POST "+stale, nil, "proposal has changed", "gets 0.05 cpus · 32 MiB mem").action()
	}
	s.expect(303, "POST "+resize, nil)
	s.await("/jobs/web", "Each task 0.05 cpus · 32 MiB mem")

	agent := "/agents/" + s.running("web").AgentID
	s.answer(422, agent+"/drain", url.Values{"deadline": {"soon"}}, "deadline: ")
	s.answer(303, agent+"/drain", url.Values{"deadline": {"30m"}})
	s.await(agent, "Drain drained")
	s.expect(200, "GET /agents", nil, "1 drained")
	s.expect(200, "GET /", nil, "Active agents 1 of 2")
	s.answer(303, agent+"/undrain", nil)
	if text := s.expect(200, "GET /agents", nil).text; strings.Contains(text, "drained") {
		t.Errorf("after the end of the drain, the agents are %s", text)
	}
	s.expect(200, "GET "+agent, nil, "active")

	if to := s.answer(303, "/jobs/first/run", nil).Header().Get("Location"); to != "/jobs/first/runs/1?done=run" {
		t.Errorf("a run leads to %s", to)
	}
	s.await("/jobs/first/runs/1?show=running", s.running("first").ID)
	if got := s.expect(200, "GET /tasks/"+s.running("first").ID+"/kill", nil); strings.Contains(got.text, "service") {
		t.Errorf("the question about a batch task is %s", got.text)
	}
	s.answer(303, "/jobs/first/cancel?run=1", nil)
	s.await("/jobs/first/runs", "Pipeline first cancelled second held up")
	s.answer(303, "/jobs/first/run?run=1", nil)
	s.await("/jobs/first/runs/2", "rerun of run 1")

	s.answer(303, "/jobs/web/delete", nil)
	s.await("/jobs/web", `There is no job "web"`)
}

func TestWhatUsersWriteStaysText(t *testing.T) {
	const markup = `<img src=x>`
	s := newSite(t, true)
	s.apply(`{name: it, labels: {a: "` + markup + `"}, ports: [{name: http}], command: "mkdir 'a b'; echo '` + markup + `' | tee 'a b/` + markup + `.html';
  mkfifo pipe; ln -s .. up; seq 100000 > long; printf 'a\\0b' > binary; echo ready; exec sleep 600"}`)
	task := s.running("it")
	path, file := "/tasks/"+task.ID, url.QueryEscape("a b/"+markup+".html")
	s.await(path, "ready")
	for _, page := range []string{"/jobs/it", "/jobs/it/versions", "/jobs/it/edit", "/jobs/" + url.PathEscape(markup), path, path + "?dir=a+b", path + "?file=" + file} {
		if got := s.send("op-admin", "GET "+page, nil); strings.Contains(got.Body.String(), markup) || !strings.Contains(got.text, markup) {
			t.Errorf("%s does not show the markup as text: %s", page, got.Body)
		}
	}
	got := s.expect(200, "GET "+path+"/download?file="+file, nil)
	if h := got.Header(); got.Body.String() != markup+"\n" || h.Get("Content-Type") != "application/octet-stream" ||
		!strings.HasPrefix(h.Get("Content-Disposition"), "attachment") || h.Get("X-Content-Type-Options") != "nosniff" {
		t.Errorf("the download is %q with %v", got.Body, h)
	}
	if lines := strings.Fields(s.expect(200, "GET "+path+"/download?file=long", nil).Body.String()); len(lines) != 100_000 || lines[99_999] != "100000" {
		t.Errorf("the long download has %d lines", len(lines))
	}
	end := s.expect(200, "GET "+path+"?file=long", nil, "1 2 3", "of 575 KiB").find(`href="([^"#]*)#sandbox">End`)
	s.expect(200, "GET "+end, nil, "99999 100000", "Earlier")
	s.expect(200, "GET "+path+"?file=binary", nil, "is not text")

	for _, name := range []string{"../latest/long", "a b/../long", "/etc/passwd", `..\long`, "pipe", "up/latest/long", "a b", "long\x00"} {
		if got := s.send("op-admin", "GET "+path+"/download?file="+url.QueryEscape(name), nil); got.Code < 400 {
			t.Errorf("%q is served", name)
		}
	}
	s.expect(200, "GET "+path+"?dir=..", nil, "is not a path in a sandbox")
	if got := s.send("bo-submit", "GET "+path+"?dir=.", nil); strings.Contains(got.text, "binary") || !strings.Contains(got.text, "belongs to op") {
		t.Errorf("another user sees %s", got.text)
	}

	link := fmt.Sprintf(`href="http://127.0.0.1:%d"`, task.Ports[0].Host)
	for host, linked := range map[string]bool{"example.com": true, "127.0.0.1:7050": false} {
		if strings.Contains(s.expect(200, "GET http://"+host+path, nil).Body.String(), link) != linked {
			t.Errorf("the port is a link on %s: %t", host, !linked)
		}
	}
	s.expect(303, "POST "+path+"/kill", nil)
	s.until("the task's end", func() bool {
		return slices.ContainsFunc(must(s.EndedTasks("it")), func(ended client.Task) bool { return ended.ID == task.ID })
	})
	if got := s.expect(200, "GET "+path+"/tail?offset=0", nil, "ready"); got.Header().Get("Tender-Log") != "ended" || !strings.HasPrefix(got.Header().Get("Content-Type"), "text/plain") {
		t.Errorf("the tail has %v", got.Header())
	}
}

func TestARollbackGoesToTheVersionThatWasShown(t *testing.T) {
	s := newSite(t, false)
	for _, command := range []string{"one", "two"} {
		s.apply("{name: web, command: " + command + ", leave_delay: 0s, rollout: {min_healthy: 0s}}")
		s.await("/jobs/web", "web healthy")
	}
	s.answer(303, "/jobs/web/pause", nil)
	s.answer(303, "/jobs/web/restart", nil)
	asked := s.expect(200, "GET /jobs/web/rollback", nil, "back to version 2?")
	s.answer(303, "/jobs/web/resume", nil)
	s.await("/jobs/web", "web healthy")
	s.expect(200, "GET /jobs/web/rollback", nil, "back to version 1?")
	s.expect(303, "POST "+asked.action(), nil)
	if command := must(s.Job("web")).Spec.Command; command != "two" {
		t.Errorf("the command is %q", command)
	}
}

func TestAnAnswerDoesNotReachAJobThatWasMadeAgain(t *testing.T) {
	s := newSite(t, false)
	const file = "{name: it, command: x, on_demand: true}"
	s.apply(file)
	var answers []string
	for _, action := range []string{"run", "cancel", "pause", "delete"} {
		answers = append(answers, s.expect(200, "GET /jobs/it/"+action, nil).action())
	}
	s.remake("it", file)
	var again reply
	for _, answer := range answers {
		again = s.expect(412, "POST "+answer, nil, "deleted and made again")
	}
	if job := must(s.Job("it")); job.State != "idle" {
		t.Errorf("the new job is %s", job.State)
	}
	s.expect(303, "POST "+again.action(), nil)
}

func TestTheOverviewCountsAndNamesTheRightJobs(t *testing.T) {
	s := newSite(t, false)
	s.apply(`[{name: well, command: x, instances: 2}, {name: idle, command: x, on_demand: true},
  {name: ill, command: x, constraints: [{attribute: rack, op: is, value: none}]}]`)
	s.await("/jobs/well", "2 healthy")
	for _, name := range []string{"well", "idle", "ill"} {
		s.answer(303, "/jobs/"+name+"/pause", nil)
	}
	s.expect(200, "GET /", nil, "Running tasks 2 in 1 job ", "Unhealthy · 1 job ill paused")
	s.expect(200, "GET /jobs?state=unhealthy", nil, "1 of 3", "ill paused")
	s.expect(200, "GET /agents/"+s.running("well").AgentID, nil, " live Task State")
}

func TestAgentsAreGroupedByAnyAttribute(t *testing.T) {
	newSite(t, false).expect(200, "GET /agents?group=rack", nil, "Not grouped By rack")

	var many strings.Builder
	for i := range 20 {
		fmt.Fprintf(&many, "a%d:x;", i)
	}
	s := newSiteOf(t, false, fmt.Sprintf(`agents: [{hostname: a1, resources: "cpus:1;mem:64", attributes: "%szone:z1"},
  {hostname: a2, resources: "cpus:1;mem:64", attributes: "zone:z10"}]`, &many))
	link := s.expect(200, "GET /agents/"+must(s.Roster()).Agents[0].ID, nil).find(`href="([^"]*)">zone:z1<`)
	s.expect(200, "GET "+link, nil, "Agents 1 of 2", "By zone", "z1 1 agent")
}

func TestJobsAndQueuesLeadToEachOther(t *testing.T) {
	s := newSite(t, false)
	file := "queues:\n"
	for i := range 120 {
		file += fmt.Sprintf("- {name: root.q%03d, partitions: [gpu]}\n", i)
	}
	must(s.SetQueues(t.Context(), operator, []byte(file)))
	// With root and root.default, these are the last of the first page and the first of the third.
	for _, queue := range []string{"root.q047", "root.q098"} {
		s.apply(fmt.Sprintf("[{name: plain, command: x, queue: %s}, {name: special, command: x, queue: %[1]s, partition: gpu}]", queue))
		for _, job := range []string{"plain", "special"} {
			page := s.expect(200, "GET "+s.expect(200, "GET /jobs/"+job, nil).find(`href="([^"]*)#queue-`+queue), nil, queue[len("root."):]+" 1 job")
			s.expect(200, "GET "+page.find(`href="([^"]*)" title="`+queue), nil, "Jobs 1 of 2", job)
			if queue == "root.q098" {
				s.expect(200, "GET "+page.find(`href="([^"]*)">First`), nil, "q000")
			}
		}
	}
}

func TestALogThatIsNoPlainFileIsNotRead(t *testing.T) {
	s := newSite(t, true)
	s.apply(`{name: it, command: "rm stderr; mkfifo stderr; echo ready; exec sleep 600"}`)
	path := "/tasks/" + s.running("it").ID
	s.await(path, "ready")
	const problem = `has no plain file "stderr"`
	if page := s.expect(200, "GET "+path+"?file=stderr", nil, problem); strings.Contains(page.Body.String(), "/tail") {
		t.Errorf("the page would follow it: %s", page.Body)
	}
	s.expect(404, "GET "+path+"/download?file=stderr", nil, problem)
}

func TestASandboxThatCannotBeReadCanBeTriedAgain(t *testing.T) {
	s := newSite(t, true)
	gate := filepath.Join(t.TempDir(), "gate")
	s.apply(`{name: it, command: "until [ -e ` + gate + ` ]; do sleep 0.1; done; echo at last > late; exec sleep 600"}`)
	path := "/tasks/" + s.running("it").ID
	// With a fragment, a browser would only scroll.
	again := s.expect(200, "GET "+path+"?file=late", nil, "no plain file", "Try again").find(`href="([^"#]*)">Try again`)
	if err := os.WriteFile(gate, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	s.await(again, "at last")
	if got := s.send("bo-read", "GET "+path, nil); strings.Contains(got.text, "Try again") {
		t.Errorf("another user sees %s", got.text)
	}
}
