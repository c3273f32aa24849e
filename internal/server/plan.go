package server

import (
	"context"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
)

const (
	// Each plan holds a copy of the live state and a processor, so few run at once.
	maxPlans = 2
	// planPatience lets a burst of small plans through, and still refuses soon.
	planPatience = 2 * time.Second
)

// Plan says what Apply would change and where tasks would go, and changes
// nothing. It refuses what a forced Apply would, and gives a Refusal for what only an
// unforced one would. It fails with ErrUnavailable while too many other plans are being made.
func (f *Framework) Plan(ctx context.Context, by access.Caller, specs []jobs.Spec) (client.Plan, error) {
	if err := needs(by, access.Submit); err != nil {
		return client.Plan{}, err
	}
	specs, err := normalize(specs)
	if err != nil {
		return client.Plan{}, err
	}
	select {
	case f.planners <- struct{}{}:
		defer func() { <-f.planners }()
	case <-time.After(planPatience):
		return client.Plan{}, errorf(ErrUnavailable, "%d other plans are being made: try again in a moment", maxPlans)
	case <-ctx.Done():
		return client.Plan{}, ctx.Err()
	}
	draft, err := read(f, func() (*scheduler.Draft, error) {
		if specs, err = f.admit(by, specs); err != nil {
			return nil, err
		}
		if err := f.maySubmit(by, specs...); err != nil {
			return nil, err
		}
		return f.core.Draft(time.Now()), nil
	})
	if err != nil {
		return client.Plan{}, err
	}
	f.mu.Lock()
	refusals := f.oversized(specs)
	f.mu.Unlock()
	plan, err := draft.Plan(specs, by.User)
	if err != nil {
		return client.Plan{}, err
	}
	planned := convert(plan.Jobs, jobPlanOf)
	for i, refusal := range refusals {
		if refusal != nil {
			planned[i].Refusal = refusal.Error()
		}
	}
	return client.Plan{Jobs: planned, Partial: plan.Partial}, nil
}

func jobPlanOf(p scheduler.JobPlan) client.JobPlan {
	return client.JobPlan{
		Name: p.Name, Outcome: p.Outcome, Version: p.Version, Changes: append([]jobs.Change{}, p.Changes...),
		Start: p.Start, Stop: p.Stop, Unplaced: p.Unplaced, Why: whyOf(p.Why), Upcoming: p.Upcoming,
		Placements: convert(p.Placements, func(at scheduler.Placement) client.Placement {
			return client.Placement{Instance: int(at.Instance), AgentID: at.AgentID, Hostname: at.Hostname, Ports: convert(at.Ports, portOf)}
		}),
	}
}
