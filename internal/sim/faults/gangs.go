package faults

import (
	"slices"
	"strings"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/tasks"
)

// checkGangLaunch checks the tasks that one commit has for a run of a gang.
func (r *run) checkGangLaunch(p *pass, launched []*records.Task) {
	if len(launched) != int(p.Instances) {
		r.failed("gangs", "task %s is stored with %d of the %d tasks of its gang", launched[0].ID, len(launched), p.Instances)
	}
	if launched[0].Attempt > 1 {
		r.saw("a gang starts again")
	}
}

// checkGangWhole checks that no task of a gang is left to run once an instance is without one.
func (r *run) checkGangWhole(p *pass) {
	if p.archived || !r.disk.spec(p.Job, p.Version).Gang {
		return
	}
	filled, running := len(p.succeeded), ""
	for _, t := range r.disk.tasksOf(p.Job) {
		if t.Run == p.Number && !t.Released {
			if filled++; t.Stop == "" {
				running = t.ID
			}
		}
	}
	if running != "" && filled < int(p.Instances) {
		r.failed("gangs", "task %s goes on, though only %d of the %d instances of its gang have a task or have succeeded", running, filled, p.Instances)
	}
}

// checkGangHosts checks what a task is told of the others.
func (r *run) checkGangHosts(t *records.Task, told string) {
	hosts := make([]string, *r.disk.spec(t.Job, t.Version).Instances)
	for _, mate := range r.disk.tasksOf(t.Job) {
		if mate.Run == t.Run && mate.Attempt == t.Attempt {
			hosts[mate.Instance] = mate.Hostname
		}
	}
	if want := strings.Join(hosts, ","); told != want {
		r.failed("gangs", "task %s is told of %s, and its gang is on %s", t.ID, told, want)
	}
}

// checkGangHolds checks that agents are held for all of a gang or none, and for one gang of a partition.
func (r *run) checkGangHolds() {
	holders, waiting := map[string]string{}, 0
	for _, name := range batchJobs {
		if _, found := r.disk.jobs[name]; !found || !r.disk.active(name).Gang {
			delete(r.heldInPart, name)
			continue
		}
		spec := r.disk.active(name)
		shares, _ := r.world.Core().JobShares(name)
		if shares.PendingTasks > 0 {
			waiting++
		}
		// When one of its agents is lost to it, the others are let go in the next turn.
		since, found := r.heldInPart[name]
		switch held := shares.ReservedTasks; {
		case held == 0 || held == *spec.Instances || !r.world.Core().Status().Subscribed:
			delete(r.heldInPart, name)
		case !found:
			r.heldInPart[name] = r.world.Now()
		case r.world.Now() > since:
			r.failed("gangs", "agents are held for %d of the %d tasks of job %s", held, *spec.Instances, name)
		}
		if shares.ReservedTasks == 0 {
			continue
		}
		if other := holders[spec.Partition]; other != "" {
			r.failed("gangs", "agents are held for both %s and %s", other, name)
		}
		holders[spec.Partition] = name
	}
	if len(holders) > 0 && waiting > 1 {
		r.saw("agents are held for one of two gangs that wait")
	}
}

// seats finds room for n more tasks beside those placed, on agents from first on. free has what each has.
func (r *run) seats(spec jobs.Spec, request offers.Request, placed []tasks.Task, free []offers.Resources, first, n int) ([]string, bool) {
	if n == 0 {
		return nil, true
	}
	var allowed, unused []int
	for agent := range r.agents {
		if _, lacks := free[agent].Match(request); lacks == nil && r.constraintsAllow(spec, placed, agent) {
			allowed = append(allowed, agent)
			if r.constraintsAllow(jobs.Spec{Constraints: []jobs.Constraint{{Attribute: "rack", Op: jobs.Unique}}}, placed, agent) {
				unused = append(unused, agent)
			}
		}
	}
	// Under group_by the order matters, and a rack that has room is not left out to keep the others even.
	if len(spec.Constraints) > 0 && spec.Constraints[0].Op == jobs.GroupBy {
		if first = 0; unused != nil {
			allowed = unused
		}
	}
	for _, agent := range allowed {
		if agent < first {
			continue
		}
		match, _ := free[agent].Match(request)
		left, host := slices.Clone(free), r.agents[agent].Hostname
		left[agent] = left[agent].Sub(match.Resources())
		if rest, found := r.seats(spec, request, append(slices.Clip(placed), tasks.Task{Hostname: host}), left, agent, n-1); found {
			return append(rest, host), true
		}
	}
	return nil, false
}

// together gives how many of a job's tasks start at once.
func together(spec jobs.Spec) int {
	if spec.Gang {
		return *spec.Instances
	}
	return 1
}
