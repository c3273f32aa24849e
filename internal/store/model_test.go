package store_test

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	bolt "go.etcd.io/bbolt"
	"pgregory.net/rapid"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/store"
	"github.com/tender/tender/tasks"
)

// One name is a prefix of the others, and the numbers differ in more than their last byte.
var (
	jobNames    = []string{"a", "a.b", "ab"}
	someNumbers = []uint64{1, 2, 3, 4, 5, 6, 255, 256, 257, 1 << 31}
)

// model is the store as plain lists, changed one record at a time.
type model struct {
	history int
	live    records.Changes
	tasks   map[string][]*records.Task // by job, in the order of ending
	runs    map[string][]records.Run
}

func without[T any, K comparable](list []T, key func(T) K, gone ...K) []T {
	return slices.DeleteFunc(list, func(item T) bool { return slices.Contains(gone, key(item)) })
}

func with[T any, K comparable](list []T, key func(T) K, items ...T) []T {
	for _, item := range items {
		list = append(without(list, key, key(item)), item)
	}
	return list
}

func sorted[T any, K cmp.Ordered](list []T, key func(T) K) []T {
	return slices.SortedFunc(slices.Values(list), func(a, b T) int { return cmp.Compare(key(a), key(b)) })
}

func jobName(r records.Job) string                       { return r.Name }
func agentID(r records.Agent) string                     { return r.ID }
func taskSeq(r *records.Task) uint64                     { return r.Seq }
func runNumber(r records.Run) uint64                     { return r.Number }
func versionKey(r records.Version) records.VersionKey    { return r.Key }
func instanceKey(r records.Instance) records.InstanceKey { return r.Key }
func secretKey(r records.Secret) records.SecretKey       { return r.Key }
func volumeID(r records.Volume) string                   { return r.ID }

func (m *model) commit(c *records.Changes) {
	l := &m.live
	for _, job := range c.RemovedJobs {
		l.Versions = without(l.Versions, func(r records.Version) string { return r.Key.Job }, job)
		l.Instances = without(l.Instances, func(r records.Instance) string { return r.Key.Job }, job)
		delete(m.tasks, job)
		delete(m.runs, job)
	}
	l.Framework = cmp.Or(c.Framework, l.Framework)
	l.Queues = cmp.Or(c.Queues, l.Queues)
	l.Jobs = sorted(with(without(l.Jobs, jobName, c.RemovedJobs...), jobName, c.Jobs...), jobName)
	l.Agents = sorted(with(without(l.Agents, agentID, c.RemovedAgents...), agentID, c.Agents...), agentID)
	l.Tasks = sorted(with(without(l.Tasks, taskSeq, c.RemovedTasks...), taskSeq, c.Tasks...), taskSeq)
	l.Volumes = sorted(with(without(l.Volumes, volumeID, c.RemovedVolumes...), volumeID, c.Volumes...), volumeID)
	l.Secrets = sorted(with(without(l.Secrets, secretKey, c.RemovedSecrets...), secretKey, c.Secrets...),
		func(r records.Secret) string { return r.Key.Owner + " " + r.Key.Name })
	l.Versions = sorted(with(without(l.Versions, versionKey, c.RemovedVersions...), versionKey, c.Versions...),
		func(r records.Version) string { return fmt.Sprintf("%s %20d", r.Key.Job, r.Key.Version) })
	l.Instances = sorted(with(without(l.Instances, instanceKey, c.RemovedInstances...), instanceKey, c.Instances...),
		func(r records.Instance) string {
			return fmt.Sprintf("%s %20d %20d", r.Key.Job, r.Key.Run, r.Key.Number)
		})

	stored := func(job string) bool {
		return slices.ContainsFunc(l.Jobs, func(r records.Job) bool { return r.Name == job })
	}
	for _, task := range c.EndedTasks {
		if stored(task.Job) {
			m.tasks[task.Job] = with(m.tasks[task.Job], taskSeq, task)
		}
	}
	for job, list := range m.tasks {
		// The oldest goes, unless it is among the newest failures.
		for i := 0; len(list) > m.history; {
			if failed(list[i]) && countFailed(list[i:]) <= m.history/2 {
				i++
			} else {
				list = slices.Delete(list, i, i+1)
			}
		}
		m.tasks[job] = list
	}
	for _, run := range c.EndedRuns {
		if stored(run.Job) {
			m.runs[run.Job] = with(m.runs[run.Job], runNumber, run)
		}
	}
	for job, list := range m.runs {
		newer := map[bool]int{}
		for i, run := range slices.Backward(list) {
			passed := run.State != "failed"
			if newer[passed]++; newer[passed] > m.history {
				list = slices.Delete(list, i, i+1)
			}
		}
		m.runs[job] = list
	}
	for _, e := range c.Epilogues {
		for _, task := range m.tasks[e.Job] {
			if last := len(task.History) - 1; task.ID == e.TaskID && last >= 0 && task.History[last].State == e.State {
				task.History[last].Reason, task.History[last].Message = e.Reason, e.Message
			}
		}
	}
}

