package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
	"github.com/tender/tender/protos"
)

func TestBadConfig(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(*Config){
		"no master":             func(c *Config) { c.Masters = nil },
		"without its principal": func(c *Config) { c.Secret = "s" },
		"go together":           func(c *Config) { c.AgentPrincipal = "p" },
		"not a containerizer":   func(c *Config) { c.Containerizer = "lxc" },
		"no data directory":     func(c *Config) { c.DataDir = "" },
		"bad role":              func(c *Config) { c.Roles = []string{"bad role"} },
		"twice":                 func(c *Config) { c.Roles = []string{"a", "a"} },
	} {
		config := configFor(t, absentMaster(t))
		spoil(&config)
		wantError(t, second(Open(config)), nil, want)
	}
}

func TestRequestsWhileTheMasterIsAway(t *testing.T) {
	t.Parallel()
	f, ctx := start(t, configFor(t, absentMaster(t))), t.Context()
	await(t, f.Status, func(s client.Status) bool { return strings.Contains(s.Problem, "No leader elected") })
	f.apply("[{name: web, command: serve}, {name: a, command: a}, {name: b, command: b}]")

	fresh, changed := jobs.Spec{Name: "fresh", Command: "true"}, jobs.Spec{Name: "web", Command: "serve --fast"}
	_, err := f.Apply(ctx, operator, []jobs.Spec{fresh, {Name: "empty"}}, nil, false)
	wantError(t, err, ErrInvalid, "empty")
	if _, ok := errors.AsType[*jobs.Error](err); !ok {
		t.Errorf("%v holds no jobs.Error", err)
	}
	wantError(t, second(f.Apply(ctx, operator, []jobs.Spec{fresh, changed}, map[string]uint64{"web": 7}, false)), ErrStale, "version 1, not 7")
	wantError(t, second(f.Apply(ctx, operator, []jobs.Spec{fresh}, map[string]uint64{"fresh": 1}, false)), ErrStale, "does not exist")
	wantError(t, second(f.Scale(ctx, operator, "web", 2, 7)), ErrStale, "")
	wantError(t, f.Delete(ctx, operator, "web", 7), ErrStale, "")
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	wantError(t, second(f.Apply(cancelled, operator, []jobs.Spec{fresh}, nil, false)), context.Canceled, "")

	for _, err := range []error{
		second(f.Job("fresh")), second(f.Why("fresh")), second(f.JobUsage("fresh")), second(f.Runs("fresh", "", 0)),
		second(f.Tasks(client.TaskQuery{Job: "fresh"}, "", 0)), second(f.Task("fresh")), second(f.Logs(ctx, operator, "fresh", client.Stdout, 0, 0)),
		second(f.Scale(ctx, operator, "fresh", 1, 0)), second(f.StartRun(ctx, operator, "fresh", client.RunRequest{})), f.Delete(ctx, operator, "fresh", 0), f.Kill(ctx, operator, "fresh"),
	} {
		wantError(t, err, ErrNotFound, "fresh")
	}
	for _, err := range []error{
		second(f.Jobs("", -1)), second(f.Agents("", maxPage+1)), second(f.Tasks(client.TaskQuery{}, "x", 0)),
		second(f.Logs(ctx, operator, "t", "../stdout", 0, 0)), second(f.Logs(ctx, operator, "t", client.Stdout, -1, 0)), second(f.Scale(ctx, operator, "web", -1, 0)),
	} {
		wantError(t, err, ErrInvalid, "")
	}

	applied, err := f.Apply(ctx, operator, []jobs.Spec{changed}, map[string]uint64{"web": 1}, false)
	check(t, err)
	equal(t, "applied", applied[0], client.Applied{Name: "web", Version: 2, Outcome: client.Updated})
	job, err := f.Scale(ctx, operator, "web", 4, 2)
	check(t, err)
	equal(t, "pending", job.Pending, 4)

	first, err := f.Jobs("", 2)
	check(t, err)
	last, err := f.Jobs(first.Next, 1)
	check(t, err)
	equal(t, "pages", fmt.Sprintln(first.Jobs[0].Name, first.Jobs[1].Name, last.Jobs[0].Name, last.Next == ""), "a b web true\n")
	wantError(t, f.Run(ctx), nil, "only once")
}

