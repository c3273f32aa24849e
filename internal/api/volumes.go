package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tender/tender/client"
)

type volumesRequest struct {
	Page
	Job string `query:"job" doc:"Only the volumes of this job, which may have been deleted."`
}

type destroyRequest struct {
	JobName
	Instance int  `path:"instance" minimum:"0"`
	Forget   bool `query:"forget" doc:"Only drop the record, for an agent that will never return."`
}

func (r routes) volumes() {
	huma.Register(r.api, operation("list-volumes", http.MethodGet, "/v1/volumes", "List persistent volumes, by job and instance"),
		func(_ context.Context, in *volumesRequest) (*reply[client.VolumeList], error) {
			return answer(r.framework.Volumes(in.Job, in.After, in.Limit))
		})
	destroy := operation("destroy-volume", http.MethodDelete, "/v1/volumes/{name}/{instance}", "Destroy an instance's volume with its data")
	huma.Register(r.api, answering(http.StatusAccepted, strict(destroy)),
		func(ctx context.Context, in *destroyRequest) (*struct{}, error) {
			return accepted(r.framework.DestroyVolume(ctx, callerOf(ctx), in.Name, in.Instance, in.Forget))
		})
}
