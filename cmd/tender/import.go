package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender/tender/internal/convert"
)

var importers = map[string]func([]convert.File, convert.Options) convert.Result{
	"marathon": convert.Marathon, "chronos": convert.Chronos, "singularity": convert.Singularity, "fair-scheduler": convert.FairScheduler,
}

type importFlags struct {
	output, role    string
	strict, partial bool
}

func newImport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FORMAT FILE...",
		Short: "Turn the files of Marathon, Chronos, Singularity or YARN into Tender's",
		Long: `Write to standard output the jobs that the files define, or for fair-scheduler
the queues. FORMAT is marathon, chronos, singularity or fair-scheduler, and the
FILE - is standard input. It needs no server.

What cannot be carried over is named on standard error. If anything is refused,
since it would run as something else, nothing is written.`,
		Example: `  tender import marathon apps/*.json > jobs.yaml
  tender import chronos --strict etl.json | tender plan -f -
  tender import singularity request.json deploy.json
  tender import fair-scheduler fair-scheduler.xml > queues.yaml`,
		Args:              takes(2, 1<<30),
		ValidArgsFunction: completeImport,
	}
	var f importFlags
	flags := cmd.Flags()
	flags.StringVarP(&f.output, "output", "o", "yaml", "`format` of the result: yaml or json")
	flags.StringVar(&f.role, "role", "", "the Mesos `ROLE` that the old framework ran under, for jobs that name none")
	flags.BoolVar(&f.strict, "strict", false, "fail, and write nothing, if anything cannot be carried over")
	flags.BoolVar(&f.partial, "partial", false, "write the rest if something is refused")
	completeFlag(cmd, "output", words("yaml", "json"))
	cmd.MarkFlagsMutuallyExclusive("strict", "partial")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0], args[1:]) }
	return cmd
}

func completeImport(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return offer(slices.Sorted(maps.Keys(importers)), typed)
	}
	return anyFile(cmd, args, typed)
}

func (f importFlags) run(cmd *cobra.Command, format string, paths []string) error {
	importer := importers[strings.ToLower(format)]
	if importer == nil {
		return usagef("unknown format %q: use one of %s", format, strings.Join(slices.Sorted(maps.Keys(importers)), ", "))
	}
	if f.output != "yaml" && f.output != "json" {
		return usagef("unknown output format %q: use yaml or json", f.output)
	}
	var files []convert.File
	for _, path := range paths {
		name, data, err := readFile(cmd.InOrStdin(), path)
		if err != nil {
			return err
		}
		files = append(files, convert.File{Name: name, Data: data})
	}
	result := importer(files, convert.Options{Role: f.role, Now: time.Now()})
	c := newConsole(cmd, f.output == "json")
	for _, note := range result.Notes {
		c.note("note: %v", note)
	}
	for _, refusal := range result.Refusals {
		c.note("refused: %v", refusal)
	}
	switch empty := len(result.Jobs) == 0 && result.Queues == nil; {
	case empty && len(result.Refusals) > 0:
		return exitStatus(1)
	case len(result.Refusals) > 0 && !f.partial:
		return errors.New("nothing was written: mend what was refused, or write the rest with --partial")
	case len(result.Notes) > 0 && f.strict:
		return fmt.Errorf("nothing was written, as there is --strict and %s", count(len(result.Notes), "note"))
	case empty:
		return errors.New("the files define no job")
	}
	return writeImported(c, result)
}

func writeImported(c console, result convert.Result) (err error) {
	var text []byte
	switch {
	case c.json && result.Queues != nil:
		return c.writeJSON(result.Queues.File(), "  ")
	case c.json:
		return c.writeJSON(result.Jobs, "  ")
	case result.Queues != nil:
		text, err = convert.YAML(result.Queues.File())
	default:
		text, err = convert.JobsYAML(result.Jobs)
	}
	if err == nil {
		_, err = c.out.Write(text)
	}
	return err
}
