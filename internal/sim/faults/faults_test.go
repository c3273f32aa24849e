package faults_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/tender/tender/internal/sim/faults"
)

var (
	seeds = flag.Uint64("seeds", 300, "how many seeds to run")
	seed  = flag.Uint64("seed", 0, "run this seed alone, and print all that happens")
)

func TestInvariants(t *testing.T) {
	if *seed != 0 {
		if err := faults.Run(faults.Options{Seed: *seed, Trace: os.Stdout}); err != nil {
			t.Fatal(err)
		}
		return
	}
	parts := uint64(runtime.GOMAXPROCS(0))
	for part := range parts {
		t.Run(fmt.Sprint(part), func(t *testing.T) {
			t.Parallel()
			for n, failures := part+1, 0; n <= *seeds && failures < 5; n += parts {
				if err := faults.Run(faults.Options{Seed: n}); err != nil {
					failures++
					t.Errorf("%v\nreplay: go test ./internal/sim/faults -run Invariants -seed %d", err, n)
				}
			}
		})
	}
}

// A check that has nothing to check passes too.
func TestSituationsComeUp(t *testing.T) {
	const runs = 200
	counts := map[string]int{}
	for n := range uint64(runs) {
		seen := map[string]bool{}
		if err := faults.Run(faults.Options{Seed: n + 1, Seen: seen}); err != nil {
			t.Fatal(err)
		}
		for situation := range seen {
			counts[situation]++
		}
	}
	for _, situation := range []string{
		"a task is stopped after its replacement: replaced by another version", "a task is stopped after its replacement: its agent is drained",
		"a task is stopped before its replacement: replaced by another version", "a task is stopped before its replacement: its agent is drained",
		"several tasks are replaced at once", "a task that must go is blocked in the calm", "task.unhealthy", "a task gets a secret",
		"a canary is launched", "the stable version is launched while canaries wait", "canaries wait for a promote in the calm", "rollout.promoted",
		"a version by restart", "a version by rollback", "a version by revert", "rollout.superseded", "job.resumed",
		"agent.drained", "agent.undrained", "an inverse offer is accepted",
		"an instance comes back to its volume", "an instance gets a new volume", "an instance waits for its volume in the calm", "volume.destroyed",
		"a tree is refused", "the tree changes under tasks", "a job is refused by its queue", "a task moves to another queue or owner",
		"a task is launched in a partition", "a job has tasks in the partition that it has left", "a charge is corrected for late news",
		"a job waits in the calm for queue_max", "a job waits in the calm for queue_max_running_jobs",
		"agent.held", "an offer is kept for a hold", "a batch task is preempted", "a task is stopped before its replacement: preempted",
	} {
		if t.Logf("%3d %s", counts[situation], situation); counts[situation] < 6 {
			t.Errorf("only %d of %d seeds have this: %s", counts[situation], runs, situation)
		}
	}
}

func TestSabotageIsCaught(t *testing.T) {
	for name, c := range map[string]struct {
		sabotage faults.Sabotage
		want     string
	}{
		"acknowledge before the commit": {faults.AcknowledgeBeforeCommit, "invariant 2"},
		"accept before the commit":      {faults.AcceptBeforeCommit, "invariant 2"},
		"never repeat a kill":           {faults.KillOnlyOnce, "invariant 9"},
		"do not store a kill":           {faults.KillNotStored, "invariant 9"},
		"ignore min_healthy":            {faults.IgnoreMinHealthy, "instances healthy and not"},
		"take every task for healthy":   {faults.IgnoreHealthCheck, "instances healthy and not"},
		"ignore max_unavailable":        {faults.IgnoreMaxUnavailable, "instances healthy and not"},
		"ignore max_surge":              {faults.IgnoreMaxSurge, "extra tasks"},
		"ignore canary":                 {faults.IgnoreCanary, "before a promote"},
		"ignore leave_delay":            {faults.IgnoreLeaveDelay, "leave_delay"},
		"ignore maintenance":            {faults.IgnoreMaintenance, "maintenance is near"},
		"never finish a rollout":        {faults.NeverRollOut, "invariant 16"},
		"do not store a drain":          {faults.DrainNotStored, "invariant 1: agent"},
		"do not store a pause":          {faults.PauseNotStored, "paused=false"},
		"lose the record of a volume":   {faults.VolumeNotStored, "forgotten without the command"},
		"destroy a volume unasked":      {faults.DestroyUnasked, "destroyed without the command"},
		"skip an event":                 {faults.EventSkipped, "events: "},
		"do not store new queues":       {faults.QueuesNotStored, "invariant 1: the queues"},
		"ignore max":                    {faults.IgnoreMaximum, "over its limit: [queue_max]"},
		"ignore max_running_jobs":       {faults.IgnoreMaxRunningJobs, "over its limit: [queue_max_running_jobs]"},
		"lose a charge":                 {faults.ChargeLost, "resource-seconds"},
		"keep offers without a hold":    {faults.OffersNotDeclined, "its agent is not held"},
	} {
		t.Run(name, func(t *testing.T) {
			for n := range uint64(200) {
				if err := faults.Run(faults.Options{Seed: n + 1, Sabotage: c.sabotage}); err != nil && strings.Contains(err.Error(), c.want) {
					return
				}
			}
			t.Errorf("no seed of 200 failed with %q", c.want)
		})
	}
}

// These lie beyond the default seeds, and have each shown a fault.
func TestSeedsOfTheSoak(t *testing.T) {
	for _, n := range []uint64{25437, 36574, 48282, 49797, 51150, 77423, 78960, 93677, 95231, 97914, 98773} {
		if err := faults.Run(faults.Options{Seed: n}); err != nil {
			t.Error(err)
		}
	}
}

func TestSameSeedSameRun(t *testing.T) {
	for n := range uint64(10) {
		var traces [2]bytes.Buffer
		for i := range traces {
			if err := faults.Run(faults.Options{Seed: n + 1, Trace: &traces[i]}); err != nil {
				t.Fatal(err)
			}
		}
		if traces[0].Len() == 0 || !bytes.Equal(traces[0].Bytes(), traces[1].Bytes()) {
			t.Errorf("seed %d gave two different runs", n+1)
		}
	}
}
