//go:build ci

package fetch

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tender/tender/protos"
)

// Go's library can write neither xz nor bzip2.
func TestUnpacksWhatTarPacks(t *testing.T) {
	source := t.TempDir()
	must(0, os.WriteFile(filepath.Join(source, "file"), []byte(content), 0o644))
	for _, name := range []string{"a.tar.xz", "a.tar.bz2"} {
		archive, sandbox := filepath.Join(source, name), newSandbox(t)
		if out, err := exec.Command("tar", "-caf", archive, "-C", source, "./file").CombinedOutput(); err != nil {
			t.Fatalf("tar: %v: %s", err, out)
		}
		if err := Into(sandbox, &protos.CommandInfo_URI{Value: archive}); err != nil || string(must(sandbox.ReadFile("file"))) != content {
			t.Errorf("%s: %v", name, err)
		}
	}
}
