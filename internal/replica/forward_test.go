package replica

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tender/tender/internal/server"
)

func TestAReadIsRepeatedAndAWriteIsNot(t *testing.T) {
	t.Parallel()
	s := newSet(t)
	var breaks atomic.Int32
	for _, node := range s {
		node.handler = func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodDelete {
				node.serving.Load().end(errLost)
				http.Error(w, "stopped", http.StatusServiceUnavailable)
				return
			}
			if breaks.Add(-1) >= 0 {
				panic(http.ErrAbortHandler)
			}
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintf(w, "%s %s %s %s %s", r.Method, r.Host, r.URL.RequestURI(), r.Header.Get("Idempotency-Key"), body)
		}
	}
	s.start()
	follower := s.but(s.leader())[0]
	route := func(method, body string) (string, error) {
		w, r := httptest.NewRecorder(), httptest.NewRequest(method, "http://api/a%2Fb?c=d;e", nil)
		r.Header.Set("Idempotency-Key", "key")
		err := follower.Route(w, r, []byte(body), false, time.Minute)
		return w.Body.String(), err
	}
	if got, err := route(http.MethodPut, "body"); got != "PUT api /a%2Fb?c=d;e key body" {
		t.Errorf("got %q, %v", got, err)
	}
	breaks.Store(1)
	if got, err := route(http.MethodPost, ""); !errors.Is(err, server.ErrInDoubt) || breaks.Load() != 0 {
		t.Errorf("got %q, %v, after %d attempts", got, err, 1-breaks.Load())
	}
	breaks.Store(2)
	if got, err := route(http.MethodGet, ""); got != "GET api /a%2Fb?c=d;e key " {
		t.Errorf("got %q, %v", got, err)
	}

	// A framework that stops after it has committed a write may still answer 503.
	if got, err := route(http.MethodDelete, ""); !errors.Is(err, server.ErrInDoubt) || got != "" {
		t.Errorf("got %q, %v", got, err)
	}

	// One that was taken for the leader does not pass a request on.
	s.leading(func(leader *rig, _ *Term) error {
		return refusal(leader.forward(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil), false, s.but(leader)[0].config.Address), errNotTaken.Error())
	})
}
