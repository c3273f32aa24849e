package server

import (
	"errors"
	"fmt"

	"github.com/tender/tender/internal/scheduler"
)

// The errors of a Framework's methods match one of these with errors.Is, unless
// they are the context's or a failure to read the store or the key for secrets.
var (
	// ErrNotFound means that there is no such job, task, log, agent, volume or secret.
	ErrNotFound = scheduler.ErrNotFound
	// ErrConflict means that the job or task is in no state for the request.
	ErrConflict = scheduler.ErrConflict
	// ErrStale means that a job is not at the version that the caller expected.
	ErrStale = errors.New("stale version")
	// ErrInvalid means that the request is wrong in itself. For a spec, errors.As
	// also finds a *jobs.Error.
	ErrInvalid = scheduler.ErrInvalid
	// ErrForbidden means that the caller may not do that.
	ErrForbidden = errors.New("forbidden")
	// ErrUnavailable means that the framework has stopped or is busy, or that an agent does not answer.
	ErrUnavailable = errors.New("unavailable")
	// ErrInDoubt means that a replica lost the lead during a write, which may or may not take effect.
	ErrInDoubt = errors.New("in doubt")
)

// kindError matches its kind without repeating it in the message.
type kindError struct{ kind, cause error }

func (e kindError) Error() string   { return e.cause.Error() }
func (e kindError) Unwrap() []error { return []error{e.kind, e.cause} }

func errorf(kind error, format string, args ...any) error {
	return kindError{kind, fmt.Errorf(format, args...)}
}
