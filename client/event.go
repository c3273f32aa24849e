package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// EventsMissed is the type of the event that stands for those that are no longer kept.
const EventsMissed = "events.missed"

// Event is something that has happened, and is on disk.
type Event struct {
	Seq     uint64    `json:"seq" doc:"Counts from 1. It leaps only at events.missed."`
	Time    time.Time `json:"time"`
	Type    string    `json:"type" example:"rollout.succeeded"`
	Job     string    `json:"job,omitempty"`
	Version uint64    `json:"version,omitempty"`
	RunID   uint64    `json:"run_id,omitempty"`
	TaskID  string    `json:"task_id,omitempty"`
	AgentID string    `json:"agent_id,omitempty"`
	State   string    `json:"state,omitempty" doc:"That of the task or run."`
	By      string    `json:"by,omitempty" doc:"The user who caused it, if one did."`
	Message string    `json:"message,omitempty"`
}

// EventQuery chooses events.
type EventQuery struct {
	Job    string // "" for all events
	After  uint64 // the Seq of the last event seen; Status has the newest
	Follow bool   // wait for more once the stored ones have been read
}

// The server speaks every 15 seconds, so a longer silence is a dead connection.
const eventSilence = time.Minute

// Events hands each event to handle, in order, until that fails or ctx ends, or
// without q.Follow until there are no more. If the stream breaks off, the error
// is a [*url.Error]: call again with the last Seq as q.After.
func (c *Client) Events(ctx context.Context, q EventQuery, handle func(Event) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(eventSilence, func() { cancel(errors.New("the server has gone silent")) })
	defer watchdog.Stop()
	r := request{method: http.MethodGet, path: "/v1/events", query: url.Values{
		"job": {q.Job}, "after": {strconv.FormatUint(q.After, 10)}, "follow": {strconv.FormatBool(q.Follow)},
	}}
	resp, err := c.stream(ctx, r, "text/event-stream")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	lines := bufio.NewReader(resp.Body)
	for {
		watchdog.Reset(eventSilence)
		line, err := lines.ReadBytes('\n')
		watchdog.Stop() // handle may take as long as it likes
		if err != nil {
			return &url.Error{Op: r.method, URL: c.base + r.path, Err: fmt.Errorf("the stream broke off: %w", err)}
		}
		if string(line) == ": end\n" {
			return nil
		}
		if data, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
			var event Event
			if err := json.Unmarshal(data, &event); err != nil {
				return fmt.Errorf("reading an event of %s: %w", c.base, err)
			}
			if err := handle(event); err != nil {
				return err
			}
		}
	}
}
