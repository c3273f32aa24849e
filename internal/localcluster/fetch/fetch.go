// Package fetch brings a task's URIs into its sandbox, by the rules of Mesos's fetcher.
// Whatever an archive holds, nothing is written outside the sandbox.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/tender/tender/protos"
)

const (
	// maxBytes bounds a download, and what one archive unpacks to.
	maxBytes     = 16 << 30
	stallTimeout = time.Minute
)

// Into fetches one URI into the sandbox, then makes it executable or unpacks it.
func Into(sandbox *os.Root, uri *protos.CommandInfo_URI) error {
	name, err := fileName(uri)
	if err != nil {
		return err
	}
	source, mode, err := open(strings.TrimSpace(uri.Value))
	if err != nil {
		return err
	}
	defer source.Close()
	if uri.GetExecutable() {
		mode = 0o755
	}
	if err := (&writer{sandbox, maxBytes}).file(name, mode, source); err != nil {
		return err
	}
	if uri.GetExecutable() || !uri.GetExtract() {
		return nil
	}
	if err := (&writer{sandbox, maxBytes}).unpack(name); err != nil {
		return fmt.Errorf("unpack %s: %w", name, err)
	}
	return nil
}

// fileName keeps a query string in the name, as Mesos does, so "a.tgz?v=1" is not unpacked.
func fileName(uri *protos.CommandInfo_URI) (string, error) {
	if strings.ContainsAny(uri.Value, "\\'\x00") {
		return "", errors.New("the URI has a backslash, a quote or a NUL in it")
	}
	if uri.OutputFile != nil {
		return *uri.OutputFile, nil
	}
	if _, rest, ok := strings.Cut(uri.Value, "://"); ok && (!strings.Contains(rest, "/") || strings.HasSuffix(rest, "/")) {
		return "", errors.New("the URI does not end in a file name")
	}
	return path.Base(uri.Value), nil
}

func open(uri string) (io.ReadCloser, fs.FileMode, error) {
	scheme, rest, ok := strings.Cut(uri, "://")
	switch {
	case !ok:
		return openFile(uri)
	case scheme == "file":
		return openFile(strings.TrimPrefix(rest, "localhost"))
	case scheme == "http" || scheme == "https":
		body, err := download(uri)
		return body, 0o644, err
	}
	return nil, 0, fmt.Errorf("the local cluster fetches paths, file, http and https, not %q", scheme)
}

func openFile(name string) (io.ReadCloser, fs.FileMode, error) {
	if !path.IsAbs(name) {
		return nil, 0, fmt.Errorf("%q is not an absolute path", name)
	}
	// Without O_NONBLOCK, opening a named pipe would wait for ever.
	f, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, 0, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", name)
	}
	if err != nil {
		return nil, 0, errors.Join(err, f.Close())
	}
	return f, info.Mode(), nil
}

func download(uri string) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, uri, nil)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	// Otherwise Go would undo the gzip of an archive that is served with Content-Encoding.
	request.Header.Set("Accept-Encoding", "identity")
	stall := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("no data came for %v", stallTimeout)) })
	reply, err := http.DefaultClient.Do(request) //nolint:bodyclose // watchedBody closes it.
	if err != nil {
		stall.Stop()
		return nil, err
	}
	body := &watchedBody{reply.Body, stall}
	if reply.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("%s answered %s", request.URL.Redacted(), reply.Status), body.Close())
	}
	return body, nil
}

// watchedBody puts off the stall timer for as long as data comes.
type watchedBody struct {
	body  io.ReadCloser
	stall *time.Timer
}

func (w *watchedBody) Read(p []byte) (int, error) {
	w.stall.Reset(stallTimeout)
	return w.body.Read(p)
}

func (w *watchedBody) Close() error {
	w.stall.Stop()
	return w.body.Close()
}
