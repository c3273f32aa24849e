package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/store"
)

func backupOf(t *testing.T, changes *records.Changes) []byte {
	s := open(t, t.TempDir(), 0)
	commit(t, s, changes)
	var backup bytes.Buffer
	same(t, "backup", s.Backup(&backup), nil)
	return backup.Bytes()
}

func TestStalledBackupHoldsUpNothingAndIsOfOneMoment(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, 0)
	live, ended := &records.Changes{Jobs: newJobs(2), Tasks: newTasks(1, 100, 2)}, newTasks(101, 50, 2)
	commit(t, s, live)
	commit(t, s, &records.Changes{EndedTasks: ended})
	from, to := io.Pipe()
	go func() { to.CloseWithError(s.Backup(to)) }()
	first := make([]byte, 1)
	must(from.Read(first))

	// The file grows many times over, so bbolt has to map it anew.
	commit(t, s, &records.Changes{RemovedJobs: []string{"job0"}, Tasks: newTasks(200, 5000, 2)})
	same(t, "close", s.Close(), nil)
	same(t, "copies left", must(filepath.Glob(filepath.Join(dir, "*copy*"))), nil)

	other := filepath.Join(t.TempDir(), "new")
	same(t, "restore", store.Restore(other, io.MultiReader(bytes.NewReader(first), from), store.RestoreOptions{}), nil)
	restored := open(t, other, 0)
	same(t, "live state", must(restored.Load()), live)
	same(t, "history", must(restored.EndedTasks("", 0, 100)), ended)
	same(t, "mode", must(os.Stat(filepath.Join(other, "tender.db"))).Mode().Perm(), 0o600)
}

func TestRefusedRestoreChangesNothing(t *testing.T) {
	backup, old := backupOf(t, &records.Changes{Jobs: newJobs(3)}), storeFile(t, &records.Changes{Jobs: newJobs(1)})
	flipped := bytes.Clone(backup)
	flipped[len(flipped)/2] ^= 1
	dir, replace := dirWith(t, "tender.db", old), store.RestoreOptions{Replace: true}
	for name, data := range map[string][]byte{"empty": nil, "text": []byte("name: web\nkind: service\n"), "cut": backup[:len(backup)-1], "flipped": flipped} {
		if err := store.Restore(dir, bytes.NewReader(data), replace); !strings.Contains(fmt.Sprint(err), "the backup is cut short or damaged") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if err := store.Restore(dir, bytes.NewReader(backup), store.RestoreOptions{}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("without Replace: got %v", err)
	}
	refusing := store.RestoreOptions{Replace: true, Prepare: func(*store.Store) error { return io.ErrNoProgress }}
	if err := store.Restore(dir, bytes.NewReader(backup), refusing); !errors.Is(err, io.ErrNoProgress) {
		t.Errorf("refused by Prepare: got %v", err)
	}
	s := open(t, dir, 0)
	if err := store.Restore(dir, bytes.NewReader(backup), replace); !strings.Contains(fmt.Sprint(err), "in use") {
		t.Errorf("in use: got %v", err)
	}
	same(t, "jobs", must(s.Load()).Jobs, newJobs(1))
	same(t, "files", len(must(os.ReadDir(dir))), 2)

	same(t, "close", s.Close(), nil)
	replace.Prepare = func(s *store.Store) error { return s.Commit(&records.Changes{RemovedJobs: []string{"job2"}}) }
	replace.KeepAs = filepath.Join(t.TempDir(), "tender.db")
	same(t, "restore", store.Restore(dir, bytes.NewReader(backup), replace), nil)
	same(t, "jobs kept", must(store.Check(filepath.Dir(replace.KeepAs))).Jobs, newJobs(1))
	same(t, "jobs", must(open(t, dir, 0).Load()).Jobs, newJobs(2))
}

func TestDamagedStoreGivesNoBackup(t *testing.T) {
	good := storeFile(t, &records.Changes{Jobs: newJobs(1), EndedTasks: newTasks(1, 3, 1)})
	var backup bytes.Buffer
	err := open(t, dirWith(t, "tender.db", bytes.ReplaceAll(good, []byte("agent-12"), []byte("agent-13"))), 0).Backup(&backup)
	if !strings.Contains(fmt.Sprint(err), "fails its checksum") || backup.Len() > 0 {
		t.Errorf("got %v and %d bytes", err, backup.Len())
	}
}
