package api

import (
	"net/http"

	"golang.org/x/sync/semaphore"

	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/internal/web"
)

// pages mounts the web pages, which draw on the same room as the API. They check levels themselves,
// as only they know the cookie. A replica's front has no framework, and passes forward instead.
// It returns the page for a URL that has no route.
func (rt router) pages(f *server.Framework, forward func(web.Route, http.ResponseWriter, *http.Request) error) (missing http.Handler) {
	config := web.Config{
		Version: rt.config.Version, Identify: rt.identify, FindToken: rt.config.FindToken, Forward: forward,
		StatusOf: func(err error) int { return problemOf(err).Status },
		Admit: func(route web.Route, w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
			rt.capacity.admit(rule{stream: route.Slow, upload: route.Upload, form: r.Method == http.MethodPost}, w, r, next)
		},
	}
	if rt.config.Replica != nil {
		config.Replicas = rt.config.Replica.Members
	}
	for route, handler := range web.New(f, config) {
		if route == web.Missing {
			missing = handler
			continue
		}
		if route.Slow {
			rt.capacity.streams[route.Pattern] = semaphore.NewWeighted(maxPageReads)
		}
		rt.mux.HandleFunc(route.Pattern, handler)
	}
	return missing
}
