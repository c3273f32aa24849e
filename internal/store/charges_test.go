package store_test

import (
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/store"
)

const day = 24 * time.Hour

var noon = time.Date(2030, 5, 17, 12, 0, 0, 0, time.UTC)

// charge is of so many times 2 cpus, 1024 MiB and 1 GPU, between two times after noon.
func charge(job string, from, to time.Duration, times int64) records.Charge {
	return records.Charge{
		Job: job, Queue: "root.a", Owner: "ana", From: noon.Add(from).UnixNano(), To: noon.Add(to).UnixNano(),
		CPUs: 2000 * times, Mem: 1024_000 * times, GPUs: 1000 * times,
	}
}

func used(job string, d time.Duration) store.Account {
	return store.Account{Job: job, Queue: "root.a", Owner: "ana", CPUSeconds: 2 * d.Seconds(), MemSeconds: 1024 * d.Seconds(), GPUSeconds: d.Seconds()}
}

func charged(list ...records.Charge) *records.Changes { return &records.Changes{Charges: list} }

func TestNinetySecondsAreExactHoweverTheyAreCut(t *testing.T) {
	newDir := t.TempDir
	rapid.Check(t, func(t *rapid.T) {
		s := must(store.Open(newDir(), store.Options{}))
		defer s.Close()
		s.Bolt().NoSync = true
		at := time.Duration(rapid.Int64Range(-100e9, 10e9).Draw(t, "start"))
		end := at + 90*time.Second
		for range rapid.IntRange(0, 8).Draw(t, "commits") {
			next := at + time.Duration(rapid.Int64Range(0, int64(end-at)).Draw(t, "span"))
			same(t, "commit", s.Commit(charged(charge("web", at, next, 1))), nil)
			at = next
		}
		same(t, "usage", must(s.Charges(time.Time{}, noon.Add(end), charge("web", at, end, 1))),
			[]store.Account{{Job: "web", Queue: "root.a", Owner: "ana", CPUSeconds: 180, MemSeconds: 92_160, GPUSeconds: 90}})
	})
}

func TestChargesOutliveTheirJobAndARestart(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, 0)
	moved := charge("a", time.Minute, 3*time.Minute, 1)
	moved.Queue, moved.Owner = "root.b", ""
	commit(t, s, charged(charge("a.b", 0, time.Hour, 1), moved, charge("a", 0, time.Minute, 1), charge("undone", 0, 5*day, 1)))
	commit(t, s, &records.Changes{RemovedJobs: []string{"a"}, Charges: []records.Charge{charge("undone", 0, 5*day, -1)}})
	same(t, "close", s.Close(), nil)
	s = open(t, dir, 0)
	there := used("a", 2*time.Minute)
	there.Queue, there.Owner = "root.b", ""
	same(t, "usage", must(s.Charges(noon, noon.AddDate(1000, 0, 0))), []store.Account{used("a", time.Minute), there, used("a.b", time.Hour)})
	same(t, "live state", must(s.Load()), &records.Changes{})
}

func TestChargesAreCutProRata(t *testing.T) {
	s := open(t, t.TempDir(), 0)
	commit(t, s, charged(charge("year", -365*day, 10*time.Minute, 1), charge("short", 2*time.Minute, 4*time.Minute, 1)))
	now := noon.Add(20 * time.Minute)
	for _, since := range []time.Duration{-365 * day, -100*day - time.Second, -60 * day, -7*day - time.Minute, -2 * day, -90 * time.Minute, 0} {
		same(t, fmt.Sprint("since ", since), must(s.Charges(noon.Add(since), now)), []store.Account{used("short", 2*time.Minute), used("year", 10*time.Minute-since)})
	}
	same(t, "both edges", must(s.Charges(noon.Add(3*time.Minute), noon.Add(5*time.Minute), charge("open", 0, time.Hour, 1))),
		[]store.Account{used("open", 2*time.Minute), used("short", time.Minute), used("year", 2*time.Minute)})
	same(t, "after all", must(s.Charges(noon.Add(10*time.Minute), now, charge("open", 0, time.Minute, 1))), nil)
	same(t, "backwards", must(s.Charges(now, noon)), nil)
}

func chargeKeys(s *store.Store) int {
	tx := must(s.Bolt().Begin(false))
	defer func() { _ = tx.Rollback() }()
	return countKeys(tx, "charges")
}

func TestOldChargesAreMergedAndThenDropped(t *testing.T) {
	s := open(t, t.TempDir(), 0)
	s.Bolt().NoSync = true
	const step = 17 * time.Hour
	for at := step; at < 1000*day; at += step {
		commit(t, s, charged(charge("web", at-step, at, 1)))
		span := min(at, 730*day)
		same(t, fmt.Sprint("two years before ", at), must(s.Charges(noon.Add(at-span), noon.Add(at))), []store.Account{used("web", span)})
		if keys := chargeKeys(s); keys > 49+61+26 {
			t.Fatalf("after %v one job has %d records", at, keys)
		}
	}
	same(t, "past the retention", must(s.Charges(time.Time{}, noon.Add(230*day))), nil)
}

func TestAgeingIsSpreadOverCommitsAndLosesNothing(t *testing.T) {
	s := open(t, t.TempDir(), 0)
	var many []records.Charge
	var want []store.Account
	for i := range 300 {
		job := fmt.Sprintf("job%03d", i)
		many, want = append(many, charge(job, 0, 3*time.Hour, 1)), append(want, used(job, 3*time.Hour))
	}
	commit(t, s, charged(many...))
	for i := range 4 {
		commit(t, s, charged(charge("late", 100*day, 100*day+time.Second, 1)))
		same(t, "usage", must(s.Charges(noon, noon.Add(day))), want)
		same(t, "all are merged", chargeKeys(s) == 301, i == 3)
	}
}

// BenchmarkCommitWithCharges leaves out fsync, which would hide the difference.
func BenchmarkCommitWithCharges(b *testing.B) {
	for _, n := range []int{0, 4} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			s := open(b, b.TempDir(), 0)
			s.Bolt().NoSync = true
			for i := range 100 {
				commit(b, s, charged(charge(fmt.Sprint("job", i), -365*day, 0, 1)))
			}
			for at := time.Duration(0); b.Loop(); at += time.Millisecond {
				changes := &records.Changes{Jobs: newJobs(4), Tasks: newTasks(uint64(at/time.Millisecond)*4, 4, 4)}
				for _, job := range changes.Jobs[:n] {
					changes.Charges = append(changes.Charges, charge(job.Name, at, at+time.Millisecond, 1))
				}
				commit(b, s, changes)
			}
		})
	}
}
