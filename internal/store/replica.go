package store

import (
	"os"
	"path/filepath"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/tender/tender/internal/records"
)

// IsReplica reports whether dir belongs to a member of a replica set, whose
// store must change only through the set's log.
func IsReplica(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "raft", "log.db"))
	return err == nil
}

// CommitMarked is Commit for several batches in one transaction, which also
// stores mark. A batch must not be committed twice, so a replica marks how far it has come.
func (s *Store) CommitMarked(mark []byte, batches ...*records.Changes) error {
	return s.guard(func() error {
		return s.db.Update(func(tx *bolt.Tx) error {
			for _, changes := range batches {
				if err := s.apply(tx, changes); err != nil {
					return err
				}
			}
			_, err := write{key: markKey, record: new(verbatim(mark))}.apply(meta.in(tx))
			return err
		})
	})
}

// Mark returns the mark that was stored last, or nil.
func (s *Store) Mark() ([]byte, error) {
	var mark verbatim
	err := s.view(func(tx *bolt.Tx) error {
		_, err := meta.find(tx, markKey, &mark)
		return err
	})
	return mark, err
}

// verbatim is a record of plain bytes.
type verbatim []byte

func (v *verbatim) Marshal() ([]byte, error) { return slices.Clone(*v), nil }

func (v *verbatim) Unmarshal(data []byte) error {
	*v = slices.Clone(data)
	return nil
}
