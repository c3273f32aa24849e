package bench

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/api"
	"github.com/tender/tender/internal/localcluster"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/internal/usage"
	"github.com/tender/tender/jobs"
)

// shown is a framework whose tasks run on a local cluster. Half are of one service, and a tenth of one
// run. One job waits as no agent suits it, and one as none has room. One agent is drained. Even the smallest
// has enough jobs, agents and tasks on one agent to about fill a page, as a page of more rows takes
// longer in a cluster of any size.
type shown struct {
	*server.Framework
	places *strings.Replacer
}

func newShown(b *testing.B, tasks, agents int) shown {
	file := "agents:\n"
	for rack := range agents / 20 {
		file += fmt.Sprintf("- {hostname: r%d, count: 20, resources: %q, attributes: 'rack:r%[1]d;zone:z%[3]d'}\n", rack, agentResources, rack%3)
	}
	cluster := must(localcluster.Start(localcluster.Config{Agents: must(agentfile.Read("", []byte(file))), NoExec: true}))
	f := must(server.Open(server.Config{Masters: []string{cluster.URL()}, DataDir: b.TempDir(), UsageInterval: time.Hour, Logger: slog.New(slog.DiscardHandler)}))
	go func() { _ = f.Run(context.Background()) }() // if it fails, so do the reads
	b.Cleanup(func() { f.Close(); cluster.Close() })
	s := shown{Framework: f}

	file = fmt.Sprintf("- {name: big, command: x, placement: pack, instances: %d}\n- {name: array, kind: batch, command: x, instances: %d}\n", tasks/2, tasks/10) +
		"- {name: stuck, command: x, constraints: [{attribute: rack, op: is, value: none}]}\n" +
		"- {name: large, command: x, resources: {cpus: 33}, ports: [{name: http, host: 31000}]}\n"
	others := max(40, tasks/100)
	for i := range others {
		file += fmt.Sprintf("- {name: job%d, command: x, instances: %d, ports: [{name: http}]}\n", i, tasks*4/10/others)
	}
	must(f.Apply(b.Context(), operator, must(jobs.Read("", []byte(file))), nil, true))
	s.until(b, func() bool {
		m := must(f.Metrics())
		return m.Tasks["TASK_RUNNING"] == tasks && must(f.JobOutline("big")).State == client.Healthy && must(f.Usage()).Agents+int(m.FailedPolls) >= agents
	})
	s.sample(b)

	task := must(f.Tasks(client.TaskQuery{Job: "big"}, "", 1)).Tasks[0]
	loads := must(f.Roster())
	emptiest := slices.Index(loads.Loads, slices.MinFunc(loads.Loads, func(a, b server.AgentLoad) int { return a.Tasks - b.Tasks }))
	drained := must(f.Drain(b.Context(), operator, loads.Agents[emptiest].ID, client.DrainRequest{}))
	s.until(b, func() bool { return must(f.Agent(drained.ID)).Tasks == 0 })
	s.places = strings.NewReplacer("TASK", task.ID, "AGENT", task.AgentID, "LAST", fmt.Sprint(agents-50))
	return s
}

func (s shown) until(b *testing.B, done func() bool) {
	for deadline := time.Now().Add(10 * time.Minute); !done(); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			b.Fatalf("the cluster has not settled: %+v", must(s.Metrics()))
		}
	}
}

