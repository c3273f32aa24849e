package store_test

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/tender/tender/internal/records"
)

func hourOf(job string, hour int, fingerprint uint64, index int32) records.Hour {
	at := noon.Add(time.Duration(hour) * time.Hour).UnixNano()
	return records.Hour{Job: job, Start: at, Rounds: 1, Parts: []records.Hour_Part{{
		Fingerprint: fingerprint, First: at + int64(index), Last: at + int64(index), Samples: 1,
		Mem: records.Distribution{Sum: 1, Max: float64(index), Reserved: 2, Buckets: []records.Distribution_Bucket{{Index: index, Count: 1}}},
	}}}
}

func measured(hours ...records.Hour) *records.Changes {
	return &records.Changes{Usage: &records.UsageChanges{Hours: hours}}
}

func TestHoursAddUpAndGoWithTheirJob(t *testing.T) {
	s := open(t, t.TempDir(), 0)
	commit(t, s, &records.Changes{Jobs: newJobs(2), Usage: &records.UsageChanges{MemoryKills: []records.MemoryKill{{Job: "job0"}, {Job: "stranger"}}}})
	commit(t, s, measured(hourOf("job0", 0, 1, 9), hourOf("job0", 0, 1, 5), hourOf("job1", 1, 1, 1), hourOf("stranger", 0, 1, 1)))
	commit(t, s, measured(hourOf("job0", 0, 1, 9), hourOf("job0", 2, 1, 1)))
	at := noon.UnixNano()
	same(t, "hours", must(s.JobHours("job0")), []records.Hour{{Job: "job0", Start: at, Rounds: 3, Parts: []records.Hour_Part{{
		Fingerprint: 1, First: at + 5, Last: at + 9, Samples: 3,
		Mem: records.Distribution{Sum: 3, Max: 9, Reserved: 6, Buckets: []records.Distribution_Bucket{{Index: 5, Count: 1}, {Index: 9, Count: 2}}},
	}}}, hourOf("job0", 2, 1, 1)})

	for fingerprint := range uint64(10) {
		commit(t, s, measured(hourOf("job1", 1, fingerprint+2, 1)))
	}
	parts := must(s.JobHours("job1"))[0].Parts
	same(t, "parts, the first of many versions", []uint64{uint64(len(parts)), parts[0].Fingerprint, parts[0].Samples, parts[2].Fingerprint}, []uint64{3, 0, 9, 11})

	same(t, "kill", must(s.MemoryKill("job0")), &records.MemoryKill{Job: "job0"})
	commit(t, s, &records.Changes{RemovedJobs: []string{"job0"}, Jobs: newJobs(1)})
	for _, job := range []string{"job0", "stranger"} {
		same(t, job+"'s hours", must(s.JobHours(job)), nil)
		same(t, job+"'s kill", must(s.MemoryKill(job)), nil)
	}
	same(t, "the other job's hours", len(must(s.JobHours("job1"))), 1)
}

func TestUsageIsKeptForTwoWeeks(t *testing.T) {
	s := open(t, t.TempDir(), 0)
	commit(t, s, &records.Changes{Jobs: newJobs(1)})
	for day := range 20 {
		u := &records.UsageChanges{}
		for hour := 24 * day; hour < 24*day+24; hour++ {
			h := hourOf("job0", hour, 1, 1)
			u.Hours = append(u.Hours, h)
			for _, used := range []float64{3, 1} {
				u.Cluster = append(u.Cluster, records.Cluster{Time: h.Start + 1, Rounds: 1, CPUs: records.Cluster_Resource{Measured: 1, Used: used, MaxUsed: used, Allocated: 4, Total: 5}})
			}
		}
		commit(t, s, &records.Changes{Usage: u})
	}
	rounds, hours, err := s.ClusterHistory()
	same(t, "error", err, nil)
	same(t, "what is kept", []int{len(must(s.JobHours("job0"))), len(hours), len(rounds)}, []int{337, 337, 120})
	same(t, "the oldest hour", hours[0], records.Cluster{
		Time: noon.Add(143 * time.Hour).UnixNano(), Rounds: 2, CPUs: records.Cluster_Resource{Measured: 2, Used: 4, MaxUsed: 3, Allocated: 8, Total: 10},
	})
}

func TestDamagedUsageCostsOnlyItself(t *testing.T) {
	hurt := hourOf("job0", 0, 0x6867666564636261, 1) // "abcdefgh" on disk
	good := storeFile(t, &records.Changes{Jobs: newJobs(1), Usage: &records.UsageChanges{
		Polls: []records.Poll{{AgentID: "abcdefgh"}, {AgentID: "whole"}}, Hours: []records.Hour{hurt, hourOf("job0", 1, 1, 1)},
		MemoryKills: []records.MemoryKill{{Job: "job0", TaskID: "abcdefgh"}},
	}})
	s := open(t, dirWith(t, "tender.db", bytes.ReplaceAll(good, []byte("abcdefgh"), []byte("abcdefgX"))), 0)
	same(t, "live state", must(s.Load()), &records.Changes{Jobs: newJobs(1), Usage: &records.UsageChanges{Polls: []records.Poll{{AgentID: "whole"}}}})
	same(t, "hours", must(s.JobHours("job0")), []records.Hour{hourOf("job0", 1, 1, 1)})
	same(t, "kill", must(s.MemoryKill("job0")), &records.MemoryKill{Job: "job0"})
	same(t, "backup", s.Backup(io.Discard), nil)
	commit(t, s, measured(hurt))
	same(t, "an hour that starts afresh", must(s.JobHours("job0"))[0], hurt)
}
