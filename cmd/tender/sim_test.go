package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tender/tender/internal/sim"
)

func runSim(stdin string, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	root := newRoot()
	root.SetArgs(append([]string{"sim"}, args...))
	root.SetIn(strings.NewReader(stdin))
	root.SetOut(&out)
	root.SetErr(&errs)
	return execute(root), out.String(), errs.String()
}

func simJSON(t *testing.T, args ...string) sim.Result {
	t.Helper()
	status, stdout, stderr := runSim("", append(args, "-o", "json")...)
	var result sim.Result
	if err := json.Unmarshal([]byte(stdout), &result); status != 0 || err != nil {
		t.Fatalf("status %d, %v: %s", status, err, stderr)
	}
	return result
}

const simDay = "../../examples/sim/day.yaml"

func TestSimExamples(t *testing.T) {
	if r := simJSON(t, simDay); r.Placed != 296 || r.Pending != 1 || r.Waiting[0].Job != "graph" || r.Latency != nil {
		t.Errorf("day: %d placed, %d pending, waiting %v, latency %v", r.Placed, r.Pending, r.Waiting, r.Latency)
	}
	if r := simJSON(t, simDay, "--until", "10m", "--latency"); r.Placed != 8 || !r.CutShort || r.Latency == nil {
		t.Errorf("ten minutes: %d placed, cut short %v, latency %v", r.Placed, r.CutShort, r.Latency)
	}
	if r := simJSON(t, "../../examples/sim/packing.yaml"); r.Placed != 170 || r.AgentsUsed >= r.Agents {
		t.Errorf("packing: %d placed on %d agents", r.Placed, r.AgentsUsed)
	}
}

func TestSimUsageExample(t *testing.T) {
	const example = "../../examples/sim/usage.yaml"
	page := filepath.Join(t.TempDir(), "report.html")
	on, off := simJSON(t, example, "--until", "12h", "--report", page).Usage, simJSON(t, example, "--until", "12h", "--ignore-usage").Usage
	if off.Moved != 0 || on.Moved == 0 || on.OverloadedAgentMinutes > off.OverloadedAgentMinutes/5 {
		t.Errorf("%+v, and with --ignore-usage %+v", on, off)
	}
	if html, err := os.ReadFile(page); err != nil || !strings.Contains(string(html), "<h2>Overloaded agents</h2>") {
		t.Errorf("the page lacks the overloaded agents: %v", err)
	}
	for entry, want := range map[string]string{
		"usage: [{at: 1h}, {at: 1h}]":   "usage[1].at: is 1h",
		"usage: [{cpus: -1}]":           "cpus must be from 0",
		"usage: [{at: 2h}], repeat: 1h": "repeat: is 1h",
	} {
		status, _, stderr := runSim("{until: 1h, server: {shuffle: often}, agents: [{resources: 'cpus:1;mem:64'}], jobs: [{job: {name: a, command: x}, "+entry+"}]}", "-")
		if status != 1 || !strings.Contains(stderr, want) || !strings.Contains(stderr, "no way to shuffle") {
			t.Errorf("%s: status %d, %s", entry, status, stderr)
		}
	}
}

func TestSimQueuesExample(t *testing.T) {
	const example = "../../examples/sim/queues.yaml"
	r := simJSON(t, example)
	if shop := r.Queues[3]; r.Placed != 230 || r.Preempted != 20 || shop.Name != "root.shop" || shop.Preempted != 0 || shop.MeanWait < 60 || shop.MeanWait > 70 {
		t.Errorf("%d placed, %d preempted, %s waits %v s", r.Placed, r.Preempted, shop.Name, shop.MeanWait)
	}
	page := filepath.Join(t.TempDir(), "report.html")
	status, stdout, stderr := runSim("queues: [{name: research}, {name: shop}, {name: reports}]", example, "--queues", "-", "--report", page)
	if status != 0 || strings.Contains(stdout, "Preempted") || !strings.Contains(stdout, "root.shop") || !strings.Contains(stderr, "replaced by those of --queues") {
		t.Errorf("status %d:\n%s\n%s", status, stdout, stderr)
	}
	html, err := os.ReadFile(page)
	for _, want := range []string{"<td>root.shop</td>", "<h2>root.shop: cpus</h2>", "<h2>audit: mem in GiB</h2>"} {
		if err != nil || !strings.Contains(string(html), want) || strings.Contains(string(html), "NaN") {
			t.Errorf("the page lacks %q, or has NaN: %v", want, err)
		}
	}
}

