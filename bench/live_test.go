package bench

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/store"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/protos"
)

// running is a core and its store with tasks that all run, 20 to an agent.
type running struct {
	core  *scheduler.Core
	store *store.Store
	dir   string
}

func (r *running) flush(b *testing.B, commit bool) scheduler.Output {
	out := r.core.Flush(start)
	if out.Changes != nil && commit {
		if err := r.store.Commit(out.Changes); err != nil {
			b.Fatal(err)
		}
	}
	return out
}

func update(id, agentID string, state protos.TaskState, healthy *bool) *protos.Event {
	return &protos.Event{Type: protos.Event_UPDATE, Update: &protos.Event_Update{Status: protos.TaskStatus{
		TaskID: protos.TaskID{Value: id}, AgentID: &protos.AgentID{Value: agentID}, State: state, Healthy: healthy, UUID: []byte("0123456789abcdef"),
	}}}
}

func newRunning(b *testing.B, tasks int) *running {
	r := &running{dir: b.TempDir(), core: must(scheduler.New(coreConfig, nil, start))}
	r.store = must(store.Open(r.dir, store.Options{}))
	b.Cleanup(func() { r.store.Close() })
	specs := make([]jobs.Spec, tasks/100)
	for i := range specs {
		specs[i] = must(jobs.Spec{
			Name: fmt.Sprint("job", i), Command: "serve", Instances: new(100), Placement: jobs.Pack, Ports: []jobs.Port{{Name: "http"}},
			Resources: map[string]float64{"cpus": 1.6, "mem": 1024, "disk": 1024}, Health: &jobs.Health{TCP: true},
		}.Normalize())
	}
	agents := wholeAgents(tasks / 20)
	introduce(r.core, agents)
	must(r.core.Apply(specs, "ana", start))
	r.core.Event(&protos.Event{Type: protos.Event_OFFERS, Offers: &protos.Event_Offers{Offers: agents}}, start)
	r.settle(b, protos.TASK_STARTING, protos.TASK_RUNNING)
	if got := r.core.Totals().Launched; got != uint64(tasks) {
		b.Fatalf("launched %d tasks of %d", got, tasks)
	}
	return r
}

// settle answers all calls, and takes each task that is launched through the states.
func (r *running) settle(b *testing.B, states ...protos.TaskState) {
	for more := true; more; {
		out := r.flush(b, true)
		more = len(out.Calls) > 0 || out.Wake.Equal(start)
		for _, call := range out.Calls {
			r.core.Answered(call.ID, true, start)
			for _, operation := range call.Call.Accept.GetOperations() {
				for _, info := range operation.Launch.TaskInfos {
					for _, state := range states {
						r.core.Event(update(info.TaskID.Value, info.AgentID.Value, state, new(true)), start)
					}
				}
			}
		}
	}
}

// updateTime gives the time from the bytes of one update, which changes the health
// of a random task, to the bytes of its acknowledgement and its record.
func (r *running) updateTime(b *testing.B, updates int, commit bool) float64 {
	random, total := rand.New(rand.NewPCG(5, uint64(updates))), r.core.Totals().Launched
	healthy, events := map[string]bool{}, make([][]byte, updates)
	for i := range events {
		t := r.core.Tasks("", random.Uint64N(total), 1, true)[0]
		if _, seen := healthy[t.ID]; !seen {
			healthy[t.ID] = t.Healthy()
		}
		healthy[t.ID] = !healthy[t.ID]
		events[i] = must(update(t.ID, t.AgentID, protos.TASK_RUNNING, new(healthy[t.ID])).Marshal())
	}
	runtime.GC()
	began := time.Now()
	for _, data := range events {
		var event protos.Event
		if err := event.Unmarshal(data); err != nil {
			b.Fatal(err)
		}
		r.core.Event(&event, start)
		out := r.flush(b, commit)
		must(out.Calls[0].Call.Marshal())
		must(out.Changes.Tasks[0].Marshal())
	}
	return float64(time.Since(began)) / float64(updates)
}

func BenchmarkMillionTasks(b *testing.B) {
	const million = 1_000_000
	few := newRunning(b, 1000)
	before := liveHeap()
	many := newRunning(b, million)
	perTask := (liveHeap() - before) / million
	var core, stored [2]float64
	for b.Loop() {
		for i, r := range []*running{few, many} {
			core[i] += r.updateTime(b, 100_000, false)
			stored[i] += r.updateTime(b, 500, true)
		}
	}
	b.ReportMetric(perTask, "heap-B/task")
	b.ReportMetric(core[1]/float64(b.N), "ns/update-in-core")
	b.ReportMetric(core[1]/core[0], "x-update-in-core")
	b.ReportMetric(stored[1]/stored[0], "x-update-stored")
}

func (r *running) startTime(b *testing.B) time.Duration {
	if err := r.store.Close(); err != nil {
		b.Fatal(err)
	}
	runtime.GC()
	began := time.Now()
	r.store = must(store.Open(r.dir, store.Options{}))
	must(scheduler.New(coreConfig, must(r.store.Load()), start))
	return time.Since(began)
}

func (r *running) replaceAll(b *testing.B, tasks int) {
	before := r.core.Totals().Launched
	for _, t := range r.core.Tasks("", 0, tasks, true) {
		r.core.Event(update(t.ID, t.AgentID, protos.TASK_GONE, nil), start)
	}
	r.core.Event(&protos.Event{Type: protos.Event_OFFERS, Offers: &protos.Event_Offers{Offers: wholeAgents(tasks / 20)}}, start)
	if r.settle(b, protos.TASK_STARTING, protos.TASK_RUNNING); r.core.Totals().Launched != before+uint64(tasks) {
		b.Fatal("not all tasks were replaced")
	}
}

// BenchmarkStartUp compares a store whose 10,000 tasks have been replaced once with one where that happened 30 times.
func BenchmarkStartUp(b *testing.B) {
	const tasks = 10_000
	young, old := newRunning(b, tasks), newRunning(b, tasks)
	young.replaceAll(b, tasks)
	for range 30 {
		old.replaceAll(b, tasks)
	}
	var took [2]time.Duration
	for b.Loop() {
		for range 5 {
			took[0] += young.startTime(b)
			took[1] += old.startTime(b)
		}
	}
	b.ReportMetric(took[0].Seconds()*1000/float64(5*b.N), "ms/start")
	b.ReportMetric(took[1].Seconds()/took[0].Seconds(), "x-with-history")
}
