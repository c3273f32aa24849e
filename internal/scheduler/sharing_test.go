package scheduler_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/sim/world"
	"github.com/tender/tender/offers"
)

var leaves = []string{"root.a.x", "root.a.y", "root.b.x", "root.c"}

func drawQueues(t *rapid.T, root string) []string {
	lines := []string{"name: root, partitions: [p]" + root}
	for _, name := range append([]string{"root.a", "root.b"}, leaves...) {
		line := "name: " + name
		for _, choices := range [][]string{
			{"weight: 2", "weight: 5"}, {"policy: fair", "policy: fifo"}, {"min: {cpus: 3}", "min: {mem: 25%}"},
			{"", "max: {cpus: 5}", "max: {cpus: 50%, mem: 60%}"}, {"", "", "max_running_jobs: 2"},
		} {
			if key := rapid.SampledFrom(append([]string{"", ""}, choices...)).Draw(t, name); key != "" {
				line += ", " + key
			}
		}
		lines = append(lines, line)
	}
	return lines
}

// drawSimulation gives a cluster, and the partition of each of its agents.
func drawSimulation(t *rapid.T, config world.Config) (simulation, []string) {
	partitions := rapid.SliceOfN(rapid.SampledFrom([]string{"", "", "p"}), 1, 6).Draw(t, "partitions")
	var agents []string
	for _, p := range partitions {
		agents = append(agents, strings.TrimSpace(fmt.Sprintf("cpus:%d;mem:8192 %s", rapid.IntRange(2, 8).Draw(t, "cpus"), p)))
	}
	return newSimulation(t, config, agents...), partitions
}

func drawJob(t *rapid.T, c simulation, name string) {
	c.submit(name, rapid.SampledFrom(leaves).Draw(t, "queue"), rapid.IntRange(1, 20).Draw(t, "instances"),
		rapid.SampledFrom([]float64{1, 0.5, 2, 4}).Draw(t, "cpus"), rapid.SampledFrom([]float64{256, 1024, 3000}).Draw(t, "mem"),
		fmt.Sprint("priority: ", rapid.IntRange(0, 1).Draw(t, "priority")), rapid.SampledFrom([]string{"owner: ana", "owner: bo", "owner: bo, partition: p"}).Draw(t, "more"))
}

func within(queue, ancestor string) bool { return strings.HasPrefix(queue+".", ancestor+".") }

// checkBooks compares every ledger with a recount, and checks shares and limits.
func (c simulation) checkBooks(partitions []string) {
	core := c.Core()
	for _, p := range []string{"", "p"} {
		views := core.Queues(p)
		for _, q := range views {
			for _, owner := range []string{"", "ana", "bo"} {
				var allocated, pending offers.Quantities
				counts := func(j scheduler.JobView) bool {
					return within(j.Spec.Queue, q.Queue.Name) && (owner == "" || owner == j.Spec.Owner)
				}
				tasks := 0
				for _, task := range c.Alive() {
					if j, _ := core.Job(task.Job); partitions[task.Agent] == p && counts(j) {
						allocated, tasks = allocated.Add(task.Resources.Scalars()), tasks+1
					}
				}
				for _, j := range core.Jobs("", 100) {
					if j.Spec.Partition == p && counts(j) {
						pending = pending.Add(amounts(j.Spec.Resources["cpus"]*float64(j.Pending), j.Spec.Resources["mem"]*float64(j.Pending)))
					}
				}
				got := q.Shares
				if owner != "" {
					got = core.OwnerShares(p, q.Queue, owner)
				}
				if !slices.Equal(got.Allocated, allocated) || !slices.Equal(got.Pending, pending) || got.AllocatedTasks != tasks || owner == "" && got.AllocatedTotal-got.ReleasedTotal != tasks {
					c.t.Fatalf("%s of %q in %q has %+v, but a recount gives %d tasks, %v and %v", q.Queue.Name, owner, p, got, tasks, allocated, pending)
				}
			}
			if most := q.Queue.MaxRunningJobs; len(q.Allocated.Sub(q.MaxShare))+len(q.FairShare.Sub(q.MaxShare)) > 0 || most != nil && q.RunningJobs > *most {
				c.t.Fatalf("%s in %q is past a limit: %+v", q.Queue.Name, p, q.Shares)
			}
			var shared, most offers.Quantities
			for _, child := range views {
				if child.Queue.Parent == q.Queue && len(child.Demand) > 0 {
					shared, most = shared.Add(child.FairShare), most.Add(child.MaxShare)
				}
			}
			if want := q.FairShare.Sub(q.FairShare.Sub(most)); !slices.Equal(shared, want) {
				c.t.Fatalf("the children of %s in %q share %v, want %v", q.Queue.Name, p, shared, want)
			}
		}
	}
}

