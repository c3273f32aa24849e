package localcluster

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"path/filepath"
	"sync"
	"time"

	"github.com/tender/tender/internal/localcluster/executor"
	"github.com/tender/tender/internal/localcluster/proctree"
	"github.com/tender/tender/internal/localcluster/sandbox"
)

const (
	// loadInterval is the kernel's own, for load averages.
	loadInterval = 5 * time.Second
	// tableLife lets one listing of the processes serve a poll of all agents.
	tableLife = 100 * time.Millisecond
)

var (
	retention   = sandbox.Retention{Count: 1000, Age: 7 * 24 * time.Hour}
	loadWindows = [3]time.Duration{time.Minute, 5 * time.Minute, 15 * time.Minute}
)

// machine runs and measures the tasks' processes.
type machine struct {
	sandboxes *sandbox.Directory
	log       *slog.Logger
	running   sync.WaitGroup

	mu    sync.Mutex // Never taken under the master's lock, as it is held while processes are listed.
	runs  map[*run]*agent
	loads map[*agent][3]float64
	table *proctree.Table
}

// run is a task's processes.
type run struct {
	executor *executor.Executor

	// The machine's lock guards these.
	usage     proctree.Usage
	cpuAtTick float64
}

func openMachine(dataDir string, log *slog.Logger) (*machine, error) {
	if dataDir == "" {
		return nil, errors.New("a data directory is needed for the sandboxes")
	}
	sandboxes, err := sandbox.Open(filepath.Join(dataDir, "sandboxes"), retention, log)
	if err != nil {
		return nil, err
	}
	return &machine{sandboxes: sandboxes, log: log, runs: map[*run]*agent{}, loads: map[*agent][3]float64{}}, nil
}

// close waits for the tasks, which must have been killed.
func (h *machine) close() error {
	h.running.Wait()
	return h.sandboxes.Close()
}

// start returns at once; report is called from another goroutine.
func (h *machine) start(a *agent, container string, launch executor.Launch, report func(executor.Report)) *run {
	r := &run{executor: executor.New()}
	h.running.Go(func() {
		var err error
		if launch.Sandbox, err = h.sandboxes.Create(container); err != nil {
			report(executor.LaunchFailure(err))
			return
		}
		defer h.sandboxes.Release(container)
		launch.Env = append(launch.Env, "MESOS_SANDBOX="+launch.Sandbox, "MESOS_DIRECTORY="+launch.Sandbox, "PWD="+launch.Sandbox)
		last := r.executor.Run(launch, func(progress executor.Report) {
			h.mu.Lock()
			h.runs[r], h.table = a, nil // The last listing may be older than the task.
			h.mu.Unlock()
			report(progress)
		})
		h.mu.Lock()
		delete(h.runs, r)
		h.mu.Unlock()
		report(last)
	})
	return r
}

// measure gives the usage of those of the runs that have a command running.
func (h *machine) measure(runs []*run) (map[*run]proctree.Usage, time.Time, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.refreshTable(); err != nil {
		return nil, time.Time{}, err
	}
	usages := map[*run]proctree.Usage{}
	for _, r := range runs {
		if h.runs[r] != nil {
			usages[r] = r.measure(h.table)
		}
	}
	return usages, h.table.Time, nil
}

func (h *machine) refreshTable() (err error) {
	if h.table == nil || time.Since(h.table.Time) > tableLife {
		h.table, err = proctree.Read()
	}
	return err
}

// measure never lets CPU time fall: a child that is reaped while the processes
// are being listed is missing both from the list and from its parent's figures.
func (r *run) measure(table *proctree.Table) proctree.Usage {
	now := table.Usage(r.executor.PID())
	now.UserSeconds = max(now.UserSeconds, r.usage.UserSeconds)
	now.SystemSeconds = max(now.SystemSeconds, r.usage.SystemSeconds)
	r.usage = now
	return now
}

func (h *machine) tendUntil(ctx context.Context) {
	ticker := time.NewTicker(loadInterval)
	defer ticker.Stop()
	for last := time.Now(); ; {
		h.sandboxes.Collect(last)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := time.Now()
		if err := h.sampleLoad(now.Sub(last)); err != nil {
			h.log.Warn("cannot measure the agents' load", "error", err)
		}
		last = now
	}
}

// sampleLoad counts a task's runnable processes or, if that is more, the CPUs
// that it used: a busy process may have many threads.
func (h *machine) sampleLoad(elapsed time.Duration) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.runs) > 0 {
		if err := h.refreshTable(); err != nil {
			return err
		}
	}
	demand := map[*agent]float64{}
	for a := range h.loads {
		demand[a] = 0
	}
	for r, a := range h.runs {
		usage := r.measure(h.table)
		cpu := usage.UserSeconds + usage.SystemSeconds
		demand[a] += max(float64(usage.Runnable), (cpu-r.cpuAtTick)/elapsed.Seconds())
		r.cpuAtTick = cpu
	}
	for a, now := range demand {
		load := h.loads[a]
		for i, window := range loadWindows {
			load[i] = now + (load[i]-now)*math.Exp(-elapsed.Seconds()/window.Seconds())
		}
		h.loads[a] = load
	}
	return nil
}

func (h *machine) load(a *agent) [3]float64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.loads[a]
}
