package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/store"
)

// dirWith makes a data directory that holds one file.
func dirWith(t *testing.T, name string, data []byte) string {
	dir := t.TempDir()
	same(t, "write", os.WriteFile(filepath.Join(dir, name), data, 0o600), nil)
	return dir
}

// storeFile returns a store's bytes, without the unused space at their end.
func storeFile(t *testing.T, commits ...*records.Changes) []byte {
	dir := t.TempDir()
	s := open(t, dir, 0)
	for _, changes := range commits {
		commit(t, s, changes)
	}
	return must(os.ReadFile(filepath.Join(dir, "tender.db")))[:usedBytes(s)]
}

// edited returns a bbolt file after a change made behind the store's back.
func edited(t *testing.T, data []byte, edit func(*bolt.Tx) error) []byte {
	path := filepath.Join(dirWith(t, "db", data), "db")
	db := must(bolt.Open(path, 0o600, nil))
	same(t, "edit", errors.Join(db.Update(edit), db.Close()), nil)
	return must(os.ReadFile(path))
}

func TestNewStoreIsEmptyAndPrivate(t *testing.T) {
	root := t.TempDir()
	s := open(t, filepath.Join(root, "a", "b"), 0)
	same(t, "live state", must(s.Load()), &records.Changes{})
	for path, want := range map[string]fs.FileMode{"a": 0o700, "a/b": 0o700, "a/b/tender.db": 0o600, "a/b/tender.lock": 0o600} {
		same(t, "mode of "+path, must(os.Stat(filepath.Join(root, path))).Mode().Perm(), want)
	}
}

func TestDirectoryInUse(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir, 0)
	if _, err := store.Open(dir, store.Options{}); !strings.Contains(fmt.Sprint(err), dir+": in use") {
		t.Errorf("got %v", err)
	}
	commit(t, first, &records.Changes{Jobs: newJobs(1)})
	same(t, "close", first.Close(), nil)
	if first.Commit(&records.Changes{}) == nil {
		t.Error("a closed store took a commit")
	}
	same(t, "jobs", must(open(t, dir, 0).Load()).Jobs, newJobs(1))
}

func TestOpenWaitsForALockThatIsSoonFreed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		first, closed := open(t, dir, 0), make(chan error, 1)
		time.AfterFunc(155*time.Millisecond, func() { closed <- first.Close() })
		commit(t, open(t, dir, 0), &records.Changes{Jobs: newJobs(1)})
		same(t, "close", <-closed, nil)
	})
}

func TestCrashDuringTheFirstOpen(t *testing.T) {
	whole := storeFile(t)
	for _, size := range []int{0, 100, len(whole) / 2, len(whole)} {
		dir := dirWith(t, "tender.db.new", whole[:size])
		commit(t, open(t, dir, 0), &records.Changes{Jobs: newJobs(1)})
	}
}

func TestRefusedFilesStayAsTheyAre(t *testing.T) {
	good := storeFile(t, &records.Changes{Tasks: newTasks(1, 2000, 1)})
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"empty":     {nil, "only 0 bytes"},
		"text":      {bytes.Repeat([]byte("not a store\n"), 10_000), "not a Tender store"},
		"zeros":     {make([]byte, len(good)), "not a Tender store"},
		"stub":      {good[:5000], "only 5000 bytes"},
		"half":      {good[:len(good)/2], "cut short"},
		"last byte": {good[:len(good)-1], "cut short"},
		"another program's": {edited(t, nil, func(tx *bolt.Tx) error {
			_, err := tx.CreateBucket([]byte("jobs"))
			return err
		}), "not a Tender store"},
		"newer": {edited(t, good, func(tx *bolt.Tx) error {
			return tx.Bucket([]byte("tender")).Put([]byte("format"), []byte("2"))
		}), "has format 2, and this Tender reads only format 1"},
		"no tasks": {edited(t, good, func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte("tasks")) }), "lacks the bucket tasks"},
	} {
		dir := dirWith(t, "tender.db", c.data)
		path := filepath.Join(dir, "tender.db")
		_, err := store.Open(dir, store.Options{})
		if got := fmt.Sprint(err); !strings.Contains(got, c.want) || !strings.Contains(got, path) {
			t.Errorf("%s: got %v, want the path and %q", name, err, c.want)
		}
		if !bytes.Equal(must(os.ReadFile(path)), c.data) {
			t.Errorf("%s: the file was changed", name)
		}
	}
}

func TestDanglingLinkIsNoEmptyStore(t *testing.T) {
	dir := t.TempDir()
	same(t, "link", os.Symlink(filepath.Join(dir, "elsewhere"), filepath.Join(dir, "tender.db")), nil)
	if _, err := store.Open(dir, store.Options{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestMissingFileIsNoEmptyStore(t *testing.T) {
	dir := dirWith(t, "secrets.key", nil) // which may be put there before the first start
	same(t, "close", open(t, dir, 0).Close(), nil)
	same(t, "remove", os.Remove(filepath.Join(dir, "tender.db")), nil)
	if _, err := store.Open(dir, store.Options{}); !strings.Contains(fmt.Sprint(err), "missing from a directory that has had one") {
		t.Errorf("got %v", err)
	}
}

func TestChangedByteIsFound(t *testing.T) {
	good := storeFile(t, &records.Changes{Framework: &records.Framework{ID: "our-id"}, Tasks: newTasks(1, 3, 1)})
	for _, text := range []string{"our-id", "framework", "agent-12"} {
		dir := dirWith(t, "tender.db", bytes.ReplaceAll(good, []byte(text), []byte(text[:len(text)-1]+"X")))
		if _, err := open(t, dir, 0).Load(); !strings.Contains(fmt.Sprint(err), "fails its checksum") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestMissingRecordIsFound(t *testing.T) {
	good := storeFile(t, &records.Changes{Framework: &records.Framework{ID: "our-id"}, Jobs: newJobs(2)})
	for bucket, key := range map[string]string{"tender": "framework", "jobs": "job1"} {
		data := edited(t, good, func(tx *bolt.Tx) error { return tx.Bucket([]byte(bucket)).Delete([]byte(key)) })
		if _, err := open(t, dirWith(t, "tender.db", data), 0).Load(); !strings.Contains(fmt.Sprint(err), "damaged") {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
