package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/sim"
	"github.com/tender/tender/internal/sim/workload"
)

// mixedDay has 200 services of 3 spread tasks that each reserve 1 CPU, and arrive within 12 hours. One in
// four comes to use 2 to 4 CPUs, and the others idle. That is 75% of the cluster reserved, and about 60% used.
func mixedDay() string {
	random := rand.New(rand.NewPCG(1, 0))
	var text strings.Builder
	text.WriteString("until: 24h\nagents: [{count: 50, resources: 'cpus:16;mem:65536'}]\njobs:\n")
	for n := range 200 {
		cpus := 0.1
		if n%4 == 0 {
			cpus = 2 + 2*random.Float64()
		}
		fmt.Fprintf(&text, "  - {at: %dm, usage: [{cpus: 0.1}, {at: %dm, cpus: %.2f}], job: {name: s%d, command: x, instances: 3, resources: {cpus: 1}}}\n",
			random.IntN(720), 1+random.IntN(120), cpus, n)
	}
	return text.String()
}

// BenchmarkOverload simulates days of hot and idle services, and reports the
// overloaded agent-minutes with each way of using usage.
func BenchmarkOverload(b *testing.B) {
	for _, day := range [][2]string{{"mixed", mixedDay()}, {"example", string(must(os.ReadFile("../examples/sim/usage.yaml")))}} {
		simulate := func(place bool, shuffle scheduler.ShuffleMode) *sim.Usage {
			w := must(workload.Read(day[0], strings.NewReader(day[1]), "", nil))
			w.Usage.Place, w.Usage.Shuffle = place, shuffle
			return must(sim.Run(b.Context(), w, sim.Options{})).Usage
		}
		b.Run(day[0], func(b *testing.B) {
			for b.Loop() {
				off, both := simulate(false, scheduler.ShuffleOff), simulate(true, scheduler.ShuffleOn)
				b.ReportMetric(off.OverloadedAgentMinutes, "min-off")
				b.ReportMetric(simulate(true, scheduler.ShuffleOff).OverloadedAgentMinutes, "min-placing")
				b.ReportMetric(simulate(false, scheduler.ShuffleOn).OverloadedAgentMinutes, "min-shuffling")
				b.ReportMetric(both.OverloadedAgentMinutes, "min-both")
				b.ReportMetric(float64(both.Moved), "moves")
				b.ReportMetric(100*(1-both.OverloadedAgentMinutes/off.OverloadedAgentMinutes), "%fewer")
			}
		})
	}
}
