package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
)

func newApply() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply -f FILE...",
		Short: "Create or update the jobs in files, all or none",
		Long: `Create or update the jobs in YAML or JSON files, all or none. A changed spec is
a new version; the same spec again changes nothing.`,
		Example: `  tender apply -f web.yaml --wait
  tender apply -f jobs/*.yaml
  echo '{name: nap, command: sleep 600}' | tender apply -f -`,
		ValidArgsFunction: anyFile,
		SuggestFor:        []string{"deploy", "create", "submit"},
	}
	files := addJobFilesFlag(cmd)
	wait := addWaitFlags(cmd, "show progress until rollouts and runs have ended")
	force := cmd.Flags().Bool("force", false, "accept a task that is larger than every agent, and let it wait")
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		specs, err := files.require(cmd.InOrStdin(), args)
		if err != nil {
			return err
		}
		applied, err := r.Apply(ctx, specs, client.Force(*force))
		if err != nil {
			return err
		}
		if err := r.show(client.AppliedList{Jobs: applied}, func() { r.applied(applied) }); err != nil {
			return err
		}
		return wait.forJobs(ctx, r, applied...)
	})
}

func (c console) applied(all []client.Applied) {
	for _, job := range all {
		c.say("%s: %s, version %d", job.Name, job.Outcome, job.Version)
	}
}
