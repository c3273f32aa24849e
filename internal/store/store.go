// Package store keeps Tender's state in one bbolt file. It commits a batch of
// changes whole or not at all, loads the live state, and pages through history.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v4"
	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"golang.org/x/sys/unix"
)

// Format rises when a release writes what an earlier one would misread.
const Format = 1

const (
	dataFile = "tender.db"
	lockFile = "tender.lock"

	// A process that was killed leaves its locks to a child between fork and exec.
	lockWait  = 200 * time.Millisecond
	lockRetry = 10 * time.Millisecond
)

var (
	errDamaged = errors.New("the file is damaged; restore a backup, or try 'tender store salvage'")
	errForeign = errors.New("the file is not a Tender store, or its start is damaged; choose another data directory, or restore a backup")
	errMissing = errors.New("the file is missing from a directory that has had one; put it back or restore a backup, or empty the directory to start afresh")
	errInUse   = errors.New("in use by another process; stop that one, or choose another data directory")
)

// Options are the settings of a Store. The zero value is valid.
type Options struct {
	// History is how many ended tasks, and how many ended runs, are kept for
	// each job. 0 means 100. A lower number than before takes effect for a job
	// when its history next grows. Up to half of the tasks' places go to the
	// newest that failed, however many others have ended since. As many runs
	// again are kept of those that were skipped or missed.
	History int
}

// Store is an open data directory. Its methods are safe for concurrent use, and
// readers see only whole commits.
type Store struct {
	db      *bolt.DB
	path    string
	lock    *os.File
	history int
}

// Open opens the store in dir, and creates both if need be. It fails if the
// directory stays in use for 200 ms, and never takes a file that it cannot read
// for an empty store.
func Open(dir string, options Options) (*Store, error) {
	if options.History < 0 {
		return nil, fmt.Errorf("store: the history to keep is %d, and must not be negative", options.History)
	}
	lock, err := lockDir(dir)
	if err != nil {
		return nil, fmt.Errorf("data directory %s: %w", dir, err)
	}
	s := &Store{path: filepath.Join(dir, dataFile), lock: lock, history: cmp.Or(options.History, 100)}
	if err := s.guard(s.open); err != nil {
		if IsReplica(dir) {
			// Restore refuses a replica's directory, and the others have what it has lost.
			for _, cause := range []error{errDamaged, errForeign, errMissing} {
				err = reword(err, cause, "the file is damaged or missing; if the other replicas have a leader, empty this data directory and start again")
			}
		}
		return nil, errors.Join(err, release(lock))
	}
	return s, nil
}

// Close waits for running calls, and frees the directory. It may be called again.
func (s *Store) Close() error {
	return errors.Join(s.db.Close(), release(s.lock))
}

// lockDir takes a lock of its own, as bbolt's does not cover the file's creation.
func lockDir(dir string) (*os.File, error) {
	if err := makeDir(filepath.Clean(dir)); err != nil {
		return nil, err
	}
	lock, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	take := func() error { return unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) }
	if err := backoff.Retry(take, backoff.WithMaxRetries(backoff.NewConstantBackOff(lockRetry), uint64(lockWait/lockRetry))); err != nil {
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = errInUse
		}
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// release unlocks before it closes: a child between fork and exec, or a memory
// map, would keep the lock of a file that is only closed.
func release(file *os.File) error {
	if err := unix.Flock(int(file.Fd()), unix.LOCK_UN); errors.Is(err, unix.EBADF) {
		return nil // released before
	}
	return file.Close()
}

// makeDir is os.MkdirAll whose directories survive a power cut.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(dir))
}

func syncDir(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func (s *Store) open() error {
	mark, err := s.lock.Stat()
	if err != nil {
		return err
	}
	// Lstat, so that a link to a disk that is not mounted is no reason to start afresh.
	if _, err := os.Lstat(s.path); errors.Is(err, fs.ErrNotExist) {
		if mark.Size() > 0 {
			return errMissing
		}
		if err := create(s.path); err != nil {
			return err
		}
	}
	if err := syncDir(filepath.Dir(s.path)); err != nil {
		return err
	}
	if err := inspect(s.path, false, func(*bolt.Tx) error { return nil }); err != nil {
		return err
	}
	// The lock file is empty until the directory has a store. A size needs no room on the disk.
	if err := errors.Join(s.lock.Truncate(1), removeCopies(filepath.Dir(s.path))); err != nil {
		return err
	}
	db, err := openBolt(s.path, bolt.Options{FreelistType: bolt.FreelistMapType, NoStatistics: true})
	s.db = db
	return err
}

// create builds the file under another name, so that a crash leaves either no
// store or a whole one. Any file that is not whole can then be refused.
func create(path string) error {
	draft := path + ".new"
	if err := os.Remove(draft); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	db, err := openBolt(draft, bolt.Options{})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		for _, b := range buckets {
			if _, err := tx.CreateBucket([]byte(b)); err != nil {
				return err
			}
		}
		return meta.in(tx).Put(formatKey, []byte(strconv.Itoa(Format)))
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

func openBolt(path string, options bolt.Options) (db *bolt.DB, err error) {
	// bbolt leaves its file locked if it panics on a damaged free list.
	var file *os.File
	options.OpenFile = func(name string, flag int, mode os.FileMode) (*os.File, error) {
		opened, err := os.OpenFile(name, flag, mode)
		file = opened
		return opened, err
	}
	defer func() {
		if db == nil && file != nil {
			err = errors.Join(err, release(file))
		}
	}()
	options.Timeout = lockWait
	db, err = bolt.Open(path, 0o600, &options)
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, errInUse
	case errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrChecksum), errors.Is(err, bolterrors.ErrVersionMismatch):
		return nil, errForeign
	}
	return db, err
}

// guard names the file in errors. bbolt trusts its pages, and on a damaged one
// it panics or reads outside its memory map; guard makes errors of both.
func (s *Store) guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w (%v)", errDamaged, cause)
		}
		if err != nil {
			err = fmt.Errorf("store %s: %w", s.path, err)
		}
	}()
	return use()
}

func (s *Store) view(read func(*bolt.Tx) error) error {
	return s.guard(func() error { return s.db.View(read) })
}
