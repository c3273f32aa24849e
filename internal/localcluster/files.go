package localcluster

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/user"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/tender/tender/internal/localcluster/sandbox"
)

// maxRead is Mesos's 16 pages.
const maxRead = 64 << 10

// sandboxFiles serves one agent's sandboxes, under /frameworks/F/executors/E/runs/R.
type sandboxFiles struct {
	sandboxes *sandbox.Directory
	agent     string
}

type fileEntry struct {
	Path  string `json:"path"`
	Mode  string `json:"mode"`
	Links uint64 `json:"nlink"`
	Size  int64  `json:"size"`
	MTime int64  `json:"mtime"`
	User  string `json:"uid"`
	Group string `json:"gid"`
}

var notFound = refuse(http.StatusNotFound, "No such file in a sandbox of this agent")

// open gives the sandbox that the request names, and the path inside it.
func (s sandboxFiles) open(r *http.Request) (*os.Root, string, *refusal) {
	asked := r.URL.Query().Get("path")
	if asked == "" {
		return nil, "", refuse(http.StatusBadRequest, "The query has no path")
	}
	parts := strings.FieldsFunc(asked, func(r rune) bool { return r == '/' })
	if len(parts) < 6 || parts[0] != "frameworks" || parts[2] != "executors" || parts[4] != "runs" {
		return nil, "", notFound
	}
	root, err := s.sandboxes.Enter(sandbox.Owner{Agent: s.agent, Framework: parts[1], Task: parts[3]}, parts[5])
	if err != nil {
		return nil, "", fileRefusal(err)
	}
	return root, cmp.Or(path.Join(parts[6:]...), "."), nil
}

func fileRefusal(err error) *refusal {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return notFound
	}
	return refuse(http.StatusBadRequest, "The path is inaccessible: %v", err)
}

// queryNumber gives -1 for a parameter that is absent.
func queryNumber(r *http.Request, name string) (int64, error) {
	if !r.URL.Query().Has(name) {
		return -1, nil
	}
	n, err := strconv.ParseInt(r.URL.Query().Get(name), 10, 64)
	if err != nil || n < -1 {
		return 0, fmt.Errorf("%s must be a whole number from -1 up", name)
	}
	return n, nil
}

func (s sandboxFiles) read(w http.ResponseWriter, r *http.Request) *refusal {
	offset, badOffset := queryNumber(r, "offset")
	length, badLength := queryNumber(r, "length")
	if err := errors.Join(badOffset, badLength); err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	root, name, refused := s.open(r)
	if refused != nil {
		return refused
	}
	defer root.Close()
	// Without O_NONBLOCK, opening a named pipe would wait for ever.
	f, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return fileRefusal(err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return refuse(http.StatusBadRequest, "Only a regular file can be read")
	}
	var data []byte
	if offset == -1 {
		offset = info.Size()
	} else if offset < info.Size() {
		if length == -1 {
			length = maxRead
		}
		data, err = io.ReadAll(io.NewSectionReader(f, offset, min(length, maxRead)))
	}
	return reply(w, jsonEncoding, fmt.Appendf(nil, `{"data":"%s","offset":%d}`, escapeBytes(data), offset), err)
}

// escapeBytes writes what Mesos does, through RapidJSON without validation: bytes
// above ASCII stay as they are, even if they are not UTF-8 or the read cuts a character in two.
func escapeBytes(data []byte) []byte {
	out := make([]byte, 0, len(data))
	for _, b := range data {
		switch {
		case b == '"' || b == '\\':
			out = append(out, '\\', b)
		case b >= '\b' && b <= '\r' && b != '\v':
			out = append(out, '\\', "btn fr"[b-'\b'])
		case b < ' ':
			out = fmt.Appendf(out, `\u%04X`, b)
		default:
			out = append(out, b)
		}
	}
	return out
}

func (s sandboxFiles) browse(w http.ResponseWriter, r *http.Request) *refusal {
	root, name, refused := s.open(r)
	if refused != nil {
		return refused
	}
	defer root.Close()
	directory, err := root.OpenFile(name, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return fileRefusal(err)
	}
	defer directory.Close()
	names, err := directory.Readdirnames(0)
	if err != nil {
		return fileRefusal(err)
	}
	slices.Sort(names)
	list := []fileEntry{}
	for _, child := range names {
		if info, err := root.Lstat(path.Join(name, child)); err == nil {
			list = append(list, describeFile(path.Join(r.URL.Query().Get("path"), child), info))
		}
	}
	data, err := json.Marshal(list)
	return reply(w, jsonEncoding, data, err)
}

var typeLetters = map[fs.FileMode]string{fs.ModeDir: "d", fs.ModeSymlink: "l", fs.ModeNamedPipe: "p", fs.ModeSocket: "s"}

func describeFile(name string, info fs.FileInfo) fileEntry {
	stat := info.Sys().(*syscall.Stat_t)
	entry := fileEntry{
		Path: name, Mode: cmp.Or(typeLetters[info.Mode().Type()], "-") + info.Mode().Perm().String()[1:],
		Links: uint64(stat.Nlink), //nolint:unconvert // It is narrower on other systems.
		Size:  info.Size(), MTime: info.ModTime().Unix(), User: fmt.Sprint(stat.Uid), Group: fmt.Sprint(stat.Gid),
	}
	if account, err := user.LookupId(entry.User); err == nil {
		entry.User = account.Username
	}
	if group, err := user.LookupGroupId(entry.Group); err == nil {
		entry.Group = group.Name
	}
	return entry
}
