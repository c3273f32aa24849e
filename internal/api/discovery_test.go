package api_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tender/tender/client"
)

func TestDiscoveryWithNothingToList(t *testing.T) {
	s := withoutMaster(t)
	expect := func(tool, want string) {
		t.Helper()
		if got := strings.TrimSpace(s.expect(200, "GET /v1/discovery/"+tool, "").Body.String()); got != want {
			t.Errorf("%s: got %s, want %s", tool, got, want)
		}
	}
	s.expect(200, "POST /v1/jobs", `[{name: portless, command: x}, {name: batch, kind: batch, command: x, ports: [{name: http}]}]`)
	expect("traefik", `{}`)
	s.expect(201, "PUT /v1/jobs/web", `{command: x, ports: [{name: http}]}`)
	expect("prometheus", `[]`)
	expect("traefik", `{"http":{"services":{"web":{"loadBalancer":{"passHostHeader":true}}}}}`)
	expect("traefik?job=absent", `{}`)
}

func TestLabelsSteerDiscoveryAndStayText(t *testing.T) {
	s := withCluster(t)
	const job = `{command: x, ports: [{name: admin, host: %d}, {name: http, host: %d}, {name: metrics, host: %d}], rollout: {min_healthy: 0s}, labels: {%s}}`
	s.expect(201, "PUT /v1/jobs/usual", fmt.Sprintf(job, 31000, 31001, 31002, `"a-é.b": "x\"\ny"`))
	s.expect(201, "PUT /v1/jobs/chosen", fmt.Sprintf(job, 31003, 31004, 31005,
		`prometheus.port: admin, prometheus.path: /m, traefik.port: Metrics, traefik.rule: "Host(\"a\")\u0080|| Path(\"/\")\n"`))
	s.expect(201, "PUT /v1/jobs/hidden", fmt.Sprintf(job, 31006, 31007, 31008, `prometheus.port: none, traefik.port: none`))
	for _, name := range []string{"usual", "chosen", "hidden"} {
		s.await("GET /v1/jobs/"+name, `"state":"healthy"`)
	}

	groups := decode[[]struct {
		Targets []string
		Labels  map[string]string
	}](t, s.expect(200, "GET /v1/discovery/prometheus", ""))
	var got []string
	for _, g := range groups {
		got = append(got, fmt.Sprintf("%s %s %q %q", g.Labels["tender_job"], g.Targets, g.Labels["__metrics_path__"], g.Labels["__meta_tender_label_a___b"]))
	}
	if want := []string{`chosen [127.0.0.1:31003] "/m" ""`, `usual [127.0.0.1:31002] "" "x\"\ny"`}; !slices.Equal(got, want) {
		t.Errorf("Prometheus gets %q, want %q", got, want)
	}
	want := `{"http":{"routers":{"chosen":{"rule":"Host(\"a\") || Path(\"/\")","service":"chosen"}},"services":{` +
		`"chosen":{"loadBalancer":{"servers":[{"url":"http://127.0.0.1:31005"}],"passHostHeader":true}},` +
		`"hidden":{"loadBalancer":{"passHostHeader":true}},` +
		`"usual":{"loadBalancer":{"servers":[{"url":"http://127.0.0.1:31001"}],"passHostHeader":true}}}}}` + "\n"
	if got := s.expect(200, "GET /v1/discovery/traefik", "").Body.String(); got != want {
		t.Errorf("Traefik gets\n%swant\n%s", got, want)
	}

	// A version that has not rolled out does not reroute the old tasks.
	s.expect(200, "PUT /v1/jobs/chosen?force=true", `{command: x, ports: [{name: other}], resources: {cpus: 99}, labels: {traefik.rule: wrong, traefik.port: other}}`)
	if got := s.expect(200, "GET /v1/discovery/traefik", "").Body.String(); got != want {
		t.Errorf("during a rollout Traefik gets %s", got)
	}
	if blocked := decode[client.Job](t, s.expect(200, "GET /v1/jobs/chosen", "")).Rollout.Blocked; blocked == nil || blocked.Code != "surge_blocked" {
		t.Errorf("the rollout is blocked by %+v", blocked)
	}
}
