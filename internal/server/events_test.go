package server

import (
	"context"
	"fmt"
	"testing"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/store"
)

func TestEventsWaitForTheNextUntilTheFrameworkStops(t *testing.T) {
	r := start(t, configFor(t, absentMaster(t)))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, second(r.Events(ended, 0, 0)), context.Canceled, "")

	got := make(chan client.Event)
	stopped := make(chan error, 1)
	go func() {
		for after := uint64(0); ; after++ {
			events, err := r.Events(t.Context(), after, 1)
			if err != nil {
				stopped <- err
				return
			}
			got <- events[0]
		}
	}()
	for _, name := range []string{"a", "b"} {
		r.apply("{name: " + name + ", command: x}")
		event := <-got
		equal(t, "event", event.Type+" "+event.Job+" "+event.By, "job.created "+name+" op")
	}
	check(t, r.shutDown())
	wantError(t, <-stopped, ErrUnavailable, "stopped")
}

func TestAReaderThatFellBehindIsTold(t *testing.T) {
	const written, kept = 100_005, 100_000
	config := configFor(t, absentMaster(t))
	changes := records.Changes{Framework: &records.Framework{LastEvent: written}}
	for seq := range uint64(written) {
		changes.Events = append(changes.Events, records.Event{Seq: seq + 1})
	}
	st, err := store.Open(config.DataDir, store.Options{})
	check(t, err)
	check(t, st.Commit(&changes))
	check(t, st.Close())

	r := start(t, config)
	events, err := r.Events(t.Context(), 2, 10)
	check(t, err)
	equal(t, "the sign", events[0].Type+": "+events[0].Message, "events.missed: events 3 to 5 are no longer kept")
	events, err = r.Events(t.Context(), events[0].Seq, 10)
	check(t, err)
	equal(t, "the next", events[0].Seq, written-kept+1)
}

func TestEventsAreFoundAnywhereInTheLog(t *testing.T) {
	const written = 100_300
	config := configFor(t, absentMaster(t))
	changes := records.Changes{Framework: &records.Framework{LastEvent: written}}
	for seq := uint64(1); seq <= written; seq++ {
		e := records.Event{Seq: seq, Type: "task.state", State: "TASK_RUNNING", Job: "busy"}
		if seq%25_000 == 200 {
			e.State = "TASK_FAILED"
		} else if seq == 301 || seq == 303 || seq == 90_000 {
			e.Job = "quiet"
		}
		changes.Events = append(changes.Events, e)
	}
	st, err := store.Open(config.DataDir, store.Options{})
	check(t, err)
	check(t, st.Commit(&changes))
	check(t, st.Close())

	r := start(t, config)
	pages := func(filter EventFilter) (text string) {
		for before, more := uint64(0), true; more; more = before != 0 {
			var events []client.Event
			events, before, err = r.EventsBefore(filter, before, 2)
			check(t, err)
			text += fmt.Sprint(convert(events, func(e client.Event) uint64 { return e.Seq }))
		}
		return text
	}
	equal(t, "the notable", pages(EventFilter{Notable: true}), "[100200 75200][50200 25200]")
	equal(t, "one job's", pages(EventFilter{Job: "quiet"}), "[90000 303][301]")
	r.apply("{name: quiet, command: x}")
	equal(t, "right after a write", pages(EventFilter{Job: "quiet", Notable: true}), "[100301]")
}
