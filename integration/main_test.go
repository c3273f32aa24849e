//go:build ci

package integration

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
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
)

// patience is how long any one condition may take on a slow, busy machine.
const patience = 2 * time.Minute

var (
	buildFlags = []string{"-buildvcs=false"}
	binDir     string
)

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "tender-integration-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

var build = sync.OnceValue(func() error {
	args := slices.Concat([]string{"build", "-o", binDir}, buildFlags, []string{"../cmd/tender", "./testdata/app"})
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	return nil
})

func built(t *testing.T, name string) string {
	t.Helper()
	check(t, build())
	return filepath.Join(binDir, name)
}

// command leaves out the developer's own settings for Tender, and any proxy.
func command(dir, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(variable), "=")
		return strings.HasPrefix(name, "TENDER_") || strings.HasSuffix(name, "_PROXY")
	})
	cmd.Env = append(cmd.Env, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return cmd
}

type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// start runs a program until the test ends, and shows its output if the test fails.
func start(t *testing.T, dir, program string, args ...string) *process {
	t.Helper()
	log, err := os.CreateTemp(dir, "log")
	check(t, err)
	defer log.Close()
	p := &process{cmd: command(dir, program, args...), log: log.Name(), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	check(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // all are ended by a signal
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.stop(t, syscall.SIGTERM)
		output := readFile(t, p.log)
		if strings.Contains(output, "DATA RACE") {
			t.Error("the race detector fired")
		}
		if t.Failed() {
			t.Logf("%s:\n%s", p.cmd, output)
		}
	})
	return p
}

func (p *process) stop(t *testing.T, signal syscall.Signal) {
	t.Helper()
	_ = p.cmd.Process.Signal(signal) // it may have ended
	select {
	case <-p.exited:
	case <-time.After(patience):
		t.Errorf("%s does not end", p.cmd)
		check(t, p.cmd.Process.Kill())
		<-p.exited
	}
}

// Blocks of ports come from 28000-29999: above those of e2e, and below both
// Mesos's usual range and the ports that the system hands out, so that a server
// finds its port again after a restart. The first is random, for two runs at once.
const portsInBlock, portBlocks = 10, 200

var (
	firstBlock = rand.IntN(portBlocks)
	usedBlocks atomic.Int32
)

// freePorts returns the first of portsInBlock ports.
func freePorts(t *testing.T) int {
	t.Helper()
	for range portBlocks {
		first, free := 28000+(firstBlock+int(usedBlocks.Add(1)))%portBlocks*portsInBlock, true
		for port := first; port < first+portsInBlock && free; port++ {
			listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
			free = err == nil && listener.Close() == nil
		}
		if free {
			return first
		}
	}
	t.Fatal("no block of ports is free")
	return 0
}

func freeAddress(t *testing.T) string { return fmt.Sprint("127.0.0.1:", freePorts(t)) }

func manual(t *testing.T) string { return readFile(t, "../docs/discovery.md") }

// writeExample saves the manual's block that starts with "# name", with pairs of texts replaced.
func writeExample(t *testing.T, dir, name string, replace ...string) string {
	t.Helper()
	found := regexp.MustCompile("(?s)\n(# " + regexp.QuoteMeta(name) + "\\b.*?)```").FindStringSubmatch(manual(t))
	if found == nil {
		t.Fatalf("the manual has no example called %s", name)
	}
	for pair := range slices.Chunk(replace, 2) {
		if !strings.Contains(found[1], pair[0]) {
			t.Fatalf("the example %s has no %q", name, pair[0])
		}
	}
	text := strings.NewReplacer(replace...).Replace(found[1])
	writeFile(t, dir, name, text)
	return text
}

// web uses each connection once: net/http would quietly repeat a request that fails on a reused one.
var web = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 30 * time.Second}

func get(url string) (string, error) {
	response, err := web.Get(url)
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

func eventually(t *testing.T, condition func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		err := condition()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", patience, err)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func writeFile(t *testing.T, dir, name, text string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}
