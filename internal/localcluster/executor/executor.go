// Package executor runs one task under a process of its own, as Mesos's command
// executor does: it fetches, starts the command, checks its health and kills it.
// A task with an image runs on the Docker engine, through the docker command.
//
// That process is the running program started again under another name, which
// this package's init recognises. It reads orders from a pipe that only the
// cluster holds, so however the cluster dies, the executor sees the pipe close
// and kills everything that the task started.
package executor

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tender/tender/internal/localcluster/proctree"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

// processName does not contain the program's name, so that killing the cluster
// by name spares the executors, which then clean up.
const processName = "local-task-executor"

// DefaultGrace is the time from SIGTERM to SIGKILL for a task without a kill policy.
const DefaultGrace = 3 * time.Second

// Grace returns the policy's grace period, or otherwise if it has none.
func Grace(policy *protos.KillPolicy, otherwise time.Duration) time.Duration {
	if period := policy.GetGracePeriod(); period != nil {
		return time.Duration(period.Nanoseconds)
	}
	return otherwise
}

// Share is what an agent adds to a task's resources for its executor.
var Share = offers.QuantitiesOf(map[string]float64{"cpus": 0.1, "mem": 32})

// order is a launch on the pipe. The task goes as protobuf because gob drops
// pointers to zero, and "shell: false" is one.
type order struct {
	Task []byte
	Site Site
}

// news is what comes back: a report, unless it has a sample of a container's usage.
type news struct {
	Report Report
	Sample *Sample
}

// Report is a change in a task's state or health.
type Report struct {
	State   protos.TaskState
	Cause   Cause
	Message string
}

// Cause tells apart reports of the same state.
type Cause uint8

// The causes. Those from LaunchFailed on are what an agent, not an executor, reports in Mesos.
const (
	Plain Cause = iota
	CheckPassed
	CheckFailed
	KilledUnhealthy
	TimedOut
	LaunchFailed
	KilledDuringLaunch
	ExecutorDied
	OutOfMemory
)

// Ended says whether this is the task's last report.
func (r Report) Ended() bool {
	return r.State == protos.TASK_FINISHED || r.State == protos.TASK_FAILED || r.State == protos.TASK_KILLED || r.State == protos.TASK_DROPPED
}

// LaunchFailure reports that the task's command could not be tried.
func LaunchFailure(err error) Report {
	if errors.As(err, new(refusal)) {
		return Report{State: protos.TASK_FAILED, Message: refusedMessage}
	}
	return Report{protos.TASK_FAILED, LaunchFailed, "Failed to launch container: " + err.Error()}
}

// Executor is the cluster's handle on one task.
type Executor struct {
	killed chan struct{}

	mu     sync.Mutex
	grace  *time.Duration
	pid    int
	sample Sample
}

// New returns an executor that can be killed even before it is Run.
func New() *Executor {
	return &Executor{killed: make(chan struct{}, 1)}
}

// Kill asks for SIGTERM, and SIGKILL after the grace period. Calling it again can only
// shorten that period and, as in Mesos, signals a Docker containerizer's task again. It never blocks.
func (e *Executor) Kill(grace time.Duration) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.grace == nil || grace < *e.grace {
		e.grace = &grace
	}
	select {
	case e.killed <- struct{}{}:
	default:
	}
}

// PID is that of the process that leads the task's session, or 0 before there is one.
func (e *Executor) PID() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.pid
}

// Sample is the latest usage of the task's container. Its time is zero before the first.
func (e *Executor) Sample() Sample {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.sample
}

// Run passes on the task's reports, and returns the last once no process of the task is left.
func (e *Executor) Run(info *protos.TaskInfo, site Site, progress func(Report)) Report {
	task, err := info.Marshal()
	if err != nil {
		return LaunchFailure(err)
	}
	cmd, orders, reports, err := spawn()
	if err != nil {
		return LaunchFailure(fmt.Errorf("start the executor: %w", err))
	}
	e.mu.Lock()
	e.pid = cmd.Process.Pid
	e.mu.Unlock()
	done := make(chan struct{})
	defer close(done)
	go e.command(orders, order{task, site}, done)

	for decoder := gob.NewDecoder(reports); ; {
		var n news
		if decoder.Decode(&n) != nil {
			// Until it is waited for, the dead executor keeps its session's number from being reused.
			err := errors.Join(proctree.KillAll(cmd.Process.Pid), cmd.Wait())
			if Image(info) != "" {
				err = errors.Join(err, site.removeContainer())
			}
			return Report{protos.TASK_FAILED, ExecutorDied, fmt.Sprintf("Executor terminated: %v", err)}
		}
		switch {
		case n.Sample != nil:
			e.mu.Lock()
			e.sample = *n.Sample
			e.mu.Unlock()
		case n.Report.Ended():
			_ = cmd.Wait() // The report says more than the executor's own exit status.
			return n.Report
		default:
			progress(n.Report)
		}
	}
}

func spawn() (*exec.Cmd, io.Writer, io.Reader, error) {
	self, err := proctree.Self()
	if err != nil {
		return nil, nil, nil, err
	}
	cmd := &exec.Cmd{
		Path: self, Args: []string{processName},
		// The cluster's settings may hold a token, and would pass for those that describe a task.
		Env: slices.DeleteFunc(os.Environ(), func(v string) bool {
			return strings.HasPrefix(v, "TENDER_") || strings.HasPrefix(v, "MESOS_")
		}),
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	orders, err := cmd.StdinPipe()
	if err != nil {
		return nil, nil, nil, err
	}
	reports, err := cmd.StdoutPipe()
	if err != nil {
		return nil, nil, nil, errors.Join(err, orders.Close())
	}
	return cmd, orders, reports, cmd.Start()
}

// command sends the launch and then every kill. A failed write means that the
// executor has died, which Run learns by reading.
func (e *Executor) command(orders io.Writer, launch order, done <-chan struct{}) {
	encoder := gob.NewEncoder(orders)
	for err := encoder.Encode(launch); err == nil; {
		select {
		case <-done:
			return
		case <-e.killed:
			e.mu.Lock()
			grace := *e.grace
			e.mu.Unlock()
			err = encoder.Encode(grace)
		}
	}
}
