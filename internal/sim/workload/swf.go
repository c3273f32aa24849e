package workload

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tender/tender/jobs"
)

// swfFields names the fields of a line of the Standard Workload Format.
var swfFields = [...]string{
	"job number", "submit time", "wait time", "run time", "allocated processors", "average CPU time",
	"used memory", "requested processors", "requested time", "requested memory", "status", "user",
	"group", "executable", "queue", "partition", "preceding job", "think time",
}

// The fields that are read. In each, -1 means unknown.
const (
	swfNumber, swfSubmit, swfRunTime, swfAllocated, swfUsedMemory = 0, 1, 3, 4, 6
	swfRequested, swfRequestedMemory, swfStatus, swfPreceding     = 7, 9, 10, 16
)

type swfJob struct {
	line   int
	fields [len(swfFields)]float64
}

// partial reports whether the line is of one stretch between checkpoints.
func (j *swfJob) partial() bool { return j.fields[swfStatus] >= 2 && j.fields[swfStatus] <= 4 }

var swfHeader = regexp.MustCompile(`(?i)^;\s*(MaxNodes|MaxProcs)\s*:\s*(\d\S*)`)

func (t *trace) readSWF() error {
	var log []swfJob
	size, line := map[string]int{}, 0
	for text := range bytes.Lines(t.text) {
		line++
		text = bytes.TrimSpace(text)
		if header := swfHeader.FindSubmatch(text); header != nil && !t.agentsGiven {
			n, err := strconv.Atoi(string(header[2]))
			if err != nil || n > math.MaxInt32 {
				return t.errorf(line, "%s: expected a whole number such as 1024, found %.40q", header[1], header[2])
			}
			size[strings.ToLower(string(header[1]))] = n
		}
		if text, _, _ = bytes.Cut(text, []byte(";")); len(text) == 0 {
			continue
		}
		job, err := parseSWFLine(string(text), line)
		if err == nil && len(log) == maxJobs {
			err = errTooMuch
		}
		if err != nil {
			return t.errorf(line, "%v", err)
		}
		log = append(log, job)
	}
	if err := t.addSWFNodes(size["maxnodes"], size["maxprocs"]); err != nil {
		return t.errorf(0, "%v; describe the cluster with --agents", err)
	}
	t.remark("each processor of a job is a task of 1 cpu, and they do not wait to start together")
	t.leaveOut("wait times", "CPU times", "requested times", "statuses", "users", "groups", "executables", "queues", "partitions")
	for _, job := range t.joinPartial(log) {
		if err := t.addSWFJob(job.fields); err != nil {
			return t.errorf(job.line, "%v", err)
		}
	}
	return nil
}

func parseSWFLine(text string, line int) (swfJob, error) {
	job, n := swfJob{line: line}, 0
	for word := range strings.FieldsSeq(text) {
		if n < len(swfFields) {
			var ok bool
			if job.fields[n], ok = parseNumber(word); !ok {
				return job, fmt.Errorf("%s: expected a number, found %.40q; fields are separated by spaces, and a comment starts with ;", swfFields[n], word)
			}
		}
		n++
	}
	if n != len(swfFields) {
		return job, fmt.Errorf("expected %d fields separated by spaces, found %d; write -1 for what is unknown", len(swfFields), n)
	}
	return job, nil
}

// joinPartial leaves one line for a job that ran in parts: its summary if the log
// has one, and otherwise its first part with the run time of all.
func (t *trace) joinPartial(log []swfJob) []swfJob {
	summarized, firstPart := map[float64]bool{}, map[float64]int{}
	for i := range log {
		if !log[i].partial() {
			summarized[log[i].fields[swfNumber]] = true
		}
	}
	joined := log[:0]
	for _, job := range log {
		if job.partial() {
			t.count("partial executions, joined so that each job runs in one go")
			number := job.fields[swfNumber]
			if summarized[number] {
				continue
			}
			if first, found := firstPart[number]; found {
				joined[first].fields[swfRunTime] += max(job.fields[swfRunTime], 0)
				continue
			}
			firstPart[number] = len(joined)
		}
		joined = append(joined, job)
	}
	return joined
}

func (t *trace) addSWFNodes(nodes, processors int) error {
	nodes, processors = cmp.Or(nodes, processors), cmp.Or(processors, nodes)
	if processors < nodes {
		return errors.New("MaxProcs is less than MaxNodes")
	}
	for i := range nodes {
		cpus := processors / nodes
		if i < processors%nodes {
			cpus++
		}
		if err := t.addAgent("node"+strconv.Itoa(i), map[string]float64{"cpus": float64(cpus)}, nil); err != nil {
			return err
		}
	}
	return nil
}

func (t *trace) addSWFJob(f [len(swfFields)]float64) error {
	processors := cmp.Or(max(f[swfAllocated], 0), max(f[swfRequested], 0))
	switch {
	case f[swfSubmit] < 0 || f[swfRunTime] < 0 || processors == 0:
		t.count("jobs left out, as they have no submit time, run time or processors")
		return nil
	case processors != math.Trunc(processors) || processors > jobs.MaxInstances:
		return fmt.Errorf("the job has %v processors; that must be a whole number up to %d", processors, jobs.MaxInstances)
	case f[swfPreceding] > 0:
		t.count("jobs that follow another, and arrive at their submit time all the same")
	}
	at, err := timeOf(f[swfSubmit], time.Second)
	if err != nil {
		return fmt.Errorf("submit time: %w", err)
	}
	duration, err := timeOf(f[swfRunTime], time.Second)
	if err != nil {
		return fmt.Errorf("run time: %w", err)
	}
	kibibytes := cmp.Or(max(f[swfRequestedMemory], 0), max(f[swfUsedMemory], 0))
	if kibibytes > 0 && !t.agentsGiven {
		t.remark("memory is left out, as the log does not say what a node has; it counts with --agents")
		kibibytes = 0
	}
	_, err = t.addJob(Job{At: at, Durations: []time.Duration{duration}, Spec: jobs.Spec{
		Name:      "job-" + strconv.FormatFloat(f[swfNumber], 'f', -1, 64),
		Instances: new(int(processors)),
		Resources: map[string]float64{"cpus": 1, "mem": math.Ceil(kibibytes / 1024)},
	}})
	return err
}
