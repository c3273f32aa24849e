//go:build (ci || mesos) && linux

package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/testimage"
)

// startDockerCluster is startClusterIn, with agents that run this image.
var startDockerCluster = func(t *testing.T, dir, _ string) cluster { return startClusterIn(t, dir) }

// dockerRig is a server whose jobs run the test image. Its arguments are the steps of internal/testimage's program.
type dockerRig struct {
	*server
	image string
}

// as returns the rig for a subtest.
func (r dockerRig) as(t *testing.T) dockerRig {
	s, p := *r.server, *r.process
	s.process, p.t = &p, t
	return dockerRig{&s, r.image}
}

// runBatch returns the one task of a batch job, once it has ended.
func (r dockerRig) runBatch(name, state, keys string, args ...any) client.Task {
	r.t.Helper()
	r.apply(`{name: %s, kind: batch, image: %q, %s}`, name, r.image, fmt.Sprintf(keys, args...))
	return r.awaitState(name, state)[0]
}

// startService returns the one task of a service, once it is healthy.
func (r dockerRig) startService(name, keys string, args ...any) client.Task {
	r.t.Helper()
	r.apply(`{name: %s, image: %q, %s, `+brisk+`}`, name, r.image, fmt.Sprintf(keys, args...))
	return r.awaitState(name, client.Healthy)[0]
}

func (r dockerRig) awaitLog(task client.Task, stream client.Stream, want string) {
	r.t.Helper()
	eventually(r.t, func() error {
		log, err := r.Logs(r.t.Context(), task.ID, stream, 0)
		if err == nil && !strings.Contains(string(log.Data), want) {
			err = fmt.Errorf("the %s of %s lacks %q: %s", stream, task.ID, want, log.Data)
		}
		return err
	})
}

func (r dockerRig) awaitEnd(id string) (task client.Task) {
	r.t.Helper()
	eventually(r.t, func() (err error) {
		if task, err = r.Task(r.t.Context(), id); err == nil && task.Live {
			err = fmt.Errorf("%s is %s", id, task.State)
		}
		return err
	})
	return task
}

func TestDockerTasks(t *testing.T) {
	t.Parallel()
	image, dir := testimage.New(t), t.TempDir()
	// A task that names a user must reach its sandbox.
	check(t, os.Chmod(filepath.Dir(dir), 0o755))
	writeAgents(t, dir, "cpus:4;mem:4096;disk:4096")
	rig := dockerRig{startDockerCluster(t, dir, image).startServer("--roles", "*,prod", "--usage-interval", "1s"), image}
	for name, test := range map[string]func(*testing.T, dockerRig){
		"commands": testDockerCommands, "surroundings": testDockerSurroundings, "endings": testDockerEndings, "pull": testDockerPull,
		"bridge": testDockerBridge, "networks": testDockerNetworks, "health": testDockerCommandCheck, "persistent": testDockerPersistent,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, rig.as(t))
		})
	}
}

func testDockerCommands(_ *testing.T, r dockerRig) {
	for name, test := range map[string]struct{ keys, want string }{
		"own":        {`retries: 0`, "default\n"},
		"image-args": {`image_args: ["say:a b", "say:--c"]`, "a b\n--c\n"},
		"args":       {`args: [/bin/sh, "say:$HOME 'a'"]`, "$HOME 'a'\n"},
		"command":    {`command: "say:a say:b"`, "a\nb\n"},
		"options":    {`command: "id", docker_options: [workdir=/etc]`, "0 /etc\n"},
	} {
		r.awaitLog(r.runBatch(name, client.Succeeded, "%s", test.keys), client.Stdout, test.want)
	}
}

