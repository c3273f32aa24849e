package scheduler

import "github.com/tender/tender/jobs"

// checkContainer says why a spec cannot work with the server's containerizer, or gives nil.
func (c *Core) checkContainer(*jobs.Spec) error { return nil }
