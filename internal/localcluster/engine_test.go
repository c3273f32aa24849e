//go:build ci

package localcluster

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tender/tender/internal/testimage"
	"github.com/tender/tender/internal/testport"
	"github.com/tender/tender/protos"
)

var docker = testimage.Docker

func page(port uint32) string {
	reply, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/", port))
	if err != nil {
		return ""
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body) // A broken reply is not the one that is waited for.
	return string(text)
}

func containerOf(t *testing.T, s protos.TaskStatus) string {
	return docker(t, "ps", "--all", "--quiet", "--filter=label=tender.local-run="+s.ContainerStatus.ContainerID.Value)
}

func TestOnTheEngine(t *testing.T) {
	image, tender := testimage.New(t), buildTender(t)
	for _, kind := range []protos.ContainerInfo_Type{byDocker, byMesos} {
		t.Run(kind.String()+"/service", func(t *testing.T) { testService(t, kind, image) })
		t.Run(kind.String()+"/surroundings", func(t *testing.T) { testSurroundings(t, kind, image) })
		t.Run(kind.String()+"/endings", func(t *testing.T) { testEndings(t, kind, image) })
		t.Run(kind.String()+"/dev", func(t *testing.T) { testThroughDev(t, tender, strings.ToLower(kind.String()), image) })
	}
	t.Run("clean-up", func(t *testing.T) { testCleanUp(t, image) })
}

func testService(t *testing.T, kind protos.ContainerInfo_Type, image string) {
	port := uint32(testport.Block(t))
	ports := fmt.Sprintf("ports:[%d-%d]", port, port)
	c := connect(t, started(t, Config{Agents: agentsWith("cpus:1;mem:100;" + ports)}).URL(), jsonEncoding)
	c.launch("", inImage(kind, image, "trap", "hold:40", "spin:300", "serve:8080"), bridged(port), with(reserved(ports)[0]), func(i *protos.TaskInfo) {
		i.KillPolicy = &protos.KillPolicy{GracePeriod: &protos.DurationInfo{Nanoseconds: int64(time.Hour)}}
		i.HealthCheck = &protos.HealthCheck{
			HTTP: &protos.HealthCheck_HTTPCheckInfo{Port: 8080}, DelaySeconds: new(0.0), IntervalSeconds: new(0.1), GracePeriodSeconds: new(60.0),
		}
	})
	running := c.until(protos.TASK_RUNNING)
	if s := c.update(); !s.GetHealthy() || page(port) != "holding 40" {
		t.Fatalf("got %v and the page %q", s, page(port))
	}
	id := containerOf(t, running)
	limits, published := docker(t, "inspect", "--format={{.HostConfig.Memory}} {{.HostConfig.CpuShares}}", id), docker(t, "port", id, "8080")
	wantLimits := map[protos.ContainerInfo_Type]string{byDocker: fmt.Sprint(100<<20, 1024), byMesos: fmt.Sprint(132<<20, 1126)}[kind]
	if limits != wantLimits || published != fmt.Sprint("127.0.0.1:", port) {
		t.Errorf("the limits are %s, and the port is at %s", limits, published)
	}
	eventually(t, "the container's usage", func() bool {
		return slices.ContainsFunc(getJSON[[]executorStatistics](t, agentURL(c.last)+"/monitor/statistics"), func(e executorStatistics) bool {
			s := e.Statistics
			return s.RSS >= 40<<20 && s.RSS < 132<<20 && s.UserSeconds+s.SystemSeconds > 0.1
		})
	})
	call := killCall("t")
	c.call(call)
	eventually(t, "SIGTERM", func() bool { return c.file("stdout") == "terminated\n" })
	if kind == byDocker {
		c.call(call)
		eventually(t, "a second SIGTERM", func() bool { return c.file("stdout") == "terminated\nterminated\n" })
	}
	call.Kill.KillPolicy = &protos.KillPolicy{GracePeriod: &protos.DurationInfo{}}
	c.call(call)
	want := map[protos.ContainerInfo_Type]string{byDocker: "Container exited with status 137", byMesos: "Command terminated with signal Killed"}[kind]
	if s := c.until(protos.TASK_KILLED); s.GetMessage() != want || containerOf(t, running) != "" {
		t.Errorf("got %v, and the container %q", s, containerOf(t, running))
	}

	// The host's network, and a command as the check.
	c.launch("", inImage(kind, image, "write:/up", fmt.Sprint("serve:", port)), func(i *protos.TaskInfo) {
		i.HealthCheck = &protos.HealthCheck{
			Command: &protos.CommandInfo{Value: new("read:/up")}, DelaySeconds: new(0.0), IntervalSeconds: new(0.5), GracePeriodSeconds: new(60.0),
		}
	})
	c.until(protos.TASK_RUNNING)
	if s := c.update(); !s.GetHealthy() {
		t.Errorf("got %v", s)
	}
	eventually(t, "the page", func() bool { return page(port) == "holding 0" })
}

