package mesos

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tender/tender/protos"
)

const streamIDHeader = "Mesos-Stream-Id"

// Calls wait in separate lanes, so that no flood of one kind holds up another.
const (
	offerLane = iota // ACCEPT, DECLINE, REVIVE, SUPPRESS
	taskLane         // KILL, RECONCILE
	ackLane
	laneCount

	laneWidth = 16 // calls under way in each lane
	// laneLength bounds memory while a master sends events and answers no
	// calls. A call past it fails, which every call may do.
	laneLength = 1 << 21
)

func laneOf(t protos.Call_Type) int {
	switch t {
	case protos.Call_ACKNOWLEDGE:
		return ackLane
	case protos.Call_KILL, protos.Call_RECONCILE:
		return taskLane
	default:
		return offerLane
	}
}

type lane struct {
	waiting []queuedCall
	senders int
}

type queuedCall struct {
	kind protos.Call_Type
	body []byte
	done func(accepted bool)
}

func (c queuedCall) finish(accepted bool) {
	if c.done != nil {
		c.done(accepted)
	}
}

// Subscription sends calls under the ID of one stream. Once that stream has
// ended every call fails, so none can go out on a later subscription.
type Subscription struct {
	client   *Client
	ctx      context.Context // ends with the stream
	endpoint *url.URL
	header   http.Header
	stream   *watchdog
	since    time.Time // when SUBSCRIBED came
	region   string    // the master's, if it has one
	// rolesShown is set once the master is known to hide none of the framework's roles.
	rolesShown atomic.Bool

	mu      sync.Mutex
	lanes   [laneCount]lane
	warned  time.Time
	senders sync.WaitGroup
}

func (c *Client) newSubscription(ctx context.Context, endpoint *url.URL, streamID string, stream *watchdog) *Subscription {
	header := c.credentials.sign(protobufHeader())
	header.Set(streamIDHeader, streamID)
	return &Subscription{client: c, ctx: ctx, endpoint: endpoint, header: header, stream: stream}
}

// Master returns the URL of the master that holds the subscription.
func (s *Subscription) Master() string {
	return s.endpoint.Scheme + "://" + s.endpoint.Host
}

// Ended reports whether the subscription has ended.
func (s *Subscription) Ended() bool { return s.ctx.Err() != nil }

// End ends the subscription, after which the client makes another.
func (s *Subscription) End(cause error) { s.stream.end(cause) }

// Done is closed when the subscription has ended.
func (s *Subscription) Done() <-chan struct{} { return s.ctx.Done() }

// Send queues a call and never blocks. The call is sent at most once, in no
// particular order with others. Unless done is nil it is called once, perhaps
// before Send returns, and must not block. False does not mean that the master
// has not got the call.
func (s *Subscription) Send(call *protos.Call, done func(accepted bool)) {
	body, err := call.Marshal()
	queued := queuedCall{call.Type, body, done}
	if err != nil {
		s.failed(call.Type, err)
	}
	if err != nil || !s.enqueue(queued) {
		queued.finish(false)
	}
}

func (s *Subscription) enqueue(call queuedCall) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := &s.lanes[laneOf(call.kind)]
	if s.Ended() || len(l.waiting) >= laneLength {
		return false
	}
	l.waiting = append(l.waiting, call)
	if l.senders < laneWidth {
		l.senders++
		s.senders.Go(func() { s.drain(l) })
	}
	return true
}

// wait returns when every call is done. The subscription must have ended.
func (s *Subscription) wait() {
	// An enqueue that saw the subscription alive has started its sender by the
	// time that the lock is free.
	s.mu.Lock()
	s.mu.Unlock() //nolint:staticcheck // A barrier.
	s.senders.Wait()
}

func (s *Subscription) drain(l *lane) {
	for {
		call, ok := s.dequeue(l)
		if !ok {
			return
		}
		err := s.ctx.Err()
		if err == nil {
			err = s.post(call.body)
		}
		if err != nil && !s.Ended() {
			s.failed(call.kind, err)
		}
		call.finish(err == nil)
	}
}

func (s *Subscription) dequeue(l *lane) (queuedCall, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(l.waiting) == 0 {
		l.waiting = nil
		l.senders--
		return queuedCall{}, false
	}
	call := l.waiting[0]
	l.waiting[0], l.waiting = queuedCall{}, l.waiting[1:]
	return call, true
}

func (s *Subscription) post(body []byte) error {
	ctx, cancel := context.WithTimeout(s.ctx, s.client.timing.call)
	defer cancel()
	resp, err := post(ctx, s.client.transport, s.endpoint, s.header, body)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusAccepted {
		return nil
	}
	refused := readRefusal(resp)
	if refused.disowns() {
		// Not at once: if another scheduler has taken over, the stream still holds
		// the ERROR that says so, and subscribing again would throw that one out.
		s.stream.endAfter(s.client.timing.disowned, fmt.Errorf("the subscription is void: a call was %w", refused))
	}
	return refused
}

// disowns reports whether the master says that the stream is no longer subscribed.
// It uses the same statuses for other things, so only the text tells.
func (r *refusal) disowns() bool {
	switch r.status {
	case http.StatusTemporaryRedirect:
		return true
	case http.StatusForbidden:
		return strings.HasPrefix(r.text, "Framework is not ")
	case http.StatusBadRequest:
		return strings.HasPrefix(r.text, "The stream ID ") || strings.HasPrefix(r.text, "Framework cannot be found")
	default:
		return false
	}
}

// failed counts a call, and logs at most one a second: they fail by the thousand.
func (s *Subscription) failed(kind protos.Call_Type, err error) {
	total := s.client.failedCalls.Add(1)
	s.mu.Lock()
	due := time.Since(s.warned) >= time.Second
	if due {
		s.warned = time.Now()
	}
	s.mu.Unlock()
	if due {
		s.client.log.Warn("a call failed", "call", kind.String(), "master", s.Master(), "error", err, "failed_calls", total)
	}
}
