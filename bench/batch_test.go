package bench

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/localcluster"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/jobs"
)

// subscribed runs a framework with its store, on a cluster where no task of a job fits.
func subscribed(b *testing.B) *server.Framework {
	cluster := must(localcluster.Start(localcluster.Config{Agents: must(agentfile.Read("", []byte(`agents: [{resources: "cpus:0.05;mem:32"}]`))), NoExec: true}))
	f := must(server.Open(server.Config{Masters: []string{cluster.URL()}, DataDir: b.TempDir(), Logger: slog.New(slog.DiscardHandler)}))
	go f.Run(context.Background()) //nolint:errcheck // every call fails after it
	b.Cleanup(func() {
		f.Close()
		cluster.Close()
	})
	for m := must(f.Metrics()); !m.Subscribed || m.Agents == 0; m = must(f.Metrics()) {
		time.Sleep(time.Millisecond)
	}
	return f
}

// BenchmarkArray compares the median times from the call to the job's being on disk.
func BenchmarkArray(b *testing.B) {
	f, times, n := subscribed(b), map[int][]time.Duration{}, 0
	for b.Loop() {
		for range 100 {
			for _, instances := range []int{10, 1_000_000} {
				n++
				spec := jobs.Spec{Name: fmt.Sprint("array", n), Kind: jobs.Batch, Command: "work", Instances: &instances}
				began := time.Now()
				must(f.Apply(b.Context(), operator, []jobs.Spec{spec}, nil, true))
				times[instances] = append(times[instances], time.Since(began))
			}
		}
	}
	if got, want := must(f.Metrics()).Pending, n/2*1_000_010; got != want {
		b.Fatalf("%d instances wait, not %d", got, want)
	}
	middle := func(all []time.Duration) float64 { return slices.Sorted(slices.Values(all))[len(all)/2].Seconds() }
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(middle(times[1_000_000])*1e6, "µs-for-million")
	b.ReportMetric(middle(times[1_000_000])/middle(times[10]), "x-time-of-10")
}

// schedules gives jobs, in no order of name, that are first due in the year 2100.
func schedules(n int) []jobs.Spec {
	specs := make([]jobs.Spec, n)
	for i, name := range rand.New(rand.NewPCG(1, 1)).Perm(n) {
		specs[i] = must(jobs.Spec{
			Name: fmt.Sprint("job", name), Command: "work", Schedule: fmt.Sprintf("%d %d * * *", i%60, i/60%24), Timezone: "Europe/Berlin",
			ScheduleFrom: time.Date(2100, time.January, 1, 0, 0, 0, 0, time.UTC),
		}.Normalize())
	}
	return specs
}

// idleDay takes a core through a day. It gives how often that woke and had
// something to store, and the time of a turn in which nothing happens.
func idleDay(specs []jobs.Spec) (wakes, commits int, turn time.Duration) {
	core := waitingCore(nil, specs)
	now := start
	flush := func() scheduler.Output {
		out := core.Flush(now)
		for _, call := range out.Calls {
			core.Answered(call.ID, true, now)
		}
		return out
	}
	for out := flush(); !out.Wake.IsZero() && out.Wake.Sub(start) < 24*time.Hour; wakes++ {
		now = out.Wake
		if out = flush(); out.Changes != nil {
			commits++
		}
	}
	const turns = 1_000_000
	runtime.GC()
	began := time.Now()
	for range turns {
		core.Flush(now)
	}
	return wakes, commits, time.Since(began) / turns
}

func BenchmarkSchedules(b *testing.B) {
	const many = 100_000
	specs := schedules(many)
	b.Run("core", func(b *testing.B) {
		for b.Loop() {
			wakesWithout, _, without := idleDay(nil)
			wakes, commits, with := idleDay(specs)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(with), "ns/turn")
			b.ReportMetric(float64(with)/float64(without), "x-turn-of-none")
			b.ReportMetric(float64(wakes), "wakes/day")
			b.ReportMetric(float64(wakesWithout), "wakes/day-of-none")
			b.ReportMetric(float64(commits), "commits/day")
		}
	})
	b.Run("server", func(b *testing.B) {
		f := subscribed(b)
		var took []time.Duration
		for tenth := range slices.Chunk(specs, many/10) {
			began := time.Now()
			must(f.Apply(b.Context(), operator, tenth, nil, true))
			took = append(took, time.Since(began))
		}
		runtime.GC()
		commits, cpu, began := must(f.Metrics()).Commits, cpuTime(b), time.Now()
		for b.Loop() {
			time.Sleep(2 * time.Second)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(100*(cpuTime(b)-cpu).Seconds()/time.Since(began).Seconds(), "%cpu-idle")
		b.ReportMetric(float64(must(f.Metrics()).Commits-commits), "commits-idle")
		b.ReportMetric(took[9].Seconds(), "s-for-last-tenth")
		b.ReportMetric(took[9].Seconds()/took[0].Seconds(), "x-first-tenth")
		began = time.Now()
		must(f.ShareMetrics(true))
		must(f.RunMetrics())
		b.ReportMetric(time.Since(began).Seconds(), "s/scrape")
	})
}
