package workload

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/jobs"
)

// modelAttribute is the attribute that has the model of an agent's GPUs.
const modelAttribute = "model"

func (t *trace) readNodeList() error {
	return t.eachRow([]string{"sn", "cpu_milli", "memory_mib", "gpu"}, []string{"model"}, func(r *row) {
		amounts := map[string]float64{"cpus": r.number("cpu_milli") / 1000, "mem": r.number("memory_mib"), "gpus": r.number("gpu")}
		r.check(t.addAgent(r.text("sn"), amounts, map[string]string{modelAttribute: r.text("model")}))
	})
}

func (t *trace) readPods() error {
	required := []string{"name", "cpu_milli", "memory_mib", "num_gpu"}
	optional := []string{"gpu_milli", "gpu_spec", "creation_time", "deletion_time", "scheduled_time"}
	return t.eachRow(required, optional, func(r *row) {
		gpus := r.number("num_gpu")
		if r.text("gpu_milli") != "" {
			if share := r.number("gpu_milli"); share > 0 && share < 1000 {
				gpus = max(gpus, 1)
				t.count("pods that ask for part of a GPU, and get a whole one")
			}
		}
		job := Job{Spec: jobs.Spec{
			Name: r.text("name"), Instances: new(1), Constraints: modelConstraints(r.text("gpu_spec")),
			Resources: map[string]float64{"cpus": r.number("cpu_milli") / 1000, "mem": r.number("memory_mib"), "gpus": gpus},
		}}
		if job.Spec.Name == "" {
			r.check(errors.New("name: the pod has none"))
		}
		job.At, job.Durations = t.podTimes(r)
		name, err := t.addJob(job)
		if name != job.Spec.Name {
			t.count("pods renamed, as their names repeat or are not valid for a job")
		}
		r.check(err)
	})
}

func (t *trace) podTimes(r *row) (at time.Duration, durations []time.Duration) {
	at, created := r.seconds("creation_time")
	if !created {
		t.count("pods without a creation_time, which arrive at the start")
	}
	start, scheduled := r.seconds("scheduled_time")
	end, deleted := r.seconds("deletion_time")
	if !deleted {
		t.count("pods without a deletion_time, which never end")
		return at, nil
	}
	if !scheduled {
		start = at
		t.count("pods that were never scheduled, and run as long as they existed")
	}
	if end < start {
		r.check(errors.New("deletion_time: is before the pod was created or scheduled"))
	}
	return at, []time.Duration{end - start}
}

// modelConstraints reads a gpu_spec such as V100M16|V100M32.
func modelConstraints(spec string) []jobs.Constraint {
	var models []string
	for model := range strings.SplitSeq(spec, "|") {
		if model = strings.TrimSpace(model); model != "" {
			models = append(models, model)
		}
	}
	slices.Sort(models)
	switch models = slices.Compact(models); len(models) {
	case 0:
		return nil
	case 1:
		return []jobs.Constraint{{Attribute: modelAttribute, Op: jobs.Is, Value: models[0]}}
	}
	for i, model := range models {
		models[i] = regexp.QuoteMeta(model)
	}
	return []jobs.Constraint{{Attribute: modelAttribute, Op: jobs.Like, Value: strings.Join(models, "|")}}
}
