package client

import (
	"fmt"
	"net/url"
)

// WriteOption qualifies a change to a job.
type WriteOption func(*write)

type write struct {
	force   bool
	ifMatch string
}

// IfVersion makes the change only if the job is still at that version. If it is
// not, the error is a Problem with status 412.
func IfVersion(version uint64) WriteOption {
	return func(w *write) { w.ifMatch = fmt.Sprintf(`"%d"`, version) }
}

// Force says whether Apply, Put and Rollback accept a task that is larger than
// every agent. The task then waits for a larger one.
func Force(force bool) WriteOption {
	return func(w *write) { w.force = force }
}

func writeOf(options []WriteOption) (w write) {
	for _, option := range options {
		option(&w)
	}
	return w
}

func (w write) query() url.Values {
	if !w.force {
		return nil
	}
	return url.Values{"force": {"true"}}
}
