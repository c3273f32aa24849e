package store_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"io"
	"os"
	"testing"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/store"
	"github.com/tender/tender/protos"
)

// The file stands for the stores that users have. Once its format is released,
// it is never written again: a new format gets a file of its own.
const goldenFile = "testdata/format1.db.gz"

var writeGolden = flag.Bool("write-golden", false, "write "+goldenFile+" from the records in this test")

func goldenTask(id string, seq uint64) *records.Task {
	return &records.Task{
		ID: id, Seq: seq, Job: "web", Version: 2, Fingerprint: 0xfedcba9876543210, Run: 4, Instance: 5, Attempt: 6,
		AgentID: "S1", Hostname: "a1", Resources: []protos.Resource{scalar("cpus", 0.5)},
		Ports:   []records.Task_Port{{Name: "http", Host: 31000}},
		History: []records.Task_Step{{State: 1, Time: 1001}, {State: 3, Time: 1002, Reason: "why", Message: "café"}},
		Started: 1003, Stop: "scaled down", Released: true, HealthySince: 1004, Checked: true,
	}
}

func goldenRun(number uint64, state string) records.Run {
	return records.Run{
		Job: "web", Number: number, Version: 2, State: state, Trigger: "manual", Created: 2001, Started: 2002, Ended: 2003,
		Instances: 10, Next: 9, Succeeded: 7, Failed: 1, By: "ana", ScheduledFor: 2000, Message: "late", RerunOf: 1,
		Env: []records.RunVariable{{Name: "DAY", Value: "1"}}, Origins: []records.Mark{{Job: "root", Success: 7}},
		Failures: []records.Failure{{First: 2, Last: 3, Failed: true, Message: "exited"}}, FailuresCut: true,
		After: []records.ParentRun{{Job: "parent", Run: 9}},
	}
}

func goldenLive() *records.Changes {
	return &records.Changes{
		Framework: &records.Framework{ID: "F1", LastSeq: 301, Epochs: []records.Epoch{{Name: "abcdefgh", FirstSeq: 1}}, LastEvent: 2},
		Jobs: []records.Job{{
			Name: "web", Version: 2, Created: 3001, FirstSeq: 3, Deleting: true, Paused: true, Stable: 1, CanariesBelow: 6, ChargedUntil: 3004,
			Runs: []records.Run{goldenRun(4, "running")}, QueuedRuns: []records.Run{goldenRun(5, "waiting")}, LastRun: 5,
			SucceededAt: 3007, LastResult: "failed", ScheduledUntil: 3006, RunKeys: []records.RunKey{{Key: 11, Request: 12, Run: 4}},
			Successes: []records.Success{{Number: 2, Run: 3, Origins: []records.Mark{{Job: "root", Success: 6}}}},
			Followed:  []records.Mark{{Job: "parent", Success: 8}}, Origins: []records.Mark{{Job: "root", Success: 7}},
			Shuffle: &records.Shuffle{Task: 301, Started: 3005},
		}},
		Versions: []records.Version{{
			Key: records.VersionKey{Job: "web", Version: 2}, Created: 3002, Spec: []byte(`{"name":"web"}`), Fingerprint: 0xfedcba9876543210,
			By: "bo", Cause: "apply", Rollout: "failed", Message: "past the deadline",
		}},
		Instances: []records.Instance{{
			Key:      records.InstanceKey{Job: "web", Run: 4, Number: 5},
			Attempts: 6, Crashes: 2, Setbacks: 3, NotBefore: 3003, Failed: true, LastTask: "old", LastMessage: "exited",
		}},
		Agents: []records.Agent{{
			ID: "S1", Hostname: "a1", URL: "http://10.0.0.7:5051", Total: []protos.Resource{scalar("mem", 4096)},
			Attributes: []protos.Attribute{{Name: "rack", Type: protos.Value_TEXT, Text: &protos.Value_Text{Value: "r1"}}},
			Drain:      &records.Drain{Started: 4001, Deadline: 4002, By: "cy", Maintenance: true, Until: 4003, Overdue: true},
		}},
		Queues:  &records.Queues{Specs: []byte(`[{"name":"root.a"}]`)},
		Tasks:   []*records.Task{goldenTask("live", 301)},
		Secrets: []records.Secret{{Key: records.SecretKey{Owner: "ana", Name: "db"}, Sealed: []byte{0, 1, 255}, Updated: 5001, By: "di"}},
		Volumes: []records.Volume{{
			ID: "V1", Job: "web", Instance: 5, Owner: "ana", AgentID: "S1", Hostname: "a1", Role: "prod", Amount: 512_000, State: "ready", Created: 6001,
		}},
	}
}

func goldenEvent(seq uint64) records.Event {
	return records.Event{
		Seq: seq, Time: 7001, Type: "task.state", Job: "web", Version: 2, Run: 5, TaskID: "old", AgentID: "S1", State: "TASK_KILLED", By: "ed", Message: "killed",
	}
}

