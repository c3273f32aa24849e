//go:build ci

package integration

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

var leaveDelay = flag.String("leave-delay", "2s", "the service's leave_delay; with 0s, requests fail")

// cluster is a local cluster of three agents, and a server that always has the same address.
type cluster struct {
	*client.Client
	t                    *testing.T
	dir, master, address string
	serverFlags          []string
	server               *process
}

func startCluster(t *testing.T, serverFlags ...string) *cluster {
	t.Helper()
	c := &cluster{t: t, dir: t.TempDir(), master: freeAddress(t), address: freeAddress(t), serverFlags: serverFlags}
	agents := "agents:\n"
	for i := range 3 {
		first := freePorts(t)
		agents += fmt.Sprintf("- {hostname: a%d, resources: 'cpus:2;mem:2048;ports:[%d-%d]'}\n", i, first, first+portsInBlock-1)
	}
	writeFile(t, c.dir, "agents.yaml", agents)
	start(t, c.dir, built(t, "tender"), "local-cluster", "--listen", c.master, "--data-dir", "cluster", "--agents", "agents.yaml")
	var err error
	c.Client, err = client.New(c.url(""))
	check(t, err)
	c.startServer()
	return c
}

func (c *cluster) url(path string) string { return "http://" + c.address + path }

func (c *cluster) startServer() {
	c.t.Helper()
	args := []string{"server", "--master", "http://" + c.master, "--data-dir", "state", "--listen", c.address}
	c.server = start(c.t, c.dir, built(c.t, "tender"), slices.Concat(args, c.serverFlags)...)
	eventually(c.t, func() error {
		select {
		case <-c.server.exited:
			c.t.Fatal("the server has ended")
		default:
		}
		_, err := get(c.url("/readyz"))
		return err
	})
}

func (c *cluster) killServer() { c.server.stop(c.t, syscall.SIGKILL) }

const instances = 3

// deploy applies the service web, and returns its version.
func (c *cluster) deploy(colour, deadline string) uint64 {
	c.t.Helper()
	specs, err := jobs.Read("", fmt.Appendf(nil, `
name: web
args: [%q]
instances: %d
env: {COLOUR: %s}
ports: [{name: http}, {name: metrics}]
health: {http: /, port: http, interval: 200ms, timeout: 30s}
rollout: {min_healthy: 500ms, deadline: %s}
leave_delay: %s
`, built(c.t, "app"), instances, colour, deadline, *leaveDelay))
	check(c.t, err)
	applied, err := c.Apply(c.t.Context(), specs...)
	check(c.t, err)
	return applied[0].Version
}

// events returns all that are stored.
func (c *cluster) events() (all []client.Event) {
	c.t.Helper()
	check(c.t, c.Events(c.t.Context(), client.EventQuery{}, func(e client.Event) error {
		all = append(all, e)
		return nil
	}))
	return all
}

// await returns as soon as there is an event of this type about this version, or about none if it is 0.
func (c *cluster) await(kind string, version uint64) client.Event {
	c.t.Helper()
	return c.awaitAfter(0, fmt.Sprint(kind, " of version ", version), func(e client.Event) bool { return e.Type == kind && e.Version == version })
}

func (c *cluster) awaitAfter(seq uint64, what string, matches func(client.Event) bool) (found client.Event) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	enough := errors.New("found")
	err := c.Events(ctx, client.EventQuery{After: seq, Follow: true}, func(e client.Event) error {
		if found = e; matches(e) {
			return enough
		}
		return nil
	})
	if !errors.Is(err, enough) {
		why, _ := c.Why(c.t.Context(), "web")
		c.t.Fatalf("no %s: %v; %+v", what, err, why.Reasons)
	}
	return found
}

// settled waits until web has one running task for each instance and no other, and returns them.
func (c *cluster) settled() (live []client.Task) {
	c.t.Helper()
	eventually(c.t, func() (err error) {
		live, err = c.Tasks(c.t.Context(), client.TaskQuery{Job: "web", Live: true})
		check(c.t, err)
		if len(live) != instances || slices.ContainsFunc(live, func(task client.Task) bool { return task.State != "TASK_RUNNING" }) {
			return fmt.Errorf("the tasks are %+v", live)
		}
		return nil
	})
	return live
}

func ids(tasks []client.Task) []string {
	var list []string
	for _, task := range tasks {
		list = append(list, task.ID)
	}
	slices.Sort(list)
	return list
}
