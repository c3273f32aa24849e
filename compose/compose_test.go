//go:build ci

package compose

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/tender/tender/internal/testport"
	"github.com/tender/tender/offers"
)

func get(port int, path, token string) (string, error) {
	req, err := http.NewRequest(http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d%s", port, path), nil)
	if err != nil {
		return "", err
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := (&http.Client{Timeout: 20 * time.Second}).Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s: %s", path, resp.Status, body)
	}
	return string(body), err
}

func awaitText(t *testing.T, want string, read func() (string, error)) {
	t.Helper()
	await(t, func() error {
		got, err := read()
		if err == nil && !strings.Contains(got, want) {
			err = fmt.Errorf("got %q, want %q in it", got, want)
		}
		return err
	})
}

type task struct {
	ID, State string
	Instance  int
	Ports     []struct{ Host int }
}

// allTasks includes those that have ended.
func allTasks(t *testing.T, port int, token string) []task {
	t.Helper()
	body, err := get(port, "/v1/tasks", token)
	must(t, err)
	var list struct{ Tasks []task }
	must(t, json.Unmarshal([]byte(body), &list))
	return list.Tasks
}

// wantServing checks from the host that each task answers, and logs the request.
func wantServing(t *testing.T, api int, token string, tasks []task, path string) {
	t.Helper()
	for _, task := range tasks {
		awaitText(t, fmt.Sprintf("Hello from instance %d of web", task.Instance), func() (string, error) {
			return get(task.Ports[0].Host, path, "")
		})
		awaitText(t, "GET "+path, func() (string, error) {
			body, err := get(api, "/v1/tasks/"+task.ID+"/logs", token)
			var log struct{ Data []byte }
			if err == nil {
				err = json.Unmarshal([]byte(body), &log)
			}
			return string(log.Data), err
		})
	}
}

// stack is a project that is up, and serves web.yaml.
type stack struct {
	project
	tender, token string
	api           int
}

// startStack builds the services, and starts the first, which is Tender's.
func startStack(t *testing.T, services ...string) stack {
	p := newProject(t, "GO_IMAGE="+standIns(t), "BASE_IMAGE="+baseImage, "GOPROXY="+run(t, "go", "env", "GOPROXY"),
		fmt.Sprint("MESOS_NET=10.70.", 100+rand.IntN(150)))
	t.Cleanup(p.remove)
	p.run(append([]string{"build", "--force-rm"}, services...)...)
	first := testport.Block(t)
	p.env = append(p.env, fmt.Sprint("API_PORT=", first), fmt.Sprint("MASTER_PORT=", first+1),
		fmt.Sprintf("AGENT_1_PORTS=%d-%[1]d", first+2), fmt.Sprintf("AGENT_2_PORTS=%d-%[1]d", first+3))
	s := stack{project: p, tender: services[0], api: first}

	p.run("up", "-d", s.tender)
	p.awaitHealth()
	job, err := os.Open("web.yaml")
	must(t, err)
	defer job.Close()
	apply := p.command("exec", "-T", s.tender, "tender", "apply", "--wait", "-f", "-")
	apply.Stdin = job
	output(t, apply)

	if _, err := get(s.api, "/v1/jobs", ""); !strings.Contains(fmt.Sprint(err), "401") {
		t.Errorf("without a token: %v, want 401", err)
	}
	s.token = p.run("exec", "-T", s.tender, "cat", "admin.token")
	if strings.Contains(p.run("logs", s.tender), s.token) {
		t.Error("the container's log shows the token")
	}
	return s
}

// wantTasksToOutlast runs each command, and checks that the first two tasks are still the only ones.
func (s stack) wantTasksToOutlast(commands ...string) {
	s.t.Helper()
	before := allTasks(s.t, s.api, s.token)
	if len(before) != 2 {
		s.t.Fatalf("tasks: %v, want 2", before)
	}
	wantServing(s.t, s.api, s.token, before, "/before")
	for i, command := range commands {
		s.run(strings.Fields(command)...)
		s.awaitHealth() // Ready means reconciled: the master has vouched for each task.
		wantServing(s.t, s.api, s.token, before, fmt.Sprint("/after-", i))
		if after := allTasks(s.t, s.api, s.token); fmt.Sprint(after) != fmt.Sprint(before) {
			s.t.Errorf("after %s the tasks are %v, want %v", command, after, before)
		}
	}
}

func TestLocalProfile(t *testing.T) {
	s := startStack(t, "tender-local", "local-cluster")
	started := s.containers(`{{.Label "com.docker.compose.service"}}`)
	if slices.Sort(started); !slices.Equal(started, []string{"local-cluster", "tender-local"}) {
		t.Errorf("started %v", started)
	}
	s.wantTasksToOutlast("restart tender-local", "up -d --force-recreate --no-deps tender-local")
}

// The Mesos images cannot be had without a registry, so without the tag mesos the default profile is only read.
func TestDefaultProfile(t *testing.T) {
	p := newProject(t)
	names := strings.Fields(p.run("config", "--services"))
	var file struct {
		Services map[string]struct {
			Profiles    []string
			Environment map[string]string
			DependsOn   map[string]struct{ Condition string } `yaml:"depends_on"`
			Healthcheck struct{ Test []string }
			Networks    map[string]struct {
				Address string `yaml:"ipv4_address"`
			}
			Ports   []string
			Volumes []string
		}
	}
	must(t, yaml.Unmarshal([]byte(p.run("--profile", "local", "config")), &file))
	names = slices.DeleteFunc(names, func(name string) bool { return file.Services[name].Profiles != nil })
	if slices.Sort(names); fmt.Sprint(names) != "[agent-1 agent-2 master tender zookeeper]" {
		t.Errorf("the default profile has %v", names)
	}
	for name, after := range map[string]string{"master": "zookeeper", "agent-1": "master", "agent-2": "master", "tender": "agent-2", "tender-local": "local-cluster"} {
		if file.Services[name].DependsOn[after].Condition != "service_healthy" {
			t.Errorf("%s does not wait for %s", name, after)
		}
	}
	for name, s := range file.Services {
		if len(s.Healthcheck.Test) == 0 || len(s.Volumes) == 0 {
			t.Errorf("%s lacks a health check or a volume", name)
		}
		for _, port := range s.Ports {
			if !strings.HasPrefix(port, "127.0.0.1:") {
				t.Errorf("%s publishes %s", name, port)
			}
		}
	}
	for _, agent := range []string{"agent-1", "agent-2"} {
		if file.Services[agent].Networks["mesos"].Address == "" {
			t.Errorf("%s has no fixed address", agent)
		}
	}
	first, second := file.Services["agent-1"].Environment, file.Services["agent-2"].Environment
	resources, err := offers.Parse(first["MESOS_RESOURCES"])
	must(t, err)
	if resources.For("*").Contains(resources.For("prod")) || first["MESOS_ATTRIBUTES"] == second["MESOS_ATTRIBUTES"] {
		t.Errorf("want a reservation and different attributes in %v and %v", first, second)
	}
}
