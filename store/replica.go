package store

import (
	"os"
	"path/filepath"
)

// IsReplica reports whether dir belongs to a member of a replica set, whose
// store must change only through the set's log.
func IsReplica(dir string) bool {
	_, err := os.Lstat(filepath.Join(dir, "raft", "log.db"))
	return err == nil
}
