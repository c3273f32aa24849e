package web

import (
	"maps"
	"sync"
	"time"
)

const (
	// What takes less than cheap is made while the visitor waits, so a small cluster is always shown as it is.
	cheap = time.Millisecond
	// Making a summary is followed by rest times as long without, up to longestRest.
	rest        = 20
	longestRest = 5 * time.Second
	// A dear summary is not made again within fresh, and is dropped when nobody has asked for it for unwatched.
	fresh     = time.Second
	unwatched = 30 * time.Second
	// maxSummaries bounds memory, as keys hold text from URLs.
	maxSummaries = 512
)

// summaries keeps what takes a look at all agents, all jobs or all tasks of a job, for
// all visitors alike. While a page is open, its dear summaries are renewed in the
// background, one at a time and with rests. So a visit does not wait for them, and
// however many pages are open, they leave the framework's lock to the scheduler.
type summaries struct {
	mu    sync.Mutex
	byKey map[string]*summary
	turn  chan struct{} // has an item during a renewal and its rest
}

func newSummaries() *summaries {
	return &summaries{byKey: map[string]*summary{}, turn: make(chan struct{}, 1)}
}

type summary struct {
	asked time.Time // under the lock of summaries

	mu       sync.Mutex
	value    any // of the type that its key is asked for with
	err      error
	made     time.Time
	took     time.Duration
	renewing bool
}

// shared gives a recent result of build, which must not depend on the visit but as key says.
// Nobody may change the result.
func shared[T any](v *visit, key string, build func() (T, error)) (T, error) {
	return recall(v.summaries, key, build)
}

func recall[T any](all *summaries, key string, build func() (T, error)) (T, error) {
	s := all.find(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch age := time.Since(s.made); {
	case s.renewing:
	case s.err != nil || s.took < cheap && age >= rest*s.took:
		began := time.Now()
		s.value, s.err = build()
		s.made, s.took = time.Now(), time.Since(began)
	case age >= fresh:
		s.renewing = true
		go func() {
			all.turn <- struct{}{}
			defer func() { <-all.turn }()
			began := time.Now()
			value, err := build()
			took := time.Since(began)
			s.mu.Lock()
			s.value, s.err, s.made, s.took, s.renewing = value, err, time.Now(), took, false
			s.mu.Unlock()
			time.Sleep(min(rest*took, longestRest))
		}()
	}
	return s.value.(T), s.err
}

func (all *summaries) find(key string) *summary {
	all.mu.Lock()
	defer all.mu.Unlock()
	now := time.Now()
	s := all.byKey[key]
	if s == nil || now.Sub(s.asked) > unwatched {
		maps.DeleteFunc(all.byKey, func(_ string, s *summary) bool { return now.Sub(s.asked) > unwatched })
		if s = (&summary{}); len(all.byKey) < maxSummaries {
			all.byKey[key] = s
		}
	}
	s.asked = now
	return s
}

// forget follows an action, so that the next page shows what it has done.
func (all *summaries) forget() {
	all.mu.Lock()
	defer all.mu.Unlock()
	clear(all.byKey)
}
