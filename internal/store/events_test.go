package store_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/tender/tender/internal/records"
)

func newEvents(first uint64, n int) []records.Event {
	list := make([]records.Event, n)
	for i := range list {
		seq := first + uint64(i)
		list[i] = records.Event{Seq: seq, Time: 1e18, Type: "task.state", Job: "web", TaskID: fmt.Sprint("web.0.abcdefgh.", seq), State: "TASK_RUNNING"}
	}
	return list
}

func TestEventsPageAcrossCommits(t *testing.T) {
	s := open(t, t.TempDir(), 0)
	same(t, "an empty log", must(s.Events(0, 10)), nil)
	all := newEvents(1, 1000)
	for _, part := range [][]records.Event{all[:1], all[1:700], all[700:]} {
		commit(t, s, &records.Changes{Events: part})
	}
	for _, after := range []int{0, 1, 2, 256, 257, 258, 699, 700, 999} {
		for _, limit := range []int{1, 300, 2000} {
			same(t, fmt.Sprint(limit, " after ", after), must(s.Events(uint64(after), limit)), all[after:min(after+limit, len(all))])
		}
	}
	same(t, "past the newest", must(s.Events(1000, 10)), nil)
	same(t, "past every number", must(s.Events(math.MaxUint64, 10)), nil)
	same(t, "live state", must(s.Load()), &records.Changes{})
}

func TestEventLogIsCapped(t *testing.T) {
	s := open(t, t.TempDir(), 0)
	s.Bolt().NoSync = true
	next := uint64(1)
	add := func(n int) {
		commit(t, s, &records.Changes{Events: newEvents(next, n)})
		next += uint64(n)
		same(t, "the oldest events", must(s.Events(0, 2)), newEvents(next-100_000, 2))
		same(t, "the newest event", must(s.Events(next-2, 2)), newEvents(next-1, 1))
	}
	for _, n := range []int{100_000, 1, 255, 1, 130_000} {
		add(n)
	}
	early := usedBytes(s)
	for range 40 {
		add(10_000)
	}
	if late := usedBytes(s); late > early*5/4 {
		t.Errorf("the store grew from %d to %d bytes", early, late)
	}
}

func TestEventsBeforeALeapAreKept(t *testing.T) {
	s := open(t, t.TempDir(), 0)
	const far = 1e15
	for _, part := range [][]records.Event{newEvents(1, 2), newEvents(far, 1), newEvents(far+1, 90_000)} {
		commit(t, s, &records.Changes{Events: part})
	}
	same(t, "across the leap", must(s.Events(0, 3)), append(newEvents(1, 2), newEvents(far, 1)...))
	commit(t, s, &records.Changes{Events: newEvents(far+90_001, 10_000)})
	same(t, "once the log is full", must(s.Events(0, 1)), newEvents(far+1, 1))
}

func TestEventsMustRise(t *testing.T) {
	s := open(t, t.TempDir(), 0)
	commit(t, s, &records.Changes{Events: newEvents(1, 3)})
	err := s.Commit(&records.Changes{Jobs: newJobs(1), Events: newEvents(3, 2)})
	if !strings.Contains(fmt.Sprint(err), "the event 3 cannot follow the event 3") {
		t.Errorf("got %v", err)
	}
	same(t, "events", must(s.Events(0, 10)), newEvents(1, 3))
	same(t, "live state", must(s.Load()), &records.Changes{})
}

// BenchmarkCommitEvents appends to a full log.
func BenchmarkCommitEvents(b *testing.B) {
	for _, n := range []int{1, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			s := open(b, b.TempDir(), 0)
			commit(b, s, &records.Changes{Events: newEvents(1, 100_000)})
			for first := uint64(100_001); b.Loop(); first += uint64(n) {
				b.StopTimer()
				changes := &records.Changes{Events: newEvents(first, n)}
				b.StartTimer()
				commit(b, s, changes)
			}
		})
	}
}
