package server

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
)

func TestSamplesSurviveARestart(t *testing.T) {
	// One agent is in every round, however busy the machine is.
	config := configFor(t, startCluster(t, `agents: [{hostname: a, resources: "cpus:1;mem:1024"}]`, true).URL())
	config.UsageInterval = 20 * time.Millisecond
	f := start(t, config)
	f.apply("{name: nap, kind: batch, instances: 2, command: x}")
	before := await(t, func() (client.JobUsage, error) { return f.JobUsage("nap") }, func(u client.JobUsage) bool { return u.Samples == 30 })
	check(t, f.shutDown())

	// Without Run, nothing is polled.
	again, err := Open(config)
	check(t, err)
	defer again.Close()
	after, err := again.JobUsage("nap")
	if check(t, err); after.Samples != 30 || after.Time.Before(before.Time) || !reflect.DeepEqual(after.CPUs, before.CPUs) {
		t.Errorf("got %+v after %+v", after, before)
	}
	cluster, err := again.Usage()
	check(t, err)
	equal(t, "agents and tasks", [2]int{cluster.Agents, cluster.Tasks}, [2]int{1, 2})
	history, err := again.UsageHistory()
	check(t, err)
	last := history.Recent[len(history.Recent)-1].MemBytes
	equal(t, "the cluster's memory", [2]float64{last.Reserved, last.Total}, [2]float64{128 << 20, 1 << 30})
	hours, err := again.JobUsageHistory("nap")
	check(t, err)
	equal(t, "reserved in the first hour", hours.Hours[0].MemBytes.Reserved, 64<<20)
}

func TestApplyingARecommendation(t *testing.T) {
	f := start(t, configFor(t, startCluster(t, twoAgents, true).URL()))
	f.apply("{name: web, command: x, instances: 2, resources: {cpus: 1, mem: 1024, disk: 10}, rollout: {min_healthy: 0s}}")
	f.waitState("web", client.Healthy)
	fingerprints, err := read(f.Framework, func() ([]uint64, error) { return f.core.SameWork("web"), nil })
	check(t, err)
	steady := func(v float64, index int32) records.Distribution {
		return records.Distribution{Sum: 100 * v, Max: v, Buckets: []records.Distribution_Bucket{{Index: index, Count: 100}}}
	}
	hour := func(ago time.Duration, fingerprint uint64, cpus, mem records.Distribution) records.Hour {
		at := time.Now().Add(-ago).Truncate(time.Hour).UnixNano()
		return records.Hour{Job: "web", Start: at, Rounds: 50, Parts: []records.Hour_Part{{Fingerprint: fingerprint, First: at, Last: at, Samples: 100, CPUs: cpus, Mem: mem}}}
	}
	check(t, f.store.Commit(&records.Changes{Usage: &records.UsageChanges{Hours: []records.Hour{
		hour(50*time.Hour, 7, steady(4, 32), steady(1<<32, 512)),
		hour(30*time.Hour, fingerprints[0], steady(0.5, -16), steady(1<<27, 432)),
		hour(2*time.Hour, fingerprints[0], steady(0.25, -32), steady(1<<28, 448)),
	}}}))
	ctx := t.Context()
	wantError(t, second(f.ApplyRecommendation(ctx, operator, "web", 40*time.Hour, 0)), ErrConflict, "too little data: it needs 100 samples over 40h")
	wantError(t, second(f.ApplyRecommendation(ctx, operator, "web", 0, 2)), ErrStale, "version 1, not 2")
	r, err := f.ApplyRecommendation(ctx, operator, "web", 0, 1)
	check(t, err)
	job, err := f.Job("web")
	check(t, err)
	if want := (map[string]float64{"cpus": 0.58, "mem": 320, "disk": 10}); r.AppliedVersion != 2 || !reflect.DeepEqual(job.Spec.Resources, want) {
		t.Errorf("version %d has %v, want %v", r.AppliedVersion, job.Spec.Resources, want)
	}
	equal(t, "freed", [2]float64{r.Frees["cpus"], r.Frees["mem"]}, [2]float64{0.84, 1408})
	r, err = f.ApplyRecommendation(ctx, operator, "web", 0, 0)
	check(t, err)
	equal(t, "the second time", [2]any{r.Verdict, r.AppliedVersion}, [2]any{client.Keep, uint64(0)})
}

func TestEachResourceNeedsItsOwnSamples(t *testing.T) {
	readings := func(v float64, index int32, n uint64) records.Distribution {
		return records.Distribution{Max: v, Buckets: []records.Distribution_Bucket{{Index: index, Count: n}}}
	}
	part := records.Hour_Part{First: 1, Last: int64(48 * time.Hour), Samples: 200, CPUs: readings(0.25, -32, 1), Mem: readings(1<<28, 448, 200)}
	spec := jobs.Spec{Instances: new(1), Resources: map[string]float64{"cpus": 4, "mem": 1024}}
	r := track{job: scheduler.JobView{Spec: spec}, hours: []records.Hour{{Parts: []records.Hour_Part{part}}}, sameWork: []uint64{0}}.recommend(defaultMinData, time.Minute)
	equal(t, "proposed", [2]float64{r.Proposed["cpus"], r.Proposed["mem"]}, [2]float64{4, 320})
	equal(t, "notes", strings.Join(r.Notes, "; "), "there is no proposal for cpus, which needs 100 samples and has 1")
}

func TestWhichJobsAreNotResizedByTheServer(t *testing.T) {
	for want, job := range map[string]scheduler.JobView{
		"paused":      {State: client.Paused, Paused: true},
		"deleting":    {State: client.Deleting},
		"volume":      {Spec: jobs.Spec{Persistent: &jobs.Persistent{}}},
		"rollout":     {Rollout: &scheduler.RolloutView{State: client.Running}},
		"start a run": {Spec: jobs.Spec{Kind: jobs.Batch}},
	} {
		if got := whyManual(job); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, spec := range []jobs.Spec{{OnDemand: true}, {Schedule: "@daily"}, {After: []string{"a"}}} {
		spec.Kind = jobs.Batch
		equal(t, "a batch job that waits for its trigger", whyManual(scheduler.JobView{Spec: spec}), "")
	}
}
