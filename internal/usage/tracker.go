package usage

import (
	"maps"
	"slices"
	"time"

	"github.com/tender/tender/internal/records"
)

// Tracker holds the samples. The methods that give figures change nothing, so
// they may run together; the others need it to themselves.
type Tracker struct {
	tasks   map[string]*series
	jobs    map[string]*job
	agents  map[string][]AgentFigures // oldest first
	reports uint64
	journal journal
}

// NewTracker returns a tracker without samples.
func NewTracker() *Tracker {
	return &Tracker{
		tasks: map[string]*series{}, jobs: map[string]*job{}, agents: map[string][]AgentFigures{},
		journal: journal{lastRound: map[string]uint64{}, open: map[string]*records.Hour{}},
	}
}

// Record adds one poll of one agent, and gives its figures. It skips the tasks that lookup does not know.
func (t *Tracker) Record(r Report, lookup func(taskID string) (Task, bool)) AgentFigures {
	t.reports++
	figures := AgentFigures{Time: r.Time, Total: r.Total, System: r.System, OthersMemBytes: r.OthersMemBytes}
	polled, stored := r.Time.UnixNano(), make([]records.Poll_Sample, 0, len(r.Tasks))
	for _, sample := range r.Tasks {
		task, ok := lookup(sample.TaskID)
		if !ok {
			continue
		}
		s := t.seriesOf(sample.TaskID, task)
		if s.slot < 0 || s.report == t.reports {
			continue
		}
		s.report = t.reports
		s.add(sample.Sample, polled)
		used := s.latest()
		figures.addTask(task, s, used)
		t.journal.addSample(task, s, used)
		stored = append(stored, sample.record(task.Seq))
	}
	figures.fillZeros()
	t.agents[r.AgentID] = appendNewest(t.agents[r.AgentID], figures)
	t.journal.storePoll(r.AgentID, figures, stored)
	return figures
}

func (t *Tracker) seriesOf(id string, task Task) *series {
	if s := t.tasks[id]; s != nil {
		return s
	}
	j := t.jobs[task.Job]
	if j == nil {
		j = &job{}
		t.jobs[task.Job] = j
	}
	s := &series{id: id, job: j, slot: len(j.live), reserved: AmountsOf(task.Reserved)}
	if !task.Started.IsZero() {
		s.origin = counter{task.Started.UnixNano(), Of(0)}
	}
	j.live, j.reserved = append(j.live, s), s.reserved
	t.tasks[id] = s
	return s
}

// EndTask takes a task out of its job's figures, unless it is one of the last
// few of a job that has no live samples.
func (t *Tracker) EndTask(id string) {
	s := t.tasks[id]
	if s == nil || s.slot < 0 {
		return
	}
	j := s.job
	last := len(j.live) - 1
	j.live[s.slot], j.live[last].slot = j.live[last], s.slot
	j.live, s.slot = slices.Delete(j.live, last, last+1), -1
	if len(j.ended) == keptEnded {
		delete(t.tasks, j.ended[0].id)
		j.ended = slices.Delete(j.ended, 0, 1)
	}
	j.ended = append(j.ended, s)
}

// ForgetJob drops the samples of all tasks of a job.
func (t *Tracker) ForgetJob(name string) {
	j := t.jobs[name]
	if j == nil {
		return
	}
	for _, s := range slices.Concat(j.live, j.ended) {
		delete(t.tasks, s.id)
	}
	delete(t.jobs, name)
	t.journal.forgetJob(name)
}

// ForgetAgent drops an agent's figures. Its tasks keep theirs.
func (t *Tracker) ForgetAgent(id string) {
	delete(t.agents, id)
	delete(t.journal.lastRound, id)
}

// Job returns a job's figures, if any task of it has been sampled.
func (t *Tracker) Job(name string) (JobFigures, bool) {
	j := t.jobs[name]
	if j == nil {
		return JobFigures{}, false
	}
	return j.figures(), true
}

// Task returns a task's figures, if it has been sampled.
func (t *Tracker) Task(id string) (TaskFigures, bool) {
	s := t.tasks[id]
	if s == nil {
		return TaskFigures{}, false
	}
	return TaskFigures{Time: time.Unix(0, s.polled), Samples: slices.Clone(s.samples), Used: slices.Collect(s.used()), Reserved: s.reserved}, true
}

// Used returns what a task used in its newest interval.
func (t *Tracker) Used(id string) Amounts {
	if s := t.tasks[id]; s != nil {
		return s.latest()
	}
	return Amounts{}
}

// Agent returns an agent's figures at its newest polls, oldest first.
func (t *Tracker) Agent(id string) []AgentFigures {
	return slices.Clone(t.agents[id])
}

// Newest returns an agent's figures at its last poll, if it has had one.
func (t *Tracker) Newest(id string) (AgentFigures, bool) {
	polls := t.agents[id]
	if len(polls) == 0 {
		return AgentFigures{}, false
	}
	return polls[len(polls)-1], true
}

// Cluster sums the newest figures of the agents. It leaves out those that have
// not answered since the given time, as what they use now is not known.
func (t *Tracker) Cluster(since time.Time, limits Limits) ClusterFigures {
	var sum ClusterFigures
	// A sum of floats depends on their order.
	for _, id := range slices.Sorted(maps.Keys(t.agents)) {
		polls := t.agents[id]
		if newest := polls[len(polls)-1]; !newest.Time.Before(since) {
			if sum.add(newest); limits.Judge(newest).Overloaded() {
				sum.Overloaded++
			}
		}
	}
	return sum
}