func goldenUsage() *records.UsageChanges {
	start := noon.UnixNano()
	spread := func(n float64) records.Distribution {
		return records.Distribution{Sum: n, Max: n + 1, Reserved: n + 2, Buckets: []records.Distribution_Bucket{{Index: -3, Count: 4}}}
	}
	part := func(n float64) records.Cluster_Resource {
		return records.Cluster_Resource{Measured: 1, Used: n, MaxUsed: n + 1, Allocated: n + 2, Total: n + 3}
	}
	return &records.UsageChanges{
		Polls: []records.Poll{{
			Round: 3, AgentID: "S1", Time: 8001, Figures: []uint64{1, 0, 2},
			Samples: []records.Poll_Sample{{Task: 301, Time: 8002, CPUSeconds: 3, Mem: 4, Disk: 5}},
		}},
		Hours: []records.Hour{{Job: "web", Start: start, Rounds: 2, Parts: []records.Hour_Part{
			{Fingerprint: 9, First: 8003, Last: 8004, Samples: 4, CPUs: spread(10), Mem: spread(20), Disk: spread(30)},
		}}},
		Cluster:     []records.Cluster{{Time: start, Rounds: 1, CPUs: part(10), Mem: part(20), Disk: part(30)}},
		MemoryKills: []records.MemoryKill{{Job: "web", TaskID: "old", Time: 8005, Mem: 64, Certain: true}},
	}
}

func TestFormat1IsStillRead(t *testing.T) {
	// In each pair, the one with the higher number ended first.
	old, young := goldenTask("old", 7), goldenTask("young", 300)
	runs := []records.Run{goldenRun(1, "failed"), goldenRun(2, "cancelled"), goldenRun(3, "succeeded"), goldenRun(6, "skipped")}
	events := []records.Event{goldenEvent(1), goldenEvent(2), goldenEvent(3)}
	if *writeGolden {
		var packed bytes.Buffer
		zip := gzip.NewWriter(&packed)
		must(zip.Write(storeFile(t, goldenLive(), &records.Changes{
			EndedTasks: []*records.Task{young, old}, EndedRuns: []records.Run{runs[3], runs[1], runs[0]}, Events: events[:2], Usage: goldenUsage(),
			Charges: []records.Charge{charge("web", -100*day, time.Minute, 1), charge("fix", 0, time.Second, -1)},
		})))
		same(t, "write", errors.Join(zip.Close(), os.WriteFile(goldenFile, packed.Bytes(), 0o644)), nil)
	}
	data := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(goldenFile)))))))
	s := open(t, dirWith(t, "tender.db", data), 2)

	live, usage := goldenLive(), goldenUsage()
	live.Usage = &records.UsageChanges{Polls: usage.Polls}
	same(t, "live state", must(s.Load()), live)
	same(t, "hours", must(s.JobHours("web")), usage.Hours)
	same(t, "memory kill", must(s.MemoryKill("web")), &usage.MemoryKills[0])
	rounds, hours, err := s.ClusterHistory()
	same(t, "the cluster's history", [][]records.Cluster{rounds, hours}, [][]records.Cluster{usage.Cluster, usage.Cluster})
	same(t, "error", err, nil)
	same(t, "all ended tasks", must(s.EndedTasks("", 0, 10)), []*records.Task{old, young})
	same(t, "the job's ended tasks", must(s.EndedTasks("web", 0, 10)), []*records.Task{old, young})
	same(t, "an ended task", must(s.EndedTask("young")), young)
	same(t, "ended runs", wholeRuns(t, s, "web"), []records.Run{runs[0], runs[1], runs[3]})
	same(t, "events", must(s.Events(0, 10)), events[:2])
	same(t, "charges", must(s.Charges(noon.Add(-70*day), noon)), []store.Account{used("web", 70*day)})

	// Writing shows that the keys and the order of ending still mean the same.
	commit(t, s, &records.Changes{
		RemovedVersions:  []records.VersionKey{goldenLive().Versions[0].Key},
		RemovedInstances: []records.InstanceKey{goldenLive().Instances[0].Key},
		RemovedAgents:    []string{"S1"}, RemovedTasks: []uint64{301},
		EndedTasks: goldenLive().Tasks, EndedRuns: runs[2:3], Events: events[2:], Usage: &records.UsageChanges{FirstRound: 4},
		RemovedSecrets: []records.SecretKey{goldenLive().Secrets[0].Key}, RemovedVolumes: []string{"V1"},
		Charges: []records.Charge{charge("web", time.Minute, 3*day, 1), charge("fix", 0, time.Second, 3)},
	})
	same(t, "live state", must(s.Load()), &records.Changes{Framework: goldenLive().Framework, Jobs: goldenLive().Jobs, Queues: goldenLive().Queues})
	same(t, "charges", must(s.Charges(time.Time{}, noon.Add(3*day))), []store.Account{used("fix", 2*time.Second), used("web", 103*day)})
	same(t, "ended tasks", seqs(must(s.EndedTasks("", 0, 10))), []uint64{7, 301})
	same(t, "ended runs", wholeRuns(t, s, "web"), []records.Run{runs[0], runs[2], runs[3]})
	same(t, "events", must(s.Events(1, 10)), events[1:])
}
