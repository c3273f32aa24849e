package client_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tender/tender/internal/testport"
)

func TestAmongSeveralServersOnlyWhatIsSafeIsRepeated(t *testing.T) {
	refuse := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/problem+json")
			w.WriteHeader(status)
			fmt.Fprintf(w, `{"detail": "refused with %d"}`, status)
		}
	}
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for _, c := range []struct {
		name     string
		first    http.HandlerFunc // gets the first request, whichever server that goes to
		write    bool
		requests int32
		err      string
	}{
		{"write refused", refuse(http.StatusServiceUnavailable), true, 2, ""},
		{"write in doubt", refuse(http.StatusGatewayTimeout), true, 1, "refused with 504"},
		{"write cut off", hangUp, true, 1, "may or may not have been made"},
		{"write to one that freezes", nil, true, 1, "may or may not have been made"},
		{"read cut off", hangUp, false, 2, ""},
		{"read from one that freezes", nil, false, 2, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			newServer := func() *httptest.Server {
				var frozen atomic.Bool
				return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					first := r.URL.Path != "/healthz" && requests.Add(1) == 1
					switch {
					case frozen.Load() || first && c.first == nil:
						frozen.Store(true)
						<-r.Context().Done()
					case first:
						c.first(w, r)
					default:
						w.Header().Set("Content-Type", "application/json")
						fmt.Fprint(w, "{}")
					}
				}))
			}
			dead, a, b := testport.Address(t), newServer(), newServer()
			defer a.Close()
			defer b.Close()
			api := connect(t, dead+","+a.URL+", "+b.URL)
			var err error
			if c.write {
				_, err = api.Restart(t.Context(), "it")
			} else {
				_, err = api.Job(t.Context(), "it")
			}
			if got := requests.Load(); got != c.requests || (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) {
				t.Errorf("%d requests, and %v", got, err)
			}
		})
	}
}
