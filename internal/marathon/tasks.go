package marathon

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/server"
)

const (
	staging = "TASK_STAGING"
	running = "TASK_RUNNING"
	killing = "TASK_KILLING"
)

type task struct {
	ID           string   `json:"id"`
	AppID        string   `json:"appId"`
	State        string   `json:"state"`
	Host         string   `json:"host"`
	AgentID      string   `json:"slaveId"`
	Ports        []int    `json:"ports"`
	ServicePorts []uint32 `json:"servicePorts"`
	StagedAt     string   `json:"stagedAt"`
	StartedAt    string   `json:"startedAt,omitempty"`
	Version      string   `json:"version"`
	Role         string   `json:"role"`
	// Health is never left out, or marathon-lb would go by the last result that it saw.
	Health  []health `json:"healthCheckResults"`
	serving bool
}

type health struct {
	Alive      bool   `json:"alive"`
	InstanceID string `json:"instanceId"`
}

type taskFailure struct {
	AppID     string `json:"appId"`
	TaskID    string `json:"taskId"`
	State     string `json:"state"`
	Message   string `json:"message"`
	Host      string `json:"host"`
	AgentID   string `json:"slaveId"`
	Timestamp string `json:"timestamp"`
	Version   string `json:"version"`
}

// stateOf has only Mesos's states. A task is being killed from when it leaves
// discovery, so that a load balancer has leave_delay to drop it.
func stateOf(state string, leaving bool) string {
	state = cmp.Or(map[string]string{"TASK_LAUNCHED": staging, "TASK_CLEANING": running, "TASK_LOST_WHILE_DOWN": "TASK_LOST"}[state], state)
	if leaving && (state == staging || state == "TASK_STARTING" || state == running) {
		return killing
	}
	return state
}

func portsOf(t client.Task) []int {
	ports := make([]int, len(t.Ports))
	for i, port := range t.Ports {
		ports[i] = port.Host
	}
	return ports
}

// stampOf names a version. If that is no longer kept, some time of its life stands in.
func (t timeline) stampOf(number uint64, otherwise time.Time) string {
	if v, kept := t.numbered(number); kept {
		return timestamp(v.stamp)
	}
	return timestamp(otherwise)
}

func (a *app) taskOf(t client.Task) task {
	shown := task{
		ID: t.ID, AppID: a.id, State: stateOf(t.State, t.StopReason != ""), Host: t.Hostname, AgentID: t.AgentID, Ports: portsOf(t), ServicePorts: a.ports,
		StagedAt: timestamp(t.Launched), StartedAt: timestamp(t.Started), Version: a.versions.stampOf(t.Version, t.Launched),
		Role: cmp.Or(a.Spec.Role, "*"), Health: []health{}, serving: t.Serving,
	}
	// A task that is still allowed to start has no result, and so does not count as unhealthy.
	if check := a.Spec.Health; check != nil && !t.Started.IsZero() && (t.Healthy || time.Since(t.Started) > time.Duration(*check.Grace)) {
		shown.Health = []health{{t.Serving, t.ID}}
	}
	return shown
}

// eachTask finds none for an app that has gone meanwhile.
func (m *API) eachTask(a *app, live bool, each func(client.Task)) error {
	for after := ""; ; {
		list, err := m.framework.Tasks(client.TaskQuery{Job: a.Name, Live: live}, after, page)
		if err != nil && !errors.Is(err, server.ErrNotFound) {
			return err
		}
		for _, t := range list.Tasks {
			each(t)
		}
		if after = list.Next; list.Next == "" {
			return nil
		}
	}
}

func (m *API) tasksOf(a *app) ([]task, error) {
	tasks := []task{}
	err := m.eachTask(a, true, func(t client.Task) { tasks = append(tasks, a.taskOf(t)) })
	return tasks, err
}

// lastFailureOf finds the newest task that ended though Tender had not stopped it.
func (m *API) lastFailureOf(a *app) (*taskFailure, error) {
	var last client.Task
	err := m.eachTask(a, false, func(t client.Task) {
		if t.StopReason == "" && t.State != "TASK_FINISHED" && t.Ended.After(last.Ended) {
			last = t
		}
	})
	if err != nil || last.ID == "" {
		return nil, err
	}
	return &taskFailure{
		a.id, last.ID, last.State, last.Message, last.Hostname, last.AgentID, timestamp(last.Ended), a.versions.stampOf(last.Version, last.Launched),
	}, nil
}

// sendTasks sends those in one of states, or all if there are none.
func (c *call) sendTasks(apps []*app, states []string) error {
	all := []task{}
	for _, a := range apps {
		tasks, err := c.tasksOf(a)
		if err != nil {
			return err
		}
		all = append(all, slices.DeleteFunc(tasks, func(t task) bool { return len(states) > 0 && !slices.Contains(states, t.State) })...)
	}
	return c.send(http.StatusOK, map[string][]task{"tasks": all})
}

func (c *call) listTasks() error {
	all, err := c.catalog()
	if err != nil {
		return err
	}
	if c.accepts("text/plain") && !c.accepts("application/json") {
		return c.sendEndpoints(all.within("/"))
	}
	var states []string
	for _, status := range slices.Concat(c.r.URL.Query()["status"], c.r.URL.Query()["status[]"]) {
		if state := "TASK_" + strings.ToUpper(status); state == running || state == staging {
			states = append(states, state)
		}
	}
	return c.sendTasks(all.within("/"), states)
}

// sendEndpoints writes a line for each service port. It has no place for health, so it lists only the tasks that serve.
func (c *call) sendEndpoints(apps []*app) error {
	var text strings.Builder
	for _, a := range apps {
		tasks, err := c.tasksOf(a)
		if err != nil {
			return err
		}
		line := func(servicePort string, index int) {
			fmt.Fprintf(&text, "%s\t%s\t", a.Name, servicePort)
			for _, t := range tasks {
				if t.serving && index < 0 {
					text.WriteString(t.Host + "\t")
				} else if t.serving && index < len(t.Ports) {
					text.WriteString(net.JoinHostPort(t.Host, strconv.Itoa(t.Ports[index])) + "\t")
				}
			}
			text.WriteByte('\n')
		}
		if len(a.ports) == 0 {
			line(" ", -1)
		}
		for i, port := range a.ports {
			line(strconv.Itoa(int(port)), i)
		}
	}
	return c.sendText(text.String())
}
