//go:build ci

package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tender/tender/jobs"
)

const samples = "../../shared/samples"

// refusedSamples has a part of each reason.
var refusedSamples = map[string]string{
	"api-app-all-fields.json":            "either cmd or args",
	"api-pod-all-fields.json":            "no pods",
	"pod-persistent-volume.json":         "no pods",
	"external-volume.json":               "no external volumes",
	"mesos-container-volume.json":        "no external volumes",
	"nginx-mixed-network-styles.json":    "keep one spelling",
	"doc-deploy-unwrapped-executor.json": "together with its request",
	"doc-request-scheduled-legacy.json":  "together with its deploy",
	"doc-request-service.json":           "together with its deploy",
	"doc-request-trailing-comma.json":    "together with its deploy",
}

// These are other people's files, so they are only planned, and on a cluster that starts nothing.
func TestRealFilesImportAndPlan(t *testing.T) {
	dir := t.TempDir()
	writeAgents(t, dir, "cpus:16;mem:32768;disk:32768;gpus:1")
	cluster := start(t, command(t, dir, "local-cluster", "--no-exec", "--listen", "127.0.0.1:0", "--data-dir", "cluster", "--agents", "agents.yaml"))
	serve := func(containerizer string) *server {
		s := connect(start(t, command(t, dir, "server", "--master", cluster.await(`master=(http://\S+) `), "--data-dir", containerizer,
			"--listen", "127.0.0.1:0", "--roles", "*,slave_public,marathon", "--containerizer", containerizer)), `api=(http://\S+)`)
		secret := s.cli("secret", "set", "dev_jupyter_serviceCredential")
		secret.Stdin = strings.NewReader("x")
		check(t, secret.Run())
		return s
	}
	docker, mesos := serve("docker"), serve("mesos")
	root, err := filepath.Abs(samples)
	check(t, err)
	for _, format := range []string{"marathon", "chronos", "singularity", "fair-scheduler"} {
		files, _ := filepath.Glob(filepath.Join(root, format, "*"))
		if len(files) == 0 {
			t.Fatalf("no samples of %s in %s", format, root)
		}
		for _, file := range files {
			name, args := filepath.Base(file), []string{"import", format, file}
			if name == "etl-2-parents.json" {
				args = append(args, filepath.Join(root, format, "etl-1-run-once.json"))
			}
			var out bytes.Buffer
			cmd := command(t, dir, args...)
			cmd.Stdout = &out
			p := start(t, cmd)
			if status, reason := p.wait(), refusedSamples[name]; (status != 0) != (reason != "") || !strings.Contains(p.output(), reason) {
				t.Errorf("%s: exit status %d, want the refusal %q", name, status, reason)
			}
			if out.Len() == 0 {
				continue
			}
			t.Logf("%s: %d notes", name, strings.Count(p.output(), "note: "))
			if format == "fair-scheduler" {
				apply := docker.cli("queues", "apply", "-f", "-")
				if apply.Stdin = &out; start(t, apply).wait() != 0 {
					t.Errorf("%s: the queues are refused", name)
				}
				continue
			}
			specs, err := jobs.Read(name, out.Bytes())
			check(t, err)
			s := docker
			if strings.Contains(p.output(), "--containerizer mesos") {
				s = mesos
			}
			if _, err := s.Plan(t.Context(), specs); err != nil {
				t.Errorf("%s: %v", name, err)
			}
			if format == "marathon" {
				compareApps(t, file, specs)
			}
		}
	}
}

// oldApp is an app, a group or an answer of the API, read without the importer.
type oldApp struct {
	App               *oldApp
	Apps, Groups      []oldApp
	Instances         *int
	CPUs, Mem         *float64
	Disk, GPUs        float64
	Ports             []uint32
	RequirePorts      bool
	Constraints       [][]string
	Container, Docker *oldApp
	PortMappings      []struct{ HostPort, ContainerPort uint32 }
}

func (a oldApp) all() (apps []oldApp) {
	if a.App != nil {
		return a.App.all()
	}
	for _, inner := range slices.Concat(a.Apps, a.Groups) {
		apps = append(apps, inner.all()...)
	}
	if apps == nil {
		return []oldApp{a}
	}
	return apps
}

func (a *oldApp) mappings() []jobs.Port {
	if a == nil {
		return nil
	}
	var ports []jobs.Port
	for _, m := range a.PortMappings {
		ports = append(ports, jobs.Port{Host: m.HostPort, Container: m.ContainerPort})
	}
	return slices.Concat(ports, a.Container.mappings(), a.Docker.mappings())
}

func compareApps(t *testing.T, file string, specs []jobs.Spec) {
	var top oldApp
	text := strings.TrimSpace(readFile(t, file))
	if text[0] == '[' {
		text = `{"apps":` + text + "}"
	}
	check(t, json.Unmarshal([]byte(text), &top))
	apps := top.all()
	if len(apps) != len(specs) {
		t.Fatalf("%s: %d apps gave %d jobs", file, len(apps), len(specs))
	}
	for i, app := range apps {
		ports := app.mappings()
		for _, number := range app.Ports[min(len(ports), len(app.Ports)):] {
			if !app.RequirePorts {
				number = 0
			}
			ports = append(ports, jobs.Port{Host: number})
		}
		if ports == nil {
			ports = []jobs.Port{{}}
		}
		var constraints []jobs.Constraint
		for _, c := range app.Constraints {
			constraints = append(constraints, jobs.Constraint{Attribute: c[0], Op: jobs.Op(strings.ToLower(c[1])), Value: strings.Join(c[2:], "")})
		}
		spec := specs[i]
		for j := range spec.Ports {
			spec.Ports[j].Name = ""
		}
		got := fmt.Sprint(*spec.Instances, spec.Resources["cpus"], spec.Resources["mem"], spec.Resources["disk"], spec.Resources["gpus"], spec.Ports, spec.Constraints)
		want := fmt.Sprint(*cmp.Or(app.Instances, new(1)), *cmp.Or(app.CPUs, new(1.0)), *cmp.Or(app.Mem, new(128.0)), app.Disk, app.GPUs, ports, constraints)
		if got != want {
			t.Errorf("%s: %s has %s, want %s", file, spec.Name, got, want)
		}
	}
}
