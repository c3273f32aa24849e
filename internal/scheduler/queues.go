package scheduler

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
)

// SetQueues replaces the tree of queues, unless a job would lose its place in it.
func (c *Core) SetQueues(tree *queues.Tree, by string, now time.Time) error {
	c.advance(now)
	for _, name := range c.jobNames {
		j := c.jobs[name]
		for _, v := range []*version{j.newest, j.active, j.version(j.record.Stable)} {
			if v == nil {
				continue
			}
			if err := checkQueue(tree, &v.spec); err != nil {
				return refusal{ErrConflict, fmt.Sprintf("with these queues, version %d of job %s would not be valid (%s); move or delete the job first", v.number, name, err)}
			}
		}
	}
	c.requeueTouched() // while the queues that jobs have left still exist
	c.useTree(tree)
	c.dirty.queues = true
	c.emit(records.Event{Type: "queues.updated", By: by})
	for _, name := range c.jobNames {
		c.touch(c.jobs[name])
	}
	c.reconsider()
	return nil
}

func (c *Core) useTree(tree *queues.Tree) {
	preempted := c.preempts
	c.tree, c.preempts = tree, false
	for q := range tree.All {
		c.preempts = c.preempts || q.PreemptMin != nil || q.PreemptFair != nil
	}
	for _, p := range c.partitions {
		p.stale, p.placed = true, nil
		maps.DeleteFunc(p.nodes, func(name string, n *node) bool {
			if !preempted {
				n.belowMin, n.belowFair = never, never // nobody was watching
			}
			n.queue = cmp.Or(tree.Find(name), n.queue)
			return tree.Find(name) == nil
		})
	}
}

func (c *Core) queuesRecord() *records.Queues {
	specs, err := json.Marshal(c.tree.Specs)
	if err != nil {
		panic(fmt.Sprintf("valid queues have no JSON: %v", err))
	}
	return &records.Queues{Specs: specs}
}

func (c *Core) loadQueues(record *records.Queues) error {
	var specs []queues.Spec
	if record != nil {
		if err := json.Unmarshal(record.Specs, &specs); err != nil {
			return fmt.Errorf("the queues: %w", err)
		}
	}
	tree, err := queues.Build(specs)
	if err == nil {
		c.useTree(tree)
	}
	return err
}

// Tree gives the queues as they are configured.
func (c *Core) Tree() *queues.Tree { return c.tree }

func checkQueue(tree *queues.Tree, spec *jobs.Spec) error {
	switch q := tree.Find(spec.Queue); {
	case q == nil:
		return fmt.Errorf("queue: there is no queue %s; `tender queues` lists them", spec.Queue)
	case len(q.Children) > 0:
		return fmt.Errorf("queue: %s has children, and jobs go to a queue without, such as %s", q.Name, firstLeaf(q).Name)
	case !q.MayUse(spec.Partition):
		return fmt.Errorf("partition: queue %s may not use partition %q, only %s", q.Name, spec.Partition, strings.Join(append([]string{"the default one"}, q.Partitions...), ", "))
	}
	return nil
}

func firstLeaf(q *queues.Queue) *queues.Queue {
	for len(q.Children) > 0 {
		q = q.Children[0]
	}
	return q
}

// asksAnew reports whether a spec asks for tasks that its job does not have already.
// A job that has outgrown a limit, as agents have gone, can still be changed otherwise.
func (c *Core) asksAnew(spec *jobs.Spec) bool {
	j := c.jobs[spec.Name]
	return j == nil || j.newest.spec.Queue != spec.Queue || j.newest.spec.Partition != spec.Partition || !slices.Equal(sizeOf(&j.newest.spec), sizeOf(spec))
}

// sizeOf gives what a task takes with its volume.
func sizeOf(spec *jobs.Spec) offers.Quantities {
	size := offers.QuantitiesOf(spec.Resources)
	if p := spec.Persistent; p != nil {
		size = size.Add(offers.Quantities{{Name: "disk", Amount: offers.AmountOf(p.Size)}})
	}
	return size
}

func (c *Core) checkMaxTask(spec *jobs.Spec) error {
	q := c.tree.Find(spec.Queue)
	if q == nil || !c.asksAnew(spec) {
		return nil
	}
	for _, asked := range sizeOf(spec) {
		if most, limited := q.MaxTask[asked.Name]; limited && asked.Amount > offers.AmountOf(most) {
			return fmt.Errorf("resources.%s: a task asks for %s, and queue %s allows %s (max_task)", asked.Name, asked.Amount, q.Name, offers.AmountOf(most))
		}
	}
	return nil
}

// checkVolumesPartition refuses to move a job away from its volumes, as its tasks would be stopped and could not return.
func (c *Core) checkVolumesPartition(spec *jobs.Spec) error {
	if j := c.jobs[spec.Name]; spec.Persistent == nil || j != nil && j.newest.spec.Persistent != nil && j.newest.spec.Partition == spec.Partition {
		return nil
	}
	for _, vol := range c.Volumes(spec.Name) {
		if p := c.volumes[volumeKey{vol.Job, vol.Instance}].agent.partition; vol.State != volumeDestroying && p != nil && p.name != spec.Partition {
			return fmt.Errorf("partition: instance %d has a volume on %s, in partition %q; keep that partition, or destroy the volumes first", vol.Instance, vol.Hostname, p.name)
		}
	}
	return nil
}

// CheckSize refuses a task that is larger than every agent of its partition. Apply
// does not, as agents may be about to come. It must not run beside other methods.
func (c *Core) CheckSize(spec *jobs.Spec) error {
	p := c.partitions[spec.Partition]
	// Offers show only a part of an agent.
	if p == nil || !c.agents.listed || len(c.largestAgent(p)) == 0 || !c.asksAnew(spec) {
		return nil
	}
	for _, asked := range sizeOf(spec) {
		if most := c.largestAgent(p).Get(asked.Name); asked.Amount > most {
			return refusal{ErrInvalid, fmt.Sprintf("job %s: resources.%s: a task asks for %s, and the largest agent has %s; ask for less, or with --force let it wait for a larger agent",
				spec.Name, asked.Name, asked.Amount, most)}
		}
	}
	return nil
}
