package server

import (
	"context"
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
