package server

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

func TestStoreThenSpeak(t *testing.T) {
	t.Parallel()
	master := startTap(t, startCluster(t, twoAgents, true).URL())
	f := start(t, configFor(t, master.URL))
	stored := func(id string) tasks.State {
		state, err := f.store.Load()
		if err != nil {
			t.Error(err)
			return 0
		}
		i := slices.IndexFunc(state.Tasks, func(r *records.Task) bool { return r.ID == id })
		if i < 0 {
			return 0
		}
		task, _ := records.ReadTask(state.Tasks[i])
		return task.State()
	}
	var launches, acks atomic.Int32
	master.setIntercept(func(_ http.ResponseWriter, _ *http.Request, call protos.Call) bool {
		for _, op := range call.GetAccept().GetOperations() {
			for _, task := range op.GetLaunch().GetTaskInfos() {
				equal(t, "stored state at ACCEPT", stored(task.TaskID.Value), tasks.Launched)
				launches.Add(1)
			}
		}
		if ack := call.Acknowledge; ack != nil {
			equal(t, "an update is stored at ACKNOWLEDGE", stored(ack.TaskID.Value) > tasks.Launched, true)
			acks.Add(1)
		}
		return false
	})
	f.apply("{name: web, command: serve, instances: 20}")
	f.waitState("web", client.Healthy)
	until(t, func() bool { return acks.Load() >= 20 })
	equal(t, "launches", launches.Load(), 20)
	master.setIntercept(nil)
	f.cancel()
	check(t, f.result())
	master.Close() // waits for the calls that still read the store
}

func TestFailedCommit(t *testing.T) {
	t.Parallel()
	master := startTap(t, startCluster(t, twoAgents, true).URL())
	config := configFor(t, master.URL)
	f := start(t, config)
	f.waitReconciled()
	await(t, func() (client.AgentList, error) { return f.Agents("", 0) }, func(l client.AgentList) bool { return len(l.Agents) == 2 })

	check(t, f.store.Close())
	_, err := f.Apply(t.Context(), operator, []jobs.Spec{{Name: "web", Command: "serve"}}, nil, false)
	wantError(t, err, ErrUnavailable, "cannot write to the store")
	wantError(t, second(f.Job("web")), ErrUnavailable, "cannot write to the store")
	wantError(t, f.result(), nil, config.DataDir)
	wantError(t, f.Kill(t.Context(), operator, "t"), ErrUnavailable, "has stopped")
	wantError(t, second(start(t, config).Job("web")), ErrNotFound, "web")
}

func TestLaunchThatCannotBeStoredIsNotSent(t *testing.T) {
	t.Parallel()
	master := startTap(t, startCluster(t, twoAgents, true).URL())
	// Offers for the subscription could come late enough to be used, so none are made.
	master.setIntercept(func(_ http.ResponseWriter, r *http.Request, call protos.Call) bool {
		if call.Type == protos.Call_SUBSCRIBE {
			call.Subscribe.SuppressedRoles = call.Subscribe.FrameworkInfo.Roles
			wire, _ := call.Marshal()
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(wire)), int64(len(wire))
		}
		return false
	})
	f := start(t, configFor(t, master.URL))
	f.apply("{name: web, command: serve, instances: 0}")
	until(t, func() bool { return len(master.sent(protos.Call_SUPPRESS)) > 0 })
	// The store fails when the work is on disk, and before offers for it are asked for.
	master.setIntercept(func(_ http.ResponseWriter, _ *http.Request, call protos.Call) bool {
		if call.Type == protos.Call_REVIVE {
			_ = f.store.Close()
		}
		return false
	})
	f.apply("{name: web, command: serve}")
	wantError(t, f.result(), nil, "cannot write to the store")
	equal(t, "ACCEPTs", len(master.sent(protos.Call_ACCEPT)), 0)
}

