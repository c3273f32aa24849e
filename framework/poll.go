package framework

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tender/tender/internal/mesos"
	"github.com/tender/tender/internal/usage"
)

const (
	// loggedPollFailures is how many failed agents one round names. All are counted.
	loggedPollFailures = 3

	// A round starts polls in small groups, and at most one in pollGap if that takes no more than two
	// thirds of the interval. A burst of thousands would take the CPU away from scheduling.
	pollGroup = 16
	pollGap   = 4 * time.Millisecond

	// Reports wait for others to share their turn and its fsync: until they have
	// so many samples, for so long, or for a tenth of the interval.
	samplesPerTurn = 2000
	reportDelay    = 500 * time.Millisecond
)

// pollUsage polls the agents at every interval, and when they have first been listed.
func (f *Framework) pollUsage(ctx context.Context) {
	reports := make(chan *usage.Report, reportQueue)
	f.workers.Go(func() { f.gatherReports(ctx, reports) })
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
	done := func(report *usage.Report, err error) {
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
	}
	due, gap := time.Now(), min(pollGap, f.config.UsageInterval/3*2/time.Duration(max(1, len(round.agents))))
	for group := range slices.Chunk(round.agents, pollGroup) {
		select {
		case <-time.After(time.Until(due)):
		case <-ctx.Done():
			return
		}
		f.agents.Poll(ctx, round.frameworkID, group, done)
		due = due.Add(pollGroup * gap)
	}
}

func (f *Framework) gatherReports(ctx context.Context, reports <-chan *usage.Report) {
	var (
		gathered []*usage.Report
		samples  int
		due      <-chan time.Time
	)
	for {
		select {
		case report := <-reports:
			if gathered = append(gathered, report); due == nil {
				due = time.After(min(reportDelay, f.config.UsageInterval/10))
			}
			if samples += 1 + len(report.Tasks); samples < samplesPerTurn {
				continue
			}
		case <-due:
		case <-ctx.Done():
			return
		}
		batch := gathered
		gathered, samples, due = nil, 0, nil
		_ = f.post(ctx, f.reports, input{step: func(now time.Time) { // fails only when stopping
			for _, report := range batch {
				f.sampled(*report, now)
			}
		}})
	}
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

func (f *Framework) sampled(report usage.Report, now time.Time) {
	agent, known := f.core.Agent(report.AgentID)
	if !known {
		return
	}
	// The master has said what the agent offers, should the agent's metrics not.
	report.Total = cmp.Or(report.Total, usage.AmountsOf(agent.Total.Scalars()))
	f.core.Sampled(report, now)
}
