package workload

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/offers"
)

func fixture(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// read reads files called "jobs" and, unless that is empty, "nodes".
func read(jobs, nodes string) (*Workload, error) {
	var agents []agentfile.Agent
	var notes []string
	if nodes != "" {
		var err error
		if agents, notes, err = ReadAgents("nodes", strings.NewReader(nodes)); err != nil {
			return nil, err
		}
	}
	w, err := Read("jobs", strings.NewReader(jobs), "", agents)
	if err == nil {
		w.Notes = append(notes, w.Notes...)
	}
	return w, err
}

func mustRead(t *testing.T, jobs, nodes string) *Workload {
	t.Helper()
	w, err := read(jobs, nodes)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func describe(w *Workload) string {
	var text strings.Builder
	for _, a := range w.Agents {
		fmt.Fprintf(&text, "\n%s %v", a.Hostname, a.Resources.Scalars().Floats())
		for _, attribute := range a.Attributes {
			fmt.Fprintf(&text, " %s=%s", attribute.Name, offers.AttributeText(attribute))
		}
	}
	for _, j := range w.Jobs {
		s := j.Spec
		fmt.Fprintf(&text, "\n%s %s %s at %v: %d of %v for %v", s.Name, s.Kind, s.Placement, j.At, *s.Instances, s.Resources, j.Durations)
		if len(j.After) > 0 {
			fmt.Fprintf(&text, " after %v", j.After)
		}
		if len(s.Constraints) > 0 {
			fmt.Fprintf(&text, " where %v", s.Constraints)
		}
	}
	for _, note := range w.Notes {
		text.WriteString("\n" + note)
	}
	return text.String()
}

var formats = []struct{ jobs, nodes, want string }{
	{"scenario.yaml", "", `
a-0 map[cpus:4 mem:4096]
a-1 map[cpus:4 mem:4096]
web service spread at 0s: 2 of map[cpus:0.1 mem:64] for []
work batch spread at 1m30s: 1 of map[cpus:2 mem:1024] for [10m0s]
web service spread at 1h0m0s: 3 of map[cpus:0.1 mem:64] for []`},
	{"jobs.sls.json", "", `
node0 map[cpus:10 mem:10240] rack=rack0
node1 map[cpus:10 mem:10240] rack=rack1
node2 map[cpus:10 mem:10240] rack=rack0
sort-1 batch pack at 2s: 3 of map[cpus:1 mem:1024] for [10s 30s 30s]
sort-1.reduce batch pack at 2s: 1 of map[cpus:2 mem:4096] for [5s] after [sort-1]
graph batch pack at 1m4s: 1 of map[cpus:1 mem:1024] for [1.5s]
graph.2 batch pack at 1m4s: 1 of map[cpus:1 mem:1024] for [1.5s]
jobs: without --agents, each of num.nodes has 10 cpus and 10 GiB
jobs: ApplicationMasters take no container, and containers do not prefer the hosts that they ran on
jobs: not carried over: container.priority`},
	{"trace.rumen.json", "", `
h2 map[cpus:10 mem:10240] rack=r2
h3 map[cpus:10 mem:10240] rack=r1
job_1700000000000_0002 batch pack at 30s: 1 of map[cpus:1 mem:2048] for [7s]
job_1700000000000_0002.reduce batch pack at 30s: 1 of map[cpus:3 mem:1024] for [2.5s] after [job_1700000000000_0002]
job_1700000000000_0001 batch pack at 0s: 1 of map[cpus:1 mem:1024] for [4s]
jobs: without --agents, the nodes are the hosts that it names, with 10 cpus and 10 GiB each
jobs: tasks left out, as they have no finished attempt: 2
jobs: ApplicationMasters take no container, and containers do not prefer the hosts that they ran on
jobs: not carried over: attempts before the last, counters, outcomes, priorities, setup and cleanup tasks`},
	{"log.swf", "", `
node0 map[cpus:4]
node1 map[cpus:3]
job-1 batch pack at 0s: 4 of map[cpus:1 mem:0] for [1m40s]
job-2 batch pack at 10s: 6 of map[cpus:1 mem:0] for [50.5s]
job-4 batch pack at 30s: 1 of map[cpus:1 mem:0] for [1m10s]
job-5 batch pack at 40s: 2 of map[cpus:1 mem:0] for [25s]
jobs: each processor of a job is a task of 1 cpu, and they do not wait to start together
jobs: partial executions, joined so that each job runs in one go: 4
jobs: memory is left out, as the log does not say what a node has; it counts with --agents
jobs: jobs that follow another, and arrive at their submit time all the same: 1
jobs: jobs left out, as they have no submit time, run time or processors: 1
jobs: not carried over: CPU times, executables, groups, partitions, queues, requested times, statuses, users, wait times`},
	{"log.swf", "nodes.sls.json", `
e1 map[cpus:4 gpus:2 mem:8192] rack=east
e2 map[cpus:10 mem:10240] rack=east
unnamed-2 map[cpus:10 mem:10240] rack=west
job-1 batch pack at 0s: 4 of map[cpus:1 mem:2048] for [1m40s]
job-2 batch pack at 10s: 6 of map[cpus:1 mem:1] for [50.5s]
job-4 batch pack at 30s: 1 of map[cpus:1 mem:0] for [1m10s]
job-5 batch pack at 40s: 2 of map[cpus:1 mem:0] for [25s]
nodes: nodes without a name, called unnamed-N: 1
nodes: not carried over: labels
jobs: each processor of a job is a task of 1 cpu, and they do not wait to start together
jobs: partial executions, joined so that each job runs in one go: 4
jobs: jobs that follow another, and arrive at their submit time all the same: 1
jobs: jobs left out, as they have no submit time, run time or processors: 1
jobs: not carried over: CPU times, executables, groups, partitions, queues, requested times, statuses, users, wait times`},
	{"pods.csv", "nodes.csv", `
plain map[cpus:32 mem:65536]
small map[cpus:16.5 gpus:2 mem:32768] model=T4
large map[cpus:96 gpus:8 mem:262144] model=V100
share batch pack at 0s: 1 of map[cpus:1.5 gpus:1 mem:2048] for [15m0s] where [{model is T4}]
either batch pack at 50s: 1 of map[cpus:8 gpus:4 mem:16384] for [40m50s] where [{model like A10\.x|V100}]
unplaced batch pack at 20m0s: 1 of map[cpus:4 mem:0] for [1m0s]
endless batch pack at 21m40s: 1 of map[cpus:2 mem:1024] for []
jobs: pods that ask for part of a GPU, and get a whole one: 1
jobs: pods that were never scheduled, and run as long as they existed: 1
jobs: pods without a deletion_time, which never end: 1
jobs: not carried over: pod_phase, qos`},
}

func TestFormatsAsPeopleSaveThem(t *testing.T) {
	type saver struct {
		name, only string
		save       func(string) string
	}
	replace := func(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }
	savers := []saver{
		{"clean", "", func(s string) string { return s }},
		{"BOM and CRLF", "", func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") }},
		{"CR", "", replace("\n", "\r")},
		{"blank lines", "", func(s string) string { return "\n" + strings.ReplaceAll(s, "\n", "\n\n") }},
		{"no last newline", "", strings.TrimSpace},
		{"UTF-16", "", func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		}},
		{"semicolons under a title", ".csv", func(s string) string { return "Export;;\n;;\n" + strings.ReplaceAll(s, ",", ";") + ";;;\n" }},
		{"tabs", ".csv", replace(",", "\t")},
		{"pandas", ".csv", replace(",\n", ",nan\n", ",,", ",nan,", "2000,", "2000.0,")},
		{"exponents", ".csv", replace("1500,", "1.500E+03,", "96000,", "9.6e4,")},
		{"headings", ".csv", replace("cpu_milli", " CPU Milli", "name", `"Name"`)},
		{"one list", ".json", func(s string) string { return "[" + strings.ReplaceAll(s, "}\n{", "},\n{") + "]" }},
		{"letter case", ".json", replace("job.tasks", "Job.Tasks", "mapTasks", "maptasks", `"reduce"`, `"REDUCE"`)},
	}
	for _, format := range formats {
		for _, saver := range savers {
			if !strings.HasSuffix(format.jobs, saver.only) {
				continue
			}
			t.Run(format.jobs+" "+format.nodes+" "+saver.name, func(t *testing.T) {
				nodes := ""
				if format.nodes != "" {
					nodes = saver.save(fixture(t, format.nodes))
				}
				if got := describe(mustRead(t, saver.save(fixture(t, format.jobs)), nodes)); got != format.want {
					t.Errorf("got%s\n\nwant%s", got, format.want)
				}
			})
		}
	}
}

func TestFaults(t *testing.T) {
	const (
		agents = "agents: [{resources: 'cpus:1;mem:64'}]\n"
		pods   = "name,cpu_milli,memory_mib,num_gpu\n"
		nodes  = "sn,cpu_milli,memory_mib,gpu\n"
		rest   = " -1 -1 -1 -1 -1 1 1 1 1 1 1 -1 -1\n"
		task   = `"job.tasks": [{"duration.ms": 5, "count": 1000000}]`
	)
	for _, c := range []struct{ jobs, nodes, want string }{
		{" \n", "", "jobs: the file is empty"},
		{"\x1f\x8b\x08\x00", "", "unpack it"},
		{agents + "queues: [{name: a, weight: 0}]\njobs: [{job: {name: a, command: a}}]", "", "jobs:2: queues[0].weight: is 0"},
		{agents + "jobs: [{job: {name: a, command: a, queue: a}}]", "", "jobs:2: jobs[0].job.queue: there is no queue root.a"},
		{agents + "queues: [{name: a.b}]\njobs: [{job: {name: a, command: a, queue: a}}]", "", "jobs:3: jobs[0].job.queue: root.a has children"},
		{agents + "jobs: [{job: {name: a, command: a, partition: x}}]", "", "jobs:2: jobs[0].job.partition: queue root.default may not"},
		{agents, "", "lists no job"},
		{"jobs: [{job: {name: a, command: a}}]", "", "lists no agent"},
		{agents + "jobs:\n- at: 5\n  job: {name: a, command: a}", "", `jobs:3: jobs[0].at: "5" is not a duration`},
		{agents + "jobs:\n- duration: -1s\n  job: {name: a, command: a}", "", "jobs:3: jobs[0].duration: is -1s"},
		{agents + "jobs:\n- at: 1s", "", "jobs:3: jobs[0].job: is missing"},
		{agents + "jobs:\n- job: {name: a}", "", "jobs:3: jobs[0].job.command"},
		{agents + "jobs:\n- job: {name: a, command: a}\n- job: {name: a, command: b}", "", `jobs:4: jobs[1].job.name: the job "a" arrives twice`},
		{agents + "jobs:\n- {duration: 1s, job: {name: a, command: a}}\n- {at: 1m, job: {name: a, command: a}}", "", "jobs:4: jobs[1].job.name: jobs[0] is"},

		{"{\"num.nodes\": 1}\n\n\n{\"job.id\": 1,\n\"job.tasks\": [],\n}", "", "jobs:6: not valid JSON"},
		{"{\"job.tasks\": [\n{", "", "jobs:2: the file ends inside"},
		{"{\"job.tasks\": [\n{},\n{}]}", "", "jobs:2: a task needs container.duration.ms"},
		{"{\"job.tasks\": [\n{\"duration.ms\": 1,\n\"container.vcores\": \"two\"}]}", "", "jobs:3: container.vcores: expected a whole number"},
		{`{"job.tasks": [{"container.start.ms": 2, "container.end.ms": 1}]}`, "", "container.end.ms: is before"},
		{`{"job.tasks": [{"duration.ms": 1, "duration.ms": 2}]}`, "", "duration.ms: is there twice"},
		{`{"job.tasks": [{"duration.ms": 1e18}]}`, "", "from 0 to 100 years"},
		{`{"job.tasks": [7]}`, "", "expected an object"},
		{`{` + task + `}`, "", "give the nodes with --agents"},
		{`{"job.count": 1000, ` + task + `}`, "", "more than 1000000 jobs or 20000000 tasks"},
		{`{"num.nodes": 100001}`, "", "at most 100000"},
		{`{"jobID": "a"}`, "", "needs jobID and submitTime"},
		{`{"num_nodes": 1, "workloads": []}`, "", "SYNTH file, which is not supported"},
		{`{"rack": "r", "nodes": []}`, "", "give it with --agents"},
		{pods, "{\"rack\": \"r\", \"nodes\": [{\"node\": \"a\"},\n{\"node\": \"a\"}]}", `nodes:2: the node "a" is listed twice`},

		{"; MaxProcs: 4\n1 0 0 10 1", "", "jobs:2: expected 18 fields"},
		{"; MaxProcs: 4\n1 0 0 1,5 1" + rest, "", `jobs:2: run time: expected a number, found "1,5"`},
		{"; MaxProcs: 4\n1 0 0 NaN 1" + rest, "", "jobs:2: run time: expected a number"},
		{"; MaxProcs: 1,024\n1 0 0 5 1" + rest, "", "jobs:1: MaxProcs: expected a whole number"},
		{"; MaxProcs: 4\n1 0 0 5 1.5" + rest, "", "jobs:2: the job has 1.5 processors"},
		{"; MaxProcs: 4\n1 0 0 -1 1" + rest, "", "there is no job to run"},
		{"1 0 0 5 1" + rest, "", "give the nodes with --agents"},

		{pods + "a,1000,1,0\n", "", "give the nodes with --agents"},
		{"title\n" + pods + "\na,12.000,1,0\n", agents, `jobs:4: cpu_milli: expected a whole number in plain digits, such as 12000, found "12.000"`},
		{pods + "a,12,000,1,0\n", agents, "jobs:2: the row has 5 cells, and the header 4"},
		{pods + "a,0,0,0\n", agents, "jobs:2: resources: cpus and mem are both 0"},
		{pods + "a,1,1,0\n\"b,1,1,0\n", agents, "jobs:3: not valid CSV"},
		{"name,cpu_milli,num_gpu\n", agents, "jobs:1: the header lacks the column memory_mib"},
		{pods, nodes, "nodes: the file lists no node"},
		{pods, pods, "nodes: this file has jobs"},
	} {
		if _, err := read(c.jobs, c.nodes); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q with %q: got %v, want %q", c.jobs, c.nodes, err, c.want)
		}
	}
}

func TestTotalsAreNoNode(t *testing.T) {
	agents, notes, err := ReadAgents("nodes", strings.NewReader(fixture(t, "nodes.csv")+"Total,144500,360448,10,\n"))
	if err != nil || len(agents) != 3 || !slices.Equal(notes, []string{"nodes: rows of totals, left out: 1"}) {
		t.Errorf("%d agents, %q, %v", len(agents), notes, err)
	}
}

func TestNullIsNotSilent(t *testing.T) {
	agents, notes, err := ReadAgents("nodes", strings.NewReader(`{"nodes": [{"node": "a", "vcores": null}]}`))
	if err != nil || len(agents) != 1 || len(notes) != 1 || !strings.Contains(notes[0], "vcores is null") {
		t.Errorf("%d agents, %q, %v", len(agents), notes, err)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte{' '}, len(p))), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	if _, err := Read("jobs", endless{}, "", nil); err == nil || !strings.Contains(err.Error(), "larger than 256 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestFormatOverridesContent(t *testing.T) {
	_, err := Read("jobs", strings.NewReader(fixture(t, "scenario.yaml")), SWF, nil)
	if err == nil || !strings.Contains(err.Error(), "jobs:1: job number") {
		t.Errorf("got %v", err)
	}
}

func TestDatesCountFromTheFirstArrival(t *testing.T) {
	const rest = " 0 5 1 -1 -1 -1 -1 -1 1 1 1 1 1 1 -1 -1\n"
	w := mustRead(t, "; MaxNodes: 1\n1 1700000060"+rest+"2 1700000000"+rest, "")
	if w.Jobs[0].At != time.Minute || w.Jobs[1].At != 0 {
		t.Errorf("got%s", describe(w))
	}
}

func TestAtOnce(t *testing.T) {
	w := mustRead(t, fixture(t, "scenario.yaml"), "")
	w.AtOnce()
	const want = `
web service spread at 0s: 3 of map[cpus:0.1 mem:64] for []
work batch spread at 0s: 1 of map[cpus:2 mem:1024] for []`
	if got := describe(&Workload{Jobs: w.Jobs}); got != want {
		t.Errorf("got%s", got)
	}
}

func TestShuffleFollowsTheSeed(t *testing.T) {
	order := func(seed uint64) []time.Duration {
		w := &Workload{}
		for i := range 50 {
			w.Jobs = append(w.Jobs, Job{At: time.Duration(i)})
		}
		w.Shuffle(seed)
		var all []time.Duration
		for _, job := range w.Jobs {
			all = append(all, job.At)
		}
		return all
	}
	if first := order(1); !slices.Equal(first, order(1)) || slices.Equal(first, order(2)) {
		t.Error("the order must be the same for one seed, and differ for another")
	}
}

func addFixtures(f *testing.F) {
	for _, format := range formats {
		f.Add(fixture(f, format.jobs))
		if format.nodes != "" {
			f.Add(fixture(f, format.nodes))
		}
	}
}

// FuzzRead checks what a run relies on.
func FuzzRead(f *testing.F) {
	addFixtures(f)
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range append(Formats(), "") {
			var agents []agentfile.Agent
			if format != "" {
				agents = []agentfile.Agent{{Hostname: "a"}}
			}
			w, err := Read("jobs", strings.NewReader(text), format, agents)
			if err != nil {
				if !strings.HasPrefix(err.Error(), "jobs:") {
					t.Fatalf("the error does not name the file: %v", err)
				}
				continue
			}
			seen := map[string]bool{}
			for _, job := range w.Jobs {
				if normal, err := job.Spec.Normalize(); err != nil || !normal.Equal(job.Spec) {
					t.Fatalf("%+v is not normalized: %v", job.Spec, err)
				}
				n := len(job.Durations)
				if job.At < 0 || n > 1 && n != *job.Spec.Instances || n > 0 && (slices.Min(job.Durations) < 0 || seen[job.Spec.Name]) {
					t.Fatalf("cannot run %+v", job)
				}
				if slices.ContainsFunc(job.After, func(name string) bool { return !seen[name] }) {
					t.Fatalf("%+v follows no job", job)
				}
				seen[job.Spec.Name] = true
			}
		}
	})
}

func FuzzReadAgents(f *testing.F) {
	addFixtures(f)
	f.Fuzz(func(t *testing.T, text string) {
		agents, _, err := ReadAgents("nodes", strings.NewReader(text))
		if (err == nil) != (len(agents) > 0) {
			t.Fatalf("%d agents, and the error %v", len(agents), err)
		}
		seen := map[string]bool{}
		for _, agent := range agents {
			if agent.Hostname == "" || seen[agent.Hostname] {
				t.Fatalf("the name %q is not an agent's own", agent.Hostname)
			}
			seen[agent.Hostname] = true
		}
	})
}
