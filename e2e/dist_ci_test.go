//go:build ci

package e2e

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func mustPrint(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func TestTheArchiveRunsWithoutGoOrTheCheckout(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	mustPrint(t, exec.Command("make", "-C", "..", "dist", "VERSION=v9.8.7", "TARGETS=linux/"+runtime.GOARCH, "DIST="+out))
	name := "tender-v9.8.7-linux-" + runtime.GOARCH
	mustPrint(t, program(out, "sha256sum", "--check", "--strict", "SHA256SUMS"))
	mustPrint(t, program(out, "tar", "xzf", name+".tar.gz"))
	dir := filepath.Join(out, name)
	for _, path := range []string{"LICENSE", "licenses/go/LICENSE", "README.md", "docs/tutorial.md", "examples/shop/shop.py", "deploy/tender.service", "completions/tender.bash", "completions/_tender", "completions/tender.fish"} {
		if readFile(t, filepath.Join(dir, path)) == "" {
			t.Errorf("the archive lacks %s", path)
		}
	}
	if found, _ := filepath.Glob(filepath.Join(dir, "licenses/github.com/hashicorp/raft@*/LICENSE")); len(found) != 1 {
		t.Error("the archive lacks the licence of Raft")
	}
	binary, err := elf.Open(filepath.Join(dir, "tender"))
	check(t, err)
	defer binary.Close()
	if binary.Section(".interp") != nil {
		t.Error("the binary is not static")
	}

	tools := t.TempDir()
	for _, tool := range []string{"sh", "date", "sleep"} {
		path, err := exec.LookPath(tool)
		check(t, err)
		check(t, os.Symlink(path, filepath.Join(tools, tool)))
	}
	tender := func(addr string, args ...string) *exec.Cmd {
		cmd := program(dir, "./tender", args...)
		cmd.Env = []string{"PATH=" + tools, "TENDER_ADDR=" + addr}
		return cmd
	}
	dev := connect(start(t, tender("", "dev", "--listen", "127.0.0.1:0", "-f", "examples/clock.yaml")), `API +(http://\S+)\n`)
	dev.await("clock: healthy, 2 of 2")
	for command, want := range map[string]string{
		"version": "Version:       v9.8.7\n", "version -o json": `"server_version": "v9.8.7"`, "status chime": ":00 +09:00\n", "logs clock": "clock.1 | it is ",
	} {
		if got := mustPrint(t, tender(dev.addr, strings.Fields(command)...)); !strings.Contains(got, want) {
			t.Errorf("tender %s prints no %q:\n%s", command, want, got)
		}
	}
	if page, err := download(dev.addr + "/jobs/chime"); err != nil || !strings.Contains(page, "Asia/Tokyo") {
		t.Errorf("the job's page: %v\n%s", err, page)
	}
}
