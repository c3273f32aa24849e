package api

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/tender/tender/internal/yamlfile"
)

// Past these the server refuses at once, and never queues.
const (
	maxConnections = 1024
	// maxStreams is for each route that streams. Together they stay well below
	// connections, so that they cannot crowd out the rest.
	maxStreams = 256
	// maxPageReads is the same for each page that reads from an agent.
	maxPageReads = 64
	// maxBody caps one request's body, and maxBodies those of all requests under way.
	maxBody   = yamlfile.MaxBytes
	maxBodies = 8 * maxBody
)

// takesBody has the routes that read a body. Only they draw on maxBodies: they
// need more than a read token, and none of them is a stream.
var takesBody = map[string]bool{
	"POST /v1/jobs": true, "PUT /v1/jobs/{name}": true, "POST /v1/plan": true,
	"POST /v1/jobs/{name}/scale": true, "POST /v1/jobs/{name}/rollback": true, "POST /v1/jobs/{name}/runs": true,
	"POST /v1/agents/{id}/drain": true, "PUT /v1/secrets/{name}": true, "PUT /v1/queues": true,
}

// capacity is the room for requests under way.
type capacity struct {
	bodies *semaphore.Weighted
	// streams is by route, so that watchers of events, who stay, cannot shut off logs.
	streams map[string]*semaphore.Weighted
}

func newCapacity() *capacity {
	c := &capacity{bodies: semaphore.NewWeighted(maxBodies), streams: map[string]*semaphore.Weighted{}}
	for pattern, rule := range rules {
		if rule.stream {
			c.streams[pattern] = semaphore.NewWeighted(maxStreams)
		}
	}
	return c
}

// admit runs handler if there is room for the request, whose caller has the route's level.
func (c *capacity) admit(rule rule, w http.ResponseWriter, r *http.Request, handler http.HandlerFunc) {
	if takesBody[r.Pattern] || rule.upload {
		size := r.ContentLength
		if size > maxBody {
			refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("the body has %d bytes, and the most is %d MiB", size, maxBody>>20))
			return
		}
		if size < 0 { // not stated
			size = maxBody
		}
		if !c.bodies.TryAcquire(size) {
			refuseBusy(w, fmt.Sprintf("the server is already taking in %d MiB of requests", maxBodies>>20))
			return
		}
		defer c.bodies.Release(size)
	} else if !rule.form && hasBody(r) {
		// To keep the connection, net/http would wait for the body before it replies.
		w.Header().Set("Connection", "close")
		refuse(w, http.StatusBadRequest, r.Pattern+" takes no body: send the request without one")
		return
	}
	if rule.stream {
		streams := c.streams[r.Pattern]
		if !streams.TryAcquire(1) {
			refuseBusy(w, fmt.Sprintf("the server already has as many requests of %s open as it takes", r.Pattern))
			return
		}
		defer streams.Release(1)
	}
	handler(w, r)
}

// hasBody does not count an empty object, which many clients send with any POST,
// nor an empty body that a proxy has sent in chunks.
func hasBody(r *http.Request) bool {
	const room = 16
	if r.ContentLength == 0 || r.ContentLength >= room {
		return r.ContentLength != 0
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, room))
	text := strings.TrimSpace(string(body))
	return err != nil || len(body) == room || text != "" && text != "{}"
}

func refuseBusy(w http.ResponseWriter, cause string) {
	w.Header().Set("Retry-After", "1")
	refuse(w, http.StatusServiceUnavailable, cause+": try again in a moment")
}

// cappedListener hangs up on connections past its room, which keeps file
// descriptors for the store, the master and the agents.
type cappedListener struct {
	net.Listener
	room    *semaphore.Weighted
	refused func()
}

func (l cappedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.room.TryAcquire(1) {
			return &countedConn{Conn: conn, release: sync.OnceFunc(func() { l.room.Release(1) })}, nil
		}
		l.refused()
		conn.Close()
	}
}

type countedConn struct {
	net.Conn
	release func()
}

func (c *countedConn) Close() error {
	defer c.release()
	return c.Conn.Close()
}

// CloseWrite lets net/http get a refusal through to a caller that is still sending.
func (c *countedConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}
