package main

import (
	"cmp"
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

// forJobs shows progress until each service is healthy and each run has ended,
// if that was asked for. It fails if a run did not succeed.
func (w *waitFlags) forJobs(ctx context.Context, r remote, targets ...client.Applied) error {
	if !w.asked() {
		return nil
	}
	ctx, cancel := w.limit(ctx)
	defer cancel()
	var failures []error
	shown, stalls := map[string]string{}, map[string]*stall{}
	err := poll(ctx, func() (bool, error) {
		var open []client.Applied
		for _, target := range targets {
			p, err := r.progress(ctx, target)
			if err != nil {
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

// progress is how far a job has come.
type progress struct {
	text    string
	done    bool
	failure error
}

func (r remote) progress(ctx context.Context, target client.Applied) (progress, error) {
	job, err := r.Job(ctx, target.Name)
	if isNotFound(err) || job.State == client.Deleting {
		return progress{text: "deleted", failure: fmt.Errorf("%s was deleted meanwhile", target.Name)}, nil
	}
	if err != nil {
		return progress{}, err
	}
	if job.Spec.Kind == jobs.Service {
		p := progress{done: job.State == client.Healthy, text: fmt.Sprintf("%s, %d of %d healthy", job.State, job.Healthy, *job.Spec.Instances)}
		if job.Outdated > 0 {
			p.text += fmt.Sprintf(", %d to replace", job.Outdated)
		}
		return p, nil
	}
	if target.Run != 0 {
		return r.runProgress(ctx, job, target.Run)
	}
	// An unchanged spec starts no run, but an earlier apply of it did.
	if newest := cmp.Or(job.NextRun, job.Run); newest != nil && !job.Spec.OnDemand {
		return r.runProgress(ctx, job, newest.ID)
	}
	return progress{text: "no run is due; 'tender run " + job.Name + "' starts one", done: true}, nil
}

func (r remote) runProgress(ctx context.Context, job client.Job, id uint64) (progress, error) {
	run, err := r.findRun(ctx, job, id)
	if err != nil {
		return progress{}, err
	}
	p := progress{done: run.Done(), text: fmt.Sprintf("run %d %s, %d of %d succeeded", id, run.State, run.Succeeded, run.Instances)}
	if run.Failed > 0 {
		p.text += fmt.Sprintf(", %d failed", run.Failed)
	}
	switch run.State {
	case client.Cancelled:
		p.failure = fmt.Errorf("run %d of %s was cancelled", id, job.Name)
	case client.Failed:
		all, err := r.Tasks(ctx, client.TaskQuery{Job: job.Name})
		if err != nil {
			return p, err
		}
		p.failure = fmt.Errorf("run %d of %s failed", id, job.Name)
		for _, task := range slices.Backward(all) {
			if task.Run == id && task.State != "TASK_FINISHED" {
				p.failure = fmt.Errorf("%w: %s\nSee 'tender logs --stderr %s'", p.failure, plain(cmp.Or(task.Message, task.State)), task.ID)
				break
			}
		}
	}
	return p, nil
}

func (r remote) findRun(ctx context.Context, job client.Job, id uint64) (client.Run, error) {
	for _, run := range []*client.Run{job.Run, job.NextRun} {
		if run != nil && run.ID == id {
			return *run, nil
		}
	}
	runs, err := r.Runs(ctx, job.Name)
	if err != nil {
		return client.Run{}, err
	}
	for _, run := range runs {
		if run.ID == id {
			return run, nil
		}
	}
	return client.Run{}, fmt.Errorf("the server no longer keeps run %d of %s: see 'tender status %[2]s'", id, job.Name)
}
