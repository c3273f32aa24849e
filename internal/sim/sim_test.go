package sim

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tender/tender/internal/sim/workload"
	"github.com/tender/tender/offers"
)

func mustRead(t rapid.TB, text string) *workload.Workload {
	t.Helper()
	w, err := workload.Read("test", strings.NewReader(text), "", nil)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func simulate(t rapid.TB, text string) (*Result, []Placement) {
	t.Helper()
	var placements []Placement
	r, err := Run(context.Background(), mustRead(t, text), Options{Placed: func(p Placement) error {
		placements = append(placements, p)
		return nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	return r, placements
}

func expect[T any](t rapid.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func starts(placements []Placement) []string {
	var all []string
	for _, p := range placements {
		all = append(all, fmt.Sprintf("%s@%v", p.Job, p.Time))
	}
	return all
}

const queue = `
agents: [{resources: "cpus:4;mem:1000"}]
jobs:
- at: 1m
  duration: 100s
  job: {name: work, command: x, instances: 5, resources: {cpus: 2, mem: 100}}
`

func TestServiceWithADurationRunsOnce(t *testing.T) {
	r, placements := simulate(t, queue)
	expect(t, "starts", starts(placements), []string{"work@1m0s", "work@1m0s", "work@2m40s", "work@2m40s", "work@4m20s"})
	expect(t, "counts", []int{r.Placed, r.Ended, r.Running, r.Pending, r.AgentsUsed, r.Decisions}, []int{5, 5, 0, 0, 1, 3})
	expect(t, "times", []Seconds{r.Start, r.End, r.Makespan}, []Seconds{60, 360, 300})
	expect(t, "waits", []Seconds{r.Wait.Mean, r.Wait.P50, r.Wait.P90, r.Wait.Max}, []Seconds{80, 100, 200, 200})
	expect(t, "resources", r.Resources, []Resource{
		{Name: "cpus", Capacity: 4, MeanUtilization: 0.833333, PeakUtilization: 1},
		{Name: "mem", Capacity: 1000, MeanUtilization: 0.166667, PeakUtilization: 0.2, MeanStranded: 0.533333},
	})
	expect(t, "first point", []float64{r.Series[0].Running, r.Series[0].Pending}, []float64{2, 3})
}

func TestUntil(t *testing.T) {
	r, _ := simulate(t, queue+"until: 3m")
	expect(t, "counts", []int{r.Placed, r.Ended, r.Running, r.Pending}, []int{4, 2, 2, 1})
	expect(t, "cut short", r.CutShort, true)
	expect(t, "end", r.End, 180)

	r, _ = simulate(t, queue+"until: 10s")
	expect(t, "before the first arrival", []int{r.Placed, r.Pending, r.NotArrived}, []int{0, 0, 5})

	r, _ = simulate(t, queue+"until: 1h")
	expect(t, "cut short after the work", r.CutShort, false)
	expect(t, "end of the work", r.End, 360)
}

func TestPendingJobsAreExplainedInGroups(t *testing.T) {
	r, _ := simulate(t, `
agents: [{hostname: a, resources: "cpus:4;mem:1000"}]
jobs:
- job: {name: fits, command: x}
- job: {name: gpu, command: x, resources: {gpus: 1}}
- job: {name: big1, command: x, instances: 2, resources: {cpus: 5}}
- job: {name: big2, command: x, resources: {cpus: 5}}
`)
	expect(t, "counts", []int{r.Placed, r.Pending, r.PendingJobs, len(r.Waiting)}, []int{1, 4, 3, 2})
	big := r.Waiting[0]
	expect(t, "largest group", fmt.Sprint(big.Job, " ", big.Jobs, big.Pending), "big1 2 3")
	if !strings.Contains(big.Reasons[0].Message, "cpus") || big.Nearest.Hostname != "a" {
		t.Errorf("the reasons are %+v", big)
	}
}

func TestStranded(t *testing.T) {
	// The GPUs of "full" have no cpus left beside them. Those of "idle" are usable, and nothing asks for disk.
	r, _ := simulate(t, `
agents:
- {hostname: full, resources: "cpus:4;mem:1000;disk:50;gpus:4"}
- {hostname: idle, resources: "cpus:4;mem:1000;disk:50;gpus:4"}
jobs:
- job: {name: train, command: x, resources: {cpus: 3, mem: 100, gpus: 1}, constraints: [{attribute: hostname, op: is, value: full}]}
- job: {name: small, command: x, instances: 0, resources: {cpus: 1, mem: 100}}
`)
	stranded := map[string]float64{}
	for _, res := range r.Resources {
		stranded[res.Name] = res.Stranded
	}
	expect(t, "stranded", stranded, map[string]float64{"cpus": 0, "mem": 0, "disk": 0, "gpus": 3})
}

func TestReducesFollowMaps(t *testing.T) {
	r, placements := simulate(t, `{"num.nodes": 1}
{"job.id": "j", "job.tasks": [{"duration.ms": 10000}, {"duration.ms": 30000, "container.vcores": 2}, {"duration.ms": 5000, "container.type": "reduce"}]}`)
	expect(t, "starts", starts(placements), []string{"j@0s", "j.2@0s", "j.reduce@30s"})
	expect(t, "makespan and longest wait", []Seconds{r.Makespan, r.Wait.Max}, []Seconds{35, 0})
}

func TestUpdatesKeepAWaitGoing(t *testing.T) {
	r, _ := simulate(t, `
agents: [{resources: "cpus:2;mem:1000"}]
jobs:
- {duration: 100s, job: {name: hog, command: x, resources: {cpus: 2}}}
- {at: 10s, job: {name: web, command: x, instances: 1}}
- {at: 40s, job: {name: web, command: x, instances: 3}}
- {at: 200s, job: {name: web, command: x, instances: 2}}
`)
	expect(t, "counts", []int{r.Placed, r.Ended, r.Running, r.Pending}, []int{4, 2, 2, 0})
	expect(t, "waits", []Seconds{r.Wait.P50, r.Wait.Max}, []Seconds{60, 90})
}

func TestRolesAndPorts(t *testing.T) {
	r, placements := simulate(t, `
agents: [{resources: "cpus:1;cpus(prod):2;mem:1000;ports:[31000-31000,31005-31005]"}]
jobs:
- job: {name: shop, command: x, role: prod/shop, resources: {cpus: 2}, ports: [{host: 31005}, {name: any}]}
- {at: 1m, job: {name: test, command: x, role: test}}
`)
	expect(t, "placed", r.Placed, 2)
	expect(t, "ports", placements[0].Ports, []uint32{31005, 31000})
}

func TestRunEndsWithItsCaller(t *testing.T) {
	stop := errors.New("stop")
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	_, err := Run(ctx, mustRead(t, queue), Options{Progress: func(Progress) { cancel(stop) }})
	expect(t, "cancelled", err, stop)
	_, err = Run(t.Context(), mustRead(t, queue), Options{Placed: func(Placement) error { return stop }})
	expect(t, "failed to write", err, stop)
}

// Whatever the load, all that fits runs once, the means agree with the work done,
// and a second run is the same.
func TestAccountsAddUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		agents := rapid.IntRange(1, 4).Draw(t, "agents")
		text := fmt.Sprintf("agents: [{count: %d, resources: 'cpus:8;mem:8000'}]\njobs:\n", agents)
		var fitting, tooLarge, cpuSeconds int
		for j := range rapid.IntRange(1, 6).Draw(t, "jobs") {
			draw := func(name string, least, most int) int { return rapid.IntRange(least, most).Draw(t, name) }
			seconds, instances, cpus := draw("duration", 0, 5000), draw("instances", 1, 8), draw("cpus", 1, 9)
			text += fmt.Sprintf("- {at: %dms, duration: %ds, job: {name: j%d, command: x, instances: %d, resources: {cpus: %d, mem: %d}}}\n",
				draw("at", 0, 1e6), seconds, j, instances, cpus, draw("mem", 1, 8000))
			if cpus > 8 {
				tooLarge += instances
			} else {
				fitting, cpuSeconds = fitting+instances, cpuSeconds+instances*cpus*seconds
			}
		}
		r, placements := simulate(t, text)
		expect(t, "counts", []int{r.Placed, r.Ended, r.Pending, r.NotArrived}, []int{fitting, fitting, tooLarge, 0})
		offered := float64(8*agents) * float64(r.End-r.Start)
		if got := r.Resources[0].MeanUtilization * offered; math.Abs(got-float64(cpuSeconds)) > 1e-6*offered {
			t.Errorf("the mean comes to %v CPU seconds, and the work to %d", got, cpuSeconds)
		}
		for _, p := range r.Series {
			if p.Utilization["cpus"]+p.Stranded["cpus"] > 1.00001 {
				t.Errorf("more than all is allocated or stranded: %+v", p)
			}
		}
		again, placedAgain := simulate(t, text)
		r.Latency, again.Latency = nil, nil
		expect(t, "second result", again, r)
		expect(t, "second placements", placedAgain, placements)
	})
}

func TestSeriesIsBoundedAndKeepsTheArea(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, area := newSeries(time.Hour, 1), 0.0
		for _, gap := range rapid.SliceOfN(rapid.Int64Range(1, int64(workload.Horizon/100)), 1, 100).Draw(t, "gaps") {
			s.gauges[0] = float64(rapid.IntRange(0, 100).Draw(t, "value"))
			area += s.gauges[0] * time.Duration(gap).Seconds()
			s.advance(s.now + time.Duration(gap))
		}
		got := s.means(0, len(s.buckets))[0] * (s.now - s.start).Seconds()
		if len(s.buckets) > maxBuckets || math.Abs(got-area) > 1e-9*area {
			t.Errorf("%d buckets hold %v, want %v", len(s.buckets), got, area)
		}
	})
}

