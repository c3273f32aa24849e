package store_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/store"
	"github.com/tender/tender/protos"
)

func open(t testing.TB, dir string, history int) *store.Store {
	t.Helper()
	s, err := store.Open(dir, store.Options{History: history})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { same(t, "close", s.Close(), nil) })
	return s
}

func commit(t testing.TB, s *store.Store, changes *records.Changes) {
	t.Helper()
	same(t, "commit", s.Commit(changes), nil)
}

func scalar(name string, value float64) protos.Resource {
	return protos.Resource{Name: name, Type: protos.Value_SCALAR, Scalar: &protos.Value_Scalar{Value: value}}
}

// newTasks makes n records of a real size, shared among the jobs "job0", "job1", ….
func newTasks(first uint64, n, jobs int) []*records.Task {
	var tasks []*records.Task
	for seq := first; len(tasks) < n; seq++ {
		job := fmt.Sprint("job", seq%uint64(jobs))
		tasks = append(tasks, &records.Task{
			ID: fmt.Sprintf("%s.%d.abcdefgh.%d", job, seq%1000, seq), Seq: seq, Job: job, Version: 1, Fingerprint: 7, Attempt: 1,
			AgentID: "3f1c7a52-9d0e-4b7b-8a41-6c2f0e5d9b13-S12", Hostname: "agent-12.example.com",
			Resources: []protos.Resource{scalar("cpus", 0.1), scalar("mem", 64)},
			History:   []records.Task_Step{{State: 1, Time: 1.7e18}},
		})
	}
	return tasks
}

func newJobs(n int) []records.Job {
	var jobs []records.Job
	for i := range n {
		jobs = append(jobs, records.Job{Name: fmt.Sprint("job", i), Version: 1})
	}
	return jobs
}

func seqs(tasks []*records.Task) []uint64 {
	var list []uint64
	for _, task := range tasks {
		list = append(list, task.Seq)
	}
	return list
}

func TestHistoryKeepsWhatEndedLast(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, 0)
	tasks := newTasks(1, 151, 1)
	commit(t, s, &records.Changes{Jobs: newJobs(1), EndedTasks: tasks[1:150]})
	commit(t, s, &records.Changes{EndedTasks: tasks[:1]}) // it ran for a year
	same(t, "history", seqs(must(s.EndedTasks("job0", 0, 1000))), append([]uint64{1}, seqs(tasks[51:150])...))
	same(t, "past the end", must(s.EndedTasks("", math.MaxUint64, 1000)), nil)

	same(t, "close", s.Close(), nil)
	s = open(t, dir, 2)
	commit(t, s, &records.Changes{EndedTasks: tasks[150:]})
	same(t, "history under a lower cap", seqs(must(s.EndedTasks("", 0, 1000))), []uint64{1, 151})
}

func TestFailedCommitStoresNothing(t *testing.T) {
	s := open(t, t.TempDir(), 0)
	before := &records.Changes{Jobs: newJobs(1), Tasks: newTasks(1, 2, 1)}
	commit(t, s, before)
	commit(t, s, nil)
	if s.Commit(&records.Changes{RemovedTasks: []uint64{1}, Jobs: newJobs(2), EndedTasks: []*records.Task{{Job: "job0"}}}) == nil {
		t.Fatal("a task without an ID was stored")
	}
	same(t, "live state", must(s.Load()), before)
}

func TestReadersSeeWholeCommits(t *testing.T) {
	s := open(t, t.TempDir(), 5)
	s.Bolt().NoSync = true
	const rounds, each = 40, 50
	var writer errgroup.Group
	writer.Go(func() error {
		var live []*records.Task
		for round := range uint64(rounds) {
			next := newTasks(1+round*each, each, 1)
			if err := s.Commit(&records.Changes{Jobs: newJobs(1), RemovedTasks: seqs(live), EndedTasks: live, Tasks: next}); err != nil {
				return err
			}
			live = next
		}
		return nil
	})
	for range 200 {
		live, ended := len(must(s.Load()).Tasks), len(must(s.EndedTasks("job0", 0, 100)))
		if live != 0 && live != each || ended != 0 && ended != 5 {
			t.Errorf("saw %d live and %d ended tasks", live, ended)
		}
	}
	same(t, "writer", writer.Wait(), nil)
}

