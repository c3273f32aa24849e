package localcluster

import (
	"bufio"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/tender/tender/protos"
)

const (
	heartbeatInterval = 15 * time.Second
	// drainTimeout is how long a subscriber has to take the last events of an ended stream.
	drainTimeout = 5 * time.Second
)

// stream is one subscription's events. The master queues them, and the request's
// goroutine encodes and writes them, so a slow subscriber holds up nobody else.
type stream struct {
	id      string
	address netip.AddrPort // Where the subscriber reached the master.
	wake    chan struct{}

	mu     sync.Mutex
	queue  []*protos.Event
	ended  bool
	writer *http.ResponseController // Nil once the request is over.
}

func newStream(w http.ResponseWriter, r *http.Request) *stream {
	return &stream{id: newUUID(), address: reachedAt(r), wake: make(chan struct{}, 1), writer: http.NewResponseController(w)}
}

func randomUUID() []byte {
	id := make([]byte, 16)
	rand.Read(id)
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return id
}

func newUUID() string {
	id := randomUUID()
	return fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
}

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// send takes the event over: nothing that it points to may change afterwards.
func (s *stream) send(event *protos.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, event)
	nudge(s.wake)
}

func (s *stream) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ended = true
	if s.writer != nil {
		_ = s.writer.SetWriteDeadline(time.Now().Add(drainTimeout)) // It fails only on a closed connection.
	}
	nudge(s.wake)
}

func (s *stream) fail(text string) {
	s.send(&protos.Event{Type: protos.Event_ERROR, Error: &protos.Event_Error{Message: text}})
	s.end()
}

func (s *stream) take() (events []*protos.Event, ended bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	events, s.queue = s.queue, nil
	return events, s.ended
}

// serve writes RecordIO until the stream ends or the subscriber leaves.
func (s *stream) serve(ctx context.Context, w http.ResponseWriter, e encoding) error {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.writer = nil
	}()
	w.Header().Set("Content-Type", string(e))
	w.Header().Set("Mesos-Stream-Id", s.id)
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	out := bufio.NewWriterSize(w, 64<<10)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-heartbeat.C:
			s.send(&protos.Event{Type: protos.Event_HEARTBEAT})
		case <-s.wake:
		}
		events, ended := s.take()
		for _, event := range events {
			data, err := e.marshal(event)
			if err != nil {
				return err
			}
			fmt.Fprintf(out, "%d\n%s", len(data), data) // A failure stays in out, for Flush.
		}
		if err := out.Flush(); err != nil {
			return err
		}
		if err := s.writer.Flush(); err != nil || ended {
			return err
		}
	}
}
