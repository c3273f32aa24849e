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

// CauseRevert is the cause of a version that Tender made by itself, to undo a failed one.
const CauseRevert = "revert"

// RolloutProgress is that of the rollout of a service's newest version.
type RolloutProgress struct {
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

// VersionList is the versions of a job that are kept, oldest first.
type VersionList struct {
	Versions []Version `json:"versions"`
}

// RollbackRequest asks for an earlier version.
type RollbackRequest struct {
	Version uint64 `json:"version,omitempty" doc:"The default is the last that worked."`
	Force   bool   `json:"force,omitempty" doc:"Accept a task that is larger than every agent."`
}

// History returns the versions of a job that the server still keeps, oldest first.
func (c *Client) History(ctx context.Context, name string) ([]Version, error) {
	history, err := call[VersionList](ctx, c, request{method: http.MethodGet, path: jobPath(name) + "/history"})
	return history.Versions, err
}

// Restart replaces all tasks of a service, as the rollout of a new version.
func (c *Client) Restart(ctx context.Context, name string, options ...WriteOption) (Applied, error) {
	return call[Applied](ctx, c, request{method: http.MethodPost, path: jobPath(name) + "/restart", ifMatch: writeOf(options).ifMatch})
}

// Rollback makes a new version from an earlier one, or with 0 from the last that worked.
func (c *Client) Rollback(ctx context.Context, name string, version uint64, options ...WriteOption) (Applied, error) {
	w := writeOf(options)
	return call[Applied](ctx, c, request{method: http.MethodPost, path: jobPath(name) + "/rollback", body: RollbackRequest{Version: version, Force: w.force}, ifMatch: w.ifMatch})
}

// Promote lets a rollout go on beyond its canaries.
func (c *Client) Promote(ctx context.Context, name string, options ...WriteOption) (Job, error) {
	return call[Job](ctx, c, request{method: http.MethodPost, path: jobPath(name) + "/promote", ifMatch: writeOf(options).ifMatch})
}

// Pause holds a service's rollout where it is, or keeps a batch job from starting tasks.
func (c *Client) Pause(ctx context.Context, name string, options ...WriteOption) (Job, error) {
	return call[Job](ctx, c, request{method: http.MethodPost, path: jobPath(name) + "/pause", ifMatch: writeOf(options).ifMatch})
}

// Resume undoes Pause.
func (c *Client) Resume(ctx context.Context, name string, options ...WriteOption) (Job, error) {
	return call[Job](ctx, c, request{method: http.MethodPost, path: jobPath(name) + "/resume", ifMatch: writeOf(options).ifMatch})
}
