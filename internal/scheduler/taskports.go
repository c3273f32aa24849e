package scheduler

import (
	"cmp"

	"github.com/tender/tender/jobs"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// protocols has Mesos's words for what a port carries. Mesos takes one in each entry.
var protocols = map[jobs.Protocol][]*string{"": {new("tcp")}, jobs.UDP: {new("udp")}, jobs.TCPAndUDP: {new("tcp"), new("udp")}}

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
		info.Discovery.Ports = w.portLists.copy(&protos.Ports{Ports: w.ports.take(shared.portEntries())[:0]})
		for i, port := range ports {
			entry := protos.Port{Number: port.Host}
			if port.Name != "" {
				entry.Name = &shared.spec.Ports[i].Name
			}
			for _, entry.Protocol = range protocols[shared.spec.Ports[i].Protocol] {
				info.Discovery.Ports.Ports = append(info.Discovery.Ports.Ports, entry)
			}
		}
	}
	if check := info.HealthCheck; check != nil && check.Command == nil && shared.spec.Health.PortNumber == 0 {
		// Mesos checks from inside the task's network, where the agent's port means nothing.
		check, port := w.checks.copy(check), shared.listensOn(ports, shared.checkedPort)
		if check.HTTP != nil {
			check.HTTP = w.httpChecks.copy(check.HTTP)
			check.HTTP.Port = port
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
	mappings := w.networkMaps.take(shared.portEntries())[:0]
	for i, port := range ports {
		for _, protocol := range protocols[shared.spec.Ports[i].Protocol] {
			mappings = append(mappings, protos.NetworkInfo_PortMapping{HostPort: port.Host, ContainerPort: shared.listensOn(ports, i), Protocol: protocol})
		}
	}
	if container.Docker != nil {
		container.Docker = w.dockers.copy(container.Docker)
		container.Docker.PortMappings = w.dockerMaps.take(len(mappings))
		for i, mapping := range mappings {
			container.Docker.PortMappings[i] = protos.ContainerInfo_DockerInfo_PortMapping(mapping)
		}
		return
	}
	networks := w.networks.take(1)
	networks[0] = protos.NetworkInfo{Name: container.NetworkInfos[0].Name, PortMappings: mappings}
	container.NetworkInfos = networks
}

// portEntries counts a port once for each of its protocols.
func (shared *template) portEntries() (n int) {
	for _, port := range shared.spec.Ports {
		n += len(protocols[port.Protocol])
	}
	return n
}

// listensOn is the number that the task itself knows its port i by.
func (shared *template) listensOn(ports []tasks.Port, i int) uint32 {
	return cmp.Or(shared.spec.Ports[i].Container, ports[i].Host)
}
