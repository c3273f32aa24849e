package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/internal/webhook"
)

// webhooks are those of a file, which is read before the store is open and again at SIGHUP.
type webhooks struct {
	file string

	mu         sync.Mutex
	hooks      []webhook.Hook
	dispatcher *webhook.Dispatcher // nil until start
}

func (w *webhooks) read() error {
	_, data, err := readFile(nil, w.file)
	if err != nil {
		return fmt.Errorf("the webhooks: %w", err)
	}
	hooks, err := webhook.Read(w.file, data)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.hooks = hooks; w.dispatcher == nil {
		return nil
	}
	return w.dispatcher.Reload(hooks)
}

// stop lets a later framework start the hooks again.
func (w *webhooks) stop() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	dispatcher := w.dispatcher
	w.dispatcher = nil
	return dispatcher.Close()
}

// start must come before the framework runs, or a new hook would miss the first events.
func (w *webhooks) start(f *server.Framework, config server.Config) (_ *webhook.Dispatcher, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	events := func(ctx context.Context, after uint64, limit int) ([]client.Event, error) {
		page, err := f.Events(ctx, after, limit)
		if errors.Is(err, server.ErrUnavailable) {
			<-ctx.Done() // the framework stops a moment before the dispatcher, which is not worth a warning
		}
		return page, err
	}
	keeper, replicated := config.Lead.(webhook.Keeper)
	if !replicated {
		keeper = webhook.Dir(config.DataDir)
	}
	w.dispatcher, err = webhook.Start(webhook.Config{Keeper: keeper, Events: events, Newest: f.LastEvent, Logger: config.Logger}, w.hooks)
	return w.dispatcher, err
}
