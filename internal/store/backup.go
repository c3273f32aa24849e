package store

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

const (
	// A copy on its way into a backup, or out of one. A crash may leave either behind.
	copyPattern = dataFile + ".copy-*"
	// commitRoom is the step by which bbolt grows a large file.
	commitRoom = 16 << 20
)

// Backup writes the store as it is after one commit, history included: a gzip
// stream of its file. It writes nothing if the store is damaged. Commits go on
// however slowly w takes the bytes, for which the data directory needs room for
// a second copy of the store.
func (s *Store) Backup(w io.Writer) error {
	// An open transaction keeps bbolt from reusing pages, and stops the commit
	// that has to map more of the file. So it lasts only for a local copy.
	spool, err := os.CreateTemp(filepath.Dir(s.path), copyPattern)
	if err != nil {
		return err
	}
	defer spool.Close()
	err = s.view(func(tx *bolt.Tx) error {
		if err := checkRoom(spool, tx.Size()+min(tx.Size(), commitRoom)); err != nil {
			return err
		}
		_, err := tx.WriteTo(spool)
		return err
	})
	if err == nil {
		err = s.guard(func() error { return inspect(spool.Name(), false, check) })
	}
	if err := errors.Join(err, os.Remove(spool.Name())); err != nil {
		return err
	}
	if _, err := spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	zip, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // fails only for a level that does not exist
	if _, err := io.Copy(zip, spool); err != nil {
		return err
	}
	return zip.Close()
}

// checkRoom keeps a backup from filling the disk, which would end the server.
func checkRoom(file *os.File, need int64) error {
	var disk unix.Statfs_t
	if err := unix.Fstatfs(int(file.Fd()), &disk); err != nil {
		return err
	}
	// A file system without a size, such as ramfs, says that it has no blocks.
	if free := disk.Bavail * uint64(disk.Bsize); disk.Blocks > 0 && free < uint64(need) {
		return fmt.Errorf("a backup needs %d free bytes beside the store, and the disk has %d; make room there", need, free)
	}
	return nil
}

// Salvage writes a backup of the live state of a damaged store, if that part is
// whole. It has no history, and may lack the last commit. The store must not be open.
func Salvage(dir string, w io.Writer) error {
	live, err := readClosed(dir, true, func(*bolt.Tx) error { return nil })
	if err != nil {
		return reword(err, errDamaged, "the damage has not spared the jobs and live tasks; restore a backup")
	}
	scratch, err := os.MkdirTemp("", "tender-salvage-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	s, err := Open(scratch, Options{})
	if err != nil {
		return err
	}
	if err = s.Commit(live); err == nil {
		err = s.Backup(w)
	}
	return errors.Join(err, s.Close())
}

// reword replaces a cause in an error, where the way out that it names is the very one that has failed.
func reword(err, cause error, text string) error {
	if !errors.Is(err, cause) {
		return err
	}
	return errors.New(strings.Replace(err.Error(), cause.Error(), text, 1))
}

func removeCopies(dir string) error {
	names, err := fs.Glob(os.DirFS(dir), copyPattern)
	for _, name := range names {
		err = errors.Join(err, os.Remove(filepath.Join(dir, name)))
	}
	return err
}

// RestoreOptions are the settings of Restore. The zero value is valid.
type RestoreOptions struct {
	// Replace allows it to replace a store. Without it, that is an error that wraps fs.ErrExist.
	Replace bool
	// KeepAs, if set, is a new path on the same file system for the store that is replaced.
	KeepAs string
	// Prepare, if set, is given the verified store before that is put in place, and
	// while the directory is locked. It may commit to it. Its error ends the restore.
	Prepare func(*Store) error
}

// Restore verifies what Backup wrote, as Check does, and makes it the store in
// dir, which must not be open. Whenever it fails or the machine stops, dir has
// either the store that it had or the whole new one.
func Restore(dir string, backup io.Reader, options RestoreOptions) (err error) {
	lock, err := lockDir(dir)
	if err != nil {
		return fmt.Errorf("data directory %s: %w", dir, err)
	}
	defer func() { err = errors.Join(err, release(lock)) }()
	path := filepath.Join(dir, dataFile)
	_, err = os.Lstat(path)
	replaces := err == nil
	if replaces && !options.Replace {
		return fmt.Errorf("store %s: %w", path, fs.ErrExist)
	}
	draft, err := os.CreateTemp(dir, copyPattern)
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(unpack(draft, backup), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	s := &Store{path: "in the backup", history: 100}
	if err := s.guard(func() error { return inspect(draft.Name(), false, check) }); err != nil {
		return reword(reword(err, errDamaged, "it is damaged; take another backup"), errForeign, "it is not one of Tender's, or its start is damaged; take another backup")
	}
	if options.Prepare != nil {
		if s.db, err = openBolt(draft.Name(), bolt.Options{}); err != nil {
			return err
		}
		if err := errors.Join(options.Prepare(s), s.db.Close()); err != nil {
			return err
		}
	}
	if replaces && options.KeepAs != "" {
		if err := errors.Join(os.Link(path, options.KeepAs), syncDir(filepath.Dir(options.KeepAs))); err != nil {
			return err
		}
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	return syncDir(dir)
}

func unpack(into io.Writer, backup io.Reader) error {
	zip, err := gzip.NewReader(backup)
	if err == nil {
		_, err = io.Copy(into, zip)
	}
	if _, isIO := errors.AsType[*fs.PathError](err); err != nil && !isIO {
		return fmt.Errorf("the backup is cut short or damaged, or is not one of Tender's (%w); take another", err)
	}
	return err
}
