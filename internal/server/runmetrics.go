package server

import (
	"time"

	"github.com/tender/tender/internal/scheduler"
)

// meteredBatchJobs is higher than meteredJobs, as these are few series, and alerts rest on them.
const meteredBatchJobs = 10_000

// RunMetrics is how the runs of a bounded number of batch jobs have gone.
// Where there are too many, those without a schedule or parents are left out first.
type RunMetrics struct {
	Jobs    []JobRuns
	Omitted int
}

// JobRuns is how the runs of one job have gone. A time that there is not is zero.
type JobRuns struct {
	Name   string
	Paused bool
	// LastState is that of the last run to have ended, skipped and missed ones aside, or "".
	LastState string
	// OpenSince is when the oldest run that has not ended was asked for.
	LastSuccess, NextDue, OpenSince time.Time
}

// RunMetrics returns the figures for monitoring.
func (f *Framework) RunMetrics() (RunMetrics, error) {
	list := shortlist[scheduler.BatchView]{most: meteredBatchJobs}
	for after, more := "", true; more; more = after != "" {
		page, err := read(f, func() (page []scheduler.BatchView, _ error) {
			page, after = f.core.BatchJobs(after, jobsPerLook)
			return page, nil
		})
		if err != nil {
			return RunMetrics{}, err
		}
		for _, job := range page {
			list.offer(job, job.Recurs)
		}
	}
	kept, omitted := list.kept()
	return RunMetrics{Omitted: omitted, Jobs: convert(kept, func(v scheduler.BatchView) JobRuns {
		return JobRuns{Name: v.Name, Paused: v.Paused, LastState: v.LastResult, LastSuccess: timeOf(v.SucceededAt), NextDue: timeOf(v.DueAt), OpenSince: timeOf(v.OpenSince)}
	})}, nil
}
