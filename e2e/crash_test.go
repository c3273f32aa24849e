package e2e

import (
	"strings"
	"testing"
)

func TestAWaitShowsACrashOnceAndLongBeforeTheDeadline(t *testing.T) {
	t.Parallel()
	s := startCluster(t, "cpus:1;mem:512").startServer()
	writeFile(t, s.cmd.Dir, "web.yaml", `{name: web, command: 'echo no database >&2; exit 1', health: {command: 'false'}}`)
	wait := start(t, s.cli("apply", "-f", "web.yaml", "--wait"))
	wait.await(`\n  \| no database\n`)
	s.tender("delete", "web")
	if wait.wait(); strings.Count(wait.output(), "after crashing") != 1 || strings.Count(wait.output(), "no database") != 1 {
		t.Errorf("the crash is not told once:\n%s", wait.output())
	}
}