// failed knows the two states that drawChanges uses.
func failed(task *records.Task) bool {
	return len(task.History) > 0 && task.History[len(task.History)-1].State == uint32(tasks.Failed)
}

func countFailed(list []*records.Task) int {
	return len(list) - len(slices.DeleteFunc(slices.Clone(list), failed))
}

func drawChanges(t *rapid.T) *records.Changes {
	job := func() string { return rapid.SampledFrom(jobNames).Draw(t, "job") }
	number := func() uint64 { return rapid.SampledFrom(someNumbers).Draw(t, "number") }
	state := func() uint32 {
		return uint32(rapid.SampledFrom([]tasks.State{tasks.Finished, tasks.Failed}).Draw(t, "state"))
	}
	text := func() string { return rapid.StringMatching(`[a-z]{0,3}`).Draw(t, "text") }
	version := func() records.VersionKey { return records.VersionKey{Job: job(), Version: number()} }
	instance := func() records.InstanceKey {
		return records.InstanceKey{Job: job(), Run: uint64(state()), Number: uint32(number())}
	}
	secret := func() records.SecretKey {
		return records.SecretKey{Owner: job(), Name: rapid.SampledFrom([]string{"bc", "c"}).Draw(t, "secret")}
	}
	task := func() *records.Task {
		seq := number()
		steps := some(t, 2, func() records.Task_Step { return records.Task_Step{State: state()} })
		return &records.Task{ID: fmt.Sprint("t", seq), Seq: seq, Job: jobNames[seq%2], Stop: text(), History: steps}
	}
	c := &records.Changes{
		RemovedVersions:  some(t, 3, version),
		RemovedInstances: some(t, 3, instance),
		RemovedAgents:    some(t, 1, job),
		RemovedTasks:     some(t, 3, number),
		Jobs:             some(t, 2, func() records.Job { return records.Job{Name: job(), Version: number()} }),
		Versions:         some(t, 3, func() records.Version { return records.Version{Key: version(), Fingerprint: number()} }),
		Instances:        some(t, 3, func() records.Instance { return records.Instance{Key: instance(), LastTask: text()} }),
		Agents:           some(t, 2, func() records.Agent { return records.Agent{ID: job(), Hostname: text()} }),
		Tasks:            some(t, 3, task),
		RemovedSecrets:   some(t, 2, secret),
		Secrets:          some(t, 2, func() records.Secret { return records.Secret{Key: secret(), By: text()} }),
		RemovedVolumes:   some(t, 1, job),
		Volumes:          some(t, 2, func() records.Volume { return records.Volume{ID: job(), Job: job()} }),
		EndedTasks:       some(t, 8, task),
		EndedRuns: some(t, 8, func() records.Run {
			return records.Run{
				Job: job(), Number: number(), State: rapid.SampledFrom([]string{"failed", "skipped", "missed"}).Draw(t, "result"),
				Failures: some(t, 1, func() records.Failure { return records.Failure{Message: text()} }),
			}
		}),
		Epilogues: some(t, 6, func() records.Epilogue {
			return records.Epilogue{Job: job(), TaskID: fmt.Sprint("t", number()), State: state(), Reason: text(), Message: text()}
		}),
	}
	if rapid.IntRange(0, 3).Draw(t, "rare") == 3 {
		c.RemovedJobs, c.Framework = some(t, 2, job), &records.Framework{ID: text()}
		c.Queues = &records.Queues{Specs: []byte("[" + text())}
	}
	return c
}

