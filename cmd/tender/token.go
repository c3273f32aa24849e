package main

import (
	"cmp"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/tokens"
)

const reloadAdvice = "A running server reads the file again at SIGHUP."

func newToken() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token USER --level LEVEL --tokens FILE",
		Short: "Make, list or revoke the tokens that a server takes",
		Long: `Make a token, and print it this once: the file gets only its hash. The command
needs no server. ` + reloadAdvice + `

  read    look at everything but other users' logs and secrets
  submit  also change one's own jobs and secrets
  admin   everything`,
		Example: `  export TENDER_TOKEN=$(tender token ana --level submit --tokens tokens.txt)
  tender token --list --tokens tokens.txt
  tender token --revoke ana --tokens tokens.txt`,
		Args: takes(0, 1),
	}
	file := cmd.Flags().String("tokens", "", "the `FILE` that the server's --tokens names ($TENDER_TOKENS)")
	level := cmd.Flags().String("level", "", "the new token's `LEVEL`: read, submit or admin")
	list := cmd.Flags().Bool("list", false, "list the tokens in force")
	revoke := cmd.Flags().String("revoke", "", "end the token with this `ID`, or all tokens of this user")
	completeFlag(cmd, "level", words(string(access.Read), string(access.Submit), string(access.Admin)))
	cmd.MarkFlagsMutuallyExclusive("level", "list", "revoke")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, path := newConsole(cmd, false), cmp.Or(*file, os.Getenv("TENDER_TOKENS"))
		switch {
		case path == "":
			return usagef("no token file: set --tokens or TENDER_TOKENS")
		case *list && len(args) == 0:
			return c.listTokens(path)
		case *revoke != "" && len(args) == 0:
			return c.revokeTokens(path, *revoke)
		case *level != "" && len(args) == 1:
			return c.grantToken(path, args[0], *level)
		}
		return usagef("write 'tender token USER --level read|submit|admin', 'tender token --list' or 'tender token --revoke ID|USER'")
	}
	return cmd
}

func (c console) grantToken(path, user, levelName string) error {
	level, err := access.ParseLevel(levelName)
	if err := cmp.Or(err, tokens.CheckUser(user)); err != nil {
		return usageError{err}
	}
	token, entry, err := tokens.Grant(path, access.Caller{User: user, Level: level}, time.Now())
	if err != nil {
		return err
	}
	c.say("%s", token)
	c.note("Token %s of %s (%s) is in %s, and cannot be shown again. %s", entry.ID(), user, level, path, reloadAdvice)
	return nil
}

func (c console) listTokens(path string) error {
	entries, err := tokens.Read(path)
	if err != nil {
		return err
	}
	rows := [][]string{{"ID", "USER", "LEVEL", "CREATED"}}
	for _, entry := range entries {
		rows = append(rows, []string{entry.ID(), entry.User, string(entry.Level), entry.Created.Format(time.RFC3339)})
	}
	c.table(rows)
	return nil
}

func (c console) revokeTokens(path, idOrUser string) error {
	ended, err := tokens.Revoke(path, idOrUser)
	if err != nil {
		return err
	}
	for _, entry := range ended {
		c.say("%s of %s (%s): revoked", entry.ID(), entry.User, entry.Level)
	}
	c.note(reloadAdvice)
	return nil
}
