package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"path"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/marathon"
)

const marathonEvents = "GET /v2/events"

// marathonRules has the routes of Marathon's API, which are there only if Config asks for them.
var marathonRules = map[string]rule{
	"GET /ping":      {open: true},
	"GET /v2/info":   {level: access.Read},
	"GET /v2/leader": {level: access.Read},
	marathonEvents:   {level: access.Read, stream: true},

	"GET /v2/apps":              {level: access.Read},
	"POST /v2/apps":             {level: access.Submit, upload: true},
	"PUT /v2/apps":              {level: access.Submit, upload: true},
	"PATCH /v2/apps":            {level: access.Submit, upload: true},
	"GET /v2/apps/{path...}":    {level: access.Read},
	"POST /v2/apps/{path...}":   {level: access.Submit},
	"PUT /v2/apps/{path...}":    {level: access.Submit, upload: true},
	"PATCH /v2/apps/{path...}":  {level: access.Submit, upload: true},
	"DELETE /v2/apps/{path...}": {level: access.Submit},

	"GET /v2/tasks":               {level: access.Read},
	"POST /v2/tasks/delete":       {level: access.Submit, upload: true},
	"GET /v2/deployments":         {level: access.Read},
	"DELETE /v2/deployments/{id}": {level: access.Submit},
}

func (rt router) marathon(handler func(pattern string) http.HandlerFunc) {
	rt.capacity.streams[marathonEvents] = semaphore.NewWeighted(maxStreams)
	for pattern, rule := range marathonRules {
		rt.handle(pattern, rule, handler(pattern))
	}
}

func (r routes) marathon(rt router) {
	m := marathon.New(r.framework, r.version, rt.config.Marathon)
	handlers := m.Routes()
	handlers[marathonEvents] = func(w http.ResponseWriter, req *http.Request, _ access.Caller) error {
		s := stream{after: r.framework.LastEvent(), follow: true, text: &bytes.Buffer{}}
		watcher, err := m.Watch(req, s.text)
		if err != nil {
			return err
		}
		// marathon-lb hangs up on less than a byte a second.
		s.write, s.idle = watcher.Write, func(uint64) { s.text.WriteString(": the stream is alive\r\n\r\n") }
		r.streamEvents(rt, w, req, s)
		return nil
	}
	rt.marathon(func(pattern string) http.HandlerFunc {
		return func(w http.ResponseWriter, req *http.Request) {
			req.Body = http.MaxBytesReader(w, req.Body, maxBody)
			err := handlers[pattern](w, req, callerOf(req.Context()))
			if refusal, ok := errors.AsType[*marathon.Refusal](err); ok {
				sendRefusal(w, refusal)
			} else if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
				refuse(w, http.StatusRequestEntityTooLarge, err.Error())
			} else if errors.Is(err, io.ErrUnexpectedEOF) {
				refuse(w, http.StatusBadRequest, err.Error())
			} else if err != nil {
				sendRefusal(w, marathon.RefusalOf(problemOf(err).Problem))
			}
		}
	})
}

func sendRefusal(w http.ResponseWriter, refusal *marathon.Refusal) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refusal.Status)
	sendJSON(w, refusal)
}

// marathonWriter has refuse write in Marathon's form.
type marathonWriter struct{ http.ResponseWriter }

func (w marathonWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// asMarathon prepares a request for Marathon's API, if it is one.
func asMarathon(config Config, w http.ResponseWriter, r *http.Request) http.ResponseWriter {
	// Clients append an ID such as /shop/web to /v2/apps/, and follow no redirect with a body.
	clean := path.Clean(r.URL.Path)
	if config.Marathon == nil || !strings.HasPrefix(clean, "/v2/") && clean != "/ping" {
		return w
	}
	r.URL.Path, r.URL.RawPath = clean, ""
	return marathonWriter{w}
}

// marathonToken finds a token where Marathon's clients can put one. A browser adds a password that it
// knows to the requests of any page, so it is never asked for one, and none is taken from it.
func marathonToken(r *http.Request) (token string, found bool) {
	if _, ruled := marathonRules[r.Pattern]; !ruled {
		return "", false
	}
	if _, password, isBasic := r.BasicAuth(); isBasic {
		return password, r.Header.Get("Origin") == "" && r.Header.Get("Sec-Fetch-Site") == ""
	}
	return strings.CutPrefix(r.Header.Get("Authorization"), "token=")
}
