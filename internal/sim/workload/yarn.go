package workload

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tender/tender/jobs"
)

// yarnSize is a container's or a node's.
type yarnSize struct{ vcores, memory, gpus float64 }

// These are the defaults of SLS's configuration.
var (
	defaultContainer = yarnSize{vcores: 1, memory: 1024}
	defaultNode      = yarnSize{vcores: 10, memory: 10240}
)

func readYarnSize(o *object, prefix string, standard yarnSize) yarnSize {
	return yarnSize{o.amount(prefix+"vcores", standard.vcores), o.amount(prefix+"memory-mb", standard.memory), o.amount(prefix+"yarn.io/gpu", 0)}
}

func (s yarnSize) amounts() map[string]float64 {
	return map[string]float64{"cpus": s.vcores, "mem": s.memory, "gpus": s.gpus}
}

// application is a YARN job. A job of Tender's has one size and one arrival, so an
// application becomes one for each stage.
type application struct {
	name, queue, user string
	at                time.Duration
	stages            []stage
	durations         map[stage][]time.Duration
}

// stage is what containers that are asked for together have in common.
type stage struct {
	size  yarnSize
	delay time.Duration
	// reduce waits for all others to end.
	reduce bool
}

func (a *application) add(s stage, duration time.Duration, count int) {
	if a.durations == nil {
		a.durations = map[stage][]time.Duration{}
	}
	if a.durations[s] == nil {
		a.stages = append(a.stages, s)
	}
	a.durations[s] = append(a.durations[s], slices.Repeat([]time.Duration{duration}, count)...)
}

func (t *trace) addApplication(a *application) error {
	t.remark("ApplicationMasters take no container, and containers do not prefer the hosts that they ran on")
	queue := t.queueName(a.queue)
	add := func(name string, s stage, after []string) (string, error) {
		durations := a.durations[s]
		return t.addJob(Job{
			Spec: jobs.Spec{Name: name, Instances: new(len(durations)), Resources: s.size.amounts(), Queue: queue, Owner: ownerName(a.user)},
			At:   a.at + s.delay, Durations: durations, After: after,
		})
	}
	var maps []string
	for _, s := range a.stages {
		if !s.reduce {
			name, err := add(a.name, s, nil)
			if err != nil {
				return err
			}
			maps = append(maps, name)
		}
	}
	const mostPairs = 10_000
	if pairs := len(maps) * (len(a.stages) - len(maps)); pairs > mostPairs {
		return fmt.Errorf("the job's sizes of map times its sizes of reduce are more than %d", mostPairs)
	}
	for _, s := range a.stages {
		if s.reduce {
			if _, err := add(a.name+".reduce", s, maps); err != nil {
				return err
			}
		}
	}
	return nil
}

// addHost adds the node that a container ran on, written as /rack/name, as SLS
// does when it has no node file.
func (t *trace) addHost(path string) error {
	slash := strings.LastIndexByte(path, '/')
	rack, name := strings.Trim(path[:slash+1], "/"), path[slash+1:]
	if t.agentsGiven || name == "" || t.hostnames[name] {
		return nil
	}
	t.remark("without --agents, the nodes are the hosts that it names, with 10 cpus and 10 GiB each")
	return t.addAgent(name, defaultNode.amounts(), map[string]string{"rack": rack})
}

func (t *trace) readSLS() error {
	return t.eachRecord(func(o *object) {
		if o.has("num.nodes") {
			t.readSLSCluster(o)
		}
		if !o.has("num.nodes") || o.has("job.tasks") {
			t.readSLSJob(o)
		}
		o.leaveOutRest()
	})
}

func (t *trace) readSLSCluster(o *object) {
	nodes, racks := o.count("num.nodes", maxAgents), o.count("num.racks", maxAgents)
	if t.agentsGiven {
		t.leaveOut("num.nodes")
		return
	}
	t.agents, t.hostnames, t.agentsGiven = nil, map[string]bool{}, true
	t.remark("without --agents, each of num.nodes has 10 cpus and 10 GiB")
	for i := range nodes {
		o.check(t.addAgent("node"+strconv.Itoa(i), defaultNode.amounts(), map[string]string{"rack": "rack" + strconv.Itoa(i%racks)}))
	}
}

