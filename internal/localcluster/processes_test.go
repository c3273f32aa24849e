package localcluster

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tender/tender/protos"
)

// TestMain can also play a cluster to be killed, and a daemon that leaves its session.
func TestMain(m *testing.M) {
	switch os.Getenv("TEST_ROLE") {
	case "cluster":
		fmt.Println(must(Start(Config{DataDir: os.Args[1]})).URL())
		must(io.ReadAll(os.Stdin))
	case "daemon":
		must(syscall.Setsid())
		fmt.Println(os.Getpid())
		time.Sleep(10 * time.Minute)
	default:
		m.Run()
	}
}

// family starts a task with a child, an orphan and a daemon, and gives a test
// of whether they have all gone. The task ends when release is called.
func family(t *testing.T, c *client) (gone func() bool, release func()) {
	daemon := fmt.Sprintf("TEST_ROLE=daemon '%s' &", must(os.Executable()))
	if runtime.GOOS == "linux" {
		daemon = "(" + daemon + ");" // Only there is it found after its parent has ended.
	}
	flag := t.TempDir() + "/end"
	c.launch("echo $$; sleep 600 & echo $!; (trap '' TERM; sleep 600 & echo $!); " + daemon +
		fmt.Sprintf(" until [ -e '%s' ]; do sleep 0.05; done", flag))
	var pids []string
	eventually(t, "the processes to start", func() bool {
		pids = strings.Fields(c.file("stdout"))
		return len(pids) == 4
	})
	if runtime.GOOS != "linux" {
		daemon := must(strconv.Atoi(pids[3]))
		pids = pids[:3]
		t.Cleanup(func() { _ = syscall.Kill(daemon, syscall.SIGKILL) })
	}
	gone = func() bool {
		for _, pid := range pids {
			if !errors.Is(syscall.Kill(must(strconv.Atoi(pid)), 0), syscall.ESRCH) {
				return false
			}
		}
		return true
	}
	if gone() {
		t.Fatal("the processes ended by themselves")
	}
	return gone, func() { must(os.Create(flag)).Close() }
}

func TestNoProcessOutlivesItsTask(t *testing.T) {
	for name, end := range map[string]func(*Cluster, *client, func()){
		"finished": func(_ *Cluster, c *client, release func()) { release(); c.until(protos.TASK_FINISHED) },
		"killed":   func(_ *Cluster, c *client, _ func()) { c.call(killCall("t")); c.until(protos.TASK_KILLED) },
		"teardown": func(_ *Cluster, c *client, _ func()) { c.call(&protos.Call{Type: protos.Call_TEARDOWN}) },
		"closed":   func(cluster *Cluster, _ *client, _ func()) { cluster.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster, c := onOneAgent(t)
			gone, release := family(t, c)
			end(cluster, c, release)
			if name != "teardown" && runtime.GOOS == "linux" && !gone() {
				t.Error("processes were left when the end was reported")
			}
			eventually(t, "the processes to go", gone)
		})
	}
}

func TestNoProcessOutlivesAClusterThatGetsKill9(t *testing.T) {
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), must(os.Executable()), t.TempDir())
	cmd.Env = append(os.Environ(), "TEST_ROLE=cluster")
	must(cmd.StdinPipe())
	out := bufio.NewReader(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	gone, _ := family(t, connect(t, strings.TrimSpace(must(out.ReadString('\n'))), protobufEncoding))
	if err := cmd.Process.Kill(); err != nil || cmd.Wait() == nil {
		t.Fatalf("the cluster was not killed: %v", err)
	}
	eventually(t, "the processes to go", gone)
}

func TestATaskFailsWithItsExecutor(t *testing.T) {
	t.Parallel()
	_, c := onOneAgent(t)
	c.launch("sleep 600")
	running := c.until(protos.TASK_RUNNING)
	if pid := int(running.ContainerStatus.GetExecutorPID()); pid == 0 || syscall.Kill(pid, syscall.SIGKILL) != nil {
		t.Fatalf("cannot kill the executor %d", pid)
	}
	if s := c.until(protos.TASK_FAILED); s.GetReason() != protos.REASON_EXECUTOR_TERMINATED || s.GetSource() != protos.SOURCE_AGENT {
		t.Errorf("got %v", s)
	}
}

