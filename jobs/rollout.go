package jobs

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Rollout says how a service's tasks are replaced by those of a new version.
type Rollout struct {
	// MaxSurge is how many tasks may run beyond the job's instances.
	MaxSurge *Count `json:"max_surge,omitempty" want:"a count or a percentage" doc:"How many tasks may run beyond instances, as a count or a percentage. The default is 1."`
	// MaxUnavailable is how many instances may be without a healthy task.
	MaxUnavailable *Count `json:"max_unavailable,omitempty" want:"a count or a percentage" doc:"How many instances may be without a healthy task, as a count or a percentage. The default is 0."`
	// Canary is how many new tasks start before the rollout waits to be promoted.
	Canary *Count `json:"canary,omitempty" want:"a count or a percentage" doc:"How many new tasks start before the rollout waits to be promoted. The default is 0."`
	// MinHealthy is how long a task must have been healthy before it counts.
	MinHealthy *Duration `json:"min_healthy,omitempty" doc:"How long a task must have been healthy before it counts. The default is 5s."`
	Deadline   *Duration `json:"deadline,omitempty" doc:"When a rollout that is stuck fails. The default is 10m."`
	AutoRevert *bool     `json:"auto_revert,omitempty" doc:"Go back to the last good version if the rollout fails. The default is true."`
}

// Limits returns the counts for a job of so many instances. Percentages round
// up, but down for unavailable. If that would leave no way to take a step, one
// instance may be unavailable. There are no more canaries than instances.
func (r *Rollout) Limits(instances int) (surge, unavailable, canaries int) {
	const up, down = 99, 0
	surge, unavailable = r.MaxSurge.of(instances, up), r.MaxUnavailable.of(instances, down)
	switch {
	case surge > 0 || unavailable > 0:
	case r.MaxUnavailable.N > 0:
		unavailable = 1
	default: // a percentage of no instances
		surge = 1
	}
	return surge, unavailable, min(r.Canary.of(instances, up), instances)
}

// Count is a number of tasks, or a percentage of a job's instances. JSON holds
// it as 2 or as "25%".
type Count struct {
	N       int
	Percent bool
}

func (n Count) of(instances, rounding int) int {
	if n.Percent {
		return (n.N*instances + rounding) / 100
	}
	return n.N
}

// String writes 2 or 25%.
func (n Count) String() string {
	if n.Percent {
		return strconv.Itoa(n.N) + "%"
	}
	return strconv.Itoa(n.N)
}

// MarshalJSON implements json.Marshaler.
func (n Count) MarshalJSON() ([]byte, error) {
	if n.Percent {
		return strconv.AppendQuote(nil, n.String()), nil
	}
	return []byte(n.String()), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (n *Count) UnmarshalJSON(data []byte) error {
	return n.UnmarshalText([]byte(strings.Trim(string(data), `"`)))
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Count) UnmarshalText(text []byte) error {
	digits, percent := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	// Some programs write every number of a JSON file with a point.
	number, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(digits), ".0"))
	if err != nil {
		return fmt.Errorf("%.60q is neither a count nor a percentage; write a whole number, such as 2 or 25%%", text)
	}
	*n = Count{N: number, Percent: percent}
	return nil
}

func (c *checker) rollout(given *Rollout, persistent bool) *Rollout {
	r := *cmp.Or(given, &Rollout{})
	surge, unavailable := 1, 0
	if persistent {
		surge, unavailable = 0, 1
	}
	r.MaxSurge = c.tasks("rollout.max_surge", r.MaxSurge, surge)
	r.MaxUnavailable = c.tasks("rollout.max_unavailable", r.MaxUnavailable, unavailable)
	r.Canary = c.tasks("rollout.canary", r.Canary, 0)
	r.MinHealthy = c.duration("rollout.min_healthy", r.MinHealthy, 5*time.Second)
	r.Deadline = c.span("rollout.deadline", r.Deadline, 10*time.Minute)
	r.AutoRevert = new(r.AutoRevert == nil || *r.AutoRevert)
	switch {
	case persistent && r.MaxSurge.N > 0:
		c.fail("rollout.max_surge", "must be 0 with persistent, as two tasks cannot share an instance's volume; use max_unavailable instead")
	case persistent && r.MaxUnavailable.N == 0:
		c.fail("rollout.max_unavailable", "must be at least 1 with persistent, as the old task has to leave its volume before the new one starts")
	case r.MaxSurge.N == 0 && r.MaxUnavailable.N == 0:
		c.fail("rollout.max_surge", "is 0 and so is max_unavailable, so no task could ever be replaced; raise one of them")
	}
	if *r.MinHealthy >= *r.Deadline {
		c.fail("rollout.min_healthy", "is %v and the deadline is %v, so no task could count in time; lower it, or raise the deadline", *r.MinHealthy, *r.Deadline)
	}
	return &r
}

func (c *checker) tasks(key string, given *Count, standard int) *Count {
	n := *cmp.Or(given, &Count{N: standard})
	if n.N < 0 || n.N > MaxInstances || n.Percent && n.N > 100 {
		c.fail(key, "is %v, and must be from 0 to %d, or from 0%% to 100%%", n, MaxInstances)
	}
	n.Percent = n.Percent && n.N != 0
	return &n
}
