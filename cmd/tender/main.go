// Command tender runs services and batch jobs on Mesos. It is the server, its
// client, and a small cluster for one machine.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	os.Exit(execute(newRoot()))
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "tender",
		Short: "Run services and batch jobs on Mesos",
		Example: `  tender dev                       # a cluster and a server on this machine
  tender run -- echo hello         # in another terminal
  tender apply -f web.yaml --wait
  tender status`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Serve:", newDev(), newServer(), newLocalCluster())
	group("Act:", newPlan(), newApply(), newRun(), newCancel(), newScale(), newKill(), newDelete())
	group("Roll out:", newRestart(), newPromote(), newRollback(), newPause(), newResume())
	group("Look:", newStatus(), newRuns(), newTasks(), newLogs(), newWhy(), newHistory(), newEvents(), newAgents(), newUsage())
	group("Operate:", newDrain(), newUndrain(), newQueues(), newVolume(), newReplicas())
	group("Guard:", newToken(), newSecret())
	group("Keep safe:", newBackup(), newRestore(), newStore())
	group("Simulate:", newSim())
	group("Move in:", newImport())
	group("Set up:", newCompletion(), newSchema(), newVersion())
	root.Flags().Bool("version", false, "print the version") // Cobra's own would take -v too
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	for _, cmd := range commandsBelow(root) {
		completePaths(cmd)
	}
	root.SetHelpCommandGroupID("Set up:")
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Example = "  tender help apply\n  tender help secret set"
	help.Args = func(_ *cobra.Command, args []string) error { // or an unknown command would be no failure
		_, _, err := root.Find(args)
		return err
	}
	return root
}

func commandsBelow(parent *cobra.Command) []*cobra.Command {
	var all []*cobra.Command
	for _, cmd := range parent.Commands() {
		all = append(append(all, cmd), commandsBelow(cmd)...)
	}
	return all
}

// usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exitStatus ends the program with that status. What there was to say has been said.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// execute runs the command line, reports any error and returns the exit status.
func execute(root *cobra.Command) int {
	// Cobra's own errors have no type. They are those that come before a command's body.
	began := false
	for _, cmd := range commandsBelow(root) {
		if body := cmd.RunE; body != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				began = true
				return body(cmd, args)
			}
		}
	}
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	prefix := "tender: "
	for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
		root.PrintErrln(prefix + plain(strings.ReplaceAll(line, "\t", "  ")))
		prefix = ""
	}
	if _, ok := errors.AsType[usageError](err); ok || !began {
		root.PrintErrf("See '%s --help'.\n", cmd.CommandPath())
		return 2
	}
	return 1
}

// takes accepts from least to most arguments, and otherwise shows how the command is written.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("too few arguments: write %s", cmd.UseLine())
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q: write %s", args[most], cmd.UseLine())
		case slices.Contains(args, ""): // most likely a shell variable that is not set
			return fmt.Errorf("an argument is empty: write %s", cmd.UseLine())
		}
		return nil
	}
}

// optional gives a command's one argument, or "" if it was left out.
func optional(args []string) string { return strings.Join(args, "") }

// interruptible returns a context that ends at Ctrl-C or its like, with the
// status that a shell gives for that signal as its cause. A second signal ends
// the program at once, in case tidying up hangs.
func interruptible(parent context.Context) (context.Context, context.CancelFunc) {
	if signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		return endingAt(parent, os.Interrupt, syscall.SIGTERM)
	}
	return endingAt(parent, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}

func endingAt(parent context.Context, which ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, which...)
	go func() {
		defer signal.Stop(signals)
		select {
		case sig := <-signals:
			number, _ := sig.(syscall.Signal)
			cancel(exitStatus(128 + int(number)))
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
