package server

import (
	"slices"
	"unicode/utf8"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/scheduler"
)

// These bound ShareMetrics, whatever users and agents come up with.
const (
	meteredPartitions = 32
	meteredQueues     = 2000 // over all partitions
	meteredOwners     = 1000 // an owner counts once in each queue
	meteredJobs       = 1000

	// jobsPerLook is how many jobs are read before the loop may take a turn.
	jobsPerLook = 250
)

// ShareMetrics is the figures of a bounded number of partitions, queues, owners and
// jobs. Where there are too many, queues without jobs and jobs without demand are left out first.
type ShareMetrics struct {
	Partitions []client.Partition
	// Queues has each queue in each partition that it may use or has used. Owners has
	// the same again for each owner with a job there.
	Queues, Owners []client.Queue
	Jobs           []JobShares
	// These count what was left out. A partition's queues and owners go with it uncounted.
	OmittedPartitions, OmittedQueues, OmittedOwners, OmittedJobs int
}

// JobShares is the figures of one job.
type JobShares struct {
	Name, Queue, Partition string
	client.Shares
}

// ShareMetrics returns the figures for monitoring, if asked with those of owners. So
// as not to hold scheduling up, it reads each partition, and the jobs, at moments of their own.
func (f *Framework) ShareMetrics(owners bool) (ShareMetrics, error) {
	var m ShareMetrics
	if err := f.meterQueues(&m, owners); err != nil {
		return ShareMetrics{}, err
	}
	if err := f.meterJobs(&m); err != nil {
		return ShareMetrics{}, err
	}
	return m, nil
}

// shortlist keeps up to most items, of which the busy come before the idle.
type shortlist[T any] struct {
	most, offered int
	busy, idle    []T
}

func (s *shortlist[T]) offer(item T, busy bool) {
	s.offered++
	list := &s.idle
	if busy {
		list = &s.busy
	}
	if len(*list) < s.most {
		*list = append(*list, item)
	}
}

func (s *shortlist[T]) kept() (items []T, omitted int) {
	items = slices.Concat(s.busy, s.idle)[:min(s.offered, s.most)]
	return items, s.offered - len(items)
}

// queueFigures is a client.Queue before the work of making its maps, which needs no lock.
type queueFigures struct {
	whose  client.QueueQuery
	queue  *queues.Queue
	shares scheduler.Shares
}

func (q queueFigures) public() client.Queue { return queueOf(q.whose, q.queue, q.shares) }

func (f *Framework) meterQueues(m *ShareMetrics, withOwners bool) error {
	all, err := read(f, func() ([]scheduler.PartitionView, error) { return f.core.Partitions(), nil })
	if err != nil {
		return err
	}
	list := shortlist[scheduler.PartitionView]{most: meteredPartitions}
	for _, p := range all {
		if utf8.ValidString(p.Name) { // an agent's attribute may be any bytes, and a label may not
			list.offer(p, p.Agents > 0 || p.Name == "")
		}
	}
	partitions, _ := list.kept()
	m.Partitions, m.OmittedPartitions = convert(partitions, partitionOf), len(all)-len(partitions)

	rows := shortlist[queueFigures]{most: meteredQueues}
	var owners []queueFigures
	for _, p := range partitions {
		views, err := read(f, func() ([]scheduler.QueueView, error) {
			views := f.core.Queues(p.Name)
			if !withOwners {
				return views, nil
			}
			for _, v := range views {
				shown := v.Owners[:min(len(v.Owners), meteredOwners-len(owners))]
				m.OmittedOwners += len(v.Owners) - len(shown)
				for _, owner := range shown {
					owners = append(owners, queueFigures{client.QueueQuery{Partition: p.Name, Owner: owner}, v.Queue, f.core.OwnerShares(p.Name, v.Queue, owner)})
				}
			}
			return views, nil
		})
		if err != nil {
			return err
		}
		for _, v := range views {
			if busy := v.Jobs > 0 || v.Queue.Parent == nil; busy || v.AllocatedTotal > 0 || v.Queue.MayUse(p.Name) {
				rows.offer(queueFigures{client.QueueQuery{Partition: p.Name}, v.Queue, v.Shares}, busy)
			}
		}
	}
	kept, omitted := rows.kept()
	m.Queues, m.OmittedQueues, m.Owners = convert(kept, queueFigures.public), omitted, convert(owners, queueFigures.public)
	return nil
}

func (f *Framework) meterJobs(m *ShareMetrics) error {
	list := shortlist[JobShares]{most: meteredJobs}
	for after := ""; ; {
		page, err := read(f, func() ([]scheduler.JobView, error) { return f.core.Jobs(after, jobsPerLook), nil })
		if err != nil {
			return err
		}
		if len(page) == 0 {
			break
		}
		for i := range page {
			v := &page[i]
			list.offer(JobShares{Name: v.Name, Queue: v.Spec.Queue, Partition: v.Spec.Partition}, v.Pending+v.Starting+v.Running > 0)
			after = v.Name
		}
	}
	kept, omitted := list.kept()
	m.OmittedJobs = omitted
	for chunk := range slices.Chunk(kept, jobsPerLook) {
		jobs, err := read(f, func() (jobs []JobShares, _ error) {
			for _, job := range chunk {
				if shares, exists := f.core.JobShares(job.Name); exists {
					job.Shares = sharesOf(shares)
					jobs = append(jobs, job)
				}
			}
			return jobs, nil
		})
		if err != nil {
			return err
		}
		m.Jobs = append(m.Jobs, jobs...)
	}
	return nil
}
