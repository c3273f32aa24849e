package server

import (
	"context"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/scheduler"
)

// Drain starts to empty an agent, named by ID or hostname, and returns it. Only admins may.
func (f *Framework) Drain(ctx context.Context, by access.Caller, agent string, order client.DrainRequest) (client.Agent, error) {
	if err := needs(by, access.Admin); err != nil {
		return client.Agent{}, err
	}
	deadline := scheduler.DefaultDrainDeadline
	if order.Deadline != nil {
		deadline = time.Duration(*order.Deadline)
	}
	var id string
	err := f.write(ctx, by, func(now time.Time) (err error) {
		id, err = f.core.Drain(agent, deadline, by.User, now)
		return err
	})
	if err != nil {
		return client.Agent{}, err
	}
	return f.Agent(id)
}

// Undrain lets an agent, named by ID or hostname, have tasks again. Only admins may.
func (f *Framework) Undrain(ctx context.Context, by access.Caller, agent string) error {
	if err := needs(by, access.Admin); err != nil {
		return err
	}
	return f.write(ctx, by, func(now time.Time) error {
		_, err := f.core.Undrain(agent, by.User, now)
		return err
	})
}

func drainOf(d *scheduler.DrainView) *client.Drain {
	return &client.Drain{
		State: d.State, Started: d.Started.UTC(), Deadline: d.Deadline.UTC(), By: d.By, Maintenance: d.Maintenance,
		Left: convert(d.Left, func(t scheduler.LeftTask) client.LeftTask { return client.LeftTask(t) }),
	}
}
