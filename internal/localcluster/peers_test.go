//go:build ci

package localcluster

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

const recordings = "../../../shared/mesos/"

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// serveBinary runs `tender local-cluster` until the test ends, and gives the URL that it logs.
func serveBinary(t *testing.T, tender string) string {
	cmd := exec.Command(tender, "local-cluster", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir(), "--agents", recordings+"agents.yaml")
	log := bufio.NewReader(must(cmd.StderrPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	first, _ := log.ReadString('\n')
	rest := make(chan []byte)
	go func() { rest <- must(io.ReadAll(log)) }()
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // Wait tells if it had already ended.
		logged := <-rest
		if err := cmd.Wait(); err != nil {
			t.Errorf("the cluster ended with %v:\n%s%s", err, first, logged)
		}
	})
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(first)
	if url == "" {
		t.Fatalf("the cluster logged no URL: %s", first)
	}
	return url
}

func TestAnswersAsMesosDid(t *testing.T) {
	tender := filepath.Join(t.TempDir(), "tender")
	output(t, exec.Command("go", "build", "-o", tender, "../../cmd/tender"))
	var expected map[string]map[string]json.RawMessage
	if err := json.Unmarshal(must(os.ReadFile(recordings+"expected.json")), &expected); err != nil {
		t.Fatal(err)
	}
	delete(expected, "volumes") // The local cluster has no RESERVE or CREATE.
	// The two run in turn, because their tasks listen on the same ports.
	for name, flags := range map[string][]string{"protobuf": nil, "json": {"--json"}} {
		t.Run(name, func(t *testing.T) {
			args := append(append([]string{"-B", recordings + "conformance.py"}, flags...), serveBinary(t, tender))
			answers := 0
			for scenario, labels := range expected {
				args = append(args, scenario)
				answers += len(labels)
			}
			if got := output(t, exec.Command("python3", args...)); !strings.Contains(got, fmt.Sprintf(" %d passed, 0 failed", answers)) {
				t.Errorf("want %d answers to pass, got %s", answers, got)
			}
		})
	}
}

func TestAFrameworkOnMesosGoRunsATask(t *testing.T) {
	framework := filepath.Join(t.TempDir(), "mesosgo")
	build := exec.Command("go", "build", "-o", framework, "testdata/mesosgo/main.go")
	build.Env = append(os.Environ(), "GO111MODULE=off", "GOPATH=/usr/share/gocode", "GOFLAGS=")
	output(t, build)
	cluster := started(t, Config{})
	for _, e := range []encoding{protobufEncoding, jsonEncoding} {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		proof := filepath.Join(t.TempDir(), "ran")
		got := output(t, exec.CommandContext(ctx, framework, cluster.URL(), string(e), "touch '"+proof+"'"))
		cancel()
		if _, err := os.Stat(proof); err != nil || got != "TASK_STARTING\nTASK_RUNNING\nTASK_FINISHED\n" {
			t.Errorf("%s: got %q, and %v", e, got, err)
		}
	}
}
