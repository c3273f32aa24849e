package server

import (
	"math"
	"slices"
	"strconv"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/tasks"
)

var instanceStates = []string{client.Waiting, client.Running, client.Succeeded, client.Failed, client.Cancelled, client.Unknown}

// results is what is known of a run's instances.
type results struct {
	run *records.Run
	// last has the task that tells most of each instance, of those that are kept.
	last map[uint32]*tasks.Task
}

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
	all, err := read(f, func() (results, error) { return f.resultsOf(name, id) })
	if err != nil {
		return client.InstanceList{}, err
	}
	var found []client.Instance
	failures := all.run.Failures
	for n := uint32(first); n < all.run.Instances && len(found) <= size; n++ {
		for len(failures) > 0 && failures[0].Last < n {
			failures = failures[1:]
		}
		if state, message := all.state(n, failures); q.State == "" || q.State == state {
			found = append(found, instanceOf(n, state, message, all.last[n]))
		}
	}
	page, next := cutPage(found, size, func(in client.Instance) string { return strconv.Itoa(in.Instance) })
	return client.InstanceList{Instances: append([]client.Instance{}, page...), Next: next}, nil
}

func (f *Framework) resultsOf(name string, id uint64) (results, error) {
	job, err := f.findBatch(name)
	if err != nil {
		return results{}, err
	}
	run, err := f.wholeRun(job, id)
	if err != nil {
		return results{}, err
	}
	kept, err := f.firstTasks(client.TaskQuery{Job: name}, 0, math.MaxInt)
	last := map[uint32]*tasks.Task{}
	for i := range kept {
		task, other := &kept[i], last[kept[i].Instance]
		// A task that was given up may have finished after all.
		if task.Run == id && (other == nil || task.State() == tasks.Finished || task.Seq > other.Seq && other.State() != tasks.Finished) {
			last[task.Instance] = task
		}
	}
	return results{run, last}, err
}

// state is given the run's failures that do not end before the instance.
func (r results) state(n uint32, failures []records.Failure) (state, message string) {
	switch {
	case n >= r.run.Next:
	case len(failures) == 0 && r.run.FailuresCut:
		return client.Unknown, ""
	case len(failures) == 0 || failures[0].First > n:
		return client.Succeeded, ""
	case failures[0].Failed:
		return client.Failed, failures[0].Message
	default:
		message = failures[0].Message
	}
	if r.run.Ended != 0 {
		return client.Cancelled, message
	}
	if task := r.last[n]; task != nil && !task.State().Ended() && (task.State().Live() || !task.Released) {
		return client.Running, message
	}
	return client.Waiting, message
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
