package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
)

// openFile takes "-" for stdin.
func openFile(stdin io.Reader, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(stdin), nil
	}
	return os.Open(path)
}

// readFile returns a file's bytes and its name for messages; "-" is stdin. It
// stops just past the largest size that the readers take, so that they refuse it.
func readFile(stdin io.Reader, path string) (name string, data []byte, err error) {
	from, err := openFile(stdin, path)
	if err != nil {
		return "", nil, err
	}
	defer from.Close()
	if name = path; path == "-" {
		name = "standard input"
	}
	data, err = io.ReadAll(io.LimitReader(from, yamlfile.MaxBytes+1))
	return name, data, err
}

// jobFiles is the flag -f.
type jobFiles struct{ paths []string }

func addJobFilesFlag(cmd *cobra.Command) *jobFiles {
	f := &jobFiles{}
	cmd.Flags().StringArrayVarP(&f.paths, "file", "f", nil, "job `FILE`s in YAML or JSON; - is standard input")
	return f
}

// read returns the jobs of all files, or the faults of all files. The command's
// arguments are files too, since that is what a shell makes of -f *.yaml.
func (f *jobFiles) read(stdin io.Reader, args []string) ([]jobs.Spec, error) {
	if len(f.paths) == 0 && len(args) > 0 {
		return nil, usagef("unexpected argument %q: job files come after -f", args[0])
	}
	var (
		all    []jobs.Spec
		faults []error
		source = map[string]string{}
	)
	for _, path := range slices.Concat(f.paths, args) {
		name, data, err := readFile(stdin, path)
		if err != nil {
			faults = append(faults, err)
			continue
		}
		specs, err := jobs.Read(name, data)
		faults = append(faults, err)
		for _, spec := range specs {
			if first, twice := source[spec.Name]; twice {
				faults = append(faults, fmt.Errorf("%s: the job %q is also in %s; keep one of them", name, spec.Name, first))
			}
			source[spec.Name] = name
		}
		all = append(all, specs...)
	}
	return all, errors.Join(faults...)
}

// require is read for a command that needs a job.
func (f *jobFiles) require(stdin io.Reader, args []string) ([]jobs.Spec, error) {
	specs, err := f.read(stdin, args)
	if err == nil && len(specs) == 0 {
		err = usagef("no job file: name one with -f FILE, or -f - for standard input")
	}
	return specs, err
}

func addAgentsFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("agents", "", "`FILE` that lists the agents (default: two, with ports from 31000)")
}

// readAgents returns nil, which means the local cluster's default, if path is "".
func readAgents(stdin io.Reader, path string) ([]agentfile.Agent, error) {
	if path == "" {
		return nil, nil
	}
	name, data, err := readFile(stdin, path)
	if err != nil {
		return nil, err
	}
	return agentfile.Read(name, data)
}