func testDockerSurroundings(t *testing.T, r dockerRig) {
	host := t.TempDir()
	check(t, os.Chmod(host, 0o777))
	check(t, os.WriteFile(host+"/given", []byte("given\n"), 0o644))
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "fetched") }))
	defer files.Close()
	_, err := r.SetSecret(t.Context(), "", "word", []byte("hush\nhush"))
	check(t, err)
	task := r.runBatch("surroundings", client.Failed, `user: nobody, env: {ONE: " é \"$a\" # ", NONE: ""}, secrets: {WORD: word}, fetch: [{uri: %q}],
		volumes: [{host: %q, container: /rw}, {host: %[2]q, container: /ro, read_only: true}, {host: %[2]q, container: beside}, {host: ./conf, container: /conf}],
		image_args: [id, "env:ONE", "env:NONE", "env:WORD", "env:TENDER_JOB", "env:MESOS_SANDBOX", "read:/conf", "read:/mnt/mesos/sandbox/beside/given",
			"write:/mnt/mesos/sandbox/made", "write:/rw/out", "read:/ro/out", "write:/ro/no"]`, files.URL+"/conf", host)
	r.awaitLog(task, client.Stdout, strings.Join([]string{
		"65534 /", `" é \"$a\" # "`, `""`, `"hush\nhush"`, `"surroundings"`, `"/mnt/mesos/sandbox"`, "fetched", "given", "written\n",
	}, "\n"))
	r.awaitLog(task, client.Stderr, "/ro/no: read-only")
}

func testDockerEndings(t *testing.T, r dockerRig) {
	for name, test := range map[string]struct {
		keys   string
		status int
		stream client.Stream
		says   string
	}{
		"exits":      {`command: "say:leaving exit:3"`, 3, client.Stdout, "leaving\n"},
		"no-program": {`args: [/no/such]`, 127, client.Stderr, "/no/such"},
		"bad-option": {`docker_options: [no-such=1]`, 125, client.Stderr, "--no-such"},
		"no-network": {`network_name: no-such`, 125, client.Stderr, "no-such"},
		// The limit is the task's own memory, without the executor's 32 MiB.
		"greedy": {`command: "say:hungry hold:80", resources: {mem: 64}, docker_options: [memory-swap=64m]`, 137, client.Stdout, "hungry\n"},
	} {
		task := r.runBatch(name, client.Failed, "%s", test.keys)
		if task.ExitStatus == nil || *task.ExitStatus != test.status {
			t.Errorf("%s: %s: %s, want the exit status %d", name, task.State, task.Message, test.status)
			continue
		}
		r.awaitLog(task, test.stream, test.says)
	}
}

func testDockerPull(t *testing.T, r dockerRig) {
	registry := httptest.NewServer(http.NotFoundHandler())
	defer registry.Close()
	rigImage := r.image
	r.image = registry.Listener.Addr().String() + "/inside"
	wantNotFound := func(task client.Task) {
		if task.Reason != "REASON_CONTAINER_LAUNCH_FAILED" || !strings.Contains(task.Message, "404") {
			t.Errorf("%s: %s: %s", task.Job, task.Reason, task.Message)
		}
	}
	wantNotFound(r.runBatch("missing", client.Failed, `retries: 0`))
	// An image goes with its last name, so this one is an image of its own.
	source := testimage.Docker(t, "create", rigImage)
	testimage.Docker(t, "commit", source, r.image)
	testimage.Docker(t, "rm", source)
	defer func() {
		removeContainers(t, r.image)
		testimage.Docker(t, "rmi", r.image)
	}()
	r.runBatch("present", client.Succeeded, `force_pull: false`)
	wantNotFound(r.runBatch("forced", client.Failed, `force_pull: true`))
}

// removeContainers removes those of an image. An agent keeps the ones that have ended for hours.
func removeContainers(t *testing.T, image string) {
	eventually(t, func() error {
		ids := strings.Fields(testimage.Docker(t, "ps", "--all", "--quiet", "--filter=ancestor="+image))
		if len(ids) == 0 {
			return nil
		}
		// This fails for one that its agent is removing.
		return errors.Join(fmt.Errorf("%s are left", ids), exec.Command("docker", append([]string{"rm", "--force"}, ids...)...).Run())
	})
}