// spyOnDocker records the arguments of every docker command that an executor runs.
func spyOnDocker(t *testing.T) (path, record string) {
	dir := t.TempDir()
	record = filepath.Join(dir, "arguments")
	script := fmt.Sprintf("#!/bin/sh\necho \"$@\" >>'%s'\nexec '%s' \"$@\"\n", record, must(exec.LookPath("docker")))
	if err := os.WriteFile(filepath.Join(dir, "docker"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	return dir + ":" + os.Getenv("PATH"), record
}

// clusterProcess has the default agents.
func clusterProcess(t *testing.T, dataDir string, env ...string) (*exec.Cmd, *client) {
	cmd := exec.Command(must(os.Executable()), dataDir)
	cmd.Env = append(append(os.Environ(), "TEST_ROLE=cluster"), env...)
	must(cmd.StdinPipe())
	out := bufio.NewReader(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() }) // The test may have done both.
	return cmd, connect(t, strings.TrimSpace(must(out.ReadString('\n'))), protobufEncoding)
}

func testSurroundings(t *testing.T, kind protos.ContainerInfo_Type, image string) {
	path, record := spyOnDocker(t)
	_, c := clusterProcess(t, filepath.Join(t.TempDir(), `a,"b": c`), "PATH="+path, "INHERITED=yes")
	host := t.TempDir()
	if err := errors.Join(os.WriteFile(host+"/given", []byte("given\n"), 0o644), os.Chmod(host, 0o777)); err != nil {
		t.Fatal(err)
	}
	o := c.offer()
	task := taskInfo("t", o, "cpus:1;mem:100", "")
	for _, change := range []func(*protos.TaskInfo){
		inImage(kind, image, "id", "env:ONE", "env:TWO", "env:DOCKER_HOST", "env:INHERITED", "env:MESOS_SANDBOX", "read:/mnt/mesos/sandbox/given",
			"write:/mnt/mesos/sandbox/made", "write:/mnt/mesos/sandbox/data/f", "read:/db/f", "write:/rw/out", "read:/ro/given", "write:/ro/no"),
		with(volume("v", 100)), mounting("data", "/db", protos.Volume_RW), mounting(host, "/rw", protos.Volume_RW), mounting(host, "/ro", protos.Volume_RO),
	} {
		change(&task)
	}
	fetched := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "fetched") }))
	defer fetched.Close()
	task.Command.URIs = []protos.CommandInfo_URI{{Value: fetched.URL + "/given"}}
	task.Command.Environment = &protos.Environment{Variables: []protos.Environment_Variable{
		{Name: "ONE", Value: new(" hush é # ")}, {Name: "TWO", Value: new("hush\nhush\r")}, {Name: "DOCKER_HOST", Value: new("hush")},
	}}
	uid, dir := os.Getuid(), "/mnt/mesos/sandbox"
	if uid == 0 {
		uid, task.Command.User = 65534, new("nobody")
	}
	if kind == byDocker {
		dir, task.Container.Docker.Parameters = "/", []protos.Parameter{{Key: "user", Value: fmt.Sprint(uid)}}
	}
	c.call(operateCall(o, append(makeVolume, acceptCall(o, task).Accept.Operations...)...))
	s := c.until(protos.TASK_FAILED)
	want := fmt.Sprint(uid, " ", dir, "\n") + `" hush é # "` + "\n" + `"hush\nhush\r"` + "\n\"hush\"\n\"\"\n\"/mnt/mesos/sandbox\"\nfetched\nwritten\ngiven\n"
	if got := c.file("stdout"); got != want || !strings.Contains(c.file("stderr"), "read-only") {
		t.Errorf("after %v, stdout is %q, want %q; stderr is %q", s, got, want, c.file("stderr"))
	}
	if _, err := os.Stat(host + "/out"); err != nil || c.file("made") != "written\n" {
		t.Errorf("the container's files are missing: %v", err)
	}
	if arguments := string(must(os.ReadFile(record))); !strings.Contains(arguments, "create") || strings.Contains(arguments, "hush") {
		t.Errorf("docker was run with %s", arguments)
	}
}

