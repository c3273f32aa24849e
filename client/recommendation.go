package client

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// What a recommendation comes to.
const (
	Resize        = "resize"
	Keep          = "keep"
	TooLittleData = "too_little_data"
)

// Recommendation is the size that a job's own history suggests for its tasks.
type Recommendation struct {
	Job            string       `json:"job"`
	Version        uint64       `json:"version" doc:"The version of the job that was judged."`
	Verdict        string       `json:"verdict" enum:"resize,keep,too_little_data"`
	Current        Amounts      `json:"current" doc:"The cpus and mem of one task, as in the spec."`
	Proposed       Amounts      `json:"proposed" doc:"The same as current unless the verdict is resize."`
	Frees          Amounts      `json:"frees" doc:"Over all instances. Negative if the job needs more."`
	Evidence       UsageSummary `json:"evidence" doc:"The samples of tasks that ran what the job runs now."`
	MemoryKill     *MemoryKill  `json:"memory_kill,omitempty" doc:"The job's last. With one, memory is never lowered."`
	Notes          []string     `json:"notes,omitempty"`
	Refusal        string       `json:"refusal,omitempty" doc:"Why the server will not apply the proposal, if it will not."`
	AppliedVersion uint64       `json:"applied_version,omitempty" doc:"In the reply to applying it, the version that was made."`
}

// MemoryKill is a task that was killed for its memory, or may have been.
type MemoryKill struct {
	TaskID  string    `json:"task_id"`
	Time    time.Time `json:"time,omitzero"`
	Certain bool      `json:"certain" doc:"Whether Mesos gave memory as the reason, and not just SIGKILL as the end."`
}

// RecommendationList is one page of recommendations, by job.
type RecommendationList struct {
	Recommendations []Recommendation `json:"recommendations"`
	Next            string           `json:"next,omitempty" doc:"Pass as ?after= for the next page."`
}

func minDataQuery(minData time.Duration) url.Values {
	return url.Values{"min_data": {minData.String()}}
}

// Recommendation proposes a size for a job whose samples span at least minData, or with 0 a day.
func (c *Client) Recommendation(ctx context.Context, name string, minData time.Duration) (Recommendation, error) {
	return call[Recommendation](ctx, c, request{method: http.MethodGet, path: jobPath(name) + "/recommendation", query: minDataQuery(minData)})
}

// Recommendations returns the Recommendation of every job, by name.
func (c *Client) Recommendations(ctx context.Context, minData time.Duration) ([]Recommendation, error) {
	open := func(l RecommendationList) ([]Recommendation, string) { return l.Recommendations, l.Next }
	return gather(ctx, c, "/v1/usage/recommendations", minDataQuery(minData), open)
}

// ApplyRecommendation makes a job's Recommendation its next version, and returns it. If the job
// is no longer at version, the error is a Problem with status 412.
func (c *Client) ApplyRecommendation(ctx context.Context, name string, minData time.Duration, version uint64) (Recommendation, error) {
	return call[Recommendation](ctx, c, request{
		method: http.MethodPost, path: jobPath(name) + "/recommendation", query: minDataQuery(minData), ifMatch: fmt.Sprintf(`"%d"`, version),
	})
}
