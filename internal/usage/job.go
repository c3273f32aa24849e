package usage

import "time"

// keptEnded is how many ended tasks of a job keep their samples, so that a
// batch job still has figures when it is over.
const keptEnded = 5

type job struct {
	live  []*series
	ended []*series // oldest first
	// reserved is of the task that was first sampled last. During a rollout
	// that is one of the new version.
	reserved Amounts
}

// Summary sums up the values of one resource. Without any, Count is 0 and
// Min, Mean and Max mean nothing.
type Summary struct {
	Count          int
	Min, Mean, Max float64
}

func (s *Summary) add(r Reading) {
	v, ok := r.Get()
	if !ok {
		return
	}
	if s.Count++; s.Count == 1 {
		s.Min = v
	}
	s.Min, s.Max = min(s.Min, v), max(s.Max, v)
	// A running mean cannot overflow, as a sum could.
	s.Mean += (v - s.Mean) / float64(s.Count)
}

// JobFigures is what one task of a job uses, over the samples of all its tasks.
type JobFigures struct {
	Time                      time.Time // of the newest sample
	Tasks, Samples            int
	CPUs, MemBytes, DiskBytes Summary
	Reserved                  Amounts // by one task
	// BurstRating is the number of intervals above the reserved CPU, divided by
	// the number of intervals plus 1 for each task.
	BurstRating float64
}

func (j *job) figures() JobFigures {
	all := j.live
	if len(all) == 0 {
		all = j.ended
	}
	f := JobFigures{Tasks: len(all), Reserved: j.reserved}
	var bursts int
	var newest int64
	for _, s := range all {
		reserved, _ := s.reserved.CPUs.Get()
		for used := range s.used() {
			f.CPUs.add(used.CPUs)
			f.MemBytes.add(used.MemBytes)
			f.DiskBytes.add(used.DiskBytes)
			if cpus, _ := used.CPUs.Get(); cpus > reserved {
				bursts++
			}
		}
		f.Samples += len(s.samples)
		newest = max(newest, s.samples[len(s.samples)-1].Time)
	}
	f.Time = time.Unix(0, newest)
	f.BurstRating = float64(bursts) / float64(f.CPUs.Count+f.Tasks)
	return f
}
