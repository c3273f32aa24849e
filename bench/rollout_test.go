package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/sim/world"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
)

// rolloutTime gives the time that the core takes to replace a service's tasks one by one, on 100 agents.
func rolloutTime(b *testing.B, instances int) time.Duration {
	var took time.Duration
	config := world.Config{Decided: func(_ int, d time.Duration) { took += d }}
	for i := range 100 {
		config.Agents = append(config.Agents, agentfile.Agent{Hostname: fmt.Sprint("host", i), Resources: must(offers.Parse(agentResources))})
	}
	w := must(world.New(config))
	for _, command := range []string{"old", "new"} {
		took = 0
		spec := jobs.Spec{Name: "web", Command: command, Instances: &instances, Ports: []jobs.Port{{Name: "http"}}, Health: &jobs.Health{TCP: true}}
		if err := w.Apply([]jobs.Spec{must(spec.Normalize())}); err != nil {
			b.Fatal(err)
		}
		for w.Step(365 * 24 * time.Hour) {
			continue
		}
	}
	if job, _ := w.Core().Job("web"); job.State != "healthy" || w.Core().Totals().Launched != 2*uint64(instances) || w.Err() != nil {
		b.Fatalf("the job is %s after %d launches: %v", job.State, w.Core().Totals().Launched, w.Err())
	}
	return took
}

func BenchmarkRollout(b *testing.B) {
	var one, ten time.Duration
	for b.Loop() {
		one += rolloutTime(b, 1000)
		ten += rolloutTime(b, 10_000)
	}
	b.ReportMetric(ten.Seconds()*1e6/10_000/float64(b.N), "µs/instance")
	b.ReportMetric(ten.Seconds()/one.Seconds(), "x-time-for-10x")
}
