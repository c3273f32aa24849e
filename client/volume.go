package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// PersistentVolume is the persistent volume of one instance. It outlives the instance and its job.
type PersistentVolume struct {
	ID       string    `json:"id"`
	Job      string    `json:"job"`
	Instance int       `json:"instance"`
	Owner    string    `json:"owner"`
	AgentID  string    `json:"agent_id"`
	Hostname string    `json:"hostname"`
	Role     string    `json:"role"`
	Size     float64   `json:"size" doc:"In MiB."`
	State    string    `json:"state" enum:"creating,ready,destroying"`
	Created  time.Time `json:"created"`
}

// VolumeList is one page of volumes, by job and instance.
type VolumeList struct {
	Volumes []PersistentVolume `json:"volumes"`
	Next    string             `json:"next,omitempty" doc:"Pass as ?after= for the next page."`
}

// Volumes returns the volumes of one job, or with "" of all.
func (c *Client) Volumes(ctx context.Context, job string) ([]PersistentVolume, error) {
	return gather(ctx, c, "/v1/volumes", url.Values{"job": {job}}, func(l VolumeList) ([]PersistentVolume, string) { return l.Volumes, l.Next })
}

// DestroyVolume starts to destroy a volume with its data.
func (c *Client) DestroyVolume(ctx context.Context, job string, instance int) error {
	return c.deleteVolume(ctx, job, instance, false)
}

// ForgetVolume only drops a volume's record, for an agent that will never return.
func (c *Client) ForgetVolume(ctx context.Context, job string, instance int) error {
	return c.deleteVolume(ctx, job, instance, true)
}

func (c *Client) deleteVolume(ctx context.Context, job string, instance int, forget bool) error {
	_, err := call[struct{}](ctx, c, request{
		method: http.MethodDelete, path: "/v1/volumes/" + segment(job) + "/" + strconv.Itoa(instance),
		query: url.Values{"forget": {strconv.FormatBool(forget)}},
	})
	return err
}
