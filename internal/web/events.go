package web

import (
	"strconv"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/server"
)

type eventsPage struct {
	frame
	Events []client.Event
	Pager  pager
}

func (v *visit) events() error {
	before, _ := strconv.ParseUint(v.param("after"), 10, 64)
	events, next, err := v.framework.EventsBefore(server.EventFilter{Job: v.param("job"), Notable: v.param("show") != "all"}, before, pageRows)
	if err != nil {
		return err
	}
	f, after := v.frame("events", "events", "Events"), ""
	if next != 0 {
		after = strconv.FormatUint(next, 10)
	}
	return v.show(eventsPage{f, events, cursorPager(f, after)})
}
