package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/marathon"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
)

const problemType = "application/problem+json"

// problem is a client.Problem that huma can send.
type problem struct{ client.Problem }

func (p *problem) GetStatus() int            { return p.Status }
func (p *problem) ContentType(string) string { return problemType }

func newProblem(status int, detail string) *problem {
	return &problem{client.Problem{Title: http.StatusText(status), Status: status, Detail: detail}}
}

// This variable is huma's one way to give its own refusals, and their schema, another shape.
func init() {
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		p := newProblem(status, message)
		for _, cause := range causes {
			fault := client.Fault{Message: cause.Error()}
			if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				fault = client.Fault{Location: detail.Location, Message: detail.Message}
			}
			p.Errors = append(p.Errors, fault)
			p.Detail += fmt.Sprintf("\n%s: %s", fault.Location, fault.Message)
		}
		return p
	}
}

// problemOf says in HTTP's terms why the framework or the job reader failed.
func problemOf(err error) *problem {
	p := newProblem(http.StatusInternalServerError, err.Error())
	tooLarge := false
	for _, fault := range faults(err) {
		p.Errors = append(p.Errors, client.Fault{Location: fault.Key, Line: fault.Line, Message: fault.Cause})
		tooLarge = tooLarge || fault.TooLarge
	}
	switch {
	case tooLarge:
		p.Status = http.StatusRequestEntityTooLarge
	case errors.Is(err, server.ErrNotFound):
		p.Status = http.StatusNotFound
	case errors.Is(err, server.ErrForbidden):
		p.Status = http.StatusForbidden
	case errors.Is(err, server.ErrStale):
		p.Status = http.StatusPreconditionFailed
	case errors.Is(err, server.ErrConflict):
		p.Status = http.StatusConflict
	case errors.Is(err, server.ErrInvalid), len(p.Errors) > 0:
		p.Status = http.StatusUnprocessableEntity
	case errors.Is(err, server.ErrInDoubt):
		p.Status = http.StatusGatewayTimeout
	case errors.Is(err, server.ErrUnavailable), errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		p.Status = http.StatusServiceUnavailable
	}
	p.Title = http.StatusText(p.Status)
	return p
}

// faults finds every fault of a file in err's tree, where errors.As finds only the first.
func faults(err error) []*jobs.Error {
	switch e := err.(type) { //nolint:errorlint // this is the unwrapping
	case *jobs.Error:
		return []*jobs.Error{e}
	case *yamlfile.Error:
		return []*jobs.Error{(*jobs.Error)(e)}
	case interface{ Unwrap() error }:
		return faults(e.Unwrap())
	case interface{ Unwrap() []error }:
		var all []*jobs.Error
		for _, part := range e.Unwrap() {
			all = append(all, faults(part)...)
		}
		return all
	}
	return nil
}

// refuse sends a problem from a handler that is not huma's.
func refuse(w http.ResponseWriter, status int, detail string) {
	if _, ok := w.(marathonWriter); ok {
		sendRefusal(w, &marathon.Refusal{Status: status, Message: detail})
		return
	}
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(newProblem(status, detail)) // fails only if the caller has left
}

// withProblems turns the mux's plain-text 404 and 405 into problems. A browser outside the API gets the page missing.
func withProblems(mux *http.ServeMux, missing http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refusal, pattern := mux.Handler(r)
		if pattern != "" {
			mux.ServeHTTP(w, r)
			return
		}
		header := headerOnly{}
		refusal.ServeHTTP(header, r)
		if allowed := header.Header().Get("Allow"); allowed != "" {
			w.Header().Set("Allow", allowed)
			refuse(w, http.StatusMethodNotAllowed, fmt.Sprintf("%.200q takes %s", r.URL.Path, allowed))
			return
		}
		list := "/openapi.json"
		if _, ok := w.(marathonWriter); ok {
			list = "Tender has a part of Marathon's, and docs/marathon-api.md"
		} else if r.Method == http.MethodGet && !strings.HasPrefix(r.URL.Path+"/", "/v1/") && strings.Contains(r.Header.Get("Accept"), "text/html") {
			missing.ServeHTTP(w, r)
			return
		}
		refuse(w, http.StatusNotFound, fmt.Sprintf("there is no route %.200q: %s lists them", r.URL.Path, list))
	})
}

// headerOnly is a ResponseWriter that keeps nothing but the header.
type headerOnly http.Header

func (h headerOnly) Header() http.Header       { return http.Header(h) }
func (headerOnly) WriteHeader(int)             {}
func (headerOnly) Write(p []byte) (int, error) { return len(p), nil }
