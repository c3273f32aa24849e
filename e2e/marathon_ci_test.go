//go:build ci

package e2e

import (
	"errors"
	"fmt"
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
	s.start()
	s.useToken(token)
	// The client repeats no request, and its stream of events ends with the lead.
	s.steadily(func() error {
		s.deleteJobs()
		follower := s.others(s.leader())[0]
		// Debian's packages are for its own Python, which need not be the first in PATH.
		if out, err := exec.CommandContext(t.Context(), "/usr/bin/python3", "testdata/marathon_client.py", follower.addr, token).CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, out)
		}
		return nil
	})
}

// deleteJobs returns when no job is left.
func (s *set) deleteJobs() {
	s.t.Helper()
	eventually(s.t, func() error {
		left, err := s.Jobs(s.t.Context())
		for _, job := range left {
			err = errors.Join(err, fmt.Errorf("%s is left", job.Name), s.Delete(s.t.Context(), job.Name))
		}
		return err
	})
}
