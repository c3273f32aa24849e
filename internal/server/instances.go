package server

import (
	"iter"
	"math"
	"slices"
	"strconv"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/tasks"
)

var instanceStates = []string{client.Waiting, client.Running, client.Succeeded, client.Failed, client.Cancelled, client.Unknown}

// Instances returns a page of a run's instances, by number.
func (f *Framework) Instances(name string, id uint64, q client.InstanceQuery) (client.InstanceList, error) {
	first, size, err := numberedPage(q.After, q.Limit)
	if err != nil {
		return client.InstanceList{}, err
	}
	if q.State != "" && !slices.Contains(instanceStates, q.State) {
		return client.InstanceList{}, errorf(ErrInvalid, "state %.40q is none of %q", q.State, instanceStates)
	}
	if q.After != "" {
		first = min(first, math.MaxInt32) + 1
	}
	found, err := read(f, func() ([]client.Instance, error) {
		return f.instances(name, id, &picker{state: q.State, next: uint32(first), limit: size + 1})
	})
	if err != nil {
		return client.InstanceList{}, err
	}
	page, next := cutPage(found, size, func(in client.Instance) string { return strconv.Itoa(in.Instance) })
	return client.InstanceList{Instances: page, Next: next}, nil
}

// instances looks at the tasks of only those that it picks.
func (f *Framework) instances(name string, id uint64, p *picker) ([]client.Instance, error) {
	job, err := f.findBatch(name)
	if err != nil {
		return nil, err
	}
	if attempted, begun := f.core.AttemptedOf(name, id, p.next); begun {
		p.pickLive(&job.Runs[slices.IndexFunc(job.Runs, func(r records.Run) bool { return r.Number == id })], attempted)
	} else if run, err := f.wholeRun(job, id); err == nil {
		p.pickRecorded(run)
	} else {
		return nil, err
	}
	kept, err := f.withEnded(f.core.TasksOfInstances(name, id, convert(p.picked, func(in picked) uint32 { return in.number })), name, 0, math.MaxInt)
	last := map[uint32]*tasks.Task{} // the task that tells most of each instance
	for i := range kept {
		task, other := &kept[i], last[kept[i].Instance]
		// A task that was given up may have finished after all.
		if task.Run == id && (other == nil || task.State() == tasks.Finished || task.Seq > other.Seq && other.State() != tasks.Finished) {
			last[task.Instance] = task
		}
	}
	return convert(p.picked, func(in picked) client.Instance { return instanceOf(in.number, in.state, in.message, last[in.number]) }), err
}

// picker goes through a run's instances by number, a stretch of alike ones at a time.
type picker struct {
	state  string // "" for any
	next   uint32
	limit  int
	picked []picked
}

type picked struct {
	number         uint32
	state, message string
}

func (p *picker) wants(state string) bool { return p.state == "" || p.state == state }

// upTo passes the instances below end, which are all in one state.
func (p *picker) upTo(end uint32, state, message string) {
	for n := p.next; n < end && len(p.picked) < p.limit && p.wants(state); n++ {
		p.picked = append(p.picked, picked{n, state, message})
	}
	p.next = max(p.next, end)
}

// withoutTask is the state of an instance that has neither a result nor a task.
func withoutTask(run *records.Run) string {
	if run.Ended != 0 {
		return client.Cancelled
	}
	return client.Waiting
}

func (p *picker) pickLive(run *records.Run, attempted iter.Seq[scheduler.Attempted]) {
	for in := range attempted {
		if len(p.picked) == p.limit {
			return
		}
		state, message := client.Running, ""
		if in.Failed {
			state = client.Failed
		} else if in.Waits || run.Ended != 0 {
			state = withoutTask(run)
		}
		if p.wants(state) {
			message = in.Message()
		}
		p.upTo(in.Number, client.Succeeded, "")
		p.upTo(in.Number+1, state, message)
	}
	p.upTo(run.Next, client.Succeeded, "")
	p.upTo(run.Instances, withoutTask(run), "")
}

func (p *picker) pickRecorded(run *records.Run) {
	for _, failure := range run.Failures {
		state := withoutTask(run)
		if failure.Failed {
			state = client.Failed
		}
		p.upTo(min(failure.First, run.Next), client.Succeeded, "")
		p.upTo(min(failure.Last+1, run.Next), state, failure.Message)
	}
	if run.FailuresCut {
		p.upTo(run.Next, client.Unknown, "")
	}
	p.upTo(run.Next, client.Succeeded, "")
	p.upTo(run.Instances, withoutTask(run), "")
}

func instanceOf(n uint32, state, message string, task *tasks.Task) client.Instance {
	in := client.Instance{Instance: int(n), State: state, Message: message}
	switch {
	case state == client.Succeeded:
		in.ExitStatus = new(0)
	case state != client.Running:
		// The message outlasts the task's record.
		ended := tasks.Task{History: []tasks.Step{{State: tasks.Failed, Message: message}}}
		if status, ok := ended.ExitStatus(); ok {
			in.ExitStatus = &status
		}
	}
	// The history favours failures, so it may have an early attempt and not the one that succeeded.
	if task != nil && (state != client.Succeeded || task.State() == tasks.Finished) {
		in.Task = new(taskOf(*task))
	}
	return in
}
