package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/testport"
)

// Each archive has what the binary of one store format has left on disk: a server's data
// directory after kill -9, a backup, a replica's directory, a file of tokens, and what the
// API answered then. None is ever written again: a new format gets one of its own.
const goldenArchives = "testdata/golden/format*.zip"

var goldenTo = flag.String("golden-to", "", "write what this binary stores to a new archive of this `name`")

const goldenJobs = `
- name: web
  command: 'echo "$PASSWORD"; exec sleep 1000'
  instances: 2
  ports: [{name: http}]
  secrets: {PASSWORD: db}
  queue: root.shop
  constraints: [{attribute: hostname, op: unique}]
  health: {command: "true", interval: 1s}
  rollout: {min_healthy: 0s, max_surge: 0, max_unavailable: 1}
- {name: parts, instances: 3, command: 'exit $TENDER_INSTANCE', kind: batch}
- {name: nightly, command: "true", schedule: "30 2 29 2 *", timezone: Europe/Berlin}
- {name: report, command: "true", after: [nightly], retries: 2}
`

// goldenRoutes answer with what is stored, and with nothing that time or a master changes.
var goldenRoutes = []string{
	"/v1/jobs/web/history", "/v1/jobs/parts/runs/1", "/v1/jobs/parts/runs/1/instances", "/v1/jobs/report/runs", "/v1/tasks?job=parts",
	"/v1/queues/config", "/v1/secrets?owner=op",
}

// remembered is the file then.json.
type remembered struct {
	Token, FrameworkID string
	Answers            map[string]json.RawMessage
	Events             []client.Event
	Live               []string
}

func TestWhatReleasesStoredStillOpens(t *testing.T) {
	t.Parallel()
	if *goldenTo != "" {
		writeGolden(t, *goldenTo)
	}
	archives, _ := filepath.Glob(goldenArchives)
	if len(archives) == 0 {
		t.Fatal("there is no archive")
	}
	for _, archive := range archives {
		for name, prepare := range map[string][]string{
			"server":  {"store", "check", "--data-dir", "server"},
			"backup":  {"restore", "backup.gz", "--data-dir", "backup"},
			"replica": {"replicas", "recover", "--data-dir", "replica"},
		} {
			t.Run(filepath.Base(archive)+"/"+name, func(t *testing.T) {
				t.Parallel()
				c := cluster{t: t, dir: t.TempDir(), master: testport.Address(t)} // nothing answers there
				then := unpack(t, archive, c.dir)
				c.offline(0, "", prepare...)
				flags := []string{"--data-dir", name, "--tokens", "tokens", "--secrets-key", "server/secrets.key"}
				s := c.startServer(flags...).withToken(then.Token)
				then.compare(s)
				s.stop(syscall.SIGTERM)

				// On a new cluster the tasks are lost, and their successors get the secret.
				c = startClusterIn(t, c.dir)
				s = c.startServer(flags...).withToken(then.Token)
				eventually(t, func() error {
					for _, task := range s.awaitState("web", client.Healthy) {
						if out, _ := s.Logs(t.Context(), task.ID, client.Stdout, 0); task.Healthy && bytes.Contains(out.Data, []byte("sesame")) {
							return nil
						}
					}
					return errors.New("no task of web has printed the secret")
				})
			})
		}
	}
}

func (s *server) withToken(token string) *server {
	api, err := client.New(s.addr, client.WithToken(token))
	check(s.t, err)
	return &server{process: s.process, Client: api, addr: s.addr}
}

func unpack(t *testing.T, archive, dir string) (then remembered) {
	files, err := zip.OpenReader(archive)
	check(t, err)
	defer files.Close()
	check(t, os.CopyFS(dir, files))
	check(t, fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, err error) error {
		check(t, err)
		return os.Chmod(filepath.Join(dir, path), 0o700)
	}))
	check(t, json.Unmarshal([]byte(readFile(t, filepath.Join(dir, "then.json"))), &then))
	return then
}

