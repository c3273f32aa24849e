package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	bolt "go.etcd.io/bbolt"

	"github.com/tender/tender/internal/records"
)

// Check reads all of the store in dir, history and indexes too, and returns what
// Load would or the first damage. It writes nothing, and the store must not be open.
func Check(dir string) (*records.Changes, error) {
	return readClosed(dir, false, func(tx *bolt.Tx) error { return checkWithout(tx, nil) })
}

// readClosed loads a store that passes a test.
func readClosed(dir string, liveOnly bool, test func(*bolt.Tx) error) (live *records.Changes, err error) {
	s := &Store{path: filepath.Join(dir, dataFile)}
	err = s.guard(func() error {
		return inspect(s.path, liveOnly, func(tx *bolt.Tx) error {
			if err := test(tx); err != nil {
				return err
			}
			s.db = tx.DB()
			live, err = s.Load()
			return errors.Unwrap(err) // which would name the file twice
		})
	})
	return live, err
}

// inspect hands a file to read once it is known to be a store whose pages bbolt
// can follow. It writes nothing, so a file that is refused stays as it was.
func inspect(path string, liveOnly bool, read func(*bolt.Tx) error) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	// bbolt would take an empty file for a new one. It writes at least four pages.
	if info.Size() < 4*4096 {
		return fmt.Errorf("%w (it has only %d bytes)", errForeign, info.Size())
	}
	db, err := openBolt(path, bolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bolt.Tx) error {
		if info.Size() < tx.Size() {
			return fmt.Errorf("%w (it is cut short, to %d of %d bytes)", errDamaged, info.Size(), tx.Size())
		}
		if err := checkPages(tx, liveOnly); err != nil {
			return err
		}
		if err := checkFormat(tx); err != nil {
			return err
		}
		return read(tx)
	})
}

func checkFormat(tx *bolt.Tx) error {
	if meta.in(tx) == nil {
		return errForeign
	}
	found, err := strconv.Atoi(string(meta.in(tx).Get(formatKey)))
	if err != nil || found < 1 {
		return errForeign
	}
	if found > Format {
		return fmt.Errorf("the file has format %d, and this Tender reads only format %d; run the newer release that wrote it", found, Format)
	}
	for _, b := range buckets {
		if b.in(tx) == nil {
			return fmt.Errorf("%w (it lacks the bucket %s)", errDamaged, b)
		}
	}
	return nil
}

// check is for backups, which a lost sample of usage must not stop.
func check(tx *bolt.Tx) error { return checkWithout(tx, usageBuckets) }

func checkWithout(tx *bolt.Tx, spared []bucket) error {
	for _, b := range buckets {
		if slices.Contains(spared, b) {
			continue
		}
		if err := b.check(tx); err != nil {
			return err
		}
	}
	_, err := meta.find(tx, markKey, opaque{})
	return cmp.Or(err, checkEndedTasks(tx), checkEndedRuns(tx))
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
		job, marked := bytes.CutSuffix(key, []byte{0})
		var list numbers
		if err := cmp.Or(b.decode(key, value, &list), jobs.get(tx, job, opaque{})); err != nil {
			return err
		}
		if !marked {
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
		var task records.Task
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
	orphan := runFailures.in(tx).ForEach(func(key, _ []byte) error { return endedRuns.get(tx, key, opaque{}) })
	count, err := runOrder.checkOrder(tx, func(job string, number uint64) error {
		return endedRuns.get(tx, jobKey(job, number), new(records.Run))
	})
	return cmp.Or(err, orphan, endedRuns.checkCount(tx, count))
}
