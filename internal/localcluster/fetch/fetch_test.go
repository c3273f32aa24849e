package fetch

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tender/tender/protos"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const content = "content"

// tarOf gives every regular file the same content.
func tarOf(entries ...tar.Header) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, entry := range entries {
		body := ""
		if entry.Typeflag == 0 {
			body = content
		}
		entry.Size, entry.Mode = int64(len(body)), 0o4755
		must(0, w.WriteHeader(&entry))
		must(w.Write([]byte(body)))
	}
	must(0, w.Close())
	return out.Bytes()
}

func zipOf(name string) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	must(must(w.Create(name)).Write([]byte(content)))
	must(0, w.Close())
	return out.Bytes()
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	must(w.Write(data))
	must(0, w.Close())
	return out.Bytes()
}

// newSandbox is alone in its parent directory.
func newSandbox(t *testing.T) *os.Root {
	path := filepath.Join(t.TempDir(), "sandbox")
	must(0, os.Mkdir(path, 0o755))
	root := must(os.OpenRoot(path))
	t.Cleanup(func() { root.Close() })
	return root
}

func wantNothingBeside(t *testing.T, sandbox *os.Root) {
	t.Helper()
	if found := must(os.ReadDir(filepath.Dir(sandbox.Name()))); len(found) != 1 {
		t.Errorf("written outside the sandbox: %v", found)
	}
}

func TestFetch(t *testing.T) {
	app := tarOf(tar.Header{Name: "./", Typeflag: tar.TypeDir}, tar.Header{Name: "./bin/app"},
		tar.Header{Name: "soft", Typeflag: tar.TypeSymlink, Linkname: "bin/app"}, tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "./bin/app"})
	source := t.TempDir()
	for name, data := range map[string][]byte{
		"plain": []byte(content), "a.tar": app, "a.tgz": gzipped(app), "a.zip": zipOf("dir/file"), "one.gz": gzipped([]byte(content)), "bad.tgz": app,
	} {
		must(0, os.WriteFile(filepath.Join(source, name), data, 0o644))
	}
	server := httptest.NewServer(http.FileServer(http.Dir(source)))
	defer server.Close()
	type uri = protos.CommandInfo_URI
	for _, c := range []struct {
		uri                 uri
		has, lacks, failure string
		executable          bool
	}{
		{uri: uri{Value: source + "/plain"}, has: "plain"},
		{uri: uri{Value: "file://" + source + "/plain", OutputFile: new("in/dir")}, has: "in/dir"},
		{uri: uri{Value: server.URL + "/plain", Executable: new(true)}, has: "plain", executable: true},
		{uri: uri{Value: server.URL + "/a.tgz"}, has: "soft", executable: true},
		{uri: uri{Value: source + "/a.tar"}, has: "hard", executable: true},
		{uri: uri{Value: source + "/a.zip"}, has: "dir/file"},
		{uri: uri{Value: source + "/one.gz"}, has: "one"},
		{uri: uri{Value: source + "/a.tar", Extract: new(false)}, lacks: "bin"},
		{uri: uri{Value: source + "/a.tar", Executable: new(true)}, lacks: "bin"},
		{uri: uri{Value: source + "/bad.tgz"}, failure: "unpack bad.tgz"},
		{uri: uri{Value: server.URL + "/none"}, failure: "404"},
		{uri: uri{Value: server.URL}, failure: "file name"},
		{uri: uri{Value: source}, failure: "not a regular file"},
		{uri: uri{Value: "plain"}, failure: "absolute"},
		{uri: uri{Value: "hdfs://host/file"}, failure: `not "hdfs"`},
		{uri: uri{Value: source + "/plain", OutputFile: new("../escaped")}, failure: "outside the sandbox"},
	} {
		sandbox := newSandbox(t)
		err := Into(sandbox, &c.uri)
		if (err != nil) != (c.failure != "") || err != nil && !strings.Contains(err.Error(), c.failure) {
			t.Errorf("%s: got the error %v, want %q", c.uri.Value, err, c.failure)
			continue
		}
		if _, err := sandbox.Stat(c.lacks); c.lacks != "" && err == nil {
			t.Errorf("%s was unpacked", c.uri.Value)
		}
		if c.has != "" {
			data, mode := must(sandbox.ReadFile(c.has)), must(sandbox.Stat(c.has)).Mode()
			if string(data) != content || (mode&0o100 != 0) != c.executable || mode&os.ModeSetuid != 0 {
				t.Errorf("%s: %s is %q with the mode %v", c.uri.Value, c.has, data, mode)
			}
		}
	}
}

func TestArchivesCannotWriteOutsideTheSandbox(t *testing.T) {
	link := func(kind byte, target string) tar.Header {
		return tar.Header{Name: "link", Typeflag: kind, Linkname: target}
	}
	for name, archive := range map[string]func(parent string) []byte{
		"dots.tar":     func(string) []byte { return tarOf(tar.Header{Name: "a/../../x"}) },
		"dots.zip":     func(string) []byte { return zipOf("../x") },
		"absolute.tar": func(parent string) []byte { return tarOf(tar.Header{Name: parent + "/x"}) },
		"up.tar":       func(string) []byte { return tarOf(link(tar.TypeSymlink, ".."), tar.Header{Name: "link/x"}) },
		"out.tar":      func(parent string) []byte { return tarOf(link(tar.TypeSymlink, parent), tar.Header{Name: "link/x"}) },
		"hard.tar":     func(string) []byte { return tarOf(link(tar.TypeLink, "../sandbox/hard.tar")) },
	} {
		sandbox := newSandbox(t)
		must(0, sandbox.WriteFile(name, archive(filepath.Dir(sandbox.Name())), 0o644))
		if err := (&writer{sandbox, maxBytes}).unpack(name); err == nil {
			t.Errorf("%s was unpacked", name)
		}
		wantNothingBeside(t, sandbox)
	}
}

func TestUnpackingStopsAtTheLimit(t *testing.T) {
	sandbox := newSandbox(t)
	must(0, sandbox.WriteFile("zeros.gz", gzipped(make([]byte, 1<<20)), 0o644))
	if err := (&writer{sandbox, 1 << 16}).unpack("zeros.gz"); !errors.Is(err, errTooLarge) || must(sandbox.Stat("zeros")).Size() > 1<<16 {
		t.Errorf("got %v", err)
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add("..", "link/x")
	f.Add("../x", "link")
	f.Fuzz(func(t *testing.T, target, name string) {
		// Whatever goes wrong, it can then reach no further than the sandbox's parent.
		if both := target + name; strings.Count(both, "..") > 1 || strings.HasPrefix(target, "/") || strings.HasPrefix(name, "/") {
			return
		}
		sandbox := newSandbox(t)
		w := &writer{sandbox, maxBytes}
		_ = w.link(sandbox.Symlink, target, "link")
		_ = w.file(name, 0o644, strings.NewReader(content))
		_ = w.directory(name, 0o755)
		wantNothingBeside(t, sandbox)
	})
}
