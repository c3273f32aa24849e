package bench

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
)

// inQueues spreads jobs over 1,000 queues in three levels, of unequal weights.
func inQueues(specs []jobs.Spec) (*queues.Tree, []jobs.Spec) {
	leaves := make([]queues.Spec, 1000)
	for i := range leaves {
		leaves[i] = queues.Spec{Name: fmt.Sprintf("root.a%d.b%d.c%d", i/100, i/10%10, i%10), Weight: float64(1 + i%3)}
	}
	specs = slices.Clone(specs)
	for i := range specs {
		specs[i].Queue = leaves[i%len(leaves)].Name
	}
	return must(queues.Build(leaves)), specs
}

// placeWhatFits offers so many agents, and gives the tasks and the time that took.
func placeWhatFits(b *testing.B, agents int, tree *queues.Tree, specs []jobs.Spec) (tasks int, cpu time.Duration) {
	b.StopTimer()
	list := wholeAgents(agents)
	core := must(scheduler.New(coreConfig, nil, start))
	introduce(core, list)
	if err := core.SetQueues(tree, "ana", start); err != nil {
		b.Fatal(err)
	}
	must(core.Apply(specs, "ana", start))
	core.Flush(start)
	runtime.GC()
	b.StartTimer()
	began := cpuTime(b)
	offerAll(core, list, func(scheduler.Output) {})
	cpu = cpuTime(b) - began
	totals := core.Totals()
	if totals.Pending > 0 && totals.Allocated.Get("cpus") < totals.Capacity.Get("cpus")/10*9 {
		b.Fatalf("%d tasks wait while only %v is used", totals.Pending, totals.Allocated)
	}
	return int(totals.Launched), cpu
}

// BenchmarkQueues runs W1 for 10,000 agents in 1,000 queues and in one. On 3,000
// agents only about half of it fits, so each task has to wait for its turn.
func BenchmarkQueues(b *testing.B) {
	one, plain := must(queues.Build(nil)), w1(10_000)
	many, spread := inQueues(plain)
	for _, agents := range []int{10_000, 3000} {
		b.Run(fmt.Sprint(agents, "-agents"), func(b *testing.B) {
			var inOne, inMany int
			var oneCPU, manyCPU time.Duration
			for b.Loop() {
				tasks, cpu := placeWhatFits(b, agents, one, plain)
				inOne, oneCPU = inOne+tasks, oneCPU+cpu
				tasks, cpu = placeWhatFits(b, agents, many, spread)
				inMany, manyCPU = inMany+tasks, manyCPU+cpu
			}
			rate := float64(inMany) / manyCPU.Seconds()
			b.ReportMetric(rate, "placements/cpu-s")
			b.ReportMetric(rate/(float64(inOne)/oneCPU.Seconds()), "x-rate-of-one-queue")
		})
	}
}
