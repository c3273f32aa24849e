package convert

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/jobs"
)

// Definition is a service as Marathon writes an app. It has only what is in force.
type Definition struct {
	ID                    string                  `json:"id"`
	Cmd                   string                  `json:"cmd,omitempty"`
	Args                  []string                `json:"args,omitempty"`
	User                  string                  `json:"user,omitempty"`
	Instances             int                     `json:"instances"`
	CPUs                  float64                 `json:"cpus"`
	Mem                   float64                 `json:"mem"`
	Disk                  float64                 `json:"disk"`
	GPUs                  float64                 `json:"gpus"`
	Env                   map[string]variable     `json:"env"`
	Secrets               map[string]secretSource `json:"secrets,omitempty"`
	Labels                map[string]string       `json:"labels"`
	Constraints           [][]string              `json:"constraints"`
	Fetch                 []artifact              `json:"fetch"`
	Container             *container              `json:"container,omitempty"`
	Networks              []network               `json:"networks"`
	PortDefinitions       []portDefinition        `json:"portDefinitions,omitzero"`
	RequirePorts          bool                    `json:"requirePorts"`
	HealthChecks          []healthCheck           `json:"healthChecks"`
	UpgradeStrategy       upgradeStrategy         `json:"upgradeStrategy"`
	UnreachableStrategy   unreachableStrategy     `json:"unreachableStrategy"`
	KillGracePeriod       int                     `json:"taskKillGracePeriodSeconds"`
	Role                  string                  `json:"role"`
	AcceptedResourceRoles []string                `json:"acceptedResourceRoles,omitempty"`
}

type (
	variable     struct{ text, secret string }
	secretSource struct {
		Source string `json:"source"`
	}
	artifact struct {
		URI        string `json:"uri"`
		Extract    bool   `json:"extract"`
		Executable bool   `json:"executable"`
		Cache      bool   `json:"cache"`
		DestPath   string `json:"destPath,omitempty"`
	}
	container struct {
		Type         string        `json:"type"`
		Docker       *docker       `json:"docker,omitempty"`
		PortMappings []portMapping `json:"portMappings,omitzero"`
		Volumes      []volume      `json:"volumes"`
	}
	docker struct {
		Image      string      `json:"image"`
		ForcePull  bool        `json:"forcePullImage"`
		Privileged bool        `json:"privileged"`
		Parameters []parameter `json:"parameters"`
	}
	parameter struct {
		Key   string `json:"key"`
		Value string `json:"value"`
	}
	volume struct {
		ContainerPath string `json:"containerPath"`
		HostPath      string `json:"hostPath,omitempty"`
		Mode          string `json:"mode"`
		Persistent    struct {
			Size float64 `json:"size"`
		} `json:"persistent,omitzero"`
	}
	network struct {
		Mode string `json:"mode"`
		Name string `json:"name,omitempty"`
	}
	portDefinition struct {
		Port     uint32 `json:"port"`
		Name     string `json:"name,omitempty"`
		Protocol string `json:"protocol"`
	}
	portMapping struct {
		ContainerPort uint32 `json:"containerPort"`
		HostPort      uint32 `json:"hostPort"`
		ServicePort   uint32 `json:"servicePort"`
		Name          string `json:"name,omitempty"`
		Protocol      string `json:"protocol"`
	}
	healthCheck struct {
		Protocol string `json:"protocol"`
		Path     string `json:"path,omitempty"`
		Command  struct {
			Value string `json:"value"`
		} `json:"command,omitzero"`
		Port      uint16 `json:"port,omitempty"`
		PortIndex *int   `json:"portIndex,omitempty"`
		Delay     int    `json:"delaySeconds"`
		Grace     int    `json:"gracePeriodSeconds"`
		Interval  int    `json:"intervalSeconds"`
		Timeout   int    `json:"timeoutSeconds"`
		Failures  int    `json:"maxConsecutiveFailures"`
	}
	upgradeStrategy struct {
		Healthy float64 `json:"minimumHealthCapacity"`
		Over    float64 `json:"maximumOverCapacity"`
	}
	unreachableStrategy jobs.Duration
)

func (v variable) MarshalJSON() ([]byte, error) {
	if v.secret != "" {
		return json.Marshal(map[string]string{"secret": v.secret})
	}
	return json.Marshal(v.text)
}

func (u unreachableStrategy) MarshalJSON() ([]byte, error) {
	if after := jobs.Duration(u); after != forever {
		return json.Marshal(map[string]int{"inactiveAfterSeconds": wholeSeconds(&after), "expungeAfterSeconds": wholeSeconds(&after)})
	}
	return json.Marshal("disabled")
}

func wholeSeconds(d *jobs.Duration) int { return int(math.Ceil(time.Duration(*d).Seconds())) }

// wasApp reports whether a job was made from an app, and so has Marathon's variables.
func wasApp(spec jobs.Spec) bool { return spec.Env[appIDVariable] != "" }

