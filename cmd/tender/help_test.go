package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// shownCall finds the arguments of each tender in an example, up to a comment or the shell's own syntax.
var shownCall = regexp.MustCompile(`(?m)(?:^ +|\| |\()tender ((?:\$\(.*?\)|[^\n#|<>)&])*)`)

func TestEveryCommandHasExamplesThatItTakes(t *testing.T) {
	for _, cmd := range append(commandsBelow(newRoot()), newRoot()) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example of itself", cmd.CommandPath())
		}
		for _, call := range shownCall.FindAllStringSubmatch(strings.ReplaceAll(cmd.Example, "\\\n", ""), -1) {
			line := regexp.MustCompile(`\$\(.*?\)`).ReplaceAllString(call[1], "x")
			shown, args, err := newRoot().Find(strings.Fields(line))
			if err == nil {
				err = shown.ParseFlags(args)
			}
			if err == nil {
				err = shown.ValidateArgs(shown.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s shows \"tender %s\": %v", cmd.CommandPath(), call[1], err)
			}
		}
	}
}

func TestEveryCommandAndFlagIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, cmd := range commandsBelow(newRoot()) {
		name := strings.TrimPrefix(cmd.CommandPath(), "tender ")
		if name != "help" && !strings.Contains(string(manual), "`"+name) {
			t.Errorf("docs/cli.md lacks %s", name)
		}
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if !regexp.MustCompile(`--` + flag.Name + `[^\w-]`).Match(manual) {
				t.Errorf("docs/cli.md lacks --%s of %s", flag.Name, name)
			}
		})
	}
}
