package bench

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tender/tender/internal/mesos"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/store"
	"github.com/tender/tender/internal/usage"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/protos"
)

// hangEvery makes 5% of the mock agents hang.
const hangEvery = 20

// polled is a core with 10 running tasks on each agent, and those agents' mocks.
type polled struct {
	running
	agents, sound []mesos.Agent
	// answered counts the tasks on the sound agents, which do not hang.
	answered int
	churn    []protos.Offer
}

func newPolled(b *testing.B, agents int) *polled {
	config := coreConfig
	config.LaunchTimeout = time.Millisecond
	p := &polled{running: running{core: must(scheduler.New(config, nil, start)), store: must(store.Open(b.TempDir(), store.Options{}))}}
	b.Cleanup(func() { p.store.Close() })
	all, specs := wholeAgents(agents+100), w1(agents)
	for i := range specs {
		specs[i].Placement = jobs.Spread
	}
	introduce(p.core, all)
	must(p.core.Apply(specs, "ana", start))
	p.offer(b, all[:agents])
	p.churn = all[agents:]
	must(p.core.Apply([]jobs.Spec{must(jobs.Spec{Name: "churn", Command: "true", Instances: new(1000), Rollout: &jobs.Rollout{MinHealthy: new(jobs.Duration(0))}, Ports: []jobs.Port{{Name: "http"}}}.Normalize())}, "ana", start))
	p.offer(b, p.churn)

	// The replies are about as long as real ones, with figures that Tender does not read.
	filler := func(n int) (text string) {
		for i := range n {
			text += fmt.Sprintf(`"some_other/figure_%d":12345.0,`, i)
		}
		return text
	}
	snapshot := "{" + filler(120) + `"slave/cpus_total":32,"slave/mem_total":131072,"system/cpus_total":32,"system/load_5min":3}`
	statistics, more := make([]string, agents), filler(20)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		number, path, _ := strings.Cut(r.URL.Path[1:], "/")
		switch i := must(strconv.Atoi(number)); {
		case i%hangEvery == hangEvery-1:
			<-r.Context().Done()
		case path == "monitor/statistics":
			fmt.Fprint(w, statistics[i])
		default:
			w.Header().Set("Connection", "close") // or the next agent would need no connection of its own
			fmt.Fprint(w, snapshot)
		}
	}))
	b.Cleanup(server.Close)
	for i, o := range all[:agents] {
		p.agents = append(p.agents, mesos.Agent{ID: o.AgentID.Value, URL: fmt.Sprint(server.URL, "/", i)})
		var entries []string
		for _, t := range p.core.TasksOn(o.AgentID.Value) {
			entries = append(entries, fmt.Sprintf(`{"executor_id":%q,"executor_name":"Command Executor (Task: %[1]s)","framework_id":"framework","source":%[1]q,`+
				`"statistics":{%s"timestamp":%d,"cpus_user_time_secs":20,"cpus_system_time_secs":1,"mem_rss_bytes":%d}}`, t.ID, more, start.Unix()+60, 1e8+t.Seq*1000))
		}
		if statistics[i] = "[" + strings.Join(entries, ",") + "]"; i%hangEvery != hangEvery-1 {
			p.answered, p.sound = p.answered+len(entries), append(p.sound, p.agents[i])
		}
	}
	if got := p.core.Totals().Launched; got != uint64(10*agents+1000) {
		b.Fatalf("launched %d tasks", got)
	}
	return p
}

func (p *polled) offer(b *testing.B, list []protos.Offer) {
	p.core.Event(&protos.Event{Type: protos.Event_OFFERS, Offers: &protos.Event_Offers{Offers: list}}, start)
	p.settle(b, protos.TASK_STARTING, protos.TASK_RUNNING)
}

func (p *polled) take(b *testing.B, batch []*usage.Report) {
	for _, report := range batch {
		p.core.Sampled(*report, start)
	}
	p.flush(b, true)
}

