package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/tender/tender/client"
)

// database counts its starts in its volume.
const database = `{name: db, role: prod, persistent: {path: data, size: 10}, ports: [{name: sql}], ` + brisk + `,
	command: 'echo start >> data/log; echo starts: $(grep -c start data/log); exec sleep 1000'}`

func (s *server) awaitStarts(n int) {
	s.t.Helper()
	s.awaitOutput("logs db", fmt.Sprintf(`\Astarts: %d\n\z`, n))
}

func TestAVolumeKeepsItsDataUntilItIsDestroyed(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:1;mem:256;disk:100")
	s := c.startServer("--roles", "prod")
	s.apply(database)
	first := s.awaitState("db", client.Healthy)[0]
	s.awaitStarts(1)
	s.stop(syscall.SIGKILL)
	s = c.startServer("--roles", "prod")
	s.awaitReady()
	s.tender("kill", first.ID)
	s.awaitStarts(2)
	contains(t, s.exits(1, "volume", "destroy", "db", "0"), "uses that volume")

	s.tender("delete", "db", "--wait")
	contains(t, strings.Join(strings.Fields(s.tender("volume", "list")), " "), "db 0 ready 10MiB a1 prod anonymous")
	s.apply(database)
	s.awaitStarts(3)

	s.tender("scale", "db", "0", "--wait")
	s.tender("volume", "destroy", "db", "0")
	s.awaitText("/v1/volumes", `"volumes":[]`)
	eventually(t, func() error {
		for _, resource := range c.agents()[0].TotalResources {
			if len(resource.Reservations) > 0 {
				return fmt.Errorf("still reserved: %+v", resource)
			}
		}
		return nil
	})
	s.tender("scale", "db", "1", "--wait")
	s.awaitStarts(1)
}

func TestAVolumeOutlastsDev(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeAgents(t, dir, "cpus:1;mem:256;disk:100")
	writeFile(t, dir, "db.yaml", database)
	args := []string{"--agents", "agents.yaml", "--roles", "prod", "-f", "db.yaml"}
	dev := startDev(t, dir, args...)
	dev.awaitState("db", client.Healthy)
	dev.awaitStarts(1)

	dev.stop(syscall.SIGINT)
	dev = startDev(t, dir, args...)
	port := dev.await(`db: instance 0 has 127.0.0.1:(\d+)\n`)
	// The address is that of a new task, and not of the one that the store remembered.
	live, err := dev.Tasks(t.Context(), client.TaskQuery{Live: true})
	if err != nil || len(live) != 1 || live[0].Attempt != 2 || !live[0].Serving || fmt.Sprint(live[0].Ports[0].Host) != port {
		t.Fatalf("dev named the port %s, and the tasks are %+v, %v", port, live, err)
	}
	dev.awaitStarts(2)
}
