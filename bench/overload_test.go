package bench

import (
	"bytes"
	"os"
	"testing"

	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/sim"
	"github.com/tender/tender/internal/sim/workload"
	"github.com/tender/tender/jobs"
)

// BenchmarkOverload simulates a day of hot and idle services, and reports the
// overloaded agent-minutes with each use of usage. Packing puts a hot job's tasks
// together, so it also runs the day with all jobs spread.
func BenchmarkOverload(b *testing.B) {
	const example = "../examples/sim/usage.yaml"
	minutes := func(spread, place bool, shuffle scheduler.ShuffleMode) *sim.Usage {
		w := must(workload.Read(example, bytes.NewReader(must(os.ReadFile(example))), "", nil))
		w.Usage.Place, w.Usage.Shuffle = place, shuffle
		for i := range w.Jobs {
			if spread {
				w.Jobs[i].Spec.Placement = jobs.Spread
			}
		}
		return must(sim.Run(b.Context(), w, sim.Options{})).Usage
	}
	for _, name := range []string{"example", "spread"} {
		b.Run(name, func(b *testing.B) {
			for spread := name == "spread"; b.Loop(); {
				off, both := minutes(spread, false, scheduler.ShuffleOff), minutes(spread, true, scheduler.ShuffleOn)
				b.ReportMetric(off.OverloadedAgentMinutes, "min-off")
				b.ReportMetric(minutes(spread, true, scheduler.ShuffleOff).OverloadedAgentMinutes, "min-placing")
				b.ReportMetric(minutes(spread, false, scheduler.ShuffleOn).OverloadedAgentMinutes, "min-shuffling")
				b.ReportMetric(both.OverloadedAgentMinutes, "min-both")
				b.ReportMetric(float64(both.Moved), "moves")
				b.ReportMetric(100*(1-both.OverloadedAgentMinutes/off.OverloadedAgentMinutes), "%fewer")
			}
		})
	}
}
