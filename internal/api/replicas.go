package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tender/tender/client"
)

// Replica is the server's place in a replica set.
type Replica interface {
	prometheus.Collector
	Route(w http.ResponseWriter, r *http.Request, body []byte, lasting bool, patience time.Duration) error
	Handler() http.Handler
	Status() client.Status
	Ready(context.Context) error

	Members(context.Context) client.ReplicaList
	// Only the leader does these.
	Add(ctx context.Context, address string) error
	Remove(ctx context.Context, address string) error
	HandOver(ctx context.Context, address string) (client.Handover, error)
}

type replicaRequest struct {
	Address string `path:"address" doc:"The replica's --raft address."`
}

type handoverRequest struct {
	To string `query:"to" doc:"The --raft address of the new leader. The default is the member that has come furthest."`
}

func (r routes) replicas(set Replica) {
	alone := func() error {
		return newProblem(http.StatusConflict, "this is a single server: to make it a replica, start it with --raft and --peers")
	}
	change := func(do func(Replica, context.Context, string) error) func(context.Context, *replicaRequest) (*struct{}, error) {
		return func(ctx context.Context, in *replicaRequest) (*struct{}, error) {
			if set == nil {
				return nil, alone()
			}
			return accepted(do(set, ctx, in.Address))
		}
	}
	huma.Register(r.api, operation("list-replicas", http.MethodGet, "/v1/replicas", "List the replicas, as the one that is asked finds them"),
		func(context.Context, *struct{}) (*reply[client.ReplicaList], error) {
			return answer(client.ReplicaList{Replicas: []client.Replica{}}, nil) // a replica's front answers for itself
		})
	huma.Register(r.api, answering(http.StatusAccepted, operation("add-replica", http.MethodPut, "/v1/replicas/{address}", "Add a replica that runs and is empty")),
		change(Replica.Add))
	huma.Register(r.api, operation("remove-replica", http.MethodDelete, "/v1/replicas/{address}", "Remove a replica"), change(Replica.Remove))
	huma.Register(r.api, strict(operation("hand-over", http.MethodPost, "/v1/replicas/handover", "Give the lead to another replica")),
		func(ctx context.Context, in *handoverRequest) (*reply[client.Handover], error) {
			if set == nil {
				return nil, alone()
			}
			return answer(set.HandOver(ctx, in.To))
		})
}
