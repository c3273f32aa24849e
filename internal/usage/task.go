package usage

import (
	"iter"
	"time"

	"github.com/tender/tender/offers"
)

// Task is what the tracker must be told about a task.
type Task struct {
	Seq         uint64
	Job         string
	Fingerprint uint64
	Started     time.Time // zero if unknown
	Reserved    offers.Quantities
	LongRunning bool // a service's, or an old batch task
}

// series holds the newest samples of one task.
type series struct {
	id       string
	job      *job
	slot     int    // its index in job.live, or -1 once it has ended
	report   uint64 // the number of the last report that had it
	polled   int64  // when that was, by the poller's clock
	reserved Amounts
	origin   counter // where the interval that ends in samples[0] begins
	samples  []Sample
}

// counter is a task's CPU time at one moment.
type counter struct {
	time    int64
	seconds Reading
}

// advance moves the counter to s and returns the CPUs used on the way. They
// are absent if time did not advance or the counter fell.
func (c *counter) advance(s Sample) Reading {
	to, ok := s.CPUSeconds.Get()
	if !ok {
		return Reading{}
	}
	from, ok := c.seconds.Get()
	elapsed := time.Duration(s.Time - c.time)
	*c = counter{s.Time, s.CPUSeconds}
	if !ok || elapsed <= 0 || to < from {
		return Reading{}
	}
	return Of((to - from) / elapsed.Seconds())
}

func (s *series) add(sample Sample, polled int64) {
	s.polled = polled
	if len(s.samples) == Kept {
		s.origin.advance(s.samples[0])
	}
	s.samples = appendNewest(s.samples, sample)
}

// used yields, for each sample, what the task used in the interval that it ends.
func (s *series) used() iter.Seq[Amounts] {
	return func(yield func(Amounts) bool) {
		at := s.origin
		for _, sample := range s.samples {
			if !yield(Amounts{at.advance(sample), sample.MemBytes, sample.DiskBytes}) {
				return
			}
		}
	}
}

func (s *series) latest() (last Amounts) {
	for last = range s.used() { //nolint:revive // Only the last value is wanted.
	}
	return last
}

// TaskFigures is what one task uses.
type TaskFigures struct {
	Time     time.Time // of the newest poll
	Samples  []Sample  // oldest first
	Used     []Amounts // in the interval that each sample ends
	Reserved Amounts
}
