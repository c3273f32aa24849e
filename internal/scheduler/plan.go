package scheduler

import (
	"slices"
	"strconv"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// Plan is what an apply would do if every task started, was healthy and kept running.
type Plan struct {
	Jobs []JobPlan
	// Partial is whether planning gave up before the end, as there are too many steps, tasks or jobs.
	Partial bool
}

// JobPlan is what would become of one job.
type JobPlan struct {
	Name, Outcome string
	Version       uint64
	Changes       []jobs.Change
	// Start and Stop count tasks. Placements has the first that would start.
	Start, Stop int
	Placements  []Placement
	// Unplaced counts the instances that would be left waiting. Why says what for.
	Unplaced int
	Why      Why
	// Upcoming has the next due times of its schedule.
	Upcoming []time.Time
}

// Placement is where a task would go.
type Placement struct {
	Instance          uint32
	AgentID, Hostname string
	Ports             []tasks.Port
}

const (
	placementsShown = 1000
	// planEffort bounds the work of one plan. To look at a task is 1.
	planEffort                            = 5_000_000
	turnEffort, offerEffort, launchEffort = 10, 10, 25
)

// Draft is a copy of the live state, to plan on without holding up the scheduler.
type Draft struct {
	config Config
	now    time.Time
	stored records.Changes
	agents []agent // for what is not stored of them
	listed bool
}

// Draft copies the live state.
func (c *Core) Draft(now time.Time) *Draft {
	d := &Draft{config: c.config, now: now, listed: c.agents.listed}
	d.stored = records.Changes{Framework: new(c.framework), Queues: c.queuesRecord(), Secrets: c.Secrets(), Volumes: c.Volumes("")}
	for _, name := range c.jobNames {
		j := c.jobs[name]
		d.stored.Jobs = append(d.stored.Jobs, j.copyRecord())
		for _, v := range j.versions {
			d.stored.Versions = append(d.stored.Versions, v.record())
		}
		for _, in := range j.instances.sorted() {
			if in.stored {
				d.stored.Instances = append(d.stored.Instances, c.instanceRecord(in))
			}
		}
	}
	for _, id := range c.agents.sortedIDs() {
		a := c.agents.byID[id]
		copied := agent{id: id, state: a.state, others: a.others}
		if c.measured(a) {
			copied.heat = &heat{pressure: a.heat.pressure, expected: a.heat.expected, staleAt: never}
		}
		d.stored.Agents, d.agents = append(d.stored.Agents, a.record()), append(d.agents, copied)
	}
	for t := range c.taskList.after(0) {
		d.stored.Tasks = append(d.stored.Tasks, records.TaskOf(&t.Task))
	}
	return d
}

// Plan applies normalized specs to the copy, and runs the scheduler on it against
// a master that offers all the room that is known, and where nothing fails.
func (d *Draft) Plan(specs []jobs.Spec, by string) (Plan, error) {
	const forEver = 100 * 365 * 24 * time.Hour
	config := d.config
	config.LaunchTimeout, config.ReconcileInterval = forEver, forEver
	c, err := New(config, &d.stored, d.now)
	if err != nil {
		return Plan{}, err
	}
	c.drafting, c.subscribed, c.problem, c.agents.listed = true, true, "", d.listed
	c.reconciler.askAt, c.reconciler.nextRound = never, never
	for i := range d.agents {
		a := c.agents.byID[d.agents[i].id]
		a.others, a.heat = d.agents[i].others, d.agents[i].heat
		c.setAgent(a, d.agents[i].state, a.total)
		c.enrol(a)
	}
	r := &rehearsal{core: c, now: d.now, plans: map[string]*JobPlan{}, offered: map[*role]bool{}, rooms: map[*agent]offers.Resources{}}
	plan := Plan{Jobs: make([]JobPlan, len(specs))}
	for i, spec := range specs {
		r.plans[spec.Name] = &plan.Jobs[i]
		if j := c.jobs[spec.Name]; j != nil {
			plan.Jobs[i].Changes = jobs.Diff(j.newest.spec, spec)
		}
	}
	var stopping []*task
	for t := range c.taskList.after(0) {
		if t.Stop != "" && t.State().Live() {
			stopping = append(stopping, t)
		}
	}
	// The apply meets the tasks as they are. Only then does all go well.
	applied, err := c.Apply(specs, by, d.now)
	if err != nil {
		return Plan{}, err
	}
	for _, t := range stopping {
		r.report(t, protos.TASK_KILLED)
	}
	for t := range c.taskList.after(0) {
		if t.State().Live() {
			r.report(t, protos.TASK_RUNNING)
		}
	}
	for _, a := range applied {
		r.unfinished = append(r.unfinished, c.jobs[a.Name])
	}
	plan.Partial = !r.play()
	explaining := 0
	for i, a := range applied {
		p, j := &plan.Jobs[i], c.jobs[a.Name]
		p.Name, p.Outcome, p.Version, p.Upcoming = a.Name, a.Outcome, a.Version, j.upcoming()
		if plan.Partial {
			continue
		}
		// To explain an instance without a place takes a look at every agent and task.
		if p.Unplaced = j.wanted(); p.Unplaced > 0 {
			explaining += offerEffort*len(d.agents) + c.taskList.len()
		}
		if explaining < planEffort {
			p.Why = c.why(j, c.now)
		}
	}
	plan.Partial = plan.Partial || explaining >= planEffort
	return plan, nil
}

// rehearsal plays the master for a draft.
type rehearsal struct {
	core  *Core
	now   time.Time
	plans map[string]*JobPlan
	// unfinished has the planned jobs that may have more to do.
	unfinished []*job
	// rooms has those of the agents where no task has started or stopped since.
	rooms map[*agent]offers.Resources
	// offered has the roles that have seen the room as it is.
	offered        map[*role]bool
	offers, effort int
	// busy is when a task last started or stopped.
	busy time.Time
}

// finished reports whether the planned jobs have all that they want, whatever others still do.
func (r *rehearsal) finished() bool {
	for ; len(r.unfinished) > 0; r.unfinished = r.unfinished[1:] {
		j := r.unfinished[0]
		if j.wanted() > 0 || j.states.live() > j.serving || j.service() && (j.outdated > 0 || j.rollout.done < j.serving) {
			return false
		}
	}
	return true
}

// play gives false if it runs out of effort.
func (r *rehearsal) play() bool {
	// After this long without a start or a stop, no timer will bring one.
	quiet := 2 * roomPatience
	for _, j := range r.core.jobs {
		if spec := &j.active.spec; j.service() && (r.plans[spec.Name] != nil || j.outdated > 0) {
			quiet = max(quiet, 2*roomPatience+time.Duration(*spec.Rollout.MinHealthy)+time.Duration(*spec.LeaveDelay))
		}
	}
	for r.busy = r.now; r.effort < planEffort; r.effort += turnEffort {
		out := r.core.Flush(r.now)
		for _, call := range out.Calls {
			r.answer(call)
		}
		switch {
		case len(out.Calls) == 0 && r.core.pool.Len() == 0 && r.finished():
			return true
		case len(out.Calls) > 0 || r.offer():
		case out.Wake.IsZero() || out.Wake.Sub(r.busy) > quiet:
			return true
		default:
			r.now = out.Wake
		}
	}
	return false
}

// offer gives all room to one role that waits and has not seen it, if there is one.
func (r *rehearsal) offer() bool {
	c := r.core
	i := slices.IndexFunc(c.roles, func(role *role) bool { return role.waiting > 0 && !r.offered[role] })
	if i < 0 || c.pool.Len() > 0 {
		return false
	}
	role := c.roles[i]
	r.offered[role] = true
	for _, a := range c.agents.byNumber {
		if a == nil || a.state != agentActive {
			continue
		}
		r.offers++
		r.effort += offerEffort
		c.pooled(a, &protos.Offer{
			ID: protos.OfferID{Value: strconv.Itoa(r.offers)}, AgentID: protos.AgentID{Value: a.id}, Hostname: a.hostname, Attributes: a.attributes,
			Resources: r.room(a).For(role.name).Proto(role.name), AllocationInfo: &protos.Resource_AllocationInfo{Role: &role.name},
		})
	}
	return true
}

func (r *rehearsal) room(a *agent) offers.Resources {
	room, known := r.rooms[a]
	if !known {
		room = a.room(nil)
		r.rooms[a], r.effort = room, r.effort+a.tasks.len()
	}
	return room
}

func (r *rehearsal) answer(call Call) {
	c := r.core
	c.Answered(call.ID, true, r.now)
	for _, name := range call.Call.Revive.GetRoles() {
		delete(r.offered, c.roleNamed(name))
	}
	if t := c.task(call.Call.Kill.GetTaskID().Value); t != nil {
		if p := r.plans[t.Job]; p != nil {
			p.Stop++
		}
		r.report(t, protos.TASK_KILLED)
	}
	for _, operation := range call.Call.Accept.GetOperations() {
		for _, info := range operation.Launch.GetTaskInfos() {
			t := c.task(info.TaskID.Value)
			r.effort += launchEffort
			if p := r.plans[t.Job]; p != nil {
				if p.Start++; p.Start <= placementsShown {
					p.Placements = append(p.Placements, Placement{t.Instance, t.AgentID, t.Hostname, t.Ports})
				}
			}
			r.report(t, protos.TASK_RUNNING)
		}
	}
}

func (r *rehearsal) report(t *task, state protos.TaskState) {
	r.busy = r.now
	clear(r.offered)
	delete(r.rooms, t.agent)
	r.core.update(&protos.TaskStatus{TaskID: protos.TaskID{Value: t.ID}, State: state, Healthy: new(true)})
}
