// Package webhook posts the stored events to the URLs that an admin lists,
// signed as the Standard Webhooks specification describes.
package webhook

import (
	"net/url"
	"path"
	"slices"
	"time"

	"github.com/tender/tender/client"
)

// Hook is one receiver of events. Only Read makes them.
type Hook struct {
	// Name stands for the hook in logs, metrics and the file of positions.
	Name string

	// Any part of the URL may be a credential, so it is never shown.
	url          *url.URL
	key          []byte
	events, jobs []string
	timeout      time.Duration
	retryFor     time.Duration
}

// eventTypes is what the scheduler emits. A pattern that matches none of them is a typing mistake.
var eventTypes = []string{
	"job.created", "job.updated", "job.paused", "job.resumed", "job.deleting", "job.deleted",
	"rollout.promoted", "rollout.succeeded", "rollout.failed", "rollout.superseded",
	"run.state",
	"task.state", "task.healthy", "task.unhealthy", "task.stopping", "task.kill",
	"agent.draining", "agent.drained", "agent.undrained", "agent.held",
	"shuffle.proposed", "shuffle.started", "shuffle.done", "shuffle.abandoned",
	"queues.updated",
	"volume.ready", "volume.destroying", "volume.destroyed", "volume.forgotten",
	"secret.set", "secret.deleted",
}

// wants is true of a gap whatever the filters, as it may hide any event.
func (h Hook) wants(e client.Event) bool {
	return e.Type == client.EventsMissed || matchesAny(h.events, e.Type) && matchesAny(h.jobs, e.Job)
}

// matchesAny is true of everything if there is no pattern, and otherwise never of "".
func matchesAny(patterns []string, name string) bool {
	return len(patterns) == 0 || name != "" && slices.ContainsFunc(patterns, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // Read admits only valid patterns
		return matched
	})
}

func (h Hook) equal(other Hook) bool {
	return h.Name == other.Name && h.url.String() == other.url.String() && slices.Equal(h.key, other.key) &&
		slices.Equal(h.events, other.events) && slices.Equal(h.jobs, other.jobs) &&
		h.timeout == other.timeout && h.retryFor == other.retryFor
}
