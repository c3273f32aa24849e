package usage

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Limits say when an agent is overloaded. What is 0 has its default.
type Limits struct {
	// Window is the span of the load average that counts: 1, 5 or 15 minutes.
	Window time.Duration
	// Load is the most for each of the machine's CPUs.
	Load float64
	// Mem is the most that all tasks may use, as a part of what the agent offers.
	Mem float64
}

// WithDefaults fills in what is 0.
func (l Limits) WithDefaults() Limits {
	return Limits{cmp.Or(l.Window, 5*time.Minute), cmp.Or(l.Load, 1), cmp.Or(l.Mem, 0.82)}
}

// Gauge is a figure beside the most that it may be. Its Limit is 0 if the agent reports too little to tell.
type Gauge struct{ Value, Limit float64 }

// Over reports whether the value is known to be too high.
func (g Gauge) Over() bool { return g.Limit > 0 && g.Value > g.Limit }

// Pressure is how near an agent is to being overloaded.
type Pressure struct{ Load, MemBytes Gauge }

// Judge gives the pressure on an agent. The system's free memory plays no part, as it counts the page cache as used.
func (l Limits) Judge(f AgentFigures) Pressure {
	l = l.WithDefaults()
	load := f.System.Load5
	if l.Window <= time.Minute {
		load = f.System.Load1
	} else if l.Window >= 15*time.Minute {
		load = f.System.Load15
	}
	return Pressure{gauge(load, f.System.CPUs, l.Load), gauge(f.Used.MemBytes.Plus(f.OthersMemBytes), f.Total.MemBytes, l.Mem)}
}

func gauge(reading, whole Reading, part float64) Gauge {
	value, known := reading.Get()
	if !known {
		return Gauge{}
	}
	limit, _ := whole.Get()
	return Gauge{value, limit * part}
}

// Overloaded reports whether either figure is too high.
func (p Pressure) Overloaded() bool { return p.Load.Over() || p.MemBytes.Over() }

// String says what is too high, if anything is.
func (p Pressure) String() string {
	var causes []string
	if p.Load.Over() {
		causes = append(causes, fmt.Sprintf("its load is %.2f, over the limit of %.2f", p.Load.Value, p.Load.Limit))
	}
	if p.MemBytes.Over() {
		causes = append(causes, fmt.Sprintf("its tasks use %.0f MiB, over the limit of %.0f", p.MemBytes.Value/MiB, p.MemBytes.Limit/MiB))
	}
	return strings.Join(causes, ", and ")
}

// Predict gives what one task is expected to use: the mean, and of the way from
// there to the maximum as much as the job is given to bursts.
func (s Summary) Predict(burstRating float64) (float64, bool) {
	return s.Mean + (s.Max-s.Mean)*burstRating, s.Count > 0
}
