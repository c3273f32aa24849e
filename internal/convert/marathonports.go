package convert

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tender/tender/jobs"
)

// ServicePortsLabel holds the service ports that an app asked for, in the order of its
// ports, separated by commas and with 0 for none. Only a load balancer makes anything of them.
const ServicePortsLabel = "MARATHON_SERVICE_PORTS"

// ServicePorts has one for each of a job's ports: that of its label, or else a fixed port on the agent's network, or else 0.
func ServicePorts(spec jobs.Spec) []uint32 {
	ports, labelled := make([]uint32, len(spec.Ports)), strings.Split(spec.Labels[ServicePortsLabel], ",")
	for i, port := range spec.Ports {
		if i < len(labelled) {
			if number, err := strconv.ParseUint(strings.TrimSpace(labelled[i]), 10, 16); err == nil {
				ports[i] = uint32(number)
			}
		}
		if ports[i] == 0 && spec.Network != jobs.Bridge {
			ports[i] = port.Host
		}
	}
	return ports
}

// SetServicePorts writes a job's label.
func SetServicePorts(spec *jobs.Spec, ports []uint32) {
	if delete(spec.Labels, ServicePortsLabel); !slices.ContainsFunc(ports, func(port uint32) bool { return port != 0 }) {
		return
	}
	var numbers []string
	for _, port := range ports {
		numbers = append(numbers, strconv.Itoa(int(port)))
	}
	if spec.Labels == nil {
		spec.Labels = map[string]string{}
	}
	spec.Labels[ServicePortsLabel] = strings.Join(numbers, ",")
}

// appPort is what Marathon knew of a port beyond a jobs.Port.
type appPort struct {
	// asked is the container's port, or on the agent's network the service port. It names a variable.
	asked   uint32
	service uint32
	// unmapped says that it was open only on the container's own address.
	unmapped bool
}

// network reads every spelling of networks and ports.
func (a *app) network() []appPort {
	container := a.get("container")
	mappings, old := container.get("portMappings"), container.get("docker").get("portMappings")
	if len(mappings.open()) > 0 && len(old.open()) > 0 {
		old.refuse("container.portMappings is there too, and Marathon refuses both; keep one")
	} else if len(old.open()) > 0 || !mappings.given {
		mappings = old
	}
	definitions := a.get("portDefinitions")
	repeats := func(number, definition *value) bool { return number.port() == definition.get("port").port() }
	if numbers := a.get("ports"); !definitions.given {
		definitions = numbers
	} else if !slices.EqualFunc(numbers.items(), definitions.items(), repeats) { // the API's answers have both
		numbers.lose("portDefinitions is there too, with other ports")
	}
	if len(mappings.open())+len(definitions.open())+len(a.get("ipAddress").get("discovery").get("ports").open()) > maxPorts {
		a.refuse("the app has more than %d ports", maxPorts)
		return nil
	}
	var ports []appPort
	if a.networkMode(); a.Network == jobs.Bridge {
		ports = a.mappedPorts(mappings, definitions)
	} else {
		mappings.lose("on the agent's network Marathon too ignores them")
		ports = a.hostPorts(definitions)
	}
	var services []uint32
	for _, port := range ports {
		services = append(services, port.service)
	}
	SetServicePorts(&a.Spec, services)
	return ports
}

func (a *app) networkMode() {
	networks, address, old := a.get("networks"), a.get("ipAddress"), a.get("container").get("docker").get("network")
	source, mode, name := old, old.choice("", "HOST", "BRIDGE", "USER", "NONE"), address.get("networkName").text()
	address.loseAll("groups labels", noNetworkLabels)
	switch list := networks.items(); {
	case len(list) > 0 && (address.given || old.given):
		networks.refuse("cannot go with the older ipAddress or container.docker.network, and Marathon too refuses that; keep one spelling")
		return
	case len(list) > 1:
		networks.refuse("a job joins one network")
		return
	case len(list) == 1:
		modes := map[string]string{"host": "HOST", "container/bridge": "BRIDGE", "container": "USER"}
		source, name = list[0], list[0].get("name").text()
		mode = modes[source.get("mode").choice("container", "host", "container/bridge", "container")]
		source.get("labels").lose(noNetworkLabels)
	case mode == "" && address.given:
		if source, mode = address, "USER"; name == "mesos-bridge" {
			mode = "BRIDGE"
		}
	}
	switch {
	case mode == "" || mode == "HOST":
	case a.Image == "":
		source.refuse("in Tender only a job with an image has a network of its own")
	case mode == "NONE":
		a.noNetwork()
	case mode == "BRIDGE" && (name == "" || !networks.given): // with a name, it is how DefinitionOf writes network_name
		a.Network = jobs.Bridge
	case name == "":
		source.refuse("the network has no name; give the one that Marathon had as --default_network_name")
	default:
		a.Network, a.NetworkName = jobs.Bridge, name
	}
}

