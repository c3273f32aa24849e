package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
)

// waitFlags are --wait and --timeout.
type waitFlags struct {
	wait    bool
	timeout time.Duration
	// aftermath is what becomes of the work after a timeout.
	aftermath string
}

func addWaitFlags(cmd *cobra.Command, help string) *waitFlags {
	w := &waitFlags{aftermath: "the server keeps at it"}
	cmd.Flags().BoolVar(&w.wait, "wait", false, help)
	cmd.Flags().DurationVar(&w.timeout, "timeout", 0, "like --wait, but fail after this long, such as 90s")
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
	var failures []error
	shown, stalls := map[string]string{}, map[string]*stall{}
	err := r.pollPatiently(ctx, func() (bool, error) {
		status, err := r.Status(ctx)
		if err != nil {
			return false, err
		}
		var open []client.Applied
		for i, target := range targets {
			p, err := r.progress(ctx, target, status.Reconciled)
			if err != nil {
				targets = append(open, targets[i:]...)
				return false, err
			}
			if p.text != shown[target.Name] {
				shown[target.Name], stalls[target.Name] = p.text, &stall{since: time.Now()}
				r.note("%s: %s", target.Name, p.text)
			}
			if p.failure != nil {
				failures = append(failures, p.failure)
			} else if !p.done {
				stalls[target.Name].tell(ctx, r, target.Name)
				open = append(open, target)
			}
		}
		targets = open
		return len(open) == 0, nil
	})
	return errors.Join(append(failures, err)...)
}
