package usage

import (
	"cmp"
	"math"
	"slices"

	"github.com/tender/tender/internal/records"
)

const (
	// bucketsPerOctave makes a percentile at most 4.4% too high. It is part of the store's format.
	bucketsPerOctave = 16
	// These two bound the number of buckets, and keep sums finite whatever an agent says.
	leastValue, mostValue = 1.0 / 1024, 1 << 60
)

func byIndex(x, y records.Distribution_Bucket) int { return cmp.Compare(x.Index, y.Index) }

func observe(d *records.Distribution, used, reserved Reading) {
	v, ok := used.Get()
	if !ok {
		return
	}
	v = min(v, mostValue)
	d.Sum, d.Max, d.Reserved = d.Sum+v, max(d.Max, v), d.Reserved+reserved.OrZero()
	bucket := records.Distribution_Bucket{Index: int32(math.Ceil(bucketsPerOctave * math.Log2(max(v, leastValue))))}
	i, found := slices.BinarySearchFunc(d.Buckets, bucket, byIndex)
	if !found {
		d.Buckets = slices.Insert(d.Buckets, i, bucket)
	}
	d.Buckets[i].Count++
}

// Stats describes the readings of one resource, each of one task. Without any, all is 0.
type Stats struct {
	Count               uint64
	Mean, P95, P99, Max float64
	Reserved            float64 // on average
}

// Evidence is what is known from a job's stored summaries.
type Evidence struct {
	Samples                   uint64
	First, Last               int64 // Unix nanoseconds
	CPUs, MemBytes, DiskBytes Stats
}

// EvidenceOf sums up parts of hours.
func EvidenceOf(parts []records.Hour_Part) Evidence {
	var e Evidence
	var cpus, mem, disk []records.Distribution
	for _, p := range parts {
		e.Samples, e.First, e.Last = e.Samples+p.Samples, min(cmp.Or(e.First, p.First), p.First), max(e.Last, p.Last)
		cpus, mem, disk = append(cpus, p.CPUs), append(mem, p.Mem), append(disk, p.Disk)
	}
	e.CPUs, e.MemBytes, e.DiskBytes = statsOf(cpus), statsOf(mem), statsOf(disk)
	return e
}

func statsOf(all []records.Distribution) Stats {
	var s Stats
	var buckets []records.Distribution_Bucket
	for _, d := range all {
		s.Mean, s.Max, s.Reserved = s.Mean+d.Sum, max(s.Max, d.Max), s.Reserved+d.Reserved
		buckets = append(buckets, d.Buckets...)
		for _, b := range d.Buckets {
			s.Count += b.Count
		}
	}
	if s.Count == 0 {
		return Stats{}
	}
	s.Mean, s.Reserved = s.Mean/float64(s.Count), s.Reserved/float64(s.Count)
	slices.SortFunc(buckets, byIndex)
	var below uint64
	for _, b := range buckets {
		edge := min(math.Exp2(float64(b.Index)/bucketsPerOctave), s.Max)
		if 100*below < 95*s.Count {
			s.P95 = edge
		}
		if 100*below < 99*s.Count {
			s.P99 = edge
		}
		below += b.Count
	}
	return s
}
