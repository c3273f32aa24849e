//go:build ci

package localcluster

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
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

func buildTender(t *testing.T) string {
	tender := filepath.Join(t.TempDir(), "tender")
	output(t, exec.Command("go", "build", "-o", tender, "../../cmd/tender"))
	return tender
}

// bindsPorts is the one scenario whose tasks listen on the machine's ports. All
// others touch only their own cluster, so clusters can share them out and run side by side.
const bindsPorts = "network_health_checks"

func TestAnswersAsMesosDid(t *testing.T) {
	tender := buildTender(t)
	var expected map[string]map[string]json.RawMessage
	if err := json.Unmarshal(must(os.ReadFile(recordings+"expected.json")), &expected); err != nil {
		t.Fatal(err)
	}
	check := func(master string, flags, scenarios []string) {
		answers := 0
		for _, scenario := range scenarios {
			answers += len(expected[scenario])
		}
		args := slices.Concat([]string{"-B", recordings + "conformance.py"}, flags, []string{master}, scenarios)
		got, err := exec.Command("python3", args...).CombinedOutput()
		if err != nil || !strings.Contains(string(got), fmt.Sprintf(" %d passed, 0 failed", answers)) {
			t.Errorf("%v %v: want %d answers to pass, got %v: %s", flags, scenarios, answers, err, got)
		}
	}
	encodings := [][]string{nil, {"--json"}}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(expected)), func(s string) bool { return s == bindsPorts })
	// They mostly wait, so unlike parallel subtests they need no core each.
	var runs sync.WaitGroup
	defer runs.Wait()
	for _, flags := range encodings {
		for half := range slices.Chunk(others, (len(others)+1)/2) {
			master := serveBinary(t, tender)
			runs.Go(func() { check(master, flags, half) })
		}
	}
	for _, flags := range encodings {
		check(serveBinary(t, tender), flags, []string{bindsPorts})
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
