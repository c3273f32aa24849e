package main

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
)

func newDelete() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete JOB...",
		Short: "Stop jobs' tasks, and forget the jobs and their history",
		Example: `  tender delete web --wait
  tender delete extract clean report    # in any order`,
		Args:              takes(1, math.MaxInt),
		ValidArgsFunction: jobNames(),
		SuggestFor:        []string{"stop", "rm", "remove"},
	}
	wait := addWaitFlags(cmd, "wait until their tasks have ended and the jobs are gone")
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		names, err := r.childrenFirst(ctx, args)
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := r.Delete(ctx, name); err != nil {
				return err
			}
			if !r.json && !wait.asked() {
				r.say("%s: being deleted", name)
			}
		}
		if !wait.asked() {
			return nil
		}
		ctx, cancel := wait.limit(ctx)
		defer cancel()
		for _, name := range names {
			if err := r.awaitGone(ctx, name); err != nil {
				return err
			}
			if !r.json {
				r.say("%s: deleted", name)
			}
		}
		return nil
	})
}

// childrenFirst orders jobs so that each can be deleted. It fails, before any is, for
// one that is not there or has a child that is to stay.
func (r remote) childrenFirst(ctx context.Context, names []string) (ordered []string, err error) {
	seen := map[string]bool{}
	var add func(name string) error
	add = func(name string) error {
		if seen[name] {
			return nil
		}
		seen[name] = true
		job, err := r.Job(ctx, name)
		if err != nil {
			return err
		}
		for _, child := range job.Children {
			if !slices.Contains(names, child) {
				return fmt.Errorf("job %s runs after job %s: delete it too, or take %[2]s out of its `after`", child, name)
			}
			if err := add(child); err != nil {
				return err
			}
		}
		ordered = append(ordered, name)
		return nil
	}
	for _, name := range names {
		if err := add(name); err != nil {
			return nil, err
		}
	}
	return ordered, nil
}

// awaitGone waits until a deleted job is no more, or its name is another's.
func (r remote) awaitGone(ctx context.Context, name string) error {
	return poll(ctx, func() (bool, error) {
		job, err := r.Job(ctx, name)
		if isNotFound(err) {
			return true, nil
		}
		return job.State != client.Deleting, err
	})
}
