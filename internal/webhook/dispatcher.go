package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tender/tender/client"
)

// saveInterval bounds what is sent again after a crash.
const saveInterval = time.Second

// Config says where a Dispatcher finds events and keeps its positions.
type Config struct {
	Keeper Keeper
	// Events is Framework.Events: it returns up to limit committed events after a
	// sequence number, and waits until there is one. Each hook calls it by itself.
	Events func(ctx context.Context, after uint64, limit int) ([]client.Event, error)
	// Newest is Framework.LastEvent.
	Newest func() uint64
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// Dispatcher delivers events to hooks. It is a prometheus.Collector, and its
// methods are safe for concurrent use.
type Dispatcher struct {
	config     Config
	stopSaving context.CancelFunc
	saving     sync.WaitGroup

	mu      sync.Mutex
	senders map[string]*sender
	saved   Positions
	closed  bool
}

// Start starts to deliver. A hook goes on from where the one of its name
// stopped; a new one gets the events that follow the newest.
func Start(config Config, hooks []Hook) (*Dispatcher, error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	saved, err := config.Keeper.Positions()
	if err != nil {
		return nil, err
	}
	d := &Dispatcher{config: config, saved: saved}
	if err := d.Reload(hooks); err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, d.stopSaving = context.WithCancel(context.Background())
	d.saving.Go(func() { d.keepSaving(ctx) })
	return d, nil
}

// Reload replaces the hooks. One that is unchanged is not disturbed, one that
// is changed keeps its position, and one that is gone loses it. After an error
// the former hooks go on.
func (d *Dispatcher) Reload(hooks []Hook) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return errors.New("the webhooks have been stopped")
	}
	newest := d.config.Newest()
	next := map[string]*sender{}
	for _, hook := range hooks {
		if next[hook.Name] = d.senders[hook.Name]; next[hook.Name] == nil {
			next[hook.Name] = newSender(d.config, hook.Name, d.firstPosition(hook.Name, newest))
		}
	}
	if err := d.save(next); err != nil {
		return err
	}
	for _, s := range d.senders {
		if !slices.ContainsFunc(hooks, s.hook.equal) {
			s.stop()
		}
	}
	for _, hook := range hooks {
		if s := next[hook.Name]; s.cancel == nil {
			s.start(hook)
		}
	}
	d.senders = next
	return nil
}

func (d *Dispatcher) firstPosition(name string, newest uint64) uint64 {
	if position, known := d.saved[name]; known {
		// A store that was restored from a backup uses sequence numbers again.
		return min(position, newest)
	}
	return newest
}

// Close stops the deliveries and saves the positions. A request that it cuts
// short is sent again after the next Start.
func (d *Dispatcher) Close() error {
	d.stopSaving()
	d.saving.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.closed = true
	for _, s := range d.senders {
		s.stop()
	}
	return d.save(d.senders)
}

func (d *Dispatcher) keepSaving(ctx context.Context) {
	ticker := time.NewTicker(saveInterval)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		d.mu.Lock()
		err := d.save(d.senders)
		d.mu.Unlock()
		if err != nil && !failing {
			d.config.Logger.Warn("webhooks will repeat events after a restart", "error", err)
		}
		failing = err != nil
	}
}

func (d *Dispatcher) save(senders map[string]*sender) error {
	now := Positions{}
	for name, s := range senders {
		now[name] = s.position.Load()
	}
	if maps.Equal(now, d.saved) {
		return nil
	}
	if err := d.config.Keeper.SavePositions(now); err != nil {
		return fmt.Errorf("saving the webhooks' positions: %w", err)
	}
	d.saved = now
	return nil
}
