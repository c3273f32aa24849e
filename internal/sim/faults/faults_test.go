package faults_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/tender/tender/internal/sim/faults"
)

const defaultSeeds = 300

var (
	seeds = flag.Uint64("seeds", defaultSeeds, "how many seeds to run")
	first = flag.Uint64("first", 1, "the first of those seeds")
	seed  = flag.Uint64("seed", 0, "run this seed alone, and print all that happens")
)

func TestMain(m *testing.M) {
	// A run keeps little and drops much.
	debug.SetGCPercent(800)
	m.Run()
}

type scenario struct {
	seed  uint64
	focus faults.Focus
}

// passed has the situations of the default seeds that TestInvariants has run, so that they need not run again.
var passed sync.Map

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
			for n, failures := *first+part, 0; n < *first+*seeds && failures < 5; n += parts {
				seen := map[string]bool{}
				if err := faults.Run(faults.Options{Seed: n, Seen: seen}); err != nil {
					failures++
					t.Errorf("%v\nreplay: go test ./internal/sim/faults -run Invariants -seed %d", err, n)
				} else if n <= defaultSeeds {
					passed.Store(scenario{n, faults.FocusOf(n)}, seen)
				}
			}
		})
	}
}

// A check that has nothing to check passes too.
func TestSituationsComeUp(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		focus      faults.Focus
		runs       uint64
		situations []string
	}{
		"services": {faults.Services, 300, []string{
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
			"a failed instance is tried again", "a lost task costs no retry", "a lost task is not made good, for at_most_once", "a task times out",
			"parallelism holds instances back",
			"a service of an unknown user backs off", "a batch task of an unknown user is tried again", "an unknown user uses up the retries",
			"a service that kills its executors backs off", "an executor's death costs no retry", "an executor's death is not made good, for at_most_once",
			"a held agent gets a new ID", "a drained agent gets a new ID", "an agent gets a new ID in maintenance", "an instance finds its volume under a new agent ID",
			"a unique hostname is used again under a new ID", "a hostname that two agents have had means the new one",
		}},
		"schedules": {faults.Schedules, 50, []string{
			"a run is skipped", "a run waits for an earlier one", "runs overlap", "a due time replaces a run", "a due time runs late", "a due time waits for news",
			"a due time is missed for max_lateness", "one record stands for many missed times", "a due time runs after the clock was set back",
			"a key is repeated", "a rerun leaves out what has succeeded", "a run is cancelled", "an instance has lost too many tasks",
		}},
		"pipelines": {faults.Pipelines, 50, []string{
			"the branches of a pipeline meet", "a rerun lets a pipeline go on", "a failed parent holds a job up in the calm",
			"a job that has run gets other parents", "a job is refused for its parents", "a task that was given up has finished",
		}},
		"gangs": {faults.Gangs, 20, []string{"a gang starts again", "a gang waits in the calm", "agents are held for one of two gangs that wait"}},
		"usage": {faults.Usage, 60, []string{
			"a task is stopped after its replacement: its agent is overloaded", "shuffle.abandoned", "shuffle.proposed",
			"an agent has all the moves that it may", "the cluster has all the moves that it may",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			counts := map[string]uint64{}
			for n := range c.runs {
				seen := map[string]bool{}
				if earlier, found := passed.Load(scenario{n + 1, c.focus}); found {
					seen = earlier.(map[string]bool)
				} else if err := faults.Run(faults.Options{Seed: n + 1, Focus: c.focus, Seen: seen}); err != nil {
					t.Fatal(err)
				}
				for situation := range seen {
					counts[situation]++
				}
			}
			for _, situation := range c.situations {
				if t.Logf("%3d %s", counts[situation], situation); counts[situation]*100 < 3*c.runs {
					t.Errorf("only %d of %d seeds have this: %s", counts[situation], c.runs, situation)
				}
			}
		})
	}
}

