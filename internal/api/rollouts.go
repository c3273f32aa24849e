package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tender/tender/client"
)

type rollbackRequest struct {
	GuardedJob
	Body *client.RollbackRequest
}

func (r routes) rollouts() {
	const one = "/v1/jobs/{name}"
	huma.Register(r.api, operation("get-history", http.MethodGet, one+"/history", "List a job's versions, oldest first"),
		func(_ context.Context, in *JobName) (*reply[client.VersionList], error) {
			return answer(r.framework.History(in.Name))
		})
	huma.Register(r.api, operation("restart-job", http.MethodPost, one+"/restart", "Replace all tasks of a service"), r.restart)
	huma.Register(r.api, strict(operation("rollback-job", http.MethodPost, one+"/rollback", "Make a new version from an earlier one")), r.rollback)
	huma.Register(r.api, operation("promote-job", http.MethodPost, one+"/promote", "Let a rollout go on beyond its canaries"), r.promote)
	huma.Register(r.api, operation("pause-job", http.MethodPost, one+"/pause", "Hold a rollout, or a batch job's new tasks"), r.pausing(true))
	huma.Register(r.api, operation("resume-job", http.MethodPost, one+"/resume", "Let a paused job go on"), r.pausing(false))
}

func (r routes) restart(ctx context.Context, in *GuardedJob) (*reply[client.Applied], error) {
	version, err := r.guardedVersion(*in)
	if err != nil {
		return nil, err
	}
	return answer(r.framework.Restart(ctx, callerOf(ctx), in.Name, version))
}

func (r routes) rollback(ctx context.Context, in *rollbackRequest) (*reply[client.Applied], error) {
	version, err := r.guardedVersion(in.GuardedJob)
	if err != nil {
		return nil, err
	}
	return answer(r.framework.Rollback(ctx, callerOf(ctx), in.Name, orZero(in.Body), version))
}

func (r routes) promote(ctx context.Context, in *GuardedJob) (*jobReply, error) {
	version, err := r.guardedVersion(*in)
	if err != nil {
		return nil, err
	}
	return answerJob(r.framework.Promote(ctx, callerOf(ctx), in.Name, version))
}

func (r routes) pausing(paused bool) func(context.Context, *GuardedJob) (*jobReply, error) {
	return func(ctx context.Context, in *GuardedJob) (*jobReply, error) {
		version, err := r.guardedVersion(*in)
		if err != nil {
			return nil, err
		}
		return answerJob(r.framework.Pause(ctx, callerOf(ctx), in.Name, paused, version))
	}
}
