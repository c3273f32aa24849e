//go:build ci

package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/testport"
	"github.com/tender/tender/jobs"
)

// A busy machine can keep the load balancer's script from running for seconds.
var leaveDelay = flag.String("leave-delay", "6s", "the service's leave_delay; with 0s, requests fail")

// site is a cluster of three agents, and a server that always has the same address.
type site struct {
	cluster
	*client.Client
	address string
	flags   []string
	server  *server
}

func startSite(t *testing.T, flags ...string) *site {
	t.Helper()
	dir, address := t.TempDir(), testport.Address(t)
	writeAgents(t, dir, "cpus:2;mem:2048", "a0", "a1", "a2")
	c := &site{cluster: startClusterIn(t, dir), address: address, flags: append(flags, "--listen", address)}
	c.reopen()
	return c
}

func (c *site) url(path string) string { return "http://" + c.address + path }

func (c *site) reopen() {
	c.t.Helper()
	c.server = c.startServer(c.flags...)
	c.Client = c.server.Client
	c.server.awaitReady()
}

func (c *site) killServer() { c.server.stop(syscall.SIGKILL) }

const instances = 3

// deploy applies the service web, and returns its version.
func (c *site) deploy(colour, deadline string) uint64 {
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
	applied, err := c.Apply(c.t.Context(), specs)
	check(c.t, err)
	return applied[0].Version
}

// await returns as soon as there is an event of this type about this version, or about none if it is 0.
func (c *site) await(kind string, version uint64) client.Event {
	c.t.Helper()
	return c.awaitAfter(0, fmt.Sprint(kind, " of version ", version), func(e client.Event) bool { return e.Type == kind && e.Version == version })
}

func (c *site) awaitAfter(seq uint64, what string, matches func(client.Event) bool) (found client.Event) {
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
func (c *site) settled() (live []client.Task) {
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

func manual(t *testing.T) string { return readFile(t, "../docs/discovery.md") }

// writeExample saves the manual's block that starts with "# name", with pairs of texts replaced.
func writeExample(t *testing.T, dir, name string, replace ...string) string {
	t.Helper()
	found := regexp.MustCompile("(?s)\n(# " + regexp.QuoteMeta(name) + "\\b.*?)```").FindStringSubmatch(manual(t))
	if found == nil {
		t.Fatalf("the manual has no example called %s", name)
	}
	for pair := range slices.Chunk(replace, 2) {
		if !strings.Contains(found[1], pair[0]) {
			t.Fatalf("the example %s has no %q", name, pair[0])
		}
	}
	text := strings.NewReplacer(replace...).Replace(found[1])
	writeFile(t, dir, name, text)
	return text
}
