package api

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/yamlfile"
)

type queuesRequest struct {
	Page
	Partition string `query:"partition" doc:"Without it, the default partition."`
	Owner     string `query:"owner" doc:"Count only this owner's jobs."`
}

type setQueuesRequest struct {
	RawBody []byte `contentType:"application/yaml"`
}

type secondsRequest struct {
	Page
	By    client.Grouping `query:"by" enum:"owner,queue,job" default:"owner"`
	Since string          `query:"since" default:"0s" example:"24h" doc:"How long ago to start counting. With 0s, all that is kept counts."`
}

func (r routes) queues() {
	huma.Register(r.api, strict(operation("list-queues", http.MethodGet, "/v1/queues", "List a partition's queues, each before its children")),
		func(_ context.Context, in *queuesRequest) (*reply[client.QueueList], error) {
			return answer(r.framework.Queues(client.QueueQuery{Partition: in.Partition, Owner: in.Owner}, in.After, in.Limit))
		})
	set := strict(operation("set-queues", http.MethodPut, "/v1/queues", "Replace all queues"))
	set.RequestBody = &huma.RequestBody{
		Description: "A queues file: JSON or YAML, whatever the Content-Type.",
		Content:     map[string]*huma.MediaType{"application/json": {Schema: &huma.Schema{Type: huma.TypeObject}}},
	}
	set.SkipValidateBody, set.MaxBodyBytes, set.BodyReadTimeout = true, yamlfile.MaxBytes, readTimeout
	huma.Register(r.api, set, func(ctx context.Context, in *setQueuesRequest) (*reply[json.RawMessage], error) {
		return answer(r.framework.SetQueues(ctx, callerOf(ctx), in.RawBody))
	})
	huma.Register(r.api, operation("get-queues-file", http.MethodGet, "/v1/queues/config", "Get the queues as a queues file"),
		func(context.Context, *struct{}) (*reply[json.RawMessage], error) {
			return answer(r.framework.QueuesFile())
		})
	huma.Register(r.api, strict(operation("list-resource-seconds", http.MethodGet, "/v1/usage/seconds", "List resource-seconds by owner, queue or job")),
		func(_ context.Context, in *secondsRequest) (*reply[client.AccountList], error) {
			since, err := durationOf("since", in.Since)
			if err != nil {
				return nil, err
			}
			return answer(r.framework.ResourceSeconds(in.By, since, in.After, in.Limit))
		})
}
