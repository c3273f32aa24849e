package faults

import (
	"fmt"
	"math"
	"slices"

	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/tasks"
)

const all = math.MaxInt

// checkTotals compares the core's running totals with a recount from the stored
// tasks and, now and then, the whole core with one that is started from the store.
func (r *run) checkTotals() {
	core := r.world.Core()
	states, healthy := map[tasks.State]int{}, map[string]int{}
	allocated, onAgent := offers.Quantities{}, map[string]offers.Quantities{}
	for _, t := range r.disk.tasks {
		if t.Job == "" {
			continue
		}
		states[stateOf(t)]++
		if stateOf(t).Live() {
			size := r.disk.sizes[t.Seq]
			allocated, onAgent[t.AgentID] = allocated.Add(size), onAgent[t.AgentID].Add(size)
		}
		if serving(t) {
			healthy[t.Job]++
		}
	}
	totals, pending, capacity := core.Totals(), 0, offers.Quantities{}
	for state, n := range totals.Tasks {
		if n != states[state] {
			r.violated(12, "%d tasks are counted as %s, and %d stored", n, state, states[state])
		}
	}
	for _, job := range core.Jobs("", all) {
		if r.disk.active(job.Name).Parallelism > 0 {
			job.Pending = min(job.Pending, r.vacancies(job.Name))
		}
		if pending += job.Pending; job.Healthy != healthy[job.Name] {
			r.violated(12, "job %s counts %d healthy tasks, and %d are stored", job.Name, job.Healthy, healthy[job.Name])
		}
	}
	for _, a := range core.Agents("", all) {
		if !slices.Equal(a.Allocated, onAgent[a.ID]) {
			r.violated(12, "agent %s counts %v, and %v is stored", a.ID, a.Allocated, onAgent[a.ID])
		}
		if a.State == "active" {
			capacity = capacity.Add(a.Total.Scalars())
		}
	}
	if !slices.Equal(totals.Allocated, allocated) || !slices.Equal(totals.Capacity, capacity) || totals.Pending != pending && r.Sabotage != IgnoreParallelism {
		r.violated(12, "the totals are %+v, and a recount gives %v of %v, %d pending", totals, allocated, capacity, pending)
	}
	// A ledger that has gone wrong stays so, and looking at all of them is dear.
	if r.shared && r.random.IntN(8) == 0 {
		r.checkLedgers()
	}
	lot := r.random.IntN(32)
	if lot%8 == 0 {
		if err := core.Audit(); err != nil {
			r.violated(12, "%w", err)
		}
	}
	if lot == 0 && r.Sabotage == None {
		r.checkTwin(core)
	}
}

func (r *run) checkTwin(core *scheduler.Core) {
	twin, err := scheduler.New(scheduler.Config{Roles: r.roles, Epoch: "twin", Usage: r.heat.config}, r.disk.load(), r.world.Time())
	if err != nil {
		r.violated(1, "the store would not load: %w", err)
		return
	}
	// How long a task has been healthy is not judged on old news, nor known across a clock that was set back.
	timed := core.Status().Reconciled && !r.setBack
	describe := func(core *scheduler.Core) (lines []string) {
		for _, j := range core.Jobs("", all) {
			if !timed && j.State == "degraded" && j.Rollout.State != "failed" {
				j.State = "healthy"
			}
			lines = append(lines, fmt.Sprint(j.Name, " ", j.State, j.Version, j.Pending, j.Starting, j.Running, j.Healthy, j.Outdated, j.Runs, j.Upcoming, j.Children))
		}
		return lines
	}
	if got, want := describe(twin), describe(core); !slices.Equal(got, want) {
		r.violated(1, "a restart would give\n%q, not\n%q", got, want)
	}
}