// checkNothingIdle fails if a task waits that its queues allow and an agent that is not held has room for.
func (c simulation) checkNothingIdle(partitions []string) {
	for _, j := range c.Core().Jobs("", 100) {
		p, size := j.Spec.Partition, offers.QuantitiesOf(j.Spec.Resources)
		allowed := j.Pending > 0 && len(size.Sub(c.queue(p, j.Spec.Queue).Available)) == 0
		own, _ := c.Core().JobShares(j.Name)
		for _, q := range c.Core().Queues(p) {
			if most := q.Queue.MaxRunningJobs; within(j.Spec.Queue, q.Queue.Name) && most != nil && q.RunningJobs >= *most && own.RunningJobs == 0 {
				allowed = false
			}
		}
		roomy := 0
		for agent := range partitions {
			if partitions[agent] == p && len(size.Sub(c.Free(agent).Scalars())) == 0 {
				roomy++
			}
		}
		if allowed && roomy > c.queue(p, queues.Root).ReservedTasks-own.ReservedTasks {
			why, _ := c.Core().Why(j.Name, c.Time())
			c.t.Fatalf("at %s job %s waits, and %d agents have room: %+v", c.Now(), j.Name, roomy, why)
		}
	}
}

func TestBooksLimitsAndIdleRoom(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, partitions := drawSimulation(t, world.Config{Lifetime: func(job string, instance uint32) (time.Duration, bool) {
			return time.Duration(10+(int(job[3])*31+int(instance)*17)%9*10) * time.Second, instance%7 != 6
		}})
		c.setQueues(drawQueues(t, rapid.SampledFrom([]string{"", ", preempt_after: {min: 10s, fair: 40s}"}).Draw(t, "root"))...)
		for i := range rapid.IntRange(4, 16).Draw(t, "steps") {
			switch live := c.Core().Jobs("", 100); rapid.IntRange(0, 5).Draw(t, "step") {
			case 4:
				if len(live) > 0 {
					name := rapid.SampledFrom(live).Draw(t, "job").Name
					c.must(c.Command(func(core *scheduler.Core, now time.Time) error { return core.Delete(name, "ana", now) }))
				}
			case 5:
			default:
				drawJob(t, c, fmt.Sprintf("job%c", 'a'+i))
			}
			// Things happen in the first seconds of every ten, and a REVIVE may have to wait for one.
			c.run(time.Duration(rapid.IntRange(0, 5).Draw(t, "wait"))*10*time.Second + 9*time.Second)
			c.checkBooks(partitions)
			c.checkNothingIdle(partitions)
			c.run(time.Second)
		}
	})
}

func TestPreemptionSettles(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ended := 0
		c, partitions := drawSimulation(t, world.Config{Ended: func(world.Task) { ended++ }})
		c.setQueues(drawQueues(t, ", preempt_after: {min: 2s, fair: 5s}")...)
		for i := range rapid.IntRange(2, 6).Draw(t, "jobs") {
			drawJob(t, c, fmt.Sprint("job", i))
			c.run(2 * time.Minute)
		}
		settled := ended
		// Commands keep the core's timers going.
		for range 10 {
			c.must(c.Command(func(*scheduler.Core, time.Time) error { return nil }))
			c.run(15 * time.Second)
		}
		if ended != settled {
			t.Fatalf("%d tasks were preempted, and %d more when all should have settled", settled, ended-settled)
		}
		c.checkBooks(partitions)
		c.checkNothingIdle(partitions)
		for _, j := range c.Core().Jobs("", 100) {
			if j.Failed > 0 {
				t.Fatalf("being preempted failed %d instances of %s", j.Failed, j.Name)
			}
		}
	})
}

// Each queue's mean dominant share must be within 2% of its fair share, not just within 2% of the cluster.
// CPU dominates in all of these tasks.
func TestSharesUnderChurn(t *testing.T) {
	for name, sizes := range map[string][4][2]float64{
		"one size":             {{1, 512}, {1, 512}, {1, 512}, {1, 512}},
		"mixed sizes":          {{1, 512}, {0.5, 256}, {2, 512}, {1, 1024}},
		"the small come first": {{0.25, 256}, {1, 512}, {2, 2048}, {2, 512}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(1, 2))
			c := newSimulation(t, world.Config{Lifetime: func(string, uint32) (time.Duration, bool) {
				return time.Minute + time.Duration(random.Int64N(int64(4*time.Minute))), true
			}}, slices.Repeat([]string{"cpus:32;mem:65536"}, 15)...)
			c.setQueues("name: root.a, weight: 3", "name: root.a.x", "name: root.a.y, weight: 2", "name: root.b.x", "name: root.b, min: {cpus: 25%}", "name: root.c, weight: 9, max: {cpus: 120}")
			for i, leaf := range leaves {
				// They come one by one, so each finds the cluster full.
				c.submit(fmt.Sprint("job", i), leaf, 100_000, sizes[i][0], sizes[i][1])
				c.run(time.Minute)
			}
			// Large tasks gain on small ones only as fast as the one agent that may be held turns over.
			c.run(2 * time.Hour)
			const samples = 100
			levels := map[string]float64{}
			for range samples {
				c.run(10 * time.Second)
				for _, q := range c.Core().Queues("") {
					if q.Jobs > 0 {
						levels[q.Queue.Name] += q.Allocated.Get("cpus").Float() / q.FairShare.Get("cpus").Float() / samples
					}
				}
			}
			t.Log("parts of the fair shares:", levels)
			for queue, level := range levels {
				if math.Abs(level-1) > 0.02 {
					t.Errorf("%s has %.1f%% of its fair share", queue, 100*level)
				}
			}
		})
	}
}
