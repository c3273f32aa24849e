package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/yamlfile"
)

type taskUsageRequest struct {
	ID string `path:"id"`
}

type taskUsagesRequest struct {
	Page
	Job   string `query:"job"`
	Agent string `query:"agent_id" doc:"An agent's ID."`
}

// Evidence is the parameter of the routes that recommend.
type Evidence struct {
	MinData string `query:"min_data" default:"24h" doc:"The least time from a job's first sample to its last. 0s is the default."`
}

type (
	recommendationRequest struct {
		JobName
		Evidence
	}
	recommendationsRequest struct {
		Page
		Evidence
	}
	resizeRequest struct {
		GuardedJob
		Evidence
	}
)

func (r routes) usage() {
	huma.Register(r.api, operation("get-usage", http.MethodGet, "/v1/usage", "Get the cluster's usage"),
		func(context.Context, *struct{}) (*reply[client.ClusterUsage], error) {
			return answer(r.framework.Usage())
		})
	huma.Register(r.api, operation("get-usage-history", http.MethodGet, "/v1/usage/history", "Get the cluster's usage over time"),
		func(context.Context, *struct{}) (*reply[client.ClusterUsageHistory], error) {
			return answer(r.framework.UsageHistory())
		})
	huma.Register(r.api, strict(operation("list-agent-usage", http.MethodGet, "/v1/usage/agents", "List agents' newest polls, by ID")),
		func(_ context.Context, in *Page) (*reply[client.AgentTrendList], error) {
			return answer(r.framework.AgentTrends(in.After, in.Limit))
		})
	huma.Register(r.api, strict(operation("list-job-usage", http.MethodGet, "/v1/usage/jobs", "List what jobs' tasks use, by name")),
		func(_ context.Context, in *Page) (*reply[client.JobUsageList], error) {
			return answer(r.framework.JobUsages(in.After, in.Limit))
		})
	huma.Register(r.api, strict(operation("list-task-usage", http.MethodGet, "/v1/usage/tasks", "List what live tasks use, oldest first")),
		func(_ context.Context, in *taskUsagesRequest) (*reply[client.TaskUsageList], error) {
			return answer(r.framework.TaskUsages(client.TaskUsageQuery{Job: in.Job, AgentID: in.Agent}, in.After, in.Limit))
		})
	huma.Register(r.api, operation("get-task-usage", http.MethodGet, "/v1/tasks/{id}/usage", "Get what a task uses"),
		func(_ context.Context, in *taskUsageRequest) (*reply[client.TaskUsage], error) {
			return answer(r.framework.TaskUsage(in.ID))
		})
	huma.Register(r.api, operation("get-job-usage", http.MethodGet, "/v1/jobs/{name}/usage", "Get what a job's tasks use"),
		func(_ context.Context, in *JobName) (*reply[client.JobUsage], error) {
			return answer(r.framework.JobUsage(in.Name))
		})
	huma.Register(r.api, operation("get-job-usage-history", http.MethodGet, "/v1/jobs/{name}/usage/history", "Get what a job's tasks have used, hour by hour"),
		func(_ context.Context, in *JobName) (*reply[client.JobUsageHistory], error) {
			return answer(r.framework.JobUsageHistory(in.Name))
		})
	r.recommendations()
}

func (r routes) recommendations() {
	const one = "/v1/jobs/{name}/recommendation"
	huma.Register(r.api, strict(operation("list-recommendations", http.MethodGet, "/v1/usage/recommendations", "Propose cpus and mem for each job, by name")),
		func(_ context.Context, in *recommendationsRequest) (*reply[client.RecommendationList], error) {
			minData, err := durationOf("min_data", in.MinData)
			if err != nil {
				return nil, err
			}
			return answer(r.framework.Recommendations(minData, in.After, in.Limit))
		})
	huma.Register(r.api, strict(operation("get-recommendation", http.MethodGet, one, "Propose cpus and mem for a job")),
		func(_ context.Context, in *recommendationRequest) (*reply[client.Recommendation], error) {
			minData, err := durationOf("min_data", in.MinData)
			if err != nil {
				return nil, err
			}
			return answer(r.framework.Recommendation(in.Name, minData))
		})
	huma.Register(r.api, strict(operation("apply-recommendation", http.MethodPost, one, "Roll out the cpus and mem proposed for a job")),
		func(ctx context.Context, in *resizeRequest) (*reply[client.Recommendation], error) {
			minData, err := durationOf("min_data", in.MinData)
			if err != nil {
				return nil, err
			}
			version, err := r.guardedVersion(in.GuardedJob)
			if err != nil {
				return nil, err
			}
			return answer(r.framework.ApplyRecommendation(ctx, callerOf(ctx), in.Name, minData, version))
		})
}

// durationOf reads a parameter of a query.
func durationOf(name, text string) (time.Duration, error) {
	var d yamlfile.Duration
	if err := d.UnmarshalText([]byte(text)); err != nil {
		return 0, newProblem(http.StatusUnprocessableEntity, name+": "+err.Error())
	}
	return time.Duration(d), nil
}
