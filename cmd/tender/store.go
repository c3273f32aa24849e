package main

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/recovery"
	"github.com/tender/tender/internal/store"
)

func newStore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "store check|salvage|forget-framework",
		Short: "Check and mend the store of a server that is stopped",
		Example: `  tender store check --data-dir /var/lib/tender
  tender store check tender.gz`,
		Args: cobra.ArbitraryArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("write 'tender store check', 'tender store salvage' or 'tender store forget-framework'")
		},
	}
	cmd.AddCommand(newStoreCheck(), newStoreSalvage(), newForgetFramework())
	return cmd
}

func addDataDirFlag(cmd *cobra.Command) func() (string, error) {
	flag := cmd.Flags().String("data-dir", "", "the server's data `DIR` ($TENDER_DATA_DIR)")
	return func() (string, error) {
		if dir := cmp.Or(*flag, os.Getenv("TENDER_DATA_DIR")); dir != "" {
			return dir, nil
		}
		return "", usagef("no data directory: set --data-dir or TENDER_DATA_DIR")
	}
}

// offlineCommand gives its body to a command that works on a data directory.
func offlineCommand(cmd *cobra.Command, body func(c console, dir string, args []string) error) *cobra.Command {
	dataDir := addDataDirFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir, err := dataDir()
		if err != nil {
			return err
		}
		return body(newConsole(cmd, false), dir, args)
	}
	return cmd
}

func inventory(live *records.Changes) string {
	return fmt.Sprintf("%s, %s, %s and %s, of framework %s",
		count(len(live.Jobs), "job"), count(len(live.Tasks), "task"), count(len(live.Secrets), "secret"), count(len(live.Volumes), "volume"),
		cmp.Or(cmp.Or(live.Framework, &records.Framework{}).ID, "(none yet)"))
}

func newStoreCheck() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check --data-dir DIR | FILE",
		Short: "Look for damage in a store, or in a backup",
		Long: `Read all of a store or a backup, history and indexes too, and load it as a server
would. Nothing is changed. For a server that runs, check a new backup.`,
		Example: `  tender store check --data-dir /var/lib/tender
  tender backup - | tender store check -`,
		Args:              takes(0, 1),
		ValidArgsFunction: inOrder(anyFile),
	}
	dataDir := addDataDirFlag(cmd)
	check := func(file string) (*records.Changes, error) {
		if file == "" {
			dir, err := dataDir()
			if err != nil {
				return nil, err
			}
			return recovery.Check(dir)
		}
		if cmd.Flags().Changed("data-dir") {
			return nil, usagef("name a backup or a data directory, not both")
		}
		if info, err := os.Stat(file); err == nil && info.IsDir() {
			return nil, usagef("%s is a directory: name a backup, or write --data-dir before it", file)
		}
		backup, err := openFile(cmd.InOrStdin(), file)
		if err != nil {
			return nil, err
		}
		defer backup.Close()
		return recovery.CheckBackup(backup)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		live, err := check(optional(args))
		if err == nil {
			newConsole(cmd, false).say("No damage: %s", inventory(live))
		}
		return err
	}
	return cmd
}

func newStoreSalvage() *cobra.Command {
	return offlineCommand(&cobra.Command{
		Use:   "salvage FILE --data-dir DIR",
		Short: "Make a backup of what is live in a damaged store",
		Long: `Make a backup of the jobs, tasks, queues, secrets and volumes in a damaged store,
if those are whole. It has no history, and may lack the last commit.`,
		Example: `  tender store salvage saved.gz --data-dir /var/lib/tender
  tender restore saved.gz --data-dir /var/lib/tender --replace`,
		Args:              takes(1, 1),
		ValidArgsFunction: inOrder(anyFile),
	}, func(c console, dir string, args []string) error {
		return c.saveBackup(args[0], func(w io.Writer) error { return store.Salvage(dir, w) })
	})
}

func newForgetFramework() *cobra.Command {
	return offlineCommand(&cobra.Command{
		Use:   "forget-framework ID --data-dir DIR",
		Short: "Start again as a new framework, after Mesos has removed the old one",
		Long: `Drop the ID of a framework that Mesos has removed. At its next start the server
gets a new one, and launches again what ran. Jobs, queues, secrets, volumes and
history stay, and batch instances that have succeeded do not run again.

If Mesos still has the framework, its tasks go on running beside the new ones.`,
		Example: `  tender store forget-framework 5f0c9a1e-0000 --data-dir /var/lib/tender`,
		Args:    takes(1, 1),
	}, func(c console, dir string, args []string) error {
		err := recovery.ForgetFramework(dir, args[0])
		if err == nil {
			c.say("Forgot framework %s. Start the server, and it gets a new one.", args[0])
		}
		return err
	})
}
