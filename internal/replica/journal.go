package replica

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	bolt "go.etcd.io/bbolt"
)

// A replica's own files are in raftDir. By logFile, store.IsReplica knows a member.
const (
	raftDir = "raft"
	logFile = "log.db"
	idFile  = "id"
)

var (
	snapshotKey, addressKey = []byte("tender.snapshot"), []byte("tender.address")
	// These are Raft's own.
	termKey, voteTermKey, voteKey = []byte("CurrentTerm"), []byte("LastVoteTerm"), []byte("LastVoteCand")
)

// journal is Raft's log, with its term, its vote and where the log starts.
type journal struct {
	*raftboltdb.BoltStore
	path     string
	snapshot atomic.Pointer[raft.SnapshotMeta] // nil until the replica has the set's data
	fail     func(error)
}

func openJournal(dataDir string, fail func(error)) (*journal, error) {
	j := &journal{path: filepath.Join(dataDir, raftDir, logFile), fail: fail}
	if err := j.guard(j.open); err != nil {
		if j.BoltStore != nil {
			err = errors.Join(err, j.Close())
		}
		return nil, err
	}
	return j, nil
}

const wipeAdvice = "if the other replicas have a leader, empty this data directory and start again"

// guard names the file and the way out in errors. On a damaged page bbolt
// panics or reads outside its memory map, and guard makes errors of both.
func (j *journal) guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the file is damaged (%v)", cause)
		}
		if _, ofDisk := errors.AsType[syscall.Errno](err); ofDisk {
			err = j.unwritable(err) // which it may be at a start too, as opening commits
		} else if err != nil {
			err = fmt.Errorf("the log %s: %w; %s", j.path, err, wipeAdvice)
		}
	}()
	return use()
}

func (j *journal) open() (err error) {
	j.BoltStore, err = raftboltdb.New(raftboltdb.Options{Path: j.path, BoltOptions: &bolt.Options{
		Timeout: time.Second, FreelistType: bolt.FreelistMapType, NoStatistics: true,
	}})
	if err != nil {
		return err
	}
	dir := filepath.Dir(j.path)
	if err := errors.Join(syncDir(dir), syncDir(filepath.Dir(dir))); err != nil {
		return err
	}
	data, err := j.Get(snapshotKey)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return nil
	}
	var meta raft.SnapshotMeta
	last, lastErr := j.LastIndex()
	if err := errors.Join(err, lastErr, json.Unmarshal(data, &meta)); err != nil {
		return err
	}
	if j.snapshot.Store(&meta); last < meta.Index {
		return j.BoltStore.DeleteRange(0, last) // it stopped before Raft had dropped what a snapshot replaced
	}
	return nil
}

// check reads every entry. Raft would panic at one that it cannot read, and pass on one that is garbled.
func (j *journal) check() error {
	first, firstErr := j.FirstIndex()
	last, err := j.LastIndex()
	if err := errors.Join(firstErr, err); err != nil {
		return err
	}
	for index := max(first, 1); index <= last; index++ {
		var log raft.Log
		if err = j.GetLog(index, &log); err == nil && log.Type == raft.LogCommand {
			_, err = headerOf(&log)
		}
		if err != nil {
			return fmt.Errorf("entry %d is damaged: %w", index, err)
		}
	}
	return nil
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// unused reports whether the replica has neither voted nor stored anything.
func (j *journal) unused() bool {
	term, err := j.GetUint64(termKey)
	return term == 0 && (err == nil || errors.Is(err, raftboltdb.ErrKeyNotFound)) && j.snapshot.Load() == nil
}

// claim records the replica's address, and refuses another than before.
func (j *journal) claim(address string) error {
	switch before, err := j.Get(addressKey); {
	case errors.Is(err, raftboltdb.ErrKeyNotFound):
		return j.Set(addressKey, []byte(address))
	case err == nil && string(before) != address:
		return fmt.Errorf("this is the data directory of the replica %s, not of %s: keep its --raft, "+
			"or start with an empty directory and use 'tender replicas add' and 'tender replicas remove'", before, address)
	default:
		return err
	}
}

func (j *journal) setSnapshot(meta *raft.SnapshotMeta) error {
	data, err := json.Marshal(meta)
	if err == nil {
		err = j.BoltStore.Set(snapshotKey, data)
	}
	if err == nil {
		j.snapshot.Store(meta)
	}
	return j.vital(err)
}

// vital ends the replica at an error. Raft would go on, and answer heartbeats while it stores nothing.
func (j *journal) vital(err error) error {
	if err != nil {
		j.fail(j.unwritable(err))
	}
	return err
}

func (j *journal) unwritable(cause error) error {
	return fmt.Errorf("cannot write to the log %s (mend the cause and start again): %w", j.path, cause)
}

func (j *journal) StoreLogs(logs []*raft.Log) error { return j.vital(j.BoltStore.StoreLogs(logs)) }

func (j *journal) DeleteRange(first, last uint64) error {
	return j.vital(j.BoltStore.DeleteRange(first, last))
}

func (j *journal) Set(key, value []byte) error { return j.vital(j.BoltStore.Set(key, value)) }

// SetUint64 stores Raft's term, or that of its vote.
func (j *journal) SetUint64(key []byte, value uint64) error {
	// NewRaft stores again the term that it has read, in its caller's goroutine.
	if stored, _ := j.GetUint64(key); stored == value {
		return nil
	}
	// Raft stores the term of a vote before its candidate. After a crash between the two, the
	// candidate of an earlier term would seem to have the vote, however much its log lacks.
	if bytes.Equal(key, voteTermKey) {
		if err := j.Set(voteKey, nil); err != nil {
			return err
		}
	}
	err := j.vital(j.BoltStore.SetUint64(key, value))
	if err != nil && bytes.Equal(key, termKey) {
		runtime.Goexit() // Raft's loop must not go on, and at an error it would panic
	}
	return err
}

// GetLog also knows the entry at which a received snapshot ends. Without it Raft
// refuses all that follows that entry, when it is sent a second time.
func (j *journal) GetLog(index uint64, log *raft.Log) error {
	err := j.BoltStore.GetLog(index, log)
	if meta := j.snapshot.Load(); errors.Is(err, raft.ErrLogNotFound) && meta != nil && meta.Index == index {
		*log = raft.Log{Index: index, Term: meta.Term, Type: raft.LogNoop}
		return nil
	}
	return err
}

// IsMonotonic makes Raft drop the whole log when it receives a snapshot, and leave no gap.
func (*journal) IsMonotonic() bool { return true }
