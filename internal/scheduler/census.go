package scheduler

import (
	"cmp"
	"iter"
	"slices"

	"github.com/tender/tender/tasks"
)

// phase sorts tasks as finely as readers need. No decision depends on it.
type phase uint8

const (
	phaseEnded phase = iota
	phaseStarting
	phaseUnhealthy
	phaseYoung // healthy, and not proven
	phaseProven
	phaseStopped
	phaseKilling     // by Mesos's own decision
	phaseUnreachable // and still holding its instance
	phaseInDoubt
	phases
)

// conditions says what an operator makes of each phase.
var conditions = [phases]string{
	phaseStarting: "starting", phaseUnhealthy: "unhealthy", phaseYoung: "healthy", phaseProven: "healthy",
	phaseStopped: "stopping", phaseKilling: "stopping", phaseUnreachable: "in_doubt", phaseInDoubt: "in_doubt",
}

func (t *task) presentPhase() phase {
	switch state := t.State(); {
	case t.removed || state.Ended():
		return phaseEnded
	case state == tasks.Unreachable && !t.Released:
		return phaseUnreachable
	case !state.Live():
		return phaseInDoubt
	case t.Stop != "":
		return phaseStopped
	case state == tasks.Killing:
		return phaseKilling
	case state != tasks.Running && state != tasks.Cleaning:
		return phaseStarting
	case !t.Healthy():
		return phaseUnhealthy
	case !t.proven:
		return phaseYoung
	}
	return phaseProven
}

// census counts a job's tasks by version and phase, and finds them, without a look at any other task.
type census struct {
	cohorts []cohort // oldest first, and none is empty
	// marks has an entry for each in the job's list of tasks. They lie side by side, so a search passes a million in a millisecond.
	marks []mark
}

type cohort struct {
	version uint64
	tasks   [phases]int
}

// mark has only the low bits of a version.
type mark struct {
	version uint16
	phase   phase
}

func (j *job) addTask(t *task) {
	j.tasks.add(t)
	j.markLast(t)
}

func (j *job) markLast(t *task) {
	t.position, j.census.marks = uint32(len(j.census.marks)), append(j.census.marks, mark{uint16(t.Version), t.phase})
}

// dropTask takes note that one of the job's tasks has been marked as removed.
func (j *job) dropTask() {
	if j.tasks.drop(); len(j.tasks.list) < len(j.census.marks) {
		j.census.marks = make([]mark, 0, len(j.tasks.list))
		for _, t := range j.tasks.list {
			j.markLast(t)
		}
	}
}

// classify brings the census in line with a task.
func (t *task) classify() {
	was, is := t.phase, t.presentPhase()
	if was == is || t.job == nil {
		return
	}
	c := &t.job.census
	if t.phase = is; !t.removed {
		c.marks[t.position].phase = is
	}
	i := slices.IndexFunc(c.cohorts, func(other cohort) bool { return other.version >= t.Version })
	if i < 0 {
		i = len(c.cohorts)
	}
	if i == len(c.cohorts) || c.cohorts[i].version != t.Version {
		c.cohorts = slices.Insert(c.cohorts, i, cohort{version: t.Version})
	}
	counts := &c.cohorts[i].tasks
	counts[was]--
	counts[is]++
	if counts[phaseEnded] = 0; is == phaseEnded && *counts == [phases]int{} {
		c.cohorts = slices.Delete(c.cohorts, i, i+1)
	}
}

// count counts the tasks of a version, or with 0 of all, that are in one of the phases.
func (c *census) count(version uint64, wanted ...phase) (n int) {
	for i := range c.cohorts {
		for _, p := range wanted {
			if version == 0 || c.cohorts[i].version == version {
				n += c.cohorts[i].tasks[p]
			}
		}
	}
	return n
}

// find yields those of the tasks that count counts which follow seq, oldest first.
func (j *job) find(version, seq uint64, wanted ...phase) iter.Seq[*task] {
	return func(yield func(*task) bool) {
		var wants [phases]bool
		for _, p := range wanted {
			wants[p] = true
		}
		marks, left := j.census.marks, j.census.count(version, wanted...)
		for i := j.tasks.positionAfter(seq); i < len(marks) && left > 0; i++ {
			if m := marks[i]; !wants[m.phase] || version != 0 && m.version != uint16(version) {
				continue
			}
			if t := j.tasks.list[i]; !t.removed && (version == 0 || t.Version == version) {
				if left--; !yield(t) {
					return
				}
			}
		}
	}
}

// oldest gives the first task in a phase, or nil, and how many there are.
func (j *job) oldest(p phase) (*task, int) {
	for t := range j.find(0, 0, p) {
		return t, j.census.count(0, p)
	}
	return nil, 0
}

// Cohort counts the tasks of one version by their condition.
type Cohort struct {
	Version uint64
	Tasks   map[string]int
}

// Census counts a job's tasks that have not ended, newest version first.
func (c *Core) Census(jobName string) (cohorts []Cohort) {
	for _, own := range slices.Backward(cmp.Or(c.jobs[jobName], &job{}).census.cohorts) {
		byCondition := map[string]int{}
		for p, n := range own.tasks {
			if n > 0 {
				byCondition[conditions[p]] += n
			}
		}
		cohorts = append(cohorts, Cohort{own.version, byCondition})
	}
	return cohorts
}

// TaskFilter chooses among the tasks that have not ended: those on an agent, or else those of a job.
type TaskFilter struct {
	Job, AgentID string
	// Version and Condition, unless they are empty, choose among a job's.
	Version   uint64
	Condition string
}

// FindTasks gives the tasks that a filter chooses, oldest first.
func (c *Core) FindTasks(filter TaskFilter, afterSeq uint64, limit int) (found []tasks.Task) {
	var wanted []phase
	for p := phaseStarting; p < phases; p++ {
		if filter.Condition == "" || filter.Condition == conditions[p] {
			wanted = append(wanted, p)
		}
	}
	chosen := cmp.Or(c.jobs[filter.Job], &job{}).find(filter.Version, afterSeq, wanted...)
	if a := c.agents.byID[filter.AgentID]; a != nil {
		chosen = a.tasks.after(afterSeq)
	}
	for t := range chosen {
		if len(found) == limit {
			break
		}
		if !t.stray() {
			found = append(found, t.Task)
		}
	}
	return found
}
