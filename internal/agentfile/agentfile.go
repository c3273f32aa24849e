// Package agentfile reads the file that describes the agents of a local or
// simulated cluster.
package agentfile

import (
	"cmp"
	"fmt"
	"math"
	"regexp"

	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

const maxAgents = 100_000

// Agent is one agent. Those of one entry share their Attributes, so do not change them.
type Agent struct {
	Hostname   string
	Resources  offers.Resources
	Attributes []protos.Attribute
}

// Read reads an agents file, with each entry's count expanded.
func Read(filename string, data []byte) ([]Agent, error) {
	file := yamlfile.Parse(filename, data)
	var agents []Agent
	for i, document := range file.Documents() {
		if i > 0 {
			document.Errorf("", "an agents file is one YAML document; put all agents in one list")
			break
		}
		var top struct {
			Agents List `json:"agents"`
		}
		document.Decode(&top)
		if agents = top.Agents.Expand(document); len(top.Agents) == 0 {
			document.Errorf("agents", "the file lists no agent")
		}
	}
	if err := file.Err(); err != nil {
		return nil, err
	}
	if len(agents) == 0 {
		return nil, &yamlfile.Error{File: filename, Cause: "the file lists no agent"}
	}
	return agents, nil
}

// List is the value of the key "agents" as written. Another kind of file embeds
// it as a field with that key, and calls Expand once it is decoded.
type List []entry

type entry struct {
	Hostname   string `json:"hostname"`
	Count      *int   `json:"count"`
	Resources  string `json:"resources" want:"text such as cpus:4;mem:4096"`
	Attributes string `json:"attributes" want:"text such as rack:r1;gen:3"`
}

var validHostname = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,239}$`)

// Expand returns the agents. It reports faults to the file of parent, the
// mapping that has the key "agents".
func (l List) Expand(parent yamlfile.Node) []Agent {
	var agents []Agent
	entryOf := map[string]int{}
	for i, e := range l {
		fail := func(key, format string, args ...any) {
			parent.Errorf(fmt.Sprintf("agents[%d].%s", i, key), format, args...)
		}
		agent := e.parse(fail)
		count := *cmp.Or(e.Count, new(1))
		if count < 0 || count > maxAgents-len(agents) {
			fail("count", "is %d, and a file may have from 0 to %d agents in all", count, maxAgents)
			continue
		}
		for n := range count {
			switch {
			case e.Hostname == "":
				agent.Hostname = fmt.Sprintf("agent-%d", len(agents))
			case e.Count != nil:
				agent.Hostname = fmt.Sprintf("%s-%d", e.Hostname, n)
			default:
				agent.Hostname = e.Hostname
			}
			if first, taken := entryOf[agent.Hostname]; taken {
				fail("hostname", "agents[%d] has the name %.60q already", first, agent.Hostname)
				break
			}
			entryOf[agent.Hostname] = i
			agents = append(agents, agent)
		}
	}
	return agents
}

// parse returns what the entry's agents have in common.
func (e entry) parse(fail func(key, format string, args ...any)) Agent {
	if e.Hostname != "" && !validHostname.MatchString(e.Hostname) {
		fail("hostname", `%.60q must be at most 240 letters, digits, "-", "_" and "."`, e.Hostname)
	}
	const longest = 64 << 10
	if len(e.Resources)+len(e.Attributes) > longest {
		fail("resources", "resources and attributes are longer than %d bytes together", longest)
		return Agent{}
	}
	resources, err := offers.Parse(e.Resources)
	scalars, ports := resources.Scalars(), resources.Ports()
	switch {
	case err != nil:
		fail("resources", "%v", err)
	case scalars.Get("cpus") < offers.AmountOf(0.01) && scalars.Get("mem") < offers.AmountOf(32):
		fail("resources", `an agent is offered only if it has 0.01 cpus or 32 MiB; write such as "cpus:4;mem:4096"`)
	case scalars.Get("gpus")%offers.AmountOf(1) != 0:
		fail("resources", "gpus must be a whole number")
	case len(ports) > 0 && (ports[0].Begin == 0 || ports[len(ports)-1].End > math.MaxUint16):
		fail("resources", "ports must be from 1 to %d", math.MaxUint16)
	}
	for _, scalar := range scalars {
		if standard := yamlfile.StandardResource(scalar.Name); standard != "" && standard != scalar.Name {
			fail("resources", "unknown resource %q; did you mean %q?", scalar.Name, standard)
		}
	}
	attributes, err := offers.ParseAttributes(e.Attributes)
	if err != nil {
		fail("attributes", "%v", err)
	}
	return Agent{Resources: resources, Attributes: attributes}
}
