package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tender/tender/internal/testport"
	"github.com/tender/tender/protos"
)

// cluster is a master and its agents, for servers to come and go on.
type cluster struct {
	t           *testing.T
	dir, master string
	// operator is the master's URL for the test's own calls, with any credentials.
	operator string
	// executorBytes is the memory of Mesos's executors, which counts as their tasks'. Those of the local cluster are too small to matter.
	executorBytes func() float64
}

// startMesos takes the place of the local cluster in a build with the tag mesos.
var startMesos func(t *testing.T, dir string) cluster

// startCluster starts a cluster whose one agent, a1, has these resources and some ports.
func startCluster(t *testing.T, scalars string) cluster {
	t.Helper()
	dir := t.TempDir()
	writeAgents(t, dir, scalars)
	return startClusterIn(t, dir)
}

// startClusterIn starts the agents of dir/agents.yaml, or without that file two roomy ones.
func startClusterIn(t *testing.T, dir string) cluster {
	t.Helper()
	if readFile(t, filepath.Join(dir, "agents.yaml")) == "" {
		writeAgents(t, dir, "cpus:4;mem:4096;disk:4096", "a1", "a2")
	}
	if startMesos != nil {
		return startMesos(t, dir)
	}
	p := start(t, command(t, dir, "local-cluster", "--listen", "127.0.0.1:0", "--data-dir", "cluster", "--agents", "agents.yaml"))
	master := p.await(`master=(http://\S+) `)
	return cluster{t: t, dir: dir, master: master, operator: master, executorBytes: func() float64 { return 0 }}
}

// launchServer takes more flags, which may override the directory and the address.
func (c cluster) launchServer(flags ...string) *process {
	c.t.Helper()
	args := append([]string{"server", "--master", c.master, "--data-dir", "state", "--listen", "127.0.0.1:0"}, flags...)
	return start(c.t, command(c.t, c.dir, args...))
}

func (c cluster) startServer(flags ...string) *server {
	c.t.Helper()
	return connect(c.launchServer(flags...), `api=(http://\S+) `)
}

// callOperator makes a call of the operator API, in JSON.
func callOperator(master, call string) ([]byte, error) {
	resp, err := singleUse.Post(master+"/api/v1", "application/json", strings.NewReader(call))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", call, resp.Status, body)
	}
	return body, err
}

// operate makes an operator's call that must succeed.
func (c cluster) operate(format string, args ...any) []byte {
	c.t.Helper()
	body, err := callOperator(c.operator, fmt.Sprintf(format, args...))
	check(c.t, err)
	return body
}

// agents returns the agents as the master has them.
func (c cluster) agents() []protos.MasterResponse_GetAgents_Agent {
	c.t.Helper()
	var reply protos.MasterResponse
	check(c.t, json.Unmarshal(c.operate(`{"type":"GET_AGENTS"}`), &reply))
	return reply.GetAgents.Agents
}

// writeAgents writes dir/agents.yaml. Each agent has the scalars and a block of free ports. Without hostnames there is one, a1.
func writeAgents(t testing.TB, dir, scalars string, hostnames ...string) {
	t.Helper()
	if len(hostnames) == 0 {
		hostnames = []string{"a1"}
	}
	text := "agents:\n"
	for _, hostname := range hostnames {
		first := testport.Block(t)
		text += fmt.Sprintf("- {hostname: %s, resources: '%s;ports:[%d-%d]'}\n", hostname, scalars, first, first+testport.InBlock-1)
	}
	writeFile(t, dir, "agents.yaml", text)
}
