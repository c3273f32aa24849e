package server

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
)

// SetQueues replaces all queues with those of a queues file in YAML or JSON, and
// returns them as QueuesFile does. It is for admins. A file that is invalid, or
// that would leave a job without its queue, changes nothing.
func (f *Framework) SetQueues(ctx context.Context, by access.Caller, file []byte) (json.RawMessage, error) {
	if err := needs(by, access.Admin); err != nil {
		return nil, err
	}
	tree, err := queues.Read("", file)
	if err != nil {
		return nil, kindError{ErrInvalid, err}
	}
	if err := f.write(ctx, by, func(now time.Time) error { return f.core.SetQueues(tree, by.User, now) }); err != nil {
		return nil, err
	}
	return tree.File(), nil
}

// QueuesFile returns the queues as they are configured, as a queues file in JSON.
func (f *Framework) QueuesFile() (json.RawMessage, error) {
	tree, err := read(f, func() (*queues.Tree, error) { return f.core.Tree(), nil })
	if err != nil {
		return nil, err
	}
	return tree.File(), nil
}

// Queues returns a page of one partition's queues, each before its children.
func (f *Framework) Queues(q client.QueueQuery, after string, limit int) (client.QueueList, error) {
	size, err := pageSize(limit)
	if err != nil {
		return client.QueueList{}, err
	}
	if q.Partition != "" {
		if q.Partition, err = queues.PartitionName(q.Partition); err != nil {
			return client.QueueList{}, errorf(ErrInvalid, "partition: %w", err)
		}
	}
	var list client.QueueList
	page, err := read(f, func() (page []scheduler.QueueView, _ error) {
		list.Partitions = convert(f.core.Partitions(), partitionOf)
		all := f.core.Queues(q.Partition)
		first, found := slices.BinarySearchFunc(all, strings.Split(after, "."), func(v scheduler.QueueView, path []string) int {
			return slices.Compare(strings.Split(v.Queue.Name, "."), path)
		})
		if found {
			first++
		}
		page, list.Next = cutPage(all[first:], size, func(v scheduler.QueueView) string { return v.Queue.Name })
		if q.Owner != "" {
			for i := range page {
				page[i].Shares = f.core.OwnerShares(q.Partition, page[i].Queue, q.Owner)
			}
		}
		return page, nil
	})
	list.Queues = convert(page, func(v scheduler.QueueView) client.Queue { return queueOf(q, v.Queue, v.Shares) })
	return list, err
}

// QueuePage returns the after with which Queues, in pages of that size, has a queue. For an unknown one it is "".
func (f *Framework) QueuePage(name string, size int) (string, error) {
	return read(f, func() (string, error) {
		after, n := "", 0
		for q := range f.core.Tree().All {
			if q.Name == name {
				return after, nil
			}
			if n++; n%size == 0 {
				after = q.Name
			}
		}
		return "", nil
	})
}

func partitionOf(p scheduler.PartitionView) client.Partition {
	return client.Partition{Name: p.Name, Agents: p.Agents, Capacity: p.Capacity.Floats()}
}

func queueOf(whose client.QueueQuery, q *queues.Queue, s scheduler.Shares) client.Queue {
	queue := client.Queue{
		Name: q.Name, Partition: whose.Partition, Owner: whose.Owner, Weight: q.Weight, Policy: string(q.Policy), Shares: sharesOf(s),
		Jobs: s.Jobs, RunningJobs: s.RunningJobs, AllocatedTotal: s.AllocatedTotal, ReleasedTotal: s.ReleasedTotal,
	}
	if q.Parent != nil {
		queue.Parent = q.Parent.Name
	}
	return queue
}

func sharesOf(s scheduler.Shares) client.Shares {
	return client.Shares{
		Demand: s.Demand.Floats(), Allocated: s.Allocated.Floats(), Pending: s.Pending.Floats(), Reserved: s.Reserved.Floats(),
		Available: s.Available.Floats(), Headroom: s.Headroom.Floats(),
		MinShare: s.MinShare.Floats(), MaxShare: s.MaxShare.Floats(), FairShare: s.FairShare.Floats(),
		AllocatedTasks: s.AllocatedTasks, PendingTasks: s.PendingTasks, ReservedTasks: s.ReservedTasks,
	}
}

// maySubmit holds all but admins to the submit lists of the specs' queues. A queue
// that does not exist is the core's to refuse.
func (f *Framework) maySubmit(by access.Caller, specs ...jobs.Spec) error {
	if by.Level == access.Admin {
		return nil
	}
	for i := range specs {
		if q := f.core.Tree().Find(specs[i].Queue); q != nil && !q.MaySubmit(by.User) {
			return errorf(ErrForbidden, "job %s: %s is not on the submit list of queue %s: use another queue, or ask an admin", specs[i].Name, by.User, q.Name)
		}
	}
	return nil
}

// oversized gives, for each spec, why only a forced apply takes it, or nil. It needs
// the loop's own lock, as the core keeps the size of the largest agent once asked.
func (f *Framework) oversized(specs []jobs.Spec) []error {
	refusals := make([]error, len(specs))
	for i := range specs {
		refusals[i] = f.core.CheckSize(&specs[i])
	}
	return refusals
}
