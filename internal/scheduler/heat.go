package scheduler

import (
	"github.com/tender/tender/internal/usage"
	"github.com/tender/tender/offers"
)

const (
	// comfortable is the part of its limits up to which an agent is given tasks by choice.
	// The gap keeps a task that has just been moved from tipping its new agent over.
	comfortable = 0.9
)

// draw is an amount that is really used, in CPUs and bytes.
type draw struct{ cpus, mem float64 }

func (d draw) plus(other draw) draw { return draw{d.cpus + other.cpus, d.mem + other.mem} }

func drawOf(reserved offers.Quantities) draw {
	return draw{reserved.Get("cpus").Float(), reserved.Get("mem").Float() * usage.MiB}
}

// heat is what an agent's last poll says of it.
type heat struct {
	pressure usage.Pressure
	staleAt  moment
	// expected is what was measured, and what is predicted for the tasks that it does not show yet.
	expected draw
	// gone has the tasks that were moved away, and still show in its load average.
	gone []departure
	// quietUntil spaces out the reports of a dry run, and searches that found nothing to move.
	quietUntil moment
}

// takeHeat follows a poll.
func (c *Core) takeHeat(a *agent, figures usage.AgentFigures) {
	config := &c.config.Usage
	if a.heat == nil {
		a.heat = &heat{}
	}
	h := a.heat
	h.pressure, h.staleAt = config.Limits.Judge(figures), c.now.after(config.StaleAfter())
	if !config.Place && config.Shuffle == ShuffleOff {
		return
	}
	// A load average is slow to rise.
	cpus, _ := figures.Used.CPUs.Get()
	h.expected = draw{max(cpus, h.pressure.Load.Value), h.pressure.MemBytes.Value}
	for t := range a.tasks.after(0) {
		if t.job == nil || !t.State().Live() {
			continue
		}
		// A task's first samples are of its start, so it counts as at least what is predicted.
		used := c.usage.Used(t.ID)
		if cpus, measured := used.CPUs.Get(); !measured || t.Started == 0 || c.wall-t.Started < int64(config.Interval) {
			mem, _ := used.MemBytes.Get()
			predicted := c.predict(t.job)
			h.expected = h.expected.plus(draw{max(0, predicted.cpus-cpus), max(0, predicted.mem-mem)})
		}
	}
}

// forecast is what one task of a job is predicted to use.
type forecast struct {
	draw
	version *version
	until   moment
}

// predict goes by the job's own samples, and without any by what it reserves.
func (c *Core) predict(j *job) draw {
	f := &j.forecast
	if f.version == j.active && f.until > c.now {
		return f.draw
	}
	*f = forecast{drawOf(j.active.request.Scalars), j.active, c.now.after(c.config.Usage.Interval / 2)}
	figures, _ := c.usage.Job(j.name())
	if cpus, known := figures.CPUs.Predict(figures.BurstRating); known {
		f.cpus = cpus
	}
	if mem, known := figures.MemBytes.Predict(figures.BurstRating); known {
		f.mem = mem
	}
	return f.draw
}

func (c *Core) measured(a *agent) bool { return a.heat != nil && a.heat.staleAt > c.now }

func (c *Core) overloaded(a *agent) bool { return c.measured(a) && a.heat.pressure.Overloaded() }

// strain gives the larger part of its limits that an agent would reach with one more
// task. Where a figure is stale or missing it goes by reservations, so that an
// agent which the task fits on is comfortable.
func (c *Core) strain(a *agent, more draw, reserved offers.Quantities) float64 {
	var pressure usage.Pressure
	if c.measured(a) {
		pressure, more = a.heat.pressure, a.heat.expected.plus(more)
	}
	part := func(resource string, used float64, gauge usage.Gauge) float64 {
		if gauge.Limit > 0 {
			return used / gauge.Limit
		}
		taken := offers.Quantities(a.allocated).Get(resource) + reserved.Get(resource)
		return comfortable * min(1, float64(taken)/float64(max(1, a.usable.Get(resource))))
	}
	return max(part("cpus", more.cpus, pressure.Load), part("mem", more.mem, pressure.MemBytes))
}
