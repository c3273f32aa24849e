package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/usage"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
)

const (
	// defaultMinData takes in a day's busy hours.
	defaultMinData = 24 * time.Hour
	// A job needs samples from half the polls of its least span, but within these bounds.
	fewestSamples, enoughSamples = 3, 100
)

// Recommendation proposes cpus and mem for a job from its hourly summaries, if
// they span at least minData. With 0, that is a day.
func (f *Framework) Recommendation(name string, minData time.Duration) (client.Recommendation, error) {
	if minData < 0 {
		return client.Recommendation{}, errorf(ErrInvalid, "min_data is %s, and cannot be negative", minData)
	}
	t, err := read(f, func() (t track, err error) {
		if t.hours, err = f.jobHours(name); err != nil {
			return t, err
		}
		t.job, _ = f.core.Job(name)
		t.sameWork = f.core.SameWork(name)
		t.kill, err = f.store.MemoryKill(name)
		return t, err
	})
	if err != nil {
		return client.Recommendation{}, err
	}
	return t.recommend(cmp.Or(minData, defaultMinData), f.config.UsageInterval), nil
}

// Recommendations returns a page of every job's Recommendation, by name.
func (f *Framework) Recommendations(minData time.Duration, after string, limit int) (client.RecommendationList, error) {
	page, err := f.Jobs(after, limit)
	if err != nil {
		return client.RecommendationList{}, err
	}
	list := client.RecommendationList{Recommendations: []client.Recommendation{}, Next: page.Next}
	for _, job := range page.Jobs { // one at a time, so as not to hold scheduling up
		if r, err := f.Recommendation(job.Name, minData); err == nil {
			list.Recommendations = append(list.Recommendations, r)
		} else if !errors.Is(err, ErrNotFound) {
			return client.RecommendationList{}, err
		}
	}
	return list, nil
}

// ApplyRecommendation makes a job's Recommendation its next version, and returns it. A job that is
// to keep its size stays as it is. Unless version is 0, the job must be at it.
func (f *Framework) ApplyRecommendation(ctx context.Context, by access.Caller, name string, minData time.Duration, version uint64) (client.Recommendation, error) {
	r, err := f.Recommendation(name, minData)
	if err != nil {
		return client.Recommendation{}, err
	}
	return f.Resize(ctx, by, r, version)
}

// Resize is ApplyRecommendation for one that Recommendation has just returned, whatever samples have come since.
func (f *Framework) Resize(ctx context.Context, by access.Caller, r client.Recommendation, version uint64) (client.Recommendation, error) {
	name := r.Job
	spec, err := read(f, func() (jobs.Spec, error) {
		job, err := f.findJob(name)
		return job.Spec, cmp.Or(err, needs(by, access.Submit), f.owns(by, name), f.expect(name, version))
	})
	switch {
	case err != nil:
		return client.Recommendation{}, err
	case r.Verdict == client.Keep:
		return r, nil
	case r.Verdict == client.TooLittleData:
		return client.Recommendation{}, errorf(ErrConflict, "job %s has too little data: %s", name, r.Notes[0])
	case r.Refusal != "":
		return client.Recommendation{}, errorf(ErrConflict, "job %s is left as it is: %s", name, r.Refusal)
	}
	spec.Resources = maps.Clone(spec.Resources)
	maps.Copy(spec.Resources, r.Proposed)
	applied, err := f.Apply(ctx, by, []jobs.Spec{spec}, map[string]uint64{name: r.Version}, false)
	if err != nil {
		return client.Recommendation{}, err
	}
	r.AppliedVersion = applied[0].Version
	return r, nil
}

// track is what a recommendation is made from.
type track struct {
	job      scheduler.JobView
	hours    []records.Hour
	sameWork []uint64
	kill     *records.MemoryKill
}

// evidence also counts the samples that it leaves out.
func (t track) evidence() (_ usage.Evidence, outdated uint64) {
	var parts []records.Hour_Part
	for _, hour := range t.hours {
		for _, part := range hour.Parts {
			if slices.Contains(t.sameWork, part.Fingerprint) {
				parts = append(parts, part)
			} else {
				outdated += part.Samples
			}
		}
	}
	return usage.EvidenceOf(parts), outdated
}

func (t track) recommend(minData, interval time.Duration) client.Recommendation {
	spec := &t.job.Spec
	cpus, mem := spec.Resources["cpus"], spec.Resources["mem"]
	e, outdated := t.evidence()
	r := client.Recommendation{
		Job: t.job.Name, Version: t.job.Version, Verdict: client.Keep, Evidence: summaryOf(e),
		Current: client.Amounts{"cpus": cpus, "mem": mem}, Proposed: client.Amounts{"cpus": cpus, "mem": mem}, Frees: client.Amounts{"cpus": 0, "mem": 0},
	}
	note := func(format string, args ...any) { r.Notes = append(r.Notes, fmt.Sprintf(format, args...)) }
	span, least := time.Duration(e.Last-e.First), uint64(min(max(minData/interval/2, fewestSamples), enoughSamples))
	if measured := max(e.CPUs.Count, e.MemBytes.Count); span < minData || measured < least {
		r.Verdict = client.TooLittleData
		note("it needs %d samples over %s, and has %d over %s", least, jobs.Duration(minData), measured, jobs.Duration(span.Truncate(time.Second)))
	} else {
		// Samples may lack one of the two: those of a task's first seconds have no CPU.
		propose := func(name string, from usage.Stats, amount float64) {
			if from.Count < least {
				note("there is no proposal for %s, which needs %d samples and has %d", name, least, from.Count)
			} else {
				r.Proposed[name] = amount
			}
		}
		propose("cpus", e.CPUs, e.ProposeCPUs(cpus))
		propose("mem", e.MemBytes, e.ProposeMem(mem, t.kill))
	}
	if !maps.Equal(r.Proposed, r.Current) {
		r.Verdict, r.Refusal = client.Resize, whyManual(t.job)
	}
	if spec.Persistent == nil {
		for name, has := range r.Current {
			r.Frees[name] = ((offers.AmountOf(has) - offers.AmountOf(r.Proposed[name])) * offers.Amount(*spec.Instances)).Float()
		}
	}
	if outdated > 0 {
		note("samples from before its command, args, image, env or fetch changed do not count: %d", outdated)
	}
	if k := t.kill; k != nil {
		r.MemoryKill = &client.MemoryKill{TaskID: k.TaskID, Time: timeOf(k.Time), Certain: k.Certain}
		if k.Certain {
			note("mem is never lowered, as task %s was killed for its memory", k.TaskID)
		} else {
			note("mem is never lowered, as task %s ended by SIGKILL, which may have been for its memory", k.TaskID)
		}
	}
	return r
}

// whyManual says how a new version would do more than resize the job's tasks, if it would.
func whyManual(job scheduler.JobView) string {
	switch spec := &job.Spec; {
	case job.State == client.Deleting || job.Paused:
		return "it is " + job.State
	case spec.Persistent != nil:
		return "its volumes keep their reservation, and a task that grows may not fit beside its volume; change its file"
	case job.Rollout != nil && job.Rollout.State != client.Succeeded:
		return "the rollout of its newest version has not succeeded"
	case spec.Kind == jobs.Batch && scheduler.StartsByItself(spec):
		return "a new version would start a run; change its file before the next"
	}
	return ""
}
