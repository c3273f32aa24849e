package web

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/jobs"
)

// concerns are why an operator may want to look at a job. They are filters too, beside the states.
var concerns = []struct {
	name, title string
	has         func(*server.JobBrief) bool
}{
	{"unhealthy", "Unhealthy", unhealthy},
	{client.Deploying, "Deploying", func(j *server.JobBrief) bool { return j.State == client.Deploying }},
	{client.Waiting, "Waiting", func(j *server.JobBrief) bool { return j.Pending > 0 || j.State == client.Waiting }},
}

func unhealthy(j *server.JobBrief) bool {
	if j.State == client.Paused { // which hides any other state
		return j.Spec.Kind == jobs.Service && j.Healthy < j.Instances
	}
	return j.State == client.Degraded || j.State == client.Failed
}

// partitionOf calls the default partition by a name that no other can have.
func partitionOf(name string) string { return cmp.Or(name, "no partition") }

var urgency = map[string]float64{"bad": 4, "warn": 3, "busy": 2, "good": 1}

// reserves gives what the tasks of a job take of a resource, if all are of its newest version.
func reserves(j *server.JobBrief, resource string) float64 {
	return float64(j.Running+j.Starting) * j.Spec.Resources[resource]
}

func jobOrders(all []server.JobBrief) orders {
	now := time.Now()
	return orders{
		"state":     func(i int) float64 { return urgency[tones[all[i].State]] },
		"instances": func(i int) float64 { return float64(*all[i].Spec.Instances) },
		"cpus":      func(i int) float64 { return reserves(&all[i], "cpus") },
		"mem":       func(i int) float64 { return reserves(&all[i], "mem") },
		"updated":   func(i int) float64 { return float64(all[i].Updated.Sub(now)) },
	}
}

func searchText(j *server.JobBrief) string {
	words := []string{j.Name, j.Spec.Owner, j.Spec.Queue, j.Spec.Image}
	for name, value := range j.Spec.Labels {
		words = append(words, name+"="+value)
	}
	return strings.ToLower(strings.Join(words, " "))
}

type jobsPage struct {
	frame
	Count                              int
	States, Queues, Partitions, Owners []string
	List                               listing[*server.JobBrief]
}

// Reserves shows what the tasks of a job take of a resource.
func (jobsPage) Reserves(j *server.JobBrief, resource string) string {
	if reserves(j, resource) == 0 {
		return "–"
	}
	return amount(resource, reserves(j, resource))
}

func (v *visit) jobs() error {
	all, err := v.framework.JobBriefs()
	if err != nil {
		return err
	}
	all = server.SortNaturally(all, func(j *server.JobBrief) string { return j.Name })
	state, kind, queue, owner := v.param("state"), jobs.Kind(v.param("kind")), v.param("queue"), v.param("owner")
	partition := v.param("partition")
	inState := func(j *server.JobBrief) bool { return state == "" || j.State == state }
	for _, concern := range concerns {
		if concern.name == state {
			inState = concern.has
		}
	}
	found := search(len(all), v.param("q"), func(i int) string { return searchText(&all[i]) }, func(i int) bool {
		j := &all[i]
		return inState(j) && (kind == "" || j.Spec.Kind == kind) && (owner == "" || j.Spec.Owner == owner) &&
			(partition == "" || partitionOf(j.Spec.Partition) == partition) &&
			(queue == "" || j.Spec.Queue == queue || strings.HasPrefix(j.Spec.Queue, queue+"."))
	})
	p := jobsPage{frame: v.frame("jobs", "jobs", "Jobs"), Count: len(all)}
	p.States, p.Queues, p.Partitions, p.Owners = jobMenus(all)
	p.List = list(p.frame, found, jobOrders(all), func(i int) *server.JobBrief { return &all[i] })
	return v.show(p)
}

// jobMenus gives the values that some job has.
func jobMenus(all []server.JobBrief) (_, _, _, _ []string) {
	states, queues, partitions, owners := map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	for i := range all {
		j := &all[i]
		states[j.State], queues[j.Spec.Queue], partitions[partitionOf(j.Spec.Partition)], owners[j.Spec.Owner] = true, true, true, true
		for _, concern := range concerns {
			if concern.has(j) {
				states[concern.name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(states)), slices.Sorted(maps.Keys(queues)), slices.Sorted(maps.Keys(partitions)), slices.Sorted(maps.Keys(owners))
}
