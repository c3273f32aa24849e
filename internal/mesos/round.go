package mesos

import (
	"context"
	"slices"
	"time"

	"github.com/tender/tender/internal/usage"
)

const (
	// A round starts its polls in small groups, pollGap apart for each agent unless that would take more than
	// two thirds of the interval. A burst of thousands would take the CPU away from scheduling.
	pollGroup = 16
	pollGap   = 4 * time.Millisecond

	// A batch of reports is full with so many samples, or else after so long or a tenth of the interval.
	batchSamples = 2000
	batchDelay   = 500 * time.Millisecond
)

// PollRound is Poll at a pace that suits a round in every interval.
func (c *AgentClient) PollRound(ctx context.Context, frameworkID string, agents []Agent, interval time.Duration, done func(*usage.Report, error)) {
	due, gap := time.Now(), min(pollGap, interval/3*2/time.Duration(max(1, len(agents))))
	for group := range slices.Chunk(agents, pollGroup) {
		select {
		case <-time.After(time.Until(due)):
		case <-ctx.Done():
			return
		}
		c.Poll(ctx, frameworkID, group, done)
		due = due.Add(pollGroup * gap)
	}
}

// BatchReports hands reports on in batches, each of which can share one commit, until ctx ends.
func BatchReports(ctx context.Context, reports <-chan *usage.Report, interval time.Duration, take func([]*usage.Report)) {
	var (
		batch   []*usage.Report
		samples int
		due     <-chan time.Time
	)
	for {
		select {
		case report := <-reports:
			if batch = append(batch, report); due == nil {
				due = time.After(min(batchDelay, interval/10))
			}
			if samples += 1 + len(report.Tasks); samples < batchSamples {
				continue
			}
		case <-due:
		case <-ctx.Done():
			return
		}
		take(batch)
		batch, samples, due = nil, 0, nil
	}
}
