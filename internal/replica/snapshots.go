package replica

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/tender/tender/internal/secrets"
	"github.com/tender/tender/internal/store"
)

// snapshots is Raft's store of snapshots, and holds no copy. The store is on disk
// and knows how far it has come, so it serves as the snapshot of any earlier
// index. Taking one only records that index, and a copy is made for a member that needs it.
type snapshots struct {
	*machine
	journal *journal

	mu       sync.Mutex
	received *sink // until it is restored
}

// sink is a snapshot on its way in. One that is taken here gets no bytes.
type sink struct {
	meta  raft.SnapshotMeta
	into  *snapshots
	spool *os.File
}

func (s *snapshots) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	return &sink{into: s, meta: raft.SnapshotMeta{
		Version: version, ID: fmt.Sprint(term, "-", index), Index: index, Term: term, Configuration: members, ConfigurationIndex: membersIndex,
	}}, nil
}

func (s *snapshots) List() ([]*raft.SnapshotMeta, error) {
	if meta := s.journal.snapshot.Load(); meta != nil {
		return []*raft.SnapshotMeta{meta}, nil
	}
	return nil, nil
}

// Open gives no bytes: Restore and the transport know where those are.
func (s *snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	meta := s.journal.snapshot.Load()
	if s.received != nil && s.received.meta.ID == id {
		meta = &s.received.meta
	}
	return meta, io.NopCloser(bytes.NewReader(nil)), nil
}

func (k *sink) ID() string { return k.meta.ID }

func (k *sink) Write(p []byte) (n int, err error) {
	if k.spool == nil {
		k.spool, err = k.into.newSpool()
	}
	if err == nil {
		n, err = k.spool.Write(p)
	}
	return n, k.into.journal.vital(err)
}

func (k *sink) Cancel() error {
	if k.spool == nil {
		return nil
	}
	return k.spool.Close()
}

func (k *sink) Close() error {
	s := k.into
	s.mu.Lock()
	defer s.mu.Unlock()
	if k.spool != nil {
		s.received = k
	} else if newest := s.journal.snapshot.Load(); newest == nil || newest.Index < k.meta.Index {
		return s.journal.setSnapshot(&k.meta)
	}
	return nil
}

// Snapshot fails if the store lacks an entry that Raft takes for applied.
func (s *snapshots) Snapshot() (raft.FSMSnapshot, error) {
	return inPlace{}, s.write(func() error { return nil })
}

type inPlace struct{}

func (inPlace) Persist(raft.SnapshotSink) error { return nil }
func (inPlace) Release()                        {}

// Restore puts the store in place before it records the snapshot: a store may be ahead of the log, but never behind.
func (s *snapshots) Restore(io.ReadCloser) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	k := s.received
	s.received = nil
	defer k.spool.Close()
	if err := s.write(func() error { return s.install(k.spool) }); err != nil {
		return err
	}
	s.config.Logger.Info("received the store from the leader", "index", s.applied())
	return s.journal.setSnapshot(&k.meta)
}

// newSpool returns a file without a name, so that no crash leaves it behind.
func (m *machine) newSpool() (*os.File, error) {
	spool, err := os.CreateTemp(filepath.Join(m.config.DataDir, raftDir), "spool-*")
	if err != nil {
		return nil, err
	}
	return spool, os.Remove(spool.Name())
}

type image struct {
	io.Reader
	io.Closer
}

// image returns the key for secrets, followed by a backup. Every member starts
// from one, so whichever leads has the key, and it is in no log, store or backup.
func (m *machine) image() (_ io.ReadCloser, size int64, err error) {
	key, err := m.secretsKey()
	if err != nil {
		return nil, 0, err
	}
	spool, err := m.newSpool()
	if err != nil {
		return nil, 0, err
	}
	if err = m.store.Load().Backup(spool); err == nil {
		size, err = spool.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		return nil, 0, errors.Join(err, spool.Close())
	}
	return image{io.MultiReader(bytes.NewReader(key), io.NewSectionReader(spool, 0, size)), spool}, int64(len(key)) + size, nil
}

func (m *machine) install(image io.ReadSeeker) error {
	key := make([]byte, secrets.KeyBytes)
	if _, err := image.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if _, err := io.ReadFull(image, key); err != nil {
		return err
	}
	path := m.config.SecretsKeyFile
	if err := secrets.WriteFile(path, key); err != nil {
		own, _, readErr := secrets.ReadFile(path, "secrets")
		if errors.Is(readErr, fs.ErrNotExist) {
			return fmt.Errorf("cannot keep the key for secrets in %s: %w", path, err)
		}
		if !bytes.Equal(own, key) {
			return fmt.Errorf("%s is not the key for secrets that the other replicas have: move it away, and this one gets theirs", path)
		}
	}
	if err := m.close(); err != nil {
		return err
	}
	if err := store.Restore(m.config.DataDir, image, store.RestoreOptions{Replace: true}); err != nil {
		return err
	}
	return m.open()
}

// secretsKey returns the set's key for secrets.
func (m *machine) secretsKey() ([]byte, error) {
	path := m.config.SecretsKeyFile
	key, _, err := secrets.ReadFile(path, "secrets")
	if err == nil && !bytes.Equal(hash(key), m.mark.Load().SecretsKey) {
		err = fmt.Errorf("%s is not the key for secrets that the other replicas have", path)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: copy it from one of the other replicas, or name it with --secrets-key", err)
	}
	return key, nil
}

func hash(key []byte) []byte {
	sum := sha256.Sum256(key)
	return sum[:]
}

const (
	// The log is cut each time that it has grown by segmentBytes, and keeps
	// the last such stretch for members that are a little behind.
	segmentBytes = 32 << 20
	// entryWeight is added for each entry, which bounds their number too.
	entryWeight = 2 << 10
	// leastKept is more than a leader can have appended in vain.
	leastKept = 4
)

// trim keeps the log bounded in bytes. Raft itself only counts entries, and one can have megabytes.
func (n *Node) trim(r *raft.Raft) {
	logged, before := n.machine.logged.Load(), n.journal.snapshot.Load()
	if logged < n.segment || before == nil {
		return
	}
	config := r.ReloadableConfig()
	config.TrailingLogs = max(leastKept, r.LastIndex()-before.Index)
	// It fails while members or the lead change, and is tried again. The journal reports a failing disk.
	if r.ReloadConfig(config) == nil && r.Snapshot().Error() == nil {
		n.machine.logged.Add(-logged)
	}
}
