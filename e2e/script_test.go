package e2e

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestStories runs each script in testdata against a cluster and a server of its own,
// with the script's agents.yaml if it has one. $SILENT is an address that hangs up.
func TestStories(t *testing.T) {
	t.Parallel()
	check(t, install())
	scripts, err := filepath.Glob("testdata/*.txtar")
	check(t, err)
	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".txtar"), func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Files:               []string{script},
				RequireExplicitExec: true,
				Setup:               func(env *testscript.Env) error { setUp(t, env); return nil },
				Cmds:                map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "until": until, "keep": keep},
			})
		})
	}
}

func setUp(t *testing.T, env *testscript.Env) {
	dir := t.TempDir()
	if agents := readFile(t, filepath.Join(env.WorkDir, "agents.yaml")); agents != "" {
		writeFile(t, dir, "agents.yaml", agents)
	}
	// Mesos's agents report the load of this machine, which no script is about.
	s := startClusterIn(t, dir).startServer("--usage-interval", "200ms", "--overload-load", "1000", "--roles", "*,prod")
	s.awaitReady()

	silent, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	env.Defer(func() { silent.Close() })
	go func() {
		for conn, err := silent.Accept(); err == nil; conn, err = silent.Accept() {
			conn.Close()
		}
	}()
	env.Vars = append(env.Vars, raceOptions, "TENDER_ADDR="+s.addr, "SILENT="+silent.Addr().String(),
		"PATH="+binDir+string(os.PathListSeparator)+os.Getenv("PATH"))
}

// exits STATUS PROGRAM ARG... runs a program that must exit with that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	err = ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != want {
		ts.Fatalf("got %v, want exit status %d", err, want)
	}
}

// until PATTERN PROGRAM ARG... runs a program again and again until its output matches.
// until PATTERN exits STATUS PROGRAM ARG... does so with one that fails, and its standard error.
func until(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		stream := "stdout"
		if args[1] == "exits" {
			stream = "stderr"
			exits(ts, false, args[2:])
		} else {
			ts.Check(ts.Exec(args[1], args[2:]...))
		}
		if pattern.MatchString(ts.ReadFile(stream)) {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("no match for %q after %s", args[0], patience)
		}
	}
}

// keep VARIABLE PATTERN sets a variable to the pattern's group in the last output.
func keep(ts *testscript.TestScript, _ bool, args []string) {
	found := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if found == nil {
		ts.Fatalf("no match for %q", args[1])
	}
	ts.Setenv(args[0], found[1])
}
