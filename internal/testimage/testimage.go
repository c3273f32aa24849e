// Package testimage makes a Docker image for tests, without a registry.
package testimage

import (
	"archive/tar"
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

const program = "github.com/tender/tender/internal/testimage/testdata/inside"

// New returns the ID of an image whose /bin/sh and entrypoint is testdata/inside. The docker
// command never looks for an ID in a registry. The test fails if it leaves a container of the image.
func New(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "inside")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path, "-ldflags=-s", program)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	output(t, build)
	inside, err := os.ReadFile(path)
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	if err := errors.Join(err, w.AddFS(fstest.MapFS{
		"bin/sh":     {Data: inside, Mode: 0o755},
		"etc/passwd": {Data: []byte("nobody:x:65534:65534::/:\n"), Mode: 0o644},
	}), w.Close()); err != nil {
		t.Fatal(err)
	}
	load := exec.Command("docker", "import", "--change", `ENTRYPOINT ["/bin/sh"]`, "--change", `CMD ["say:default"]`, "-")
	load.Stdin = &archive
	image := output(t, load)
	t.Cleanup(func() { Docker(t, "rmi", image) })
	return image
}

// Docker runs a docker command that must succeed, and returns its output.
func Docker(t *testing.T, args ...string) string {
	t.Helper()
	return output(t, exec.Command("docker", args...))
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}
