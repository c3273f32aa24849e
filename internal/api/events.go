package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
)

const (
	// keepAlive is the longest that a stream is silent, and that a revoked token keeps it open.
	keepAlive = 15 * time.Second
	// A watcher holds at most one page, and is dropped if it takes no page in sendTimeout.
	eventPage   = 256
	sendTimeout = 30 * time.Second
)

type eventsRequest struct {
	Job         string `query:"job" doc:"Only this job's events."`
	After       string `query:"after" doc:"Start after this seq. The default is the newest."`
	LastEventID string `header:"Last-Event-ID" doc:"As after, and wins over it."`
	Follow      bool   `query:"follow" default:"true" doc:"With false, the stream ends after the stored events."`
}

func (r routes) events(rt router) {
	op := operation("watch-events", http.MethodGet, "/v1/events", "Watch what happens, as server-sent events")
	op.Responses = map[string]*huma.Response{"200": {
		Description: "Each event's data is one of these.",
		Content:     map[string]*huma.MediaType{"text/event-stream": {Schema: schemaOf[client.Event](r.api)}},
	}}
	huma.Register(r.api, op, func(_ context.Context, in *eventsRequest) (*huma.StreamResponse, error) {
		after := r.framework.LastEvent()
		if text := cmp.Or(in.LastEventID, in.After); text != "" {
			var err error
			if after, err = strconv.ParseUint(text, 10, 64); err != nil {
				return nil, newProblem(http.StatusUnprocessableEntity, fmt.Sprintf("%.40q is no event's ID: pass the seq of the last one seen", text))
			}
		}
		return &huma.StreamResponse{Body: func(ctx huma.Context) {
			req, w := humago.Unwrap(ctx)
			text := &bytes.Buffer{}
			r.streamEvents(rt, w, req, stream{
				after: after, follow: in.Follow, text: text,
				write: func(events []client.Event) error { return writeEvents(text, events, in.Job) },
				// An ID alone is no event, but a watcher that comes back starts from it.
				idle: func(after uint64) { fmt.Fprintf(text, ": keep-alive\nid: %d\n\n", after) },
			})
		}}, nil
	})
}

func writeEvents(text *bytes.Buffer, events []client.Event, job string) error {
	for _, event := range events {
		if job != "" && event.Job != job && event.Type != client.EventsMissed {
			continue
		}
		data, err := json.Marshal(event)
		if err != nil {
			return err
		}
		fmt.Fprintf(text, "id: %d\nevent: %s\ndata: %s\n\n", event.Seq, event.Type, data)
	}
	return nil
}

// stream is what one watcher is sent. Both write and idle add to text.
type stream struct {
	after  uint64
	follow bool
	text   *bytes.Buffer
	write  func([]client.Event) error
	idle   func(after uint64)
}

// streamEvents returns when the watcher leaves, stalls or is no longer allowed, or the framework stops.
func (r routes) streamEvents(rt router, w http.ResponseWriter, req *http.Request, s stream) {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // for nginx
	control := http.NewResponseController(w)
	// Setting a deadline fails only for a writer that has none.
	_ = control.SetReadDeadline(time.Time{})
	var sent time.Time
	ctx, end := req.Context(), r.framework.LastEvent()
	for {
		if s.text.Len() == 0 && time.Since(sent) >= keepAlive {
			s.idle(s.after)
		}
		last := !s.follow && s.after >= end && s.after <= r.framework.LastEvent()
		if last {
			s.text.WriteString(": end\n\n")
		}
		if s.text.Len() > 0 {
			sent = time.Now()
			_ = control.SetWriteDeadline(sent.Add(sendTimeout))
			if _, err := s.text.WriteTo(w); err != nil || control.Flush() != nil || last {
				return
			}
		}
		patience, cancel := context.WithDeadline(ctx, sent.Add(keepAlive))
		events, err := r.framework.Events(patience, s.after, eventPage)
		cancel()
		if err != nil && !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return
		}
		if caller, known := rt.identify(req); !known || !caller.Level.Includes(access.Read) || s.write(events) != nil {
			return
		}
		if len(events) > 0 {
			s.after = events[len(events)-1].Seq
		}
	}
}
