package api

import (
	"fmt"
	"net"
	"net/http"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/tender/tender/internal/yamlfile"
)

// Past these the server refuses at once, and never queues.
const (
	maxConnections = 1024
	// Streams are capped well below connections, so that they cannot crowd out the rest.
	maxStreams = 256
	// maxBody caps one request's body, and maxBodies those of all requests under way.
	maxBody   = yamlfile.MaxBytes
	maxBodies = 8 * maxBody
)

// capacity is the room for requests under way.
type capacity struct{ streams, bodies *semaphore.Weighted }

func newCapacity() *capacity {
	return &capacity{streams: semaphore.NewWeighted(maxStreams), bodies: semaphore.NewWeighted(maxBodies)}
}

// admit runs handler if there is room for the request.
func (c *capacity) admit(rule rule, w http.ResponseWriter, r *http.Request, handler http.HandlerFunc) {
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
	if rule.stream {
		if !c.streams.TryAcquire(1) {
			refuseBusy(w, fmt.Sprintf("the server already has %d streams open", maxStreams))
			return
		}
		defer c.streams.Release(1)
	}
	handler(w, r)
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
