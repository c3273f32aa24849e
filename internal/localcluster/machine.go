package localcluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os/user"
	"path/filepath"
	"sync"
	"time"

	"github.com/tender/tender/internal/localcluster/executor"
	"github.com/tender/tender/internal/localcluster/proctree"
	"github.com/tender/tender/internal/localcluster/sandbox"
	"github.com/tender/tender/internal/localcluster/volumes"
	"github.com/tender/tender/protos"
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
	volumes   *volumes.Directory
	engine    *engine
	publishIP string // Where the cluster listens, and so the containers' mapped ports.
	log       *slog.Logger
	running   sync.WaitGroup

	mu    sync.Mutex // Never taken under the master's lock, as it is held while processes are listed.
	runs  map[*run]*agent
	loads map[*agent][3]float64
	table *proctree.Table
}

// run is a task's processes.
type run struct {
	executor  *executor.Executor
	contained bool // It has an image, so the engine measures it.

	// The machine's lock guards these.
	usage     executor.Sample
	cpuAtTick float64
}

// openMachine also gives the agents' resources as they were last saved.
func openMachine(dataDir string, log *slog.Logger) (*machine, map[string][]protos.Resource, error) {
	if dataDir == "" {
		return nil, nil, errors.New("a data directory is needed for the sandboxes")
	}
	h := &machine{log: log, runs: map[*run]*agent{}, loads: map[*agent][3]float64{}}
	// The lock on the sandboxes stands for the whole data directory.
	var err error
	if h.sandboxes, err = sandbox.Open(filepath.Join(dataDir, "sandboxes"), retention, log); err != nil {
		return nil, nil, err
	}
	var saved map[string][]protos.Resource
	if h.engine, err = openEngine(dataDir, log); err == nil {
		h.volumes, saved, err = volumes.Open(filepath.Join(dataDir, "volumes"), log)
	}
	if err != nil {
		return nil, nil, errors.Join(err, h.sandboxes.Close())
	}
	return h, saved, nil
}

// close waits for the tasks, which must have been killed.
func (h *machine) close() error {
	h.running.Wait()
	h.engine.sweep()
	h.volumes.Close()
	return h.sandboxes.Close()
}

// start returns at once; report is called from another goroutine.
func (h *machine) start(a *agent, info *protos.TaskInfo, site executor.Site, report func(executor.Report)) *run {
	r := &run{executor: executor.New(), contained: executor.Image(info) != ""}
	site.Cluster, site.PublishIP = h.engine.label, h.publishIP
	for i := range info.Resources {
		if v := &info.Resources[i]; isVolume(v) {
			site.Volumes = append(site.Volumes, executor.Volume{
				Source: h.volumes.Path(a.id, volumeName(v)), Path: v.Disk.Volume.ContainerPath, ReadOnly: v.Disk.Volume.GetMode() == protos.Volume_RO,
			})
		}
	}
	h.running.Go(func() {
		// A Mesos agent gives up when it hands the sandbox over, before there is a container to fail.
		if _, err := user.Lookup(site.User); site.User != "" && err != nil {
			report(executor.Report{State: protos.TASK_DROPPED, Cause: executor.ExecutorDied, Message: fmt.Sprintf("Failed to chown directory to '%s': %v", site.User, err)})
			return
		}
		err := checkLaunchSize(info)
		if err == nil && r.contained {
			err = h.engine.use()
		}
		if err == nil {
			site.Sandbox, err = h.sandboxes.Create(site.Run)
		}
		if err != nil {
			report(executor.LaunchFailure(err))
			return
		}
		defer h.sandboxes.Release(site.Run)
		last := r.executor.Run(info, site, func(progress executor.Report) {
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

// checkLaunchSize fails a task where Mesos's own containerizer would. That hands its launcher the command,
// each variable twice and each secret three times as one argument, and Linux limits those to 128 KiB.
func checkLaunchSize(info *protos.TaskInfo) error {
	size := info.Command.Size()
	for _, v := range info.Command.GetEnvironment().GetVariables() {
		size += v.Size() + v.Secret.Size()
	}
	if size >= 128<<10 && info.Container.GetDocker() == nil {
		return errors.New("the command and its variables are too large for Mesos's containerizer")
	}
	return nil
}

// measure gives the usage of those of the runs that have a command running, and have been measured.
func (h *machine) measure(runs []*run) (map[*run]executor.Sample, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.refreshTable(); err != nil {
		return nil, err
	}
	usages := map[*run]executor.Sample{}
	for _, r := range runs {
		if h.runs[r] == nil {
			continue
		}
		if sample := r.measure(h.table); !sample.Time.IsZero() {
			usages[r] = sample
		}
	}
	return usages, nil
}

func (h *machine) refreshTable() (err error) {
	if h.table == nil || time.Since(h.table.Time) > tableLife {
		h.table, err = proctree.Read()
	}
	return err
}

// measure never lets CPU time fall: a child that is reaped while the processes
// are being listed is missing both from the list and from its parent's figures.
func (r *run) measure(table *proctree.Table) executor.Sample {
	now := r.executor.Sample()
	if !r.contained {
		now = executor.Sample{Usage: table.Usage(r.executor.PID()), Time: table.Time}
	}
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
