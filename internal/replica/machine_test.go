package replica

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/store"
	"github.com/tender/tender/internal/webhook"
)

// entry makes a job and an event, which the store would refuse a second time.
func entry(t *testing.T, index, term uint64, h header) *raft.Log {
	changes := job(fmt.Sprint("j", index), 1)
	changes.Events = []records.Event{{Seq: index}}
	data, err := changes.Marshal()
	check(t, err)
	log, err := newEntry(h, data)
	check(t, err)
	log.Index, log.Term = index, term
	return &log
}

func openMachine(t *testing.T, dir string, fail func(error)) *machine {
	m := &machine{config: Config{DataDir: dir}, fail: fail}
	check(t, m.open())
	t.Cleanup(func() { check(t, m.close()) })
	return m
}

func wantJobs(t *testing.T, m *machine, want string) {
	t.Helper()
	if got, err := jobsOf(m); got != want {
		t.Errorf("the jobs are %q (%v), not %q", got, err, want)
	}
}

func TestEachEntryIsAppliedOnceAndInItsOwnTerm(t *testing.T) {
	dir, fail := t.TempDir(), func(err error) { t.Error(err) }
	logs := []*raft.Log{entry(t, 1, 1, header{Term: 1}), entry(t, 2, 3, header{Term: 1}), entry(t, 3, 3, header{Term: 3})}
	m := openMachine(t, dir, fail)
	if answers := m.ApplyBatch(logs[:2]); answers[0] != nil || !errors.Is(answers[1].(error), errFenced) {
		t.Errorf("the answers are %v", answers)
	}
	check(t, m.close())
	m = openMachine(t, dir, fail)
	m.ApplyBatch(logs)
	wantJobs(t, m, "j1 j3")
}

func TestNothingIsAppliedAfterAFailure(t *testing.T) {
	var failure error
	m := openMachine(t, t.TempDir(), func(err error) { failure = err })
	garbled := entry(t, 1, 1, header{Term: 1})
	garbled.Data = bytes.ReplaceAll(garbled.Data, []byte("j1"), []byte("k1"))
	m.Apply(garbled)
	wantError(t, failure, "entry 1 of the log is damaged")
	_, err := (&snapshots{machine: m}).Snapshot()
	if answer := m.Apply(entry(t, 2, 1, header{Term: 1})); answer == nil || err == nil {
		t.Errorf("the next entry got %v, and a snapshot %v", answer, err)
	}
	wantJobs(t, m, "")
}

func TestRecoverAppliesWhatTheFollowerDidNotKnowToBeCommitted(t *testing.T) {
	dir := t.TempDir()
	_, err := Recover(dir)
	wantError(t, err, "not the data directory of a replica")

	logs := []*raft.Log{entry(t, 1, 1, header{Term: 1}), entry(t, 2, 1, header{Term: 1, Webhooks: &webhook.Positions{"hook": 7}})}
	m := openMachine(t, dir, nil)
	m.Apply(logs[0])
	check(t, os.Mkdir(filepath.Join(dir, raftDir), 0o700))
	j, err := openJournal(dir, nil)
	check(t, err)
	check(t, errors.Join(j.StoreLogs(logs), j.Close()))
	_, err = Recover(dir)
	wantError(t, err, "in use")
	check(t, m.close())

	applied, err := Recover(dir)
	check(t, err)
	wantJobs(t, openMachine(t, dir, nil), "j1 j2")
	if positions, _ := webhook.Dir(dir).Positions(); applied != 2 || positions["hook"] != 7 || store.IsReplica(dir) {
		t.Errorf("applied %d, with the positions %v", applied, positions)
	}
}
