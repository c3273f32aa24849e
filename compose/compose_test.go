//go:build ci

package compose

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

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

func TestLocalProfile(t *testing.T) {
	p := newProject(t, "GO_IMAGE="+standIns(t), "BASE_IMAGE="+baseImage, "GOPROXY="+run(t, "go", "env", "GOPROXY"))
	t.Cleanup(p.remove)
	// Building comes first, so that the ports are still free when they are needed.
	p.run("build", "--force-rm", "local-cluster", "tender-local")
	ports := freePorts(t, 3)
	api := ports[0]
	p.env = append(p.env, fmt.Sprint("API_PORT=", api),
		fmt.Sprintf("AGENT_1_PORTS=%d-%[1]d", ports[1]), fmt.Sprintf("AGENT_2_PORTS=%d-%[1]d", ports[2]))

	p.run("up", "-d", "tender-local")
	p.awaitHealth()
	started := p.containers(`{{.Label "com.docker.compose.service"}}`)
	if slices.Sort(started); !slices.Equal(started, []string{"local-cluster", "tender-local"}) {
		t.Errorf("started %v", started)
	}
	job, err := os.Open("web.yaml")
	must(t, err)
	defer job.Close()
	apply := p.command("exec", "-T", "tender-local", "tender", "apply", "--wait", "-f", "-")
	apply.Stdin = job
	output(t, apply)

	if _, err := get(api, "/v1/jobs", ""); !strings.Contains(fmt.Sprint(err), "401") {
		t.Errorf("without a token: %v, want 401", err)
	}
	token := p.run("exec", "-T", "tender-local", "cat", "admin.token")
	if strings.Contains(p.run("logs", "tender-local"), token) {
		t.Error("the container's log shows the token")
	}
	before := allTasks(t, api, token)
	if len(before) != 2 {
		t.Fatalf("tasks: %v, want 2", before)
	}
	wantServing(t, api, token, before, "/before")

	for _, again := range [][]string{{"restart"}, {"up", "-d", "--force-recreate", "--no-deps"}} {
		p.run(append(again, "tender-local")...)
		p.awaitHealth() // Ready means reconciled: the master has vouched for each task.
		wantServing(t, api, token, before, "/after-"+again[0])
		if after := allTasks(t, api, token); fmt.Sprint(after) != fmt.Sprint(before) {
			t.Errorf("after %v the tasks are %v, want %v", again, after, before)
		}
	}
}

// The Mesos images cannot be had without a registry, so the default profile is only read.
func TestDefaultProfile(t *testing.T) {
	p := newProject(t)
	names := strings.Fields(p.run("config", "--services"))
	var file struct {
		Services map[string]struct {
			Profiles    []string
			Environment map[string]string
			DependsOn   map[string]struct{ Condition string } `yaml:"depends_on"`
			Healthcheck struct{ Test []string }
			Ports       []string
			Volumes     []string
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
	first, second := file.Services["agent-1"].Environment, file.Services["agent-2"].Environment
	resources, err := offers.Parse(first["MESOS_RESOURCES"])
	must(t, err)
	if resources.For("*").Contains(resources.For("prod")) || first["MESOS_ATTRIBUTES"] == second["MESOS_ATTRIBUTES"] {
		t.Errorf("want a reservation and different attributes in %v and %v", first, second)
	}
}
