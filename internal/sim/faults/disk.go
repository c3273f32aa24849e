package faults

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tender/tender/protos"
)

// disk is the live state of a store, in memory.
type disk struct {
	framework *protos.FrameworkRecord
	jobs      map[string]protos.JobRecord
	versions  map[protos.VersionKey]protos.VersionRecord
	instances map[protos.InstanceKey]protos.InstanceRecord
	agents    map[string]protos.AgentRecord
	tasks     map[uint64]*protos.TaskRecord
}

func newDisk() *disk {
	return &disk{
		jobs: map[string]protos.JobRecord{}, versions: map[protos.VersionKey]protos.VersionRecord{},
		instances: map[protos.InstanceKey]protos.InstanceRecord{}, agents: map[string]protos.AgentRecord{}, tasks: map[uint64]*protos.TaskRecord{},
	}
}

// throughBytes gives a copy that has only what would reach a real disk.
func throughBytes(changes *protos.Changes) *protos.Changes {
	var copied protos.Changes
	if err := copied.Unmarshal(must(changes.Marshal())); err != nil {
		panic(err)
	}
	return &copied
}

func (d *disk) apply(ch *protos.Changes) {
	for _, name := range ch.RemovedJobs {
		delete(d.jobs, name)
		maps.DeleteFunc(d.versions, func(key protos.VersionKey, _ protos.VersionRecord) bool { return key.Job == name })
		maps.DeleteFunc(d.instances, func(key protos.InstanceKey, _ protos.InstanceRecord) bool { return key.Job == name })
	}
	update(d.jobs, nil, ch.Jobs, func(r protos.JobRecord) string { return r.Name })
	update(d.versions, ch.RemovedVersions, ch.Versions, func(r protos.VersionRecord) protos.VersionKey { return r.Key })
	update(d.instances, ch.RemovedInstances, ch.Instances, func(r protos.InstanceRecord) protos.InstanceKey { return r.Key })
	update(d.agents, ch.RemovedAgents, ch.Agents, func(r protos.AgentRecord) string { return r.ID })
	update(d.tasks, ch.RemovedTasks, ch.Tasks, func(r *protos.TaskRecord) uint64 { return r.Seq })
	d.framework = cmp.Or(ch.Framework, d.framework)
}

func update[K comparable, R any](records map[K]R, removed []K, put []R, keyOf func(R) K) {
	for _, key := range removed {
		delete(records, key)
	}
	for _, record := range put {
		records[keyOf(record)] = record
	}
}

func (d *disk) load() *protos.Changes {
	return &protos.Changes{
		Framework: d.framework,
		Jobs:      slices.SortedFunc(maps.Values(d.jobs), func(a, b protos.JobRecord) int { return cmp.Compare(a.Name, b.Name) }),
		Versions: slices.SortedFunc(maps.Values(d.versions), func(a, b protos.VersionRecord) int {
			return cmp.Or(cmp.Compare(a.Key.Job, b.Key.Job), cmp.Compare(a.Key.Version, b.Key.Version))
		}),
		Instances: slices.SortedFunc(maps.Values(d.instances), func(a, b protos.InstanceRecord) int {
			return cmp.Or(cmp.Compare(a.Key.Job, b.Key.Job), cmp.Compare(a.Key.Run, b.Key.Run), cmp.Compare(a.Key.Number, b.Key.Number))
		}),
		Agents: slices.SortedFunc(maps.Values(d.agents), func(a, b protos.AgentRecord) int { return cmp.Compare(a.ID, b.ID) }),
		Tasks:  slices.SortedFunc(maps.Values(d.tasks), func(a, b *protos.TaskRecord) int { return cmp.Compare(a.Seq, b.Seq) }),
	}
}

func (d *disk) task(id string) *protos.TaskRecord {
	for _, t := range d.tasks {
		if t.ID == id {
			return t
		}
	}
	return nil
}
