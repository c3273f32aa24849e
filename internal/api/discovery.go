package api

import (
	"cmp"
	"context"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/server"
)

// The labels of a job that steer discovery.
const (
	prometheusPort = "prometheus.port"
	prometheusPath = "prometheus.path"
	traefikPort    = "traefik.port"
	traefikRule    = "traefik.rule"
)

type discoveryRequest struct {
	Job string `query:"job" doc:"Only this job. One that does not exist has no tasks."`
}

func (r routes) discovery() {
	huma.Register(r.api, operation("discover-prometheus", http.MethodGet, "/v1/discovery/prometheus", "List serving tasks for Prometheus's http_sd_configs"),
		func(_ context.Context, in *discoveryRequest) (*reply[[]prometheusGroup], error) {
			services, err := r.framework.Services(in.Job)
			return answer(forPrometheus(services), err)
		})
	huma.Register(r.api, operation("discover-traefik", http.MethodGet, "/v1/discovery/traefik", "List serving tasks for Traefik's HTTP provider"),
		func(_ context.Context, in *discoveryRequest) (*reply[traefikConfig], error) {
			services, err := r.framework.Services(in.Job)
			return answer(forTraefik(services), err)
		})
}

// addressOf gives the task's port that the label names. Without the label it is
// the one with the usual name, or else the first.
func addressOf(e server.Endpoint, label, usual string) (address string, ok bool) {
	chosen := e.Labels[label]
	i := slices.IndexFunc(e.Ports, func(p client.TaskPort) bool { return strings.EqualFold(p.Name, cmp.Or(chosen, usual)) })
	if i < 0 && chosen != "" {
		return "", false
	}
	return net.JoinHostPort(e.Host, strconv.Itoa(e.Ports[max(i, 0)].Host)), true
}

type prometheusGroup struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

// One name that Prometheus does not take would make it refuse the whole list.
var notInLabelName = regexp.MustCompile(`[^a-zA-Z0-9_]`)

func forPrometheus(services []server.Service) []prometheusGroup {
	groups := []prometheusGroup{}
	for _, service := range services {
		for _, e := range service.Endpoints {
			address, ok := addressOf(e, prometheusPort, "metrics")
			if !ok {
				continue
			}
			// The label job stays the scrape's, so that no service can pose as another scrape by its name.
			labels := map[string]string{
				"tender_job": service.Name, "tender_instance": strconv.Itoa(e.Instance), "tender_version": strconv.FormatUint(e.Version, 10),
				"__meta_tender_task": e.TaskID, "__meta_tender_hostname": e.Hostname, "__meta_tender_owner": service.Owner,
			}
			for _, name := range slices.Sorted(maps.Keys(e.Labels)) { // sorted, as two may become one
				labels["__meta_tender_label_"+notInLabelName.ReplaceAllString(name, "_")] = e.Labels[name]
			}
			if path := e.Labels[prometheusPath]; path != "" {
				labels["__metrics_path__"] = path
			}
			groups = append(groups, prometheusGroup{Targets: []string{address}, Labels: labels})
		}
	}
	return groups
}

// Traefik refuses a whole configuration that has an empty object below the top.
// So what is empty is left out, and a load balancer always has passHostHeader.
type (
	traefikConfig struct {
		HTTP *traefikHTTP `json:"http,omitempty"`
	}
	traefikHTTP struct {
		Routers  map[string]traefikRouter  `json:"routers,omitempty"`
		Services map[string]traefikService `json:"services"`
	}
	traefikRouter struct {
		Rule    string `json:"rule"`
		Service string `json:"service"`
	}
	traefikService struct {
		LoadBalancer traefikBalancer `json:"loadBalancer"`
	}
	traefikBalancer struct {
		Servers        []traefikServer `json:"servers,omitempty"`
		PassHostHeader bool            `json:"passHostHeader"`
	}
	traefikServer struct {
		URL string `json:"url"`
	}
)

func forTraefik(services []server.Service) traefikConfig {
	if len(services) == 0 {
		return traefikConfig{}
	}
	config := traefikHTTP{Routers: map[string]traefikRouter{}, Services: map[string]traefikService{}}
	for _, service := range services {
		balancer := traefikBalancer{PassHostHeader: true}
		for _, e := range service.Endpoints {
			if address, ok := addressOf(e, traefikPort, "http"); ok {
				balancer.Servers = append(balancer.Servers, traefikServer{URL: "http://" + address})
			}
		}
		config.Services[service.Name] = traefikService{LoadBalancer: balancer}
		// Nothing is exposed unasked.
		if rule := strings.TrimSpace(strings.Map(printable, service.Labels[traefikRule])); rule != "" {
			config.Routers[service.Name] = traefikRouter{Rule: rule, Service: service.Name}
		}
	}
	return traefikConfig{HTTP: &config}
}

// printable keeps one job's rule from spoiling the reply for all: Traefik reads
// it as YAML, which forbids characters that JSON leaves as they are.
func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}
