package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tender/tender/client"
)

func (r routes) cluster() {
	huma.Register(r.api, operation("list-agents", http.MethodGet, "/v1/agents", "List agents, by ID"),
		func(_ context.Context, in *Page) (*reply[client.AgentList], error) {
			return answer(r.framework.Agents(in.After, in.Limit))
		})
	huma.Register(r.api, operation("get-usage", http.MethodGet, "/v1/usage", "Get the cluster's usage"),
		func(context.Context, *struct{}) (*reply[client.ClusterUsage], error) {
			return answer(r.framework.Usage())
		})
	huma.Register(r.api, operation("get-status", http.MethodGet, "/v1/status", "Get how the server stands with its master"),
		func(context.Context, *struct{}) (*reply[client.Status], error) {
			status, err := r.framework.Status()
			status.Version = r.version
			return answer(status, err)
		})
}
