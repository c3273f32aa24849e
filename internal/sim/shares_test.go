package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tender/tender/internal/sim/workload"
)

func queueNamed(r *Result, partition, name string) Queue {
	for _, q := range r.Queues {
		if q.Partition == partition && q.Name == name {
			return q
		}
	}
	return Queue{}
}

// cpusOf gives demand, usage, minimum, maximum and fair share.
func cpusOf(p SharePoint) []float64 {
	return []float64{p.Demand["cpus"], p.Usage["cpus"], p.MinShare["cpus"], p.MaxShare["cpus"], p.FairShare["cpus"]}
}

func TestSeriesHaveEachFigureInItsPlace(t *testing.T) {
	r, _ := simulate(t, `
agents: [{resources: "cpus:100;mem:1000"}, {resources: "cpus:8;mem:1000", attributes: "partition:3"}]
queues: [{name: a, min: {cpus: 7}, max: {cpus: 60%}, submit: [ana], partitions: [3]}, {name: b, weight: 3}]
jobs:
- job: {name: a, command: x, queue: a, instances: 9, resources: {cpus: 11, mem: 1}}
- job: {name: apart, command: x, queue: a, partition: 3, instances: 3, resources: {cpus: 3, mem: 1}}
- {at: 100s, duration: 100s, job: {name: b, command: x, queue: b, resources: {cpus: 2, mem: 1}}}
`)
	a := queueNamed(r, "", "root.a")
	var got []string
	for _, p := range a.Series {
		got = append(got, fmt.Sprint(p.Time, cpusOf(p)))
	}
	expect(t, "series of a", got, []string{"0 [99 55 7 60 60]", "100 [99 55 7 60 25]", "200 [99 55 7 60 60]"})
	expect(t, "means of a", []float64{a.MeanUsage["cpus"], a.MeanFairShare["cpus"]}, []float64{55, 42.5})
	apart := queueNamed(r, "3", "root.a")
	expect(t, "tasks", []int{a.Placed, a.Pending, apart.Placed, apart.Pending, queueNamed(r, "", "root").Placed}, []int{5, 4, 1, 2, 6})
	expect(t, "job", r.JobShares[2].Name, "b")
	expect(t, "series of job b", cpusOf(r.JobShares[2].Series[1]), []float64{2, 2, 0, 100, 75})
}

func TestPreemptedTaskRunsAgainAndCountsOnce(t *testing.T) {
	const text = `
agents: [{resources: "cpus:2;mem:1000"}]
queues: [{name: a}, {name: b, min: {cpus: 1}, preempt_after: {min: 30s}}]
jobs:
- {duration: 100s, job: {name: first, command: x, queue: a, resources: {cpus: 2, mem: 1}}}
- {at: 60s, duration: 1000s, job: {name: long, command: x, queue: a, instances: 2, resources: {cpus: 1, mem: 1}}}
- {at: 200s, duration: 300s, job: {name: urgent, command: x, queue: b, resources: {cpus: 1, mem: 1}}}
- {duration: 1s, job: {name: last, command: x, queue: a, resources: {cpus: 1, mem: 1}}}
`
	run := func(until *time.Duration) (*Result, []Placement) {
		w := mustRead(t, text)
		w.Until, w.Jobs[3].After = until, []string{"long"}
		var placements []Placement
		r, err := Run(t.Context(), w, Options{Placed: func(p Placement) error { placements = append(placements, p); return nil }})
		if err != nil {
			t.Fatal(err)
		}
		return r, placements
	}
	r, placements := run(nil)
	expect(t, "starts", starts(placements), []string{"first@0s", "long@1m40s", "long@1m40s", "urgent@3m50s", "long@8m50s", "last@25m30s"})
	expect(t, "counts", []int{r.Placed, r.Ended, r.Pending, r.Preempted, queueNamed(r, "", "root.a").Preempted}, []int{5, 5, 0, 1, 1})
	// The victim waits 40 s, and then 300 s more.
	expect(t, "waits", []Seconds{r.Wait.Max, r.Wait.Mean, queueNamed(r, "", "root.a").MeanWait}, []Seconds{340, (40 + 340 + 30) / 5, (40 + 340) / 4})

	r, _ = run(new(300 * time.Second))
	expect(t, "counts meanwhile", []int{r.Placed, r.Ended, r.Running, r.Pending, r.NotArrived, r.Preempted}, []int{3, 1, 2, 1, 1, 1})
}

