// Command dist builds the archives of a release, and their checksums. The same
// source, version and Go give the same bytes.
package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// shipped is what an archive has of the checkout.
var shipped = []string{"LICENSE", "README.md", "CONTRIBUTING.md", "docs", "examples", "deploy"}

// completions has each shell's script under the name by which that shell finds it.
var completions = []struct{ shell, name string }{{"bash", "tender.bash"}, {"zsh", "_tender"}, {"fish", "tender.fish"}}

type release struct {
	root, version, commit string
	// time is that of the commit, and of every file in the archives.
	time time.Time
}

type file struct {
	name string
	mode int64
	data []byte
}

func main() {
	log.SetFlags(0)
	root := flag.String("root", "..", "the checkout")
	out := flag.String("out", "../dist", "the directory to write to")
	version := flag.String("version", "", "the version; by default what git describe says")
	targets := flag.String("targets", "", "OS/ARCH pairs, separated by spaces")
	flag.Parse()
	if err := describe(*root, *version).write(*out, strings.Fields(*targets)); err != nil {
		log.Fatal("dist: ", err)
	}
}

// describe asks git.
func describe(root, version string) release {
	git := func(args ...string) string {
		out, _ := exec.Command("git", append([]string{"-C", root}, args...)...).Output()
		return strings.TrimSpace(string(out))
	}
	seconds, _ := strconv.ParseInt(git("log", "-1", "--format=%ct"), 10, 64)
	return release{
		root: root, version: cmp.Or(version, git("describe", "--tags", "--always", "--dirty")),
		commit: git("rev-parse", "HEAD"), time: time.Unix(seconds, 0),
	}
}

func (r release) write(out string, targets []string) error {
	if !regexp.MustCompile(`^\w[\w.+-]*$`).MatchString(r.version) {
		return fmt.Errorf("%q is no version for a file's name: give one, as in make dist VERSION=v1.0.0", r.version)
	}
	scratch, err := os.MkdirTemp("", "tender-dist-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	common, err := r.commonFiles(scratch)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, target := range targets {
		binary, err := r.build(scratch, target)
		if err != nil {
			return err
		}
		program, err := os.ReadFile(binary)
		if err != nil {
			return err
		}
		licences, err := r.licences(target)
		if err != nil {
			return err
		}
		name := "tender-" + r.version + "-" + strings.ReplaceAll(target, "/", "-")
		archive, err := r.pack(name, slices.Concat([]file{{"tender", 0o755, program}}, common, licences))
		if err != nil {
			return err
		}
		path := filepath.Join(out, name+".tar.gz")
		if err := os.WriteFile(path, archive, 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), filepath.Base(path))
		fmt.Println(path)
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o644)
}

// build returns the path of the binary for a target.
func (r release) build(scratch, target string) (string, error) {
	path := filepath.Join(scratch, strings.ReplaceAll(target, "/", "-"))
	stamps := fmt.Sprintf("-s -X main.stampedVersion=%s -X main.stampedCommit=%s", r.version, r.commit)
	if err := r.goFor(target, "build", "-trimpath", "-buildvcs=false", "-ldflags", stamps, "-o", path, "./cmd/tender").Run(); err != nil {
		return "", fmt.Errorf("building for %s: %w", target, err)
	}
	return path, nil
}

func (r release) goFor(target string, args ...string) *exec.Cmd {
	system, arch, _ := strings.Cut(target, "/")
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = r.root, os.Stderr
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch)
	return cmd
}

// commonFiles gives all but the binary.
func (r release) commonFiles(scratch string) ([]file, error) {
	// Only what git tracks, so that no token or key that lies about is published.
	tracked, err := exec.Command("git", append([]string{"-C", r.root, "ls-files", "-z", "--"}, shipped...)...).Output()
	if err != nil {
		return nil, fmt.Errorf("a release is built from a git checkout: %w", err)
	}
	var files []file
	for path := range strings.SplitSeq(strings.TrimSuffix(string(tracked), "\x00"), "\x00") {
		data, err := os.ReadFile(filepath.Join(r.root, path))
		if err != nil {
			return nil, err
		}
		files = append(files, file{path, 0o644, data})
	}
	native, err := r.build(scratch, runtime.GOOS+"/"+runtime.GOARCH)
	if err != nil {
		return nil, err
	}
	for _, c := range completions {
		script, err := exec.Command(native, "completion", c.shell).Output()
		if err != nil {
			return nil, fmt.Errorf("the completion for %s: %w", c.shell, err)
		}
		files = append(files, file{"completions/" + c.name, 0o644, script})
	}
	return files, nil
}

func (r release) pack(dir string, files []file) ([]byte, error) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	w := tar.NewWriter(zipped)
	for _, f := range files {
		if err := w.WriteHeader(&tar.Header{Name: dir + "/" + f.name, Mode: f.mode, Size: int64(len(f.data)), ModTime: r.time}); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), zipped.Close())
	return archive.Bytes(), err
}
