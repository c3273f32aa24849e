// Package e2e tests the tender binary as people use it: on the local cluster, or with the
// tag mesos on Apache Mesos. The tests tagged ci add other programs, such as HAProxy.
package e2e

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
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

// install puts tender and the tests' web application where go install would, away from their source.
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
	cmd := exec.Command("go", slices.Concat([]string{"install"}, buildFlags, []string{"../cmd/tender", "./testdata/app"})...)
	cmd.Env = append(os.Environ(), "GOBIN="+binDir)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go install: %w\n%s", err, out)
	}
	return nil
})

// raceOptions makes a race fatal, and spares each command the second that the detector sleeps at exit.
const raceOptions = "GORACE=halt_on_error=1 atexit_sleep_ms=0"

func built(t testing.TB, name string) string {
	t.Helper()
	check(t, install())
	return filepath.Join(binDir, name)
}

// program prepares a program to run in dir, without any proxy or the developer's own settings.
func program(dir, name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(append(os.Environ(), raceOptions), func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
		return strings.HasPrefix(name, "TENDER_") || strings.HasPrefix(name, "MESOS_") || strings.HasSuffix(name, "_PROXY")
	})
	return cmd
}

// command prepares tender to run in dir.
func command(t testing.TB, dir string, args ...string) *exec.Cmd {
	t.Helper()
	return program(dir, built(t, "tender"), args...)
}

// process is a program that runs in the background.
type process struct {
	t      testing.TB
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// chatter matches the lines that Mesos logs at the level INFO.
var chatter = regexp.MustCompile(`(?m)^I\d+ \d\d:.*\n`)

// start runs cmd until the test ends, and shows its output if the test fails. With -artifacts all output is kept.
func start(t testing.TB, cmd *exec.Cmd) *process {
	t.Helper()
	log, err := os.CreateTemp(t.ArtifactDir(), filepath.Base(cmd.Path)+"-*.log")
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
			t.Logf("%s:\n%s", cmd, chatter.ReplaceAllString(p.output(), ""))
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
			p.t.Fatalf("%s ended without printing %q", p.cmd, pattern)
		}
		return fmt.Errorf("%s has not printed %q", p.cmd, pattern)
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
		p.t.Errorf("%s does not end", p.cmd)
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
	// replicated is set for a replica and for a set.
	replicated bool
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
	if startMesos != nil {
		t.Skip("tender dev has a cluster of its own")
	}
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

// insist makes a call that must succeed, and is safe to repeat. It is repeated only
// among replicas, as on a busy machine their lead can change at any time.
func (s *server) insist(call func() error) {
	s.t.Helper()
	eventually(s.t, func() error {
		err := call()
		if !s.replicated || !unanswered(err) {
			check(s.t, err)
		}
		return err
	})
}

// unanswered reports whether a call has failed for want of a leader that answers.
func unanswered(err error) bool {
	problem, ok := errors.AsType[*client.Problem](err)
	return err != nil && (!ok || problem.Status >= http.StatusServiceUnavailable)
}

func (s *server) apply(format string, args ...any) {
	s.t.Helper()
	specs, err := jobs.Read("", fmt.Appendf(nil, format, args...))
	check(s.t, err)
	s.insist(func() error { _, err := s.Apply(s.t.Context(), specs); return err })
}

// awaitState waits until the job is in a state, and returns all its tasks.
func (s *server) awaitState(name, state string) (all []client.Task) {
	s.t.Helper()
	eventually(s.t, func() error {
		var job client.Job
		s.insist(func() (err error) { job, err = s.Job(s.t.Context(), name); return err })
		if job.State != state {
			why, _ := s.Why(s.t.Context(), name)
			return fmt.Errorf("%s is %s, not %s: %+v", name, job.State, state, why.Reasons)
		}
		return nil
	})
	s.insist(func() (err error) { all, err = s.Tasks(s.t.Context(), client.TaskQuery{Job: name}); return err })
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

func writeFile(t testing.TB, dir, name, text string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

// singleUse uses each connection once: net/http would quietly repeat a request that fails on a reused one.
var singleUse = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 30 * time.Second}

func download(url string) (string, error) {
	response, err := singleUse.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", url, response.Status)
	}
	return string(body), err
}
