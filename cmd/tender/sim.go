package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/sim"
	"github.com/tender/tender/internal/sim/report"
	"github.com/tender/tender/internal/sim/workload"
	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
)

type simFlags struct {
	agents, queues, format, until string
	output, placements, report    string
	seed                          uint64
	atOnce, randomOrder, latency  bool
	ignoreUsage                   bool
}

func newSim() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sim SCENARIO",
		Short: "Simulate a cluster under load, in virtual time",
		Long: `Run jobs through Tender's real scheduler against a simulated master, in virtual
time, and report utilization, waiting times, makespan, stranded resources and the
shares of queues.

SCENARIO is a scenario file, a YARN SLS job file, a Rumen trace, a Standard
Workload Format log or an Alibaba pod list; - is standard input. The same files
and seed give the same output, apart from decision latency, which is measured.`,
		Example: `  tender sim examples/sim/day.yaml --report day.html
  tender sim jobs.json --agents nodes.json -o json
  tender sim pods.csv --agents nodes.csv --at-once --random-order --seed 7`,
		Args:              takes(1, 1),
		ValidArgsFunction: inOrder(anyFile),
	}
	var f simFlags
	flags := cmd.Flags()
	flags.StringVar(&f.agents, "agents", "", "take the cluster from this `FILE`: an agents file, an SLS node file or an Alibaba node list")
	flags.StringVar(&f.queues, "queues", "", "take the queues from this `FILE`")
	flags.StringVar(&f.format, "format", "", "`FORMAT` of SCENARIO: "+strings.Join(simFormats(), ", ")+" (default: told from its content)")
	flags.StringVar(&f.until, "until", "", "stop at this virtual `time`, such as 90m")
	flags.Uint64Var(&f.seed, "seed", 1, "the seed `N` of all that is random")
	flags.BoolVar(&f.atOnce, "at-once", false, "all jobs arrive at the start and never end, to test packing")
	flags.BoolVar(&f.randomOrder, "random-order", false, "jobs that arrive together come in a random order, by the seed")
	flags.BoolVar(&f.ignoreUsage, "ignore-usage", false, "neither move nor place tasks by usage, whatever the scenario says, to compare")
	flags.StringVarP(&f.output, "output", "o", "table", "`format` of the result: table or json")
	flags.BoolVar(&f.latency, "latency", false, "put decision latency in the result, which then differs between runs")
	flags.StringVar(&f.placements, "placements", "", "write where each task started to this `FILE`, as CSV")
	flags.StringVar(&f.report, "report", "", "write a page with charts to this `FILE`, as HTML")
	completeFlag(cmd, "format", words(simFormats()...))
	completeFlag(cmd, "output", words("table", "json"))
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) }
	return cmd
}

func simFormats() []string {
	return each(workload.Formats(), func(format workload.Format) string { return string(format) })
}

func (f *simFlags) run(cmd *cobra.Command, path string) error {
	if err := f.check(path); err != nil {
		return err
	}
	until, err := f.untilTime()
	if err != nil {
		return err
	}
	w, err := f.read(cmd.InOrStdin(), path)
	if err != nil {
		return err
	}
	w.Until = cmp.Or(until, w.Until)
	if f.ignoreUsage && w.Usage != nil {
		w.Usage.Place, w.Usage.Shuffle = false, scheduler.ShuffleOff
	}
	if f.atOnce {
		w.AtOnce()
	}
	if f.randomOrder {
		w.Shuffle(f.seed)
	}
	c := newConsole(cmd, f.output == "json")
	for _, note := range w.Notes {
		c.note("%s", note)
	}
	result, err := f.simulate(cmd.Context(), c, w, filepath.Base(inputName(path)))
	if err != nil {
		return err
	}
	latency := *result.Latency
	if !f.latency {
		result.Latency = nil
	}
	err = c.show(result, func() { c.simResult(result) })
	if !f.latency && result.Decisions > 0 {
		c.note("Decision latency, in wall time: %s", report.Percentiles(latency))
	}
	return err
}