// DefinitionOf writes a normalized service that has an AppID. It takes a service port for each of its ports.
func DefinitionOf(spec jobs.Spec, servicePorts []uint32) Definition {
	d := Definition{
		Cmd: spec.Command, Args: slices.Concat(spec.Args, spec.ImageArgs), User: spec.User, Instances: *spec.Instances,
		CPUs: spec.Resources["cpus"], Mem: spec.Resources["mem"], Disk: spec.Resources["disk"], GPUs: spec.Resources["gpus"],
		Labels: map[string]string{}, Constraints: [][]string{}, Fetch: []artifact{}, Container: containerOf(spec),
		HealthChecks: healthChecksOf(spec), UpgradeStrategy: upgradeStrategyOf(spec), UnreachableStrategy: unreachableStrategy(*spec.ReplaceAfter),
		KillGracePeriod: wholeSeconds(spec.KillGrace), Role: cmp.Or(spec.Role, "*"),
	}
	d.ID, _ = AppID(spec.Name)
	maps.Copy(d.Labels, spec.Labels)
	delete(d.Labels, ServicePortsLabel)
	for _, c := range spec.Constraints {
		parts := []string{c.Attribute, strings.ToUpper(string(c.Op))}
		if c.Value != "" {
			parts = append(parts, c.Value)
		}
		d.Constraints = append(d.Constraints, parts)
	}
	for _, file := range spec.Fetch {
		d.Fetch = append(d.Fetch, artifact{file.URI, *file.Extract, file.Executable, file.Cache, file.Output})
	}
	if spec.ReservedOnly {
		d.AcceptedResourceRoles = []string{spec.Role}
	}
	if spec.Persistent != nil {
		d.UnreachableStrategy = unreachableStrategy(forever)
	}
	d.setVariables(spec)
	d.setPorts(spec, servicePorts)
	return d
}

// constant gives the text of a template that uses no variable.
func constant(template jobs.Template) (text string, is bool) {
	is = true
	text = template.Expand(func(string) string { is = false; return "" })
	return text, is
}

func (d *Definition) setVariables(spec jobs.Spec) {
	d.Env, d.Secrets = map[string]variable{}, map[string]secretSource{}
	for name, text := range spec.Env {
		if !isOwnVariable(name) {
			d.Env[name] = variable{text: text}
		}
	}
	j := job{Spec: spec}
	for name, template := range spec.TaskEnv {
		// On a network with a name, the variables of ports that are constant are Marathon's own.
		if text, is := constant(template); is && j.isSetByTender(name) && (name == "HOST" || spec.NetworkName == "") {
			d.Env[name] = variable{text: text}
		}
	}
	for name, secret := range spec.Secrets {
		d.Env[name], d.Secrets[secret] = variable{secret: secret}, secretSource{secret}
	}
}

func (d *Definition) setPorts(spec jobs.Spec, servicePorts []uint32) {
	if spec.Network == jobs.Bridge {
		// The mode "container" would send load balancers to the container's own address, which Tender does not know.
		d.Networks, d.Container.PortMappings = []network{{"container/bridge", spec.NetworkName}}, []portMapping{}
	} else {
		d.Networks, d.PortDefinitions = []network{{Mode: "host"}}, []portDefinition{}
	}
	for i, port := range spec.Ports {
		protocol := string(cmp.Or(port.Protocol, jobs.TCP))
		if port.Protocol == jobs.TCPAndUDP {
			protocol = "udp,tcp"
		}
		if spec.Network == jobs.Bridge {
			d.Container.PortMappings = append(d.Container.PortMappings, portMapping{port.Container, port.Host, servicePorts[i], port.Name, protocol})
		} else {
			d.PortDefinitions = append(d.PortDefinitions, portDefinition{servicePorts[i], port.Name, protocol})
			d.RequirePorts = d.RequirePorts || port.Host != 0 && port.Host == servicePorts[i]
		}
	}
}

func containerOf(spec jobs.Spec) *container {
	c := &container{Type: "MESOS", Volumes: []volume{}}
	if p := spec.Persistent; p != nil {
		c.Volumes = append(c.Volumes, volume{ContainerPath: p.Path, Mode: "RW"})
		c.Volumes[0].Persistent.Size = p.Size
	}
	for _, v := range spec.Volumes {
		c.Volumes = append(c.Volumes, volume{ContainerPath: v.Container, HostPath: v.Host, Mode: map[bool]string{true: "RO", false: "RW"}[v.ReadOnly]})
	}
	if spec.Image == "" && len(c.Volumes) == 0 {
		return nil
	}
	if spec.Image != "" {
		c.Docker = &docker{spec.Image, spec.ForcePull, spec.Privileged, []parameter{}}
		for _, option := range spec.DockerOptions {
			key, value, _ := strings.Cut(option, "=")
			c.Docker.Parameters = append(c.Docker.Parameters, parameter{key, value})
		}
		if !wasApp(spec) || spec.Env["MARATHON_APP_DOCKER_IMAGE"] != "" {
			c.Type = "DOCKER"
		}
	}
	return c
}

func healthChecksOf(spec jobs.Spec) []healthCheck {
	h := spec.Health
	if h == nil {
		return []healthCheck{}
	}
	check := healthCheck{
		Protocol: "MESOS_HTTP", Path: h.HTTP, Port: h.PortNumber,
		Grace: wholeSeconds(h.Grace), Interval: wholeSeconds(h.Interval), Timeout: wholeSeconds(h.Timeout), Failures: *h.Failures % neverKill,
	}
	switch {
	case h.Command != "":
		check.Protocol, check.Command.Value = "COMMAND", h.Command
	case h.TCP:
		check.Protocol = "MESOS_TCP"
	case h.TLS:
		check.Protocol = "MESOS_HTTPS"
	}
	if h.Command == "" && h.PortNumber == 0 {
		check.PortIndex = new(slices.IndexFunc(spec.Ports, func(p jobs.Port) bool { return p.Name == h.Port }))
	}
	return []healthCheck{check}
}

func upgradeStrategyOf(spec jobs.Spec) upgradeStrategy {
	share := func(count *jobs.Count) (part, whole float64) {
		n := max(*spec.Instances, 1)
		if count.Percent {
			n = 100
		}
		return float64(min(count.N, n)), float64(n)
	}
	surge, ofSurge := share(spec.Rollout.MaxSurge)
	unavailable, ofUnavailable := share(spec.Rollout.MaxUnavailable)
	return upgradeStrategy{Healthy: (ofUnavailable - unavailable) / ofUnavailable, Over: surge / ofSurge}
}
