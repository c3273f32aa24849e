package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/usage"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// Status is the scheduler's standing with the master.
type Status struct {
	FrameworkID string
	// Reconciled is whether Mesos has spoken of every task on this subscription.
	Subscribed, Reconciled bool
	// Problem is why there is no subscription.
	Problem      string
	HeldOffers   int
	UnknownTasks []UnknownTask
}

// UnknownTask runs under this framework's ID, but was not launched from this store.
type UnknownTask struct {
	ID, AgentID string
	State       tasks.State
}

// Status gives the scheduler's standing with the master.
func (c *Core) Status() Status {
	s := Status{
		FrameworkID: c.framework.ID, Subscribed: c.subscribed, Reconciled: c.subscribed && c.reconciler.unconfirmed == 0,
		Problem: c.problem, HeldOffers: c.pool.Len(),
	}
	for _, id := range slices.Sorted(maps.Keys(c.unknown)) {
		s.UnknownTasks = append(s.UnknownTasks, UnknownTask{id, c.unknown[id].agentID, c.unknown[id].state})
	}
	return s
}

// JobCounts are a job's running totals.
type JobCounts struct {
	// Pending counts the instances that need a task.
	Pending int
	// These count tasks.
	Starting, Running, Healthy, Outdated int
	// These count the instances of the run that JobView gives as Run.
	Succeeded, Failed int
}

func (j *job) counts() JobCounts {
	counts := JobCounts{Pending: j.vacant(), Starting: j.starting(), Running: j.states[tasks.Running] + j.states[tasks.Cleaning], Healthy: j.serving, Outdated: j.outdated}
	if r := j.current(); r != nil {
		counts.Succeeded, counts.Failed = int(r.Succeeded), int(r.Failed)
	}
	return counts
}

// JobView is a job as users see it. Its Spec must not be changed.
type JobView struct {
	Name             string
	Version          uint64
	Spec             jobs.Spec
	State            string
	Created, Updated time.Time
	JobCounts
	// Run is the newest under way, or else the last to have begun, and NextRun the first that is
	// queued. Runs has all that are not in the store's history yet, oldest first.
	Run, NextRun *records.Run
	Runs         []records.Run
	// RunTasks counts the tasks of each run that is under way and has any.
	RunTasks map[uint64]int
	// Upcoming has the next due times, in a list only the first, and Children the jobs that run after this one.
	Upcoming []time.Time
	Children []string
	Paused   bool
	// Rollout is that of a service's newest version.
	Rollout *RolloutView
}

// Job gives one job.
func (c *Core) Job(name string) (JobView, bool) {
	j := c.jobs[name]
	if j == nil {
		return JobView{}, false
	}
	view := c.jobView(j)
	view.Upcoming = j.upcoming()
	return view, true
}

func (c *Core) jobView(j *job) JobView {
	view := JobView{
		Name: j.name(), Version: j.newest.number, Spec: j.newest.spec, State: j.state(),
		Created: time.Unix(0, j.record.Created), Updated: time.Unix(0, j.newest.created),
		Paused: j.record.Paused, Rollout: j.rolloutView(), JobCounts: j.counts(),
		Runs: runRecords(slices.Concat(j.runs, j.queued)), Children: slices.Clone(c.children[j.name()]),
	}
	if r := j.current(); r != nil {
		view.Run = new(r.Run)
	}
	for _, r := range j.runs {
		if r.underWay() && r.present > 0 {
			if view.RunTasks == nil {
				view.RunTasks = map[uint64]int{}
			}
			view.RunTasks[r.Number] = r.present
		}
	}
	if len(j.queued) > 0 {
		view.NextRun = new(j.queued[0].Run)
	}
	return view
}

func (j *job) starting() int {
	return j.states[tasks.Launched] + j.states[tasks.Staging] + j.states[tasks.Starting]
}

func (j *job) state() string {
	switch {
	case j.record.Deleting:
		return "deleting"
	case j.record.Paused:
		return "paused"
	case j.runStarted():
		return runRunning
	case len(j.queued) > 0:
		return runWaiting
	case len(j.runs) > 0:
		return j.current().State
	case !j.service():
		return "idle"
	case j.active.rollout == rolloutRunning:
		return "deploying"
	case j.active.rollout == rolloutFailed || j.rollout.proven < int(j.size()):
		return "degraded"
	}
	return "healthy"
}

// page gives up to limit of the sorted keys that follow after.
func page(keys []string, after string, limit int) []string {
	first, found := slices.BinarySearch(keys, after)
	if found {
		first++
	}
	return keys[first:][:min(limit, len(keys)-first)]
}