func TestEndingsAreWordedAsInMesos(t *testing.T) {
	t.Parallel()
	_, c := onOneAgent(t)
	for want, change := range map[string]func(*protos.TaskInfo){
		"Command exited with status 3":          func(i *protos.TaskInfo) { i.Command.Value = new("exit 3") },
		"Command terminated with signal Killed": func(i *protos.TaskInfo) { i.Command.Value = new("kill -9 $$") },
		"Command exited with status 1":          func(i *protos.TaskInfo) { i.Command.Shell = new(false) },
		"Command terminated with signal ":       func(i *protos.TaskInfo) { i.MaxCompletionTime = &protos.DurationInfo{Nanoseconds: 1e7} },
		"Command exited with status 7": func(i *protos.TaskInfo) {
			i.Command = &protos.CommandInfo{Shell: new(false), Value: new("sh"), Arguments: []string{"sh", "-c", "exit $0", "7"}}
		},
		"Failed to launch container: the command and its variables are too large": func(i *protos.TaskInfo) {
			i.Command.Environment = &protos.Environment{Variables: []protos.Environment_Variable{{Name: "A", Value: new(strings.Repeat("x", 66000))}}}
		},
		"Failed to launch container: fetch URI 1 of 1: open /no/such": func(i *protos.TaskInfo) {
			i.Command.URIs = []protos.CommandInfo_URI{{Value: "/no/such"}}
		},
	} {
		c.launch("sleep 600", change)
		if s := c.until(protos.TASK_FAILED); !strings.HasPrefix(s.GetMessage(), want) {
			t.Errorf("got %q, want %q", s.GetMessage(), want)
		}
	}
}

func TestATaskOfAnUnknownUserIsDropped(t *testing.T) {
	t.Parallel()
	_, c := onOneAgent(t)
	c.launch("true", func(i *protos.TaskInfo) { i.Command.User = new("no-such-user") })
	s := c.until(protos.TASK_DROPPED)
	if s.GetReason() != protos.REASON_EXECUTOR_TERMINATED || s.GetSource() != protos.SOURCE_AGENT || !strings.Contains(s.GetMessage(), "no-such-user") {
		t.Errorf("got %v", s)
	}
}

func TestAKillSendsSIGTERMAndASecondShortensTheGrace(t *testing.T) {
	t.Parallel()
	_, c := onOneAgent(t)
	c.launch("trap 'echo term' TERM; echo ready; while :; do sleep 0.05; done", func(i *protos.TaskInfo) {
		i.KillPolicy = &protos.KillPolicy{GracePeriod: &protos.DurationInfo{Nanoseconds: int64(time.Hour)}}
	})
	eventually(t, "the trap", func() bool { return c.file("stdout") == "ready\n" })
	call := killCall("t")
	c.call(call)
	eventually(t, "SIGTERM", func() bool { return c.file("stdout") == "ready\nterm\n" })
	call.Kill.KillPolicy = &protos.KillPolicy{GracePeriod: &protos.DurationInfo{}}
	c.call(call)
	if s := c.until(protos.TASK_KILLED); s.GetMessage() != "Command terminated with signal Killed" {
		t.Errorf("got %v", s)
	}
}

func TestATaskCanBeKilledWhileItFetches(t *testing.T) {
	t.Parallel()
	asked := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(asked)
		<-r.Context().Done()
	}))
	defer server.Close()
	_, c := onOneAgent(t)
	c.launch("true", func(i *protos.TaskInfo) { i.Command.URIs = []protos.CommandInfo_URI{{Value: server.URL + "/slow"}} })
	<-asked
	c.call(reconcileCall(nil))
	c.until(protos.TASK_STAGING)
	c.call(killCall("t"))
	if s := c.update(); s.State != protos.TASK_KILLED || s.GetReason() != protos.REASON_TASK_KILLED_DURING_LAUNCH {
		t.Errorf("got %v", s)
	}
}