func testDockerBridge(t *testing.T, r dockerRig) {
	const grace = 8 * time.Second // longer than Tender waits for the answer to a KILL
	task := r.startService("bridge", `command: "trap hold:40 spin:300 serve:8080", resources: {cpus: 0.5, mem: 128},
		ports: [{name: http, container: 8080}], health: {http: /, interval: 1s}, kill_grace: %s`, grace)
	wantPage(t, task, "holding 40")
	id := testimage.Docker(t, "ps", "--quiet", "--filter=ancestor="+r.image, "--filter=expose=8080")
	if limits := testimage.Docker(t, "inspect", "--format={{.HostConfig.Memory}} {{.HostConfig.CpuShares}}", id); limits != fmt.Sprint(128<<20, 512) {
		t.Errorf("the limits are %s", limits)
	}
	eventually(t, func() error {
		used, err := r.TaskUsage(t.Context(), task.ID)
		check(t, err)
		if mem := used.MemBytes.Used; mem == nil || *mem < 40<<20 || *mem > 64<<20 || used.CPUSeconds == nil || *used.CPUSeconds < 0.2 {
			return fmt.Errorf("usage: %+v", used)
		}
		return nil
	})
	asked := time.Now()
	check(t, r.Kill(t.Context(), task.ID))
	if task = r.awaitEnd(task.ID); task.State != "TASK_KILLED" || task.Ended.Sub(asked) < grace || task.Message != "Container exited with status 137" {
		t.Errorf("%s after the kill: %+v", task.Ended.Sub(asked), task)
	}
	// Many programs take a second SIGTERM as the order to give up shutting down in peace.
	if log := r.tender("logs", task.ID); strings.Count(log, "terminated\n") != 1 {
		t.Errorf("want one SIGTERM in the log: %s", log)
	}
}

func wantPage(t *testing.T, task client.Task, want string) {
	t.Helper()
	if got, err := download(fmt.Sprint("http://127.0.0.1:", task.Ports[0].Host)); err != nil || got != want {
		t.Errorf("%s gave %q, %v", task.ID, got, err)
	}
}

func testDockerNetworks(t *testing.T, r dockerRig) {
	wantPage(t, r.startService("host", `command: "serve:127.0.0.1:$PORT_HTTP", ports: [{name: http}], health: {http: /, interval: 1s}`), "holding 0")

	network := "tender-test-" + strings.ToLower(rand.Text()[:8])
	testimage.Docker(t, "network", "create", network)
	defer testimage.Docker(t, "network", "rm", network)
	task := r.startService("named", `command: "serve:$PORT0", network_name: %s, ports: [{name: http}], health: {tcp: true, interval: 1s}`, network)
	wantPage(t, task, "holding 0")
	check(t, r.Delete(t.Context(), "named"))
	eventually(t, func() error {
		if left := testimage.Docker(t, "ps", "--quiet", "--filter=network="+network); left != "" {
			return fmt.Errorf("%s still runs", left)
		}
		return nil
	})
}

func testDockerCommandCheck(t *testing.T, r dockerRig) {
	host := t.TempDir()
	writeFile(t, host, "well", "")
	task := r.startService("checked", `command: wait, env: {ONE: seen-by-the-check}, volumes: [{host: %q, container: /state}],
		health: {command: "env:ONE read:/state/well", interval: 1s, timeout: 1m, failures: 2}`, host)
	r.awaitLog(task, client.Stderr, "seen-by-the-check")
	check(t, os.Remove(host+"/well"))
	if task = r.awaitEnd(task.ID); task.State != "TASK_KILLED" || !strings.Contains(task.Message, "health check") {
		t.Errorf("%+v", task)
	}
}

func testDockerPersistent(_ *testing.T, r dockerRig) {
	const keys = `role: prod, user: nobody, persistent: {path: data, size: 16}, volumes: [{host: data, container: /db}], command: %q`
	first := r.startService("db", keys, "write:/mnt/mesos/sandbox/data/f say:stored wait")
	r.awaitLog(first, client.Stdout, "stored\n")
	r.startService("db", keys, "read:/db/f wait")
	all := r.awaitState("db", client.Healthy)
	r.awaitLog(all[slices.IndexFunc(all, func(task client.Task) bool { return task.Live })], client.Stdout, "written\n")
}
