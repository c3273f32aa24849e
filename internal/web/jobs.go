package web

import (
	"maps"
	"slices"
	"strings"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

// catalogue is the summary of all jobs.
type catalogue struct {
	index[client.Job]
	Count, Services, HealthyServices, Running, Pending int
	Concerns                                           []concern
	States, Queues, Owners                             []string
}

// concern is the jobs that an operator may want to look at for one reason.
type concern struct {
	Name, Title string
	Count       int
	First       []*client.Job
}

// concerns are filters too, beside the states.
var concerns = []struct {
	name, title string
	has         func(*client.Job) bool
}{
	{"unhealthy", "Unhealthy", func(j *client.Job) bool { return j.State == client.Degraded || j.State == client.Failed }},
	{client.Deploying, "Deploying", func(j *client.Job) bool { return j.State == client.Deploying }},
	{client.Waiting, "Waiting", func(j *client.Job) bool { return j.Pending > 0 || j.State == client.Waiting }},
}

var urgency = map[string]float64{"bad": 4, "warn": 3, "busy": 2, "good": 1}

// reserves gives what the tasks of a job take of a resource, if all are of its newest version.
func reserves(j *client.Job, resource string) float64 {
	return float64(j.Running+j.Starting) * j.Spec.Resources[resource]
}

func (v *visit) catalogue() (*catalogue, error) {
	return shared(v, "jobs", func() (*catalogue, error) {
		all, err := gather(func(after string) ([]client.Job, string, error) {
			list, err := v.framework.Jobs(after, slice)
			return list.Jobs, list.Next, err
		})
		return newCatalogue(all), err
	})
}

func newCatalogue(all []client.Job) *catalogue {
	c := &catalogue{Count: len(all), index: newIndex(all, func(j *client.Job) string { return j.Name }, func(j *client.Job) string {
		words := []string{j.Name, j.Spec.Owner, j.Spec.Queue, j.Spec.Image}
		for name, value := range j.Spec.Labels {
			words = append(words, name+"="+value)
		}
		return strings.Join(words, " ")
	})}
	c.addOrder("state", func(j *client.Job) float64 { return urgency[tones[j.State]] })
	c.addOrder("instances", func(j *client.Job) float64 { return float64(*j.Spec.Instances) })
	c.addOrder("cpus", func(j *client.Job) float64 { return reserves(j, "cpus") })
	c.addOrder("mem", func(j *client.Job) float64 { return reserves(j, "mem") })
	c.addOrder("updated", func(j *client.Job) float64 { return float64(j.Updated.UnixMilli()) })

	states, queues, owners := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for i := range all {
		j := &all[i]
		states[j.State], queues[j.Spec.Queue], owners[j.Spec.Owner] = true, true, true
		c.Running, c.Pending = c.Running+j.Running, c.Pending+j.Pending
		if j.Spec.Kind == jobs.Service {
			c.Services++
		}
		if j.State == client.Healthy {
			c.HealthyServices++
		}
	}
	for _, kind := range concerns {
		found := concern{Name: kind.name, Title: kind.title}
		for _, i := range c.orders["updated"] {
			if kind.has(&all[i]) {
				if found.Count++; found.Count <= attentionRows {
					found.First = append(found.First, &all[i])
				}
			}
		}
		if found.Count > 0 {
			c.Concerns, states[kind.name] = append(c.Concerns, found), true
		}
	}
	c.States, c.Queues, c.Owners = slices.Sorted(maps.Keys(states)), slices.Sorted(maps.Keys(queues)), slices.Sorted(maps.Keys(owners))
	return c
}

type jobsPage struct {
	frame
	All  *catalogue
	List listing[client.Job]
}

// Reserves shows what the tasks of a job take of a resource.
func (jobsPage) Reserves(j *client.Job, resource string) string {
	if reserves(j, resource) == 0 {
		return "–"
	}
	return amount(resource, reserves(j, resource))
}

func (v *visit) jobs() error {
	c, err := v.catalogue()
	if err != nil {
		return err
	}
	state, kind, queue, owner := v.param("state"), jobs.Kind(v.param("kind")), v.param("queue"), v.param("owner")
	inState := func(j *client.Job) bool { return state == "" || j.State == state }
	for _, concern := range concerns {
		if concern.name == state {
			inState = concern.has
		}
	}
	found := c.search(v.param("q"), func(i int) bool {
		j := &c.items[i]
		return inState(j) && (kind == "" || j.Spec.Kind == kind) && (owner == "" || j.Spec.Owner == owner) &&
			(queue == "" || j.Spec.Queue == queue || strings.HasPrefix(j.Spec.Queue, queue+"."))
	})
	f := v.frame("jobs", "jobs", "Jobs")
	return v.show(jobsPage{f, c, c.list(f, found, "state")})
}
