package store

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/tender/tender/internal/records"
)

// Load returns the live state, as the changes that would build it from nothing:
// tasks by ascending Seq, and the rest by key. It reads no history, and leaves
// out usage samples that are damaged.
func (s *Store) Load() (*records.Changes, error) {
	live := new(records.Changes)
	err := s.view(func(tx *bolt.Tx) error {
		return cmp.Or(
			meta.load(tx, func() record { live.Framework = new(records.Framework); return live.Framework }),
			queues.load(tx, func() record { live.Queues = new(records.Queues); return live.Queues }),
			jobs.load(tx, func() record { return grow(&live.Jobs) }),
			versions.load(tx, func() record { return grow(&live.Versions) }),
			instances.load(tx, func() record { return grow(&live.Instances) }),
			agents.load(tx, func() record { return grow(&live.Agents) }),
			secrets.load(tx, func() record { return grow(&live.Secrets) }),
			volumes.load(tx, func() record { return grow(&live.Volumes) }),
			tasks.load(tx, func() record { return growTasks(&live.Tasks) }))
	})
	if err != nil {
		return nil, err
	}
	live.Usage = s.loadPolls()
	return live, nil
}

func growTasks(list *[]*records.Task) *records.Task {
	task := new(records.Task)
	*list = append(*list, task)
	return task
}

// EndedTasks returns up to limit ended tasks with a Seq above afterSeq, by
// ascending Seq. They are those of one job, or with "" of all jobs.
func (s *Store) EndedTasks(job string, afterSeq uint64, limit int) ([]*records.Task, error) {
	if afterSeq == math.MaxUint64 {
		return nil, nil
	}
	var page []*records.Task
	err := s.view(func(tx *bolt.Tx) (err error) {
		if job == "" {
			page, err = endedOfAll(tx, afterSeq+1, limit)
		} else {
			page, err = endedOfJob(tx, job, afterSeq+1, limit)
		}
		return err
	})
	return page, err
}

func endedOfAll(tx *bolt.Tx, from uint64, limit int) ([]*records.Task, error) {
	var page []*records.Task
	cursor := endedTasks.in(tx).Cursor()
	for key, value := cursor.Seek(seqKey(from)); key != nil && len(page) < limit; key, value = cursor.Next() {
		if err := endedTasks.decode(key, value, growTasks(&page)); err != nil {
			return nil, err
		}
	}
	return page, nil
}

func endedOfJob(tx *bolt.Tx, job string, from uint64, limit int) ([]*records.Task, error) {
	var seqs numbers
	if _, err := taskOrder.find(tx, []byte(job), &seqs); err != nil {
		return nil, err
	}
	slices.Sort(seqs)
	var page []*records.Task
	for i, _ := slices.BinarySearch(seqs, from); i < len(seqs) && len(page) < limit; i++ {
		if err := endedTasks.get(tx, seqKey(seqs[i]), growTasks(&page)); err != nil {
			return nil, err
		}
	}
	return page, nil
}

// EndedTask returns the task with this ID from the history, or nil.
func (s *Store) EndedTask(id string) (*records.Task, error) {
	var task *records.Task
	err := s.view(func(tx *bolt.Tx) (err error) {
		task, err = endedTask(tx, id)
		return err
	})
	return task, err
}

func endedTask(tx *bolt.Tx, id string) (*records.Task, error) {
	var seq numbers
	if found, err := endedIDs.find(tx, []byte(id), &seq); !found || err != nil {
		return nil, err
	}
	task := new(records.Task)
	if err := endedTasks.get(tx, seqKey(seq[0]), task); err != nil {
		return nil, err
	}
	return task, nil
}

// EndedRuns returns the job's ended runs by ascending number, without their Failures.
func (s *Store) EndedRuns(job string) ([]records.Run, error) {
	var runs []records.Run
	err := s.view(func(tx *bolt.Tx) error {
		cursor, prefix := endedRuns.in(tx).Cursor(), jobPrefix(job)
		for key, value := cursor.Seek(prefix); bytes.HasPrefix(key, prefix); key, value = cursor.Next() {
			if err := endedRuns.decode(key, value, grow(&runs)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return runs, nil
}

// EndedRun returns one run from the history, with its Failures, or nil.
func (s *Store) EndedRun(job string, number uint64) (*records.Run, error) {
	var run, rest records.Run
	var found bool
	err := s.view(func(tx *bolt.Tx) (err error) {
		if found, err = endedRuns.find(tx, jobKey(job, number), &run); err == nil {
			_, err = runFailures.find(tx, jobKey(job, number), &rest)
		}
		return err
	})
	if err != nil || !found {
		return nil, err
	}
	run.Failures = rest.Failures
	return &run, nil
}
