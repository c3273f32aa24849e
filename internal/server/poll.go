package server

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/tender/tender/internal/mesos"
	"github.com/tender/tender/internal/usage"
)

// loggedPollFailures is how many failed agents one round names. All are counted.
const loggedPollFailures = 3

// pollUsage polls the agents at every interval, and when they have first been listed.
func (f *Framework) pollUsage(ctx context.Context) {
	reports := make(chan *usage.Report, reportQueue)
	f.workers.Go(func() {
		mesos.BatchReports(ctx, reports, f.config.UsageInterval, func(batch []*usage.Report) {
			_ = f.Report(ctx, batch) // fails only when stopping
		})
	})
	ticker := time.NewTicker(f.config.UsageInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-f.pollNow:
		case <-ctx.Done():
			return
		}
		round, err := read(f, f.planPolls)
		if err != nil {
			return
		}
		f.pollAll(ctx, round, reports)
	}
}

func (f *Framework) pollAll(ctx context.Context, round pollRound, reports chan<- *usage.Report) {
	var failures atomic.Int32
	f.agents.PollRound(ctx, round.frameworkID, round.agents, f.config.UsageInterval, func(report *usage.Report, err error) {
		if err != nil && ctx.Err() == nil {
			f.failedPolls.Add(1)
			if failures.Add(1) <= loggedPollFailures {
				f.config.Logger.Warn("a usage poll failed", "error", err)
			}
		}
		if report != nil {
			select {
			case reports <- report:
			case <-ctx.Done():
			}
		}
	})
}

type pollRound struct {
	frameworkID string
	agents      []mesos.Agent
}

func (f *Framework) planPolls() (pollRound, error) {
	round := pollRound{frameworkID: f.core.Status().FrameworkID}
	for page := f.core.Agents("", maxPage); len(page) > 0; page = f.core.Agents(page[len(page)-1].ID, maxPage) {
		for _, agent := range page {
			if agent.URL != "" && agent.State != "unreachable" {
				round.agents = append(round.agents, mesos.Agent{ID: agent.ID, URL: agent.URL, Hostname: agent.Hostname})
			}
		}
	}
	return round, nil
}

// Report queues polls of agents for one turn, and does not wait for that. A benchmark makes up its own.
func (f *Framework) Report(ctx context.Context, batch []*usage.Report) error {
	return f.post(ctx, f.reports, input{step: func(now time.Time) {
		for _, report := range batch {
			f.sampled(*report, now)
		}
	}})
}

func (f *Framework) sampled(report usage.Report, now time.Time) {
	agent, known := f.core.Agent(report.AgentID)
	if !known {
		return
	}
	// The master has said what the agent offers, should the agent's metrics not.
	report.Total = cmp.Or(report.Total, usage.AmountsOf(agent.Total.Scalars()))
	f.core.Sampled(report, now)
}
