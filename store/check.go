package store

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/tender/tender/protos"
)

// Check reads all of the store, history and indexes too, and reports the first damage.
func (s *Store) Check() error { return s.view(check) }

// checkFile is Check for a file that is not open. The caller guards it.
func checkFile(path string) error {
	if err := inspect(path); err != nil {
		return err
	}
	db, err := openBolt(path, bolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(check)
}

func check(tx *bolt.Tx) error {
	for _, b := range buckets {
		if err := b.check(tx); err != nil {
			return err
		}
	}
	return cmp.Or(checkEndedTasks(tx), checkEndedRuns(tx))
}

// opaque is a record of which only the checksum matters.
type opaque struct{ record }

func (opaque) Unmarshal([]byte) error { return nil }

// check needs to know nothing of a bucket's records, so it covers any new one.
func (b bucket) check(tx *bolt.Tx) error {
	if slices.Contains(liveBuckets, b) {
		return b.load(tx, func() record { return opaque{} })
	}
	return b.in(tx).ForEach(func(key, value []byte) error { return b.decode(key, value, opaque{}) })
}

// checkCount finds the records that no index points to.
func (b bucket) checkCount(tx *bolt.Tx, listed int) error {
	if stored := b.in(tx).Stats().KeyN; stored != listed {
		return fmt.Errorf("%w (%s has %d records, and its index lists %d)", errDamaged, b, stored, listed)
	}
	return nil
}

// checkOrder calls visit for each entry of each job's history, and counts them.
func (b bucket) checkOrder(tx *bolt.Tx, visit func(job string, number uint64) error) (count int, err error) {
	err = b.in(tx).ForEach(func(key, value []byte) error {
		job, failures := bytes.CutSuffix(key, []byte{0})
		var list numbers
		if err := cmp.Or(b.decode(key, value, &list), jobs.get(tx, job, opaque{})); err != nil {
			return err
		}
		if !failures {
			count += len(list)
		}
		for _, number := range list {
			if err := visit(string(job), number); err != nil {
				return err
			}
		}
		return nil
	})
	return count, err
}

func checkEndedTasks(tx *bolt.Tx) error {
	count, err := taskOrder.checkOrder(tx, func(job string, seq uint64) error {
		var task protos.TaskRecord
		var indexed numbers
		if err := cmp.Or(endedTasks.get(tx, seqKey(seq), &task), endedIDs.get(tx, []byte(task.ID), &indexed)); err != nil {
			return err
		}
		if task.Job != job || !slices.Equal(indexed, numbers{seq}) {
			return fmt.Errorf("%w (the indexes disagree on the ended task %q)", errDamaged, task.ID)
		}
		return nil
	})
	return cmp.Or(err, endedTasks.checkCount(tx, count), endedIDs.checkCount(tx, count))
}

func checkEndedRuns(tx *bolt.Tx) error {
	count, err := runOrder.checkOrder(tx, func(job string, number uint64) error {
		return endedRuns.get(tx, jobKey(job, number), new(protos.RunRecord))
	})
	return cmp.Or(err, endedRuns.checkCount(tx, count))
}
