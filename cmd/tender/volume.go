package main

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
)

func newVolume() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "volume list|destroy",
		Short: "List and destroy the persistent volumes of services",
		Example: `  tender volume list
  tender volume destroy db 0`,
		Args: cobra.ArbitraryArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("write 'tender volume list [JOB]' or 'tender volume destroy JOB INSTANCE'")
		},
	}
	cmd.AddCommand(newVolumeList(), newVolumeDestroy())
	return cmd
}

func newVolumeList() *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:               "list [JOB]",
		Short:             "List volumes, also those of deleted jobs",
		Example:           `  tender volume list db`,
		Args:              takes(0, 1),
		ValidArgsFunction: inOrder(fromServer(volumeJobs)),
	}, func(ctx context.Context, r remote, args []string) error {
		volumes, err := r.Volumes(ctx, optional(args))
		if err != nil {
			return err
		}
		return r.show(client.VolumeList{Volumes: volumes}, func() {
			if len(volumes) == 0 {
				r.note("No volumes.")
				return
			}
			rows := [][]string{{"JOB", "INSTANCE", "STATE", "SIZE", "HOST", "ROLE", "OWNER", "AGE"}}
			for _, v := range volumes {
				rows = append(rows, []string{v.Job, strconv.Itoa(v.Instance), v.State, amount("disk", v.Size), v.Hostname, v.Role, v.Owner, age(v.Created)})
			}
			r.table(rows)
		})
	})
}

func newVolumeDestroy() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "destroy JOB INSTANCE",
		Short: "Destroy an instance's volume with its data",
		Long: `Destroy an instance's volume with its data, and give back what was reserved.
A volume that a task uses is refused: scale the job down or delete it first.`,
		Example: `  tender volume destroy db 2
  tender volume destroy --forget db 0    # its agent will never return`,
		Args:              takes(2, 2),
		ValidArgsFunction: inOrder(fromServer(volumeJobs), fromServer(volumeInstances)),
	}
	forget := cmd.Flags().Bool("forget", false, "only drop the record, and leave the data and the reservation on the agent")
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		instance, err := strconv.Atoi(args[1])
		if err != nil || instance < 0 {
			return usagef("%q is not an instance: write its number from 'tender volume list'", args[1])
		}
		destroy := r.DestroyVolume
		if *forget {
			destroy = r.ForgetVolume
		}
		if err := destroy(ctx, args[0], instance); err != nil || r.json {
			return err
		}
		outcome := "being destroyed"
		if *forget {
			outcome = "forgotten"
		}
		r.say("%s: the volume of instance %d is %s", args[0], instance, outcome)
		return nil
	})
}
