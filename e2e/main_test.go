// Package e2e tests the tender binary as people use it.
package e2e

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

// patience is how long any one condition may take on a slow, busy machine.
const patience = 90 * time.Second

var (
	buildFlags = []string{"-buildvcs=false"}
	binDir     string
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more can run at once than there are cores. -parallel still overrides this.
	err := flag.Set("test.parallel", "6")
	if err != nil {
		panic(err)
	}
	if binDir, err = os.MkdirTemp("", "tender-e2e-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

// install puts the binary where go install would, away from its source.
var install = sync.OnceValue(func() error {
	// go test reuses a result until a file that the test opened changes, and does not see what go install opens.
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != ".." && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		return err
	}
	cmd := exec.Command("go", slices.Concat([]string{"install"}, buildFlags, []string{"../cmd/tender"})...)
	cmd.Env = append(os.Environ(), "GOBIN="+binDir)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go install: %w\n%s", err, out)
	}
	return nil
})

// raceOptions makes a race fatal, and spares each command the second that the detector sleeps at exit.
const raceOptions = "GORACE=halt_on_error=1 atexit_sleep_ms=0"

// command prepares the binary to run in dir, without the developer's own settings.
func command(t testing.TB, dir string, args ...string) *exec.Cmd {
	t.Helper()
	check(t, install())
	cmd := exec.Command(filepath.Join(binDir, "tender"), args...)
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(append(os.Environ(), raceOptions), func(v string) bool { return strings.HasPrefix(v, "TENDER_") })
	return cmd
}

// process is a tender that runs in the background.
type process struct {
	t      testing.TB
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// start runs cmd until the test ends, and shows its output if the test fails.
func start(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	log, err := os.CreateTemp(t.TempDir(), "log")
	check(t, err)
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	cmd.Stderr = log
	check(t, cmd.Start())
	p := &process{t: t, cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the status is in cmd.ProcessState
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.stop(syscall.SIGTERM)
		if strings.Contains(p.output(), "DATA RACE") {
			t.Error("the race detector fired")
		}
		if t.Failed() {
			t.Logf("tender %s:\n%s", strings.Join(cmd.Args[1:], " "), p.output())
		}
	})
	return p
}

func (p *process) output() string { return readFile(p.t, p.log) }

// await waits until the process prints a match of pattern, and returns the last group.
func (p *process) await(pattern string) string {
	p.t.Helper()
	re := regexp.MustCompile(pattern)
	var found []string
	eventually(p.t, func() error {
		ended := p.ended()
		if found = re.FindStringSubmatch(p.output()); found != nil {
			return nil
		}
		if ended {
			p.t.Fatalf("tender ended without printing %q", pattern)
		}
		return fmt.Errorf("tender has not printed %q", pattern)
	})
	return found[len(found)-1]
}

func (p *process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// stop sends a signal and returns the exit status.
func (p *process) stop(signal syscall.Signal) int {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		check(p.t, err)
	}
	return p.wait()
}

func (p *process) wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.t.Errorf("tender %s does not end", p.cmd.Args[1])
		_ = p.cmd.Process.Signal(syscall.SIGQUIT) // for its stacks
		<-p.exited
	}
	return p.cmd.ProcessState.ExitCode()
}

// server is a running "tender dev" or "tender server".
type server struct {
	*process
	*client.Client
	addr string
}

func connect(p *process, pattern string) *server {
	p.t.Helper()
	addr := p.await(pattern)
	c, err := client.New(addr)
	check(p.t, err)
	return &server{process: p, Client: c, addr: addr}
}

func startDev(t testing.TB, dir string, args ...string) *server {
	t.Helper()
	args = append([]string{"dev", "--listen", "127.0.0.1:0"}, args...)
	return connect(start(t, command(t, dir, args...)), `API +(http://\S+)\n`)
}

// cli prepares a client command for this server.
func (s *server) cli(args ...string) *exec.Cmd {
	cmd := command(s.t, s.cmd.Dir, args...)
	cmd.Env = append(cmd.Env, "TENDER_ADDR="+s.addr)
	return cmd
}

// tender runs a client command that must succeed, and returns its standard output.
func (s *server) tender(args ...string) string {
	s.t.Helper()
	var out bytes.Buffer
	cmd := s.cli(args...)
	cmd.Stdout = &out
	if status := start(s.t, cmd).wait(); status != 0 {
		s.t.Fatalf("tender %q: exit status %d", args, status)
	}
	return out.String()
}

func (s *server) apply(format string, args ...any) {
	s.t.Helper()
	specs, err := jobs.Read("", fmt.Appendf(nil, format, args...))
	check(s.t, err)
	_, err = s.Apply(s.t.Context(), specs...)
	check(s.t, err)
}

// awaitState waits until the job is in a state, and returns all its tasks.
func (s *server) awaitState(name, state string) []client.Task {
	s.t.Helper()
	eventually(s.t, func() error {
		job, err := s.Job(s.t.Context(), name)
		check(s.t, err)
		if job.State != state {
			why, _ := s.Why(s.t.Context(), name)
			return fmt.Errorf("%s is %s, not %s: %+v", name, job.State, state, why.Reasons)
		}
		return nil
	})
	all, err := s.Tasks(s.t.Context(), client.TaskQuery{Job: name})
	check(s.t, err)
	return all
}

func eventually(t testing.TB, condition func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", patience, err)
		}
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// readFile returns "" for a file that is not there yet.
func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		check(t, err)
	}
	return string(data)
}

// awaitPID waits until a task has written its process ID to path.
func awaitPID(t testing.TB, path string) (pid int) {
	t.Helper()
	eventually(t, func() error {
		_, err := fmt.Sscanf(readFile(t, path), "%d\n", &pid)
		return err
	})
	return pid
}

func alive(pid int) bool { return syscall.Kill(pid, 0) == nil }

// Blocks of ports come from 24000-27999, below both Mesos's usual range and the
// ports that the system hands out. The first is random, for two test runs at once.
const portsInBlock, portBlocks = 10, 400

var (
	firstBlock = rand.IntN(portBlocks)
	usedBlocks atomic.Int32
)

// writeAgents writes dir/agents.yaml with one agent that has scalars and a block of free ports.
func writeAgents(t testing.TB, dir, scalars string) {
	t.Helper()
	for range portBlocks {
		first := 24000 + (firstBlock+int(usedBlocks.Add(1)))%portBlocks*portsInBlock
		free := true
		for port := first; port < first+portsInBlock && free; port++ {
			listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
			free = err == nil && listener.Close() == nil
		}
		if free {
			text := fmt.Sprintf(`agents: [{hostname: a1, resources: "%s;ports:[%d-%d]"}]`, scalars, first, first+portsInBlock-1)
			check(t, os.WriteFile(filepath.Join(dir, "agents.yaml"), []byte(text), 0o600))
			return
		}
	}
	t.Fatal("no block of ports is free")
}
