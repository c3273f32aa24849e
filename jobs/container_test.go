package jobs_test

import (
	"strings"
	"testing"

	"github.com/tender/tender/jobs"
)

// contained has the keys that tune a container and its environment.
func contained() jobs.Spec {
	return jobs.Spec{
		Name: "dns", Image: "i", ImageArgs: []string{"-v"}, ForcePull: true, Privileged: true, DockerOptions: []string{"init=true"}, NetworkName: "Inner",
		Ports: []jobs.Port{{Protocol: jobs.TCPAndUDP}, {}}, TaskEnv: map[string]jobs.Template{"HOST": "0.0.0.0", "PORT": "${PORT1}"},
		Fetch: []jobs.Fetch{{URI: "/a", Output: "conf/b"}}, Health: &jobs.Health{HTTP: "/", TLS: true, PortNumber: 443},
	}
}

func TestContainerKeys(t *testing.T) {
	spec := must(jobs.Read("f", []byte(`{name: dns, image: i, image_args: [-v], force_pull: yes, privileged: yes, docker_options: [--init=true],
		network_name: Inner, ports: [{protocol: TCP+UDP}, {protocol: tcp}], task_env: {HOST: 0.0.0.0, PORT: "${PORT1}"},
		fetch: [{uri: /a, output: ./conf/b}], health: {http: /, tls: true, port_number: 443}}`)))[0]
	if want := must(contained().Normalize()); !spec.Equal(want) || spec.Network != jobs.Bridge {
		t.Errorf("has the network %s, and differs in %q", spec.Network, jobs.Diff(want, spec))
	}
	checkNormal(t, spec)
	for keys, want := range map[string]string{
		"force_pull: true":                                         "force_pull: is only for a job with an image",
		"image: i, image_args: [a]":                                "image_args: go to the image's entrypoint",
		"image: i, docker_options: [-v /:/host]":                   "docker_options[0]: \"-v /:/host\" must be a long option",
		"image: i, docker_options: [name=a]":                       "would lose this one",
		"image: i, network_name: 'container:a'":                    "must name a network",
		"image: i, network_name: host":                             "must name a network",
		"image: i, network_name: a, network: host":                 "cannot go with network: host",
		"ports: [{protocol: sctp}]":                                "ports[0].protocol",
		"fetch: [{uri: /a, output: ../b}]":                         `must not hold ".."`,
		"fetch: [{uri: /a, output: /b}]":                           "must name a file in the sandbox",
		"health: {tcp: true, tls: true}":                           "health.tls: is only for an http check",
		"health: {tcp: true, port: a, port_number: 1}":             "cannot go with port",
		"task_env: {A: $HOST}":                                     "write $$",
		"task_env: {A: '${HOST'}":                                  "write $$",
		"task_env: {A: '${PORT0}'}":                                `"PORT0" is not a variable that Tender sets`,
		"task_env: {A: '${TENDER_RUN}'}":                           "is not a variable that Tender sets",
		"task_env: {A: '${B}'}, secrets: {B: password}":            "is not a variable that Tender sets",
		"task_env: {A: '${HOST+1}'}":                               "HOST is not a number",
		"task_env: {A: '" + strings.Repeat("${HOST}", 5001) + "'}": "more than 5000 times",
		"task_env: {TENDER_JOB: a}":                                "Tender sets this variable itself",
		"task_env: {A: a}, env: {A: b}":                            "sets this variable too",
	} {
		if _, err := jobs.Read("f", []byte("{name: j, command: x, "+keys+"}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", keys, err, want)
		}
	}
}

func TestImagesAreNamedAsDockerTakesThem(t *testing.T) {
	hex := strings.Repeat("0a", 32)
	for valid, images := range map[bool][]string{
		true: {"a", "a__b", "a---b", "a.b_c/d", "Hub-1.example:5000/a/b:_V1.-", "a:1@sha256:" + hex, "sha256:" + hex, "a:" + hex + hex},
		false: {
			"a..b", "a_", "a___b", "a.-b", "a//b", "a-.b/c", "a:.1", "a:" + hex + hex + "0",
			"a@sha256:" + hex[2:], "a@md5:" + hex[32:], strings.Repeat("a", 256),
		},
	} {
		for _, image := range images {
			if _, err := (jobs.Spec{Name: "j", Image: image}).Normalize(); (err == nil) != valid {
				t.Errorf("%s: %v", image, err)
			}
		}
	}
}

func TestTemplate(t *testing.T) {
	values := map[string]string{"HOST": "${PORT0}", "PORT0": "9"}
	for template, want := range map[jobs.Template]string{
		"": "", "a": "a", "${HOST}": "${PORT0}", "${PORT0+1}": "10", "${PORT0-10}": "-1", "$${HOST}$$": "${HOST}$", "x${PORT0},${PORT0+2}}": "x9,11}",
	} {
		if got := template.Expand(func(name string) string { return values[name] }); got != want {
			t.Errorf("%s: got %q, want %q", template, got, want)
		}
	}
}
