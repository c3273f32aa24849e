package marathon

import (
	"cmp"
	"errors"
	"hash/crc32"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/convert"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/jobs"
)

// Service ports are given out from Marathon's default range.
const firstServicePort, servicePorts = 10000, 10000

const page = 10000

// app is a service, as it was at one moment.
type app struct {
	client.Job
	id       string
	ports    []uint32 // its service ports
	versions timeline
	// deployment is under way, or nil.
	deployment *deployment
}

func (a *app) deleting() bool { return a.State == client.Deleting }

// catalog has all apps by ID, also those that are being deleted.
type catalog struct {
	byID map[string]*app
	// taken has the service ports.
	taken map[uint32]bool
}

func (m *API) catalog() (catalog, error) {
	all := catalog{map[string]*app{}, map[uint32]bool{0: true}}
	for after, more := "", true; more; more = after != "" {
		list, err := m.framework.Jobs(after, page)
		if err != nil {
			return all, err
		}
		for _, job := range list.Jobs {
			if job.Spec.Kind != jobs.Service {
				continue
			}
			if a, err := m.appOf(job); err != nil {
				return all, err
			} else if a != nil {
				all.byID[a.id] = a
			}
		}
		after = list.Next
	}
	m.forgetAllBut(all)
	all.lendPorts()
	return all, nil
}

// appOf is nil for a service whose name is no ID, or that has gone since it was listed.
func (m *API) appOf(job client.Job) (*app, error) {
	id, isApp := convert.AppID(job.Name)
	if !isApp {
		return nil, nil
	}
	versions, err := m.timelineOf(job)
	if errors.Is(err, server.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	a := &app{Job: job, id: id, ports: convert.ServicePorts(job.Spec), versions: versions}
	m.mu.Lock()
	defer m.mu.Unlock()
	if d := a.unfinished(); d != nil && m.dismissed[a.Name] != d.ID {
		a.deployment = d
	}
	return a, nil
}

func (m *API) forgetAllBut(all catalog) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.timelines) == len(all.byID) {
		return
	}
	maps.DeleteFunc(m.timelines, func(name string, _ timeline) bool { id, _ := convert.AppID(name); return all.byID[id] == nil })
	maps.DeleteFunc(m.dismissed, func(name, _ string) bool { return m.timelines[name] == nil })
}

// lendPorts gives service ports to the jobs whose files name none. They are not stored, as a
// changed label would replace the tasks. The oldest job chooses first, so a new one moves none.
func (all catalog) lendPorts() {
	var lacking []*app
	for _, a := range all.byID {
		if all.take(a.ports); slices.Contains(a.ports, 0) {
			lacking = append(lacking, a)
		}
	}
	slices.SortFunc(lacking, func(a, b *app) int { return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.id, b.id)) })
	for _, a := range lacking {
		all.fill(a.Name, a.ports)
	}
}

func (all catalog) take(ports []uint32) {
	for _, port := range ports {
		all.taken[port] = true
	}
}

// fill puts a free service port in place of each 0, as long as there are any.
func (all catalog) fill(name string, ports []uint32) {
	for i := range ports {
		first := crc32.ChecksumIEEE([]byte(name+" "+strconv.Itoa(i))) % servicePorts
		for step := uint32(0); ports[i] == 0 && step < servicePorts; step++ {
			if port := firstServicePort + (first+step)%servicePorts; !all.taken[port] {
				ports[i], all.taken[port] = port, true
			}
		}
	}
}

// keepPorts puts in place of each 0 the service port that the app has there.
func (a *app) keepPorts(ports []uint32) {
	for i := range min(len(ports), len(a.ports)) {
		if ports[i] == 0 && !slices.Contains(ports, a.ports[i]) {
			ports[i] = a.ports[i]
		}
	}
}

// assignPorts settles the service ports of a job that is to replace old, which may be nil.
func (all catalog) assignPorts(spec *jobs.Spec, old *app) error {
	ports := convert.ServicePorts(*spec)
	if all.take(ports); old != nil {
		old.keepPorts(ports)
	}
	if all.fill(spec.Name, ports); slices.Contains(ports, 0) {
		return refusef(http.StatusConflict, "all %d service ports from %d on are in use; give the app others", servicePorts, firstServicePort)
	}
	if convert.SetServicePorts(spec, ports); old == nil || len(ports) == 0 || !slices.Equal(ports, old.ports) {
		return nil
	}
	// Another label for the same ports would replace the tasks.
	if spec.Labels[convert.ServicePortsLabel] = old.Spec.Labels[convert.ServicePortsLabel]; spec.Labels[convert.ServicePortsLabel] == "" {
		delete(spec.Labels, convert.ServicePortsLabel)
	}
	return nil
}

// find does not find an app that is being deleted, which in Marathon is gone at once.
func (all catalog) find(id string) (*app, error) {
	if a := all.byID[id]; a != nil && !a.deleting() {
		return a, nil
	}
	return nil, noApp(id)
}

func (all catalog) sorted() []*app {
	return slices.SortedFunc(maps.Values(all.byID), func(a, b *app) int { return strings.Compare(a.id, b.id) })
}

// within gives the apps of a group, such as "/shop/", and of those below it.
func (all catalog) within(group string) []*app {
	return slices.DeleteFunc(all.sorted(), func(a *app) bool { return a.deleting() || !strings.HasPrefix(a.id, group) })
}

// named gives one app, or for an ID such as /shop/* those of a group.
func (all catalog) named(id string) (apps []*app, isGroup bool, err error) {
	if !strings.HasSuffix(id, "/*") {
		a, err := all.find(id)
		return []*app{a}, false, err
	}
	if apps = all.within(strings.TrimSuffix(id, "*")); len(apps) == 0 && id != "/*" {
		err = refusef(http.StatusNotFound, "Group '%.200s' does not exist", strings.TrimSuffix(id, "/*"))
	}
	return apps, true, err
}
