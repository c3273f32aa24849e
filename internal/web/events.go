package web

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tender/tender/client"
)

// eventsSearched bounds how far back one page looks for the events that it wants.
const eventsSearched = 10_000

type eventFilter struct {
	job string
	// notable leaves out what tasks do when all goes well, and runs before they end.
	notable bool
}

func (f eventFilter) wants(e client.Event) bool {
	switch {
	case f.job != "" && e.Job != f.job:
		return false
	case f.notable && strings.HasPrefix(e.Type, "task."):
		return urgency[eventBadge(e).Tone] >= urgency["warn"]
	}
	return !f.notable || e.State != client.Waiting && e.State != client.Running
}

type eventWindow struct {
	events []client.Event // newest first
	next   string
}

// eventsBefore gives a page of the events before a Seq, or with 0 the newest.
func (v *visit) eventsBefore(before uint64, filter eventFilter) (eventWindow, error) {
	return shared(v, fmt.Sprint("events ", before, filter), func() (w eventWindow, _ error) {
		end := v.framework.LastEvent()
		if before > 0 {
			end = min(end, before-1)
		}
		for searched := 0; end > 0 && searched < eventsSearched; searched += slice {
			after := end - min(end, slice)
			events, err := v.framework.Events(context.Background(), after, int(end-after))
			if err == nil && events[0].Type == client.EventsMissed && events[0].Seq < end { // the log begins here
				events, err = v.framework.Events(context.Background(), events[0].Seq, int(end-events[0].Seq))
				after = 0
			}
			if err != nil || events[0].Type == client.EventsMissed {
				return w, err
			}
			for _, e := range slices.Backward(events) {
				if e.Seq > end || !filter.wants(e) {
					continue
				}
				if len(w.events) == pageRows {
					w.next = strconv.FormatUint(e.Seq+1, 10)
					return w, nil
				}
				w.events = append(w.events, e)
			}
			end = after
		}
		if end > 0 {
			w.next = strconv.FormatUint(end+1, 10)
		}
		return w, nil
	})
}

type eventsPage struct {
	frame
	Events []client.Event
	Pager  pager
}

func (v *visit) events() error {
	before, _ := strconv.ParseUint(v.param("after"), 10, 64)
	window, err := v.eventsBefore(before, eventFilter{v.param("job"), v.param("show") != "all"})
	if err != nil {
		return err
	}
	f := v.frame("events", "events", "Events")
	return v.show(eventsPage{f, window.events, cursorPager(f, window.next)})
}