func TestServiceLife(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, twoAgents, true)
	f, ctx := start(t, configFor(t, cluster.URL())), t.Context()
	f.apply("{name: web, command: serve, instances: 3, ports: [{name: http}], resources: {cpus: 0.5, mem: 32}}")
	f.waitState("web", client.Healthy)
	equal(t, "master", f.waitReconciled().Master, cluster.URL())

	victim := f.tasks(client.TaskQuery{})[1]
	equal(t, "task", fmt.Sprintln(victim.State, victim.Healthy, victim.Hostname, victim.Resources, victim.Ports[0].Name),
		"TASK_RUNNING true a1 map[cpus:0.5 mem:32] http\n")
	check(t, f.Kill(ctx, operator, victim.ID))
	m := await(t, f.Metrics, func(m Metrics) bool { return m.Launched == 4 && m.Tasks["TASK_RUNNING"] == 3 })
	equal(t, "cpus allocated and in all", [2]float64{m.Allocated["cpus"], m.Capacity["cpus"]}, [2]float64{1.5, 8})
	equal(t, "commits are counted", m.Commits > 0 && m.CommitTime > 0, true)

	killed, err := f.Task(victim.ID)
	check(t, err)
	equal(t, "history", killed.History[0].State+" "+killed.History[len(killed.History)-1].State, "TASK_LAUNCHED TASK_KILLED")
	equal(t, "has ended", !killed.Live && !killed.Ended.IsZero(), true)
	all := f.tasks(client.TaskQuery{})
	equal(t, "the ended task among the live", all[1].ID, victim.ID)
	equal(t, "tasks and live ones", [2]int{len(all), len(f.tasksInPages(client.TaskQuery{Live: true}, 2))}, [2]int{4, 3})
	for limit := 1; limit <= 5; limit++ {
		equal(t, "tasks in pages", ids(f.tasksInPages(client.TaskQuery{Job: "web"}, limit)), ids(all))
	}

	check(t, f.Delete(ctx, operator, "web", 1))
	until(t, func() bool { return errors.Is(second(f.Job("web")), ErrNotFound) })
}

func TestAgentsAndWhy(t *testing.T) {
	t.Parallel()
	f := start(t, configFor(t, startCluster(t, twoAgents, true).URL()))
	list := await(t, func() (client.AgentList, error) { return f.Agents("", 1) }, func(l client.AgentList) bool {
		return l.Next != "" && l.Agents[0].Usage != nil
	})
	a := list.Agents[0]
	equal(t, "agent", fmt.Sprintln(a.Hostname, a.State, a.Attributes, a.Total, a.Ports),
		"a1 active map[gen:3 rack:r1] map[cpus:6 disk:1024 mem:4096] [31000-31009]\n")
	equal(t, "memory", *a.Usage.MemBytes.Total, 4096<<20)

	f.apply("{name: big, command: serve, resources: {cpus: 5}}")
	why := await(t, func() (client.Why, error) { return f.Why("big") }, func(w client.Why) bool { return w.Nearest != nil })
	equal(t, "nearest miss", why.Nearest.Hostname, "a1")
}

func TestAgentsAreKnownFromOffersWhereListingIsNotAllowed(t *testing.T) {
	t.Parallel()
	master := startTap(t, startCluster(t, twoAgents, true).URL())
	master.setIntercept(func(w http.ResponseWriter, r *http.Request, _ protos.Call) bool {
		if r.URL.Path != "/api/v1" {
			return false
		}
		w.WriteHeader(http.StatusForbidden)
		return true
	})
	f := start(t, configFor(t, master.URL))
	f.apply("{name: web, command: serve, instances: 2, constraints: [{attribute: hostname, op: unique}]}")
	f.waitState("web", client.Healthy)
	list, err := f.Agents("", 0)
	check(t, err)
	equal(t, "agents", len(list.Agents), 2)
}

// Tests that start processes are not parallel. Between its fork and its exec a
// child holds every open file, and so the lock of a store that another test reopens.

