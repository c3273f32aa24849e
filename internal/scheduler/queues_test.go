package scheduler_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/sim/world"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
)

// simulation is a core in a simulated world.
type simulation struct {
	*world.World
	t rapid.TB
}

// newSimulation takes agents as "RESOURCES [PARTITION]".
func newSimulation(t rapid.TB, config world.Config, agents ...string) simulation {
	c := simulation{t: t}
	for i, line := range agents {
		text, partition, named := strings.Cut(line, " ")
		a := agentfile.Agent{Hostname: fmt.Sprint("host", i)}
		var err error
		a.Resources, err = offers.Parse(text)
		c.must(err)
		if named {
			a.Attributes, err = offers.ParseAttributes("partition:" + partition)
			c.must(err)
		}
		config.Agents = append(config.Agents, a)
	}
	var err error
	c.World, err = world.New(config)
	c.must(err)
	c.run(0)
	return c
}

func (c simulation) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c simulation) setQueues(lines ...string) {
	tree, err := queues.Read("queues.yaml", []byte("queues:\n- {"+strings.Join(lines, "}\n- {")+"}"))
	c.must(err)
	c.must(c.Command(func(core *scheduler.Core, now time.Time) error { return core.SetQueues(tree, "ana", now) }))
}

// submit applies a batch job, whose keys may be followed by more.
func (c simulation) submit(name, queue string, instances int, cpus, mem float64, more ...string) {
	specs, err := jobs.Read("job.yaml", fmt.Appendf(nil, "{name: %s, kind: batch, command: x, queue: %s, instances: %d, resources: {cpus: %g, mem: %g}, %s}",
		name, queue, instances, cpus, mem, strings.Join(more, ", ")))
	c.must(err)
	c.must(c.Apply(specs))
}

func (c simulation) run(d time.Duration) {
	until := c.Now() + d
	c.At(until, func() {})
	for c.Step(until) {
		continue
	}
	c.must(c.Err())
}

func (c simulation) queue(partition, name string) scheduler.QueueView {
	views := c.Core().Queues(partition)
	return views[slices.IndexFunc(views, func(q scheduler.QueueView) bool { return q.Queue.Name == name })]
}

func amounts(cpus, mem float64) offers.Quantities {
	return offers.QuantitiesOf(map[string]float64{"cpus": cpus, "mem": mem})
}

func TestFairShareExample(t *testing.T) {
	c := newSimulation(t, world.Config{}, "cpus:100;mem:100000")
	c.setQueues("name: root.a, max: {cpus: 500}", "name: root.b, min: {cpus: 40}", "name: root.c, weight: 2, max: {cpus: 30}", "name: root.idle, min: {cpus: 50}")
	for _, name := range []string{"a", "b", "c"} {
		c.submit(name, "root."+name, 100, 1, 32)
	}
	c.run(time.Minute)
	for name, want := range map[string]float64{"root.a": 30, "root.b": 40, "root.c": 30, "root.idle": 0} {
		if q := c.queue("", name); q.FairShare.Get("cpus").Float() != want || q.Allocated.Get("cpus").Float() != want {
			t.Errorf("%s has %v of its share of %v, want %g cpus", name, q.Allocated, q.FairShare, want)
		}
	}
	if most := c.queue("", "root.a").MaxShare; !slices.Equal(most, amounts(100, 100000)) {
		t.Errorf("the maximum shown is %v", most)
	}
}

func TestDRFExample(t *testing.T) {
	for _, in := range [][2]string{{"root.a", "root.b"}, {"root.a", "root.a"}} {
		c := newSimulation(t, world.Config{}, "cpus:9;mem:18432")
		c.setQueues("name: root.a", "name: root.b")
		c.submit("a", in[0], 10, 1, 4096)
		c.submit("b", in[1], 10, 3, 1024)
		c.run(time.Minute)
		a, _ := c.Core().Job("a")
		b, _ := c.Core().Job("b")
		if a.Running != 3 || b.Running != 2 {
			t.Errorf("in %s, a runs %d tasks and b %d", in, a.Running, b.Running)
		}
	}
}

func TestHeadroomExample(t *testing.T) {
	for policy, want := range map[string]offers.Quantities{"drf": amounts(0, 2048), "fair": amounts(1, 2048), "fifo": amounts(1, 2048)} {
		c := newSimulation(t, world.Config{}, "cpus:8;mem:8192")
		c.setQueues("name: root.a, max: {cpus: 3, mem: 5120}, policy: "+policy, "name: root.b, min: {cpus: 6}")
		c.submit("a", "root.a", 1, 2, 2048)
		c.submit("unplaced", "root.b", 1, 9, 32)
		c.run(time.Minute)
		job, _ := c.Core().JobShares("a")
		if q := c.queue("", "root.a"); !slices.Equal(q.FairShare, amounts(2, 4096)) || !slices.Equal(q.Headroom, want) || !slices.Equal(job.Headroom, want) {
			t.Errorf("%s: with a share of %v, the queue's headroom is %v and the job's %v, want %v", policy, q.FairShare, q.Headroom, job.Headroom, want)
		}
	}
}

