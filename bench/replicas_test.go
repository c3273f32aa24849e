package bench

import (
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

// replicas are three servers on this machine, which speak TLS to each other.
type replicas struct {
	api       *client.Client
	addresses []string
	kill      []func()
}

func startReplicas(b *testing.B, binary, master string) replicas {
	key := filepath.Join(b.TempDir(), "raft.key")
	must(exec.Command(binary, "replicas", "key", key).Output())
	var set replicas
	var held []net.Listener
	for i := range 3 {
		held = append(held, must(net.Listen("tcp", "127.0.0.1:0")))
		set.addresses = append(set.addresses, held[i].Addr().String())
	}
	var urls []string
	for i, address := range set.addresses {
		held[i].Close()
		url, kill := serve(b, binary, "server", "--master", master, "--raft", address, "--peers", strings.Join(set.addresses, ","), "--raft-key", key)
		urls, set.kill = append(urls, url), append(set.kill, kill)
	}
	set.api = must(client.New(strings.Join(urls, ",")))
	return set
}

func (set replicas) stop() {
	for _, kill := range set.kill {
		kill()
	}
}

func (set replicas) leader(b *testing.B) (int, client.Replica) {
	all := must(set.api.Replicas(b.Context())).Replicas
	leader := all[slices.IndexFunc(all, func(r client.Replica) bool { return r.State == "leader" })]
	return slices.Index(set.addresses, leader.Address), leader
}

func launchW1(b *testing.B, api *client.Client) time.Duration {
	specs := w1(launchAgents)
	await(func() bool { agents, _ := api.Agents(b.Context()); return len(agents) == launchAgents })
	began := time.Now()
	must(api.Apply(b.Context(), specs))
	awaitRunning(b, api, specs)
	return time.Since(began)
}

// BenchmarkReplicatedLaunch takes W1 to TASK_RUNNING on one server, and on three replicas.
func BenchmarkReplicatedLaunch(b *testing.B) {
	binary := build(b)
	var single, three time.Duration
	var elections uint64
	for b.Loop() {
		master, stopCluster := startCluster(b, binary, launchAgents)
		url, stop := serve(b, binary, "server", "--master", master)
		single += launchW1(b, must(client.New(url)))
		stop()
		stopCluster()

		master, stopCluster = startCluster(b, binary, launchAgents)
		set := startReplicas(b, binary, master)
		three += launchW1(b, set.api)
		_, leader := set.leader(b)
		elections += leader.Term - 1
		set.stop()
		stopCluster()
	}
	b.ReportMetric(float64(launchTasks*b.N)/three.Seconds(), "tasks/s")
	b.ReportMetric(100*single.Seconds()/three.Seconds(), "%-of-single")
	b.ReportMetric(float64(elections)/float64(b.N), "elections")
}

// BenchmarkFailover kills the leader while the 100,000 tasks of W1 run. It gives the
// time from then until a new job is confirmed, until its task runs, and until all are reconciled.
func BenchmarkFailover(b *testing.B) {
	binary := build(b)
	var confirmed, running, reconciled time.Duration
	for b.Loop() {
		master, stopCluster := startCluster(b, binary, launchAgents)
		set := startReplicas(b, binary, master)
		launchW1(b, set.api)
		// A task runs only once its first update is acknowledged, and so after all of W1's.
		// Without that, the next leader would be timed on the rest of the launch.
		must(set.api.Apply(b.Context(), []jobs.Spec{{Name: "last", Command: "serve"}}))
		await(func() bool { return must(set.api.Job(b.Context(), "last")).Running == 1 })
		leader, _ := set.leader(b)

		began := time.Now()
		set.kill[leader]()
		await(func() bool {
			_, err := set.api.Apply(b.Context(), []jobs.Spec{{Name: "probe", Command: "serve"}})
			return err == nil
		})
		confirmed += time.Since(began)
		await(func() bool { return must(set.api.Job(b.Context(), "probe")).Running == 1 })
		running += time.Since(began)
		await(func() bool { return must(set.api.Status(b.Context())).Reconciled })
		reconciled += time.Since(began)
		set.stop()
		stopCluster()
	}
	b.ReportMetric(confirmed.Seconds()/float64(b.N), "s-to-write")
	b.ReportMetric(running.Seconds()/float64(b.N), "s-to-launch")
	b.ReportMetric(reconciled.Seconds()/float64(b.N), "s-to-reconcile")
}
