package bench

import (
	"context"
	"fmt"
	"log/slog"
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
	"github.com/tender/tender/jobs"
)

// shown is a framework whose tasks run on a local cluster. Half are of one service, and a tenth of one
// run. One job waits, as no agent suits it. Even the smallest has enough jobs, agents and tasks on
// one agent to about fill a page, as a page of more rows takes longer in a cluster of any size.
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

	file = fmt.Sprintf("- {name: big, command: x, placement: pack, instances: %d}\n- {name: array, kind: batch, command: x, instances: %d}\n", tasks/2, tasks/10) +
		"- {name: stuck, command: x, constraints: [{attribute: rack, op: is, value: none}]}\n"
	others := max(40, tasks/100)
	for i := range others {
		file += fmt.Sprintf("- {name: job%d, command: x, instances: %d}\n", i, tasks*4/10/others)
	}
	must(f.Apply(b.Context(), operator, must(jobs.Read("", []byte(file))), nil))
	for deadline := time.Now().Add(10 * time.Minute); must(f.Metrics()).Tasks["TASK_RUNNING"] < tasks || must(f.Job("big")).State != client.Healthy; time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			b.Fatalf("not all tasks run: %+v", must(f.Metrics()))
		}
	}
	task := must(f.Tasks(client.TaskQuery{Job: "big"}, "", 1)).Tasks[0]
	return shown{f, strings.NewReplacer("TASK", task.ID, "AGENT", task.AgentID, "LAST", fmt.Sprint(agents-50))}
}

func (s shown) visit(b *testing.B, pages http.Handler, path string) time.Duration {
	r, w := httptest.NewRequest(http.MethodGet, "http://localhost"+s.places.Replace(path), nil), httptest.NewRecorder()
	began := time.Now()
	pages.ServeHTTP(w, r)
	took := time.Since(began)
	if w.Code != http.StatusOK || w.Body.Len() > 150<<10 {
		b.Fatalf("%s: status %d with %d bytes", path, w.Code, w.Body.Len())
	}
	return took
}

// BenchmarkPages compares each page at 100,000 tasks and 10,000 agents with itself at 100 of each. The ratio
// is of medians, for a page that is being watched. The first visit in a while also waits for its summaries.
func BenchmarkPages(b *testing.B) {
	sizes := []shown{newShown(b, 100, 100), newShown(b, 100_000, 10_000)}
	median := func(times []time.Duration) float64 { slices.Sort(times); return times[len(times)/2].Seconds() * 1000 }
	for _, page := range []struct{ name, path string }{
		{"overview", "/"}, {"jobs", "/jobs"}, {"jobs-search", "/jobs?q=job&sort=-cpus"},
		{"job", "/jobs/big"}, {"job-filtered", "/jobs/big?show=unhealthy"}, {"job-waiting", "/jobs/stuck"},
		{"usage", "/jobs/big/usage"}, {"versions", "/jobs/big/versions"}, {"runs", "/jobs/array/runs"}, {"run", "/jobs/array/runs/1"},
		{"editor", "/jobs/stuck/edit"}, {"question", "/jobs/stuck/restart"}, {"task", "/tasks/TASK"},
		{"agents", "/agents"}, {"agents-search", "/agents?q=zone:z+r&sort=tasks&from=LAST"}, {"agents-by-rack", "/agents?group=rack"},
		{"agent", "/agents/AGENT"}, {"queues", "/queues"}, {"events", "/events?show=all"},
	} {
		b.Run(page.name, func(b *testing.B) {
			var first, watched [2][]time.Duration
			for b.Loop() {
				for i, s := range sizes {
					pages := api.New(s.Framework, api.Config{})
					runtime.GC() // of what setting that up has left
					first[i] = append(first[i], s.visit(b, pages, page.path))
					for range 30 {
						watched[i] = append(watched[i], s.visit(b, pages, page.path))
					}
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(watched[1]), "ms")
			b.ReportMetric(median(watched[1])/median(watched[0]), "x-100")
			b.ReportMetric(median(first[1]), "ms-first")
			b.ReportMetric(median(first[1])/median(first[0]), "x-100-first")
		})
	}
}