func TestSmallestSizesMissNoFit(t *testing.T) {
	for _, n := range []int{maxSmallest, 2 * maxSmallest} {
		var sizes []vector // none holds another
		for i := range n {
			sizes = append(sizes, vector{offers.Amount(1 + i), offers.Amount(n - i)})
		}
		smallest := smallestWith(0, sizes)
		expect(t, "sizes kept", len(smallest), maxSmallest)
		for _, size := range sizes {
			if !slices.ContainsFunc(smallest, func(s vector) bool { return s.fitsIn(size) }) {
				t.Errorf("room for %v would count as stranded", size)
			}
		}
	}
}

// BenchmarkRun places 100,000 tasks on 10,000 agents, and sees them end. Each
// arrival on its own costs a round of offers from all agents.
func BenchmarkRun(b *testing.B) {
	for _, arrivals := range []int{1, 100} {
		b.Run(fmt.Sprintf("arrivals=%d", arrivals), func(b *testing.B) {
			var text strings.Builder
			text.WriteString("agents: [{count: 10000, resources: 'cpus:32;mem:131072;disk:1000000;ports:[31000-32000]'}]\njobs:\n")
			for j := range 1000 {
				fmt.Fprintf(&text, "- {at: %dm, duration: %dm, job: {name: j%d, kind: batch, command: x, instances: 100, ports: [{name: http}], resources: {cpus: %v, mem: %d, disk: 1024}}}\n",
					j*arrivals/1000, 1+j%60, j, []float64{0.5, 1, 2, 4}[j%4], []int{512, 2048, 4096, 8192}[j/4%4])
			}
			w := mustRead(b, text.String())
			for b.Loop() {
				if r, err := Run(b.Context(), w, Options{}); err != nil || r.Ended != 100_000 {
					b.Fatal(r, err)
				}
			}
		})
	}
}

func TestARevertedUpdateIsReported(t *testing.T) {
	r, _ := simulate(t, `
agents: [{count: 2, resources: "cpus:4;mem:4096"}]
jobs:
  - job: {name: web, command: old, instances: 2, resources: {cpus: 1}}
  - {at: 1h, job: {name: web, command: new, instances: 2, resources: {cpus: 100}}}
until: 2h
`)
	if len(r.Notes) != 1 || !strings.Contains(r.Notes[0], "version 2 of job web failed and was reverted") || !strings.Contains(r.Notes[0], "short of") {
		t.Errorf("the notes are %q, with %d pending", r.Notes, r.Pending)
	}
}

func TestSecretsAndImagesNeedNoServer(t *testing.T) {
	r, _ := simulate(t, `
agents: [{resources: "cpus:4;mem:4096;gpus:2"}]
jobs:
  - job: {name: train, image: "torch:1", secrets: {KEY: key}, resources: {gpus: 1}}
  - {at: 1h, job: {name: train, image: "torch:2", secrets: {KEY: key}, resources: {gpus: 1}}}
`)
	if r.Placed != 2 || r.Running != 1 {
		t.Errorf("placed %d and %d run, want 2 and 1", r.Placed, r.Running)
	}
}
