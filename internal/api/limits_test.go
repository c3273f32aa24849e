package api

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	eventsRoute = "GET /v1/events"
	logsRoute   = "GET /v1/tasks/{id}/logs"
	applyRoute  = "POST /v1/jobs"
)

// knock asks for room on a route, with a body that is stated to have size bytes.
func knock(room *capacity, route string, size int64, body string, inside func()) *httptest.ResponseRecorder {
	req, reply := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body)), httptest.NewRecorder()
	req.Pattern, req.ContentLength = route, size
	room.admit(rules[route], reply, req, func(http.ResponseWriter, *http.Request) { inside() })
	return reply
}

func TestRequestsPastTheirRoomAreRefusedAndOthersGoOn(t *testing.T) {
	for name, c := range map[string]struct {
		route string
		size  int64
		fit   int
	}{
		"event streams":   {eventsRoute, 0, maxStreams},
		"reads of logs":   {logsRoute, 0, maxStreams},
		"bodies":          {applyRoute, maxBody / 2, 2 * maxBodies / maxBody},
		"unstated bodies": {applyRoute, -1, maxBodies / maxBody},
	} {
		room := newCapacity()
		entered, leave := make(chan struct{}), make(chan struct{})
		var held sync.WaitGroup
		for range c.fit {
			held.Go(func() {
				if knock(room, c.route, c.size, "", func() { entered <- struct{}{}; <-leave }).Code != http.StatusOK {
					t.Errorf("%s: refused while there was room", name)
					entered <- struct{}{}
				}
			})
			<-entered
		}
		if reply := knock(room, c.route, c.size, "", func() {}); reply.Code != http.StatusServiceUnavailable || reply.Header().Get("Retry-After") == "" {
			t.Errorf("%s: one more got %d, %v", name, reply.Code, reply.Header())
		}
		for route, size := range map[string]int64{"GET /v1/jobs": 0, eventsRoute: -1, logsRoute: 0, applyRoute: maxBody} {
			if code := knock(room, route, size, "", func() {}).Code; route != c.route && code != http.StatusOK {
				t.Errorf("%s: %s got %d", name, route, code)
			}
		}
		close(leave)
		held.Wait()
		if code := knock(room, c.route, c.size, "", func() {}).Code; code != http.StatusOK {
			t.Errorf("%s: afterwards %d", name, code)
		}
	}
}

func TestABodyIsRefusedWhereNoneIsTaken(t *testing.T) {
	for _, route := range []string{eventsRoute, logsRoute, "GET /v1/jobs", "POST /v1/jobs/{name}/restart"} {
		for size, body := range map[int64]string{maxBody: "", 1: "x", -1: "x"} {
			reply := knock(newCapacity(), route, size, body, func() { t.Errorf("%s ran with a body of %d", route, size) })
			if reply.Code != http.StatusBadRequest || reply.Header().Get("Connection") != "close" {
				t.Errorf("%s with a body of %d: %d, %v", route, size, reply.Code, reply.Header())
			}
		}
	}
}

func TestAnEmptyObjectIsNoBody(t *testing.T) {
	for _, size := range []int64{3, -1} {
		ran := false
		if reply := knock(newCapacity(), "POST /v1/jobs/{name}/restart", size, "{}\n", func() { ran = true }); !ran {
			t.Errorf("with a length of %d: %d %s", size, reply.Code, reply.Body)
		}
	}
}

func TestConnectionsPastTheCapAreClosed(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	plain, err := Listen(t.Context(), "127.0.0.1:0")
	must(err)
	defer plain.Close()
	listener, accepted := cappedListener{plain, semaphore.NewWeighted(1), func() {}}, make(chan net.Conn)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			accepted <- conn
		}
	}()
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", plain.Addr().String())
		must(err)
		t.Cleanup(func() { conn.Close() })
		must(conn.SetDeadline(time.Now().Add(time.Minute)))
		return conn
	}
	for range 2 {
		dial()
		inside := <-accepted
		if _, err := dial().Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Fatalf("a connection past the cap: %v", err)
		}
		inside.Close()
		inside.Close() // frees no second place
	}
}
