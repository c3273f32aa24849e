//go:build ci

package localcluster

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	api "github.com/tender/tender/client"
	"github.com/tender/tender/internal/testport"
)

const imageJob = `
name: site
image: %q
args: [/bin/sh, "read:/given/greeting", "hold:40", "serve:8080"]
resources: {cpus: 0.5, mem: 128}
ports: [{name: http, container: 8080}]
volumes: [{host: %q, container: /given, read_only: true}]
health: {http: /, interval: 1s}
rollout: {min_healthy: 0s}
leave_delay: 0s
`

// testThroughDev uses the tender binary as a person would.
func testThroughDev(t *testing.T, tender, containerizer, image string) {
	dir := t.TempDir()
	port := uint32(testport.Block(t))
	write := func(name, text string) error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644) }
	if err := errors.Join(write("greeting", "hello from the host\n"), write("site.yaml", fmt.Sprintf(imageJob, image, dir)),
		write("agents.yaml", fmt.Sprintf("agents: [{resources: \"cpus:2;mem:1024;ports:[%d-%d]\"}]", port, port))); err != nil {
		t.Fatal(err)
	}
	log := must(os.Create(filepath.Join(dir, "log")))
	defer log.Close()
	logged := func() string { return string(must(os.ReadFile(log.Name()))) }
	dev := exec.Command(tender, "dev", "--listen", "127.0.0.1:0", "--agents", "agents.yaml", "--containerizer", containerizer, "--usage-interval", "1s", "-f", "site.yaml")
	dev.Dir, dev.Stderr = dir, log
	if err := dev.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := errors.Join(dev.Process.Signal(syscall.SIGINT), dev.Wait()); err != nil || t.Failed() {
			t.Errorf("tender dev ended with %v:\n%s", err, logged())
		}
		if left := docker(t, "ps", "--all", "--quiet", "--filter=ancestor="+image); left != "" {
			t.Errorf("the containers %s outlived tender dev", left)
		}
	}()
	var addr []string
	eventually(t, "the API's address", func() bool {
		addr = regexp.MustCompile(`API +(http://\S+)\n`).FindStringSubmatch(logged())
		return addr != nil
	})
	server := must(api.New(addr[1]))
	command := func(args ...string) string {
		cmd := exec.Command(tender, args...)
		cmd.Env = append(os.Environ(), "TENDER_ADDR="+addr[1])
		return output(t, cmd)
	}
	healthyOtherThan := func(old string) (id string) {
		eventually(t, "a healthy task", func() bool {
			return slices.ContainsFunc(must(server.Tasks(t.Context(), api.TaskQuery{Job: "site", Live: true})), func(task api.Task) bool {
				id = task.ID
				return task.State == "TASK_RUNNING" && id != old
			}) && must(server.Job(t.Context(), "site")).Healthy == 1
		})
		if got := page(port); got != "holding 40" {
			t.Errorf("the mapped port gave %q", got)
		}
		return id
	}

	first := healthyOtherThan("")
	if got := command("logs", first); !strings.Contains(got, "hello from the host") {
		t.Errorf("the log is %q", got)
	}
	eventually(t, "the container's usage", func() bool {
		used := must(server.JobUsage(t.Context(), "site")).MemBytes.Max
		return used != nil && *used >= 40<<20
	})
	command("kill", first)
	healthyOtherThan(first)
	if task := must(server.Task(t.Context(), first)); task.State != "TASK_KILLED" {
		t.Errorf("the killed task is %s: %s", task.State, task.Message)
	}
}
