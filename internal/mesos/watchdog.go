package mesos

import (
	"fmt"
	"io"
	"math"
	"sync"
	"time"
)

// watchdog reads a stream and ends it when it falls silent. Its clock runs only
// inside Read, so a slow consumer is never taken for a silent master.
type watchdog struct {
	stream io.Reader
	end    func(cause error) // makes a Read that is under way return

	mu       sync.Mutex
	timer    *time.Timer
	since    time.Time     // when the Read under way began; zero outside one
	patience time.Duration // the longest that one Read may take
	doom     error         // if set, the stream ends once Reads have taken `left` in all
	left     time.Duration
}

// newWatchdog returns one that waits for ever, until setPatience.
func newWatchdog(stream io.Reader, end func(error)) *watchdog {
	w := &watchdog{stream: stream, patience: math.MaxInt64, end: end}
	w.timer = time.AfterFunc(time.Hour, w.bite)
	w.timer.Stop()
	return w
}

func (w *watchdog) Read(p []byte) (int, error) {
	w.mu.Lock()
	w.arm()
	w.mu.Unlock()

	n, err := w.stream.Read(p)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	w.left -= time.Since(w.since)
	w.since = time.Time{}
	if w.doom != nil && w.left <= 0 {
		w.end(w.doom)
	}
	return n, err
}

func (w *watchdog) arm() {
	wait := w.patience
	if w.doom != nil {
		wait = min(wait, w.left)
	}
	w.since = time.Now()
	w.timer.Reset(wait)
}

func (w *watchdog) bite() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.doom != nil {
		w.end(w.doom)
		return
	}
	w.end(fmt.Errorf("no heartbeat for %v", w.patience))
}

// setPatience applies from the next Read on.
func (w *watchdog) setPatience(d time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.patience = d
}

// endAfter ends the stream once it has been waited on for d more, whatever it
// brings. What the master has already sent is thus still read.
func (w *watchdog) endAfter(d time.Duration, cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.doom != nil && w.left <= d {
		return
	}
	w.doom, w.left = cause, d
	if !w.since.IsZero() {
		w.arm()
	}
}
