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

func (w *wiring) reset() {
	w.discoveries.reset()
	w.portLists.reset()
	w.ports.reset()
	w.checks.reset()
	w.httpChecks.reset()
	w.tcpChecks.reset()
	w.containers.reset()
	w.dockers.reset()
	w.dockerMaps.reset()
	w.networks.reset()
	w.networkMaps.reset()
}

// wire replaces the parts of info that are the template's with copies that have
// the task's ports.
func (w *wiring) wire(info *protos.TaskInfo, shared *template, ports []tasks.Port) {
	if info.Discovery != nil {
		info.Discovery = w.discoveries.copy(info.Discovery)
		info.Discovery.Ports = w.portLists.copy(&protos.Ports{Ports: w.ports.take(len(ports))})
		for i, port := range ports {
			info.Discovery.Ports.Ports[i] = protos.Port{Number: port.Host, Protocol: &tcp}
			if port.Name != "" {
				info.Discovery.Ports.Ports[i].Name = &shared.spec.Ports[i].Name
			}
		}
	}
	if check := info.HealthCheck; check != nil && check.Command == nil {
		// Mesos checks from inside the task's network, where the agent's port means nothing.
		check, port := w.checks.copy(check), shared.listensOn(ports, shared.checkedPort)
		if check.HTTP != nil {
			check.HTTP = w.httpChecks.copy(&protos.HealthCheck_HTTPCheckInfo{Port: port, Path: check.HTTP.Path})
		} else {
			check.TCP = w.tcpChecks.copy(&protos.HealthCheck_TCPCheckInfo{Port: port})
		}
		info.HealthCheck = check
	}
	if shared.spec.Network == jobs.Bridge {
		info.Container = w.containers.copy(info.Container)
		w.mapPorts(info.Container, shared, ports)
	}
}

func (w *wiring) mapPorts(container *protos.ContainerInfo, shared *template, ports []tasks.Port) {
	if container.Docker != nil {
		container.Docker = w.dockers.copy(container.Docker)
		container.Docker.PortMappings = w.dockerMaps.take(len(ports))
		for i, port := range ports {
			container.Docker.PortMappings[i] = protos.ContainerInfo_DockerInfo_PortMapping{HostPort: port.Host, ContainerPort: shared.listensOn(ports, i), Protocol: &tcp}
		}
		return
	}
	mappings := w.networkMaps.take(len(ports))
	for i, port := range ports {
		mappings[i] = protos.NetworkInfo_PortMapping{HostPort: port.Host, ContainerPort: shared.listensOn(ports, i), Protocol: &tcp}
	}
	networks := w.networks.take(1)
	networks[0] = protos.NetworkInfo{Name: container.NetworkInfos[0].Name, PortMappings: mappings}
	container.NetworkInfos = networks
}

// listensOn is the number that the task itself knows its port i by.
func (shared *template) listensOn(ports []tasks.Port, i int) uint32 {
	return cmp.Or(shared.spec.Ports[i].Container, ports[i].Host)
}
