package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
)

// JobName is the parameter of the routes of one job.
type JobName struct {
	Name string `path:"name"`
}

// GuardedJob is the parameters of a write to one job.
type GuardedJob struct {
	JobName
	IfMatch string `header:"If-Match" doc:"The ETag that the job must still have: its version in quotes."`
}

// Forcing is the parameter of the routes that apply jobs.
type Forcing struct {
	Force bool `query:"force" doc:"Accept a task that is larger than every agent."`
}

// Job bodies are raw, so that the reader of job files gives them its spellings and its errors.
type (
	planRequest struct {
		RawBody []byte `contentType:"application/yaml"`
	}
	applyRequest struct {
		Forcing
		RawBody []byte `contentType:"application/yaml"`
	}
	putRequest struct {
		GuardedJob
		Forcing
		RawBody []byte `contentType:"application/yaml"`
	}
)

type scaleRequest struct {
	GuardedJob
	Body client.ScaleRequest
}

type jobReply struct {
	Status int
	ETag   string `header:"ETag" doc:"The job's version in quotes."`
	Body   client.Job
}

func (r routes) jobs() {
	const one = "/v1/jobs/{name}"
	spec := schemaOf[jobs.Spec](r.api)
	specs := &huma.Schema{OneOf: []*huma.Schema{spec, {Type: huma.TypeArray, Items: spec}}}
	put := takingJobs(spec, jobs.MaxBytes, operation("put-job", http.MethodPut, one, "Create or update a job"))
	huma.Register(r.api, put, r.put)
	responses := r.api.OpenAPI().Paths[one].Put.Responses
	responses["201"] = &huma.Response{Description: "Created", Headers: responses["200"].Headers, Content: responses["200"].Content}

	huma.Register(r.api, takingJobs(specs, yamlfile.MaxBytes, operation("apply-jobs", http.MethodPost, "/v1/jobs", "Create or update many jobs, all or none")), r.apply)
	huma.Register(r.api, takingJobs(specs, yamlfile.MaxBytes, operation("plan-jobs", http.MethodPost, "/v1/plan", "Say what applying jobs would do")), r.plan)
	huma.Register(r.api, operation("scale-job", http.MethodPost, one+"/scale", "Set the number of instances"), r.scale)
	huma.Register(r.api, answering(http.StatusAccepted, operation("delete-job", http.MethodDelete, one, "Kill a job's tasks, and then remove it")), r.delete)
	huma.Register(r.api, operation("list-jobs", http.MethodGet, "/v1/jobs", "List jobs, by name"),
		func(_ context.Context, in *Page) (*reply[client.JobList], error) {
			return answer(r.framework.Jobs(in.After, in.Limit))
		})
	huma.Register(r.api, operation("get-job", http.MethodGet, one, "Get a job"),
		func(_ context.Context, in *JobName) (*jobReply, error) {
			return answerJob(r.framework.Job(in.Name))
		})
	huma.Register(r.api, operation("get-why", http.MethodGet, one+"/why", "Say why a job's instances wait"),
		func(_ context.Context, in *JobName) (*reply[client.Why], error) {
			return answer(r.framework.Why(in.Name))
		})
}

// takingJobs describes a raw body of job specs, of at most limit bytes.
func takingJobs(schema *huma.Schema, limit int64, op huma.Operation) huma.Operation {
	op.RequestBody = &huma.RequestBody{
		Description: "As in a job file: JSON or YAML, whatever the Content-Type. Sizes may have units, such as 1GiB.",
		Content:     map[string]*huma.MediaType{"application/json": {Schema: schema}},
	}
	op.SkipValidateBody, op.MaxBodyBytes, op.BodyReadTimeout = true, limit, readTimeout
	return op
}

func (r routes) apply(ctx context.Context, in *applyRequest) (*reply[client.AppliedList], error) {
	specs, err := jobs.Read("", in.RawBody)
	if err != nil {
		return nil, problemOf(err)
	}
	applied, err := r.framework.Apply(ctx, callerOf(ctx), specs, nil, in.Force)
	return answer(client.AppliedList{Jobs: applied}, err)
}

func (r routes) plan(ctx context.Context, in *planRequest) (*reply[client.Plan], error) {
	specs, err := jobs.Read("", in.RawBody)
	if err != nil {
		return nil, problemOf(err)
	}
	return answer(r.framework.Plan(ctx, callerOf(ctx), specs))
}

func (r routes) put(ctx context.Context, in *putRequest) (*jobReply, error) {
	spec, err := jobs.ReadOne("", in.RawBody, in.Name)
	if err != nil {
		return nil, problemOf(err)
	}
	version, err := r.guardedVersion(in.GuardedJob)
	if err != nil {
		return nil, err
	}
	job, created, err := r.framework.Put(ctx, callerOf(ctx), spec, version, in.Force)
	out, err := answerJob(job, err)
	if created {
		out.Status = http.StatusCreated
	}
	return out, err
}

func (r routes) scale(ctx context.Context, in *scaleRequest) (*jobReply, error) {
	version, err := r.guardedVersion(in.GuardedJob)
	if err != nil {
		return nil, err
	}
	return answerJob(r.framework.Scale(ctx, callerOf(ctx), in.Name, in.Body.Instances, version))
}

func (r routes) delete(ctx context.Context, in *GuardedJob) (*struct{}, error) {
	version, err := r.guardedVersion(*in)
	if err != nil {
		return nil, err
	}
	return accepted(r.framework.Delete(ctx, callerOf(ctx), in.Name, version))
}

// guardedVersion returns the version that If-Match names, or 0 if any will do.
// The framework compares it again in the same turn as the write.
func (r routes) guardedVersion(in GuardedJob) (uint64, error) {
	if in.IfMatch == "" {
		return 0, nil
	}
	job, err := r.framework.JobOutline(in.Name)
	if errors.Is(err, server.ErrNotFound) {
		return 0, newProblem(http.StatusPreconditionFailed, fmt.Sprintf("If-Match is set, and there is no job %.128q", in.Name))
	}
	if err != nil {
		return 0, problemOf(err)
	}
	for tag := range strings.SplitSeq(in.IfMatch, ",") {
		switch strings.TrimSpace(tag) {
		case "*":
			return 0, nil
		case etag(job.Version), fmt.Sprint(job.Version): // shells eat the quotes
			return job.Version, nil
		}
	}
	return 0, newProblem(http.StatusPreconditionFailed,
		fmt.Sprintf("job %s is at version %d, and If-Match is %.60s: read it again", job.Name, job.Version, in.IfMatch))
}

func etag(version uint64) string { return fmt.Sprintf(`"%d"`, version) }

func answerJob(job client.Job, err error) (*jobReply, error) {
	if err != nil {
		return nil, problemOf(err)
	}
	return &jobReply{Status: http.StatusOK, ETag: etag(job.Version), Body: job}, nil
}