func remember(s *server, token string) remembered {
	r := remembered{Token: token, FrameworkID: s.status().FrameworkID, Events: s.eventsAfter(0), Answers: map[string]json.RawMessage{}}
	for _, route := range goldenRoutes {
		request, err := http.NewRequest(http.MethodGet, s.addr+route, nil)
		check(s.t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := singleUse.Do(request)
		check(s.t, err)
		body, err := io.ReadAll(response.Body)
		if check(s.t, errors.Join(err, response.Body.Close())); response.StatusCode != http.StatusOK {
			s.t.Fatalf("%s: %s", route, body)
		}
		r.Answers[route] = json.RawMessage(body)
	}
	live, err := s.Tasks(s.t.Context(), client.TaskQuery{Live: true})
	check(s.t, err)
	for _, task := range live {
		r.Live = append(r.Live, fmt.Sprint(task.ID, task.State, task.Hostname, task.Ports, task.Resources, task.Healthy))
	}
	return r
}

func (then remembered) compare(s *server) {
	t, now := s.t, remember(s, then.Token)
	if now.FrameworkID != then.FrameworkID || !slices.Equal(now.Live, then.Live) {
		t.Errorf("%s had %q, and now %s has %q", then.FrameworkID, then.Live, now.FrameworkID, now.Live)
	}
	if len(now.Events) < len(then.Events) || !slices.Equal(now.Events[:len(then.Events)], then.Events) {
		t.Errorf("the events were %+v, and are %+v", then.Events, now.Events)
	}
	for route, answer := range then.Answers {
		if !within(answer, now.Answers[route]) {
			t.Errorf("%s gave %s, and gives %s", route, answer, now.Answers[route])
		}
	}
	// An upgrade must not make an unchanged file restart anything.
	s.apply("%s", goldenJobs)
	if events := s.eventsAfter(now.Events[len(now.Events)-1].Seq); len(events) > 0 {
		t.Errorf("applying the same jobs again did %+v", events)
	}
}

// within reports whether now has all of then. Objects may have gained keys.
func within(then, now json.RawMessage) bool {
	var objects [2]map[string]json.RawMessage
	if json.Unmarshal(then, &objects[0]) == nil && json.Unmarshal(now, &objects[1]) == nil {
		for key, value := range objects[0] {
			if !within(value, objects[1][key]) {
				return false
			}
		}
		return true
	}
	var lists [2][]json.RawMessage
	if json.Unmarshal(then, &lists[0]) == nil && json.Unmarshal(now, &lists[1]) == nil {
		return slices.EqualFunc(lists[0], lists[1], within)
	}
	return bytes.Equal(then, now)
}

func writeGolden(t *testing.T, name string) {
	c, out := startClusterIn(t, t.TempDir()), t.TempDir()
	token := strings.TrimPrefix(grant(t, c.dir, "op", "admin"), "TENDER_TOKEN=")
	set := c.newSet("--tokens", "tokens")
	set.start()
	set.useToken(token)
	_, err := set.SetQueues(t.Context(), []byte("queues: [{name: root.shop, weight: 2, max: {cpus: 50%}}]"))
	check(t, err)
	_, err = set.SetSecret(t.Context(), "op", "db", []byte("sesame"))
	check(t, err)
	set.apply("%s", strings.Replace(goldenJobs, "instances: 2", "instances: 1", 1))
	set.awaitState("web", client.Healthy)
	set.apply("%s", goldenJobs)
	_, err = set.StartRun(t.Context(), "nightly", client.RunRequest{IdempotencyKey: "once"})
	check(t, err)
	set.awaitState("web", client.Healthy)
	set.awaitState("parts", client.Failed)
	set.awaitState("report", client.Succeeded)
	leader := set.leader()
	then, err := json.Marshal(remember(leader.server, token))
	check(t, err)
	writeFile(t, out, "then.json", string(then))
	writeFile(t, out, "tokens", readFile(t, filepath.Join(c.dir, "tokens")))
	outcome(t, 0, leader.cli("backup", filepath.Join(out, "backup.gz")), "TENDER_TOKEN="+token)
	for _, r := range set.members {
		r.stop(syscall.SIGKILL)
	}
	check(t, os.CopyFS(filepath.Join(out, "replica"), os.DirFS(filepath.Join(c.dir, leader.state))))

	c.offline(0, "", "replicas", "recover", "--data-dir", leader.state)
	s := c.startServer("--data-dir", leader.state)
	s.awaitReady()
	s.stop(syscall.SIGKILL)
	check(t, os.CopyFS(filepath.Join(out, "server"), os.DirFS(filepath.Join(c.dir, leader.state))))

	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	check(t, err)
	packer := zip.NewWriter(file)
	check(t, packer.AddFS(os.DirFS(out)))
	check(t, packer.Close())
	check(t, file.Close())
}
