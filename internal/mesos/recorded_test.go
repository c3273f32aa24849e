//go:build ci

package mesos

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/internal/usage"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

const recordings = "../../../shared/mesos"

// exchange is one line of a recording of real Mesos.
type exchange struct {
	Call     *struct{ Type string }
	Event    *protos.Event
	Get      string
	Status   int
	Headers  map[string]string
	Reply    json.RawMessage
	Protobuf string
	Lowest   json.RawMessage // the znode that leads
}

// recorded returns the lines of a transcript that are wanted, of which there must be some.
func recorded(t *testing.T, name string, wanted func(exchange) bool) (lines []exchange) {
	t.Helper()
	file, err := os.Open(recordings + "/transcripts/" + name + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for d := json.NewDecoder(file); d.More(); {
		var line exchange
		if err := d.Decode(&line); err != nil {
			t.Fatal(err)
		}
		if wanted(line) {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		t.Fatalf("%s has no such line", name)
	}
	return lines
}

func refused(e exchange) bool { return e.Status >= 300 }

func (e exchange) answer(w http.ResponseWriter, _ *http.Request) {
	if location := e.Headers["Location"]; location != "" {
		w.Header().Set("Location", location)
	}
	w.WriteHeader(e.Status)
	text := string(e.Reply)
	_ = json.Unmarshal(e.Reply, &text) // A reply that is text is recorded as a string.
	fmt.Fprint(w, text)
}

func TestRecordedRedirects(t *testing.T) {
	leader := newMaster(t, accept)
	for _, e := range recorded(t, "fault_master_failover", refused) {
		// The recorded leader is gone, so ours takes its place in the header.
		old, _, _ := strings.Cut(strings.TrimPrefix(e.Headers["Location"], "//"), "/")
		e.Headers["Location"] = strings.Replace(e.Headers["Location"], old, leader.Listener.Addr().String(), 1)
		c := run(t, nil, serve(t, e.answer).URL)
		_, sub := c.grant(t, leader)
		equal(t, "endpoint", sub.endpoint.String(), leader.URL+"/master/api/v1/scheduler")
		c.stop()
	}
}

func TestRecordedRefusedSubscriptions(t *testing.T) {
	for _, e := range recorded(t, "fault_authentication", refused) {
		c := run(t, nil, serve(t, e.answer).URL)
		want := map[int]string{401: "Tender has none", 400: "does not match principal"}[e.Status]
		c.wantCause(t, fmt.Sprint(e.Status), want)
		c.wantCause(t, fmt.Sprint(e.Status), want)
	}
}

func TestRecordedErrorEvents(t *testing.T) {
	for _, name := range []string{"subscribe", "removal", "failover"} {
		for _, e := range recorded(t, name, func(e exchange) bool { return e.Event.GetError() != nil }) {
			m := newMaster(t, accept)
			c := run(t, nil, m.URL)
			wire, _ := hex.DecodeString(e.Protobuf)
			take(t, m.streams).bytes <- record(wire)
			equal(t, "message", take(t, c.events).Error.Message, e.Event.Error.Message)
			c.wantCause(t, e.Event.Error.Message)
		}
	}
}

func TestRecordedRefusedCalls(t *testing.T) {
	for name, void := range map[string][]bool{"http_errors": {false, true, false}, "failover": {true, true}, "leftovers": {true}} {
		lines := recorded(t, name, refused)
		equal(t, "refusals in "+name, len(lines), len(void))
		for i, e := range lines {
			m := newMaster(t, func(w http.ResponseWriter, r *http.Request, _ protos.Call) { e.answer(w, r) })
			c := run(t, func(d *timing) { d.disowned = 0 }, m.URL)
			s, sub := c.grant(t, m)
			equal(t, "accepted", take(t, send(sub, protos.Call_REVIVE)), false)
			if void[i] {
				c.wantCause(t, "subscription is void")
			} else {
				c.wantAlive(t, s)
				c.wantAlive(t, s)
			}
		}
	}
}

func TestRecordedAgentList(t *testing.T) {
	// The list was recorded as JSON. An encoder that is not ours makes protobuf of it.
	encode := exec.Command("python3", "-B", "-c", `
import json, sys, wire
reply = json.load(sys.stdin)
for agent in reply["get_agents"]["agents"]:
    del agent["agent_info"]["checkpoint"]  # not a field of the v1 message
sys.stdout.buffer.write(wire.encode("master.Response", reply))`)
	encode.Dir, encode.Stderr = recordings, os.Stderr
	encode.Stdin = strings.NewReader(string(recorded(t, "list_agents", func(exchange) bool { return true })[0].Reply))
	wire, err := encode.Output()
	if err != nil {
		t.Fatal(err)
	}
	var reply protos.MasterResponse
	equal(t, "error", reply.Unmarshal(wire), nil)
	list, err := listing(t, reply.GetAgents.GetAgents(), protos.Role{Name: "prod"}).Agents()
	if err != nil {
		t.Fatal(err)
	}
	want := []struct{ hostname, pid, total string }{
		{"agent-a", "slave(1)@127.0.0.1:5051", "cpus:4;mem:4096;disk:4096;ports:[31000-31009,31020-31029];cpus(prod):2;mem(prod):1024;ports(prod):[32000-32004]"},
		{"agent-b", "slave(1)@127.0.0.1:5052", "cpus:2;mem:2048;disk:2048;ports:[33000-33009]"},
	}
	equal(t, "agents", len(list.Agents), len(want))
	for i, agent := range list.Agents {
		total, err := offers.Parse(want[i].total)
		equal(t, "error", err, nil)
		equal(t, "hostname", agent.AgentInfo.Hostname, want[i].hostname)
		equal(t, "pid", agent.GetPID(), want[i].pid)
		equal(t, "active", agent.Active, true)
		equal(t, "total", offers.FromProto(agent.TotalResources).String(), total.String())
	}
}

func TestRecordedAgent(t *testing.T) {
	const framework = "2a6ba9c4-2410-46b9-af29-a97f6aaacc74-0022"
	lines := recorded(t, "agent_endpoints", func(e exchange) bool { return e.Get != "" })
	agent := Agent{ID: "a", URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		for _, e := range lines {
			u, _ := url.Parse(e.Get)
			if u.Path == r.URL.Path && u.Query().Get("path") == r.FormValue("path") && u.Query().Get("offset") == r.FormValue("offset") {
				e.answer(w, r)
				return
			}
		}
		t.Errorf("no real agent was asked for %s", r.URL)
	}).URL}
	c := agentClient(t, Config{})
	poll, results := poller(t, c, framework)
	poll(agent)
	got := take(t, results)
	if got.err != nil || len(got.report.Tasks) != 1 {
		t.Fatalf("got %+v, %v", got.report, got.err)
	}
	equal(t, "sample", got.report.Tasks[0], usage.TaskSample{TaskID: "t", Sample: usage.Sample{
		Time: time.UnixMicro(1798204981041608).UnixNano(), CPUSeconds: usage.Of(0.05), MemBytes: usage.Of(59031552),
	}})
	equal(t, "total", got.report.Total, usage.Amounts{CPUs: usage.Of(6), MemBytes: usage.Of(5120 << 20), DiskBytes: usage.Of(4096 << 20)})
	equal(t, "system", got.report.System, usage.System{
		CPUs: usage.Of(2), Load1: usage.Of(0.10693359375), Load5: usage.Of(0.6923828125), Load15: usage.Of(0.85107421875),
		MemTotalBytes: usage.Of(25273536512), MemFreeBytes: usage.Of(23366606848),
		DiskTotalBytes: usage.Of(4096 << 20), DiskUsedBytes: usage.Of(0),
	})

	data, size, err := c.ReadFile(t.Context(), SandboxFile{agent, framework, "t", "stdout"}, 0, 0)
	if string(data) != "out\n" || size != 4 || err != nil {
		t.Errorf("stdout is %q of %d, %v", data, size, err)
	}
}
