package api_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/api"
)

func TestWhereAStreamStarts(t *testing.T) {
	s := withoutMaster(t)
	s.expect(200, "POST /v1/jobs", `[{name: a, command: x}, {name: b, command: x}, {name: c, command: x}]`)
	event := regexp.MustCompile(`id: (\d+)\nevent: (\S+)\ndata: \{"seq":\d+,.*\}\n\n`)
	for _, c := range []struct{ query, lastID, want string }{
		{"", "", ""},
		{"&after=0", "", "1 job.created;2 job.created;3 job.created;"},
		{"&after=0", "2", "3 job.created;"},
		{"&after=0&job=b", "", "2 job.created;"},
		{"&job=b", "99", "3 events.missed;"},
	} {
		got := ""
		for _, found := range event.FindAllStringSubmatch(s.expect(200, "GET /v1/events?follow=false"+c.query, "", "Last-Event-ID", c.lastID).Body.String(), -1) {
			got += found[1] + " " + found[2] + ";"
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	if body := s.expect(200, "GET /v1/events?follow=false", "").Body.String(); !strings.Contains(body, "id: 3\n") {
		t.Errorf("a watcher that gets no event is not told its place: %q", body)
	}
	s.expect(422, "GET /v1/events", "", "Last-Event-ID", "-1")
}

func TestARevokedTokenGetsNoFurtherEvent(t *testing.T) {
	s := withoutMaster(t)
	var revoked atomic.Bool
	listening := httptest.NewServer(api.New(s.framework, api.Config{FindToken: func(string) (access.Caller, bool) {
		return access.Caller{User: "bo", Level: access.Read}, !revoked.Load()
	}}))
	defer listening.Close()
	c, err := client.New(listening.URL, client.WithToken("t"))
	check(t, err)
	s.expect(201, "PUT /v1/jobs/before", `{command: x}`)
	err = c.Events(t.Context(), client.EventQuery{Follow: true}, func(e client.Event) error {
		if revoked.Swap(true) {
			return fmt.Errorf("got %+v", e)
		}
		s.expect(201, "PUT /v1/jobs/after", `{command: x}`)
		return nil
	})
	if _, broken := errors.AsType[*url.Error](err); !broken {
		t.Errorf("the stream did not break off: %v", err)
	}
	err = c.Events(t.Context(), client.EventQuery{}, nil)
	if problem, ok := errors.AsType[*client.Problem](err); !ok || problem.Status != http.StatusUnauthorized {
		t.Errorf("coming back gave %v", err)
	}
}

// stuckWriter is a watcher that never reads.
type stuckWriter struct {
	*httptest.ResponseRecorder
	stuck, release chan struct{}
}

func (w stuckWriter) Write([]byte) (int, error) {
	close(w.stuck)
	<-w.release
	return 0, context.Canceled
}

func TestAWatcherThatNeverReadsHoldsNothingUp(t *testing.T) {
	s := withoutMaster(t)
	w := stuckWriter{httptest.NewRecorder(), make(chan struct{}), make(chan struct{})}
	defer close(w.release)
	go s.handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://127.0.0.1/v1/events", http.NoBody))
	<-w.stuck
	var file strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&file, "- {name: j%d, command: x}\n", i)
	}
	s.expect(200, "POST /v1/jobs", file.String())
	if got := strings.Count(s.expect(200, "GET /v1/events?after=0&follow=false", "").Body.String(), "event: job.created\n"); got != 1000 {
		t.Errorf("another watcher got %d events", got)
	}
}
