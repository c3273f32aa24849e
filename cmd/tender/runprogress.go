package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tender/tender/client"
)

// batchProgress settles which run of a batch job is waited for, and says how far it has come.
func (w *waiter) batchProgress(ctx context.Context, job client.Job, t *target, reconciled bool) (progress, error) {
	newest := cmp.Or(job.NextRun, job.Run)
	busy := newest != nil && !newest.Done()
	switch {
	case t.RunID != 0:
	case job.Spec.Schedule != "" && len(job.Upcoming) > 0:
		return progress{text: "its next run is due " + dueTime(job.Upcoming[0]), done: true}, nil
	case len(job.Spec.After) > 0:
		var err error
		if t.RunID, busy, err = w.runThatFollows(ctx, job, t.Version); err != nil {
			return progress{}, err
		}
		if t.RunID == 0 && busy && job.State == client.Paused {
			return pausedProgress(job), nil
		}
		if t.RunID == 0 {
			return progress{idle: !busy}, nil
		}
	case job.Spec.OnDemand || job.Spec.Schedule != "" || newest == nil:
		return progress{text: "no run is due; 'tender run " + job.Name + "' starts one", done: true}, nil
	default:
		// An unchanged spec starts no run, but an earlier apply of it did.
		t.RunID, t.past = newest.ID, !busy
	}
	p, err := w.runProgress(ctx, job, t.RunID)
	if err != nil {
		return p, err
	}
	if p.run.State == client.Succeeded && !t.past {
		w.succeeded[job.Name] = t.RunID
		for _, child := range job.Children {
			w.add(client.Applied{Name: child})
		}
	}
	if !p.done && job.State == client.Paused && reconciled {
		if p = pausedProgress(job); t.own {
			p.failure = fmt.Errorf("run %d of %s has no result, as the job is paused", t.RunID, job.Name)
		}
	}
	return p, nil
}

// runThatFollows finds the first run that a success seen here has led to, or for a job
// that was just applied one under way. The server starts it in the same commit as the last
// success that it needs or, if the job is busy, as the end of the job's run.
func (w *waiter) runThatFollows(ctx context.Context, job client.Job, applied uint64) (id uint64, busy bool, err error) {
	runs, err := w.Runs(ctx, job.Name)
	for _, run := range runs {
		for parent, followed := range run.After {
			if seen := w.succeeded[parent]; seen != 0 && followed >= seen {
				return run.ID, true, nil
			}
		}
		if busy = busy || !run.Done(); busy && id == 0 && applied != 0 && !w.awaitsRuns() {
			id = run.ID
		}
	}
	return id, busy, err
}

// notRun says why a job with parents has no run in the round that has ended.
func (r remote) notRun(ctx context.Context, name string) (string, error) {
	why, err := r.Why(ctx, name)
	text := "no run is due"
	if i := slices.IndexFunc(why.Reasons, func(r client.Reason) bool { return r.Code == "parent_failed" || r.Code == "awaiting_parent" }); i >= 0 {
		text += ": " + why.Reasons[i].Message
	}
	return text, err
}

func (r remote) runProgress(ctx context.Context, job client.Job, id uint64) (progress, error) {
	run, err := r.Run(ctx, job.Name, id)
	if err != nil {
		return progress{}, err
	}
	p := progress{done: run.Done(), text: runText(run), run: &run}
	switch run.State {
	case client.Cancelled:
		p.failure = fmt.Errorf("run %d of %s was cancelled: %s", id, job.Name, plain(run.Message))
	case client.Failed:
		failed, listErr := r.Instances(ctx, job.Name, id, client.InstanceQuery{State: client.Failed})
		reason := fmt.Sprintf("%d of %s failed", run.Failed, count(run.Instances, "instance"))
		named := -1
		if all := failed.Instances; len(all) > 0 {
			in := slices.MaxFunc(all, func(a, b client.Instance) int { return telling(a) - telling(b) })
			reason += fmt.Sprintf(", such as instance %d (%s)", in.Instance, in.Message)
			if in.Task != nil {
				named = in.Instance
			}
		}
		words, err := r.lastWords(ctx, job.Name, func(t client.Task) bool {
			return t.RunID == id && t.State != "TASK_FINISHED" && (named < 0 || t.Instance == named)
		})
		p.failure = fmt.Errorf("run %d of %s failed: %s%s", id, job.Name, plain(reason), words)
		return p, errors.Join(listErr, err)
	}
	return p, nil
}

// telling is highest for a failed instance that can best explain its run's failure. One without
// a status may only have gone down with its gang, and one without a task has no output left.
func telling(in client.Instance) (rank int) {
	if in.ExitStatus != nil {
		rank += 2
	}
	if in.Task != nil {
		rank++
	}
	return rank
}