func TestRestartKeepsTheFrameworkAndItsTasks(t *testing.T) {
	t.Parallel()
	master := startTap(t, startCluster(t, twoAgents, true).URL())
	config := configFor(t, master.URL)
	f := start(t, config)
	f.apply("{name: web, command: serve, instances: 3}")
	f.waitState("web", client.Healthy)
	id, before := f.waitReconciled().FrameworkID, ids(f.tasks(client.TaskQuery{}))
	check(t, f.shutDown())
	wantError(t, second(f.Status()), ErrUnavailable, "has stopped")

	f = start(t, config)
	equal(t, "framework ID", f.waitReconciled().FrameworkID, id)
	equal(t, "live tasks", ids(f.tasks(client.TaskQuery{Live: true})), before)

	master.CloseClientConnections()
	await(t, f.Metrics, func(m Metrics) bool { return m.Subscriptions >= 2 && m.Subscribed })
	equal(t, "framework ID", f.waitReconciled().FrameworkID, id)
	equal(t, "tasks", ids(f.tasks(client.TaskQuery{})), before)
	equal(t, "TEARDOWNs and KILLs", len(master.sent(protos.Call_TEARDOWN))+len(master.sent(protos.Call_KILL)), 0)
}

func TestReplacedSchedulerStops(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, twoAgents, true)
	master := startTap(t, cluster.URL())
	config, twin := configFor(t, master.URL), configFor(t, cluster.URL())
	f := start(t, config)
	f.waitReconciled()
	check(t, f.shutDown())
	check(t, os.CopyFS(twin.DataDir, os.DirFS(config.DataDir)))

	f = start(t, config)
	f.waitReconciled()
	successor := start(t, twin)
	wantError(t, f.result(), nil, "another scheduler")
	equal(t, "SUBSCRIBEs of the first", len(master.sent(protos.Call_SUBSCRIBE)), 2)
	successor.waitReconciled()
}

func TestRemovedFrameworkStops(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, twoAgents, true)
	f := start(t, configFor(t, cluster.URL()))
	teardown := fmt.Sprintf(`{"type": "TEARDOWN", "teardown": {"framework_id": {"value": %q}}}`, f.waitReconciled().FrameworkID)
	resp, err := http.Post(cluster.URL()+"/api/v1", "application/json", strings.NewReader(teardown))
	check(t, err)
	check(t, resp.Body.Close())
	wantError(t, f.result(), nil, "removed")
}

func TestWriteDoesNotWaitForTheBacklog(t *testing.T) {
	t.Parallel()
	f := start(t, configFor(t, absentMaster(t)))
	// Each input queues another, so this backlog never ends.
	var again input
	again.step = func(time.Time) {
		select {
		case f.stream <- again:
		default:
		}
	}
	for range 100 {
		f.stream <- again
	}
	f.apply("{name: web, command: serve}")
	equal(t, "error of a read", second(f.Job("web")), nil)
}

func TestConcurrentWritesAreAllStored(t *testing.T) {
	t.Parallel()
	const writers = 50
	f := start(t, configFor(t, absentMaster(t)))
	done := make(chan error, writers)
	for i := range writers {
		go func() {
			done <- second(f.Apply(context.Background(), operator, []jobs.Spec{{Name: fmt.Sprint("job", i), Command: "true"}}, nil, false))
		}()
	}
	for range writers {
		check(t, <-done)
	}
	check(t, f.shutDown())
	m, err := start(t, f.config).Metrics()
	check(t, err)
	equal(t, "jobs after a restart", m.Jobs, writers)
}

// BenchmarkLaunch takes b.N tasks from an apply to their stored
// TASK_RUNNING. The master shares the process, so its work is in the figure.
func BenchmarkLaunch(b *testing.B) {
	agents := fmt.Sprintf(`agents: [{count: %d, resources: "cpus:10;mem:6400"}]`, b.N/100+1)
	f := start(b, configFor(b, startCluster(b, agents, true).URL()))
	f.waitReconciled()
	b.ResetTimer()
	f.apply(fmt.Sprintf("{name: web, command: serve, instances: %d}", b.N))
	f.waitState("web", client.Healthy)
	b.StopTimer()
	m, err := f.Metrics()
	check(b, err)
	b.ReportMetric(float64(m.Commits), "commits")
}
