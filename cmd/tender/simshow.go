package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/sim"
	"github.com/tender/tender/internal/sim/report"
)

func (c console) simResult(r *sim.Result) {
	c.say("Placed       %s (%d ended, %d running)", count(r.Placed, "task"), r.Ended, r.Running)
	c.say("Pending      %s", count(r.Pending, "task"))
	if r.NotArrived > 0 {
		c.say("Not arrived  %s", count(r.NotArrived, "task"))
	}
	if r.Preempted > 0 {
		c.say("Preempted    %s", count(r.Preempted, "time"))
	}
	c.say("Agents used  %d of %d", r.AgentsUsed, r.Agents)
	if r.Usage != nil {
		c.say("Overloaded   %s", report.Overload(r.Usage))
	}
	c.say("Makespan     %s", report.Duration(r.Makespan))
	if r.CutShort {
		c.say("Cut short    at %s", report.Duration(r.End))
	}
	c.say("Wait         %s", report.Percentiles(r.Wait))
	c.say("Decisions    %d", r.Decisions)
	if r.Latency != nil {
		c.say("Latency      %s", report.Percentiles(*r.Latency))
	}
	c.say("")
	c.table(report.Resources(r))
	c.say("")
	c.table(report.Timeline(r))
	if slices.ContainsFunc(r.Queues, func(q sim.Queue) bool { return q.Partition != "" || q.Name != queues.Root && q.Name != queues.Default }) {
		c.say("")
		c.table(report.Queues(r))
	}

	const mostGroups = 5
	groups := r.Waiting[:min(len(r.Waiting), mostGroups)]
	for _, group := range groups {
		c.say("")
		c.say("%s", report.Group(group))
		for _, reason := range group.Reasons {
			c.say("  %s", reason.Message)
		}
		if miss := group.Nearest; miss != nil {
			c.say("  nearest miss: %s (%s)", miss.Hostname, strings.Join(miss.Lacks, "; "))
		}
	}
	if others := report.Unexplained(r, groups); others > 0 {
		c.say("")
		c.say("And %s; -o json and --report explain more.", count(others, "other pending job"))
	}
}

// simProgress keeps one line of a terminal up to date.
type simProgress struct {
	terminal *os.File
	next     time.Time
}

const progressInterval = 100 * time.Millisecond

// newSimProgress returns nil unless it can write to a terminal.
func newSimProgress(to io.Writer) *simProgress {
	file, ok := to.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &simProgress{file, time.Now().Add(progressInterval)}
}

func (s *simProgress) show(p sim.Progress) {
	now := time.Now()
	if now.Before(s.next) {
		return
	}
	s.next = now.Add(progressInterval)
	fmt.Fprintf(s.terminal, "\r\x1b[KAt %s: %d of %d tasks placed, %d ended", report.Duration(sim.SecondsOf(p.Time)), p.Placed, p.Tasks, p.Ended)
}

func (s *simProgress) clear() { fmt.Fprint(s.terminal, "\r\x1b[K") }
