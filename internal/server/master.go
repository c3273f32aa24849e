package server

import (
	"context"
	"errors"
	"time"

	"github.com/tender/tender/internal/mesos"
	"github.com/tender/tender/protos"
)

// maxCauses bounds the causes of failure that are remembered, so that a long
// outage logs each once and not at every attempt.
const maxCauses = 100

// streamHandler feeds the master's stream to the loop. An input is lost only
// when the framework is stopping, so the errors of post say nothing new.
func (f *Framework) streamHandler(ctx context.Context) mesos.Handler {
	log, logged := f.config.Logger, map[string]bool{}
	return mesos.Handler{
		Subscribed: func(sub *mesos.Subscription, event *protos.Event) {
			clear(logged)
			log.Info("subscribed", "master", sub.Master(), "framework_id", event.Subscribed.FrameworkID.Value)
			_ = f.post(ctx, f.stream, input{step: func(now time.Time) {
				f.subscription = sub
				f.core.Event(event, now)
				f.workers.Go(func() { f.listAgents(ctx, sub) })
			}})
		},
		Event: func(event *protos.Event) {
			_ = f.post(ctx, f.stream, input{step: func(now time.Time) { f.core.Event(event, now) }})
		},
		Disconnected: func(cause error) {
			if len(logged) == maxCauses {
				clear(logged)
			}
			if !logged[cause.Error()] {
				logged[cause.Error()] = true
				log.Warn("not subscribed", "cause", cause)
			}
			// The client subscribes again only after this turn. So no turn spans two
			// subscriptions, and a scheduler that has been replaced stops before it
			// could take the framework back.
			stored := make(chan error, 1)
			_ = f.post(ctx, f.stream, input{func(now time.Time) { f.core.Disconnected(cause.Error(), now) }, stored})
			select {
			case err := <-stored:
				if _, stopped := f.Status(); err != nil || stopped != nil {
					<-ctx.Done() // Run is about to end the client.
				}
			case <-ctx.Done():
			}
		},
	}
}

// AgentsAsked reports whether, since Open, a master has listed its agents or has
// failed to. One that does not answer has failed when the call times out.
func (f *Framework) AgentsAsked() bool { return f.agentsAsked.Load() }

// listAgents keeps the core's list of agents fresh while sub lasts. Offers do
// not show every agent: an idle framework gets none, and a full agent is in none.
func (f *Framework) listAgents(ctx context.Context, sub *mesos.Subscription) {
	ticker := time.NewTicker(min(max(f.config.UsageInterval, time.Second), 30*time.Second))
	defer ticker.Stop()
	for listed, failing := false, false; ; {
		list, err := sub.Agents()
		if sub.Ended() {
			return
		}
		if err != nil {
			f.agentsAsked.Store(true)
		}
		switch {
		case errors.Is(err, mesos.ErrNotAllowed):
			f.config.Logger.Warn("agents will be known only from their offers", "error", err)
			return
		case err != nil && !failing:
			f.config.Logger.Warn("the list of agents is out of date until the master gives it", "error", err)
		case err == nil:
			first := !listed
			listed = true
			_ = f.post(ctx, f.reports, input{step: func(now time.Time) {
				if sub.Ended() {
					return
				}
				f.core.AgentsListed(list, now)
				f.agentsAsked.Store(true)
				if first {
					signal(f.pollNow)
				}
			}})
		}
		failing = err != nil
		select {
		case <-ticker.C:
		case <-sub.Done():
			return
		}
	}
}
