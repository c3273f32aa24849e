package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
)

func newWhy() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:     "why JOB",
		Short:   "Say why a job waits, and what each agent lacks for it",
		Example: `  tender why web`,
		Args:    takes(1, 1),
	}, func(ctx context.Context, r remote, args []string) error {
		why, err := r.Why(ctx, args[0])
		if err != nil {
			return err
		}
		return r.show(why, func() { r.explain(args[0], why) })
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

// stall tells why a job that is being waited for does not get on.
type stall struct {
	since time.Time
	// told is the codes of the reasons last told. Their messages hold countdowns, and so always differ.
	told string
}

// tell prints the reasons if they are new. Every job waits a moment for an
// offer and for its task to start, which is not worth a word.
func (s *stall) tell(ctx context.Context, r remote, job string) {
	if time.Since(s.since) < 2*time.Second {
		return
	}
	why, err := r.Why(ctx, job)
	if err != nil {
		return // the waiter's own next call reports it
	}
	var codes []string
	for _, reason := range why.Reasons {
		codes = append(codes, reason.Code)
	}
	if all := strings.Join(codes, " "); all != s.told {
		s.told = all
		for _, reason := range why.Reasons {
			r.note("%s: waiting: %s", job, reason.Message)
		}
	}
}
