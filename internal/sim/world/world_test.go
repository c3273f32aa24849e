package world_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/sim/world"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
)

// A reliable world ends when nothing more can happen, which a slow rollout must not look like.
func TestSlowRolloutRunsToItsEnd(t *testing.T) {
	for name, more := range map[string]string{
		"beside the old task": "",
		"on a volume":         ", role: prod, persistent: {path: data, size: 100}",
	} {
		t.Run(name, func(t *testing.T) {
			resources, err := offers.Parse("cpus:8;mem:4096;disk:1000")
			if err != nil {
				t.Fatal(err)
			}
			w, err := world.New(world.Config{Agents: []agentfile.Agent{{Hostname: "a", Resources: resources}}, Roles: []string{"prod"}})
			if err != nil {
				t.Fatal(err)
			}
			for version, least := range []time.Duration{time.Hour, 3 * time.Hour} {
				command, began := fmt.Sprint("serve ", version), w.Now()
				specs, err := jobs.Read("web.yaml", fmt.Appendf(nil, `{name: web, kind: service, command: %s, instances: 3, resources: {cpus: 1, mem: 64},
					health: {command: check}, leave_delay: 20m, rollout: {min_healthy: 1h, deadline: 2h}%s}`, command, more))
				if err != nil {
					t.Fatal(err)
				}
				if err := w.Apply(specs); err != nil {
					t.Fatal(err)
				}
				for w.Step(1000 * time.Hour) {
					continue
				}
				job, _ := w.Core().Job("web")
				alive, took := w.Alive(), w.Now()-began
				if w.Err() != nil || job.State != "healthy" || len(alive) != 3 || took < least || took > 24*time.Hour {
					t.Fatalf("after %s the job is %s, with %d tasks: %v", took, job.State, len(alive), w.Err())
				}
				for _, task := range alive {
					if task.Command != command || (task.Volume != "") != (more != "") {
						t.Errorf("task %s runs %q on the volume %q", task.ID, task.Command, task.Volume)
					}
				}
			}
		})
	}
}
