// Package sandbox keeps tasks' working directories, and removes the old ones.
//
// A directory's name holds its time of creation and a digest of its owner, so
// the listing alone tells a restarted cluster whose each one is.
package sandbox

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Latest names the newest run of a task.
const Latest = "latest"

var runName = regexp.MustCompile(`^\d{19}-([0-9a-f]{24})$`)

// Owner is the task that a sandbox belongs to.
type Owner struct{ Agent, Framework, Task string }

func (o Owner) digest() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%q", o.Agent, o.Framework, o.Task))
	return fmt.Sprintf("%x", sum[:12])
}

// Retention says which sandboxes of ended tasks stay: the newest Count, each for at most Age.
type Retention struct {
	Count int
	Age   time.Duration
}

type ended struct {
	run string
	at  time.Time
}

// Directory holds all the sandboxes of one cluster.
type Directory struct {
	root *os.Root
	lock *os.File
	keep Retention
	log  *slog.Logger

	mu     sync.Mutex
	latest map[string]string // By the owner's digest.
	ended  []ended           // Oldest first.
}

// Open takes sole use of the directory. The sandboxes already in it count as ended.
func Open(path string, keep Retention, log *slog.Logger) (*Directory, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o755); err != nil {
		return nil, err
	}
	d := &Directory{keep: keep, log: log, latest: map[string]string{}}
	if d.lock, err = os.Open(path); err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(d.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(
			fmt.Errorf("%s is in use by another local cluster (%w): stop it, or choose another data directory", path, err),
			d.lock.Close())
	}
	if d.root, err = os.OpenRoot(path); err != nil {
		return nil, errors.Join(err, d.lock.Close())
	}
	if err := d.load(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Directory) load() error {
	entries, err := fs.ReadDir(d.root.FS(), ".")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		parts := runName.FindStringSubmatch(entry.Name())
		if parts == nil {
			continue // Not ours to remove.
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		d.latest[parts[1]] = entry.Name()
		d.ended = append(d.ended, ended{entry.Name(), info.ModTime()})
	}
	slices.SortStableFunc(d.ended, func(a, b ended) int { return a.at.Compare(b.at) })
	return nil
}

// Close lets another cluster use the directory.
func (d *Directory) Close() error {
	// Closing alone would leave the lock with a child that is between fork and exec.
	return errors.Join(syscall.Flock(int(d.lock.Fd()), syscall.LOCK_UN), d.lock.Close(), d.root.Close())
}

// NewRun names a new sandbox of the owner. The name serves as the container ID.
func NewRun(owner Owner) string {
	return fmt.Sprintf("%019d-%s", time.Now().UnixNano(), owner.digest())
}

func digestOf(run string) string {
	_, digest, _ := strings.Cut(run, "-")
	return digest
}

// Create makes the sandbox that NewRun named, and returns its absolute path.
func (d *Directory) Create(run string) (string, error) {
	if err := d.root.Mkdir(run, 0o750); err != nil {
		return "", fmt.Errorf("create a sandbox in %s: %w", d.root.Name(), err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.latest[digestOf(run)] = run
	return filepath.Join(d.root.Name(), run), nil
}

// Enter opens a run of the owner, or its Latest. No path or link leads out of the result.
func (d *Directory) Enter(owner Owner, run string) (*os.Root, error) {
	digest := owner.digest()
	if run == Latest {
		d.mu.Lock()
		run = d.latest[digest]
		d.mu.Unlock()
	}
	if !runName.MatchString(run) || digestOf(run) != digest {
		return nil, fs.ErrNotExist
	}
	// A task may have put a link in the place of its own sandbox.
	if info, err := d.root.Lstat(run); err != nil || !info.IsDir() {
		return nil, fs.ErrNotExist
	}
	return d.root.OpenRoot(run)
}

// Release says that the run's task has ended, and collects what is no longer kept.
func (d *Directory) Release(run string) {
	now := time.Now()
	// The time is for the next start. A sandbox that its task removed has no use for one.
	_ = d.root.Chtimes(run, now, now)
	d.mu.Lock()
	d.ended = append(d.ended, ended{run, now})
	d.mu.Unlock()
	d.Collect(now)
}

// Collect removes the sandboxes that are past retention.
func (d *Directory) Collect(now time.Time) {
	for run := d.takeExpired(now); run != ""; run = d.takeExpired(now) {
		if err := d.remove(run); err != nil {
			d.log.Warn("cannot remove an old sandbox", "path", filepath.Join(d.root.Name(), run), "error", err)
		}
	}
}

func (d *Directory) takeExpired(now time.Time) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.ended) == 0 || len(d.ended) <= d.keep.Count && now.Sub(d.ended[0].at) <= d.keep.Age {
		return ""
	}
	run := d.ended[0].run
	d.ended = d.ended[1:]
	if d.latest[digestOf(run)] == run {
		delete(d.latest, digestOf(run))
	}
	return run
}

func (d *Directory) remove(run string) error {
	if err := d.root.RemoveAll(run); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// Tasks leave read-only directories behind; Go's module cache is one.
	err := fs.WalkDir(d.root.FS(), run, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		return d.root.Chmod(path, 0o700)
	})
	return errors.Join(err, d.root.RemoveAll(run))
}
