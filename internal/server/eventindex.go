package server

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"sync"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/store"
)

// EventFilter chooses events. What is empty chooses all.
type EventFilter struct {
	Job string
	// Notable leaves out what tasks do when all goes well, and runs before they end.
	Notable bool
}

var troubledStates = []string{
	"TASK_FAILED", "TASK_ERROR", "TASK_LOST", "TASK_LOST_WHILE_DOWN", "TASK_UNREACHABLE", "TASK_UNKNOWN", "TASK_GONE", "TASK_GONE_BY_OPERATOR",
}

func notable(e *records.Event) bool {
	if strings.HasPrefix(e.Type, "task.") {
		return e.Type == "task.unhealthy" || e.Type == "task.state" && slices.Contains(troubledStates, e.State)
	}
	return e.State != client.Waiting && e.State != client.Running
}

const (
	// Events that are nearer than eventSpan are read together, as the store decodes about as many to give one.
	eventSpan = 256
)

// eventIndex has enough of each stored event to tell whether a filter may choose it.
// It follows the store, so it costs the loop nothing.
type eventIndex struct {
	mu      sync.Mutex
	entries []eventEntry // oldest first
	upTo    uint64
}

type eventEntry struct {
	seq     uint64
	job     uint32 // a hash
	notable bool
}

var jobSeed = maphash.MakeSeed()

func jobHash(name string) uint32 { return uint32(maphash.String(jobSeed, name)) }

// indexEvents reads the events that are new.
func (f *Framework) indexEvents() error {
	x := &f.eventIndex
	x.mu.Lock()
	defer x.mu.Unlock()
	for last := f.LastEvent(); x.upTo < last; {
		stored, err := f.store.Events(x.upTo, 8*eventSpan)
		if err != nil {
			return err
		}
		// The store has an event a moment before it is announced.
		if stored = slices.DeleteFunc(stored, func(e records.Event) bool { return e.Seq > last }); len(stored) == 0 {
			x.upTo = last
		}
		if len(x.entries) > store.KeptEvents+store.KeptEvents/8 {
			x.entries = slices.Delete(x.entries, 0, len(x.entries)-store.KeptEvents)
		}
		for i := range stored {
			e := &stored[i]
			x.entries, x.upTo = append(x.entries, eventEntry{e.Seq, jobHash(e.Job), notable(e)}), e.Seq
		}
	}
	return nil
}

// find gives the Seqs of up to limit events before one, newest first.
func (x *eventIndex) find(filter EventFilter, before uint64, limit int) (seqs []uint64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	end, _ := slices.BinarySearchFunc(x.entries, before, func(e eventEntry, seq uint64) int { return cmp.Compare(e.seq, seq) })
	job := jobHash(filter.Job)
	for i := end - 1; i >= 0 && len(seqs) < limit; i-- {
		if e := &x.entries[i]; (e.notable || !filter.Notable) && (filter.Job == "" || e.job == job) {
			seqs = append(seqs, e.seq)
		}
	}
	return seqs
}

// EventsBefore returns up to limit stored events before a Seq, or with 0 the newest, newest first.
// If there are more, next is what to pass for them.
func (f *Framework) EventsBefore(filter EventFilter, before uint64, limit int) (events []client.Event, next uint64, _ error) {
	select {
	case <-f.done:
		return nil, 0, f.stopped // set before done was closed, and never again
	default:
	}
	if err := f.indexEvents(); err != nil {
		return nil, 0, err
	}
	seqs := f.eventIndex.find(filter, cmp.Or(before, f.LastEvent()+1), limit+1)
	if len(seqs) > limit {
		seqs, next = seqs[:limit], seqs[limit]+1
	}
	for len(seqs) > 0 {
		n := 1
		for n < len(seqs) && seqs[0]-seqs[n] < eventSpan {
			n++
		}
		stored, err := f.store.Events(seqs[n-1]-1, int(seqs[0]-seqs[n-1])+1)
		if err != nil {
			return nil, 0, err
		}
		for _, e := range slices.Backward(stored) {
			if slices.Contains(seqs[:n], e.Seq) && (filter.Job == "" || e.Job == filter.Job) {
				events = append(events, eventOf(e))
			}
		}
		if len(stored) == 0 || stored[0].Seq > seqs[n-1] { // the log begins here
			return events, 0, nil
		}
		seqs = seqs[n:]
	}
	return events, next, nil
}
