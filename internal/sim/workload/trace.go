package workload

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

// trace gathers what is read from another scheduler's file.
type trace struct {
	filename string
	text     []byte

	agents []agentfile.Agent
	// agentsGiven says that the file's own are not wanted.
	agentsGiven bool
	hostnames   map[string]bool

	jobs  []Job
	tasks int
	// uses counts the jobs that have asked for a name.
	uses map[string]int

	remarks []string
	counts  map[string]int
	leftOut map[string]bool
}

func newTrace(filename string, text []byte, agents []agentfile.Agent) *trace {
	return &trace{
		filename: filename, text: text, agents: agents, agentsGiven: agents != nil,
		hostnames: map[string]bool{}, uses: map[string]int{}, counts: map[string]int{}, leftOut: map[string]bool{},
	}
}

func (t *trace) errorf(line int, format string, args ...any) error {
	return &yamlfile.Error{File: t.filename, Line: line, Cause: fmt.Sprintf(format, args...)}
}

// remark notes something once.
func (t *trace) remark(text string) {
	if _, seen := t.counts[text]; !seen {
		t.remarks, t.counts[text] = append(t.remarks, text), 0
	}
}

// count notes something along with how often it happens.
func (t *trace) count(text string) {
	t.remark(text)
	t.counts[text]++
}

// leaveOut notes keys or columns that have no effect.
func (t *trace) leaveOut(names ...string) {
	const most = 40
	slices.Sort(names)
	for _, name := range names {
		if len(t.leftOut) < most {
			t.leftOut[fmt.Sprintf("%.60s", name)] = true
		}
	}
}

func (t *trace) notes() []string {
	var notes []string
	for _, text := range t.remarks {
		if n := t.counts[text]; n > 0 {
			text += ": " + strconv.Itoa(n)
		}
		notes = append(notes, t.filename+": "+text)
	}
	if len(t.leftOut) > 0 {
		notes = append(notes, t.filename+": not carried over: "+strings.Join(slices.Sorted(maps.Keys(t.leftOut)), ", "))
	}
	return notes
}

func (t *trace) workload(given *queues.Tree) (*Workload, error) {
	if len(t.jobs) == 0 {
		return nil, t.errorf(0, "%s", strings.Join(append([]string{"there is no job to run"}, t.remarks...), "; "))
	}
	if len(t.agents) == 0 {
		return nil, t.errorf(0, "the file does not describe the cluster; give the nodes with --agents")
	}
	if first := t.firstArrival(); first > year {
		t.remark("its times look like dates, and are counted from the first arrival")
		t.startAtZero()
	}
	tree, err := t.implyQueues(given)
	if err != nil {
		return nil, err
	}
	return &Workload{Agents: t.agents, Queues: tree, Jobs: t.jobs, Notes: t.notes()}, nil
}

func (t *trace) firstArrival() time.Duration {
	first := Horizon
	for i := range t.jobs {
		first = min(first, t.jobs[i].At)
	}
	return first
}

func (t *trace) startAtZero() {
	first := t.firstArrival()
	for i := range t.jobs {
		t.jobs[i].At -= first
	}
}

// addJob adds a batch job, and returns the name that it got. The spec needs only
// a name, which may be any text, and what placement depends on.
func (t *trace) addJob(job Job) (string, error) {
	if t.tasks += *job.Spec.Instances; t.tasks > maxTasks || len(t.jobs) == maxJobs {
		return "", errTooMuch
	}
	job.Spec.Name, job.Spec.Kind, job.Spec.Command = t.jobName(job.Spec.Name), jobs.Batch, "true"
	var err error
	if job.Spec, err = job.Spec.Normalize(); err != nil {
		return "", err
	}
	t.jobs = append(t.jobs, job)
	return job.Spec.Name, nil
}

var (
	errTooMuch = fmt.Errorf("the file has more than %d jobs or %d tasks; simulate a part of it", maxJobs, maxTasks)
	notInName  = regexp.MustCompile(`[^a-z0-9_.-]+`)
)

// jobName makes a valid name that no other job has.
func (t *trace) jobName(wanted string) string {
	const longest = 100
	base := notInName.ReplaceAllString(strings.ToLower(wanted), "-")
	if base = strings.Trim(base[:min(len(base), longest)], "-."); base == "" {
		base = "job"
	}
	name := base
	for t.uses[name] > 0 {
		t.uses[base]++
		name = base + "." + strconv.Itoa(t.uses[base])
	}
	t.uses[name] = 1
	return name
}

// addAgent leaves out the amounts that are 0 and the attributes that are empty.
func (t *trace) addAgent(hostname string, amounts map[string]float64, attributes map[string]string) error {
	const largest = 1e9
	switch {
	case hostname == "" || len(hostname) > 255:
		return errors.New("a node's name must have from 1 to 255 bytes")
	case t.hostnames[hostname]:
		return fmt.Errorf("the node %.60q is listed twice", hostname)
	case len(t.agents) == maxAgents:
		return fmt.Errorf("there are more than %d nodes", maxAgents)
	}
	t.hostnames[hostname] = true
	var resources []protos.Resource
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		if amounts[name] > largest {
			return fmt.Errorf("the node %.60q has more than %d of %s", hostname, int(largest), name)
		}
		resources = append(resources, protos.Resource{Name: name, Type: protos.Value_SCALAR, Scalar: &protos.Value_Scalar{Value: amounts[name]}})
	}
	agent := agentfile.Agent{Hostname: hostname, Resources: offers.FromProto(resources)}
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if text := attributes[name]; text != "" {
			agent.Attributes = append(agent.Attributes, protos.Attribute{Name: name, Type: protos.Value_TEXT, Text: &protos.Value_Text{Value: text}})
		}
	}
	t.agents = append(t.agents, agent)
	return nil
}

// decimal leaves out what strconv would also take: NaN, Inf, hexadecimal.
var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

func parseNumber(text string) (float64, bool) {
	if n, err := strconv.Atoi(text); err == nil {
		return float64(n), true
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && decimal.MatchString(text)
}

// timeOf converts so many of a unit, if that is from 0 to the horizon.
func timeOf(n float64, unit time.Duration) (time.Duration, error) {
	if n < 0 || n > float64(Horizon/unit) {
		return 0, fmt.Errorf("is %s, and must be from 0 to %d years", strconv.FormatFloat(n, 'g', 15, 64), Horizon/year)
	}
	whole, part := math.Modf(n)
	return time.Duration(whole)*unit + time.Duration(math.Round(part*float64(unit))), nil
}