func (f *simFlags) check(path string) error {
	f.format = strings.ToLower(f.format)
	switch {
	case f.output != "table" && f.output != "json":
		return usagef("unknown output format %q: use table or json", f.output)
	case f.format != "" && !slices.Contains(workload.Formats(), workload.Format(f.format)):
		return usagef("unknown format %q: use one of %s", f.format, strings.Join(simFormats(), ", "))
	case path == "-" && (f.agents == "-" || f.queues == "-"), f.agents == "-" && f.queues == "-":
		return usagef("only one of SCENARIO, --agents and --queues can be standard input")
	case f.placements == "-" || f.report == "-":
		return usagef("standard output has the result: give --placements and --report the name of a file")
	case sameFile(f.placements, f.report):
		return usagef("--placements and --report are both %s: give each its own file", f.report)
	}
	for _, output := range []string{f.placements, f.report} {
		if sameFile(output, path) || sameFile(output, f.agents) || sameFile(output, f.queues) {
			return usagef("%s is an input, and would be overwritten: choose another name", output)
		}
	}
	return nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return infoA.Mode().IsRegular() && os.SameFile(infoA, infoB)
	}
	return a != "" && filepath.Clean(a) == filepath.Clean(b)
}

// untilTime returns nil if the flag is not given.
func (f *simFlags) untilTime() (*time.Duration, error) {
	if f.until == "" {
		return nil, nil
	}
	var until jobs.Duration
	if err := until.UnmarshalText([]byte(f.until)); err != nil {
		return nil, usagef("--until: %w", err)
	}
	if until < 0 || time.Duration(until) > workload.Horizon {
		return nil, usagef("--until: is %v, and must be from 0s to %v", until, jobs.Duration(workload.Horizon))
	}
	return new(time.Duration(until)), nil
}

func (f *simFlags) read(stdin io.Reader, path string) (w *workload.Workload, err error) {
	var agents []agentfile.Agent
	var notes []string
	if f.agents != "" {
		err = withInput(stdin, f.agents, func(from io.Reader) error {
			agents, notes, err = workload.ReadAgents(inputName(f.agents), from)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	var tree *queues.Tree
	if f.queues != "" {
		err = withInput(stdin, f.queues, func(from io.Reader) error {
			text, err := io.ReadAll(io.LimitReader(from, yamlfile.MaxBytes+1))
			if err == nil {
				tree, err = queues.Read(inputName(f.queues), text)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	err = withInput(stdin, path, func(from io.Reader) error {
		if w, err = workload.ReadWithQueues(inputName(path), from, workload.Format(f.format), agents, tree); err == nil {
			w.Notes = append(notes, w.Notes...)
		}
		return err
	})
	return w, err
}

func inputName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

func withInput(stdin io.Reader, path string, read func(io.Reader) error) error {
	if path == "-" {
		return read(stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return read(file)
}

// withOutput hands over a new file, or for "" a sink.
func withOutput(path string, write func(io.Writer) error) error {
	if path == "" {
		return write(io.Discard)
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}

// simulate creates the files first, so that a wrong path does not cost a long run.
func (f *simFlags) simulate(ctx context.Context, c console, w *workload.Workload, title string) (result *sim.Result, err error) {
	ctx, stop := interruptible(ctx)
	defer stop()
	options := sim.Options{Seed: f.seed}
	if progress := newSimProgress(c.err); progress != nil {
		options.Progress = progress.show
		defer progress.clear()
	}
	err = withOutput(f.report, func(page io.Writer) error {
		return withOutput(f.placements, func(csv io.Writer) error {
			placements, err := report.NewPlacements(csv)
			if err != nil {
				return err
			}
			options.Placed = placements.Add
			result, err = sim.Run(ctx, w, options)
			if err = cmp.Or(err, placements.Flush()); err != nil {
				return err
			}
			return report.WriteHTML(page, title, result)
		})
	})
	return result, err
}
