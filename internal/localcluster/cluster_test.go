package localcluster

import (
	"fmt"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

func listedAgents(t *testing.T, c *Cluster, e encoding) []protos.MasterResponse_GetAgents_Agent {
	_, body := send(http.MethodPost, c.URL()+"/api/v1", must(e.marshal(&protos.MasterCall{Type: protos.MasterCall_GET_AGENTS})),
		"Content-Type", string(e), "Accept", string(e))
	var response protos.MasterResponse
	if err := e.unmarshal(body, &response); err != nil {
		t.Fatalf("%v: %s", err, body)
	}
	return response.GetAgents.Agents
}

func TestDefaultClusterRunsATaskInBothEncodings(t *testing.T) {
	for _, e := range []encoding{jsonEncoding, protobufEncoding} {
		cluster := started(t, Config{})
		if !strings.HasPrefix(cluster.URL(), "http://127.0.0.1:") || !slices.Equal(cluster.Roles(), []string{"prod"}) {
			t.Errorf("got %s with the roles %v", cluster.URL(), cluster.Roles())
		}
		c := connect(t, cluster.URL(), e)
		c.launch("echo hello")
		if c.until(protos.TASK_FINISHED); c.file("stdout") != "hello\n" {
			t.Errorf("stdout is %q", c.file("stdout"))
		}
		agents := listedAgents(t, cluster, e)
		a, b := offers.FromProto(agents[0].TotalResources).Ports(), offers.FromProto(agents[1].TotalResources).Ports()
		if a.Count()+b.Count() != 1000 || !slices.Equal(a.Add(b), offers.Ranges{{Begin: 31000, End: 31999}}) {
			t.Errorf("the agents have the ports %v and %v", a, b)
		}
		if agents[0].GetPID() == agents[1].GetPID() || !slices.ContainsFunc(agents, func(a protos.MasterResponse_GetAgents_Agent) bool {
			return *a.AgentInfo.ID == c.last.AgentID && a.GetPID() == "slave(1)@"+strings.TrimPrefix(agentURL(c.last), "http://")
		}) {
			t.Errorf("the offer from %s does not match the agents %v", agentURL(c.last), agents)
		}
	}
}

func TestRolesAreThoseOfFrameworksAndReservationsWithTheirParents(t *testing.T) {
	cluster := started(t, Config{NoExec: true, Agents: agentsWith("cpus:1;mem:128;cpus(eng/web):1")})
	connect(t, cluster.URL(), jsonEncoding)
	_, body := send(http.MethodPost, cluster.URL()+"/api/v1", []byte(`{"type":"GET_ROLES"}`), "Content-Type", "application/json")
	var response protos.MasterResponse
	if err := jsonEncoding.unmarshal(body, &response); err != nil {
		t.Fatalf("%v: %s", err, body)
	}
	if want := []protos.Role{{Name: "a", Weight: 1}, {Name: "eng", Weight: 1}, {Name: "eng/web", Weight: 1}}; !slices.Equal(response.GetRoles.GetRoles(), want) {
		t.Errorf("got %s, want %v", body, want)
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	cluster := started(t, Config{NoExec: true})
	const subscribe = `{"type":"SUBSCRIBE","subscribe":{"framework_info":{"user":"","name":"n"}}}`
	for _, c := range []struct {
		body    string
		headers []string
		status  int
		text    string
	}{
		{subscribe, []string{"Content-Type", ""}, 400, "no Content-Type"},
		{subscribe, []string{"Content-Type", "application/json; charset=utf-8"}, 415, "must be"},
		{subscribe, []string{"Accept", "text/html, application/*;q=0, */*"}, 406, "Accept"},
		{subscribe, []string{"Mesos-Stream-Id", "x"}, 400, "must not have"},
		{subscribe, []string{"Content-Type", string(protobufEncoding)}, 400, "not a call"},
		{strings.Replace(subscribe, `"user":"",`, "", 1), nil, 400, `framework_info: required field "user"`},
		{strings.Replace(subscribe, `"user"`, `"id":{"value":"f"},"user"`, 1), nil, 400, "differs"},
		{`{}`, nil, 400, "no type"},
		{`{"type":"REVIVE"}`, nil, 400, "no framework_id"},
		{`{"type":"KILL","framework_id":{"value":"f"}}`, nil, 400, "lacks"},
		{`{"type":"REVIVE","framework_id":{"value":"f"}}`, nil, 400, "cannot be found"},
	} {
		headers := append([]string{"Content-Type", string(jsonEncoding)}, c.headers...)
		status, body := send(http.MethodPost, cluster.URL()+"/api/v1/scheduler", []byte(c.body), headers...)
		if status != c.status || !strings.Contains(string(body), c.text) {
			t.Errorf("%s with %v: got %d %s, want %d and %q", c.body, c.headers, status, body, c.status, c.text)
		}
	}
}

func TestWhatAWebPageCouldSendIsRefused(t *testing.T) {
	cluster := started(t, Config{NoExec: true})
	for _, url := range []string{cluster.URL(), agentURL(connect(t, cluster.URL(), jsonEncoding).offer())} {
		for header, want := range map[[2]string]int{
			{"Host", "localhost:1"}: 200, {"Host", "[::1]:1"}: 200, {"Sec-Fetch-Site", "none"}: 200,
			{"Host", "rebound.example"}: 403, {"Host", "127.0.0.1.example:1"}: 403, {"Host", "intranet"}: 403,
			{"Origin", "null"}: 403, {"Origin", "http://localhost:3000"}: 403, {"Sec-Fetch-Site", "cross-site"}: 403,
		} {
			if status, _ := send(http.MethodGet, url+"/health", nil, header[:]...); status != want {
				t.Errorf("%s with %v: got %d, want %d", url, header, status, want)
			}
		}
	}
	if open := (hostPolicy{shortNames: true}); !open.allows("cluster:5050") || open.allows("rebound.example:5050") {
		t.Error("beyond loopback, only names without a dot should be added")
	}
}

func TestAgentsAreAnnouncedAtTheAdvertisedHost(t *testing.T) {
	for host, ip := range map[string]string{"cluster.test": "", "192.0.2.7": "192.0.2.7"} {
		cluster := started(t, Config{Advertise: host, NoExec: true, Agents: agentsWith(oneAgent...)})
		at := connect(t, cluster.URL(), jsonEncoding).offer().URL.Address
		pid := listedAgents(t, cluster, jsonEncoding)[0].GetPID()
		if at.GetHostname() != host || at.GetIP() != ip || pid != fmt.Sprintf("slave(1)@%s:%d", host, at.Port) {
			t.Errorf("%s: offered at %v, listed as %s", host, at, pid)
		}
		for name, want := range map[string]int{host + ":1": 200, "rebound.example": 403} {
			if status, _ := send(http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/health", at.Port), nil, "Host", name); status != want {
				t.Errorf("%s called as %s: got %d, want %d", host, name, status, want)
			}
		}
	}
	for _, host := range []string{"0.0.0.0", "cluster:5050", "http://cluster", "a b"} {
		if _, err := Start(Config{Advertise: host, NoExec: true}); err == nil || !strings.Contains(err.Error(), "cannot advertise") {
			t.Errorf("%s: got %v", host, err)
		}
	}
}

func TestARestartedClusterTakesTheOldFrameworkAndKeepsItsLogs(t *testing.T) {
	config := Config{DataDir: t.TempDir(), Agents: agentsWith(oneAgent...)}
	first := started(t, config)
	c := connect(t, first.URL(), protobufEncoding)
	c.launch("echo before; sleep 600")
	eventually(t, "output", func() bool { return c.file("stdout") != "" })
	if _, err := Start(config); err == nil || !strings.Contains(err.Error(), config.DataDir) {
		t.Errorf("got %v, want the directory in use to be named", err)
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	agent := c.last.AgentID
	c = connect(t, started(t, config).URL(), protobufEncoding)
	c.call(reconcileCall(&agent))
	c.until(protos.TASK_GONE)
	if c.offer(); c.file("stdout") != "before\n" {
		t.Errorf("the old log is %q", c.file("stdout"))
	}
}

func TestNoExecNeedsNothingForEachTaskOrAgent(t *testing.T) {
	const agents, tasks = 2000, 1000
	config := Config{DataDir: t.TempDir(), NoExec: true, Agents: slices.Repeat(agentsWith("cpus:1000"), agents)}
	before := runtime.NumGoroutine()
	cluster := started(t, config)
	c := connect(t, cluster.URL(), protobufEncoding)
	o := c.offer()
	var infos []protos.TaskInfo
	for i := range tasks {
		infos = append(infos, taskInfo(fmt.Sprint(i), o, "cpus:1", "false"))
	}
	c.call(acceptCall(o, infos...))
	for range tasks {
		c.until(protos.TASK_RUNNING)
	}
	if more := runtime.NumGoroutine() - before; more > 2*maxNoExecPorts {
		t.Errorf("%d more goroutines", more)
	}
	if files := must(os.ReadDir(config.DataDir)); len(files) > 0 {
		t.Errorf("files were made: %v", files)
	}
	ports := map[string]bool{}
	for _, a := range listedAgents(t, cluster, protobufEncoding) {
		ports[a.GetPID()] = true
	}
	if len(ports) != maxNoExecPorts+1 || len(c.offered) < agents-1 {
		t.Errorf("%d ports and %d more offers", len(ports), len(c.offered))
	}
	c.call(killCall("7"))
	c.until(protos.TASK_KILLED)
}

// BenchmarkFillCluster takes 100,000 tasks on 10,000 agents to RUNNING, one HTTP call at a time.
func BenchmarkFillCluster(b *testing.B) {
	const agents, each = 10_000, 10
	for b.Loop() {
		cluster := started(b, Config{NoExec: true, Agents: slices.Repeat(agentsWith("cpus:10;mem:1000;ports:[31000-32000]"), agents)})
		c := connect(b, cluster.URL(), protobufEncoding)
		for i := range agents {
			o := c.offer()
			var infos []protos.TaskInfo
			for j := range each {
				infos = append(infos, taskInfo(fmt.Sprint(i*each+j), o, "cpus:1;mem:100", ""))
			}
			c.call(acceptCall(o, infos...))
			for range each {
				c.until(protos.TASK_RUNNING)
			}
		}
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.HeapAlloc)/mebibyte, "MiB")
		if err := cluster.Close(); err != nil {
			b.Fatal(err)
		}
	}
}
