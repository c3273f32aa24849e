package client

import (
	"context"
	"net/http"
	"time"

	"github.com/tender/tender/jobs"
)

// Superseded is the state of a rollout that a newer version took over from.
// Any other is Running, Succeeded or Failed.
const Superseded = "superseded"

// Reverted is the cause of a version that Tender made by itself, to undo a failed one.
const Reverted = "revert"

// Progress is that of the rollout of a service's newest version.
type Progress struct {
	State           string  `json:"state" enum:"running,succeeded,failed"`
	Message         string  `json:"message,omitempty" doc:"Why it failed."`
	Done            int     `json:"done" doc:"Instances that have been healthy in this version for min_healthy."`
	Canaries        int     `json:"canaries" doc:"0 unless the rollout has yet to be promoted."`
	AwaitsPromotion bool    `json:"awaits_promotion" doc:"The canaries are healthy."`
	Stable          uint64  `json:"stable" doc:"The newest version whose rollout has succeeded, or 0."`
	Blocked         *Reason `json:"blocked,omitempty" doc:"What most holds the service up, if anything does. Only when one job is asked for."`
}

// Version is one entry of a job's history.
type Version struct {
	Version uint64        `json:"version"`
	Created time.Time     `json:"created"`
	By      string        `json:"by" doc:"The user who made it, or tender for a revert."`
	Cause   string        `json:"cause" doc:"apply, scale, restart, rollback or revert."`
	Rollout string        `json:"rollout,omitempty" doc:"For a service: running, succeeded, failed or superseded."`
	Message string        `json:"message,omitempty" doc:"Why the rollout failed."`
	Changes []jobs.Change `json:"changes" doc:"The keys that differ from the entry before, with their values as JSON."`
	Spec    jobs.Spec     `json:"spec"`
}

// History is the versions of a job that are kept, oldest first.
type History struct {
	Versions []Version `json:"versions"`
}

// Rollback asks for an earlier version.
type Rollback struct {
	Version uint64 `json:"version,omitempty" doc:"The default is the last that worked."`
	Force   bool   `json:"force,omitempty" doc:"Accept a task that is larger than every agent."`
}

// History returns the versions of a job that the server still keeps, oldest first.
func (c *Client) History(ctx context.Context, name string) ([]Version, error) {
	history, err := call[History](ctx, c, request{method: http.MethodGet, path: jobPath(name) + "/history"})
	return history.Versions, err
}

// Restart replaces all tasks of a service, as the rollout of a new version.
func (c *Client) Restart(ctx context.Context, name string) (Applied, error) {
	return call[Applied](ctx, c, request{method: http.MethodPost, path: jobPath(name) + "/restart"})
}

// Rollback makes a new version from an earlier one, or with 0 from the last that worked.
func (c *Client) Rollback(ctx context.Context, name string, version uint64) (Applied, error) {
	return call[Applied](ctx, c, request{method: http.MethodPost, path: jobPath(name) + "/rollback", body: Rollback{Version: version}})
}

// ForceRollback is Rollback that lets a task wait for a larger agent than there is.
func (c *Client) ForceRollback(ctx context.Context, name string, version uint64) (Applied, error) {
	return call[Applied](ctx, c, request{method: http.MethodPost, path: jobPath(name) + "/rollback", body: Rollback{Version: version, Force: true}})
}

// Promote lets a rollout go on beyond its canaries.
func (c *Client) Promote(ctx context.Context, name string) (Job, error) {
	return call[Job](ctx, c, request{method: http.MethodPost, path: jobPath(name) + "/promote"})
}

// Pause holds a service's rollout where it is, or keeps a batch job from starting tasks.
func (c *Client) Pause(ctx context.Context, name string) (Job, error) {
	return call[Job](ctx, c, request{method: http.MethodPost, path: jobPath(name) + "/pause"})
}

// Resume undoes Pause.
func (c *Client) Resume(ctx context.Context, name string) (Job, error) {
	return call[Job](ctx, c, request{method: http.MethodPost, path: jobPath(name) + "/resume"})
}
