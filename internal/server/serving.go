package server

import (
	"cmp"
	"math"
	"net/url"
	"slices"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
)

// Service is a service with the tasks that may be sent requests. Its maps must not be changed.
type Service struct {
	Name, Owner string
	// Labels are those of the newest version whose rollout has succeeded, or
	// until there is one of the newest. So a bad version cannot misroute the old tasks.
	Labels map[string]string
	// Endpoints are by instance, and then oldest first.
	Endpoints []Endpoint
}

// Endpoint is a task that is healthy and not on its way out.
type Endpoint struct {
	TaskID   string
	Instance int
	Version  uint64
	// Host is where the agent is reached, which its Hostname need not resolve to.
	Host, Hostname string
	Ports          []client.TaskPort
	// Labels are those of the task's own version.
	Labels map[string]string
}

// Services returns the services that have ports, by name: all, or the one named
// if it exists. It answers from the store while the master is away.
func (f *Framework) Services(name string) ([]Service, error) {
	return read(f, func() ([]Service, error) {
		var views []scheduler.JobView
		if name == "" {
			views = f.core.Jobs("", math.MaxInt)
		} else if job, ok := f.core.Job(name); ok {
			views = append(views, job)
		}
		var services []Service
		hosts := map[string]string{}
		for _, job := range views {
			if job.Spec.Kind != jobs.Service {
				continue
			}
			service, err := f.serviceOf(job, hosts)
			if err != nil {
				return nil, err
			}
			if len(job.Spec.Ports) > 0 || len(service.Endpoints) > 0 {
				services = append(services, service)
			}
		}
		return services, nil
	})
}

// serviceOf adds to hosts, by agent ID, those that it had to look up.
func (f *Framework) serviceOf(job scheduler.JobView, hosts map[string]string) (Service, error) {
	history, err := f.core.History(job.Name)
	if err != nil {
		return Service{}, err
	}
	labelsOf := func(version uint64) map[string]string {
		for i := range history {
			if history[i].Version == version {
				return history[i].Spec.Labels
			}
		}
		return job.Spec.Labels
	}
	service := Service{Name: job.Name, Owner: job.Spec.Owner, Labels: labelsOf(job.Rollout.Stable)}
	for _, task := range f.core.Tasks(job.Name, 0, math.MaxInt, true) {
		if !task.Serving() || len(task.Ports) == 0 {
			continue
		}
		if hosts[task.AgentID] == "" {
			hosts[task.AgentID] = cmp.Or(f.hostOf(task.AgentID), task.Hostname)
		}
		service.Endpoints = append(service.Endpoints, Endpoint{
			TaskID: task.ID, Instance: int(task.Instance), Version: task.Version,
			Host: hosts[task.AgentID], Hostname: task.Hostname, Ports: convert(task.Ports, portOf), Labels: labelsOf(task.Version),
		})
	}
	slices.SortStableFunc(service.Endpoints, func(a, b Endpoint) int { return cmp.Compare(a.Instance, b.Instance) })
	return service, nil
}

// hostOf is "" if Mesos has not said where the agent is.
func (f *Framework) hostOf(agentID string) string {
	agent, _ := f.core.Agent(agentID)
	address, err := url.Parse(agent.URL)
	if err != nil {
		return ""
	}
	return address.Hostname()
}
