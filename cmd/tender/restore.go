package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os/user"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tender/tender/internal/recovery"
)

func newRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE --data-dir DIR",
		Short: "Make a backup the store of a server that is stopped",
		Long: `Verify a backup, and make it the store of a server that is stopped. - is standard
input. Run it as the server's user.

Tasks keep running. Those that were launched after the backup are not known to
it: 'tender status' lists them, and 'tender kill' stops them.`,
		Example: `  tender restore tender.gz --data-dir /var/lib/tender
  tender restore tender.gz --data-dir /var/lib/tender --replace`,
		Args:              takes(1, 1),
		ValidArgsFunction: inOrder(anyFile),
	}
	replace := cmd.Flags().Bool("replace", false, "replace the store that is there, and keep it under another name")
	return offlineCommand(cmd, func(c console, dir string, args []string) error {
		backup, err := openFile(cmd.InOrStdin(), args[0])
		if err != nil {
			return err
		}
		defer backup.Close()
		by := "operator"
		if self, err := user.Current(); err == nil {
			by = self.Username
		}
		restored, err := recovery.Restore(dir, backup, *replace, by)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s has a store already: add --replace, which keeps it under another name, or choose another directory", dir)
		}
		if err != nil {
			return err
		}
		c.say("Restored %s", inventory(restored.Live))
		if restored.Kept != "" {
			c.say("The store that was there is now %s", restored.Kept)
		}
		if len(restored.Live.Secrets) > 0 {
			c.note("The key for secrets is not in a backup: the server needs the one that it had.")
		}
		for _, job := range restored.Live.Jobs {
			for _, run := range slices.Concat(job.Runs, job.QueuedRuns) {
				if run.Ended == 0 {
					c.note("Run %d of %s had not ended at the backup: instances that have run since will run again.", run.Number, job.Name)
				}
			}
		}
		return nil
	})
}
