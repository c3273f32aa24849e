package recovery_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/recovery"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/store"
	"github.com/tender/tender/jobs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// stored returns a directory with the changes, and its backup.
func stored(t *testing.T, changes *records.Changes) (string, *bytes.Buffer) {
	dir, backup := t.TempDir(), new(bytes.Buffer)
	s := must(store.Open(dir, store.Options{}))
	if err := errors.Join(s.Commit(changes), s.Backup(backup), s.Close()); err != nil {
		t.Fatal(err)
	}
	return dir, backup
}

func TestDueTimesSinceTheBackupDoNotRunAgain(t *testing.T) {
	config, then := scheduler.Config{Roles: []string{"*"}, Epoch: "a"}, time.Now().Add(-150*time.Minute)
	core := must(scheduler.New(config, nil, then))
	must(core.Apply([]jobs.Spec{must(jobs.Spec{Name: "bill", Command: "x", Schedule: "@every 1h"}.Normalize())}, "ana", then))
	original, backup := stored(t, core.Flush(then).Changes)
	restored := t.TempDir()
	must(recovery.Restore(restored, backup, false, "op"))

	runsAt := func(dir string, at time.Time) bool {
		changes := must(scheduler.New(config, must(recovery.Check(dir)), at)).Flush(at).Changes
		return changes != nil && len(changes.Jobs) > 0 && len(changes.Jobs[0].Runs) > 0
	}
	now := time.Now()
	if late, again, next := runsAt(original, now), runsAt(restored, now), runsAt(restored, now.Add(time.Hour)); !late || again || !next {
		t.Errorf("it runs after a mere restart: %t; after a restore: %t; and at its next time: %t", late, again, next)
	}
}

func TestStoreThatTheSchedulerCannotLoadIsRefused(t *testing.T) {
	dir, backup := stored(t, &records.Changes{Jobs: []records.Job{{Name: "web", Version: 1}}})
	_, checkErr := recovery.Check(dir)
	_, restoreErr := recovery.Restore(t.TempDir(), backup, false, "op")
	for _, err := range []error{checkErr, restoreErr} {
		if !strings.Contains(fmt.Sprint(err), `a version of job "web" is missing`) {
			t.Errorf("got %v", err)
		}
	}
}

func TestStoreOfAReplicaIsLeftAlone(t *testing.T) {
	dir, backup := stored(t, &records.Changes{Framework: &records.Framework{ID: "F1"}})
	log := filepath.Join(dir, "raft", "log.db")
	if err := errors.Join(os.Mkdir(filepath.Dir(log), 0o700), os.WriteFile(log, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	_, restoreErr := recovery.Restore(dir, backup, true, "op")
	for _, err := range []error{restoreErr, recovery.ForgetFramework(dir, "F1")} {
		if !strings.Contains(fmt.Sprint(err), "is a replica's") {
			t.Errorf("got %v", err)
		}
	}
	if framework := must(recovery.Check(dir)).Framework; framework.ID != "F1" || framework.LastEvent != 0 {
		t.Errorf("the store has changed: %+v", framework)
	}
}
