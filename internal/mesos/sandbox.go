package mesos

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"unicode/utf8"
)

// maxRead bounds one read of a file. An agent gives at most 16 memory pages anyway.
const maxRead = 1 << 20

// ErrNoFile means that the agent has not made the file yet, or has removed it.
var ErrNoFile = errors.New("no such file")

// SandboxFile names a file or directory by its path in a command task's sandbox.
type SandboxFile struct {
	Agent                     Agent
	FrameworkID, TaskID, Name string
}

// ReadFile returns the bytes of a file from offset on, and the file's size. It
// returns at most limit bytes, unless that is 0, and may return fewer than there are.
func (c *AgentClient) ReadFile(ctx context.Context, file SandboxFile, offset int64, limit int) (data []byte, size int64, err error) {
	// The offset -1 asks for the size, which no other reply holds.
	end, err := c.readAt(ctx, file, url.Values{"offset": {"-1"}})
	if err != nil || offset >= end.Offset {
		return nil, end.Offset, err
	}
	if limit == 0 || limit > maxRead {
		limit = maxRead
	}
	part, err := c.readAt(ctx, file, url.Values{"offset": {strconv.FormatInt(offset, 10)}, "length": {strconv.Itoa(limit)}})
	if err != nil {
		return nil, 0, err
	}
	data = part.Data[:min(len(part.Data), limit)]
	return data, max(end.Offset, offset+int64(len(data))), nil
}

type filePart struct {
	Offset int64    `json:"offset"`
	Data   rawBytes `json:"data"`
}

func (c *AgentClient) readAt(ctx context.Context, file SandboxFile, query url.Values) (filePart, error) {
	return askFiles[filePart](ctx, c, "read", file, query)
}

// FileInfo is an entry of a directory. For a symbolic link, Mesos describes what that leads to.
type FileInfo struct {
	Path     string  `json:"path"`
	Mode     string  `json:"mode"` // as ls -l writes it
	Size     int64   `json:"size"`
	Modified float64 `json:"mtime"` // Unix seconds
}

// Browse lists a directory, by name.
func (c *AgentClient) Browse(ctx context.Context, directory SandboxFile) ([]FileInfo, error) {
	return askFiles[[]FileInfo](ctx, c, "browse", directory, url.Values{})
}

func askFiles[T any](ctx context.Context, c *AgentClient, endpoint string, file SandboxFile, query url.Values) (T, error) {
	// This virtual path needs neither the agent's work directory nor the
	// container's ID, and lasts until the agent collects the sandbox.
	query.Set("path", "/frameworks/"+file.FrameworkID+"/executors/"+file.TaskID+"/runs/latest/"+file.Name)
	reply, err := getJSON[T](ctx, c, file.Agent, "/files/"+endpoint+"?"+query.Encode())
	if r, ok := errors.AsType[*refusal](err); ok && r.status == http.StatusNotFound {
		err = fmt.Errorf("%w: %w", ErrNoFile, err)
	}
	return reply, err
}

// rawBytes is a JSON string as Mesos writes a file's content: bytes from 0x80 up
// stand as they are, UTF-8 or not. encoding/json would replace those that are
// not, such as a character cut by the end of a read, and so shift every offset.
type rawBytes []byte

func (b *rawBytes) UnmarshalJSON(quoted []byte) error {
	if len(quoted) < 2 || quoted[0] != '"' {
		return errors.New("the file's data is not a string")
	}
	*b = make([]byte, 0, len(quoted))
	for rest := quoted[1 : len(quoted)-1]; len(rest) > 0; {
		// Escapes are all ASCII, so cutting at other bytes never splits one.
		n := 0
		for n < len(rest) && (rest[n] < utf8.RuneSelf) == (rest[0] < utf8.RuneSelf) {
			n++
		}
		run := rest[:n]
		if rest = rest[n:]; bytes.IndexByte(run, '\\') < 0 {
			*b = append(*b, run...)
			continue
		}
		var text string
		if err := json.Unmarshal([]byte(`"`+string(run)+`"`), &text); err != nil {
			return err
		}
		*b = append(*b, text...)
	}
	return nil
}
