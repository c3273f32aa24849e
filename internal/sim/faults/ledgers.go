package faults

import (
	"maps"
	"slices"
	"strings"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/tasks"
)

// This file recounts from the store what each queue, owner and job has.

// present reports whether a task counts for its queue.
func present(t *records.Task) bool { return stateOf(t).Live() || !t.Released }

// tally is the part of scheduler.Shares that a recount gives.
type tally struct {
	allocated, pending                          offers.Quantities
	allocatedTasks, pendingTasks, jobs, running int
}

func (t tally) plus(o tally) tally {
	return tally{t.allocated.Add(o.allocated), t.pending.Add(o.pending), t.allocatedTasks + o.allocatedTasks, t.pendingTasks + o.pendingTasks, t.jobs + o.jobs, t.running + o.running}
}

func (t tally) matches(s scheduler.Shares) bool {
	return slices.Equal(t.allocated, s.Allocated) && slices.Equal(t.pending, s.Pending) &&
		t.allocatedTasks == s.AllocatedTasks && t.pendingTasks == s.PendingTasks && t.jobs == s.Jobs && t.running == s.RunningJobs
}

func within(queue, ancestor string) bool {
	rest, found := strings.CutPrefix(queue, ancestor)
	return found && (rest == "" || rest[0] == '.')
}

// holding gives what a job has in a partition, without what it waits for.
func (r *run) holding(job, partition string) (has tally) {
	d := r.disk
	for _, t := range d.tasks {
		if t.Job == job && d.owns(t) && present(t) && r.partitionOf[t.Hostname] == partition {
			has.allocated, has.allocatedTasks = has.allocated.Add(d.sizes[t.Seq]), has.allocatedTasks+1
		}
	}
	if has.allocatedTasks > 0 || running(d.jobs[job]) && d.active(job).Partition == partition {
		has.running = 1
	}
	return has
}

// queueHolding adds up holding for the jobs in a queue or below it.
func (r *run) queueHolding(queue, partition string) (has tally) {
	for job := range r.disk.jobs {
		if within(r.disk.active(job).Queue, queue) {
			has = has.plus(r.holding(job, partition))
		}
	}
	return has
}

// vacancies counts the instances of a job that need a task, as far as its parallelism allows one.
func (r *run) vacancies(job string) int {
	record, spec, filled, has := r.disk.jobs[job], r.disk.active(job), map[slot]bool{}, 0
	if record.Deleting {
		return 0
	}
	for _, t := range r.disk.tasksOf(job) {
		if present(t) {
			has++
		}
		if !t.Released && (stateOf(t) != tasks.Cleaning || t.Stop != "") {
			filled[slot{run: t.Run, instance: t.Instance}] = true
		}
	}
	wanted := 0
	if spec.Kind == jobs.Service {
		wanted = *spec.Instances
	}
	for _, run := range record.Runs {
		if open(run) {
			wanted += int(run.Instances - run.Succeeded - run.Failed)
		}
	}
	if spec.Parallelism > 0 {
		return min(wanted-len(filled), max(0, spec.Parallelism-has))
	}
	return wanted - len(filled)
}

func sizeOf(spec *jobs.Spec) offers.Quantities {
	size := offers.QuantitiesOf(spec.Resources)
	if p := spec.Persistent; p != nil {
		size = size.Add(offers.Quantities{{Name: "disk", Amount: offers.AmountOf(p.Size)}})
	}
	return size
}

// recountJob gives a job's tally in a partition.
func (r *run) recountJob(job, partition string) tally {
	d := r.disk
	record, spec, has, waiting := d.jobs[job], d.active(job), r.holding(job, partition), r.vacancies(job)
	home := spec.Partition == partition
	if record.Stable != 0 && (record.Paused || record.CanariesBelow > 0) && d.spec(job, record.Stable).Partition != spec.Partition {
		// The store does not say which of the instances wait for the stable version, so only their sum is checked.
		shares, _ := r.world.Core().JobShares(job)
		if home {
			waiting = min(waiting, shares.PendingTasks)
		} else {
			spec, waiting = new(d.spec(job, record.Stable)), waiting-shares.PendingTasks
		}
	}
	if spec.Partition == partition {
		size := sizeOf(spec)
		for range waiting {
			has.pending, has.pendingTasks = has.pending.Add(size), has.pendingTasks+1
		}
	}
	if home || has.allocatedTasks+has.pendingTasks > 0 {
		has.jobs = 1
	}
	return has
}

