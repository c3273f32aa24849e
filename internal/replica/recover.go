package replica

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/tender/tender/internal/store"
	"github.com/tender/tender/internal/webhook"
)

// Recover makes the data directory of a replica that is stopped a single server's,
// and returns the index of the last entry in its store.
//
// It applies all of the log. A follower learns only later that an entry is
// committed, so its last ones may have been confirmed to a user.
func Recover(dir string) (applied uint64, err error) {
	if !store.IsReplica(dir) {
		return 0, fmt.Errorf("%s is not the data directory of a replica, so there is nothing to recover", dir)
	}
	m := &machine{config: Config{DataDir: dir}, fail: func(error) {}}
	if err := m.open(); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, m.close()) }()
	j, err := openJournal(dir, m.fail)
	if err != nil {
		return 0, err
	}
	if err := errors.Join(j.replay(m), j.Close()); err != nil {
		return 0, err
	}
	if m.applied() == 0 {
		return 0, fmt.Errorf("the replica in %s never received its set's data: recover another, and empty this directory", dir)
	}
	if positions := m.mark.Load().Webhooks; positions != nil {
		if err := webhook.Dir(dir).SavePositions(positions); err != nil {
			return 0, err
		}
	}
	own := filepath.Join(dir, raftDir)
	// The ID goes first: it must not outlive the votes that were given under it.
	if err := errors.Join(os.RemoveAll(filepath.Join(own, idFile)), os.RemoveAll(own), syncDir(dir)); err != nil {
		return 0, err
	}
	return m.applied(), nil
}

func (j *journal) replay(m *machine) error {
	last, err := j.LastIndex()
	if err := errors.Join(err, j.follows(m)); err != nil {
		return err
	}
	for index := m.applied() + 1; index <= last; index++ {
		var log raft.Log
		if err := j.guard(func() error { return j.GetLog(index, &log) }); err != nil {
			return fmt.Errorf("entry %d of %w", index, err)
		}
		if err := m.apply([]*raft.Log{&log}, make([]any, 1)); err != nil {
			return err
		}
	}
	return nil
}
