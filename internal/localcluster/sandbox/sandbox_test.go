package sandbox

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func open(t *testing.T, path string) *Directory {
	d, err := Open(path, Retention{Count: 2, Age: time.Hour}, slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func create(t *testing.T, d *Directory, task string) (run, path string) {
	run = NewRun(Owner{Task: task})
	path, err := d.Create(run)
	if err != nil {
		t.Fatal(err)
	}
	return run, path
}

func wantKept(t *testing.T, d *Directory, want ...string) {
	t.Helper()
	got := slices.DeleteFunc([]string{"live", "a", "b", "c"}, func(task string) bool {
		root, err := d.Enter(Owner{Task: task}, Latest)
		return err != nil || root.Close() != nil
	})
	if !slices.Equal(got, want) {
		t.Errorf("kept %v, want %v", got, want)
	}
}

func TestOnlyEndedSandboxesAreCollectedByCountAndAge(t *testing.T) {
	path := t.TempDir()
	if err := os.Mkdir(filepath.Join(path, "notes"), 0o755); err != nil {
		t.Fatal(err)
	}
	d := open(t, path)
	create(t, d, "live")
	for _, task := range []string{"a", "b", "c"} {
		run, sandbox := create(t, d, task)
		if err := os.MkdirAll(sandbox+"/readonly/cache", 0o755); err != nil || os.Chmod(sandbox+"/readonly", 0o500) != nil {
			t.Fatal("cannot make a read-only directory:", err)
		}
		d.Release(run)
	}
	wantKept(t, d, "live", "b", "c")
	d.Collect(time.Now().Add(2 * time.Hour))
	wantKept(t, d, "live")
	d.Close()

	d = open(t, path)
	defer d.Close()
	wantKept(t, d, "live")
	d.Collect(time.Now().Add(2 * time.Hour))
	if left, _ := os.ReadDir(path); len(left) != 1 || left[0].Name() != "notes" {
		t.Errorf("left %v, want only what is not a sandbox", left)
	}
}

func TestAnOwnerEntersOnlyItsOwnSandbox(t *testing.T) {
	d := open(t, t.TempDir())
	defer d.Close()
	other, _ := create(t, d, "b")
	_, path := create(t, d, "a")
	if _, err := d.Enter(Owner{Task: "a"}, other); err == nil {
		t.Error("entered another task's run")
	}
	if err := os.Remove(path); err != nil || os.Symlink(other, path) != nil {
		t.Fatal("cannot replace the sandbox:", err)
	}
	wantKept(t, d, "b")
}
