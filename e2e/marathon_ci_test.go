//go:build ci

package e2e

import (
	"os/exec"
	"strings"
	"testing"
)

// TestMarathonPython has the client marathon-python, from Debian, deploy through a replica that does not lead.
func TestMarathonPython(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:2;mem:1024")
	token := strings.TrimPrefix(grant(t, c.dir, "op", "admin"), "TENDER_TOKEN=")
	s := c.newSet("--marathon-api", "--tokens", "tokens")
	for _, r := range s.members {
		r.start()
	}
	follower := s.members[0]
	if follower.await(`msg="new leader" leader=(\S+) `) == follower.raft {
		follower = s.members[1]
	}
	// Debian's packages are for its own Python, which need not be the first in PATH.
	if out, err := exec.CommandContext(t.Context(), "/usr/bin/python3", "testdata/marathon_client.py", follower.addr, token).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
