package faults

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
)

// disk is the live state of a store, in memory.
type disk struct {
	framework *records.Framework
	queues    *records.Queues
	jobs      map[string]records.Job
	versions  map[records.VersionKey]records.Version
	instances map[records.InstanceKey]records.Instance
	agents    map[string]records.Agent
	tasks     map[uint64]*records.Task
	volumes   map[string]records.Volume
	secrets   map[records.SecretKey]records.Secret
	// bills has the sums of all charges.
	bills map[account]seconds

	// started has the jobs with a run that was running before the last commit.
	started map[string]bool
	// added and changed have the new versions and the tasks of the last commit.
	added   map[records.VersionKey]bool
	changed map[uint64]bool
	// specs and sizes save reading versions and the resources of tasks again.
	sizes   map[uint64]offers.Quantities
	specs   map[string]jobs.Spec
	actives map[string]*jobs.Spec
}

func newDisk() *disk {
	return &disk{
		jobs: map[string]records.Job{}, versions: map[records.VersionKey]records.Version{},
		instances: map[records.InstanceKey]records.Instance{}, agents: map[string]records.Agent{}, tasks: map[uint64]*records.Task{},
		volumes: map[string]records.Volume{}, secrets: map[records.SecretKey]records.Secret{},
		bills: map[account]seconds{}, started: map[string]bool{}, actives: map[string]*jobs.Spec{},
		added: map[records.VersionKey]bool{}, changed: map[uint64]bool{}, specs: map[string]jobs.Spec{}, sizes: map[uint64]offers.Quantities{},
	}
}

// decode gives changes that have only what would reach a real disk.
func decode(data []byte) *records.Changes {
	var copied records.Changes
	if err := copied.Unmarshal(data); err != nil {
		panic(err)
	}
	return &copied
}

func (d *disk) apply(ch *records.Changes) {
	clear(d.started)
	for name, j := range d.jobs {
		d.started[name] = running(j)
	}
	for _, j := range ch.Jobs {
		delete(d.actives, j.Name)
	}
	addCharges(d.bills, ch.Charges)
	for _, name := range ch.RemovedJobs {
		delete(d.jobs, name)
		maps.DeleteFunc(d.versions, func(key records.VersionKey, _ records.Version) bool { return key.Job == name })
		maps.DeleteFunc(d.instances, func(key records.InstanceKey, _ records.Instance) bool { return key.Job == name })
	}
	clear(d.added)
	clear(d.changed)
	for _, v := range ch.Versions {
		d.added[v.Key] = d.versions[v.Key].Spec == nil
	}
	for _, t := range ch.Tasks {
		if d.changed[t.Seq] = true; d.tasks[t.Seq] == nil {
			d.sizes[t.Seq] = offers.FromProto(t.Resources).Scalars()
		}
	}
	update(d.volumes, ch.RemovedVolumes, ch.Volumes, func(r records.Volume) string { return r.ID })
	update(d.secrets, ch.RemovedSecrets, ch.Secrets, func(r records.Secret) records.SecretKey { return r.Key })
	update(d.jobs, nil, ch.Jobs, func(r records.Job) string { return r.Name })
	update(d.versions, ch.RemovedVersions, ch.Versions, func(r records.Version) records.VersionKey { return r.Key })
	update(d.instances, ch.RemovedInstances, ch.Instances, func(r records.Instance) records.InstanceKey { return r.Key })
	update(d.agents, ch.RemovedAgents, ch.Agents, func(r records.Agent) string { return r.ID })
	update(d.tasks, ch.RemovedTasks, ch.Tasks, func(r *records.Task) uint64 { return r.Seq })
	d.framework, d.queues = cmp.Or(ch.Framework, d.framework), cmp.Or(ch.Queues, d.queues)
}

func update[K comparable, R any](records map[K]R, removed []K, put []R, keyOf func(R) K) {
	for _, key := range removed {
		delete(records, key)
	}
	for _, record := range put {
		records[keyOf(record)] = record
	}
}

