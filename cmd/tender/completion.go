package main

import (
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func newCompletion() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print the script that makes Tab complete commands and names",
		Long: `Print the script that makes Tab complete commands, flags and files, and from the
server the names of jobs, tasks, agents, queues and secrets. For bash it needs
the package bash-completion, and for zsh compinit.`,
		Example: `  eval "$(tender completion bash)"    # in ~/.bashrc
  source <(tender completion zsh)     # in ~/.zshrc, after compinit
  tender completion fish > ~/.config/fish/completions/tender.fish`,
		Args:              takes(1, 1),
		ValidArgsFunction: inOrder(words("bash", "zsh", "fish")),
		RunE: func(cmd *cobra.Command, args []string) error {
			return writeCompletion(cmd.OutOrStdout(), cmd.Root(), args[0])
		},
	}
}

func writeCompletion(to io.Writer, root *cobra.Command, shell string) error {
	switch shell {
	case "bash":
		return root.GenBashCompletionV2(to, true)
	case "zsh":
		return root.GenZshCompletion(to)
	case "fish":
		return root.GenFishCompletion(to, true)
	}
	return usagef("there is no completion for %q: use bash, zsh or fish", shell)
}

// inOrder completes each argument by the function in its place, and none beyond those.
func inOrder(places ...cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(places) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return places[len(args)](cmd, args, typed)
	}
}

// anyFile leaves it to the shell.
func anyFile(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

func words(all ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return offer(all, typed)
	}
}

// shellWord is what means the same to every shell, quoted or not, and is no flag.
// Cobra's scripts expand what they are given, and a hostname is anybody's text.
var shellWord = regexp.MustCompile(`^[\w.][\w.:@+-]*$`)

func offer(all []string, typed string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(slices.Clone(all), func(word string) bool {
		return !strings.HasPrefix(word, typed) || !shellWord.MatchString(word)
	}), cobra.ShellCompDirectiveNoFileComp
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(err) // there is no such flag
	}
}

// completePaths has the shell complete the flags whose help calls their value FILE or DIR.
func completePaths(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		switch value, _ := pflag.UnquoteUsage(flag); value {
		case "FILE":
			completeFlag(cmd, flag.Name, anyFile)
		case "DIR":
			completeFlag(cmd, flag.Name, cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
		}
	})
}
