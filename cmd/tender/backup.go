package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tender/tender/internal/recovery"
)

func newBackup() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the state of a running server in a file",
		Long: `Save the state of a running server as it is at one moment, as an admin. An older
backup in FILE is replaced once the new one is whole. - is standard output.

Secrets are in it, encrypted. Their key is not: keep a copy of that elsewhere.`,
		Example:           `  tender backup /srv/backups/tender-$(date +%F).gz`,
		Args:              takes(1, 1),
		ValidArgsFunction: inOrder(anyFile),
	}
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		ctx, stop := interruptible(ctx)
		defer stop()
		if err := r.saveBackup(args[0], func(w io.Writer) error { return r.Backup(ctx, w) }); err != nil {
			return errors.Join(context.Cause(ctx), err)
		}
		r.note("The key for secrets is not in the backup: keep a copy of it elsewhere.")
		return nil
	})
}

// saveBackup leaves at path what was there or all that write gives, whenever either fails.
func (c console) saveBackup(path string, write func(io.Writer) error) error {
	if path == "-" {
		if file, ok := c.out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
			return usagef("a backup is not text: name a file, or redirect standard output")
		}
		return write(c.out)
	}
	if err := replaceable(path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	draft, err := os.CreateTemp(dir.Name(), ".tender-unfinished-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(write(draft), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := errors.Join(os.Rename(draft.Name(), path), dir.Sync()); err != nil {
		return err
	}
	if !c.json {
		c.say("Wrote %s", path)
	}
	return nil
}

// replaceable keeps a slip of the hand from costing a job file, an archive or the store itself.
func replaceable(path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().IsRegular():
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if info.Size() == 0 || recovery.IsBackup(file) {
			return nil
		}
	}
	return fmt.Errorf("%s is there already, and is not a backup: name another file", path)
}
