package server

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/records"
)

// logEnd is the end of the stored events. Watchers read the store at their own
// pace and share this one signal, so the loop does the same work for none as for many.
type logEnd struct {
	seq    uint64
	passed chan struct{} // closed when there is a later end
}

// announceEvents follows every commit.
func (f *Framework) announceEvents() {
	if end, seq := f.logEnd.Load(), f.core.LastEvent(); seq != end.seq {
		f.logEnd.Store(&logEnd{seq, make(chan struct{})})
		close(end.passed)
	}
}

// LastEvent returns the Seq of the newest stored event, or 0.
func (f *Framework) LastEvent() uint64 { return f.logEnd.Load().seq }

// Events returns up to limit stored events that follow the Seq after, oldest
// first. If there are none yet, it waits for one until ctx ends or the framework
// stops. It takes no lock, so no caller can hold up scheduling.
//
// If what follows after is no longer kept, or after is beyond this store's
// events, the first is of the type client.EventsMissed. As with any other, its
// Seq is where to go on from.
func (f *Framework) Events(ctx context.Context, after uint64, limit int) ([]client.Event, error) {
	size, err := pageSize(limit)
	if err != nil {
		return nil, err
	}
	end := f.logEnd.Load()
	if after > end.seq {
		return missed(end.seq, fmt.Sprintf("there is no event %d, so this is another store or a restored one", after)), nil
	}
	if after == end.seq {
		select {
		case <-end.passed:
		case <-f.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	// The store has an event a moment before it is announced, and a Seq that was
	// handed out must never be beyond the end.
	last := f.LastEvent()
	logged, err := f.store.Events(after, size)
	logged = slices.DeleteFunc(logged, func(e records.Event) bool { return e.Seq > last })
	select {
	case <-f.done:
		return nil, f.stopped // set before done was closed, and never again
	default:
	}
	switch {
	case err != nil:
		return nil, err
	case len(logged) == 0 || logged[0].Seq > after+1 && logged[0].Type != client.EventsMissed:
		if len(logged) > 0 {
			last = logged[0].Seq - 1
		}
		return missed(last, fmt.Sprintf("events %d to %d are no longer kept", after+1, last)), nil
	}
	return convert(logged, eventOf), nil
}

func missed(seq uint64, message string) []client.Event {
	return []client.Event{{Seq: seq, Time: time.Now().UTC(), Type: client.EventsMissed, Message: message}}
}

func eventOf(e records.Event) client.Event {
	return client.Event{
		Seq: e.Seq, Time: timeOf(e.Time), Type: e.Type, Job: e.Job, Version: e.Version, RunID: e.Run,
		TaskID: e.TaskID, AgentID: e.AgentID, State: e.State, By: e.By, Message: e.Message,
	}
}
