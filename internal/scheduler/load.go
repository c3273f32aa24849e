package scheduler

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
)

// load rebuilds the state from its records.
func (c *Core) load(stored *records.Changes) error {
	c.loading = true
	c.partitionNamed("")
	if err := c.loadQueues(stored.Queues); err != nil {
		return err
	}
	if stored.Framework != nil {
		c.framework = *stored.Framework
	}
	for _, r := range stored.Agents {
		a := c.agentWithID(r.ID)
		a.hostname, a.url, a.attributes = r.Hostname, r.URL, r.Attributes
		c.setAgent(a, agentActive, offers.FromProto(r.Total))
		a.stored = true
	}
	for _, r := range stored.Secrets {
		c.secrets.byKey[r.Key] = &r
	}
	for _, r := range stored.Volumes {
		c.admitVolume(r)
	}
	if err := c.loadJobs(stored); err != nil {
		return err
	}
	for _, r := range stored.Instances {
		j := c.jobs[r.Key.Job]
		if j == nil || j.service() != (r.Key.Run == 0) || r.Key.Run != 0 && j.runNumbered(r.Key.Run) == nil {
			return fmt.Errorf("instance %d belongs to run %d of job %q, which is not there", r.Key.Number, r.Key.Run, r.Key.Job)
		}
		in := j.addInstance(j.runNumbered(r.Key.Run), r.Key.Number)
		in.attempts, in.crashes, in.setbacks, in.failed, in.stored = r.Attempts, r.Crashes, r.Setbacks, r.Failed, true
		// The clock may have been set back since.
		in.notBefore = c.now.after(min(time.Duration(r.NotBefore-c.wall), in.delay()))
		if r.LastTask != "" {
			in.last = &mishap{r.LastTask, r.LastMessage}
		}
	}
	// Before the tasks, so that none is judged while only some of the drains are known.
	for _, r := range stored.Agents {
		if r.Drain != nil {
			c.loadDrain(c.agents.byID[r.ID], *r.Drain)
		}
	}
	var previous *task
	for _, r := range stored.Tasks {
		t, err := c.loadTask(r, previous)
		if err != nil {
			return err
		}
		previous = t
	}
	c.loadSamples(stored.Usage)
	for _, name := range c.jobNames {
		j := c.jobs[name]
		if j.record.Shuffle != nil && j.service() {
			c.loadMove(j)
		}
		// A task that settling gives up must first be charged for the time since the last commit.
		c.requeue(j)
	}
	c.loading = false
	for _, name := range c.jobNames {
		c.settleJob(c.jobs[name])
	}
	c.requeueTouched()
	return nil
}

func (c *Core) loadJobs(stored *records.Changes) error {
	for _, r := range stored.Jobs {
		j := c.addJob(r)
		for _, record := range r.Runs {
			j.runs = append(j.runs, &run{Run: record})
		}
		for _, record := range r.QueuedRuns {
			j.queued = append(j.queued, &run{Run: record})
		}
		j.record.Runs, j.record.QueuedRuns = nil, nil
	}
	for _, r := range stored.Versions {
		var spec jobs.Spec
		if err := json.Unmarshal(r.Spec, &spec); err != nil {
			return fmt.Errorf("version %d of job %q: %w", r.Key.Version, r.Key.Job, err)
		}
		j := c.jobs[r.Key.Job]
		if j == nil {
			return fmt.Errorf("version %d belongs to job %q, which is not there", r.Key.Version, r.Key.Job)
		}
		if spec.Instances == nil || spec.KillGrace == nil || spec.ReplaceAfter == nil || spec.Kind == jobs.Service && (spec.Rollout == nil || spec.LeaveDelay == nil) {
			return fmt.Errorf("version %d of job %q lacks its defaults", r.Key.Version, r.Key.Job)
		}
		spec.Queue = cmp.Or(spec.Queue, queues.Default)
		v, err := c.newVersion(spec, r.Key.Version)
		if err != nil {
			return err
		}
		v.created, v.fingerprint = r.Created, r.Fingerprint
		v.by, v.cause, v.rollout, v.message = r.By, r.Cause, r.Rollout, r.Message
		j.versions = append(j.versions, v)
	}
	for _, r := range stored.Jobs {
		j := c.jobs[r.Name]
		j.newest = j.version(r.Version)
		active := j.newest
		if run := j.current(); run != nil && run.underWay() {
			active = j.version(run.Version)
		}
		if j.newest == nil || active == nil {
			return fmt.Errorf("a version of job %q is missing", r.Name)
		}
		if err := checkQueue(c.tree, &active.spec); err != nil {
			return fmt.Errorf("job %q: %w", r.Name, err)
		}
		if i := slices.IndexFunc(r.Followed, func(parent records.Mark) bool { return c.jobs[parent.Job] == nil }); i >= 0 {
			return fmt.Errorf("job %q runs after job %q, which is not there", r.Name, r.Followed[i].Job)
		}
		c.activate(j, active)
		c.link(j)
		if err := c.loadSchedule(j); err != nil {
			return err
		}
	}
	return nil
}

func (c *Core) loadTask(r *records.Task, previous *task) (*task, error) {
	record, err := records.ReadTask(r)
	if err != nil {
		return nil, err
	}
	t := &task{Task: record, agent: c.agentWithID(r.AgentID), since: c.now - moment(max(0, c.wall-record.Last().Time))}
	// Tasks share what is equal, as they did when they were launched.
	if t.AgentID = t.agent.id; t.Hostname == t.agent.hostname {
		t.Hostname = t.agent.hostname
	}
	if previous != nil && previous.Resources.Contains(t.Resources) && t.Resources.Contains(previous.Resources) {
		t.Resources, t.size = previous.Resources, previous.size
	} else {
		t.size = t.Resources.Scalars()
	}
	if j := c.jobs[r.Job]; j != nil && r.Seq >= j.record.FirstSeq {
		t.job, t.Job = j, j.name()
		if !t.Released || t.Stop == "" {
			run := j.runNumbered(r.Run)
			if run == nil && !j.service() {
				return nil, fmt.Errorf("task %q belongs to run %d, which is not there", r.ID, r.Run)
			}
			if t.instance = j.instances.get(slot(r.Run, r.Instance)); t.instance == nil {
				t.instance = j.addInstance(run, r.Instance)
			}
		}
	}
	if t.job != nil && t.job.service() && t.Healthy() {
		t.since = c.now - moment(max(0, c.wall-t.HealthySince))
		t.proven = t.since.after(time.Duration(*t.job.active.spec.Rollout.MinHealthy)) <= c.now
	}
	if t.Stop != "" {
		// Load balancers could not ask while the server was down.
		c.letLeave(t)
	}
	c.admit(t)
	return t, nil
}
