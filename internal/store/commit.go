package store

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/tender/tender/internal/records"
)

// Commit stores the changes whole or not at all, and returns once they are on
// disk. Removals come first, and of two records with one key the later counts.
// Removing what is not stored does nothing, and ended tasks and runs of a job
// that is not stored are dropped. Events must come by ascending Seq, above those
// stored. Charges are added to those stored, and outlive their job. Commit
// neither changes nor keeps its argument.
func (s *Store) Commit(changes *records.Changes) error {
	if changes == nil {
		return nil
	}
	return s.guard(func() error {
		return s.db.Update(func(tx *bolt.Tx) error { return s.apply(tx, changes) })
	})
}

func (s *Store) apply(tx *bolt.Tx, changes *records.Changes) error {
	b := batch{tx: tx, history: s.history}
	// Each step reads what the steps before it wrote.
	for _, step := range []func(*records.Changes) error{b.remove, b.putLive, b.endTasks, b.endRuns, b.amend, b.logEvents, b.charge, b.measure} {
		b.writes = map[bucket][]write{}
		if err := step(changes); err != nil {
			return err
		}
		if err := b.flush(); err != nil {
			return err
		}
	}
	return nil
}

// batch gathers writes so as to make them in the order of their keys. bbolt
// splits a page only at the commit, so in any other order a run of inserts
// takes quadratic time.
type batch struct {
	tx      *bolt.Tx
	history int
	writes  map[bucket][]write
}

// write is a deletion if it has no record.
type write struct {
	key    []byte
	record record
	index  int
}

func (b *batch) put(in bucket, key []byte, r record) {
	b.writes[in] = append(b.writes[in], write{key, r, len(b.writes[in])})
}

func (b *batch) delete(in bucket, key []byte) { b.put(in, key, nil) }

func (b *batch) deletePrefix(in bucket, prefix []byte) {
	cursor := in.in(b.tx).Cursor()
	for key, _ := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, _ = cursor.Next() {
		b.delete(in, key)
	}
}

func (b *batch) flush() error {
	for name, writes := range b.writes {
		slices.SortFunc(writes, func(x, y write) int {
			return cmp.Or(bytes.Compare(x.key, y.key), cmp.Compare(x.index, y.index))
		})
		if err := name.write(b.tx, writes); err != nil {
			return err
		}
	}
	return nil
}

func (b bucket) write(tx *bolt.Tx, writes []write) error {
	target := b.in(tx)
	// Keys mostly arrive in rising order, so bbolt's half-empty pages would
	// stay so. The rest is room for a task's record to gain its next steps.
	target.FillPercent = 0.8
	sum, summed := target.Sequence(), slices.Contains(liveBuckets, b)
	for _, w := range writes {
		var old []byte
		if summed {
			old = target.Get(w.key)
		}
		value, err := w.apply(target)
		if err != nil {
			return fmt.Errorf("writing %.160q in %s: %w", w.key, b, err)
		}
		sum += storedChecksum(value) - storedChecksum(old)
	}
	if !summed {
		return nil
	}
	return target.SetSequence(sum)
}

func (w write) apply(target *bolt.Bucket) (value []byte, err error) {
	if w.record == nil {
		return nil, target.Delete(w.key)
	}
	if value, err = encode(w.key, w.record); err != nil {
		return nil, err
	}
	return value, target.Put(w.key, value)
}

func (b *batch) remove(changes *records.Changes) error {
	for _, job := range changes.RemovedJobs {
		b.delete(jobs, []byte(job))
		b.deletePrefix(versions, jobPrefix(job))
		b.deletePrefix(instances, jobPrefix(job))
		b.removeUsage(job)
		if err := b.removeHistory(job); err != nil {
			return err
		}
	}
	for _, key := range changes.RemovedVersions {
		b.delete(versions, jobKey(key.Job, key.Version))
	}
	for _, key := range changes.RemovedInstances {
		b.delete(instances, instanceKey(key))
	}
	for _, id := range changes.RemovedAgents {
		b.delete(agents, []byte(id))
	}
	for _, seq := range changes.RemovedTasks {
		b.delete(tasks, seqKey(seq))
	}
	for _, key := range changes.RemovedSecrets {
		b.delete(secrets, secretKey(key))
	}
	for _, id := range changes.RemovedVolumes {
		b.delete(volumes, []byte(id))
	}
	return nil
}

func (b *batch) putLive(changes *records.Changes) error {
	if changes.Framework != nil {
		b.put(meta, frameworkKey, changes.Framework)
	}
	if changes.Queues != nil {
		b.put(queues, queuesKey, changes.Queues)
	}
	for i, job := range changes.Jobs {
		b.put(jobs, []byte(job.Name), &changes.Jobs[i])
	}
	for i, version := range changes.Versions {
		b.put(versions, jobKey(version.Key.Job, version.Key.Version), &changes.Versions[i])
	}
	for i, instance := range changes.Instances {
		b.put(instances, instanceKey(instance.Key), &changes.Instances[i])
	}
	for i, agent := range changes.Agents {
		b.put(agents, []byte(agent.ID), &changes.Agents[i])
	}
	for _, task := range changes.Tasks {
		b.put(tasks, seqKey(task.Seq), task)
	}
	for i, secret := range changes.Secrets {
		b.put(secrets, secretKey(secret.Key), &changes.Secrets[i])
	}
	for i, volume := range changes.Volumes {
		b.put(volumes, []byte(volume.ID), &changes.Volumes[i])
	}
	return nil
}
