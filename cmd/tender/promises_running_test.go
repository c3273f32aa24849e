package main

import (
	"bufio"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/localcluster"
	"github.com/tender/tender/jobs"
)

// A metric has no series, and a task no variable, until there is something to tell. These jobs see to all of them.
const siteJobs = `
- {name: gang, command: env, gang: true, instances: 2, schedule: "@every 1s", ports: [{name: http}]}
- {name: service, command: sleep 600}
- {name: unended, kind: batch, command: sleep 600}`

// site is a running server.
type site struct {
	*client.Client
	url, master string
}

// startSite starts a lone replica with a webhook and siteJobs, on a local cluster.
func startSite(t *testing.T) site {
	cluster, err := localcluster.Start(localcluster.Config{Listen: "127.0.0.1:0", DataDir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	t.Cleanup(func() { must(t, cluster.Close()) })
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	hooks := filepath.Join(t.TempDir(), "webhooks.yaml")
	must(t, os.WriteFile(hooks, fmt.Appendf(nil, "webhooks: [{url: %q, secret_env: HOOK_SECRET}]", receiver.URL), 0o600))
	t.Setenv("HOOK_SECRET", "whsec_"+base64.StdEncoding.EncodeToString(make([]byte, 32)))
	t.Setenv("TENDER_CONFIG", "")
	clearVariables(t)
	// A lone replica needs an address only as its name.
	name, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { name.Close() })

	return serveJobs(t, cluster.URL(), siteJobs, "--usage-interval", "1s", "--webhooks", hooks,
		"--raft", name.Addr().String(), "--peers", name.Addr().String(), "--raft-listen", "127.0.0.1:0")
}

func serveJobs(t *testing.T, master, jobFile string, flags ...string) site {
	specs, err := jobs.Read("", []byte(jobFile))
	must(t, err)
	s := site{master: master, url: serveUntilCleanup(t, append(flags, "--master", master, "--data-dir", t.TempDir())...)}
	s.Client, err = client.New(s.url)
	must(t, err)
	await(t, func() error { _, err := s.Apply(t.Context(), specs); return err })
	return s
}

// serveUntilCleanup runs 'tender server', and gives the address that it logs.
func serveUntilCleanup(t *testing.T, flags ...string) string {
	log, logWriter := io.Pipe()
	root := newRoot()
	root.SetErr(logWriter)
	root.SetArgs(append([]string{"server", "--listen", "127.0.0.1:0"}, flags...))
	ended := make(chan error)
	go func() {
		err := root.ExecuteContext(t.Context())
		logWriter.Close()
		ended <- err
	}()
	t.Cleanup(func() { must(t, <-ended) })
	defer func() { go func() { _, _ = io.Copy(io.Discard, log) }() }()
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if _, rest, found := strings.Cut(lines.Text(), " api="); found {
			return strings.Fields(rest)[0]
		}
	}
	t.Fatal("the server has not started")
	return ""
}

func await(t *testing.T, condition func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	tick := time.Tick(50 * time.Millisecond)
	for err := condition(); err != nil; err = condition() {
		select {
		case <-tick:
		case <-ctx.Done():
			t.Fatal(err)
		}
	}
}

// finished waits for a run of the gang to succeed, and gives one of its tasks.
func (s site) finished(t *testing.T) (task client.Task) {
	await(t, func() error {
		runs, err := s.Runs(t.Context(), "gang")
		must(t, err)
		i := slices.IndexFunc(runs, func(r client.Run) bool { return r.State == client.Succeeded })
		if i < 0 {
			return fmt.Errorf("no run has succeeded: %+v", runs)
		}
		list, err := s.Instances(t.Context(), "gang", runs[i].ID, client.InstanceQuery{})
		must(t, err)
		task = *list.Instances[0].Task
		return nil
	})
	return task
}

// taskVariables gives those of a real task that a job may not set. The rest are Mesos's, or inherited.
func taskVariables(t *testing.T) (names []string) {
	s := startSite(t)
	output, err := s.Logs(t.Context(), s.finished(t).ID, client.Stdout, 0)
	must(t, err)
	job, err := s.Job(t.Context(), "gang")
	must(t, err)
	for _, match := range regexp.MustCompile(`(?m)^([A-Z]\w*)=`).FindAllStringSubmatch(string(output.Data), -1) {
		if job.Spec.CheckRunEnv(map[string]string{match[1]: ""}) != nil {
			names = append(names, match[1])
		}
	}
	return names
}

// metrics gives the types and labels of Tender's own metrics.
func metrics(t *testing.T) (lines []string) {
	s := startSite(t)
	serveJobs(t, s.master, "{name: neighbour, command: sleep 600}")
	s.finished(t)
	await(t, func() error {
		agents, err := s.AgentTrends(t.Context())
		must(t, err)
		if !slices.ContainsFunc(agents, func(a client.AgentTrend) bool { return a.Usage != nil && a.Usage.OthersMemBytes != nil }) {
			return errors.New("the other framework's task has not been measured")
		}
		if usage, err := s.JobUsage(t.Context(), "service"); err != nil || usage.CPUs.Avg == nil {
			return errors.Join(errors.New("the service's use of CPU has not been measured"), err)
		}
		return nil
	})
	promised := promisedIn(t, "metrics.txt")
	// The series of usage come with the polls, and go while a busy machine lets their figures grow stale.
	await(t, func() error {
		reply, err := http.Get(s.url + "/metrics")
		must(t, err)
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		must(t, err)
		lines = append(lines, without(metricLines(string(text)), lines)...)
		if gone := without(promised, lines); gone != nil {
			return fmt.Errorf("a release has promised these, and no scrape has had them:\n%s", strings.Join(gone, "\n"))
		}
		return nil
	})
	return lines
}

var labelName = regexp.MustCompile(`[{,](\w+)="`)

func metricLines(scrape string) (lines []string) {
	var family, kind string
	for line := range strings.Lines(scrape) {
		if _, err := fmt.Sscanf(line, "# TYPE %s %s", &family, &kind); err == nil && strings.HasPrefix(family, "tender_") {
			lines = append(lines, family+" is "+kind)
		} else if strings.HasPrefix(line, "tender_") {
			for _, label := range labelName.FindAllStringSubmatch(line, -1) {
				lines = append(lines, family+" has "+label[1])
			}
		}
	}
	return lines
}
