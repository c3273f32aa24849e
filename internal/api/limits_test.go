package api

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"
)

func TestRequestsPastTheirRoomAreRefusedAndOthersGoOn(t *testing.T) {
	for name, c := range map[string]struct {
		rule rule
		size int64
		fit  int
	}{
		"streams":         {rule{stream: true}, 0, maxStreams},
		"bodies":          {rule{}, maxBody / 2, 2 * maxBodies / maxBody},
		"unstated bodies": {rule{}, -1, maxBodies / maxBody},
	} {
		room := newCapacity()
		try := func(rule rule, size int64, inside func()) *httptest.ResponseRecorder {
			req, reply := httptest.NewRequest(http.MethodPost, "/", nil), httptest.NewRecorder()
			req.ContentLength = size
			room.admit(rule, reply, req, func(http.ResponseWriter, *http.Request) { inside() })
			return reply
		}
		entered, leave := make(chan struct{}), make(chan struct{})
		var held sync.WaitGroup
		for range c.fit {
			held.Go(func() {
				if try(c.rule, c.size, func() { entered <- struct{}{}; <-leave }).Code != http.StatusOK {
					t.Errorf("%s: refused while there was room", name)
					entered <- struct{}{}
				}
			})
			<-entered
		}
		if reply := try(c.rule, c.size, func() {}); reply.Code != http.StatusServiceUnavailable || reply.Header().Get("Retry-After") == "" {
			t.Errorf("%s: one more got %d, %v", name, reply.Code, reply.Header())
		}
		if code := try(rule{}, 0, func() {}).Code; code != http.StatusOK {
			t.Errorf("%s: a plain read got %d", name, code)
		}
		close(leave)
		held.Wait()
		if code := try(c.rule, c.size, func() {}).Code; code != http.StatusOK {
			t.Errorf("%s: afterwards %d", name, code)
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
