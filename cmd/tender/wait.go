package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

// waitFlags are --wait and --timeout.
type waitFlags struct {
	wait    bool
	timeout time.Duration
	// aftermath is what becomes of the work after a timeout.
	aftermath string
	// shared is whether others write to the terminal meanwhile, so that it can have no bars.
	shared bool
}

func addWaitFlags(cmd *cobra.Command, help string) *waitFlags {
	w := &waitFlags{aftermath: "the server keeps at it"}
	cmd.Flags().BoolVar(&w.wait, "wait", false, help)
	cmd.Flags().TextVar((*jobs.Duration)(&w.timeout), "timeout", jobs.Duration(0), "like --wait, but fail after this `time`, such as 90s")
	cmd.Flag("timeout").DefValue = "" // not worth a word in the help
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if w.timeout < 0 {
			return usagef("--timeout %s is negative: write how long to wait, such as 90s", w.timeout)
		}
		return nil
	}
	return w
}

func (w *waitFlags) asked() bool { return w.wait || w.timeout != 0 }

func (w *waitFlags) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if w.timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, w.timeout, fmt.Errorf("gave up waiting after %s; %s", w.timeout, w.aftermath))
}

// forJobs shows progress until each rollout and each run has ended or waits for
// a person, if that was asked for. It fails if one did not succeed.
func (w *waitFlags) forJobs(ctx context.Context, r remote, targets ...client.Applied) error {
	if !w.asked() {
		return nil
	}
	ctx, cancel := w.limit(ctx)
	defer cancel()
	all := waiter{remote: r, known: map[string]bool{}, succeeded: map[string]uint64{}}
	if footer := newFooter(r.err); footer != nil && !w.shared {
		all.footer, all.err = footer, footer
		defer footer.show(nil)
	}
	for _, applied := range targets {
		all.add(applied)
	}
	err := all.pollPatiently(ctx, func() (bool, error) { return all.look(ctx) })
	return errors.Join(append(all.failures, err)...)
}

// waiter follows jobs, and the runs that theirs lead to.
type waiter struct {
	remote
	footer *footer // nil without a terminal
	open   []*target
	known  map[string]bool
	// succeeded has the runs that the jobs below them are to follow.
	succeeded map[string]uint64
	failures  []error
}

// target is a job that is waited for. One that only follows another has no Version.
type target struct {
	client.Applied
	// past is whether its run had ended before the wait, so that it leads to nothing new.
	past bool
	// own is whether the command itself has started its run, and so has that run's result.
	own   bool
	last  progress
	noted time.Time
	stall stall
	pace  pace
}

func (w *waiter) add(applied client.Applied) {
	if !w.known[applied.Name] {
		w.known[applied.Name], w.open = true, append(w.open, &target{Applied: applied, own: applied.RunID != 0, stall: stall{since: time.Now()}})
	}
}

// awaitsRuns reports whether a run that is waited for may yet start others.
func (w *waiter) awaitsRuns() bool {
	return slices.ContainsFunc(w.open, func(t *target) bool { return t.RunID != 0 })
}

// look asks once about each job, and reports whether nothing is left to wait for.
func (w *waiter) look(ctx context.Context) (bool, error) {
	status, err := w.Status(ctx)
	if err != nil {
		return false, err
	}
	var bars []string
	idle := true
	for _, t := range slices.Clone(w.open) {
		p, err := w.progress(ctx, t, status.Reconciled)
		if err != nil {
			return false, err
		}
		idle = idle && p.idle
		bars = append(bars, w.report(t, p)...)
		if p.failure != nil {
			w.failures = append(w.failures, p.failure)
		}
		if p.done || p.failure != nil {
			w.open = slices.DeleteFunc(w.open, func(other *target) bool { return other == t })
		} else if p.text != "" {
			t.stall.tell(ctx, w.remote, t.Name)
		}
	}
	if w.footer != nil {
		w.footer.show(bars)
	}
	for ; idle && len(w.open) > 0; w.open = w.open[1:] {
		text, err := w.notRun(ctx, w.open[0].Name)
		if err != nil {
			return false, err
		}
		w.note("%s: %s", w.open[0].Name, text)
	}
	return len(w.open) == 0, nil
}

// report prints what is new. A run under way has a line for the terminal's footer instead.
func (w *waiter) report(t *target, p progress) (bars []string) {
	const countsEvery = 5 * time.Second
	now, last, text := time.Now(), t.last, p.text
	if p.text != last.text {
		if t.stall.since = now; p.run == nil {
			t.stall.told = nil
		}
	}
	if p.run != nil && !p.done {
		if text += t.pace.estimate(*p.run, now); w.footer != nil {
			t.last = p
			return []string{fmt.Sprintf("%s %s: %s", bar(*p.run), t.Name, text)}
		}
		if last.run != nil && last.run.State == p.run.State && now.Sub(t.noted) < countsEvery {
			return nil
		}
	}
	if p.text != last.text && p.text != "" {
		t.last, t.noted = p, now
		w.note("%s: %s", t.Name, text)
	}
	return nil
}