func TestSimSameSeedSameOutput(t *testing.T) {
	output := func(args ...string) string {
		path := filepath.Join(t.TempDir(), "placements.csv")
		status, stdout, stderr := runSim("", append(args, simDay, "--at-once", "--random-order", "--placements", path)...)
		placements, err := os.ReadFile(path)
		if status != 0 || err != nil || !strings.Contains(stderr, "Decision latency") {
			t.Fatalf("status %d, %v: %s", status, err, stderr)
		}
		return stdout + string(placements)
	}
	for _, format := range []string{"table", "json"} {
		if first, second := output("-o", format), output("-o", format); first != second {
			t.Errorf("two runs differ:\n%s\n%s", first, second)
		}
	}
	if output("--seed", "1") == output("--seed", "2") {
		t.Error("the seed changes nothing")
	}
}

func TestSimTraceFromStandardInput(t *testing.T) {
	const pods = "name,cpu_milli,memory_mib,num_gpu,gpu_spec,\x1b[2J\na,1000,1,1,T4,\nb,1000,1,1,K80,\n"
	dir := t.TempDir()
	page, csv := filepath.Join(dir, "report.html"), filepath.Join(dir, "placements.csv")
	status, stdout, stderr := runSim(pods, "-", "--agents", "../../internal/sim/workload/testdata/nodes.csv", "--report", page, "--placements", csv)
	if status != 0 || !strings.Contains(stdout, "model is K80") || !strings.Contains(stderr, `standard input: not carried over: \x1b[2j`) {
		t.Errorf("status %d:\n%s\n%s", status, stdout, stderr)
	}
	for path, want := range map[string]string{page: "model is K80", csv: "time,job,instance,hostname,ports\n0,a,0,small,\n"} {
		if got, err := os.ReadFile(path); err != nil || !strings.Contains(string(got), want) {
			t.Errorf("%s lacks %q: %v", path, want, err)
		}
	}
}

func TestSimRefusals(t *testing.T) {
	dir := t.TempDir()
	input := filepath.Join(dir, "input.yaml")
	if err := os.WriteFile(input, []byte("queues: [{name: a, weight: 0}]\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{simDay, "--until", "5"}, 2, "is not a duration"},
		{[]string{simDay, "--until", "-1s"}, 2, "must be from 0s"},
		{[]string{simDay, "--format", "xml"}, 2, "use one of scenario, sls"},
		{[]string{simDay, "-o", "xml"}, 2, "use table or json"},
		{[]string{"-", "--agents", "-"}, 2, "only one"},
		{[]string{input, "--report", input}, 2, "would be overwritten"},
		{[]string{simDay, "--report", input, "--placements", input}, 2, "its own file"},
		{[]string{simDay, "--queues", input}, 1, "input.yaml:1: queues[0].weight: is 0"},
		{[]string{simDay, "--queues", input, "--report", input}, 2, "would be overwritten"},
		{[]string{"-", "--queues", "-"}, 2, "only one"},
		{[]string{simDay, "--report", filepath.Join(dir, "no", "such.html")}, 1, "such.html"},
	} {
		if status, stdout, stderr := runSim("", c.args...); status != c.status || stdout != "" || !strings.Contains(stderr, c.want) {
			t.Errorf("%v: status %d, %q, %q", c.args, status, stdout, stderr)
		}
	}
}
