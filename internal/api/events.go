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
			w.Header().Set("Content-Type", "text/event-stream")
			w.Header().Set("X-Accel-Buffering", "no") // for nginx
			r.streamEvents(req.Context(), w, in, after, func() bool {
				caller, known := rt.identify(req)
				return known && caller.Level.Includes(client.Read)
			})
		}}, nil
	})
}

// streamEvents returns when the watcher leaves, stalls or is no longer allowed, or the framework stops.
func (r routes) streamEvents(ctx context.Context, w http.ResponseWriter, in *eventsRequest, after uint64, allowed func() bool) {
	control := http.NewResponseController(w)
	// Setting a deadline fails only for a writer that has none.
	_ = control.SetReadDeadline(time.Time{})
	var (
		text bytes.Buffer
		sent time.Time
	)
	end := r.framework.LastEvent()
	for {
		if text.Len() == 0 && time.Since(sent) >= keepAlive {
			// An ID alone is no event, but a watcher that comes back starts from it.
			fmt.Fprintf(&text, ": keep-alive\nid: %d\n\n", after)
		}
		last := !in.Follow && after >= end && after <= r.framework.LastEvent()
		if last {
			text.WriteString(": end\n\n")
		}
		if text.Len() > 0 {
			sent = time.Now()
			_ = control.SetWriteDeadline(sent.Add(sendTimeout))
			if _, err := text.WriteTo(w); err != nil || control.Flush() != nil || last {
				return
			}
		}
		patience, cancel := context.WithDeadline(ctx, sent.Add(keepAlive))
		events, err := r.framework.Events(patience, after, eventPage)
		cancel()
		if err != nil && !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil || !allowed() {
			return
		}
		for _, event := range events {
			if after = event.Seq; in.Job != "" && event.Job != in.Job && event.Type != client.EventsMissed {
				continue
			}
			data, err := json.Marshal(event)
			if err != nil {
				return
			}
			fmt.Fprintf(&text, "id: %d\nevent: %s\ndata: %s\n\n", event.Seq, event.Type, data)
		}
	}
}
