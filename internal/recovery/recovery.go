// Package recovery works on the data directory of a server that is stopped: it
// checks the store, restores a backup, and gives up a removed framework's ID.
package recovery

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/store"
)

// Check reads all of the store in dir, and returns its live state if a server could start from it.
func Check(dir string) (*records.Changes, error) {
	live, err := store.Check(dir)
	if err != nil {
		return nil, err
	}
	return live, loadable(live)
}

// CheckBackup is Check for a backup, which it unpacks in the temporary directory.
func CheckBackup(backup io.Reader) (*records.Changes, error) {
	dir, err := os.MkdirTemp("", "tender-check-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	restored, err := Restore(dir, backup, false, "")
	return restored.Live, err
}

// loadable does not depend on the roles: jobs of one that a server lacks only wait.
func loadable(live *records.Changes) error {
	_, err := scheduler.New(scheduler.Config{Roles: []string{"*"}, Epoch: "check"}, live, time.Now())
	return err
}

// Restored tells of a restore.
type Restored struct {
	// Live is the backup's live state.
	Live *records.Changes
	// Kept is where the store that was replaced is now, or "".
	Kept string
}

// Restore makes a backup the store of dir, once it has passed Check. Unless it
// may replace one, a store in dir gives an error that wraps fs.ErrExist.
func Restore(dir string, backup io.Reader, replace bool, by string) (r Restored, err error) {
	now := time.Now()
	kept := filepath.Join(dir, "replaced-"+now.UTC().Format("20060102T150405.000Z")+".db")
	err = store.Restore(dir, backup, store.RestoreOptions{Replace: replace, KeepAs: kept, Prepare: func(s *store.Store) (err error) {
		if r.Live, err = s.Load(); err != nil {
			return err
		}
		if err := cmp.Or(alone(dir), loadable(r.Live)); err != nil {
			return err
		}
		return s.Commit(leap(r.Live, by, now))
	}})
	if _, missing := os.Lstat(kept); missing == nil {
		r.Kept = kept
	}
	return r, err
}

// leap passes over what may have happened since a backup, so that it is not done again.
func leap(live *records.Changes, by string, now time.Time) *records.Changes {
	framework := *cmp.Or(live.Framework, &records.Framework{})
	// Watchers and webhooks know events by number, and may have seen any that follow the
	// backup's. No server makes one each microsecond, and JSON's numbers hold these exactly.
	framework.LastEvent = max(framework.LastEvent+1, uint64(now.UnixMicro()))
	changes := &records.Changes{Framework: &framework, Events: []records.Event{{
		Seq: framework.LastEvent, Time: now.UnixNano(), Type: client.EventsMissed, By: by, Message: "the store was restored from a backup",
	}}}
	for _, job := range live.Jobs {
		if job.ScheduledUntil != 0 {
			job.ScheduledUntil = max(job.ScheduledUntil, now.UnixNano())
			changes.Jobs = append(changes.Jobs, job)
		}
	}
	return changes
}

// ForgetFramework has the next server on dir subscribe as a new framework, if the
// store's is id. Its tasks stay on record: Mesos says of each that it has no such
// task, and it is then replaced like any that is lost.
func ForgetFramework(dir, id string) (err error) {
	// Open would make a store where there is none.
	live, err := Check(dir)
	if err := cmp.Or(err, alone(dir)); err != nil {
		return err
	}
	switch stored := cmp.Or(live.Framework, &records.Framework{}).ID; stored {
	case id:
	case "":
		return fmt.Errorf("the store in %s has no framework ID: start the server, and it gets a new one", dir)
	default:
		return fmt.Errorf("the store in %s belongs to framework %s, not %.80q: name the one that the master has removed", dir, stored, id)
	}
	s, err := store.Open(dir, store.Options{})
	if err != nil {
		return err
	}
	live.Framework.ID = ""
	return errors.Join(s.Commit(&records.Changes{Framework: live.Framework}), s.Close())
}

// alone refuses a replica's directory, whose store must not differ from the others'.
func alone(dir string) error {
	if !store.IsReplica(dir) {
		return nil
	}
	return fmt.Errorf("%s is a replica's, and its store changes only with the others': stop them all, and make this one a single server with 'tender replicas recover' first", dir)
}