func testEndings(t *testing.T, kind protos.ContainerInfo_Type, image string) {
	_, c := onOneAgent(t)
	c.launch("", inImage(kind, image))
	if c.until(protos.TASK_FINISHED); c.file("stdout") != "default\n" {
		t.Errorf("the image's own command said %q", c.file("stdout"))
	}
	shell := func(i *protos.TaskInfo) { i.Command = &protos.CommandInfo{Value: new("exit:3")} }
	missing := func(i *protos.TaskInfo) {
		if i.Command.Value = new("/no/such"); kind == byDocker {
			i.Container.Docker.Parameters = []protos.Parameter{{Key: "entrypoint", Value: "/no/such"}}
		}
	}
	for _, test := range []struct {
		change        func(*protos.TaskInfo)
		docker, mesos string
	}{
		{shell, "Container exited with status 3", "Command exited with status 3"},
		{missing, "Container exited with status 127", "Command exited with status 127"},
		{inImage(kind, image, "hold:1000"), "Container exited with status 137", "Memory limit exceeded"},
		{inImage(kind, "sha256:"+strings.Repeat("0", 64)), "No such image", "No such image"},
	} {
		c.launch("", inImage(kind, image), test.change)
		want := map[protos.ContainerInfo_Type]string{byDocker: test.docker, byMesos: test.mesos}[kind]
		if s := c.until(protos.TASK_FAILED); !strings.Contains(s.GetMessage(), want) {
			t.Errorf("got %q, want %q", s.GetMessage(), want)
		}
	}
}

func testCleanUp(t *testing.T, image string) {
	run := func(c *client) protos.TaskStatus {
		c.launch("", inImage(byDocker, image, "wait"))
		return c.until(protos.TASK_RUNNING)
	}
	signal := func(s protos.TaskStatus, sig syscall.Signal) {
		if pid := int(s.ContainerStatus.GetExecutorPID()); pid == 0 || syscall.Kill(pid, sig) != nil {
			t.Fatalf("cannot signal the executor %d", pid)
		}
	}
	neighbour, c := onOneAgent(t)
	spared := run(c)

	dataDir := t.TempDir()
	cluster, c := clusterProcess(t, dataDir)
	s := run(c)
	signal(s, syscall.SIGKILL)
	if c.until(protos.TASK_FAILED); containerOf(t, s) != "" {
		t.Error("the container outlived its executor")
	}
	s = run(c)
	if cluster.Process.Kill() != nil || cluster.Wait() == nil {
		t.Fatal("the cluster was not killed")
	}
	eventually(t, "the container to go with its cluster", func() bool { return containerOf(t, s) == "" })

	// With both killed at once, nothing is left to act before the next start.
	cluster, c = clusterProcess(t, dataDir)
	s = run(c)
	signal(s, syscall.SIGSTOP)
	if cluster.Process.Kill() != nil || cluster.Wait() == nil {
		t.Fatal("the cluster was not killed")
	}
	signal(s, syscall.SIGKILL)
	if containerOf(t, s) == "" {
		t.Fatal("there is nothing left to remove")
	}
	if started(t, Config{DataDir: dataDir}); containerOf(t, s) != "" || containerOf(t, spared) == "" {
		t.Error("the next start should remove its own containers, and no others")
	}
	if err := neighbour.Close(); err != nil || containerOf(t, spared) != "" {
		t.Errorf("the container outlived Close: %v", err)
	}
}
