package scheduler

import (
	"fmt"
	"strings"

	"github.com/tender/tender/internal/records"
)

// emit stores an event. Those that are not about one task's states are logged too.
func (c *Core) emit(e records.Event) {
	c.framework.LastEvent++
	e.Seq, e.Time = c.framework.LastEvent, c.wall
	c.dirty.events, c.dirty.framework = append(c.dirty.events, e), true
	if e.TaskID != "" && e.By == "" {
		return
	}
	text := strings.Join(strings.Fields(strings.Join([]string{e.Type, e.Job, e.TaskID, e.AgentID, e.State, e.Message}, " ")), " ")
	if e.By != "" {
		text += ", by " + e.By
	}
	c.note(text)
}

func eventOf(kind, job string, version uint64, by, message string) records.Event {
	return records.Event{Type: kind, Job: job, Version: version, By: by, Message: message}
}

func (c *Core) jobEvent(kind string, j *job, by, message string) {
	c.emit(eventOf(kind, j.name(), j.newest.number, by, message))
}

func (c *Core) runEvent(r *run, by string) {
	e := eventOf("run.state", r.Job, r.Version, by, fmt.Sprintf("run %d", r.Number))
	if e.Run, e.State = r.Number, r.State; r.State == runSkipped || r.State == runMissed {
		e.Message += ": " + r.Message
	}
	c.emit(e)
}

func (c *Core) taskEvent(kind string, t *task, by, message string) {
	e := eventOf(kind, t.Job, t.Version, by, message)
	e.Run, e.TaskID, e.AgentID, e.State = t.Run, t.ID, t.AgentID, t.State().String()
	c.emit(e)
}

func (c *Core) agentEvent(kind string, a *agent, by string) {
	c.emit(records.Event{Type: kind, AgentID: a.id, By: by, Message: a.hostname})
}

// LastEvent gives the sequence number of the newest event.
func (c *Core) LastEvent() uint64 { return c.framework.LastEvent }
