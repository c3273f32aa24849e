//go:build ci

package server

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/client"
	"github.com/tender/tender/protos"
)

// TestCallsDecodeWithMesosGo gives what a running framework sent to types that are not ours.
func TestCallsDecodeWithMesosGo(t *testing.T) {
	master := startTap(t, startCluster(t, twoAgents, true).URL())
	config := configFor(t, master.URL)
	config.Roles, config.User = []string{"*", "prod"}, "ana"
	f := start(t, config)
	until(t, func() bool { return len(master.sent(protos.Call_SUPPRESS)) > 0 })
	f.apply(`{name: web, command: serve, role: prod, resources: {cpus: 3}, ports: [{name: http, host: 31005}],
  env: {MODE: fast}, labels: {team: shop}, fetch: [{uri: /srv/app.tgz}], kill_grace: 3s}`)
	f.waitState("web", client.Healthy)
	check(t, f.shutDown())
	// Tasks are asked for by name only when the question about all goes unanswered.
	master.setIntercept(func(w http.ResponseWriter, _ *http.Request, call protos.Call) bool {
		implicit := call.Type == protos.Call_RECONCILE && len(call.Reconcile.Tasks) == 0
		if implicit {
			w.WriteHeader(http.StatusAccepted)
		}
		return implicit
	})
	config.ReconcileInterval = 100 * time.Millisecond
	f = start(t, config)
	until(t, func() bool {
		return slices.ContainsFunc(master.sent(protos.Call_RECONCILE), func(c tapped) bool { return len(c.Reconcile.Tasks) > 0 })
	})
	id, task := f.waitReconciled().FrameworkID, f.tasks(client.TaskQuery{})[0]
	check(t, f.Delete(t.Context(), operator, "web", 0))

	for kind, parts := range map[protos.Call_Type][]string{
		protos.Call_SUBSCRIBE: {`"user":"ana"`, `"roles":["*","prod"]`, `"checkpoint":true`,
			"MULTI_ROLE", "PARTITION_AWARE", "RESERVATION_REFINEMENT", "TASK_KILLING_STATE", "GPU_RESOURCES"},
		protos.Call_ACCEPT: {task.ID, task.AgentID, `"value":"serve"`, `"role":"prod"`, `"begin":31005`,
			`"name":"MODE"`, `"key":"team"`, "/srv/app.tgz", `"nanoseconds":3000000000`},
		protos.Call_DECLINE:     {`"offer_ids":[{"value":`},
		protos.Call_REVIVE:      {},
		protos.Call_SUPPRESS:    {},
		protos.Call_KILL:        {task.ID, task.AgentID},
		protos.Call_ACKNOWLEDGE: {task.ID, task.AgentID, `"uuid":"`},
		protos.Call_RECONCILE:   {task.ID, task.AgentID},
	} {
		until(t, func() bool { return len(master.sent(kind)) > 0 })
		decoded := decodeWithMesosGo(t, master.sent(kind))
		for _, part := range append(parts, id, fmt.Sprintf(`"type":"%v"`, kind)) {
			if !strings.Contains(decoded, part) {
				t.Errorf("%v lacks %s:\n%s", kind, part, decoded)
			}
		}
	}
}

func decodeWithMesosGo(t *testing.T, calls []tapped) string {
	var lines strings.Builder
	for _, call := range calls {
		fmt.Fprintf(&lines, "%x\n", call.wire)
	}
	cmd := exec.Command("go", "run", "testdata/decode/main.go")
	cmd.Env = append(os.Environ(), "GO111MODULE=off", "GOPATH=/usr/share/gocode", "GOFLAGS=")
	cmd.Stdin, cmd.Stderr = strings.NewReader(lines.String()), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("decoding with Debian's golang-github-mesos-mesos-go-dev: %v", err)
	}
	return string(out)
}
