package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
)

func newWhy() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:   "why JOB",
		Short: "Say why a job waits, and what each agent lacks for it",
		Long: `Say why a job waits, and what each agent lacks for it. Of a service that crashes
or fails its health check, also show the end of a task's standard error.`,
		Example: `  tender why web
  tender why web -o json    # each reason has a code`,
		Args:              takes(1, 1),
		ValidArgsFunction: inOrder(jobNames()),
	}, func(ctx context.Context, r remote, args []string) error {
		why, err := r.Why(ctx, args[0])
		if err != nil {
			return err
		}
		if r.json {
			return r.show(why, nil)
		}
		r.explain(args[0], why)
		words, err := r.symptoms(ctx, args[0], why)
		eachLine(r.say, words)
		return err
	})
}

func (c console) explain(job string, why client.Why) {
	if len(why.Reasons) == 0 {
		c.say("Nothing of %s is waiting.", job)
		return
	}
	c.say("%s is waiting:", job)
	for _, reason := range why.Reasons {
		c.say("  %s", reason.Message)
	}
	if why.Nearest != nil {
		c.say("")
		c.say("Nearest miss: %s (%s)", why.Nearest.Hostname, strings.Join(why.Nearest.Lacks, "; "))
	}
	if len(why.Misses) > 0 {
		rows := [][]string{{"HOST", "AGENT", "LACKS"}}
		for _, miss := range why.Misses {
			rows = append(rows, []string{miss.Hostname, miss.AgentID, strings.Join(miss.Lacks, "; ")})
		}
		c.say("")
		c.table(rows)
	}
}

// symptoms gives the end of the stderr of a service's task that has crashed or is unhealthy, if that is among the reasons.
func (r remote) symptoms(ctx context.Context, job string, why client.Why) (string, error) {
	switch {
	case hasReason(why, "crash_loop"):
		return r.lastWords(ctx, job, func(t client.Task) bool { return !t.Ended.IsZero() })
	case hasReason(why, "unhealthy"):
		return r.lastWords(ctx, job, func(t client.Task) bool { return t.Live })
	}
	return "", nil
}

func hasReason(why client.Why, code string) bool {
	return slices.ContainsFunc(why.Reasons, func(r client.Reason) bool { return r.Code == code })
}

// stall tells why a job that is being waited for does not get on.
type stall struct {
	since time.Time
	// told has the codes of the reasons told since the job last got on. Their messages hold
	// countdowns, and a crash loop goes through the same few again and again.
	told []string
	// crashed is whether a crash has been shown.
	crashed bool
}

// besideThePoint has the reasons that a wait leaves out. Its line of progress says how far
// a rollout is, and it is for a run that has begun, not for the next.
var besideThePoint = []string{"rolling_out", "not_due", "schedule_ended", "awaiting_parent", "parent_failed"}

// tell prints the reasons that are new. Every job waits a moment for an
// offer and for its task to start, which is not worth a word.
func (s *stall) tell(ctx context.Context, r remote, job string) {
	if time.Since(s.since) < 2*time.Second {
		return
	}
	why, err := r.Why(ctx, job)
	if err != nil {
		return // the waiter's own next call reports it
	}
	for _, reason := range why.Reasons {
		if !slices.Contains(besideThePoint, reason.Code) && !slices.Contains(s.told, reason.Code) {
			s.told = append(s.told, reason.Code)
			r.note("%s: waiting: %s", job, reason.Message)
		}
	}
	if s.crashed || !hasReason(why, "crash_loop") {
		return
	}
	// The rollout fails only at its deadline, which may be far off.
	if words, err := r.symptoms(ctx, job, why); err == nil {
		s.crashed = true
		eachLine(r.note, strings.TrimSpace(words))
	}
}
