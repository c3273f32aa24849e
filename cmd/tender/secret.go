package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/tender/tender/client"
)

func newSecret() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "secret set|list|delete",
		Short: "Keep values that only their owner's tasks get to see",
		Example: `  tender secret set db-password < password.txt
  tender secret list
  tender secret delete db-password`,
		Args: cobra.ArbitraryArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("write 'tender secret set NAME', 'tender secret list' or 'tender secret delete NAME'")
		},
	}
	owner := cmd.PersistentFlags().String("owner", "", "the `USER` whose secrets are meant, if you are an admin")
	cmd.AddCommand(newSecretSet(owner), newSecretList(owner), newSecretDelete(owner))
	return cmd
}

func newSecretSet(owner *string) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Store the value on standard input",
		Long: `Store the value on standard input, less one line break at its end. A job of
yours gets it with secrets: {VARIABLE: NAME}. Running tasks keep the old value.`,
		Example: `  tender secret set db-password < password.txt
  tender secret set db-password    # asks, and does not show what you type`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 { // and not quoted, as it is most likely the value
				return errors.New("the value comes from standard input, since other users can see a command's arguments")
			}
			return takes(1, 1)(cmd, args)
		},
		ValidArgsFunction: inOrder(fromServer(secretNames)),
	}
	exact := cmd.Flags().Bool("exact", false, "keep every byte, also a byte order mark and the last line break")
	return clientCommand(cmd, func(ctx context.Context, r remote, args []string) error {
		value, err := r.readValue(ctx, cmd.InOrStdin())
		if err != nil {
			return err
		}
		if !*exact {
			value = bytes.TrimPrefix(value, []byte("\ufeff"))
			if line, ended := bytes.CutSuffix(value, []byte("\n")); ended {
				value = bytes.TrimSuffix(line, []byte("\r"))
			}
		}
		switch {
		case len(value) == 0:
			return errors.New("standard input is empty, and the value comes from there")
		case len(value) > client.MaxSecretBytes:
			return fmt.Errorf("the value is over %d KiB, the most that a secret may have", client.MaxSecretBytes>>10)
		}
		secret, err := r.SetSecret(ctx, *owner, args[0], value)
		if err != nil {
			return err
		}
		return r.show(secret, func() { r.say("%s: set for the jobs of %s", secret.Name, secret.Owner) })
	})
}

// readValue reads a little more than a secret may have, or from a terminal one line without echo.
func (c console) readValue(ctx context.Context, stdin io.Reader) ([]byte, error) {
	file, ok := stdin.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return io.ReadAll(io.LimitReader(stdin, client.MaxSecretBytes+16))
	}
	fd := int(file.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	ctx, stop := interruptible(ctx)
	defer stop()
	fmt.Fprint(c.err, "Value: ")
	defer fmt.Fprintln(c.err)
	var value []byte
	typed := make(chan error, 1)
	go func() {
		var err error
		value, err = term.ReadPassword(fd)
		typed <- err
	}()
	select {
	case err := <-typed:
		return value, err
	case <-ctx.Done(): // Ctrl-C would leave the terminal without echo
		return nil, errors.Join(term.Restore(fd, state), context.Cause(ctx))
	}
}

func newSecretList(owner *string) *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:     "list",
		Short:   "List your secrets, or as an admin everybody's, without their values",
		Example: `  tender secret list`,
		Args:    takes(0, 0),
	}, func(ctx context.Context, r remote, _ []string) error {
		all, err := r.Secrets(ctx, *owner)
		if err != nil {
			return err
		}
		return r.show(client.SecretList{Secrets: all}, func() {
			if len(all) == 0 {
				r.note("There are no secrets.")
				return
			}
			rows := [][]string{{"NAME", "OWNER", "AGE", "SET-BY"}}
			for _, secret := range all {
				rows = append(rows, []string{secret.Name, secret.Owner, age(secret.Updated), secret.By})
			}
			r.table(rows)
		})
	})
}

func newSecretDelete(owner *string) *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:               "delete NAME",
		Short:             "Remove a secret that no job uses",
		Example:           `  tender secret delete db-password`,
		Args:              takes(1, 1),
		ValidArgsFunction: inOrder(fromServer(secretNames)),
	}, func(ctx context.Context, r remote, args []string) error {
		err := r.DeleteSecret(ctx, *owner, args[0])
		if err == nil && !r.json {
			r.say("%s: deleted", args[0])
		}
		return err
	})
}
