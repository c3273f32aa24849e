package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
)

// This file has what the user does on a cluster that several teams share.

// otherPartition is the one besides the default.
const otherPartition = "x"

// planSharing crowds the cluster, as queues decide nothing while there is room for all.
func (r *run) planSharing() {
	r.world.At(0, r.setQueues)
	for _, name := range []string{"batch2", "web"} {
		r.world.At(r.upTo(oneOf(r, 20*time.Second, time.Minute, 10*time.Minute)), func() { r.applySpec(r.randomSpec(name)) })
	}
	// A queue that comes late finds the room taken.
	late := r.upTo(10 * time.Minute)
	r.world.At(late, func() { r.flood(oneOf(r, "batch1", "web"), "root.a") })
	r.world.At(late+r.upTo(20*time.Second), func() { r.flood(oneOf(r, "batch2", "api"), queues.Default) })
	// Losses free room, so there is another contest before the first of them.
	if r.befalls(1) {
		r.world.At(2*time.Second, func() { r.flood(oneOf(r, "batch1", "web"), "root.a") })
		r.world.At(6*time.Second, func() { r.flood("api", queues.Default) })
	}
	if r.partitioned && r.befalls(2) {
		r.world.At(30*time.Second, func() {
			if spec, found := r.user.specs["api"]; found {
				spec.Partition = otherPartition
				r.applySpec(spec)
			}
		})
	}
	for range 3 {
		r.world.At(r.upTo(stormLength), oneOf(r, r.setQueues, r.move))
	}
}

func (r *run) flood(name, queue string) {
	spec := r.randomSpec(name)
	spec.Parallelism, spec.Timeout, spec.User = 0, 0, ""
	spec.Queue, spec.Partition, spec.OnDemand, spec.Command, spec.Instances = queue, "", false, "one", new(4+r.random.IntN(5))
	if spec.Rollout != nil {
		spec.Rollout.MaxUnavailable, spec.Rollout.MinHealthy = &jobs.Count{N: oneOf(r, 2, 4, 6)}, new(jobs.Duration(time.Second))
	}
	spec.Resources, spec.Ports, spec.Constraints = map[string]float64{"cpus": oneOf(r, 0.5, 1, 1), "mem": 100}, nil, nil
	r.applySpec(spec)
}

func (r *run) randomQueues() []queues.Spec {
	names := oneOf(r, []string{"root.a", "root.b"}, []string{"root.a", "root.b", "root.b.c", "root.b.d"}, []string{"root.a", "root.b.c", "root.b.d", queues.Default})
	patience := func() *time.Duration {
		return oneOf(r, nil, new(time.Duration(0)), new(time.Second), new(5*time.Second), new(time.Minute))
	}
	specs := []queues.Spec{{Name: queues.Root, Partitions: oneOf(r, []string{"*"}, []string{otherPartition}, []string{otherPartition}, nil)}}
	if r.random.IntN(6) > 0 {
		specs[0].PreemptMin, specs[0].PreemptFair = patience(), patience()
	}
	for _, name := range names {
		specs = append(specs, queues.Spec{Name: name, Weight: oneOf(r, 0, 0.5, 3), Min: oneOf(r, nil, nil, queues.Limits{"cpus": {Value: 1.5}}, queues.Limits{"mem": {Value: 40, Percent: true}})})
	}
	for i := range specs {
		q := &specs[i]
		if q.Policy = oneOf(r, queues.DRF, queues.Fair, queues.FIFO); r.random.IntN(4) == 0 {
			q.Max = oneOf(r, queues.Limits{"cpus": {Value: 2}}, queues.Limits{"cpus": {Value: 50, Percent: true}}, queues.Limits{"gpus": {}, "mem": {Value: 700}})
		}
		if r.random.IntN(6) == 0 {
			q.MaxRunningJobs = new(oneOf(r, 0, 1, 1, 1, 2, 2))
		}
	}
	return specs
}

func admits(tree *queues.Tree, spec jobs.Spec) bool {
	q := tree.Find(spec.Queue)
	return q != nil && len(q.Children) == 0 && q.MayUse(spec.Partition)
}

func (r *run) setQueues() {
	tree := must(queues.Build(r.randomQueues()))
	r.do("queues "+string(must(json.Marshal(tree.Specs))), func(core *scheduler.Core, now time.Time) (func(), error) {
		before := core.Tree()
		err := core.SetQueues(r.sabotageTree(tree), "ana", now)
		if err != nil {
			if r.saw("a tree is refused"); core.Tree() != before {
				r.violated(1, "a tree that is refused has come into force")
			}
		} else if len(r.disk.tasks) > 0 {
			r.saw("the tree changes under tasks")
		}
		for _, job := range core.Jobs("", all) {
			if !admits(core.Tree(), job.Spec) {
				r.violated(1, "job %s has lost its place in queue %s", job.Name, job.Spec.Queue)
			}
		}
		return func() { r.user.tree = tree }, err
	})
}

// assign gives a job a queue, which now and then is one that does not take it.
func (r *run) assign(spec *jobs.Spec) {
	names := []string{oneOf(r, "root.a", "root.a", "root.b", "root.b.c")}
	for q := range r.user.tree.All {
		if len(q.Children) == 0 {
			names = append(names, q.Name, q.Name)
		}
	}
	spec.Queue, spec.Priority = oneOf(r, names...), oneOf(r, 0, 0, 5, -1)
	if spec.Secrets == nil { // the one secret has no owner
		spec.Owner = oneOf(r, "", "ana", "bo")
	}
	if r.partitioned {
		spec.Partition = oneOf(r, "", "", otherPartition)
	}
}

// move gives a job another queue, owner or priority, and sometimes another partition.
func (r *run) move() {
	if spec, found := r.user.specs[r.jobName()]; found {
		partition := spec.Partition
		r.assign(&spec)
		spec.Partition = oneOf(r, partition, spec.Partition)
		r.applySpec(spec)
	}
}

// checkAdmission checks the answer to a new version of a job. It gives a refusal
// by the queues as a conflict, which any command may meet.
func (r *run) checkAdmission(core *scheduler.Core, spec jobs.Spec, err error) error {
	switch admitted := admits(core.Tree(), spec); {
	case admitted:
	case err == nil:
		r.violated(1, "job %s is let into queue %s and partition %q", spec.Name, spec.Queue, spec.Partition)
	default:
		r.saw("a job is refused by its queue")
		return fmt.Errorf("%w: %w", scheduler.ErrConflict, err)
	}
	// Volumes tie a job to their partition and owner.
	if err != nil && spec.Persistent != nil && strings.Contains(err.Error(), "volume") && slices.ContainsFunc(core.Volumes(spec.Name), func(v records.Volume) bool {
		return r.partitionOf[v.Hostname] != spec.Partition || v.Owner != spec.Owner
	}) {
		return fmt.Errorf("%w: %w", scheduler.ErrConflict, err)
	}
	return err
}

func treeOf(record *records.Queues) *queues.Tree {
	var specs []queues.Spec
	if record != nil {
		if err := json.Unmarshal(record.Specs, &specs); err != nil {
			panic(err)
		}
	}
	return must(queues.Build(specs))
}

// checkTree is checkConfirmed for the queues.
func (r *run) checkTree() {
	if got, want := must(json.Marshal(r.world.Core().Tree().Specs)), must(json.Marshal(r.user.tree.Specs)); !bytes.Equal(got, want) {
		r.violated(1, "the queues are %s, not %s", got, want)
	}
}
