package fetch

import (
	"archive/tar"
	"archive/zip"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// entryCost is charged for every entry, so that countless empty files also reach the limit.
	entryCost     = 4096
	maxLinkTarget = 4096
)

var errTooLarge = fmt.Errorf("it is larger than the limit of %d GiB", maxBytes>>30)

// writer creates files in a sandbox until its allowance of bytes is spent.
type writer struct {
	sandbox *os.Root
	left    int64
}

// unpack leaves alone a file whose name is not that of an archive.
func (w *writer) unpack(name string) error {
	endsIn := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(s string) bool { return strings.HasSuffix(name, s) })
	}
	f, err := w.sandbox.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	switch {
	case endsIn(".zip"):
		return w.unzip(f)
	case endsIn(".tar"):
		return w.untar(f)
	case endsIn(".tbz2", ".tar.bz2"):
		return w.untar(bzip2.NewReader(f))
	case endsIn(".txz", ".tar.xz"):
		return w.untarXZ(f)
	case endsIn(".tgz", ".gz"):
		plain, err := gzip.NewReader(f)
		if err != nil {
			return err
		}
		if endsIn(".tgz", ".tar.gz") {
			return w.untar(plain)
		}
		return w.file(strings.TrimSuffix(path.Base(name), ".gz"), 0o644, plain)
	}
	return nil
}

// untarXZ uses the xz program, as Go's library cannot read that format.
func (w *writer) untarXZ(f *os.File) error {
	xz := exec.Command("xz", "--decompress", "--stdout")
	xz.Stdin = f
	plain, err := xz.StdoutPipe()
	if err != nil {
		return err
	}
	if err := xz.Start(); err != nil {
		return err
	}
	if err = w.untar(plain); err == nil {
		_, err = io.Copy(io.Discard, io.LimitReader(plain, w.left))
	}
	return errors.Join(err, plain.Close(), xz.Wait())
}

func (w *writer) untar(r io.Reader) error {
	archive := tar.NewReader(r)
	for {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		switch entry.Typeflag {
		case tar.TypeDir:
			err = w.directory(entry.Name, entry.FileInfo().Mode())
		case tar.TypeReg, tar.TypeGNUSparse:
			if err = w.file(entry.Name, entry.FileInfo().Mode(), archive); err == nil {
				err = w.sandbox.Chtimes(entry.Name, entry.ModTime, entry.ModTime)
			}
		case tar.TypeSymlink:
			err = w.link(w.sandbox.Symlink, entry.Linkname, entry.Name)
		case tar.TypeLink:
			err = w.link(w.sandbox.Link, entry.Linkname, entry.Name)
		}
		if err != nil {
			return err
		}
	}
}

func (w *writer) unzip(f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(f, info.Size())
	if err != nil {
		return err
	}
	for _, entry := range archive.File {
		if err := w.zipEntry(entry); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) zipEntry(entry *zip.File) error {
	if entry.Mode().IsDir() {
		return w.directory(entry.Name, entry.Mode())
	}
	content, err := entry.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	if entry.Mode()&fs.ModeSymlink == 0 {
		return w.file(entry.Name, entry.Mode(), content)
	}
	target, err := io.ReadAll(io.LimitReader(content, maxLinkTarget))
	if err != nil {
		return err
	}
	return w.link(w.sandbox.Symlink, string(target), entry.Name)
}

func (w *writer) admit(name string) error {
	if !filepath.IsLocal(name) {
		return fmt.Errorf("%q is outside the sandbox", name)
	}
	if w.left -= entryCost; w.left < 0 {
		return errTooLarge
	}
	return nil
}

func (w *writer) directory(name string, mode fs.FileMode) error {
	if err := w.admit(name); err != nil {
		return err
	}
	// The owner must be able to put the entries that follow into it.
	return w.sandbox.MkdirAll(path.Clean(name), mode.Perm()|0o700)
}

// makeRoom removes an earlier entry of that name, so that nothing is written through a link.
func (w *writer) makeRoom(name string) error {
	if err := w.admit(name); err != nil {
		return err
	}
	if err := w.sandbox.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	if err := w.sandbox.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (w *writer) link(create func(target, name string) error, target, name string) error {
	if err := w.makeRoom(name); err != nil {
		return err
	}
	return create(target, name)
}

func (w *writer) file(name string, mode fs.FileMode, content io.Reader) error {
	if err := w.makeRoom(name); err != nil {
		return err
	}
	f, err := w.sandbox.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode.Perm())
	if err != nil {
		return err
	}
	n, err := io.Copy(f, io.LimitReader(content, w.left+1))
	if w.left -= n; w.left < 0 {
		err = errTooLarge
	}
	return errors.Join(err, f.Close())
}
