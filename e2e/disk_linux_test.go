//go:build ci

package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const diskSize = 4 << 20

// mount gives a data directory a small disk of its own, which takes root.
func (c cluster) mount(name string) string {
	dir := filepath.Join(c.dir, name)
	check(c.t, os.Mkdir(dir, 0o700))
	check(c.t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=4m"))
	c.t.Cleanup(func() { check(c.t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}

func fill(t *testing.T, ballast string) {
	if err := os.WriteFile(ballast, make([]byte, diskSize), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
}

func (c cluster) expectRefusedStart(pattern string) {
	c.t.Helper()
	c.offline(1, pattern, "server", "--master", c.master, "--data-dir", "state", "--listen", "127.0.0.1:0")
}

func TestFullDiskLosesNothingConfirmed(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	ballast := filepath.Join(c.mount("state"), "ballast")
	s := c.startServer()
	undisturbed := c.sleeper(s, "web")
	fill(t, ballast)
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

func TestReplicaOnAFullDiskLeavesAndComesBack(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	s := c.newSet()
	full := s.members[1]
	ballast := filepath.Join(c.mount(full.state), "ballast")
	s.start()
	undisturbed := c.sleeper(s.server, "web")
	s.handTo(full)
	fill(t, ballast)

	// It is the leader at first, and then a follower that its supervisor starts again.
	var names []string
	for p := full.process; ; p = full.launch() {
		eventually(t, func() error {
			names = append(names, fmt.Sprint("job", len(names)))
			if s.apply(`{name: %s, command: %q, on_demand: true}`, names[len(names)-1], strings.Repeat("#", 20_000)); !p.ended() {
				return errors.New("the replica on the full disk runs on")
			}
			return nil
		})
		p.await(`cannot write to the (log|store) .*mend the cause.*no space left on device`)
		if status := p.wait(); status != 1 || strings.Contains(p.output(), "empty this data directory") {
			t.Errorf("exit status %d after:\n%s", status, p.output())
		}
		if p != full.process {
			break
		}
	}
	s.leader().expectJobs(names...)

	check(t, os.Remove(ballast))
	s.start()
	s.handTo(full)
	full.expectJobs(names...)
	undisturbed(full.server)
}

func TestReadOnlyDirectoryIsRefused(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:1024")
	dir := c.mount("state")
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