func TestBatchRunsAndLogs(t *testing.T) {
	f, ctx := start(t, configFor(t, startCluster(t, twoAgents, false).URL())), t.Context()
	f.apply(`{name: say, kind: batch, command: 'printf "né\377\n"; echo oops >&2; exit 3'}`)
	f.waitState("say", client.Failed)
	task := f.tasks(client.TaskQuery{Job: "say"})[0]
	if task.ExitStatus == nil || *task.ExitStatus != 3 {
		t.Errorf("the task is %+v", task)
	}
	var out []byte
	for more := true; more; {
		chunk, err := f.Logs(ctx, operator, task.ID, client.Stdout, int64(len(out)), 2)
		check(t, err)
		equal(t, "size", chunk.Size, 5)
		out, more = append(out, chunk.Data...), len(chunk.Data) > 0
	}
	equal(t, "stdout", string(out), "né\xff\n")
	chunk, err := f.Logs(ctx, operator, task.ID, client.Stderr, 0, 0)
	check(t, err)
	equal(t, "stderr has the line", strings.Contains(string(chunk.Data), "oops\n"), true)

	run, err := f.StartRun(ctx, operator, "say", client.RunRequest{})
	check(t, err)
	equal(t, "the run", fmt.Sprint(run.ID, run.Trigger), "2manual")
	await(t, func() (client.Job, error) { return f.Job("say") }, func(j client.Job) bool { return j.Run.ID == 2 && j.Run.Done() })
	first, err := f.Runs("say", "", 1)
	check(t, err)
	rest, err := f.Runs("say", first.Next, 0)
	check(t, err)
	equal(t, "runs", fmt.Sprint(first.Runs[0].ID, rest.Runs[0].ID, len(rest.Runs)), "1 2 1")
}

func TestUsageOfRealProcesses(t *testing.T) {
	cluster := startCluster(t, twoAgents, false)
	config := configFor(t, cluster.URL())
	config.UsageInterval = 50 * time.Millisecond
	f := start(t, config)
	f.apply("{name: nap, kind: batch, on_demand: true, command: sleep 600, resources: {cpus: 0.5, mem: 32}}")
	jobUsage := func() (client.JobUsage, error) { return f.JobUsage("nap") }
	u, err := jobUsage()
	check(t, err)
	equal(t, "memory before any sample", u.MemBytes, client.UsageRange{Reserved: 32 << 20})

	check(t, second(f.StartRun(t.Context(), operator, "nap", client.RunRequest{})))
	u = await(t, jobUsage, func(u client.JobUsage) bool { return u.CPUs.Avg != nil && u.MemBytes.Max != nil && *u.MemBytes.Max > 0 })
	equal(t, "reserved cpus", u.CPUs.Reserved, 0.5)
	total := await(t, f.Usage, func(c client.ClusterUsage) bool { return c.Agents == 2 && c.Tasks == 1 })
	equal(t, "the cluster's memory", [2]float64{*total.MemBytes.Reserved, *total.MemBytes.Total}, [2]float64{32 << 20, 6144 << 20})

	task := f.tasks(client.TaskQuery{})[0]
	check(t, f.Kill(t.Context(), operator, task.ID))
	await(t, func() (client.Task, error) { return f.Task(task.ID) }, func(t client.Task) bool { return !t.Live })
	u, err = jobUsage()
	check(t, err)
	equal(t, "an ended job has samples", u.Samples > 0, true)

	check(t, cluster.Close())
	await(t, f.Metrics, func(m Metrics) bool { return m.FailedPolls > 0 && !m.Subscribed })
	wantError(t, second(f.Logs(t.Context(), operator, task.ID, client.Stdout, 0, 0)), ErrUnavailable, task.ID)
}

func TestStatusShowsNoPassword(t *testing.T) {
	f, err := Open(Config{Masters: []string{"zk://ana:s3cr3t@127.0.0.1/mesos"}, DataDir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if status, err := f.Status(); err != nil || status.Master != "zk://127.0.0.1:2181/mesos" {
		t.Errorf("the master is %q, %v", status.Master, err)
	}
}
