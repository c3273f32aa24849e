//go:build ci

// Package compose tests the Dockerfile and docker-compose.yml on the Docker engine.
package compose

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// project is the repository's Compose file under a name and settings of its own.
type project struct {
	t    *testing.T
	name string
	env  []string
}

func newProject(t *testing.T, env ...string) project {
	return project{t, "tender-test-" + strings.ToLower(rand.Text()[:8]), env}
}

func (p project) command(args ...string) *exec.Cmd {
	cmd := exec.Command("docker-compose", append([]string{"--project-name", p.name}, args...)...)
	cmd.Dir, cmd.Env = "..", append(os.Environ(), p.env...)
	return cmd
}

func (p project) run(args ...string) string {
	p.t.Helper()
	return output(p.t, p.command(args...))
}

// containers returns a line in the format for each of the project's containers.
func (p project) containers(format string) []string {
	return strings.Split(run(p.t, "docker", "ps", "--all", "--filter", p.filter(), "--format", format), "\n")
}

func (p project) filter() string { return "label=com.docker.compose.project=" + p.name }

func (p project) awaitHealth() {
	p.t.Helper()
	await(p.t, func() error {
		for _, line := range p.containers("{{.Names}} {{.Status}}") {
			if !strings.HasSuffix(line, "(healthy)") {
				return fmt.Errorf("not healthy: %s", line)
			}
		}
		return nil
	})
}

func (p project) remove() {
	if p.t.Failed() {
		logs, _ := p.command("--profile", "local", "logs", "--no-color").CombinedOutput()
		p.t.Logf("%s", logs)
	}
	p.run("--profile", "local", "down", "--volumes", "--rmi", "local")
	for _, list := range [][]string{{"ps", "--all"}, {"volume", "ls"}, {"network", "ls"}} {
		if left := run(p.t, "docker", append(list, "--quiet", "--filter", p.filter())...); left != "" {
			p.t.Errorf("docker %s still shows %s", list, left)
		}
	}
	// Each build leaves its first stage behind. Newer ones may belong to a run under way.
	run(p.t, "docker", "image", "prune", "--force", "--filter", "label="+standInLabel, "--filter", "until=1h")
}

func await(t *testing.T, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		if err := check(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