// Jobs gives jobs in order of name.
func (c *Core) Jobs(after string, limit int) []JobView {
	var views []JobView
	for _, name := range page(c.jobNames, after, limit) {
		j := c.jobs[name]
		view := c.jobView(j)
		if j.dueAt != 0 {
			view.Upcoming = []time.Time{j.schedule.Next(time.Unix(0, j.record.ScheduledUntil))}
		}
		views = append(views, view)
	}
	return views
}

// BatchView is what monitoring needs of a batch job.
type BatchView struct {
	Name string
	// Recurs is whether it has a schedule or parents.
	Recurs, Paused bool
	// LastResult is the state of the last run to have ended, not counting due times that did not run, or "".
	LastResult string
	// These are Unix nanoseconds, or 0. OpenSince is when the oldest open run was made.
	SucceededAt, DueAt, OpenSince int64
}

// BatchJobs looks at limit jobs in order of name, and gives the batch jobs and the last name seen.
func (c *Core) BatchJobs(after string, limit int) (views []BatchView, last string) {
	for _, last = range page(c.jobNames, after, limit) {
		j := c.jobs[last]
		if j.service() || j.record.Deleting {
			continue
		}
		view := BatchView{
			Name: last, Recurs: j.schedule != nil || len(j.record.Followed) > 0, Paused: j.record.Paused,
			LastResult: j.record.LastResult, SucceededAt: j.record.SucceededAt, DueAt: j.dueAt,
		}
		if open := j.open(); len(open) > 0 {
			view.OpenSince = open[0].Created
		}
		views = append(views, view)
	}
	return views, last
}

// Task gives a task that has not ended.
func (c *Core) Task(id string) (tasks.Task, bool) {
	if t := c.task(id); t != nil && !t.stray() {
		return t.Task, true
	}
	return tasks.Task{}, false
}

// Tasks gives tasks that have not ended, oldest first: those of one job, or with "" all.
func (c *Core) Tasks(jobName string, afterSeq uint64, limit int, liveOnly bool) []tasks.Task {
	list := &c.taskList
	if jobName != "" {
		list = &cmp.Or(c.jobs[jobName], &job{}).tasks
	}
	var found []tasks.Task
	for t := range list.after(afterSeq) {
		if len(found) == limit {
			break
		}
		if !t.stray() && (!liveOnly || t.State().Live()) {
			found = append(found, t.Task)
		}
	}
	return found
}

// AgentView is an agent as users see it. Its Attributes must not be changed.
type AgentView struct {
	ID, Hostname, URL string
	Attributes        []protos.Attribute
	// State is active, inactive or unreachable. Whether it is drained is apart from that.
	State string
	Total offers.Resources
	// Allocated and Tasks are those of Tender's live tasks.
	Allocated offers.Quantities
	Tasks     int
	// Drain is nil unless the agent is being drained, or has been.
	Drain *DrainView
}

// Agent gives one agent.
func (c *Core) Agent(id string) (AgentView, bool) {
	a := c.agents.byID[id]
	if a == nil {
		return AgentView{}, false
	}
	return AgentView{
		ID: a.id, Hostname: a.hostname, URL: a.url, Attributes: a.attributes, State: a.state,
		Total: a.total, Allocated: a.allocated.quantities(), Tasks: a.live, Drain: c.drainView(a),
	}, true
}

// Agents gives agents in order of ID.
func (c *Core) Agents(after string, limit int) []AgentView {
	var views []AgentView
	for _, id := range page(c.agents.sortedIDs(), after, limit) {
		view, _ := c.Agent(id)
		views = append(views, view)
	}
	return views
}

// Totals are the figures of the whole scheduler. The counters start at 0 with the core.
type Totals struct {
	Jobs, Agents, Pending int
	// Tasks counts those that have not ended.
	Tasks map[tasks.State]int
	// Capacity is that of the active agents, and Allocated that of live tasks.
	Capacity, Allocated                                      offers.Quantities
	Launched, Kills, OffersReceived, OffersDeclined, Updates uint64
}

// Totals gives the figures of the whole scheduler.
func (c *Core) Totals() Totals {
	t := &c.totals
	totals := Totals{
		Jobs: len(c.jobs), Agents: len(c.agents.byID), Pending: t.pending, Tasks: map[tasks.State]int{},
		Capacity: t.capacity.quantities(), Allocated: t.allocated.quantities(),
		Launched: t.launched, Kills: t.kills, OffersReceived: t.offersReceived, OffersDeclined: t.offersDeclined, Updates: t.updates,
	}
	for _, state := range tasks.States() {
		if !state.Ended() {
			totals.Tasks[state] = t.states[state]
		}
	}
	return totals
}

// Usage gives the samples, to be read only.
func (c *Core) Usage() *usage.Tracker { return c.usage }
