package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

// progress is how far a job has come.
type progress struct {
	text    string
	done    bool
	failure error
	run     *client.Run
	// idle is for a job that gets a run only if another job still succeeds.
	idle bool
}

// progress needs to know whether the server was reconciled before the call.
// Until it is, a job shows what the store remembers, which may be long gone.
func (w *waiter) progress(ctx context.Context, target *target, reconciled bool) (progress, error) {
	job, err := w.Job(ctx, target.Name)
	switch {
	case isNotFound(err) || job.State == client.Deleting || err == nil && job.Version < target.Version:
		return progress{text: "deleted", failure: fmt.Errorf("%s was deleted meanwhile", target.Name)}, nil
	case err != nil:
		return progress{}, err
	case job.Spec.Kind == jobs.Service && !reconciled:
		return progress{text: "waiting for the server to hear from Mesos"}, nil
	case job.Spec.Kind == jobs.Service:
		return w.serviceProgress(ctx, job, target.Version)
	}
	return w.batchProgress(ctx, job, target, reconciled)
}

func pausedProgress(job client.Job) progress {
	return progress{text: "paused, so this does not wait; 'tender resume " + job.Name + "' lets it go on", done: true}
}

func (r remote) serviceProgress(ctx context.Context, job client.Job, version uint64) (progress, error) {
	rollout, instances := job.Rollout, *job.Spec.Instances
	if job.Version != version || rollout.State == client.Failed {
		if p, err := r.rolloutEnd(ctx, job.Name, version); err != nil || p.text != "" {
			return p, err
		}
	}
	switch {
	case job.State == client.Paused:
		return pausedProgress(job), nil
	case rollout.AwaitsPromotion:
		return progress{done: true, text: fmt.Sprintf("version %d is healthy on %d of %s, as canaries; 'tender promote %s' goes on, and 'tender rollback %[4]s' goes back",
			job.Version, rollout.Done, count(instances, "instance"), job.Name)}, nil
	case rollout.State != client.Running:
		return progress{done: job.State == client.Healthy, text: fmt.Sprintf("%s, %d of %d healthy", job.State, job.Healthy, instances)}, nil
	}
	p := progress{text: fmt.Sprintf("deploying version %d, %d of %d done, %d healthy", job.Version, rollout.Done, instances, job.Healthy)}
	if job.Outdated > 0 {
		p.text += fmt.Sprintf(", %d to replace", job.Outdated)
	}
	return p, nil
}

// rolloutEnd says how a version's rollout ended, or nothing if it goes on.
// A scale takes over from a rollout without ending it.
func (r remote) rolloutEnd(ctx context.Context, name string, version uint64) (progress, error) {
	history, err := r.History(ctx, name)
	if err != nil {
		return progress{}, err
	}
	i := slices.IndexFunc(history, func(v client.Version) bool { return v.Version == version })
	if i < 0 {
		return progress{}, fmt.Errorf("the server no longer keeps version %d of %s: see 'tender history %[2]s'", version, name)
	}
	for history[i].Rollout == client.Superseded && i+1 < len(history) && history[i+1].Cause == "scale" {
		i++
	}
	switch v, later := history[i], history[i+1:]; {
	case v.Rollout == client.Failed:
		p := progress{text: fmt.Sprintf("version %d failed", v.Version)}
		if len(later) > 0 && later[0].Cause == client.CauseRevert {
			p.text += fmt.Sprintf(", and is being reverted as version %d", later[0].Version)
		}
		words, err := r.lastWords(ctx, name, func(t client.Task) bool { return t.Version >= version && t.Version <= v.Version })
		p.failure = fmt.Errorf("version %d of %s failed: %s%s", v.Version, name, plain(v.Message), words)
		return p, err
	case len(later) == 0:
		return progress{}, nil
	case v.Rollout == client.Succeeded:
		return progress{text: fmt.Sprintf("version %d succeeded, and there is a newer one already", v.Version), done: true}, nil
	default:
		return progress{text: "superseded", failure: fmt.Errorf("version %d of %s was superseded by version %d (%s by %s) before it had rolled out",
			v.Version, name, later[0].Version, later[0].Cause, later[0].By)}, nil
	}
}

// lastWords gives lines to add to a failure: the end of the stderr of the task most likely to explain it.
func (r remote) lastWords(ctx context.Context, job string, suspect func(client.Task) bool) (string, error) {
	all, err := r.Tasks(ctx, client.TaskQuery{Job: job})
	all = slices.DeleteFunc(all, func(t client.Task) bool { return !suspect(t) || guilt(t) == 0 })
	if err != nil || len(all) == 0 {
		return "", err
	}
	task := slices.MaxFunc(all, func(a, b client.Task) int { return cmp.Or(guilt(a)-guilt(b), a.Launched.Compare(b.Launched)) })
	lines, err := r.lastLines(ctx, task.ID)
	switch {
	case err != nil:
		return fmt.Sprintf("\nThe stderr of task %s cannot be read: %s", task.ID, plain(err.Error())), nil
	case len(lines) == 0:
		return fmt.Sprintf("\nThere is nothing in 'tender logs --stderr %s'; try without --stderr", task.ID), nil
	}
	return fmt.Sprintf("\nThe last lines of 'tender logs --stderr %s':\n  | %s", task.ID, strings.Join(lines, "\n  | ")), nil
}

// guilt is highest for a task that ended by itself, and 0 for one that is well.
func guilt(t client.Task) int {
	switch {
	case t.Healthy:
		return 0
	case !t.Ended.IsZero() && t.StopReason == "":
		return 3
	case !t.Started.IsZero():
		return 2
	}
	return 1
}

func (r remote) lastLines(ctx context.Context, task string) ([]string, error) {
	const mostLines, mostBytes = 10, 64 << 10
	chunk, err := r.Logs(ctx, task, client.Stderr, 0)
	if err == nil && chunk.Size > mostBytes {
		chunk, err = r.Logs(ctx, task, client.Stderr, chunk.Size-mostBytes)
	}
	lines := stderrLines(chunk.Data)
	lines = lines[max(0, len(lines)-mostLines):]
	for i, line := range lines {
		if start := fmt.Sprintf("%.400s", line); start != line {
			lines[i] = start + "…"
		}
	}
	return lines, err
}
