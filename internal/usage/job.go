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
	Time                      time.Time // of the newest poll
	Tasks, Samples            int
	CPUs, MemBytes, DiskBytes Summary
	Reserved                  Amounts // by one task
	// BurstRating is the number of intervals above the reserved CPU, divided by
	// the number of intervals plus 1 for each task.
	BurstRating float64
}

// shown gives the tasks that the job's figures are of.
func (j *job) shown() []*series {
	if len(j.live) == 0 {
		return j.ended
	}
	return j.live
}

func (j *job) figures() JobFigures {
	all := j.shown()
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
		newest = max(newest, s.polled)
	}
	f.Time = time.Unix(0, newest)
	f.BurstRating = float64(bursts) / float64(f.CPUs.Count+f.Tasks)
	return f
}

// Point is what was used at one time.
type Point struct {
	Time time.Time
	Used Amounts
}

// Trend gives what one task of a job used on average at each of the newest polls, oldest first.
func (t *Tracker) Trend(name string) []Point {
	j := t.jobs[name]
	if j == nil {
		return nil
	}
	return j.trend()
}

// Estimate is Job and Trend from at most so many tasks, which are spread evenly over all.
// It also gives how many there are in all.
func (t *Tracker) Estimate(name string, most int) (_ JobFigures, _ []Point, tasks int) {
	j := t.jobs[name]
	if j == nil {
		return JobFigures{}, nil, 0
	}
	all := j.shown()
	some := job{live: make([]*series, min(most, len(all))), reserved: j.reserved}
	for i := range some.live {
		some.live[i] = all[i*len(all)/len(some.live)]
	}
	return some.figures(), some.trend(), len(all)
}

func (j *job) trend() []Point {
	var sums [Kept]struct {
		time            int64
		cpus, mem, disk Summary
	}
	first := Kept
	for _, s := range j.shown() {
		skipped, i := Kept-len(s.samples), 0
		first = min(first, skipped)
		for used := range s.used() {
			sum := &sums[skipped+i]
			sum.time = max(sum.time, s.samples[i].Time)
			sum.cpus.add(used.CPUs)
			sum.mem.add(used.MemBytes)
			sum.disk.add(used.DiskBytes)
			i++
		}
	}
	var points []Point
	for _, sum := range sums[first:] {
		points = append(points, Point{time.Unix(0, sum.time), Amounts{sum.cpus.mean(), sum.mem.mean(), sum.disk.mean()}})
	}
	return points
}

func (s Summary) mean() Reading {
	if s.Count == 0 {
		return Reading{}
	}
	return Of(s.Mean)
}
