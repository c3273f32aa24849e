package web

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/server"
)

// window is how much of a file a page shows. It is what an agent gives at once.
const window = 64 << 10

// sandbox is a directory of a task, or a part of a file.
type sandbox struct {
	Tabs, Trail []choice
	// Again has no fragment, with which a browser would only scroll.
	Problem, Again string

	Directory bool
	Entries   []entry
	Pager     pager

	Text                             string
	Binary                           bool
	From, Until, Size                int64
	Earlier, Later, Newest, Download string
	// Tail is where the script reads on, if the file may grow.
	Tail string
}

type entry struct {
	server.File
	URL string
}

func isLog(name string) bool { return name == string(client.Stdout) || name == string(client.Stderr) }

func sandboxURL(id, route, key, name string) string {
	return taskURL(id) + route + "?" + url.Values{key: {name}}.Encode()
}

func (v *visit) fileName() string { return cmp.Or(v.r.Form.Get("file"), string(client.Stdout)) }

// sandbox puts a failure into its part of the page, as the rest is still worth showing.
func (v *visit) sandbox(f frame, task client.Task) (s sandbox) {
	link := func(key, name string) string { return sandboxURL(task.ID, "", key, name) + "#sandbox" }
	name := v.fileName()
	if s.Directory = v.r.Form.Get("dir") != ""; s.Directory {
		name = v.r.Form.Get("dir")
	}
	browsing := s.Directory || !isLog(name)
	s.Tabs = []choice{
		{"stdout", link("file", "stdout"), name == "stdout" && !browsing}, {"stderr", link("file", "stderr"), name == "stderr" && !browsing},
		{"Files", link("dir", "."), browsing},
	}
	if v.refreshing() {
		return s // the script keeps what it has, so agents are not asked again and again
	}
	var err error
	if s.Directory {
		var files []server.File
		files, err = v.framework.Files(v.r.Context(), v.caller, task.ID, name)
		files, s.Pager = paged(f, files, 2*pageRows)
		for _, file := range files {
			e := entry{File: file}
			if file.Directory {
				e.URL = link("dir", path.Join(name, file.Name))
			} else if file.Regular {
				e.URL = link("file", path.Join(name, file.Name))
			}
			s.Entries = append(s.Entries, e)
		}
	} else {
		err = v.readWindow(&s, f, task, name)
	}
	if err != nil {
		if s.Problem = err.Error(); !errors.Is(err, server.ErrForbidden) && !errors.Is(err, server.ErrInvalid) {
			s.Again = f.With()
		}
	} else if browsing {
		for at := name; at != "."; at = path.Dir(at) {
			s.Trail = append(s.Trail, choice{path.Base(at), link("dir", at), at == name})
		}
		s.Trail = append(s.Trail, choice{"sandbox", link("dir", "."), name == "."})
		slices.Reverse(s.Trail)
	}
	return s
}

// fileSize refuses all but regular files, since a named pipe would make the agent wait. A log that is not there yet is empty.
func (v *visit) fileSize(id, name string) (int64, error) {
	files, err := v.framework.Files(v.r.Context(), v.caller, id, path.Dir(name))
	if err != nil {
		return 0, err
	}
	switch i := slices.IndexFunc(files, func(f server.File) bool { return f.Name == path.Base(name) }); {
	case i < 0 && isLog(name):
		return 0, nil
	case i >= 0 && files[i].Regular:
		return files[i].Size, nil
	}
	return 0, refusal{http.StatusNotFound, fmt.Sprintf("the sandbox has no plain file %.200q", name)}
}

