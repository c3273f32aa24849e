package client

import (
	"context"
	"net/http"
	"net/url"
)

// Replica is one member of a replica set.
type Replica struct {
	Address string `json:"address" doc:"Its --raft address."`
	State   string `json:"state" enum:"leader,follower,joining,unreachable"`
	Voter   bool   `json:"voter" doc:"Whether it counts towards a quorum."`
	Term    uint64 `json:"term"`
	Logged  uint64 `json:"logged" doc:"The last entry in its log."`
	Applied uint64 `json:"applied" doc:"The last entry in its store."`
	Version string `json:"version,omitempty"`
	Problem string `json:"problem,omitempty" doc:"Why it is unreachable."`
}

// ReplicaList has the members by address. For a single server it is empty.
type ReplicaList struct {
	Replicas []Replica `json:"replicas"`
	Asked    string    `json:"asked,omitempty" doc:"The address of the replica whose view this is."`
}

// Handover says who has the lead now.
type Handover struct {
	Leader string `json:"leader"`
}

// Replicas lists the members as the replica that answers finds them. It needs no leader.
func (c *Client) Replicas(ctx context.Context) (ReplicaList, error) {
	return call[ReplicaList](ctx, c, request{method: http.MethodGet, path: "/v1/replicas"})
}

// AddReplica makes a member of the replica that runs, with an empty data
// directory, at a --raft address. It gets a vote once it has caught up.
func (c *Client) AddReplica(ctx context.Context, address string) error {
	_, err := call[struct{}](ctx, c, request{method: http.MethodPut, path: "/v1/replicas/" + segment(address)})
	return err
}

// RemoveReplica takes a member out of the set. It must not be the leader.
func (c *Client) RemoveReplica(ctx context.Context, address string) error {
	_, err := call[struct{}](ctx, c, request{method: http.MethodDelete, path: "/v1/replicas/" + segment(address)})
	return err
}

// HandOver gives the lead to the member at an address, or with "" to any other.
func (c *Client) HandOver(ctx context.Context, to string) (Handover, error) {
	return call[Handover](ctx, c, request{method: http.MethodPost, path: "/v1/replicas/handover", query: url.Values{"to": {to}}})
}
