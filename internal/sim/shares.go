package sim

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/sim/workload"
	"github.com/tender/tender/offers"
)

// The bounds of the series of shares.
const (
	mostQueueSeries = 64
	mostJobSeries   = 24
	mostSamples     = 200
)

// place is a queue in a partition.
type place struct{ partition, queue string }

// sampler follows the shares of queues and jobs. Asking the core costs time for each
// queue, so it asks once in each step of a grid, which widens as the run goes on.
type sampler struct {
	// names are the resources that jobs ask for.
	names      []string
	partitions []string
	// queues has those with a job in or below them.
	queues map[place]*queueTrack
	jobs   []*jobTrack

	start, width time.Duration
	// due is the next time of the grid, and the means cover the time up to summed.
	due, summed time.Duration
	// taken says that the tracks hold a sample, which has been true since a time.
	taken bool
	since time.Duration
}

type track struct {
	sample  scheduler.Shares
	charted bool
	series  []SharePoint
	// times are those of the series, without rounding.
	times []time.Duration
}

type queueTrack struct {
	track
	place
	parent                   *queueTrack
	tasks, placed, preempted int
	waited                   Seconds
	// usage and fair are amounts times seconds, for each of the names.
	usage, fair []float64
}

type jobTrack struct {
	track
	job *workload.Job
}

func newSampler(w *workload.Workload, tree *queues.Tree, resources []string, start time.Duration) *sampler {
	s := &sampler{queues: map[place]*queueTrack{}, start: start, due: start, summed: start, width: firstWidth}
	s.names = slices.DeleteFunc(slices.Clone(resources), func(name string) bool {
		return !slices.ContainsFunc(w.Jobs, func(j workload.Job) bool { return j.Spec.Resources[name] > 0 })
	})
	bySize := make([]*workload.Job, len(w.Jobs))
	for i := range w.Jobs {
		bySize[i] = &w.Jobs[i]
		spec := &w.Jobs[i].Spec
		for q := s.trackOf(spec.Partition, tree.Find(spec.Queue)); q != nil; q = q.parent {
			q.tasks += *spec.Instances
		}
	}
	slices.SortStableFunc(bySize, func(a, b *workload.Job) int { return cmp.Compare(*b.Spec.Instances, *a.Spec.Instances) })
	for _, j := range bySize {
		if len(s.jobs) < mostJobSeries && !slices.ContainsFunc(s.jobs, func(t *jobTrack) bool { return t.job.Spec.Name == j.Spec.Name }) {
			s.jobs = append(s.jobs, &jobTrack{track{charted: true}, j})
		}
	}
	largest := slices.SortedFunc(maps.Values(s.queues), func(a, b *queueTrack) int {
		return cmp.Or(cmp.Compare(b.tasks, a.tasks), cmp.Compare(a.partition, b.partition), cmp.Compare(a.queue, b.queue))
	})
	for i, q := range largest {
		if q.charted = i < mostQueueSeries; q.parent == nil {
			s.partitions = append(s.partitions, q.partition)
		}
	}
	slices.Sort(s.partitions)
	return s
}

func (s *sampler) trackOf(partition string, q *queues.Queue) *queueTrack {
	if q == nil {
		return nil
	}
	at := place{partition, q.Name}
	if s.queues[at] == nil {
		s.queues[at] = &queueTrack{
			place: at, parent: s.trackOf(partition, q.Parent), usage: make([]float64, len(s.names)), fair: make([]float64, len(s.names)),
		}
	}
	return s.queues[at]
}

// take reads the core's state, which has not changed since a time.
func (s *sampler) take(core *scheduler.Core, since time.Duration) {
	s.taken, s.since = true, since
	for _, partition := range s.partitions {
		for _, view := range core.Queues(partition) {
			if q := s.queues[place{partition, view.Queue.Name}]; q != nil {
				q.sample = view.Shares
			}
		}
	}
	for _, j := range s.jobs {
		j.sample, _ = core.JobShares(j.job.Spec.Name)
	}
}

// keep accounts for the sample, if one is taken, now that it has ceased to be true.
func (s *sampler) keep(now time.Duration) {
	if !s.taken {
		return
	}
	for (now-s.start)/s.width >= mostSamples {
		s.width *= 2
	}
	seconds := (now - s.summed).Seconds()
	for _, q := range s.queues {
		for r, name := range s.names {
			q.usage[r] += q.sample.Allocated.Get(name).Float() * seconds
			q.fair[r] += q.sample.FairShare.Get(name).Float() * seconds
		}
		s.extend(&q.track)
	}
	for _, j := range s.jobs {
		s.extend(&j.track)
	}
	s.taken, s.summed, s.due = false, now, s.nextOnGrid(now)
}

func (s *sampler) nextOnGrid(at time.Duration) time.Duration {
	return s.start + (at-s.start+s.width-1)/s.width*s.width
}

// extend adds the sample to a series, which keeps the last change in each step of the grid.
func (s *sampler) extend(t *track) {
	if !t.charted {
		return
	}
	p := SharePoint{
		Demand: s.amounts(t.sample.Demand), Usage: s.amounts(t.sample.Allocated),
		MinShare: s.amounts(t.sample.MinShare), MaxShare: s.amounts(t.sample.MaxShare), FairShare: s.amounts(t.sample.FairShare),
	}
	if n := len(t.series); n > 0 {
		if p.Time = t.series[n-1].Time; reflect.DeepEqual(p, t.series[n-1]) {
			return
		}
	}
	p.Time = SecondsOf(s.since)
	t.series, t.times = append(t.series, p), append(t.times, s.since)
	kept := 0
	for i, at := range t.times {
		if i == len(t.times)-1 || t.times[i+1] > s.nextOnGrid(at) {
			t.series[kept], t.times[kept] = t.series[i], at
			kept++
		}
	}
	t.series, t.times = t.series[:kept], t.times[:kept]
}

func (s *sampler) amounts(q offers.Quantities) map[string]float64 {
	amounts := make(map[string]float64, len(s.names))
	for _, name := range s.names {
		amounts[name] = q.Get(name).Float()
	}
	return amounts
}

// results needs a sample of the end to have been kept.
func (s *sampler) results(tree *queues.Tree) (all []Queue, jobs []JobShares) {
	means := func(areas []float64, atEnd offers.Quantities) map[string]float64 {
		amounts := s.amounts(atEnd)
		for r, name := range s.names {
			if s.summed > s.start {
				amounts[name] = rounded(areas[r] / (s.summed - s.start).Seconds())
			}
		}
		return amounts
	}
	for _, partition := range s.partitions {
		for spec := range tree.All {
			if q := s.queues[place{partition, spec.Name}]; q != nil {
				all = append(all, Queue{
					Name: spec.Name, Partition: partition, Weight: spec.Weight, Policy: string(spec.Policy),
					Placed: q.placed, Pending: q.sample.PendingTasks, Preempted: q.preempted,
					MeanWait:  Seconds(rounded(max(0, float64(q.waited)) / float64(max(q.placed, 1)))),
					MeanUsage: means(q.usage, q.sample.Allocated), MeanFairShare: means(q.fair, q.sample.FairShare), Series: q.series,
				})
			}
		}
	}
	for _, j := range s.jobs {
		jobs = append(jobs, JobShares{Name: j.job.Spec.Name, Series: j.series})
	}
	return all, jobs
}
