package usage

import (
	"fmt"
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tender/tender/offers"
)

var (
	epoch  = time.Unix(0, 0)
	oneCPU = offers.QuantitiesOf(map[string]float64{"cpus": 1, "mem": 128})
)

func at(seconds int) time.Time { return time.Unix(int64(seconds), 0) }

func sample(id string, seconds int, cpu, mem float64) TaskSample {
	return TaskSample{id, Sample{Time: at(seconds).UnixNano(), CPUSeconds: Of(cpu), MemBytes: Of(mem)}}
}

func always(task Task) func(string) (Task, bool) {
	return func(string) (Task, bool) { return task, true }
}

// feed records each sample as a poll of its own, for tasks of job "web" on agent "a".
func feed(tr *Tracker, started time.Time, samples ...TaskSample) {
	for _, s := range samples {
		r := Report{AgentID: "a", Time: time.Unix(0, s.Time), Tasks: []TaskSample{s}}
		tr.Record(r, always(Task{Job: "web", Started: started, Reserved: oneCPU}))
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func TestJobFigures(t *testing.T) {
	tr := NewTracker()
	feed(tr, epoch, sample("t", 10, 5, 100*MiB), sample("t", 20, 25, 120*MiB), sample("t", 30, 30, 80*MiB))
	got, _ := tr.Job("web")
	equal(t, "figures", got, JobFigures{
		Time: at(30), Tasks: 1, Samples: 3,
		CPUs:        Summary{Count: 3, Min: 0.5, Mean: 1, Max: 2},
		MemBytes:    Summary{Count: 3, Min: 80 * MiB, Mean: 100 * MiB, Max: 120 * MiB},
		Reserved:    Amounts{Of(1), Of(128 * MiB), Of(0)},
		BurstRating: 0.25,
	})

	feed(tr, epoch, sample("u", 10, 30, 0))
	got, _ = tr.Job("web")
	equal(t, "burst rating of two tasks", got.BurstRating, 2.0/(4+2))
}

func TestNoAgents(t *testing.T) {
	equal(t, "cluster", NewTracker().Cluster(time.Time{}, Limits{}), ClusterFigures{})
}

func TestFirstSampleWithUnknownStart(t *testing.T) {
	tr := NewTracker()
	first := sample("t", 5, 2, 100)
	feed(tr, time.Time{}, first)
	task, _ := tr.Task("t")
	equal(t, "stored sample", task.Samples[0], first.Sample)
	equal(t, "the task's use", task.Used[0], Amounts{MemBytes: Of(100)})
	equal(t, "the agent's use", tr.Agent("a")[0].Used, Amounts{CPUs: Of(0), MemBytes: Of(100)})
}

func TestBadIntervalsAreSkipped(t *testing.T) {
	tr := NewTracker()
	feed(tr, epoch,
		sample("t", 10, 10, 1),
		sample("t", 10, 11, 1),         // time stands still
		sample("t", 5, 12, 1),          // time goes back
		sample("t", 20, 2, 1),          // the counter falls
		sample("t", 25, math.NaN(), 1), // no counter
		sample("t", 30, 32, 1))
	got, _ := tr.Job("web")
	equal(t, "cpus", got.CPUs, Summary{Count: 2, Min: 1, Mean: 2, Max: 3})
}

func TestOnlyTheNewestAreKept(t *testing.T) {
	tr := NewTracker()
	feed(tr, epoch, sample("t", 1, 1000, 1))
	for i := 2; i <= 40; i++ {
		feed(tr, epoch, sample("t", i, 1000+float64(i)/2, float64(i)))
	}
	got, _ := tr.Job("web")
	equal(t, "cpus", got.CPUs, Summary{Count: Kept, Min: 0.5, Mean: 0.5, Max: 0.5})
	equal(t, "memory", got.MemBytes, Summary{Count: Kept, Min: 26, Mean: 33, Max: 40})
	equal(t, "room held", cap(tr.tasks["t"].samples), Kept)
	polls := tr.Agent("a")
	equal(t, "polls", len(polls), Kept)
	equal(t, "oldest poll", polls[0].Time, at(26))
}

func TestAgentAndClusterFigures(t *testing.T) {
	const now = 7200
	known := map[string]Task{
		"service": {Job: "web", Started: at(now - 10), Reserved: oneCPU, LongRunning: true},
		"old":     {Job: "sum", Started: epoch, Reserved: oneCPU, LongRunning: true},
		"young":   {Job: "sum", Started: at(now - 10), Reserved: oneCPU},
	}
	lookup := func(id string) (Task, bool) { task, ok := known[id]; return task, ok }
	total, system := Amounts{Of(8), Of(4096 * MiB), Of(MiB)}, System{Of(16), Of(1), Of(5), Of(15), Of(900), Of(300), Of(70), Of(20)}
	withDisk := sample("young", now, 40, 400)
	withDisk.DiskBytes = Of(7)

	tr := NewTracker()
	tr.Record(Report{AgentID: "a", Time: at(now), Total: total, System: system, Tasks: []TaskSample{
		sample("service", now, 10, 100), sample("old", now, 2*float64(now), 200), withDisk,
		sample("stranger", now, 99, 99), sample("service", now, 10, 100),
	}}, lookup)
	tr.Record(Report{AgentID: "idle", Time: at(now - 1), Total: total, System: system}, lookup)
	tr.Record(Report{AgentID: "silent", Time: at(1), Total: total}, lookup)

	want := AgentFigures{
		Time: at(now), Tasks: 3, Total: total, System: system,
		Used:        Amounts{Of(7), Of(700), Of(7)},
		LongRunning: Amounts{Of(3), Of(300), Of(0)},
		Reserved:    Amounts{Of(3), Of(384 * MiB), Of(0)},
	}
	equal(t, "agent", tr.Agent("a")[0], want)
	equal(t, "idle agent's use", tr.Agent("idle")[0].Used, Amounts{CPUs: Of(0), MemBytes: Of(0)})

	want.Time, want.Total = at(now-1), Amounts{Of(16), Of(8192 * MiB), Of(2 * MiB)}
	want.System = System{Of(32), Of(2), Of(10), Of(30), Of(1800), Of(600), Of(140), Of(40)}
	equal(t, "cluster", tr.Cluster(at(now-60), Limits{Load: 0.3}), ClusterFigures{2, 2, want})

	tr.ForgetAgent("a")
	equal(t, "tasks without the agent", tr.Cluster(epoch, Limits{}).Tasks, 0)
}

func TestEndedTasks(t *testing.T) {
	tr := NewTracker()
	for i := range 20 {
		feed(tr, epoch, sample(fmt.Sprint(i), 10, 1, float64(i)))
	}
	for i := range 19 {
		tr.EndTask(fmt.Sprint(i))
	}
	got, _ := tr.Job("web")
	equal(t, "memory while one lives", got.MemBytes, Summary{Count: 1, Min: 19, Mean: 19, Max: 19})

	tr.EndTask("19")
	tr.EndTask("19")
	feed(tr, epoch, sample("19", 20, 1, 1000))
	got, _ = tr.Job("web")
	equal(t, "memory when all have ended", got.MemBytes, Summary{Count: keptEnded, Min: 15, Mean: 17, Max: 19})
	equal(t, "tasks held", len(tr.tasks), keptEnded)

	tr.ForgetJob("web")
	equal(t, "tasks and jobs held", len(tr.tasks)+len(tr.jobs), 0)
}

func TestFiguresAreAlwaysNumbers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tr := NewTracker()
		value := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.MaxFloat64}))
		for range rapid.IntRange(1, 40).Draw(t, "samples") {
			id := rapid.SampledFrom([]string{"t", "u", "v"}).Draw(t, "task")
			feed(tr, epoch, TaskSample{id, Sample{
				Time:       rapid.Int64().Draw(t, "time"),
				CPUSeconds: Of(value.Draw(t, "cpu")), MemBytes: Of(value.Draw(t, "mem")),
			}})
			if rapid.IntRange(0, 9).Draw(t, "end") == 0 {
				tr.EndTask(id)
			}
		}
		f, _ := tr.Job("web")
		for _, v := range []float64{f.CPUs.Min, f.CPUs.Mean, f.CPUs.Max, f.MemBytes.Mean, f.BurstRating} {
			if !(v >= 0) || math.IsInf(v, 0) {
				t.Fatalf("figures %+v", f)
			}
		}
	})
}
