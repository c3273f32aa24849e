package webhook

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/tender/tender/client"
)

// pageEvents is all that a hook holds in memory: its backlog stays in the store.
const pageEvents = 256

// sender follows the log for the hook of one name, across reloads.
type sender struct {
	events    func(ctx context.Context, after uint64, limit int) ([]client.Event, error)
	logger    *slog.Logger
	transport *http.Transport

	position                                   atomic.Uint64
	delivered, failedAttempts, gaveUp, expired atomic.Uint64

	// These change only while the sender is stopped, which is when cancel is nil.
	hook    Hook
	started time.Time
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newSender(config Config, name string, position uint64) *sender {
	s := &sender{
		events: config.Events, logger: config.Logger.With("webhook", name),
		transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 30 * time.Second,
			MaxResponseHeaderBytes: longestAnswer, DisableCompression: true,
		},
	}
	s.position.Store(position)
	return s
}

func (s *sender) start(hook Hook) {
	var ctx context.Context
	ctx, s.cancel = context.WithCancel(context.Background())
	s.hook, s.started = hook, time.Now()
	s.running.Go(func() { s.follow(ctx) })
}

func (s *sender) stop() {
	if s.cancel != nil {
		s.cancel()
		s.running.Wait()
		s.transport.CloseIdleConnections()
		s.cancel = nil
	}
}

func (s *sender) follow(ctx context.Context) {
	for ctx.Err() == nil {
		page, _ := backoff.RetryNotifyWithData( // fails only when ctx ends
			func() ([]client.Event, error) { return s.events(ctx, s.position.Load(), pageEvents) },
			backoff.WithContext(pauses(0), ctx),
			func(err error, _ time.Duration) { s.logger.Warn("webhook cannot read the events", "error", err) })
		for _, e := range page {
			if s.hook.wants(e) && !s.deliver(ctx, e) {
				return
			}
			if before := s.position.Swap(e.Seq); e.Type == client.EventsMissed {
				if e.By == "" { // or it is a restore, whose leap in numbers is no count
					s.expired.Add(e.Seq - min(e.Seq, before))
				}
				s.logger.Warn("webhook has missed events", "cause", e.Message)
			}
		}
	}
}

// pauses go on for ever if limit is 0.
func pauses(limit time.Duration) backoff.BackOff {
	return backoff.NewExponentialBackOff(backoff.WithInitialInterval(250*time.Millisecond), backoff.WithMultiplier(2),
		backoff.WithMaxInterval(time.Minute), backoff.WithMaxElapsedTime(limit))
}

// deliver reports whether the hook is done with the event, which it is not if ctx ended first.
func (s *sender) deliver(ctx context.Context, e client.Event) bool {
	// The time counts from the event, or a dead receiver would cost retryFor for
	// each event of its backlog. Time that the server was down does not count.
	age := max(0, min(time.Since(e.Time), time.Since(s.started)))
	limit := max(s.hook.retryFor-age, time.Nanosecond)

	attempts := 0
	err := backoff.RetryNotify(func() error {
		attempts++
		err := s.hook.post(ctx, s.transport, e)
		if err != nil && ctx.Err() == nil {
			s.failedAttempts.Add(1)
		}
		return err
	}, backoff.WithContext(pauses(limit), ctx), func(err error, _ time.Duration) {
		if attempts == 1 {
			s.logger.Warn("webhook failed and will be tried again", "event", e.Seq, "error", err)
		}
	})
	switch {
	case err == nil:
		s.delivered.Add(1)
		if attempts > 1 {
			s.logger.Info("webhook works again", "event", e.Seq, "attempts", attempts)
		}
	case ctx.Err() != nil:
		return false
	default:
		s.gaveUp.Add(1)
		s.logger.Warn("webhook gave up on an event", "event", e.Seq, "attempts", attempts, "error", err)
	}
	return true
}
