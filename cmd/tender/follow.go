package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/tender/tender/client"
)

// tail copies one stream of one task, and remembers how far it has come.
type tail struct {
	task   string
	stream client.Stream
	to     io.Writer
	offset int64
	// tidy leaves out what Mesos routinely logs there.
	tidy bool
	// done is set once all that an ended task wrote has been copied.
	done bool
	// ahead is the next part, if that has been fetched.
	ahead *client.LogChunk
}

// readersAtOnce bounds the requests for output that are under way.
const readersAtOnce = 8

// fetchAhead gets the next part of several tails at once. Errors are left for copy to meet again.
func fetchAhead(ctx context.Context, c *client.Client, tails []*tail) {
	var readers sync.WaitGroup
	for _, t := range tails {
		readers.Go(func() {
			if chunk, err := c.Logs(ctx, t.task, t.stream, t.offset); err == nil {
				t.ahead = &chunk
			}
		})
	}
	readers.Wait()
}

func (t *tail) next(ctx context.Context, c *client.Client) (client.LogChunk, error) {
	if chunk := t.ahead; chunk != nil {
		t.ahead = nil
		return *chunk, nil
	}
	return c.Logs(ctx, t.task, t.stream, t.offset)
}

// flush writes a last line that has no end, if one is held back.
func (t *tail) flush() error {
	if lines, ok := t.to.(*labelledLines); ok {
		return lines.flush()
	}
	return nil
}

// newTail starts each line with the task's instance, if there are several.
func newTail(task client.Task, stream client.Stream, to io.Writer, label string, instances int) *tail {
	if instances > 1 {
		to = &labelledLines{label: fmt.Sprintf("%s%d | ", label, task.Instance), to: to}
	}
	return &tail{task: task.ID, stream: stream, to: to}
}

// copy passes on what the task has written since the last call. task must have
// been fetched before the call, or its last words could be missed.
func (t *tail) copy(ctx context.Context, c *client.Client, task client.Task) error {
	ended := !task.Ended.IsZero()
	for !t.done {
		chunk, err := t.next(ctx, c)
		if isNotFound(err) && task.Started.IsZero() {
			t.done = ended // it has no sandbox yet, or never had
			return nil
		}
		if err != nil {
			return err
		}
		data := chunk.Data
		if t.tidy {
			data = tidyStderr(data)
		}
		if _, err := t.to.Write(data); err != nil {
			return err
		}
		t.offset += int64(len(chunk.Data))
		if len(chunk.Data) == 0 || t.offset >= chunk.Size {
			t.done = ended
			break
		}
	}
	return nil
}

// labelledLines puts a label before each line, so that several tasks can share
// a terminal. It holds back a line until it is whole.
type labelledLines struct {
	label   string
	to      io.Writer
	partial []byte
}

func (l *labelledLines) Write(p []byte) (int, error) {
	const longest = 64 << 10
	var out []byte
	for line := range bytes.Lines(p) {
		l.partial = append(l.partial, line...)
		if bytes.HasSuffix(line, []byte("\n")) || len(l.partial) >= longest {
			out = l.appendLine(out)
		}
	}
	_, err := l.to.Write(out)
	return len(p), err
}

func (l *labelledLines) flush() error {
	if len(l.partial) == 0 {
		return nil
	}
	_, err := l.to.Write(l.appendLine(nil))
	return err
}

func (l *labelledLines) appendLine(out []byte) []byte {
	out = append(append(out, l.label...), bytes.TrimSuffix(l.partial, []byte("\n"))...)
	l.partial = l.partial[:0]
	return append(out, '\n')
}
