package bench

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/localcluster"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/internal/store"
	"github.com/tender/tender/jobs"
)

var operator = access.Caller{User: "op", Level: access.Admin}

// turnover is a framework with its store, over HTTP to a local cluster.
type turnover struct {
	*server.Framework
	t         testing.TB
	dir       string
	instances int
	round     int
}

func (c *turnover) check(err error) {
	if c.t.Helper(); err != nil {
		c.t.Fatal(err)
	}
}

func agentsFor(instances int) int { return 1 + instances/25 }

func newTurnover(t testing.TB, master string, instances int, polls time.Duration) *turnover {
	c := &turnover{t: t, dir: t.TempDir(), instances: instances}
	c.Framework = must(server.Open(server.Config{
		Masters: []string{master}, DataDir: c.dir, Logger: slog.New(slog.DiscardHandler),
		UsageInterval: polls,
	}))
	ended := make(chan error, 1)
	go func() { ended <- c.Run(context.Background()) }()
	t.Cleanup(func() {
		c.check(c.Close())
		c.check(<-ended)
	})
	return c
}

// until waits for as long as events keep coming.
func (c *turnover) until(what string, done func(server.Metrics) bool) {
	for seq, moved := c.LastEvent(), time.Now(); !done(must(c.Metrics())); time.Sleep(5 * time.Millisecond) {
		if now := c.LastEvent(); now != seq {
			seq, moved = now, time.Now()
		} else if time.Since(moved) > time.Minute {
			c.t.Fatalf("round %d waits in vain for %s: %+v", c.round, what, must(c.Metrics()))
		}
	}
}

// tasksInRound counts in instances.
const tasksInRound = 4

// play changes a service that stays. Beside it a service and a batch job with
// new names come and go, and the service is changed on its way.
func (c *turnover) play() {
	c.round++
	service, batch := fmt.Sprint("web", c.round), fmt.Sprint("array", c.round)
	launched := must(c.Metrics()).Launched
	apply := func(launches int, text string) {
		must(c.Apply(c.t.Context(), operator, must(jobs.Read("", []byte(text))), nil, false))
		launched += uint64(launches * c.instances)
		c.until("its tasks", func(m server.Metrics) bool {
			return m.Launched == launched && m.Tasks["TASK_RUNNING"] == 3*c.instances && m.Allocated["mem"] == float64(3*64*c.instances)
		})
	}
	serviceOf := func(name string, version int) string {
		return fmt.Sprintf("- {name: %s, command: v%d, instances: %d, ports: [{name: http}], leave_delay: 0s, rollout: {max_surge: %[3]d, min_healthy: 0s}}\n",
			name, version, c.instances)
	}
	apply(3, serviceOf("kept", c.round)+serviceOf(service, 1)+fmt.Sprintf("- {name: %s, kind: batch, command: x, instances: %d}", batch, c.instances))
	apply(1, serviceOf(service, 2))
	c.check(c.Delete(c.t.Context(), operator, service, 0))
	c.check(c.Delete(c.t.Context(), operator, batch, 0))
	c.until("the deletes", func(m server.Metrics) bool { return m.Jobs == 1 })
}

type footprint struct{ file, records, heap, goroutines float64 }

// footprint plays up to the last round. It averages from the first on, as stale
// timers, buffers and connections come and go.
func (c *turnover) footprint(first, last int) (f footprint) {
	for n := float64(last - first + 1); c.round < last; {
		if c.play(); c.round >= first {
			f.heap += liveHeap() / n
			f.goroutines += float64(runtime.NumGoroutine()) / n
		}
	}
	f.file, f.records = float64(must(os.Stat(filepath.Join(c.dir, "tender.db"))).Size()), c.recordBytes()
	return f
}

// recordBytes leaves out the log of events, which a short run does not fill.
func (c *turnover) recordBytes() (size float64) {
	var backup bytes.Buffer
	dir := c.t.TempDir()
	c.check(c.Backup(operator, &backup))
	c.check(store.Restore(dir, &backup, store.RestoreOptions{}))
	db := must(bolt.Open(filepath.Join(dir, "tender.db"), 0, &bolt.Options{ReadOnly: true}))
	defer db.Close()
	c.check(db.View(func(tx *bolt.Tx) error {
		return tx.ForEach(func(name []byte, b *bolt.Bucket) error {
			if stats := b.Stats(); string(name) != "events" {
				size += float64(stats.LeafInuse + stats.InlineBucketInuse)
			}
			return nil
		})
	}))
	return size
}

// BenchmarkGrowth compares the last tenth of 1,000,000 tasks with the second.
func BenchmarkGrowth(b *testing.B) {
	// Small rounds make a small heap, in which a leak stands out, and many points to average.
	const instances = 2000
	const rounds = 1_000_000 / (tasksInRound * instances)
	// The cluster has a process of its own, so that the heap is Tender's.
	master, _ := startCluster(b, build(b), agentsFor(instances))
	// The polls that are kept must all be there at the early point.
	c := newTurnover(b, master, instances, 2*time.Second)
	early, late := c.footprint(rounds/10+1, rounds/5), c.footprint(rounds-rounds/10+1, rounds)
	for b.Loop() { // it takes minutes, and is not about time
		b.ReportMetric(0, "ns/op")
	}
	b.ReportMetric(late.file/(1<<20), "MiB-store")
	b.ReportMetric(late.file/early.file, "x-store")
	b.ReportMetric(late.records/early.records, "x-records")
	b.ReportMetric(late.heap/(1<<20), "MiB-heap")
	b.ReportMetric(late.heap/early.heap, "x-heap")
	b.ReportMetric(late.goroutines/early.goroutines, "x-goroutines")
}

func TestTasksThatHaveGoneLeaveNothing(t *testing.T) {
	// pooled is for the connections to the master, which are made as they are needed.
	const pooled = 200
	const instances = 100
	cluster := must(localcluster.Start(localcluster.Config{Agents: must(agentfile.Read("", agentsFile(agentsFor(instances)))), NoExec: true}))
	t.Cleanup(func() {
		if err := cluster.Close(); err != nil {
			t.Error(err)
		}
	})
	c := newTurnover(t, cluster.URL(), instances, time.Hour)
	early, late := c.footprint(2, 3), c.footprint(7, 8)
	if late.records > 1.25*early.records || late.heap > 1.3*early.heap || late.goroutines > early.goroutines+pooled {
		t.Errorf("it has grown from %+v to %+v", early, late)
	}
}
