package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tender/tender/client"
)

type agentRequest struct {
	ID string `path:"id"`
}

// AgentName is the parameter of the routes that change an agent.
type AgentName struct {
	Name string `path:"id" doc:"The agent's ID, or a hostname that only it has."`
}

type drainRequest struct {
	AgentName
	Body *client.DrainRequest
}

func (r routes) cluster() {
	huma.Register(r.api, operation("get-agent", http.MethodGet, "/v1/agents/{id}", "Get an agent"),
		func(_ context.Context, in *agentRequest) (*reply[client.Agent], error) {
			return answer(r.framework.Agent(in.ID))
		})
	huma.Register(r.api, strict(operation("drain-agent", http.MethodPost, "/v1/agents/{id}/drain", "Move an agent's tasks away, and keep new ones off it")),
		func(ctx context.Context, in *drainRequest) (*reply[client.Agent], error) {
			return answer(r.framework.Drain(ctx, callerOf(ctx), in.Name, orZero(in.Body)))
		})
	huma.Register(r.api, operation("undrain-agent", http.MethodDelete, "/v1/agents/{id}/drain", "Let an agent have tasks again"),
		func(ctx context.Context, in *AgentName) (*struct{}, error) {
			return accepted(r.framework.Undrain(ctx, callerOf(ctx), in.Name))
		})
	huma.Register(r.api, operation("list-agents", http.MethodGet, "/v1/agents", "List agents, by ID"),
		func(_ context.Context, in *Page) (*reply[client.AgentList], error) {
			return answer(r.framework.Agents(in.After, in.Limit))
		})
	huma.Register(r.api, operation("get-status", http.MethodGet, "/v1/status", "Get how the server stands with its master"),
		func(context.Context, *struct{}) (*reply[client.Status], error) {
			status, err := r.framework.Status()
			status.Version = r.version
			return answer(status, err)
		})
}
