package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const promisesDir = "../../promises"

var promise = flag.Bool("promise", false, "add what is new to the files in promises/")

// A program written against a release must keep working, so a line of these files is never taken out.
func TestPromises(t *testing.T) {
	for name, offered := range map[string]func(*testing.T) []string{
		"go.txt": goNames, "flags.txt": commandsAndFlags, "openapi.txt": routesAndFields,
		"files.txt": fileKeys, "outputs.txt": outputFields, "events.txt": eventTypes, "metrics.txt": metrics, "variables.txt": taskVariables,
	} {
		t.Run(name, func(t *testing.T) {
			promised, now := promisedIn(t, name), slices.Compact(slices.Sorted(slices.Values(offered(t))))
			if broken := without(promised, now); broken != nil {
				t.Fatalf("a release has promised these, and they are gone or have changed:\n%s", strings.Join(broken, "\n"))
			}
			switch added := without(now, promised); {
			case *promise:
				must(t, os.WriteFile(filepath.Join(promisesDir, name), []byte(strings.Join(now, "\n")+"\n"), 0o644))
			case added != nil:
				t.Errorf("these are new. If they are to last, run 'make promise':\n%s", strings.Join(added, "\n"))
			}
		})
	}
}

func promisedIn(t *testing.T, name string) []string {
	data, err := os.ReadFile(filepath.Join(promisesDir, name))
	if !errors.Is(err, fs.ErrNotExist) {
		must(t, err)
	}
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func without(lines, others []string) (rest []string) {
	sorted := slices.Sorted(slices.Values(others))
	for _, line := range lines {
		if _, found := slices.BinarySearch(sorted, line); !found {
			rest = append(rest, line)
		}
	}
	return rest
}

// commandsAndFlags gives every command and flag. The server's flags are also its variables.
func commandsAndFlags(*testing.T) (lines []string) {
	for pending := []*cobra.Command{newRoot()}; len(pending) > 0; pending = pending[1:] {
		cmd := pending[0]
		pending, lines = append(pending, cmd.Commands()...), append(lines, cmd.CommandPath())
		for _, alias := range cmd.Aliases {
			lines = append(lines, cmd.CommandPath()+" or "+alias)
		}
		add := func(f *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("%s --%s %s", cmd.CommandPath(), f.Name, f.Value.Type()))
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s --%s or -%s", cmd.CommandPath(), f.Name, f.Shorthand))
			}
		}
		cmd.LocalFlags().VisitAll(add)
		cmd.InheritedFlags().VisitAll(add)
	}
	return lines
}