func TestEveryTaskIsCountedOnceUnderPreemption(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, tasks := "agents: [{count: 2, resources: 'cpus:4;mem:1000'}]\nqueues: [{name: root, preempt_after: {fair: 2s}}, {name: q0}, {name: q1, weight: 3}]\njobs:\n", 0
		for i := range rapid.IntRange(2, 5).Draw(t, "jobs") {
			n := rapid.IntRange(1, 8).Draw(t, "instances")
			tasks += n
			text += fmt.Sprintf("- {at: %ds, duration: %ds, job: {name: j%d, command: x, queue: q%d, instances: %d, resources: {cpus: %d, mem: 1}}}\n",
				rapid.IntRange(0, 20).Draw(t, "at"), rapid.IntRange(0, 30).Draw(t, "duration"), i, i%2, n, rapid.IntRange(1, 3).Draw(t, "cpus"))
		}
		r, placements := simulate(t, text)
		root := queueNamed(r, "", "root")
		expect(t, "counts", []int{r.Placed, r.Ended, r.Pending, len(placements) - r.Preempted, root.Placed, root.Preempted}, []int{tasks, tasks, 0, tasks, tasks, r.Preempted})
	})
}

func TestSeriesAreBounded(t *testing.T) {
	var text strings.Builder
	for i := range 600 {
		fmt.Fprintf(&text, `{"job.start.ms": %d, "job.queue.name": "q%d", "job.tasks": [{"container.duration.ms": 7000, "container.host": "h"}]}`, i*11_000, i%70)
	}
	w, err := workload.Read("test", strings.NewReader(text.String()), workload.SLS, nil)
	if err != nil {
		t.Fatal(err)
	}
	r, err := Run(t.Context(), w, Options{})
	if err != nil {
		t.Fatal(err)
	}
	charted := 0
	for _, q := range r.Queues {
		if charted += min(1, len(q.Series)); len(q.Series) > mostSamples+1 {
			t.Errorf("%s has %d points", q.Name, len(q.Series))
		}
	}
	expect(t, "queues, their series and those of jobs", []int{len(r.Queues), charted, len(r.JobShares)}, []int{71, mostQueueSeries, mostJobSeries})
	root := r.Queues[0].Series
	expect(t, "the end", []float64{float64(root[len(root)-1].Time), root[len(root)-1].Usage["cpus"]}, []float64{float64(r.End), 0})
	if mean := r.Queues[0].MeanUsage["cpus"]; mean < 0.6 || mean > 0.67 {
		t.Errorf("one cpu for 7 s in every 11 has the mean %v", mean)
	}
}

func TestPreemptionSettlesUnderEveryPolicy(t *testing.T) {
	for _, policy := range []string{"drf", "fair", "fifo"} {
		for _, leaf := range []string{"b", "org.b"} {
			r, _ := simulate(t, `
until: 1h
agents: [{count: 2, resources: "cpus:10;mem:40960"}]
queues: [{name: root, policy: `+policy+`}, {name: a}, {name: `+leaf+`, preempt_after: {fair: 10s}}]
jobs:
- {duration: 10h, job: {name: long, command: x, queue: a, instances: 100, resources: {cpus: 1, mem: 100}}}
- {at: 1m, duration: 1m, job: {name: short, command: x, queue: `+leaf+`, instances: 5000, resources: {cpus: 1, mem: 1000}}}
`)
			if r.Preempted != 10 {
				t.Errorf("under %s, queue %s preempted %d tasks for its half of 20 cpus", policy, leaf, r.Preempted)
			}
		}
	}
}

func TestSmallTasksDoNotStarveALargeOneUnderAMax(t *testing.T) {
	for name, c := range map[string]struct{ queues, small, big string }{
		"in its queue":      {"{name: a, max: {cpus: 4}}", "a", "a"},
		"under an ancestor": {"{name: org, max: {cpus: 4}}, {name: org.s}, {name: org.b}", "org.s", "org.b"},
	} {
		scenario := "until: 10m\nagents: [{resources: 'cpus:20;mem:10240'}]\nqueues: [" + c.queues + "]\njobs:\n"
		for i, at := range []string{"0s", "15s", "30s", "45s"} {
			scenario += fmt.Sprintf("- {at: %s, duration: 1m, job: {name: w%d, command: x, queue: %s, resources: {cpus: 1}}}\n", at, i, c.small)
		}
		_, placements := simulate(t, scenario+
			"- {at: 50s, duration: 1m, job: {name: small, command: x, queue: "+c.small+", instances: 2000, resources: {cpus: 1}}}\n"+
			"- {at: 50s, duration: 1m, job: {name: big, priority: 100, command: x, queue: "+c.big+", resources: {cpus: 3}}}\n")
		i := slices.IndexFunc(placements, func(p Placement) bool { return p.Job == "big" })
		if i < 0 || placements[i].Time > 3*time.Minute || len(placements) < i+20 {
			t.Errorf("%s: the large task is placement %d of %v", name, i, placements)
		}
	}
}
