package scheduler

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tender/tender/tasks"
)

// condition sorts a task that has not ended by what its operator makes of it.
func (t *task) condition() string {
	switch state := t.State(); {
	case !state.Live():
		return "in_doubt"
	case t.Stop != "" || state == tasks.Killing:
		return "stopping"
	case t.Healthy():
		return "healthy"
	case state == tasks.Running || state == tasks.Cleaning:
		return "unhealthy"
	}
	return "starting"
}

// Cohort counts the tasks of one version by their condition.
type Cohort struct {
	Version uint64
	Tasks   map[string]int
}

// Census counts a job's tasks that have not ended, newest version first. It looks at each of them.
func (c *Core) Census(jobName string) (cohorts []Cohort) {
	byVersion := map[uint64]map[string]int{}
	for t := range cmp.Or(c.jobs[jobName], &job{}).tasks.after(0) {
		if byVersion[t.Version] == nil {
			byVersion[t.Version] = map[string]int{}
		}
		byVersion[t.Version][t.condition()]++
	}
	for _, version := range slices.Backward(slices.Sorted(maps.Keys(byVersion))) {
		cohorts = append(cohorts, Cohort{version, byVersion[version]})
	}
	return cohorts
}

// TaskFilter chooses among the tasks that have not ended. What is empty chooses all.
type TaskFilter struct {
	Job, AgentID string
	Version      uint64
	Condition    string
}

// FindTasks gives the tasks that a filter chooses, oldest first.
func (c *Core) FindTasks(filter TaskFilter, afterSeq uint64, limit int) (found []tasks.Task) {
	list := &c.taskList
	if filter.AgentID != "" {
		list = &cmp.Or(c.agents.byID[filter.AgentID], &agent{}).tasks
	} else if filter.Job != "" {
		list = &cmp.Or(c.jobs[filter.Job], &job{}).tasks
	}
	for t := range list.after(afterSeq) {
		if len(found) == limit {
			break
		}
		if !t.stray() && (filter.Job == "" || t.Job == filter.Job) && (filter.Version == 0 || t.Version == filter.Version) &&
			(filter.Condition == "" || t.condition() == filter.Condition) {
			found = append(found, t.Task)
		}
	}
	return found
}