// readWindow starts at the URL's offset, or else shows the end of a log and the start of another file.
func (v *visit) readWindow(s *sandbox, f frame, task client.Task, name string) (err error) {
	if s.Size, err = v.fileSize(task.ID, name); err != nil {
		return err
	}
	last := max(0, s.Size-window)
	if s.From, err = strconv.ParseInt(v.param("offset"), 10, 64); err != nil && isLog(name) {
		s.From = last
	}
	s.From = min(max(s.From, 0), s.Size)
	chunk, err := v.framework.ReadFile(v.r.Context(), v.caller, task.ID, name, s.From, window)
	if err != nil {
		return err
	}
	s.Text, s.Until = readable(chunk)
	s.Binary = !isLog(name) && bytes.IndexByte(chunk.Data, 0) >= 0
	s.Download = sandboxURL(task.ID, "/download", "file", name)
	at := func(offset int64) string { return f.With("offset", strconv.FormatInt(offset, 10)) + "#sandbox" }
	if s.From > 0 {
		s.Earlier = at(max(0, s.From-window))
	}
	if s.From+int64(len(chunk.Data)) < s.Size {
		s.Later, s.Newest = at(s.Until), at(last)
	} else if task.Ended.IsZero() && isLog(name) {
		s.Tail = sandboxURL(task.ID, "/tail", "file", name)
	}
	return nil
}

// terminalCodes set colours, titles, links and character sets, and move the cursor.
var terminalCodes = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\)|[()][0-~])`)

// readable gives the text of a chunk up to its last whole character, and the offset after that.
func readable(chunk client.LogChunk) (text string, next int64) {
	data := chunk.Data
	for i := max(0, len(data)-utf8.UTFMax+1); i < len(data); i++ {
		if !utf8.FullRune(data[i:]) {
			data = data[:i]
		}
	}
	return strings.ToValidUTF8(string(terminalCodes.ReplaceAll(data, nil)), "\ufffd"), chunk.Offset + int64(len(data))
}

// inert keeps a browser from making anything of a task's bytes, should it be pointed at them.
func (v *visit) inert(contentType string) {
	v.w.Header().Set("Content-Type", contentType)
	v.w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'")
}

// tail gives the script the text that follows an offset of a log.
func (v *visit) tail() error {
	id := v.r.PathValue("id")
	// If the task has ended by now, what is read after that is the last.
	task, err := v.framework.Task(id)
	if err != nil {
		return err
	}
	offset, _ := strconv.ParseInt(v.param("offset"), 10, 64)
	chunk, err := v.framework.Logs(v.r.Context(), v.caller, id, client.Stream(v.fileName()), offset, window)
	if err != nil {
		return err
	}
	text, next := readable(chunk)
	v.inert("text/plain; charset=utf-8")
	v.w.Header().Set("Tender-Offset", strconv.FormatInt(next, 10))
	if offset+int64(len(chunk.Data)) < chunk.Size {
		v.w.Header().Set("Tender-Log", "more")
	} else if !task.Ended.IsZero() {
		v.w.Header().Set("Tender-Log", "ended")
	}
	_, _ = io.WriteString(v.w, text) // fails only if the visitor has left
	return nil
}

// download sends a file as large as it was at the start.
func (v *visit) download() error {
	id, name := v.r.PathValue("id"), v.fileName()
	size, err := v.fileSize(id, name)
	if err != nil {
		return err
	}
	read := func(offset int64) (client.LogChunk, error) {
		return v.framework.ReadFile(v.r.Context(), v.caller, id, name, offset, int(min(size-offset, window)))
	}
	chunk, err := read(0)
	if err != nil {
		return err
	}
	v.inert("application/octet-stream")
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(name)}))
	v.w.Header().Set("Content-Length", strconv.FormatInt(size, 10)) // by which the browser can tell that it broke off
	for sent := int64(0); err == nil && len(chunk.Data) > 0; chunk, err = read(sent) {
		_ = http.NewResponseController(v.w).SetWriteDeadline(time.Now().Add(time.Minute)) // fails only for a writer that has none
		n, failed := v.w.Write(chunk.Data)
		if sent += int64(n); failed != nil || sent >= size {
			break
		}
	}
	return nil //nolint:nilerr // it is too late for an error page
}
