package e2e

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestOneOffCommand(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := startClusterIn(t, dir).startServer()
	leavesNothing := func(pidFile string) {
		t.Helper()
		left, err := s.Jobs(t.Context())
		check(t, err)
		if pid := awaitPID(t, filepath.Join(dir, pidFile)); len(left) != 0 || alive(pid) {
			t.Errorf("left behind: jobs %+v; the process is alive: %t", left, alive(pid))
		}
	}

	args := []string{"two words", "", "$HOME", "`id`", "*", "a;b", `"`, "'", `\n`, "-f", "null", "1.10", "line\nbreak", "\x1b[31m", "é\u2028😀"}
	want := "<" + strings.Join(args, "><") + ">"
	if got := s.tender(append([]string{"run", "--", "printf", "<%s>"}, args...)...); got != want {
		t.Errorf("arguments:\n got %q\nwant %q", got, want)
	}

	// More than an agent hands out at once, and not text.
	want = strings.Repeat("\x00\xff\xfe binary\n", 150_000)
	check(t, os.WriteFile(filepath.Join(dir, "data"), []byte(want), 0o600))
	if got := s.tender("run", "--", "cat", filepath.Join(dir, "data")); got != want {
		t.Errorf("got %d bytes that differ from the %d written", len(got), len(want))
	}

	// The output comes while the command runs, and Ctrl-C stops it.
	run := start(t, s.cli("run", "--", "sh", "-c", `echo $$ > "$0/interrupted"; echo begun; exec sleep 1000`, dir))
	run.await("begun")
	if status := run.stop(syscall.SIGINT); status != 130 {
		t.Errorf("Ctrl-C gave exit status %d, want 130", status)
	}
	leavesNothing("interrupted")

	// As in "tender run -- … | head -1".
	reader, writer, err := os.Pipe()
	check(t, err)
	cmd := s.cli("run", "--", "sh", "-c", `echo $$ > "$0/piped"; while echo more; do sleep 1; done`, dir)
	cmd.Stdout = writer
	run = start(t, cmd)
	check(t, writer.Close())
	_, err = bufio.NewReader(reader).ReadString('\n')
	check(t, err)
	check(t, reader.Close())
	if status := run.wait(); status != 141 {
		t.Errorf("a closed pipe gave exit status %d, want 141", status)
	}
	leavesNothing("piped")
}
