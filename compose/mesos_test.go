//go:build ci && mesos

package compose

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// TestMesosProfile runs the images that docker-compose.yml, or the environment, names for ZooKeeper and Mesos.
func TestMesosProfile(t *testing.T) {
	s := startStack(t, "tender")
	s.wantTasksToOutlast("restart master", "up -d --force-recreate --no-deps tender")
	for _, commands := range [][]string{
		// Left to itself, Docker would give the agents each other's address in one of these two orders.
		{"stop agent-1 agent-2", "start agent-2", "start agent-1"},
		{"stop agent-1 agent-2", "start agent-1", "start agent-2"},
		{"down", "up -d"},
	} {
		before := allTasks(t, s.api, s.token)
		for _, command := range commands {
			s.run(strings.Fields(command)...)
		}
		s.awaitHealth()
		var fresh []task
		await(t, func() error {
			fresh = slices.DeleteFunc(allTasks(t, s.api, s.token), func(now task) bool {
				return now.State != "TASK_RUNNING" || slices.ContainsFunc(before, func(old task) bool { return old.ID == now.ID })
			})
			if len(fresh) != 2 {
				return fmt.Errorf("after %v these tasks are new: %v, want 2", commands, fresh)
			}
			return nil
		})
		wantServing(t, s.api, s.token, fresh, "/again")
	}
}
