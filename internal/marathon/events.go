package marathon

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/convert"
)

// Watcher turns Tender's events into Marathon's, for one stream.
type Watcher struct {
	*API
	types []string // none stands for all
	text  *bytes.Buffer
	// versions is by job, and still has one that was deleted by the time that its events are read.
	versions map[string]timeline
	// open has, by job, the deployment whose end is yet to be told.
	open map[string]*deployment
}

// header is what every event has.
type header struct {
	Type      string `json:"eventType"`
	Timestamp string `json:"timestamp"`
}

func (h header) kind() string { return h.Type }

// Watch writes the first event of a stream to text, where all others go too.
func (m *API) Watch(r *http.Request, text *bytes.Buffer) (*Watcher, error) {
	all, err := m.catalog()
	if err != nil {
		return nil, err
	}
	w := &Watcher{m, r.URL.Query()["event_type"], text, map[string]timeline{}, map[string]*deployment{}}
	for _, a := range all.byID {
		if w.versions[a.Name] = a.versions; a.deployment != nil && !a.reverted() {
			w.open[a.Name] = a.deployment
		}
	}
	w.emit(struct {
		header
		Address string `json:"remoteAddress"`
	}{header{"event_stream_attached", timestamp(time.Now())}, r.RemoteAddr})
	return w, nil
}

func (w *Watcher) wants(kind string) bool { return len(w.types) == 0 || slices.Contains(w.types, kind) }

func (w *Watcher) emit(event interface{ kind() string }) {
	if w.wants(event.kind()) {
		data, _ := json.Marshal(event) // it has nothing that could fail
		fmt.Fprintf(w.text, "event: %s\r\ndata: %s\r\n\r\n", event.kind(), data)
	}
}

// Write translates events. After an error the stream must end, upon which clients read everything afresh.
func (w *Watcher) Write(events []client.Event) (err error) {
	var all catalog
	if slices.ContainsFunc(events, func(e client.Event) bool {
		return e.Type == "job.created" || e.Type == "job.updated" && w.versions[e.Job] != nil
	}) {
		if all, err = w.catalog(); err != nil {
			return err
		}
	}
	for _, e := range events {
		id, _ := convert.AppID(e.Job)
		if a := all.byID[id]; a != nil && a.Name == e.Job && (e.Type == "job.created" || e.Type == "job.updated") {
			w.versions[e.Job] = a.versions
			w.posted(e, a)
		}
		if e.Type == client.EventsMissed {
			return errors.New(e.Message)
		}
		if w.versions[e.Job] != nil {
			w.translate(e, id)
		}
	}
	return nil
}

// posted has the app as it is by now.
func (w *Watcher) posted(e client.Event, a *app) {
	w.emit(struct {
		header
		ClientIP   string     `json:"clientIp"`
		URI        string     `json:"uri"`
		Definition definition `json:"appDefinition"`
	}{header{"api_post_event", timestamp(e.Time)}, "", "/v2/apps" + a.id, definitionOf(a.Spec, a.ports, a.versions)})
}

func (w *Watcher) translate(e client.Event, id string) {
	switch e.Type {
	case "job.created", "job.updated", "job.deleting":
		v, kept := w.versions[e.Job].numbered(e.Version)
		next := deploymentOf(id, v, e.Type == "job.deleting")
		if d := w.open[e.Job]; d != nil && d.ID != next.ID {
			w.ended(e, "another deployment has taken over")
		}
		if kept {
			w.open[e.Job] = next
		}
	case "rollout.succeeded", "rollout.failed": // only the second has a message
		if d := w.open[e.Job]; d != nil && d.CurrentActions[0].Action != stopAction {
			w.ended(e, e.Message)
		}
	case "job.deleted":
		w.emit(struct {
			header
			AppID string `json:"appId"`
		}{header{"app_terminated_event", timestamp(e.Time)}, id})
		w.ended(e, "")
		delete(w.versions, e.Job)
	case "task.state", "task.stopping":
		w.status(e, id)
	case "task.healthy", "task.unhealthy":
		w.emit(struct {
			header
			AppID      string `json:"appId"`
			InstanceID string `json:"instanceId"`
			Version    string `json:"version"`
			Alive      bool   `json:"alive"`
		}{header{"health_status_changed_event", timestamp(e.Time)}, id, e.TaskID, w.versions[e.Job].stampOf(e.Version, e.Time), e.Type == "task.healthy"})
	}
}

// ended tells of a job's deployment: that it has failed, or once all its apps are done that it has succeeded.
func (w *Watcher) ended(e client.Event, failure string) {
	d := w.open[e.Job]
	if d == nil {
		return
	}
	delete(w.open, e.Job)
	kind := "deployment_success"
	if failure != "" {
		kind = "deployment_failed"
		maps.DeleteFunc(w.open, func(_ string, other *deployment) bool { return other.ID == d.ID })
	}
	for _, other := range w.open {
		if other.ID == d.ID {
			other.join(d)
			return
		}
	}
	type plan struct {
		ID      string `json:"id"`
		Steps   []step `json:"steps"`
		Version string `json:"version"`
	}
	w.emit(struct {
		header
		ID     string `json:"id"`
		Plan   plan   `json:"plan"`
		Reason string `json:"reason,omitempty"`
	}{header{kind, timestamp(e.Time)}, d.ID, plan{d.ID, d.Steps, d.Version}, failure})
}

func (w *Watcher) status(e client.Event, id string) {
	const kind = "status_update_event"
	if !w.wants(kind) || e.State == "TASK_CLEANING" && e.Type == "task.state" { // Mesos knows of no such change
		return
	}
	t, _ := w.framework.Task(e.TaskID) // the last tasks of a deleted job have gone with it, and have no host
	w.emit(struct {
		header
		AppID   string `json:"appId"`
		TaskID  string `json:"taskId"`
		Status  string `json:"taskStatus"`
		Message string `json:"message"`
		AgentID string `json:"slaveId"`
		Host    string `json:"host"`
		Ports   []int  `json:"ports"`
		Version string `json:"version"`
	}{
		header{kind, timestamp(e.Time)}, id, e.TaskID, stateOf(e.State, e.Type == "task.stopping"), e.Message,
		e.AgentID, t.Hostname, portsOf(t), w.versions[e.Job].stampOf(e.Version, e.Time),
	})
}