const (
	noServicePorts = "Tender opens no service port; the label " + ServicePortsLabel + " keeps the number for a load balancer"
	noPortLabels   = "a port has no labels, and Tender has no virtual addresses; use discovery"
)

func (a *app) hostPorts(definitions *value) (ports []appPort) {
	required := a.get("requirePorts").flag()
	a.get("ipAddress").get("discovery").lose("on the agent's network Marathon too ignores it")
	if !definitions.given {
		a.Ports = []jobs.Port{{Name: "default"}}
		return []appPort{{}}
	}
	for _, v := range definitions.items() {
		var port jobs.Port
		if v.isMapping() {
			port.Name, port.Protocol = v.get("name").text(), protocol(v.get("protocol"))
			v.get("labels").lose(noPortLabels)
			v = v.get("port")
		}
		if required {
			port.Host = v.port()
		} else if v.port() != 0 && !a.served {
			v.note("without requirePorts this is a service port, and the task gets any; %s", noServicePorts)
		}
		a.Ports, ports = append(a.Ports, port), append(ports, appPort{asked: v.port(), service: v.port()})
	}
	return ports
}

func (a *app) mappedPorts(mappings, definitions *value) (ports []appPort) {
	a.ignore("requirePorts") // a mapping's hostPort is always required
	add := func(v *value, port jobs.Port, mapped bool, service uint32) {
		unmapped := !mapped && a.NetworkName != ""
		if unmapped {
			v.note("the port is reached through one of the agent too, as all of Tender's are")
		}
		a.Ports, ports = append(a.Ports, port), append(ports, appPort{port.Container, service, unmapped})
	}
	for _, v := range mappings.items() {
		host, service := v.get("hostPort"), v.get("servicePort")
		if service.port() != 0 && !a.served {
			service.note(noServicePorts)
		}
		v.get("labels").lose(noPortLabels)
		v.ignore("networkNames") // there is one network
		add(v, jobs.Port{Name: v.get("name").text(), Host: host.port(), Container: v.get("containerPort").port(), Protocol: protocol(v.get("protocol"))}, host.given, service.port())
	}
	discovered := a.get("ipAddress").get("discovery").get("ports")
	for _, v := range discovered.items() {
		v.get("labels").lose(noPortLabels)
		add(v, jobs.Port{Name: v.get("name").text(), Container: v.get("number").port(), Protocol: protocol(v.get("protocol"))}, false, 0)
	}
	if !mappings.given && len(ports) == 0 {
		add(a.value, jobs.Port{Name: "default"}, false, 0)
	}
	// Marathon takes only the number of the definitions, and its answers repeat the service ports there.
	for i, v := range definitions.items() {
		if i >= len(ports) {
			add(v, jobs.Port{}, false, 0)
		}
		number := v
		if v.isMapping() {
			v.ignore("name protocol labels")
			number = v.get("port")
		}
		number.lose("beside a container's network Marathon too ignores it", "0", strconv.Itoa(int(ports[i].service)))
	}
	return ports
}

// portVariables adds to Tender's those that Marathon has.
func (a *app) portVariables(ports []appPort) {
	var assigned []string
	for i, port := range ports {
		number, names := portValue(i), []string{portVariable(i)}
		if port.unmapped && port.asked != 0 {
			number = strconv.Itoa(int(port.asked))
		} else {
			assigned = append(assigned, number)
		}
		if port.asked != 0 {
			names = append(names, "PORT_"+strconv.Itoa(int(port.asked)))
		}
		if name := a.Ports[i].Name; name != "" {
			names = append(names, "PORT_"+strings.ToUpper(name), a.Ports[i].Variable())
		}
		for _, name := range names {
			if number != portValue(i) || name != portVariable(i) && name != a.Ports[i].Variable() {
				a.setTaskEnv(name, number)
			}
		}
	}
	if len(assigned) > 0 {
		a.setTaskEnv("PORT", assigned[0])
		a.setTaskEnv("PORTS", strings.Join(assigned, ","))
	}
}