// checkLedgers compares every figure of every partition, queue, owner and job with a recount.
func (r *run) checkLedgers() {
	core := r.world.Core()
	partitions := []string{""}
	if r.partitioned {
		partitions = append(partitions, otherPartition)
	}
	for _, partition := range partitions {
		byQueue, byOwner := map[string]tally{}, map[string]map[string]tally{}
		for _, job := range slices.Sorted(maps.Keys(r.disk.jobs)) {
			spec, has := r.disk.active(job), r.recountJob(job, partition)
			if spec.Partition == partition {
				if shares, _ := core.JobShares(job); !has.matches(shares) {
					r.violated(12, "job %s counts %+v, and a recount gives %+v", job, shares, has)
				}
			} else if has.allocatedTasks > 0 {
				r.saw("a job has tasks in the partition that it has left")
			}
			for q := core.Tree().Find(spec.Queue); q != nil && has.jobs > 0; q = q.Parent {
				if byQueue[q.Name] = byQueue[q.Name].plus(has); byOwner[q.Name] == nil {
					byOwner[q.Name] = map[string]tally{}
				}
				byOwner[q.Name][spec.Owner] = byOwner[q.Name][spec.Owner].plus(has)
			}
		}
		for _, view := range core.Queues(partition) {
			name := view.Queue.Name
			if owners := slices.Sorted(maps.Keys(byOwner[name])); !byQueue[name].matches(view.Shares) || !slices.Equal(owners, view.Owners) {
				r.violated(12, "queue %s in partition %q counts %+v of %q, and a recount gives %+v of %q", name, partition, view.Shares, view.Owners, byQueue[name], owners)
			}
			for _, owner := range view.Owners {
				if shares := core.OwnerShares(partition, view.Queue, owner); !byOwner[name][owner].matches(shares) {
					r.violated(12, "owner %q in queue %s and partition %q counts %+v, and a recount gives %+v", owner, name, partition, shares, byOwner[name][owner])
				}
			}
		}
	}
	r.checkCharges()
}

// maximum gives a queue's limit for a resource. A percentage is of what the
// scheduler knows of the partition, which cannot be more than there is.
func (r *run) maximum(limit queues.Limit, resource, partition string) offers.Amount {
	if !limit.Percent {
		return offers.AmountOf(limit.Value)
	}
	var known, most offers.Amount
	for _, p := range r.world.Core().Partitions() {
		if p.Name == partition {
			known = p.Capacity.Get(resource)
		}
	}
	for _, a := range r.world.Core().Agents("", all) {
		if a.State == "active" && r.partitionOf[a.Hostname] == partition {
			most += a.Total.Scalars().Get(resource)
		}
	}
	if known > most {
		r.violated(12, "partition %q counts %s %s, and its agents have %s", partition, known, resource, most)
	}
	return offers.AmountOf(limit.Value * (known.Float() / 100))
}

// exceeded gives the codes that `why` has for the limits which a job's queues are
// over if they get more. Only the resources of size matter, and the number of jobs if this one starts.
func (r *run) exceeded(job, partition string, size offers.Quantities, starts bool, more tally) (codes []string) {
	for q := r.user.tree.Find(r.disk.active(job).Queue); q != nil; q = q.Parent {
		if q.Max == nil && q.MaxRunningJobs == nil {
			continue
		}
		has := r.queueHolding(q.Name, partition).plus(more)
		for _, need := range size {
			if limit, limited := q.Max[need.Name]; limited && has.allocated.Get(need.Name) > r.maximum(limit, need.Name, partition) {
				codes = append(codes, "queue_max")
			}
		}
		if starts && q.MaxRunningJobs != nil && has.running > *q.MaxRunningJobs {
			codes = append(codes, "queue_max_running_jobs")
		}
	}
	return codes
}

// checkShareOfLaunch checks a new task against its partition and its queues. last is the newest task from before this turn.
func (r *run) checkShareOfLaunch(t *records.Task, last uint64) {
	d, partition := r.disk, r.partitionOf[t.Hostname]
	if want := d.spec(t.Job, t.Version).Partition; partition != want {
		r.violated(3, "task %s of partition %q is launched on %s, in partition %q", t.ID, want, t.Hostname, partition)
	} else if partition != "" {
		r.saw("a task is launched in a partition")
	}
	starts := !d.started[t.Job] && !slices.ContainsFunc(d.tasksOf(t.Job), func(other *records.Task) bool {
		return other.Seq <= last && present(other) && r.partitionOf[other.Hostname] == partition
	})
	if codes := r.exceeded(t.Job, partition, d.sizes[t.Seq], starts, tally{}); codes != nil {
		r.violated(12, "task %s takes a queue over its limit: %s", t.ID, codes)
	}
}

// limited reports whether a queue's limit keeps back a job's next task, which `why` must then name.
func (r *run) limited(spec jobs.Spec) bool {
	size, more := sizeOf(&spec), tally{running: 1}
	for range together(spec) {
		more.allocated = more.allocated.Add(size)
	}
	codes := r.exceeded(spec.Name, spec.Partition, size, r.holding(spec.Name, spec.Partition).running == 0, more)
	if codes == nil {
		return false
	}
	if r.saw("a job waits in the calm for " + codes[0]); !r.says(spec.Name, codes...) {
		r.violated(16, "job %s waits for %s, and says %v", spec.Name, codes, must(r.world.Core().Why(spec.Name, r.world.Time())).Reasons)
	}
	return true
}

func (r *run) says(job string, codes ...string) bool {
	return slices.ContainsFunc(must(r.world.Core().Why(job, r.world.Time())).Reasons, func(reason scheduler.Reason) bool { return slices.Contains(codes, reason.Code) })
}
