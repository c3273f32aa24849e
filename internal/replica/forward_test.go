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
				if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
					conn.Close()
				}
				return
			}
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintf(w, "%s %s %s %s %s", r.Method, r.Host, r.URL.RequestURI(), r.Header.Get("Idempotency-Key"), body)
		}
	}
	s.start()
	// Each is tried until the lead has stayed where it was meanwhile.
	route := func(method, body string, broken int32, want string, wantErr error) {
		t.Helper()
		s.leading(func(leader *rig, _ *Term) error {
			w, r := httptest.NewRecorder(), httptest.NewRequest(method, "http://api/a%2Fb?c=d;e", nil)
			r.Header.Set("Idempotency-Key", "key")
			breaks.Store(broken)
			err := s.but(leader)[0].Route(w, r, []byte(body), false, time.Minute)
			if got := w.Body.String(); got != want || !errors.Is(err, wantErr) || breaks.Load() > 0 {
				return errors.Join(err, fmt.Errorf("%s got %q after %d attempts", method, got, broken-breaks.Load()))
			}
			return nil
		})
	}
	route(http.MethodPut, "body", 0, "PUT api /a%2Fb?c=d;e key body", nil)
	route(http.MethodPost, "", 1, "", server.ErrInDoubt)
	route(http.MethodGet, "", 2, "GET api /a%2Fb?c=d;e key ", nil)
	// A framework that stops after it has committed a write may still answer 503.
	route(http.MethodDelete, "", 0, "", server.ErrInDoubt)

	// One that was taken for the leader does not pass a request on.
	s.leading(func(leader *rig, _ *Term) error {
		return refusal(leader.forward(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", nil), false, s.but(leader)[0].config.Address), errNotTaken.Error())
	})
}
