//go:build ci

package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

const diskSize = 4 << 20

// mountState gives the server's directory a small disk of its own, which takes root.
func (c cluster) mountState() string {
	dir := filepath.Join(c.dir, "state")
	check(c.t, os.Mkdir(dir, 0o700))
	check(c.t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=4m"))
	c.t.Cleanup(func() { check(c.t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

func (c cluster) expectRefusedStart(pattern string) {
	c.t.Helper()
	c.offline(1, pattern, "server", "--master", c.master, "--data-dir", "state", "--listen", "127.0.0.1:0")
}

func TestFullDiskLosesNothingConfirmed(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	ballast := filepath.Join(c.mountState(), "ballast")
	s := c.startServer()
	undisturbed := c.sleeper(s, "web")
	if err := os.WriteFile(ballast, make([]byte, diskSize), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	c.offline(1, "a backup needs .* make room", "backup", "b.gz", "--addr", s.addr)
	info, err := os.Stat(ballast)
	check(t, err)
	check(t, os.Truncate(ballast, info.Size()-200<<10))

	confirmed, refusal := s.writeUntilRefused(t.Context())
	t.Logf("%d writes were confirmed, and then: %v", len(confirmed), refusal)
	s.await("tasks keep running.*no space left on device")
	if status := s.wait(); status != 1 {
		t.Errorf("exit status %d", status)
	}
	c.offline(0, "No damage", "store", "check", "--data-dir", "state")

	// A supervisor starts it again while the disk is still full.
	s = c.startServer()
	s.expectJobs(confirmed...)
	s.stop(syscall.SIGKILL)
	check(t, os.Remove(ballast))
	s = c.startServer()
	s.expectJobs(confirmed...)
	undisturbed(s)
	s.tender("run", "--", "true")
}

func TestReadOnlyDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	dir := c.mountState()
	s := c.startServer()
	undisturbed := c.sleeper(s, "web")
	s.tender("backup", "b.gz")
	s.stop(syscall.SIGKILL)

	check(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	c.expectRefusedStart("data directory state: .*read-only file system")
	c.offline(1, "read-only file system", "restore", "b.gz", "--data-dir", "state", "--replace")
	c.offline(0, "No damage: 1 job", "store", "check", "--data-dir", "state")

	check(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT, ""))
	undisturbed(c.startServer())
}