func (d *disk) load() *records.Changes {
	return &records.Changes{
		Framework: d.framework,
		Queues:    d.queues,
		Jobs:      slices.SortedFunc(maps.Values(d.jobs), func(a, b records.Job) int { return cmp.Compare(a.Name, b.Name) }),
		Versions: slices.SortedFunc(maps.Values(d.versions), func(a, b records.Version) int {
			return cmp.Or(cmp.Compare(a.Key.Job, b.Key.Job), cmp.Compare(a.Key.Version, b.Key.Version))
		}),
		Instances: slices.SortedFunc(maps.Values(d.instances), func(a, b records.Instance) int {
			return cmp.Or(cmp.Compare(a.Key.Job, b.Key.Job), cmp.Compare(a.Key.Run, b.Key.Run), cmp.Compare(a.Key.Number, b.Key.Number))
		}),
		Volumes: slices.SortedFunc(maps.Values(d.volumes), func(a, b records.Volume) int { return cmp.Compare(a.ID, b.ID) }),
		Secrets: slices.SortedFunc(maps.Values(d.secrets), func(a, b records.Secret) int { return cmp.Compare(a.Key.Name, b.Key.Name) }),
		Agents:  slices.SortedFunc(maps.Values(d.agents), func(a, b records.Agent) int { return cmp.Compare(a.ID, b.ID) }),
		Tasks:   slices.SortedFunc(maps.Values(d.tasks), func(a, b *records.Task) int { return cmp.Compare(a.Seq, b.Seq) }),
	}
}

func (d *disk) task(id string) *records.Task {
	for _, t := range d.tasks {
		if t.ID == id {
			return t
		}
	}
	return nil
}

// tasksOf gives the tasks of a job's present life, oldest first.
func (d *disk) tasksOf(job string) (list []*records.Task) {
	record, found := d.jobs[job]
	for _, t := range d.tasks {
		if found && t.Job == job && t.Seq >= record.FirstSeq {
			list = append(list, t)
		}
	}
	slices.SortFunc(list, func(a, b *records.Task) int { return cmp.Compare(a.Seq, b.Seq) })
	return list
}

func (d *disk) version(job string, number uint64) records.Version {
	return d.versions[records.VersionKey{Job: job, Version: number}]
}

func (d *disk) spec(job string, number uint64) jobs.Spec {
	data := d.version(job, number).Spec
	spec, found := d.specs[string(data)]
	if !found {
		if err := json.Unmarshal(data, &spec); err != nil {
			panic(err)
		}
		d.specs[string(data)] = spec
	}
	return spec
}

func (d *disk) newest(job string) jobs.Spec { return d.spec(job, d.jobs[job].Version) }

// active gives the spec that names a job's queue: that of the run under way, or else the newest.
func (d *disk) active(job string) *jobs.Spec {
	if d.actives[job] == nil {
		number := d.jobs[job].Version
		if i := slices.IndexFunc(d.jobs[job].Runs, open); i >= 0 {
			number = d.jobs[job].Runs[i].Version
		}
		d.actives[job] = new(d.spec(job, number))
	}
	return d.actives[job]
}

// owns reports whether a task belongs to the present life of a job.
func (d *disk) owns(t *records.Task) bool {
	record, found := d.jobs[t.Job]
	return found && t.Seq >= record.FirstSeq
}

// hasMoved reports whether a job has had several queues or owners, or is gone.
func (d *disk) hasMoved(job string) bool {
	_, found := d.jobs[job]
	for key := range d.versions {
		if key.Job != job {
			continue
		}
		if spec, active := d.spec(job, key.Version), d.active(job); spec.Queue != active.Queue || spec.Owner != active.Owner {
			return true
		}
	}
	return !found
}

func (d *disk) volumeOf(job string, instance uint32) (records.Volume, bool) {
	for _, v := range d.volumes {
		if v.Job == job && v.Instance == instance {
			return v, true
		}
	}
	return records.Volume{}, false
}

// running reports whether a run of a job has had a task, and has not ended.
func running(j records.Job) bool {
	return slices.ContainsFunc(j.Runs, func(run records.Run) bool { return run.State == "running" })
}
