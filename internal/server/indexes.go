package server

import (
	"context"
	"time"
)

// Bringing the indexes up to date is followed by a rest of indexRest times as long, and of at least indexPace.
const (
	indexPace = 250 * time.Millisecond
	indexRest = 20
)

// followChanges keeps the indexes of agents and events near to the present. A
// reader brings them up to date itself, and so has to do only what is left.
func (f *Framework) followChanges(ctx context.Context) {
	for {
		began := time.Now()
		// A reader meets the same errors, and reports them.
		_, _ = f.directory()
		_ = f.indexEvents()
		select {
		case <-time.After(max(indexPace, indexRest*time.Since(began))):
		case <-ctx.Done():
			return
		}
	}
}
