package e2e

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tender/tender/client"
)

// With CONSUME set to "MIB CPUS FILE", this program is a task that uses so much. It
// keeps adding the time, its CPU seconds and its peak memory to the file.
func init() {
	var mib int
	var cpus float64
	var path string
	if _, err := fmt.Sscanf(os.Getenv("CONSUME"), "%d %g %q", &mib, &cpus, &path); err != nil {
		return
	}
	// The race detector would multiply memory of Go's.
	held, err := syscall.Mmap(-1, 0, mib<<20, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	log, logErr := os.Create(path)
	if err != nil || logErr != nil {
		panic(fmt.Sprint(err, logErr))
	}
	for i := 0; i < len(held); i += os.Getpagesize() {
		held[i] = 1
	}
	var self syscall.Rusage
	spent := func() float64 {
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &self) // fails only for a wrong argument
		return time.Duration(self.Utime.Nano() + self.Stime.Nano()).Seconds()
	}
	const beat = 50 * time.Millisecond
	for range time.Tick(beat) {
		for until := spent() + cpus*beat.Seconds(); spent() < until; {
			runtime.Gosched()
		}
		fmt.Fprintln(log, time.Now().UnixNano(), spent(), self.Maxrss<<map[string]int{"linux": 10}[runtime.GOOS])
	}
}

// consume starts a service that uses so much, and returns the file that it reports in, once it does.
func (s *server) consume(name string, mib int, cpus float64, keys string) string {
	s.t.Helper()
	self, err := os.Executable()
	check(s.t, err)
	path := filepath.Join(s.cmd.Dir, name+".log")
	s.apply(`{name: %s, args: [%q], env: {CONSUME: %q}, %s, `+brisk+`}`, name, self, fmt.Sprintf("%d %g %q", mib, cpus, path), keys)
	s.awaitState(name, client.Healthy)
	eventually(s.t, func() error {
		if readFile(s.t, path) == "" {
			return fmt.Errorf("%s has not taken its memory", name)
		}
		return nil
	})
	return path
}

// ownAccount gives what a consumer last said of itself before a time.
func ownAccount(log string, before time.Time) (at time.Time, cpuSeconds, memBytes float64) {
	for line := range strings.Lines(log) {
		var nanos int64
		var cpu, mem float64
		if _, err := fmt.Sscanf(line, "%d %g %g\n", &nanos, &cpu, &mem); err == nil && nanos <= before.UnixNano() {
			at, cpuSeconds, memBytes = time.Unix(0, nanos), cpu, mem
		}
	}
	return at, cpuSeconds, memBytes
}

// A busy machine gives the task less CPU than it wants, so the truth is what the task says that it got.
func TestUsageIsMeasuredWithinATenth(t *testing.T) {
	t.Parallel()
	c := startCluster(t, "cpus:2;mem:4096")
	s := c.startServer("--usage-interval", "1s")
	log := s.consume("known", 1024, 0.5, "resources: {cpus: 1, mem: 2048}")
	const intervals = 5
	eventually(t, func() error {
		all, err := s.TaskUsages(t.Context(), client.TaskUsageQuery{Job: "known"})
		check(t, err)
		points := all[0].Recent[max(0, len(all[0].Recent)-intervals-1):]
		if len(points) <= intervals {
			return fmt.Errorf("%d samples", len(points))
		}
		if slices.ContainsFunc(points[1:], func(p client.UsagePoint) bool { return p.CPUs == nil || p.MemBytes == nil }) {
			return fmt.Errorf("a sample lacks a figure: %+v", points)
		}
		first, last, said := points[0], points[intervals], readFile(t, log)
		var cpus float64
		for i, p := range points[1:] {
			cpus += *p.CPUs * p.Time.Sub(points[i].Time).Seconds() / last.Time.Sub(first.Time).Seconds()
		}
		from, cpuBefore, _ := ownAccount(said, first.Time)
		to, cpuAfter, mem := ownAccount(said, last.Time)
		mem += c.executorBytes()
		used := (cpuAfter - cpuBefore) / to.Sub(from).Seconds()
		outcome := fmt.Errorf("measured %.3f cpus and %.0f MiB, and the task says %.3f and %.0f", cpus, *last.MemBytes/(1<<20), used, mem/(1<<20))
		if !(math.Abs(cpus/used-1) <= 0.1 && math.Abs(*last.MemBytes/mem-1) <= 0.1) {
			return outcome
		}
		t.Log(outcome)
		return nil
	})
}

func TestTheRightTaskLeavesAnOverloadedAgent(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	const agents = `agents: [{hostname: hot, resources: "cpus:4;mem:4096"}, {hostname: cool, resources: "cpus:4;mem:16384"}]`
	check(t, os.WriteFile(filepath.Join(dir, "agents.yaml"), []byte(agents), 0o600))
	// Mesos's agents would both report the load of this machine.
	s := startClusterIn(t, dir).startServer("--usage-interval", "300ms", "--shuffle", "on", "--shuffle-age", "1s", "--overload-mem", "25%", "--overload-load", "1000")
	s.awaitOutput("agents", `^cool +active `)
	s.tender("drain", "cool")
	// Together they pass 1 GiB, and without the last they do not, even with large executors.
	// The first uses the least of what it reserves, but may not move.
	s.consume("pinned", 1, 0, "resources: {mem: 2000}, shuffle: false")
	s.consume("tight", 100, 0, "resources: {mem: 128}")
	s.consume("roomy", 1000, 0, `resources: {mem: 1500}, health: {command: "true", interval: 1s}`)
	overloaded := func(want int) error {
		if u, err := s.Usage(t.Context()); err != nil || u.OverloadedAgents != want || u.Tasks != 3 {
			return fmt.Errorf("usage is %+v, %w", u, err)
		}
		return nil
	}
	eventually(t, func() error { return overloaded(1) })
	if out := s.tender("usage"); !strings.Contains(out, "hot is overloaded: its tasks use ") {
		t.Errorf("tender usage:\n%s", out)
	}

	s.tender("undrain", "cool")
	eventually(t, func() error {
		job, err := s.Job(t.Context(), "roomy")
		if check(t, err); job.Healthy < 1 {
			t.Fatalf("no instance is healthy: %+v", job)
		}
		return overloaded(0)
	})
	var steps []string
	eventually(t, func() error {
		steps = nil
		check(t, s.Events(t.Context(), client.EventQuery{Job: "roomy"}, func(e client.Event) error {
			if strings.HasPrefix(e.Type, "shuffle.") || strings.HasSuffix(e.Type, "healthy") || e.Type == "task.stopping" || e.State == "TASK_KILLED" && e.Type == "task.state" {
				steps = append(steps, e.Type)
			}
			return nil
		}))
		if !slices.Contains(steps, "shuffle.done") {
			return fmt.Errorf("the events are %s", steps)
		}
		return nil
	})
	if got := strings.Join(steps, " "); got != "task.healthy shuffle.started task.healthy task.stopping task.state shuffle.done" {
		t.Errorf("the events are %s", got)
	}
	all, err := s.Tasks(t.Context(), client.TaskQuery{})
	check(t, err)
	var where []string
	for _, task := range all {
		where = append(where, fmt.Sprint(task.Job, "@", task.Hostname, ":", task.Live))
	}
	if got := strings.Join(where, " "); got != "pinned@hot:true tight@hot:true roomy@hot:false roomy@cool:true" {
		t.Errorf("the tasks are %s", got)
	}
}
