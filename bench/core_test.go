package bench

import (
	"runtime"
	"testing"
	"time"

	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
)

type placed struct {
	tasks, agents int
	cpu           time.Duration
	heap          float64
}

// placeAll times the core from the offers to the last call and stored record.
func placeAll(b *testing.B, agents int, specs []jobs.Spec) placed {
	b.StopTimer()
	var p placed
	list := wholeAgents(agents)
	before := liveHeap()
	core := waitingCore(list, specs)
	runtime.GC()
	b.StartTimer()
	began := cpuTime(b)
	offerAll(core, list, func(out scheduler.Output) {
		for _, call := range out.Calls {
			if accept := call.Call.Accept; accept != nil {
				p.agents++
				p.tasks += len(accept.Operations[0].Launch.TaskInfos)
			}
		}
	})
	p.cpu = cpuTime(b) - began
	b.StopTimer()
	p.heap = liveHeap() - before
	runtime.KeepAlive(core)
	runtime.KeepAlive(list)
	if p.tasks != 10*agents {
		b.Fatalf("placed %d tasks of %d", p.tasks, 10*agents)
	}
	b.StartTimer()
	return p
}

func BenchmarkCore(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			small, large := w.specs(1000), w.specs(10_000)
			var one, ten placed
			var oneCPU, tenCPU time.Duration
			for b.Loop() {
				one, ten = placeAll(b, 1000, small), placeAll(b, 10_000, large)
				oneCPU, tenCPU = oneCPU+one.cpu, tenCPU+ten.cpu
			}
			b.ReportMetric(float64(ten.tasks*b.N)/tenCPU.Seconds(), "placements/cpu-s")
			b.ReportMetric(float64(one.agents), "agents-of-1000")
			b.ReportMetric(float64(ten.agents), "agents-of-10000")
			b.ReportMetric(tenCPU.Seconds()/oneCPU.Seconds(), "x-time-for-10x")
			b.ReportMetric(ten.heap/one.heap, "x-heap-for-10x")
		})
	}
}
