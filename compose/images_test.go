//go:build ci

package compose

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// standInLabel marks the stand-in images, and so all that is built on them.
const standInLabel = "tender.stand-in"

const baseImage = "tender-stand-in:bookworm"

// output runs a program that must succeed, and returns its standard output.
func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	return output(t, exec.Command(program, args...))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// standIns makes images to build on without a registry: baseImage, a minimal Debian,
// and goImage, the same with the installed Go and this machine's certificate authorities.
// They are kept for the next run.
func standIns(t *testing.T) (goImage string) {
	goImage = "tender-stand-in:" + run(t, "go", "env", "GOVERSION")
	if exec.Command("docker", "image", "inspect", goImage, baseImage).Run() == nil {
		return goImage
	}
	// Unpacking is enough. Of what configuring the packages would add, only the users are needed.
	root := filepath.Join(t.TempDir(), "root")
	run(t, "debootstrap", "--foreign", "--variant=minbase", "bookworm", root)
	for _, file := range []string{"passwd", "group"} {
		run(t, "cp", filepath.Join(root, "usr/share/base-passwd", file+".master"), filepath.Join(root, "etc", file))
	}
	importImage(t, root, baseImage)

	must(t, os.MkdirAll(filepath.Join(root, "etc/ssl/certs"), 0o755))
	run(t, "cp", "/etc/ssl/certs/ca-certificates.crt", filepath.Join(root, "etc/ssl/certs"))
	run(t, "cp", "-RL", run(t, "go", "env", "GOROOT"), filepath.Join(root, "go"))
	importImage(t, root, goImage)
	return goImage
}

func importImage(t *testing.T, root, tag string) {
	archive := filepath.Join(t.TempDir(), "image.tar")
	args := []string{"-cf", archive, "-C", root}
	for _, unused := range []string{"dev/*", "var/cache/apt", "var/lib/apt", "usr/share/doc", "usr/share/locale", "usr/share/man", "go/test", "go/*_test.go", "go/*/testdata"} {
		args = append(args, "--exclude=./"+unused)
	}
	run(t, "tar", append(args, ".")...)
	run(t, "docker", "import", "-c", "LABEL "+standInLabel+"=true", "-c", "ENV PATH=/go/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", archive, tag)
}
