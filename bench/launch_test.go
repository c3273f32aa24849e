package bench

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/mesos"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

const (
	launchAgents = 10_000
	launchTasks  = 10 * launchAgents
)

var servingAt = regexp.MustCompile(`serving.*?(http://[0-9.:]+)`)

func build(b *testing.B) (binary string) {
	binary = filepath.Join(b.TempDir(), "tender")
	if out, err := exec.Command("go", "build", "-o", binary, "../cmd/tender").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return binary
}

// serve starts the binary, and gives the URL that it serves at and a way to end it.
func serve(b *testing.B, binary string, args ...string) (url string, stop func()) {
	cmd := exec.Command(binary, append(args, "--listen", "127.0.0.1:0", "--data-dir", b.TempDir())...)
	log := must(cmd.StderrPipe())
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	stop = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it was killed
	}
	b.Cleanup(stop)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if found := servingAt.FindStringSubmatch(lines.Text()); found != nil {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return found[1], stop
		}
	}
	b.Fatalf("%v did not start", args)
	return "", nil
}

func agentsFile(count int) []byte {
	return fmt.Appendf(nil, "agents: [{count: %d, resources: %q}]", count, agentResources)
}

func startCluster(b *testing.B, binary string, agents int) (url string, stop func()) {
	file := filepath.Join(b.TempDir(), "agents.yaml")
	if err := os.WriteFile(file, agentsFile(agents), 0o600); err != nil {
		b.Fatal(err)
	}
	return serve(b, binary, "local-cluster", "--no-exec", "--agents", file)
}

// bareLaunch decides nothing and stores nothing. It fills offers with tasks of one
// size, as many to an agent as W1 has, and acknowledges their updates.
func bareLaunch(b *testing.B, master string) time.Duration {
	ctx, done := context.WithCancel(b.Context())
	defer done()
	size := must(offers.Parse("cpus:1.875;mem:3712;disk:1024")).Proto("*")
	var (
		subscription      *mesos.Subscription
		id                *protos.FrameworkID
		launched, running int
		began             time.Time
		took              time.Duration
	)
	accept := func(o *protos.Offer) {
		var launch protos.Offer_Operation_Launch
		for port := uint64(31000); port < 31017 && launched < launchTasks; port, launched = port+1, launched+1 {
			launch.TaskInfos = append(launch.TaskInfos, protos.TaskInfo{
				Name: "bare", TaskID: protos.TaskID{Value: strconv.Itoa(launched)}, AgentID: o.AgentID, Command: &protos.CommandInfo{Value: new("true")},
				Resources: append(slices.Clip(size), protos.Resource{Name: "ports", Type: protos.Value_RANGES, Ranges: &protos.Value_Ranges{Range: []protos.Value_Range{{Begin: port, End: port}}}}),
			})
		}
		subscription.Send(&protos.Call{FrameworkID: id, Type: protos.Call_ACCEPT, Accept: &protos.Call_Accept{
			OfferIDs: []protos.OfferID{o.ID}, Filters: &protos.Filters{RefuseSeconds: new(3600.0)},
			Operations: []protos.Offer_Operation{{Type: protos.Offer_Operation_LAUNCH, Launch: &launch}},
		}}, nil)
	}
	must(mesos.NewClient(mesos.Config{Masters: []string{master}, Name: "bare", User: "nobody", Roles: []string{"*"}, Logger: slog.New(slog.DiscardHandler)})).Run(ctx, "", mesos.Handler{
		Subscribed: func(s *mesos.Subscription, e *protos.Event) {
			subscription, id, began = s, &e.Subscribed.FrameworkID, time.Now()
		},
		Event: func(e *protos.Event) {
			for i := 0; i < len(e.Offers.GetOffers()) && launched < launchTasks; i++ {
				accept(&e.Offers.Offers[i])
			}
			if e.Update == nil || len(e.Update.Status.UUID) == 0 {
				return
			}
			status := &e.Update.Status
			subscription.Send(&protos.Call{FrameworkID: id, Type: protos.Call_ACKNOWLEDGE, Acknowledge: &protos.Call_Acknowledge{AgentID: *status.AgentID, TaskID: status.TaskID, UUID: status.UUID}}, nil)
			if status.State == protos.TASK_RUNNING {
				if running++; running == launchTasks {
					took = time.Since(began)
					done()
				}
			}
		},
		Disconnected: func(error) { done() },
	})
	if took == 0 {
		b.Fatalf("the bare client saw %d tasks run", running)
	}
	return took
}

func await(condition func() bool) {
	for tick := time.Tick(50 * time.Millisecond); !condition(); {
		<-tick
	}
}

// writeP99 changes a small job every 10 ms until ctx ends. A write that is due
// while an earlier one is under way does not wait for it, so a stall counts in full.
func writeP99(ctx context.Context, api *client.Client) time.Duration {
	took, writes := make(chan time.Duration), 0
	for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
		writes++
		spec := jobs.Spec{Name: "probe", Command: fmt.Sprint("echo ", time.Now().UnixNano()), OnDemand: true}
		go func() {
			began := time.Now()
			must(api.Apply(context.Background(), []jobs.Spec{spec}))
			took <- time.Since(began)
		}()
	}
	all := make([]time.Duration, writes)
	for i := range all {
		all[i] = <-took
	}
	slices.Sort(all)
	return all[len(all)*99/100]
}

// awaitRunning waits for all tasks of W1.
func awaitRunning(b *testing.B, api *client.Client, specs []jobs.Spec) {
	// Jobs start in order. Listing them all at each look would take a share of the cores from the launch.
	for _, spec := range specs {
		await(func() bool { return must(api.Job(b.Context(), spec.Name)).Running == *spec.Instances })
	}
}

func tenderLaunch(b *testing.B, binary, master string) (took, idle, busy time.Duration) {
	url, stop := serve(b, binary, "server", "--master", master)
	defer stop()
	api, specs := must(client.New(url)), w1(launchAgents)
	await(func() bool { return len(must(api.Agents(b.Context()))) == launchAgents })
	quiet, cancel := context.WithTimeout(b.Context(), 5*time.Second)
	defer cancel()
	writeP99(quiet, api) // while the server warms up
	quiet, cancel = context.WithTimeout(b.Context(), 5*time.Second)
	defer cancel()
	idle = writeP99(quiet, api)

	launching, launched := context.WithCancel(b.Context())
	began := time.Now()
	must(api.Apply(b.Context(), specs))
	go func() {
		awaitRunning(b, api, specs)
		took = time.Since(began)
		launched()
	}()
	busy = writeP99(launching, api)
	return took, idle, busy
}

// BenchmarkLaunch takes W1 to TASK_RUNNING through the real binary, over HTTP and with fsync.
func BenchmarkLaunch(b *testing.B) {
	binary := build(b)
	var bare, tender, idle, busy time.Duration
	for b.Loop() {
		master, stop := startCluster(b, binary, launchAgents)
		bare += bareLaunch(b, master)
		stop()
		master, stop = startCluster(b, binary, launchAgents)
		took, idleP99, busyP99 := tenderLaunch(b, binary, master)
		stop()
		tender, idle, busy = tender+took, idle+idleP99, busy+busyP99
	}
	b.ReportMetric(float64(launchTasks*b.N)/tender.Seconds(), "tasks/s")
	b.ReportMetric(100*bare.Seconds()/tender.Seconds(), "%-of-bare")
	b.ReportMetric(idle.Seconds()*1000/float64(b.N), "ms-idle-p99")
	b.ReportMetric(busy.Seconds()/idle.Seconds(), "x-write-p99")
}
