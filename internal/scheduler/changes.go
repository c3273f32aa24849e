package scheduler

import (
	"encoding/json"
	"fmt"

	"github.com/tender/tender/internal/records"
)

// dirty is what has changed since the last Flush. Each entry is stored as it is
// by then, or removed if it is gone.
type dirty struct {
	framework, queues bool
	charges           []records.Charge
	jobs              []*job
	versions          []jobVersion
	instances         []*instance
	agents            []*agent
	tasks             []*task
	runs              []jobRun
	epilogues         []records.Epilogue
	secrets           []records.SecretKey
	volumes           []*volume
	events            []records.Event
}

type jobVersion struct {
	job     *job
	version *version
}

type jobRun struct {
	job *job
	run records.Run
}

func (c *Core) jobChanged(j *job) {
	if !j.dirty {
		j.dirty, c.dirty.jobs = true, append(c.dirty.jobs, j)
	}
}

func (c *Core) versionChanged(j *job, v *version) {
	if c.jobChanged(j); !v.dirty {
		v.dirty, c.dirty.versions = true, append(c.dirty.versions, jobVersion{j, v})
	}
}

func (c *Core) volumeChanged(vol *volume) {
	if !vol.dirty {
		vol.dirty, c.dirty.volumes = true, append(c.dirty.volumes, vol)
	}
}

// storeAgent gives an agent a record, which only those have that Tender has used.
func (c *Core) storeAgent(a *agent) {
	if !a.stored {
		a.stored = true
		c.agentChanged(a)
	}
}

func (c *Core) instanceChanged(in *instance) {
	if !in.dirty {
		in.dirty, c.dirty.instances = true, append(c.dirty.instances, in)
	}
}

func (c *Core) agentChanged(a *agent) {
	if a.stored && !a.dirty {
		a.dirty, c.dirty.agents = true, append(c.dirty.agents, a)
	}
}

func (c *Core) changes() *records.Changes {
	d := c.dirty
	c.dirty = dirty{}
	measured := c.usageChanges(&d)
	if measured == nil && !d.framework && len(d.jobs)+len(d.instances)+len(d.agents)+len(d.tasks)+len(d.epilogues)+len(d.volumes) == 0 {
		return nil
	}
	ch := &records.Changes{Epilogues: d.epilogues, Events: d.events, Charges: d.charges, Usage: measured, Tasks: make([]*records.Task, 0, len(d.tasks))}
	if d.framework {
		ch.Framework = new(c.framework)
	}
	if d.queues {
		ch.Queues = c.queuesRecord()
	}
	c.jobChanges(ch, &d)
	for _, key := range d.secrets {
		if secret := c.secrets.byKey[key]; secret != nil {
			ch.Secrets = append(ch.Secrets, *secret)
		} else {
			ch.RemovedSecrets = append(ch.RemovedSecrets, key)
		}
	}
	for _, vol := range d.volumes {
		if vol.dirty = false; c.volumes[vol.key()] == vol {
			ch.Volumes = append(ch.Volumes, vol.record)
		} else {
			ch.RemovedVolumes = append(ch.RemovedVolumes, vol.record.ID)
		}
	}
	for _, a := range d.agents {
		if a.dirty = false; c.agents.byID[a.id] == a {
			ch.Agents = append(ch.Agents, a.record())
		} else {
			ch.RemovedAgents = append(ch.RemovedAgents, a.id)
		}
	}
	for i, t := range d.tasks {
		if t.dirty = false; t.removed {
			ch.RemovedTasks = append(ch.RemovedTasks, t.Seq)
		}
		switch {
		case !t.removed:
			ch.Tasks = append(ch.Tasks, c.record(i, t))
		case t.job != nil && !t.job.removed:
			ch.EndedTasks = append(ch.EndedTasks, c.record(i, t))
		}
	}
	return ch
}

// recordsKept is how many records are reused from one Flush to the next.
const recordsKept = 2 * launchesPerFlush

// record gives the record of the nth task that has changed.
func (c *Core) record(n int, t *task) *records.Task {
	if n >= recordsKept {
		return records.TaskOf(&t.Task)
	}
	for len(c.records) <= n {
		c.records = append(c.records, &records.Task{})
	}
	c.records[n].Fill(&t.Task)
	return c.records[n]
}

func (c *Core) jobChanges(ch *records.Changes, d *dirty) {
	for _, j := range d.jobs {
		if j.dirty = false; j.removed {
			ch.RemovedJobs = append(ch.RemovedJobs, j.name())
			continue
		}
		ch.Jobs = append(ch.Jobs, j.copyRecord())
	}
	for _, entry := range d.versions {
		j, v := entry.job, entry.version
		switch v.dirty = false; {
		case j.removed:
		case v.dropped:
			ch.RemovedVersions = append(ch.RemovedVersions, records.VersionKey{Job: j.name(), Version: v.number})
		default:
			ch.Versions = append(ch.Versions, v.record())
		}
	}
	for _, in := range d.instances {
		switch in.dirty = false; {
		case in.job.removed:
		case !in.dropped:
			in.stored = true
			ch.Instances = append(ch.Instances, c.instanceRecord(in))
		case in.stored:
			ch.RemovedInstances = append(ch.RemovedInstances, in.key())
		}
	}
	for _, entry := range d.runs {
		if !entry.job.removed {
			ch.EndedRuns = append(ch.EndedRuns, entry.run)
		}
	}
}

func (j *job) copyRecord() records.Job {
	record := j.record
	record.Runs, record.QueuedRuns = runRecords(j.runs), runRecords(j.queued)
	return record
}

func (v *version) record() records.Version {
	spec, err := json.Marshal(v.spec)
	if err != nil {
		panic(fmt.Sprintf("the normalized spec of job %s has no JSON: %v", v.spec.Name, err))
	}
	return records.Version{
		Key: records.VersionKey{Job: v.spec.Name, Version: v.number}, Created: v.created, Spec: spec, Fingerprint: v.fingerprint,
		By: v.by, Cause: v.cause, Rollout: v.rollout, Message: v.message,
	}
}

func runRecords(runs []*run) (records []records.Run) {
	for _, r := range runs {
		records = append(records, r.Run)
	}
	return records
}

func (in *instance) key() records.InstanceKey {
	return records.InstanceKey{Job: in.job.name(), Run: in.runNumber(), Number: in.number}
}

func (c *Core) instanceRecord(in *instance) records.Instance {
	record := records.Instance{Key: in.key(), Attempts: in.attempts, Crashes: in.crashes, Setbacks: in.setbacks, Failed: in.failed}
	if in.notBefore > c.now {
		record.NotBefore = c.wall + int64(in.notBefore-c.now)
	}
	if in.last != nil {
		record.LastTask, record.LastMessage = in.last.taskID, in.last.message
	}
	return record
}

func (a *agent) record() records.Agent {
	record := records.Agent{ID: a.id, Hostname: a.hostname, URL: a.url, Attributes: a.attributes, Total: a.total.Proto("")}
	if a.drain != nil {
		record.Drain = new(a.drain.record)
	}
	return record
}
