package api_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/localcluster"
)

func TestReadyWaitsForTheListOfAgentsOrItsFailure(t *testing.T) {
	for name, test := range map[string]struct{ status, agents int }{
		"listed": {http.StatusOK, 2}, "refused": {http.StatusForbidden, 0}, "failed": {http.StatusInternalServerError, 0},
	} {
		t.Run(name, func(t *testing.T) {
			agents, err := agentfile.Read("", []byte(`agents: [{hostname: a, count: 2, resources: "cpus:2;mem:1024"}]`))
			check(t, err)
			cluster, err := localcluster.Start(localcluster.Config{Listen: "127.0.0.1:0", DataDir: t.TempDir(), Agents: agents, NoExec: true, Logger: quiet})
			check(t, err)
			t.Cleanup(func() { check(t, cluster.Close()) })
			target, err := url.Parse(cluster.URL())
			check(t, err)
			proxy, release := httputil.NewSingleHostReverseProxy(target), make(chan struct{})
			master := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/api/v1" {
					select {
					case <-release:
					case <-t.Context().Done():
					}
					if test.status != http.StatusOK {
						w.WriteHeader(test.status)
						return
					}
				}
				// Or the request's body would be closed under the proxy when the stream begins.
				_ = http.NewResponseController(w).EnableFullDuplex()
				proxy.ServeHTTP(w, r)
			}))
			t.Cleanup(master.Close)

			s := serverOn(t, master.URL)
			s.await("GET /v1/status", `"reconciled":true`)
			s.expect(503, "GET /readyz", "")
			close(release)
			s.await("GET /readyz", "ok\n")
			if got := decode[client.AgentList](t, s.expect(200, "GET /v1/agents", "")).Agents; len(got) < test.agents {
				t.Errorf("ready with the agents %+v", got)
			}
		})
	}
}
