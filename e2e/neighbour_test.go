package e2e

import (
	"testing"

	"github.com/tender/tender/client"
)

func TestTwoFrameworksShareAnAgent(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:2;mem:1024")
	s := c.startServer("--usage-interval", "1s")
	other := c.startServer("--usage-interval", "1s", "--name", "other", "--data-dir", "other", "--roles", "guest")
	const spec = `{name: %s, resources: {cpus: %g}, ports: [{name: http}], command: exec sleep 1000, ` + brisk + `}`

	other.apply(spec, "web", 1.0)
	theirs := other.awaitState("web", client.Healthy)[0]
	s.apply(spec, "large", 1.5)
	s.awaitOutput("why large", `Nearest miss: a1 .*0\.5 cpus`)
	// What is too little for the one that waits is not kept from the other.
	other.tender("run", "--cpus", "1", "--", "true")

	s.apply(spec, "web", 0.5)
	ours := s.awaitState("web", client.Healthy)[0]
	if ours.Ports[0] == theirs.Ports[0] {
		t.Errorf("both have the port %d", ours.Ports[0].Host)
	}
	s.awaitOutput("usage", `^a1 +1 `)

	other.tender("delete", "web", "--wait")
	s.awaitState("large", client.Healthy)
	if unknown := s.status().UnknownTasks; len(unknown) > 0 {
		t.Errorf("unknown tasks: %+v", unknown)
	}
}