// place replaces tasks as fast as the core and the store can until ctx ends, takes the
// batches that come meanwhile as the server's loop does, and gives the tasks placed per second.
func (p *polled) place(ctx context.Context, b *testing.B, batches chan []*usage.Report) float64 {
	began, before := time.Now(), p.core.Totals().Launched
	for ctx.Err() == nil {
		for _, t := range p.core.Tasks("churn", 0, 1000, true) {
			p.core.Event(update(t.ID, t.AgentID, protos.TASK_GONE, nil), start)
		}
		p.offer(b, p.churn)
		// A clock that stood still would have timers hold on to every task.
		p.core.Flush(start.Add(time.Millisecond))
		for len(batches) > 0 {
			p.take(b, <-batches)
		}
	}
	return float64(p.core.Totals().Launched-before) / time.Since(began).Seconds()
}

// poll polls agents once. At the default interval, it places tasks until the last poll has begun.
func (p *polled) poll(b *testing.B, agents []mesos.Agent, interval time.Duration) (took time.Duration, rate float64) {
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	client := must(mesos.NewClient(mesos.Config{Masters: []string{"unused.invalid:5050"}})).NewAgentClient()
	reports, batches := make(chan *usage.Report, 256), make(chan []*usage.Report, 256)
	go mesos.BatchReports(ctx, reports, time.Minute, func(batch []*usage.Report) { batches <- batch })
	starting, started := context.WithCancel(ctx)
	began := time.Now()
	var round sync.WaitGroup
	round.Go(func() {
		client.PollRound(ctx, "framework", agents, interval, func(report *usage.Report, _ error) {
			if report != nil {
				reports <- report
			}
		})
		started()
		client.Close()
	})
	if interval == time.Minute {
		rate = p.place(starting, b, batches)
	}
	for p.core.Usage().Cluster(began, usage.Limits{}).Tasks < p.answered {
		select {
		case batch := <-batches:
			p.take(b, batch)
		case <-time.After(time.Minute):
			b.Fatal("some agents' samples are missing")
		}
	}
	round.Wait()
	return time.Since(began), rate
}

// firstPoll gives the heap that the first samples add for each task, and the CPU time that they take.
func (p *polled) firstPoll(b *testing.B) (bytes float64, cpu time.Duration) {
	heap := func() float64 {
		runtime.GC() // it takes two to empty the store's pool of pages
		return liveHeap()
	}
	before, began := heap(), cpuTime(b)
	p.poll(b, p.sound, time.Second)
	cpu = cpuTime(b) - began
	defer runtime.KeepAlive(p)
	return (heap() - before) / float64(p.answered), cpu
}

// BenchmarkPoll polls 10,000 mock agents with 100,000 tasks, while other tasks are placed and stored
// without pause. The mocks run in this process, so their CPU time counts against Tender.
func BenchmarkPoll(b *testing.B) {
	var took, cpu time.Duration
	var quiet, busy, small, large float64
	for b.Loop() {
		bytes, _ := newPolled(b, launchAgents/10).firstPoll(b)
		small += bytes
		many := newPolled(b, launchAgents)
		bytes, spent := many.firstPoll(b)
		large, cpu = large+bytes, cpu+spent
		alone := func() float64 {
			ctx, cancel := context.WithTimeout(b.Context(), 10*time.Second)
			defer cancel()
			return many.place(ctx, b, nil)
		}
		quiet += alone() / 2
		round, rate := many.poll(b, many.agents, time.Minute)
		took, busy = took+round, busy+rate
		quiet += alone() / 2
	}
	b.ReportMetric(took.Seconds()/float64(b.N), "s/poll")
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/poll")
	b.ReportMetric(quiet/float64(b.N), "tasks/s")
	b.ReportMetric(100*(1-busy/quiet), "%-of-rate-lost")
	b.ReportMetric(large/float64(b.N), "heap-B/task")
	b.ReportMetric(large/small, "x-B/task-of-a-tenth")
}
