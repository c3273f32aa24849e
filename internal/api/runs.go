package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tender/tender/client"
)

// RunName is the parameters of the routes of one run.
type RunName struct {
	JobName
	Run uint64 `path:"run" minimum:"1"`
}

type (
	runsRequest struct {
		JobName
		Page
	}
	startRequest struct {
		JobName
		Key  string `header:"Idempotency-Key" doc:"With a key that the caller has given this job before, nothing starts, and the reply is the run that was started then."`
		Body *client.RunRequest
	}
	instancesRequest struct {
		RunName
		Page
		State string `query:"state" doc:"Only those that are waiting, running, succeeded, failed, cancelled or unknown."`
	}
)

func (r routes) runs() {
	const job, one = "/v1/jobs/{name}", "/v1/jobs/{name}/runs/{run}"
	huma.Register(r.api, strict(operation("list-runs", http.MethodGet, job+"/runs", "List a batch job's runs, oldest first")),
		func(_ context.Context, in *runsRequest) (*reply[client.RunList], error) {
			return answer(r.framework.Runs(in.Name, in.After, in.Limit))
		})
	huma.Register(r.api, strict(answering(http.StatusCreated, operation("start-run", http.MethodPost, job+"/runs", "Start a run of a batch job"))),
		func(ctx context.Context, in *startRequest) (*reply[client.Run], error) {
			request := orZero(in.Body)
			request.IdempotencyKey = in.Key
			return answer(r.framework.StartRun(ctx, callerOf(ctx), in.Name, request))
		})
	huma.Register(r.api, operation("get-run", http.MethodGet, one, "Get a run"),
		func(_ context.Context, in *RunName) (*reply[client.Run], error) {
			return answer(r.framework.FindRun(in.Name, in.Run))
		})
	huma.Register(r.api, strict(operation("list-instances", http.MethodGet, one+"/instances", "List what has become of a run's instances")),
		func(_ context.Context, in *instancesRequest) (*reply[client.InstanceList], error) {
			return answer(r.framework.Instances(in.Name, in.Run, client.InstanceQuery{State: in.State, After: in.After, Limit: in.Limit}))
		})
	huma.Register(r.api, strict(operation("cancel-runs", http.MethodPost, job+"/cancel", "Cancel all runs of a job that have not ended")),
		func(ctx context.Context, in *JobName) (*reply[client.RunList], error) {
			return answer(r.framework.Cancel(ctx, callerOf(ctx), in.Name, 0))
		})
	huma.Register(r.api, operation("cancel-run", http.MethodPost, one+"/cancel", "Cancel a run"),
		func(ctx context.Context, in *RunName) (*reply[client.RunList], error) {
			return answer(r.framework.Cancel(ctx, callerOf(ctx), in.Name, in.Run))
		})
	huma.Register(r.api, operation("get-pipeline", http.MethodGet, job+"/pipeline", "Get the pipeline that a job is part of"),
		func(_ context.Context, in *JobName) (*reply[client.Pipeline], error) {
			return answer(r.framework.Pipeline(in.Name))
		})
}