func TestFileStopsGrowingUnderChurn(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir, 20)
	s.Bolt().NoSync = true
	var live []*records.Task
	var early int64
	for round := range uint64(800) {
		// Ten jobs last, and in each round one with a new name replaces another.
		passing, run := fmt.Sprint("passing", round), records.Run{Job: "job0", Number: round}
		next := newTasks(1+round*41, 41, 10)
		next[0].Job = passing
		commit(t, s, &records.Changes{
			RemovedJobs: []string{fmt.Sprint("passing", round-3)}, RemovedTasks: seqs(live),
			Jobs:      append(newJobs(10), records.Job{Name: passing}),
			Versions:  []records.Version{{Key: records.VersionKey{Job: passing}, Spec: make([]byte, 2000)}},
			Instances: []records.Instance{{Key: records.InstanceKey{Job: passing}}},
			Tasks:     next, EndedTasks: live, EndedRuns: []records.Run{run, {Job: passing}},
		})
		live = next
		if round == 100 {
			early = usedBytes(s)
		}
	}
	// Eight times the work. The slack is for free pages that lie apart.
	if late := usedBytes(s); late > early*5/4 || must(os.Stat(filepath.Join(dir, "tender.db"))).Size() > 1<<20 {
		t.Errorf("the store grew from %d to %d bytes", early, late)
	}
}

// usedBytes is how far into its file the store has ever written.
func usedBytes(s *store.Store) int64 {
	tx := must(s.Bolt().Begin(false))
	defer func() { _ = tx.Rollback() }()
	return tx.Size()
}

func BenchmarkCommit(b *testing.B) {
	const jobs = 100
	for _, n := range []int{1, 1000, 10_000} {
		b.Run(fmt.Sprint("launch/", n), func(b *testing.B) {
			s := open(b, b.TempDir(), 0)
			for first := uint64(1); b.Loop(); first += uint64(n) {
				b.StopTimer()
				changes := &records.Changes{Tasks: newTasks(first, n, jobs)}
				b.StartTimer()
				commit(b, s, changes)
			}
		})
		// n tasks end and n start, beside 100,000 that go on and a full history.
		b.Run(fmt.Sprint("replace/", n), func(b *testing.B) {
			s := open(b, b.TempDir(), 0)
			live := newTasks(200_000, n, jobs)
			commit(b, s, &records.Changes{
				Jobs: newJobs(jobs), Tasks: append(newTasks(1, 100_000, jobs), live...), EndedTasks: newTasks(150_000, 100*jobs, jobs),
			})
			for b.Loop() {
				b.StopTimer()
				changes := &records.Changes{RemovedTasks: seqs(live), EndedTasks: live, Tasks: newTasks(live[n-1].Seq+1, n, jobs)}
				live = changes.Tasks
				b.StartTimer()
				commit(b, s, changes)
			}
		})
	}
}

func BenchmarkOpenAndLoad(b *testing.B) {
	for _, size := range []struct{ live, ended int }{{1000, 0}, {1000, 100_000}, {100_000, 0}} {
		b.Run(fmt.Sprintf("live=%d/ended=%d", size.live, size.ended), func(b *testing.B) {
			dir := b.TempDir()
			s := open(b, dir, 0)
			commit(b, s, &records.Changes{Jobs: newJobs(1000), Tasks: newTasks(1, size.live, 1000), EndedTasks: newTasks(200_000, size.ended, 1000)})
			same(b, "close", s.Close(), nil)
			for b.Loop() {
				s := must(store.Open(dir, store.Options{}))
				same(b, "tasks", len(must(s.Load()).Tasks), size.live)
				same(b, "close", s.Close(), nil)
			}
		})
	}
}

func BenchmarkHistoryOf100000(b *testing.B) {
	s := open(b, b.TempDir(), 0)
	ended := newTasks(1, 100_000, 1000)
	commit(b, s, &records.Changes{Jobs: newJobs(1000), EndedTasks: ended})
	for name, read := range map[string]func(){
		"page of all": func() { must(s.EndedTasks("", 90_000, 100)) },
		"page of job": func() { must(s.EndedTasks("job900", 0, 100)) },
		"by ID":       func() { must(s.EndedTask(ended[90_000].ID)) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				read()
			}
		})
	}
}
