package scheduler

import (
	"cmp"

	"github.com/tender/tender/jobs"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// tcp is the protocol of every port.
var tcp = "tcp"

// wiring holds the parts of an ACCEPT's TaskInfos that name a task's own ports.
type wiring struct {
	discoveries slab[protos.DiscoveryInfo]
	portLists   slab[protos.Ports]
	ports       slab[protos.Port]
	checks      slab[protos.HealthCheck]
	httpChecks  slab[protos.HealthCheck_HTTPCheckInfo]
	tcpChecks   slab[protos.HealthCheck_TCPCheckInfo]
	containers  slab[protos.ContainerInfo]
	dockers     slab[protos.ContainerInfo_DockerInfo]
	dockerMaps  slab[protos.ContainerInfo_DockerInfo_PortMapping]
	networks    slab[protos.NetworkInfo]
	networkMaps slab[protos.NetworkInfo_PortMapping]
}

// slab hands out pieces of one array. A kind of part that no task needs costs nothing.
type slab[T any] []T

// take makes room for as many tasks as are left, within reason: those may be of other jobs.
func (s *slab[T]) take(n, left int) []T {
	if len(*s) < n {
		*s = make([]T, max(n, min(n*left, 1024)))
	}
	piece := (*s)[:n:n]
	*s = (*s)[n:]
	return piece
}

func (s *slab[T]) copy(of *T, left int) *T {
	own := &s.take(1, left)[0]
	*own = *of
	return own
}

// wire replaces the parts of info that are the template's with copies that have
// the task's ports. Left counts this task and those after it.
func (w *wiring) wire(info *protos.TaskInfo, shared *template, ports []tasks.Port, left int) {
	if info.Discovery != nil {
		info.Discovery = w.discoveries.copy(info.Discovery, left)
		info.Discovery.Ports = w.portLists.copy(&protos.Ports{Ports: w.ports.take(len(ports), left)}, left)
		for i, port := range ports {
			info.Discovery.Ports.Ports[i] = protos.Port{Number: port.Host, Protocol: &tcp}
			if port.Name != "" {
				info.Discovery.Ports.Ports[i].Name = &shared.spec.Ports[i].Name
			}
		}
	}
	if check := info.HealthCheck; check != nil && check.Command == nil {
		// Mesos checks from inside the task's network, where the agent's port means nothing.
		check, port := w.checks.copy(check, left), shared.listensOn(ports, shared.checkedPort)
		if check.HTTP != nil {
			check.HTTP = w.httpChecks.copy(&protos.HealthCheck_HTTPCheckInfo{Port: port, Path: check.HTTP.Path}, left)
		} else {
			check.TCP = w.tcpChecks.copy(&protos.HealthCheck_TCPCheckInfo{Port: port}, left)
		}
		info.HealthCheck = check
	}
	if shared.spec.Network == jobs.Bridge {
		info.Container = w.containers.copy(info.Container, left)
		w.mapPorts(info.Container, shared, ports, left)
	}
}

func (w *wiring) mapPorts(container *protos.ContainerInfo, shared *template, ports []tasks.Port, left int) {
	if container.Docker != nil {
		container.Docker = w.dockers.copy(container.Docker, left)
		container.Docker.PortMappings = w.dockerMaps.take(len(ports), left)
		for i, port := range ports {
			container.Docker.PortMappings[i] = protos.ContainerInfo_DockerInfo_PortMapping{HostPort: port.Host, ContainerPort: shared.listensOn(ports, i), Protocol: &tcp}
		}
		return
	}
	mappings := w.networkMaps.take(len(ports), left)
	for i, port := range ports {
		mappings[i] = protos.NetworkInfo_PortMapping{HostPort: port.Host, ContainerPort: shared.listensOn(ports, i), Protocol: &tcp}
	}
	networks := w.networks.take(1, left)
	networks[0] = protos.NetworkInfo{Name: container.NetworkInfos[0].Name, PortMappings: mappings}
	container.NetworkInfos = networks
}

// listensOn is the number that the task itself knows its port i by.
func (shared *template) listensOn(ports []tasks.Port, i int) uint32 {
	return cmp.Or(shared.spec.Ports[i].Container, ports[i].Host)
}