func TestSabotageIsCaught(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		sabotage faults.Sabotage
		focus    faults.Focus
		want     string
	}{
		"acknowledge before the commit":     {faults.AcknowledgeBeforeCommit, faults.Services, "invariant 2"},
		"accept before the commit":          {faults.AcceptBeforeCommit, faults.Services, "invariant 2"},
		"never repeat a kill":               {faults.KillOnlyOnce, faults.Services, "invariant 9"},
		"do not store a kill":               {faults.KillNotStored, faults.Services, "invariant 9"},
		"ignore min_healthy":                {faults.IgnoreMinHealthy, faults.Services, "instances healthy and not"},
		"take every task for healthy":       {faults.IgnoreHealthCheck, faults.Services, "instances healthy and not"},
		"ignore max_unavailable":            {faults.IgnoreMaxUnavailable, faults.Services, "instances healthy and not"},
		"ignore max_surge":                  {faults.IgnoreMaxSurge, faults.Services, "extra tasks"},
		"ignore canary":                     {faults.IgnoreCanary, faults.Services, "before a promote"},
		"ignore leave_delay":                {faults.IgnoreLeaveDelay, faults.Services, "leave_delay"},
		"ignore maintenance":                {faults.IgnoreMaintenance, faults.Services, "maintenance is near"},
		"never finish a rollout":            {faults.NeverRollOut, faults.Services, "invariant 16"},
		"do not store a drain":              {faults.DrainNotStored, faults.Services, "invariant 1: agent"},
		"do not store a pause":              {faults.PauseNotStored, faults.Services, "paused=false"},
		"lose the record of a volume":       {faults.VolumeNotStored, faults.Services, "forgotten without the command"},
		"destroy a volume unasked":          {faults.DestroyUnasked, faults.Services, "destroyed without the command"},
		"skip an event":                     {faults.EventSkipped, faults.Services, "events: "},
		"do not store new queues":           {faults.QueuesNotStored, faults.Services, "invariant 1: the queues"},
		"ignore max":                        {faults.IgnoreMaximum, faults.Services, "over its limit: [queue_max]"},
		"ignore max_running_jobs":           {faults.IgnoreMaxRunningJobs, faults.Services, "over its limit: [queue_max_running_jobs]"},
		"lose a charge":                     {faults.ChargeLost, faults.Services, "resource-seconds"},
		"keep offers without a hold":        {faults.OffersNotDeclined, faults.Services, "its agent is not held"},
		"retry too often":                   {faults.RetryTooOften, faults.Services, "retries: task"},
		"never retry":                       {faults.NeverRetry, faults.Services, "is given up after"},
		"ignore at_most_once":               {faults.IgnoreAtMostOnce, faults.Services, "second process"},
		"take an unknown user for any drop": {faults.IgnoreLossReason, faults.Pipelines, "backoff: "},
		"charge for an executor's death":    {faults.IgnoreLossReason, faults.Pipelines, "is given up after"},
		"hold an agent that has gone":       {faults.IgnoreLostAgent, faults.Gangs, "holds: "},
		"ignore parallelism":                {faults.IgnoreParallelism, faults.Services, "parallelism: "},
		"ignore timeout":                    {faults.IgnoreTimeout, faults.Services, "still has task"},
		"ignore overlap":                    {faults.IgnoreOverlap, faults.Schedules, "overlap: "},
		"ignore max_lateness":               {faults.IgnoreMaxLateness, faults.Schedules, "late, a later time is due: false"},
		"ignore the time zone":              {faults.IgnoreTimezone, faults.Schedules, "which has no record"},
		"do not store the last due time":    {faults.DueTimeNotStored, faults.Schedules, "though the next due time is"},
		"do not store a missed time":        {faults.MissedNotStored, faults.Schedules, "nor in the history"},
		"do not store a key":                {faults.KeyNotStored, faults.Schedules, "one key has started"},
		"rerun all instances":               {faults.RerunEverything, faults.Pipelines, "or the one that it repeats"},
		"forget what a child has run for":   {faults.FollowedNotStored, faults.Pipelines, "no new success"},
		"forget where a success comes from": {faults.OriginsNotStored, faults.Pipelines, "different runs of an ancestor"},
		"do not store a success":            {faults.SuccessNotStored, faults.Pipelines, "has not run after"},
		"ignore gang":                       {faults.IgnoreGang, faults.Gangs, "tasks of its gang"},
		"move in a dry run":                 {faults.DryRunMoves, faults.Usage, "off or a dry run"},
		"move young tasks":                  {faults.IgnoreShuffleAge, faults.Usage, "may not be moved"},
		"ignore shuffle":                    {faults.IgnoreShuffleKey, faults.Usage, "may not be moved"},
		"move onto overloaded agents":       {faults.OverloadHidden, faults.Usage, "known not to be overloaded"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for n := range uint64(200) {
				if err := faults.Run(faults.Options{Seed: n + 1, Focus: c.focus, Sabotage: c.sabotage}); err != nil && strings.Contains(err.Error(), c.want) {
					return
				}
			}
			t.Errorf("no seed of 200 failed with %q", c.want)
		})
	}
}

// These lie beyond the default seeds, and have each shown a fault when Spared.
func TestSeedsOfTheSoak(t *testing.T) {
	t.Parallel()
	for _, n := range []uint64{311, 329, 442, 457, 1834, 2730, 15419, 23668, 24742, 32301, 33148, 44089, 52062, 52177, 79708} {
		if err := faults.Run(faults.Options{Seed: n, Spared: true}); err != nil {
			t.Error(err)
		}
	}
}

func TestSameSeedSameRun(t *testing.T) {
	t.Parallel()
	for n := range uint64(10) {
		var traces [2]bytes.Buffer
		for i, focus := range []faults.Focus{0, faults.FocusOf(n + 1)} {
			if err := faults.Run(faults.Options{Seed: n + 1, Focus: focus, Trace: &traces[i]}); err != nil {
				t.Fatal(err)
			}
		}
		if traces[0].Len() == 0 || !bytes.Equal(traces[0].Bytes(), traces[1].Bytes()) {
			t.Errorf("seed %d gave two different runs", n+1)
		}
	}
}
