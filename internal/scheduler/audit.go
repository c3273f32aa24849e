package scheduler

import (
	"fmt"
	"slices"

	"github.com/tender/tender/internal/usage"
)

// Audit compares what is kept only for readers with a recount, which looks at every task.
// The stories and the fault simulation call it.
func (c *Core) Audit() error {
	for _, name := range c.jobNames {
		if err := c.jobs[name].auditCensus(); err != nil {
			return fmt.Errorf("job %s: %w", name, err)
		}
	}
	for _, id := range c.agents.sortedIDs() {
		a := c.agents.byID[id]
		if figures, _ := c.usage.Newest(id); a.gauges != gaugesOf(figures, c.config.Usage.Limits) {
			return fmt.Errorf("agent %s shows %+v, and its last poll was %+v", id, a.gauges, figures)
		}
		if want := drawOf(a.total.Scalars()); a.size != want {
			return fmt.Errorf("agent %s shows %v in all, and has %v CPUs and %v MiB", id, a.size, want.cpus, want.mem/usage.MiB)
		}
		room := a.room(nil)
		for _, name := range c.jobNames {
			request := &c.jobs[name].active.request
			_, lacks := room.Match(*request)
			want := appendLacks(nil, lacks, request)
			if got, sure := a.lacksByTotals(request, nil); sure && !slices.Equal(got, want) {
				return fmt.Errorf("for job %s, agent %s lacks %+v by its totals, and %+v by its tasks", name, id, got, want)
			}
		}
	}
	return nil
}

func (j *job) auditCensus() error {
	type class struct {
		version uint64
		phase   phase
	}
	members, counted := map[class][]*task{}, 0
	for t := range j.tasks.after(0) {
		own := class{t.Version, t.presentPhase()}
		members[own] = append(members[own], t)
	}
	for _, own := range j.census.cohorts {
		before := counted
		for p, n := range own.tasks {
			found, want := slices.Collect(j.find(own.version, 0, phase(p))), members[class{own.version, phase(p)}]
			if counted += n; n != len(want) || !slices.Equal(found, want) {
				return fmt.Errorf("version %d has %d tasks in phase %d, and its census counts %d and finds %d", own.version, len(want), p, n, len(found))
			}
		}
		if counted == before {
			return fmt.Errorf("version %d has no task, and is in the census", own.version)
		}
	}
	if counted != j.tasks.len() {
		return fmt.Errorf("it has %d tasks, and its census counts %d", j.tasks.len(), counted)
	}
	return nil
}
