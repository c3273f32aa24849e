package server

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/tasks"
)

// Cohort counts the tasks of one version of a job by their condition, which is
// starting, healthy, unhealthy, stopping or in_doubt.
type Cohort struct {
	Version uint64
	Tasks   map[string]int
}

// Census counts a job's tasks that have not ended, newest version first.
func (f *Framework) Census(name string) ([]Cohort, error) {
	return read(f, func() ([]Cohort, error) {
		_, err := f.findJob(name)
		return convert(f.core.Census(name), func(c scheduler.Cohort) Cohort { return Cohort(c) }), err
	})
}

// TaskFilter chooses among the tasks that have not ended: those on an agent, or else those of a job.
type TaskFilter struct {
	Job, AgentID string
	// Version and Condition, which is as in a Cohort, choose among a job's unless they are empty.
	Version   uint64
	Condition string
}

// FindTasks returns a page of the tasks that a filter chooses, oldest first.
func (f *Framework) FindTasks(filter TaskFilter, after string, limit int) (client.TaskList, error) {
	seq, size, err := numberedPage(after, limit)
	if err != nil {
		return client.TaskList{}, err
	}
	found, err := read(f, func() ([]tasks.Task, error) { return f.core.FindTasks(scheduler.TaskFilter(filter), seq, size+1), nil })
	page, next := cutPage(found, size, func(t tasks.Task) string { return strconv.FormatUint(t.Seq, 10) })
	return client.TaskList{Tasks: convert(page, taskOf), Next: next}, err
}

// EndedTasks returns the ended tasks of a job that its history keeps, the last to end first.
func (f *Framework) EndedTasks(name string) ([]client.Task, error) {
	ended, err := read(f, func() ([]tasks.Task, error) {
		if _, err := f.findJob(name); err != nil {
			return nil, err
		}
		return f.withEnded(nil, name, 0, maxPage)
	})
	slices.SortStableFunc(ended, func(a, b tasks.Task) int { return cmp.Compare(b.Last().Time, a.Last().Time) })
	return convert(ended, taskOf), err
}

// MayChange returns the error that the caller would get for changing or running
// a job, if any. It is for showing only what can be done: each write checks again.
func (f *Framework) MayChange(by access.Caller, name string) error {
	_, err := read(f, func() (struct{}, error) { return struct{}{}, cmp.Or(needs(by, access.Submit), f.mayStart(by, name)) })
	return err
}

// MaySubmit returns what a job's queue has against more tasks of the caller's, beyond MayChange.
func (f *Framework) MaySubmit(by access.Caller, spec jobs.Spec) error {
	_, err := read(f, func() (struct{}, error) { return struct{}{}, f.maySubmit(by, spec) })
	return err
}

// MayRollBack returns what stands against a Rollback to a version, beyond MayChange.
func (f *Framework) MayRollBack(by access.Caller, name string, version uint64) error {
	_, err := read(f, func() (scheduler.VersionView, error) { return f.allowedTarget(by, name, version) })
	return err
}
