package sim

import "time"

const (
	maxBuckets = 400
	// firstWidth doubles to whole seconds.
	firstWidth = 125 * time.Millisecond
)

// series integrates gauges over time, in a bounded number of buckets of one width.
// When they run out, neighbours are joined, so no spike is lost from a mean.
type series struct {
	start, now time.Duration
	width      time.Duration
	// buckets hold each gauge's value times seconds.
	buckets [][]float64
	// gauges have had these values since now.
	gauges []float64
}

func newSeries(start time.Duration, gauges int) *series {
	return &series{start: start, now: start, width: firstWidth, gauges: make([]float64, gauges)}
}

// advance accounts for the gauges' values up to a time.
func (s *series) advance(to time.Duration) {
	for (to-s.start-1)/s.width >= maxBuckets {
		s.widen()
	}
	for s.now < to {
		i := int((s.now - s.start) / s.width)
		if i == len(s.buckets) {
			s.buckets = append(s.buckets, make([]float64, len(s.gauges)))
		}
		end := min(to, s.bucketStart(i+1))
		for g, value := range s.gauges {
			s.buckets[i][g] += value * (end - s.now).Seconds()
		}
		s.now = end
	}
}

func (s *series) widen() {
	for i, bucket := range s.buckets {
		if i%2 == 0 {
			s.buckets[i/2] = bucket
			continue
		}
		for g, area := range bucket {
			s.buckets[i/2][g] += area
		}
	}
	s.buckets, s.width = s.buckets[:(len(s.buckets)+1)/2], 2*s.width
}

func (s *series) bucketStart(i int) time.Duration { return s.start + time.Duration(i)*s.width }

// means gives the gauges' means over some buckets, or their values if no time has passed.
func (s *series) means(first, count int) []float64 {
	span := min(s.now, s.bucketStart(first+count)) - s.bucketStart(first)
	if span == 0 {
		return s.gauges
	}
	means := make([]float64, len(s.gauges))
	for _, bucket := range s.buckets[first:][:count] {
		for g, area := range bucket {
			means[g] += area / span.Seconds()
		}
	}
	return means
}
