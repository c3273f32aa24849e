package main

import (
	"github.com/spf13/cobra"

	"github.com/tender/tender/internal/jobschema"
)

func newSchema() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of the job file, for editors",
		Example: `  tender schema > job.schema.json
  # and then as the first line of a job file:
  # yaml-language-server: $schema=job.schema.json`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := cmd.OutOrStdout().Write(jobschema.JSON())
			return err
		},
	}
}