func TestATaskGetsItsOwnVariablesAndNotTheClusters(t *testing.T) {
	t.Setenv("TENDER_TOKEN", "secret")
	t.Setenv("INHERITED", "yes")
	_, c := onOneAgent(t)
	c.launch(`test -e "$MESOS_SANDBOX/stdout" && echo "${TENDER_TOKEN-unset} $TENDER_JOB $INHERITED $MESOS_ALLOCATION_ROLE"`, func(i *protos.TaskInfo) {
		i.Command.Environment = &protos.Environment{Variables: []protos.Environment_Variable{{Name: "TENDER_JOB", Value: new("web")}}}
	})
	if c.until(protos.TASK_FINISHED); c.file("stdout") != "unset web yes a\n" {
		t.Errorf("got %q", c.file("stdout"))
	}
}

func TestOnlyRootChangesUserAndFetchesAsThatUser(t *testing.T) {
	t.Parallel()
	_, c := onOneAgent(t)
	asNobody := func(i *protos.TaskInfo) { i.Command.User = new("nobody") }
	c.launch("touch mine && id -un", asNobody)
	if os.Geteuid() != 0 {
		if s := c.until(protos.TASK_FAILED); !strings.Contains(s.GetMessage(), "runs as root") {
			t.Errorf("got %v", s)
		}
		return
	}
	if c.until(protos.TASK_FINISHED); c.file("stdout") != "nobody\n" {
		t.Errorf("ran as %q", c.file("stdout"))
	}
	private := must(os.CreateTemp(t.TempDir(), ""))
	defer private.Close()
	c.launch("true", asNobody, func(i *protos.TaskInfo) { i.Command.URIs = []protos.CommandInfo_URI{{Value: private.Name()}} })
	if s := c.until(protos.TASK_FAILED); !strings.Contains(s.GetMessage(), "permission denied") {
		t.Errorf("got %v", s)
	}
}

func (c *client) wantHealth(check protos.HealthCheck, story ...bool) {
	c.t.Helper()
	check.DelaySeconds, check.IntervalSeconds, check.ConsecutiveFailures = new(0.0), new(0.01), new(uint32(2))
	c.launch("sleep 600", func(i *protos.TaskInfo) { i.HealthCheck = &check })
	c.until(protos.TASK_RUNNING)
	for i, want := range story {
		if s := c.update(); s.State != protos.TASK_RUNNING || s.Healthy == nil || *s.Healthy != want {
			c.t.Fatalf("update %d is %v, want healthy=%v", i, s, want)
		}
	}
	if s := c.update(); s.State != protos.TASK_KILLED || s.Healthy == nil || *s.Healthy {
		c.t.Fatalf("got %v, want an unhealthy task killed", s)
	}
}

func TestHealthChecks(t *testing.T) {
	t.Parallel()
	_, c := onOneAgent(t)
	// Failures count only after the first pass, and passes only after a failure.
	answers := []int{500, 404, 500, 200, 204, 500, 200, 400, 503}
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(answers[asked.Add(1)-1]) }))
	defer server.Close()
	port := uint32(server.Listener.Addr().(*net.TCPAddr).Port)
	c.wantHealth(protos.HealthCheck{HTTP: &protos.HealthCheck_HTTPCheckInfo{Port: port}, GracePeriodSeconds: new(600.0)}, true, false, true, false, false)

	c.wantHealth(protos.HealthCheck{Command: &protos.CommandInfo{Value: new("mkdir once")}}, true, false, false)
	c.wantHealth(protos.HealthCheck{
		Command: &protos.CommandInfo{Value: new("sleep 600")}, TimeoutSeconds: new(0.05), GracePeriodSeconds: new(0.0),
	}, false, false)

	c.launch("sleep 600", func(i *protos.TaskInfo) {
		i.HealthCheck = &protos.HealthCheck{Type: new(protos.HealthCheck_TCP), TCP: &protos.HealthCheck_TCPCheckInfo{Port: port}, DelaySeconds: new(0.0)}
	})
	c.until(protos.TASK_RUNNING)
	passed := c.update()
	c.call(reconcileCall(nil))
	if reconciled := c.update(); !passed.GetHealthy() || !reconciled.GetHealthy() {
		t.Errorf("got %v and %v, want both healthy", passed, reconciled)
	}
}
