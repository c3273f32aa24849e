package workload

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
)

type scenario struct {
	Agents agentfile.List `json:"agents"`
	Queues yamlfile.Node  `json:"queues"`
	Jobs   []arrival      `json:"jobs"`
	Until  *jobs.Duration `json:"until"`
	Server *usageSettings `json:"server"`
}

type arrival struct {
	At       jobs.Duration  `json:"at"`
	Duration *jobs.Duration `json:"duration"`
	Job      *jobs.Spec     `json:"job"`
	Usage    []point        `json:"usage"`
	Repeat   jobs.Duration  `json:"repeat"`
}

func readScenario(filename string, text []byte, agents []agentfile.Agent, tree *queues.Tree) (*Workload, error) {
	file := yamlfile.Parse(filename, text)
	var w *Workload
	for _, document := range file.Documents() {
		if w != nil {
			document.Errorf("", "a scenario is one YAML document; put all jobs in one list")
			break
		}
		var s scenario
		document.Decode(&s)
		w = s.workload(document, agents)
		s.addQueues(document, w, tree)
	}
	if err := file.Err(); err != nil {
		return nil, err
	}
	if w == nil {
		return nil, &yamlfile.Error{File: filename, Cause: "the file is empty"}
	}
	for i, note := range w.Notes {
		w.Notes[i] = filename + ": " + note
	}
	return w, nil
}

func (s *scenario) workload(document yamlfile.Node, agents []agentfile.Agent) *Workload {
	w := &Workload{Agents: s.Agents.Expand(document)}
	switch {
	case agents != nil && len(s.Agents) > 0:
		w.Notes = append(w.Notes, "its agents are replaced by those of --agents")
	case agents == nil && len(s.Agents) == 0:
		document.Errorf("agents", "the scenario lists no agent; add some, or give them with --agents")
	}
	if agents != nil {
		w.Agents = agents
	}
	if len(s.Jobs) == 0 {
		document.Errorf("jobs", "the scenario lists no job; write jobs: [{at: 0s, duration: 10m, job: {name: web, command: serve}}]")
	}
	span := func(key string, d jobs.Duration) time.Duration {
		if d < 0 || time.Duration(d) > Horizon {
			document.Errorf(key, "is %v, and must be from 0s to %d years", d, Horizon/year)
		}
		return time.Duration(d)
	}
	if s.Until != nil {
		w.Until = new(span("until", *s.Until))
	}
	if s.Server != nil || slices.ContainsFunc(s.Jobs, func(a arrival) bool { return len(a.Usage) > 0 }) {
		w.Usage = cmp.Or(s.Server, &usageSettings{}).config(document)
	}

	type version struct {
		name string
		at   jobs.Duration
	}
	firstOf, versions, tasks := map[string]int{}, map[version]bool{}, 0
	for i, a := range s.Jobs {
		key := fmt.Sprintf("jobs[%d].", i)
		if a.Job == nil {
			document.Errorf(key+"job", "is missing; write job: {name: web, command: serve}")
			continue
		}
		if a.Job.Instances == nil {
			continue // it is invalid, and that has been reported
		}
		job := Job{Spec: *a.Job, At: span(key+"at", a.At), Curve: a.curve(document, key)}
		name := job.Spec.Name
		if a.Duration != nil && *job.Spec.Instances > 0 {
			job.Durations = []time.Duration{span(key+"duration", *a.Duration)}
			// A service would be started again for ever. It keeps its placement.
			job.Spec.Kind = jobs.Batch
			if job.Spec.Persistent != nil {
				w.Notes = append(w.Notes, fmt.Sprintf("job %s has a duration, and runs without its persistent volume", name))
			}
			job.Spec.Health, job.Spec.Rollout, job.Spec.LeaveDelay, job.Spec.Persistent = nil, nil, nil, nil
		}
		if job.Spec.OnDemand {
			w.Notes = append(w.Notes, fmt.Sprintf("job %s is on_demand, and is run when it arrives", name))
			job.Spec.OnDemand = false
		}
		s.adaptBatch(document, key+"job.", &job, firstOf)
		first, again := firstOf[name]
		switch {
		case !again:
			firstOf[name] = i
		case versions[version{name, a.At}]:
			document.Errorf(key+"job.name", "the job %q arrives twice at %v; give each its own name", name, a.At)
		case !a.updatable() || !s.Jobs[first].updatable():
			document.Errorf(key+"job.name", "jobs[%d] is %q too, and only a service without a duration can be updated; give each its own name", first, name)
		}
		versions[version{name, a.At}] = true
		if tasks += *job.Spec.Instances; tasks > maxTasks {
			document.Errorf(key+"job.instances", "the scenario has more than %d tasks", maxTasks)
			break
		}
		w.Jobs = append(w.Jobs, job)
	}
	return w
}

// adaptBatch fits a job to a simulation in which each runs once, and no task fails.
func (s *scenario) adaptBatch(document yamlfile.Node, key string, job *Job, earlier map[string]int) {
	spec := &job.Spec
	if spec.Schedule != "" {
		document.Errorf(key+"schedule", "a simulated job runs once; remove the schedule, and list each run as a job with its own name and at")
	}
	if spec.Timeout != 0 && (len(job.Durations) == 0 || job.Durations[0] > time.Duration(spec.Timeout)) {
		document.Errorf(key+"timeout", "its tasks would run out of time, and no simulated task fails; give it a duration of at most %v", spec.Timeout)
	}
	for _, parent := range spec.After {
		if i, found := earlier[parent]; !found || s.Jobs[i].updatable() {
			document.Errorf(key+"after", "%s is not a batch job or a job with a duration that is listed above this one", parent)
		}
	}
	job.After, spec.After, spec.Timeout = spec.After, nil, 0
}

func (s *scenario) addQueues(document yamlfile.Node, w *Workload, given *queues.Tree) {
	if s.Queues == (yamlfile.Node{}) {
		w.Queues, _ = queues.Build(nil) // no queue, no fault
	} else if w.Queues = queues.Decode(s.Queues); given != nil {
		w.Notes = append(w.Notes, "its queues are replaced by those of --queues")
	}
	if w.Queues = cmp.Or(given, w.Queues); w.Queues == nil {
		return // they are invalid, and that has been reported
	}
	for i, a := range s.Jobs {
		if a.Job == nil || a.Job.Instances == nil || queues.CheckName(a.Job.Queue) != nil {
			continue
		}
		switch q, key := w.Queues.Find(a.Job.Queue), fmt.Sprintf("jobs[%d].job.", i); {
		case q == nil:
			document.Errorf(key+"queue", "there is no queue %s; add it to the queues", a.Job.Queue)
		case len(q.Children) > 0:
			document.Errorf(key+"queue", "%s has children, and jobs go to a queue without", q.Name)
		case !q.MayUse(a.Job.Partition):
			document.Errorf(key+"partition", "queue %s may not use partition %.60q; add it to the queue's partitions", q.Name, a.Job.Partition)
		}
	}
}

func (a arrival) updatable() bool { return a.Duration == nil && a.Job.Kind == jobs.Service }
