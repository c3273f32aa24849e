package agentfile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/offers"
)

const cluster = `agents:
  - hostname: big
    resources: "cpus:4;mem:4096;ports:[31000-31009];cpus(prod):2"
    attributes: rack:r1;gen:3
  - {hostname: small, count: 2, resources: &small "cpus:1;mem:512"}
  - {hostname: one, count: 1, resources: *small}
  - {hostname: none, count: 0, resources: *small}
  - {count: 2, resources: *small}
`

func TestRead(t *testing.T) {
	agents, err := agentfile.Read("f", []byte("\ufeff"+strings.ReplaceAll(cluster, "\n", "\r\n")))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, a := range agents {
		rack, _ := offers.AttributeOf(a.Hostname, a.Attributes, "rack")
		got = append(got, fmt.Sprint(a.Hostname, " ", a.Resources.Scalars().Get("cpus"), " ", a.Resources.Ports().Count(), " ", rack))
	}
	want := []string{"big 6 10 r1", "small-0 1 0 ", "small-1 1 0 ", "one-0 1 0 ", "agent-4 1 0 ", "agent-5 1 0 "}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestInvalid(t *testing.T) {
	const first = "agents:\n- {hostname: a-1, resources: 'cpus:1'}\n"
	for text, want := range map[string]string{
		"":                          "f: the file lists no agent",
		"agents: []":                "f:1: agents: the file lists no agent",
		"agent: []":                 `f:1: agent: unknown key; did you mean "agents"?`,
		"- resources: cpus:1":       "f:1: expected a mapping",
		first + "count: 2":          "f:3: count: the key belongs under agents",
		first + "---\n" + first:     "f:4: an agents file is one YAML document",
		first + "- hostname: b":     "f:3: agents[1].resources: an agent is offered only if",
		first + "- resource: mem:1": `f:3: agents[1].resource: unknown key; did you mean "resources"?`,

		first + "- resources: {cpus: 1}":                            "f:3: agents[1].resources: expected text such as cpus:4;mem:4096, found a mapping",
		first + "- resources: cpus:x":                               `f:3: agents[1].resources: resource "cpus:x"`,
		first + "- resources: cpu:4;mem:64":                         `f:3: agents[1].resources: unknown resource "cpu"; did you mean "cpus"?`,
		first + "- resources: cpus:1;gpus:0.5":                      "f:3: agents[1].resources: gpus must be",
		first + "- resources: cpus:1;ports:[1-65536]":               "f:3: agents[1].resources: ports must be",
		first + "- resources: cpus:1\n  attributes: rack":           `f:4: agents[1].attributes: attribute "rack"`,
		first + "- resources: cpus:1\n  count: -1":                  "f:4: agents[1].count: is -1",
		first + "- resources: cpus:1\n  count: 100000":              "f:4: agents[1].count: is 100000",
		first + "- resources: cpus:1\n  hostname: ../b":             "f:4: agents[1].hostname:",
		first + "- resources: cpus:1\n  hostname: a\n  count: 3":    `f:4: agents[1].hostname: agents[0] has the name "a-1" already`,
		first + "- resources: " + strings.Repeat("cpus:1;", 10_000): "f:3: agents[1].resources: resources and attributes are longer",
	} {
		agents, err := agentfile.Read("f", []byte(text))
		if got := fmt.Sprint(err); agents != nil || !strings.HasPrefix(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%.200q: got %v, want only %q", text, err, want)
		}
	}
}

func TestListInsideAnotherFile(t *testing.T) {
	file := yamlfile.Parse("scenario", []byte("until: 1h\n"+cluster+"  - resources: cpus\n"))
	var scenario struct {
		Until  string         `json:"until"`
		Agents agentfile.List `json:"agents"`
	}
	document := file.Documents()[0]
	document.Decode(&scenario)
	agents := scenario.Agents.Expand(document)
	if want := "scenario:10: agents[5].resources:"; agents[2].Hostname != "small-1" || !strings.HasPrefix(fmt.Sprint(file.Err()), want) {
		t.Errorf("got %v and %v, want %q", agents, file.Err(), want)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(cluster))
	f.Fuzz(func(t *testing.T, data []byte) {
		agents, err := agentfile.Read("f", data)
		if (err == nil) != (len(agents) > 0) {
			t.Fatalf("%d agents and the error %v", len(agents), err)
		}
		seen := map[string]bool{"": true}
		for _, a := range agents {
			if seen[a.Hostname] || a.Resources.IsZero() {
				t.Fatalf("the agent %q is there twice, or is empty", a.Hostname)
			}
			seen[a.Hostname] = true
		}
	})
}
