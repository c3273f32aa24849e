package main

import (
	"context"
	"fmt"
	"strings"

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
		c.say("  %s", reasonText(reason))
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

func reasonText(reason client.Reason) string {
	if reason.Agents == 0 {
		return reason.Message
	}
	return fmt.Sprintf("%s (%s)", reason.Message, count(reason.Agents, "agent"))
}

// reasons puts why on one line.
func reasons(why client.Why) string {
	var parts []string
	for _, reason := range why.Reasons {
		parts = append(parts, reasonText(reason))
	}
	return strings.Join(parts, "; ")
}