func (t *trace) readSLSJob(o *object) {
	a := application{name: o.text("job.id"), queue: o.text("job.queue.name"), user: o.text("job.user"), at: o.millis("job.start.ms")}
	kind := o.text("am.type") + o.text("yarn.sls.am.type")
	dag := strings.EqualFold(kind, "dag")
	if !dag && kind != "" && !strings.EqualFold(kind, "mapreduce") {
		t.count("jobs whose am.type is not dag or mapreduce, run as mapreduce")
	}
	items, containers := o.list("job.tasks"), 0
	if len(items) == 0 {
		o.failf("job.tasks", "a job needs a list of tasks")
	}
	for _, item := range items {
		task := o.child(item)
		s := stage{size: readYarnSize(task, "container.", defaultContainer)}
		if dag {
			s.delay = task.millis("container.request.delay")
		} else {
			s.reduce = strings.EqualFold(task.text("container.type"), "reduce")
		}
		duration, count := slsDuration(task), task.count("count", jobs.MaxInstances)
		if containers += count; containers > maxTasks {
			task.check(errTooMuch)
		}
		task.check(t.addHost(task.text("container.host")))
		if task.failed() {
			return
		}
		a.add(s, duration, count)
		task.leaveOutRest()
	}
	copies := o.count("job.count", maxJobs)
	if copies*containers > maxTasks {
		o.check(errTooMuch)
	}
	for i := 0; i < copies && !o.failed(); i++ {
		o.check(t.addApplication(&a))
	}
}

func slsDuration(task *object) time.Duration {
	start, end := task.millis("container.start.ms"), task.millis("container.end.ms")
	for _, key := range []string{"container.duration.ms", "duration.ms"} {
		if task.has(key) {
			return task.millis(key)
		}
	}
	if !task.has("container.start.ms") || !task.has("container.end.ms") {
		task.failf("", "a task needs container.duration.ms, or container.start.ms and container.end.ms")
	} else if end < start {
		task.failf("container.end.ms", "is before container.start.ms")
	}
	return end - start
}

func (t *trace) readSLSNodes() error {
	return t.eachRecord(func(o *object) {
		attributes := map[string]string{"rack": o.text("rack")}
		if !o.has("nodes") {
			o.failf("nodes", "a rack needs a list of nodes")
		}
		for _, item := range o.list("nodes") {
			node := o.child(item)
			name := node.text("node")
			if name == "" {
				name = "unnamed-" + strconv.Itoa(len(t.agents))
				t.count("nodes without a name, called unnamed-N")
			}
			node.check(t.addAgent(name, readYarnSize(node, "", defaultNode).amounts(), attributes))
			if node.failed() {
				return
			}
			node.leaveOutRest()
		}
		o.leaveOutRest()
	})
}

func (t *trace) readRumen() error {
	t.leaveOut("priorities", "outcomes", "counters", "setup and cleanup tasks", "attempts before the last")
	err := t.eachRecord(func(o *object) {
		if !o.has("jobID") || !o.has("submitTime") {
			o.failf("", "a job of a Rumen trace needs jobID and submitTime")
		}
		if o.number("submitTime", 0) < 0 {
			t.count("jobs left out, as they have no submitTime")
			return
		}
		a := application{name: o.text("jobID"), queue: o.text("queue"), user: o.text("user"), at: o.millis("submitTime")}
		maps, reduces := stage{size: defaultContainer}, stage{size: defaultContainer, reduce: true}
		if v, found := o.take("jobProperties"); found {
			properties := o.child(v)
			maps.size, reduces.size = rumenSize(properties, "mapreduce.map."), rumenSize(properties, "mapreduce.reduce.")
		}
		t.readRumenTasks(o, "mapTasks", &a, maps)
		t.readRumenTasks(o, "reduceTasks", &a, reduces)
		if len(a.stages) == 0 {
			t.count("jobs left out, as none of their tasks ran")
		} else if !o.failed() {
			o.check(t.addApplication(&a))
		}
	})
	t.startAtZero()
	return err
}

// rumenSize reads a job's configuration, where -1 leaves a size to the cluster.
func rumenSize(properties *object, prefix string) yarnSize {
	size := defaultContainer
	if n := properties.number(prefix+"cpu.vcores", 0); n > 0 {
		size.vcores = n
	}
	if n := properties.number(prefix+"memory.mb", 0); n > 0 {
		size.memory = n
	}
	return size
}

func (t *trace) readRumenTasks(job *object, key string, a *application, s stage) {
	const unfinished = "tasks left out, as they have no finished attempt"
	for _, item := range job.list(key) {
		attempts := job.child(item).list("attempts")
		if len(attempts) == 0 {
			t.count(unfinished)
			continue
		}
		last := job.child(attempts[len(attempts)-1])
		if start := last.number("startTime", -1); start <= 0 || last.number("finishTime", -1) < start {
			t.count(unfinished)
			continue
		}
		a.add(s, last.millis("finishTime")-last.millis("startTime"), 1)
		last.check(t.addHost(last.text("hostName")))
	}
}