func TestFiguresThatAllDiffer(t *testing.T) {
	c := newSimulation(t, world.Config{}, "cpus:100;mem:100000")
	c.setQueues("name: root.a, min: {cpus: 7, mem: 900}, max: {cpus: 61, mem: 70000}", "name: root.b")
	c.submit("runs", "root.a", 3, 2, 100)
	c.submit("waits", "root.a", 2, 101, 250)
	c.submit("other", "root.b", 1, 1, 32)
	c.run(time.Minute)
	want := scheduler.Shares{
		Demand: amounts(208, 800), Allocated: amounts(6, 300), Pending: amounts(202, 500), Available: amounts(55, 69700), Headroom: amounts(44, 49700),
		MinShare: amounts(7, 900), MaxShare: amounts(61, 70000), FairShare: amounts(50, 50000),
		AllocatedTasks: 3, PendingTasks: 2, Jobs: 2, RunningJobs: 1, AllocatedTotal: 3,
	}
	if got := c.queue("", "root.a").Shares; !reflect.DeepEqual(got, want) {
		t.Errorf("the queue has\n%+v, want\n%+v", got, want)
	}
	want.Demand, want.Pending, want.MinShare, want.FairShare, want.PendingTasks, want.Jobs = want.Allocated, nil, nil, amounts(25, 25000), 0, 1
	want.AllocatedTotal = 0 // only queues and owners have counters
	if got, _ := c.Core().JobShares("runs"); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("the job has\n%+v, want\n%+v", got, want)
	}
	c.must(c.Command(func(core *scheduler.Core, now time.Time) error { return core.Delete("runs", "ana", now) }))
	c.run(time.Minute)
	if _, found := c.Core().JobShares("runs"); found || c.queue("", "root.a").ReleasedTotal != 3 {
		t.Errorf("the deleted job still has figures, or its queue has %+v", c.queue("", "root.a").Shares)
	}
}

func TestRollUpExample(t *testing.T) {
	c := newSimulation(t, world.Config{})
	c.setQueues("name: root, partitions: [x, y]", "name: root.q1.q11", "name: root.q1.q12", "name: root.q2.q21", "name: root.q2.q22")
	for i, j := range []struct {
		partition, queue, owner string
		tasks                   int
	}{{"x", "q1.q11", "a", 2}, {"x", "q1.q11", "a", 4}, {"x", "q1.q11", "b", 5}, {"x", "q1.q12", "a", 5}, {"y", "q1.q12", "a", 3}, {"y", "q2.q21", "a", 5}, {"y", "q2.q22", "a", 6}} {
		c.submit(fmt.Sprint("job", i), "root."+j.queue, j.tasks, 1, 1024, "partition: "+j.partition, "owner: "+j.owner)
	}
	c.run(time.Second)
	check := func(what string, got scheduler.Shares, want float64) {
		if got.PendingTasks != int(want) || !slices.Equal(got.Pending, amounts(want, want*1024)) {
			t.Errorf("%s waits for %d tasks and %v, want %g", what, got.PendingTasks, got.Pending, want)
		}
	}
	for where, want := range map[[2]string]float64{
		{"x", "root.q1.q11"}: 11, {"x", "root.q1.q12"}: 5, {"x", "root.q1"}: 16, {"x", "root.q2"}: 0, {"x", "root"}: 16,
		{"y", "root.q1"}: 3, {"y", "root.q2"}: 11, {"y", "root"}: 14, {"", "root"}: 0,
	} {
		check(fmt.Sprint(where), c.queue(where[0], where[1]).Shares, want)
	}
	for owner, want := range map[string]float64{"a": 11, "b": 5} {
		check(owner, c.Core().OwnerShares("x", c.Core().Tree().Find("root.q1"), owner), want)
	}
}

// A reliable world must not take a long preempt_after for the end.
func TestPreemptionAfterAQuietSpell(t *testing.T) {
	c := newSimulation(t, world.Config{}, "cpus:4;mem:4096")
	c.setQueues("name: root.a", "name: root.b, preempt_after: {fair: 20m}")
	c.submit("a", "root.a", 4, 1, 32)
	c.run(time.Hour)
	c.submit("b", "root.b", 4, 1, 32)
	for want, after := range []time.Duration{19 * time.Minute, 2 * time.Minute} {
		if c.run(after); c.queue("", "root.b").AllocatedTasks != 2*want {
			t.Errorf("at %s, b has %d tasks", c.Now(), c.queue("", "root.b").AllocatedTasks)
		}
	}
}
