package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/client"
)

func TestChangedSpecReplacesTasksOneAtATime(t *testing.T) {
	t.Parallel()
	const instances = 3
	s := startClusterIn(t, t.TempDir()).startServer()
	const spec = `{name: web, instances: %d, ` + brisk + `, env: {COLOUR: %s}, command: "echo $COLOUR; exec sleep 1000"}`
	s.apply(spec, instances, "blue")
	s.awaitState("web", client.Healthy)
	s.apply(spec, instances, "green")
	all := s.awaitState("web", client.Healthy)
	if len(all) != 2*instances {
		t.Fatalf("%d tasks, want an old and a new one for each of %d instances: %+v", len(all), instances, all)
	}

	// A replacement lasts from its first step, whichever that is, to its last.
	type replacement struct{ from, to time.Time }
	var replacements []replacement
	for _, old := range all[:instances] {
		i := slices.IndexFunc(all, func(task client.Task) bool { return task.Version == 2 && task.Instance == old.Instance })
		if i < 0 || old.State != "TASK_KILLED" || all[i].State != "TASK_RUNNING" {
			t.Fatalf("instance %d was not replaced: %+v", old.Instance, all)
		}
		if old.Ended.Before(all[i].Started) {
			t.Errorf("instance %d was stopped before its replacement ran, although there is room for both", old.Instance)
		}
		steps := []time.Time{old.Ended, all[i].Launched, all[i].Started}
		replacements = append(replacements, replacement{slices.MinFunc(steps, time.Time.Compare), slices.MaxFunc(steps, time.Time.Compare)})
	}
	slices.SortFunc(replacements, func(a, b replacement) int { return a.from.Compare(b.from) })
	for i, r := range replacements[1:] {
		if r.from.Before(replacements[i].to) {
			t.Errorf("a replacement began at %v, and the one before lasted until %v", r.from, replacements[i].to)
		}
	}
	eventually(t, func() error {
		if logs := s.tender("logs", "web"); strings.Count(logs, "green") != instances || strings.Contains(logs, "blue") {
			return fmt.Errorf("logs:\n%s", logs)
		}
		return nil
	})
}

func TestFollowingAServiceGoesOnWithItsNextTask(t *testing.T) {
	t.Parallel()
	s := startClusterIn(t, t.TempDir()).startServer()
	s.apply(`{name: web, command: "echo I am $TENDER_TASK_ID; exec sleep 1000"}`)
	follower := start(t, s.cli("logs", "-f", "web"))
	first := follower.await(`I am (\S+)\n`)
	s.tender("kill", first)
	if second := follower.await(`I am \S+\nI am (\S+)\n`); second == first {
		t.Errorf("the output of %s came twice", first)
	}
	s.tender("delete", "web")
	if status := follower.wait(); status != 0 {
		t.Errorf("after the delete, logs -f gave exit status %d", status)
	}
}
