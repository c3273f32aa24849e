// Package marathon answers the part of Marathon's API that deploy scripts and load balancers use.
// It stores nothing: an app is a service, and a deployment is the rollout of its newest version.
// Whoever mounts it checks tokens, levels and limits.
package marathon

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/server"
)

// apiVersion is the release of Marathon whose shapes these are. Clients choose their spellings by it.
const apiVersion = "1.11.0"

// API is Marathon's, on one framework.
type API struct {
	framework *server.Framework
	version   string
	log       *slog.Logger

	// writing is held from reading the apps to changing them, so that no service port is given out twice.
	writing sync.Mutex

	mu sync.Mutex
	// timelines and dismissed are by job. The second has the ID of a deployment that is no longer listed.
	timelines map[string]timeline
	dismissed map[string]string
}

// New takes the program's version, and logs what it cannot carry over.
func New(f *server.Framework, version string, log *slog.Logger) *API {
	return &API{framework: f, version: version, log: log, timelines: map[string]timeline{}, dismissed: map[string]string{}}
}

// Handler has written nothing but headers if it fails. The error is a *Refusal, or the framework's.
type Handler func(http.ResponseWriter, *http.Request, access.Caller) error

// Routes has all but the event stream, for which there is Watch.
func (m *API) Routes() map[string]Handler {
	handlers := map[string]func(*call) error{
		"GET /ping":                   (*call).ping,
		"GET /v2/info":                (*call).info,
		"GET /v2/leader":              func(c *call) error { return c.send(http.StatusOK, map[string]string{"leader": c.r.Host}) },
		"GET /v2/apps":                (*call).listApps,
		"POST /v2/apps":               (*call).createApp,
		"PUT /v2/apps":                (*call).updateApps,
		"PATCH /v2/apps":              (*call).updateApps,
		"GET /v2/apps/{path...}":      (*call).getBelowApps,
		"POST /v2/apps/{path...}":     (*call).restartApp,
		"PUT /v2/apps/{path...}":      (*call).updateApp,
		"PATCH /v2/apps/{path...}":    (*call).updateApp,
		"DELETE /v2/apps/{path...}":   (*call).deleteBelowApps,
		"GET /v2/tasks":               (*call).listTasks,
		"POST /v2/tasks/delete":       (*call).killByID,
		"GET /v2/deployments":         (*call).listDeployments,
		"DELETE /v2/deployments/{id}": (*call).cancelDeployment,
	}
	routes := map[string]Handler{}
	for pattern, handler := range handlers {
		routes[pattern] = func(w http.ResponseWriter, r *http.Request, by access.Caller) error {
			c := &call{API: m, w: w, r: r, by: by}
			if err := c.readSwitches(); err != nil {
				return err
			}
			return handler(c)
		}
	}
	return routes
}

// call is one request.
type call struct {
	*API
	w  http.ResponseWriter
	r  *http.Request
	by access.Caller

	force, partial, scale, wipe, strict bool
}

func (c *call) readSwitches() (err error) {
	c.partial = true
	for name, value := range map[string]*bool{"force": &c.force, "partialUpdate": &c.partial, "scale": &c.scale, "wipe": &c.wipe, "strict": &c.strict} {
		if text := c.r.URL.Query().Get(name); text != "" {
			if *value, err = strconv.ParseBool(strings.ToLower(text)); err != nil {
				return refusef(http.StatusBadRequest, "%s=%.40q is neither true nor false", name, text)
			}
		}
	}
	return nil
}

// below reads the path of one of an app's lists, such as shop/web/tasks, or of an item in it.
// As in Marathon, that reading wins over an app that is named so.
func (c *call) below(list string) (id, item string, found bool) {
	id = path.Join("/", c.r.PathValue("path"))
	for range 2 {
		if parent := path.Dir(id); path.Base(id) == list && parent != "/" {
			return parent, item, true
		}
		id, item = path.Dir(id), path.Base(id)
	}
	return "", "", false
}

func (c *call) appID() string { return path.Join("/", c.r.PathValue("path")) }

func decode[T any](r *http.Request) (body T, err error) {
	data, err := io.ReadAll(transform.NewReader(r.Body, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return body, fmt.Errorf("cannot read the body: %w", err)
	}
	if err := json.Unmarshal(data, &body); err != nil {
		return body, notJSON(err)
	}
	return body, nil
}

func (c *call) send(status int, body any) error {
	c.w.Header().Set("Content-Type", "application/json")
	c.w.WriteHeader(status)
	_ = json.NewEncoder(c.w).Encode(body) // fails only if the caller has left
	return nil
}

func (c *call) sendText(text string) error {
	c.w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(c.w, text) // fails only if the caller has left
	return nil
}

func (c *call) accepts(mediaType string) bool {
	return strings.Contains(strings.ToLower(c.r.Header.Get("Accept")), mediaType)
}

func (c *call) ping() error {
	if c.accepts("application/json") {
		return c.send(http.StatusOK, "pong")
	}
	return c.sendText("pong")
}

// info, like /v2/leader, names the server that was asked as the leader, since each replica forwards.
func (c *call) info() error {
	status, err := c.framework.Status()
	if err != nil {
		return err
	}
	type config struct {
		Master  string `json:"master"`
		PortMin int    `json:"local_port_min"`
		PortMax int    `json:"local_port_max"`
	}
	return c.send(http.StatusOK, struct {
		Name        string   `json:"name"`
		Version     string   `json:"version"`
		Build       string   `json:"buildref"`
		Elected     bool     `json:"elected"`
		Leader      string   `json:"leader"`
		FrameworkID string   `json:"frameworkId"`
		Config      config   `json:"marathon_config"`
		ZooKeeper   struct{} `json:"zookeeper_config"`
		HTTP        struct{} `json:"http_config"`
	}{
		Name: "tender", Version: apiVersion, Build: c.version, Elected: true, Leader: c.r.Host, FrameworkID: status.FrameworkID,
		Config: config{status.Master, firstServicePort, firstServicePort + servicePorts},
	})
}

// timestamp writes a time as Marathon does, and the zero time as "".
func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}