func some[T any](t *rapid.T, most int, draw func() T) []T {
	var list []T
	for range rapid.IntRange(0, most).Draw(t, "count") {
		list = append(list, draw())
	}
	return list
}

func same[T any](t rapid.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\ngot  %+v\nwant %+v", what, got, want)
	}
}

// wholeRuns lists a job's runs, and then fetches each with its failures.
func wholeRuns(t rapid.TB, s *store.Store, job string) []records.Run {
	runs := must(s.EndedRuns(job))
	for i := range runs {
		same(t, "failures in a list", runs[i].Failures, nil)
		runs[i] = *must(s.EndedRun(job, runs[i].Number))
	}
	return runs
}

func (m *model) check(t *rapid.T, s *store.Store) {
	same(t, "live state", must(s.Load()), &m.live)
	all := slices.Concat(slices.Collect(maps.Values(m.tasks))...)
	limit := rapid.IntRange(1, 4).Draw(t, "limit")
	for _, job := range append([]string{""}, jobNames...) {
		want := m.tasks[job]
		if job == "" {
			want = all
		}
		var after uint64
		for page := range slices.Chunk(sorted(want, taskSeq), limit) {
			same(t, "ended tasks of "+job, must(s.EndedTasks(job, after, limit)), page)
			after = page[len(page)-1].Seq
		}
		same(t, "past the last page of "+job, must(s.EndedTasks(job, after, limit)), nil)
		same(t, "ended runs of "+job, wholeRuns(t, s, job), sorted(m.runs[job], runNumber))
	}
	for _, seq := range someNumbers {
		var want *records.Task
		if i := slices.IndexFunc(all, func(r *records.Task) bool { return r.Seq == seq }); i >= 0 {
			want = all[i]
		}
		same(t, "ended task", must(s.EndedTask(fmt.Sprint("t", seq))), want)
	}
	tx := must(s.Bolt().Begin(false))
	defer func() { _ = tx.Rollback() }()
	lists := 0
	for _, list := range m.tasks {
		lists += 1 + min(1, countFailed(list))
	}
	runLists, failures := len(m.runs), 0
	for _, list := range m.runs {
		if slices.ContainsFunc(list, func(run records.Run) bool { return run.State != "failed" }) {
			runLists++
		}
		for _, run := range list {
			failures += len(run.Failures)
		}
	}
	for name, want := range map[string]int{"ended_ids": len(all), "task_order": lists, "run_order": runLists, "run_failures": failures} {
		same(t, "keys in "+name, countKeys(tx, name), want)
	}
}

func countKeys(tx *bolt.Tx, bucket string) int { return tx.Bucket([]byte(bucket)).Stats().KeyN }

func TestStoreFollowsItsModel(t *testing.T) {
	newDir := t.TempDir
	rapid.Check(t, func(t *rapid.T) {
		m := model{
			history: rapid.IntRange(1, 4).Draw(t, "history"),
			tasks:   map[string][]*records.Task{}, runs: map[string][]records.Run{},
		}
		dir := newDir()
		open := func() *store.Store {
			s := must(store.Open(dir, store.Options{History: m.history}))
			s.Bolt().NoSync = true
			return s
		}
		s := open()
		defer func() { s.Close() }()
		t.Repeat(map[string]func(*rapid.T){
			"commit": func(t *rapid.T) {
				changes := drawChanges(t)
				before := must(changes.Marshal())
				same(t, "commit", s.Commit(changes), nil)
				same(t, "the committed changes", must(changes.Marshal()), before)
				m.commit(changes)
			},
			"reopen": func(t *rapid.T) {
				same(t, "close", s.Close(), nil)
				s = open()
			},
			"": func(t *rapid.T) { m.check(t, s) },
		})
	})
}