// sample gives each task and agent as many samples as are kept, as the local cluster's tasks use nothing.
// Loads differ at random, and one agent in twenty is overloaded.
func (s shown) sample(b *testing.B) {
	onAgent := map[string][]string{}
	for after, more := "", true; more; {
		page := must(s.Tasks(client.TaskQuery{Live: true}, after, 0))
		for _, task := range page.Tasks {
			onAgent[task.AgentID] = append(onAgent[task.AgentID], task.ID)
		}
		after, more = page.Next, page.Next != ""
	}
	random, agents, at := rand.New(rand.NewPCG(1, 1)), must(s.Roster()).Agents, time.Now()
	for round := range usage.Kept + 1 {
		at = at.Add(time.Second)
		for some := range slices.Chunk(agents, 200) {
			var batch []*usage.Report
			for _, agent := range some {
				report := &usage.Report{AgentID: agent.ID, Time: at, System: usage.System{CPUs: usage.Of(32), Load5: usage.Of(32 / 0.95 * random.Float64())}}
				for _, id := range onAgent[agent.ID] {
					report.Tasks = append(report.Tasks, usage.TaskSample{TaskID: id, Sample: usage.Sample{
						Time: at.UnixNano(), CPUSeconds: usage.Of((float64(round) + random.Float64()) / 20), MemBytes: usage.Of(64 * usage.MiB * random.Float64()),
					}})
				}
				batch = append(batch, report)
			}
			if err := s.Report(b.Context(), batch); err != nil {
				b.Fatal(err)
			}
		}
	}
	s.until(b, func() bool { return must(s.Usage()).Time.Equal(at) })
}

func (s shown) request(b *testing.B, pages http.Handler, method, path string, status int) time.Duration {
	r, w := httptest.NewRequest(method, "http://localhost"+s.places.Replace(path), nil), httptest.NewRecorder()
	began := time.Now()
	pages.ServeHTTP(w, r)
	took := time.Since(began)
	if w.Code != status || w.Body.Len() > 150<<10 || strings.Contains(w.Body.String(), "Too few samples") {
		b.Fatalf("%s: status %d with %d bytes, or a chart is empty", path, w.Code, w.Body.Len())
	}
	return took
}

// BenchmarkPages compares each page at 100,000 tasks and 10,000 agents with itself at 100 of each. The ratios are of
// medians. A first visit is to new handlers, after an action, and with the processor's caches cold. Others follow at once.
func BenchmarkPages(b *testing.B) {
	sizes := []shown{newShown(b, 100, 100), newShown(b, 100_000, 10_000)}
	median := func(times []time.Duration) float64 { slices.Sort(times); return times[len(times)/2].Seconds() * 1000 }
	for _, page := range []struct{ name, path string }{
		{"overview", "/"}, {"jobs", "/jobs"}, {"jobs-search", "/jobs?q=job&sort=-cpus"},
		{"job", "/jobs/big"}, {"job-filtered", "/jobs/big?show=unhealthy"}, {"job-waiting", "/jobs/stuck"}, {"job-too-large", "/jobs/large"},
		{"usage", "/jobs/big/usage"}, {"versions", "/jobs/big/versions"},
		{"runs", "/jobs/array/runs"}, {"run", "/jobs/array/runs/1"}, {"run-filtered", "/jobs/array/runs/1?show=failed"},
		{"editor", "/jobs/stuck/edit"}, {"question", "/jobs/stuck/restart"}, {"task", "/tasks/TASK"},
		{"agents", "/agents"}, {"agents-search", "/agents?q=zone:z+r&sort=tasks&from=LAST"}, {"agents-by-rack", "/agents?group=rack"},
		{"agents-by-load", "/agents?heat=load&sort=load"}, {"agent", "/agents/AGENT"}, {"drain-question", "/agents/AGENT/drain"}, {"queues", "/queues"},
		{"events", "/events?show=all"}, {"events-notable", "/events"}, {"events-of-a-job", "/events?job=stuck&show=all"},
	} {
		b.Run(page.name, func(b *testing.B) {
			var first, again [2][]time.Duration
			for b.Loop() {
				for _, action := range slices.Repeat([]string{"pause", "resume"}, 3) {
					for i, s := range sizes {
						pages := api.New(s.Framework, api.Config{})
						s.request(b, pages, http.MethodPost, "/jobs/job0/"+action, http.StatusSeeOther)
						runtime.GC() // of what setting up has left
						first[i] = append(first[i], s.request(b, pages, http.MethodGet, page.path, http.StatusOK))
						for range 5 {
							again[i] = append(again[i], s.request(b, pages, http.MethodGet, page.path, http.StatusOK))
						}
					}
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(again[1]), "ms")
			b.ReportMetric(median(again[1])/median(again[0]), "x-100")
			b.ReportMetric(median(first[1]), "ms-first")
			b.ReportMetric(median(first[1])/median(first[0]), "x-100-first")
		})
	}
}
