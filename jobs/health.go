package jobs

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Health is a check that Mesos runs beside each task. It has one of HTTP, TCP and Command.
type Health struct {
	// HTTP is a path that must answer with a status from 200 to 399.
	HTTP string `json:"http,omitempty" want:"a path such as /healthz" doc:"A path that must answer with a status from 200 to 399."`
	// TLS has HTTP asked for over HTTPS, with any certificate.
	TLS bool `json:"tls,omitempty" doc:"Ask for the path over HTTPS, with any certificate."`
	TCP bool `json:"tcp,omitempty" doc:"The port must accept a connection."`
	// Command is run by sh -c, and must exit with 0.
	Command string `json:"command,omitempty" doc:"Run by sh -c. It must exit with 0."`
	// Port is the name of the port that HTTP or TCP checks. It is empty for a first port without a name.
	Port string `json:"port,omitempty" doc:"The name of the port to check. The default is the first."`
	// PortNumber stands for Port where the task listens on a number that is not among its ports.
	PortNumber uint16    `json:"port_number,omitempty" doc:"The number of the port to check, if it is not among the job's ports."`
	Interval   *Duration `json:"interval,omitempty" doc:"The time between checks. The default is 10s."`
	Timeout    *Duration `json:"timeout,omitempty" doc:"How long a check may take. The default is 5s."`
	// Grace is how long after its start a task may fail checks, until it has passed one.
	Grace *Duration `json:"grace,omitempty" doc:"How long after its start a task may fail checks, until it has passed one. The default is 1m."`
	// Failures is how many checks in a row must fail for the task to be killed.
	Failures *int `json:"failures,omitempty" doc:"So many failures in a row kill the task. The default is 3."`
}

func (c *checker) health(given *Health, ports []Port) *Health {
	if given == nil {
		return nil
	}
	h := *given
	switch {
	case h.HTTP != "" && !h.TCP && h.Command == "":
		if !strings.HasPrefix(h.HTTP, "/") {
			c.fail("health.http", `%.60q must be a path that starts with "/", such as /healthz; the host is the task's, and port names its port`, h.HTTP)
		}
		c.word("health.http", h.HTTP)
		h.Port = c.healthPort(h, ports)
	case h.HTTP == "" && h.TCP && h.Command == "":
		h.Port = c.healthPort(h, ports)
	case h.HTTP == "" && !h.TCP && strings.TrimSpace(h.Command) != "":
		c.text("health.command", h.Command)
		if h.Port != "" || h.PortNumber != 0 {
			c.fail("health.port", "is only for http and tcp; a command finds the ports in its environment")
		}
	default:
		c.fail("health", "needs exactly one of http: /path, tcp: true and command")
	}
	if h.TLS && h.HTTP == "" {
		c.fail("health.tls", "is only for an http check")
	}
	h.Interval = c.span("health.interval", h.Interval, 10*time.Second)
	h.Timeout = c.span("health.timeout", h.Timeout, 5*time.Second)
	h.Grace = c.duration("health.grace", h.Grace, time.Minute)
	h.Failures = new(*cmp.Or(h.Failures, new(3)))
	const mostFailures = 1_000_000
	if *h.Failures < 1 || *h.Failures > mostFailures {
		c.fail("health.failures", "is %d, and must be from 1 to %d", *h.Failures, mostFailures)
	}
	return &h
}

func (c *checker) healthPort(h Health, ports []Port) string {
	name := h.Port
	if h.PortNumber != 0 {
		if name != "" {
			c.fail("health.port_number", "cannot go with port; remove one of them")
		}
		return ""
	}
	if len(ports) == 0 {
		c.fail("health", "the job has no port to check; add ports: [{name: http}]")
		return name
	}
	if name == "" {
		return ports[0].Name
	}
	i := slices.IndexFunc(ports, func(p Port) bool { return strings.EqualFold(p.Name, name) })
	if i < 0 {
		c.fail("health.port", "%.60q is not the name of one of the job's ports; give a name from ports, or leave it out for the first", name)
		return name
	}
	return ports[i].Name
}
