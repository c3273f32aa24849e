package marathon

import (
	"net/http"
	"slices"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/convert"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/jobs"
)

// version is what never changes about a version of a job.
type version struct {
	number    uint64
	created   time.Time
	by, cause string
	// stamp is its name here. It is in milliseconds, and later than that of the one before.
	stamp      time.Time
	onlyScales bool
}

// timeline has a job's versions, oldest first. It is shared, and never changed.
type timeline []version

func (t timeline) newest() version { return t[len(t)-1] }

func (t timeline) numbered(number uint64) (version, bool) {
	if i := slices.IndexFunc(t, func(v version) bool { return v.number == number }); i >= 0 {
		return t[i], true
	}
	return version{}, false
}

// lastConfigChange is the oldest that is kept, if all since have only scaled.
func (t timeline) lastConfigChange() version {
	for _, v := range slices.Backward(t) {
		if !v.onlyScales {
			return v
		}
	}
	return t[0]
}

func onlyScales(changes []jobs.Change) bool {
	return len(changes) == 1 && changes[0].Key == "instances"
}

// timelineOf remembers its answers, as a history is costly and load balancers list all apps at every event.
func (m *API) timelineOf(job client.Job) (timeline, error) {
	current := func(t timeline) bool {
		return len(t) > 0 && t.newest().number == job.Version && t.newest().created.Equal(job.Updated)
	}
	m.mu.Lock()
	t := m.timelines[job.Name]
	m.mu.Unlock()
	if current(t) {
		return t, nil
	}
	history, err := m.framework.History(job.Name)
	if err != nil {
		return nil, err
	}
	t = nil
	for _, v := range history.Versions {
		stamp := v.Created.Truncate(time.Millisecond)
		if len(t) > 0 && !stamp.After(t.newest().stamp) {
			stamp = t.newest().stamp.Add(time.Millisecond)
		}
		if v.Version <= job.Version {
			t = append(t, version{v.Version, v.Created, v.By, v.Cause, stamp, onlyScales(v.Changes)})
		}
	}
	if !current(t) {
		return nil, server.ErrNotFound // the name is another job's by now
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.timelines[job.Name] = t
	return t, nil
}

func (a *app) versionAt(text string) (version, error) {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return version{}, invalid("version", "%.60q is not a time such as %s", text, timestamp(a.Updated))
	}
	if i := slices.IndexFunc(a.versions, func(v version) bool { return v.stamp.Equal(at) }); i >= 0 {
		return a.versions[i], nil
	}
	return version{}, a.noVersion(at)
}

func (a *app) noVersion(at time.Time) error {
	return refusef(http.StatusNotFound, "App '%s' does not exist in version %s", a.id, timestamp(at))
}

func (c *call) specAt(a *app, v version) (jobs.Spec, error) {
	history, err := c.framework.History(a.Name)
	if err != nil {
		return jobs.Spec{}, err
	}
	i := slices.IndexFunc(history.Versions, func(kept client.Version) bool { return kept.Version == v.number })
	if i < 0 {
		return jobs.Spec{}, a.noVersion(v.stamp)
	}
	return history.Versions[i].Spec, nil
}

func (c *call) getVersions(a *app, which string) error {
	if which == "" {
		var stamps []string
		for _, v := range slices.Backward(a.versions) {
			stamps = append(stamps, timestamp(v.stamp))
		}
		return c.send(http.StatusOK, map[string][]string{"versions": stamps})
	}
	v, err := a.versionAt(which)
	if err != nil {
		return err
	}
	spec, err := c.specAt(a, v)
	if err != nil {
		return err
	}
	ports := convert.ServicePorts(spec)
	a.keepPorts(ports)
	return c.send(http.StatusOK, definitionOf(spec, ports, a.versions[:slices.Index(a.versions, v)+1]))
}
