package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tender/tender/client"
)

// TaskID is the parameter of the routes of one task.
type TaskID struct {
	ID string `path:"id"`
}

type tasksRequest struct {
	Page
	Job  string `query:"job" doc:"Only this job's tasks."`
	Live bool   `query:"live" doc:"Leave out tasks that have ended or are in doubt."`
}

type logsRequest struct {
	TaskID
	Stream string `query:"stream" enum:"stdout,stderr" default:"stdout"`
	Offset int64  `query:"offset" minimum:"0"`
	Limit  int    `query:"limit" minimum:"1" maximum:"1048576" default:"1048576" doc:"The most bytes to return. The agent may give fewer."`
}

func (r routes) tasks() {
	huma.Register(r.api, operation("list-tasks", http.MethodGet, "/v1/tasks", "List tasks, oldest first"),
		func(_ context.Context, in *tasksRequest) (*reply[client.TaskList], error) {
			return answer(r.framework.Tasks(client.TaskQuery{Job: in.Job, Live: in.Live}, in.After, in.Limit))
		})
	huma.Register(r.api, operation("get-task", http.MethodGet, "/v1/tasks/{id}", "Get a task with its history"),
		func(_ context.Context, in *TaskID) (*reply[client.Task], error) {
			return answer(r.framework.Task(in.ID))
		})
	huma.Register(r.api, operation("get-logs", http.MethodGet, "/v1/tasks/{id}/logs", "Read a part of a task's output"),
		func(ctx context.Context, in *logsRequest) (*reply[client.LogChunk], error) {
			return answer(r.framework.Logs(ctx, callerOf(ctx), in.ID, client.Stream(in.Stream), in.Offset, in.Limit))
		})
	huma.Register(r.api, answering(http.StatusAccepted, operation("kill-task", http.MethodPost, "/v1/tasks/{id}/kill", "Kill a task")),
		func(ctx context.Context, in *TaskID) (*struct{}, error) {
			return accepted(r.framework.Kill(ctx, callerOf(ctx), in.ID))
		})
}
