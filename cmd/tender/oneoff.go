package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

// oneOffFlags describe the job of "run -- COMMAND".
type oneOffFlags struct {
	cpus, mem, disk, gpus, role string
	queue, partition            string
	force                       bool
	env                         []string
}

var oneOffFlagNames = []string{"cpus", "mem", "disk", "gpus", "role", "queue", "partition", "force", "env"}

func addOneOffFlags(cmd *cobra.Command) *oneOffFlags {
	o, flags := &oneOffFlags{}, cmd.Flags()
	flags.StringVar(&o.cpus, "cpus", "", "`number` of cpus for COMMAND (default 0.1)")
	flags.StringVar(&o.mem, "mem", "", "memory `size` for COMMAND, such as 512 (MiB) or 2GiB (default 64)")
	flags.StringVar(&o.disk, "disk", "", "disk `size` for COMMAND")
	flags.StringVar(&o.gpus, "gpus", "", "`number` of GPUs for COMMAND")
	flags.StringVar(&o.role, "role", "", "`role` whose reservations COMMAND may use")
	flags.StringVar(&o.queue, "queue", "", "`queue` for COMMAND (default root.default)")
	flags.StringVar(&o.partition, "partition", "", "`partition` in which COMMAND runs")
	flags.BoolVar(&o.force, "force", false, "let COMMAND wait, even if it is larger than every agent")
	flags.StringArrayVarP(&o.env, "env", "e", nil, "`NAME=VALUE` in the environment of COMMAND; may be repeated")
	return o
}

// spec goes by way of a job file, so that flags are spelled and checked as its keys are.
func (o *oneOffFlags) spec(command []string) (jobs.Spec, error) {
	for _, text := range slices.Concat(command, o.env) {
		if !utf8.ValidString(text) {
			return jobs.Spec{}, fmt.Errorf("%q is not UTF-8, and a job can hold nothing else", text)
		}
	}
	file := struct {
		jobs.Spec
		Resources map[string]string `json:"resources"`
	}{
		Spec: jobs.Spec{
			Name: "run-" + strings.ToLower(rand.Text()[:10]), Kind: jobs.Batch, Args: command, Env: map[string]string{},
			Role: o.role, Queue: o.queue, Partition: o.partition,
		},
		Resources: map[string]string{},
	}
	for name, value := range map[string]string{"cpus": o.cpus, "mem": o.mem, "disk": o.disk, "gpus": o.gpus} {
		if value != "" {
			file.Resources[name] = value
		}
	}
	for _, pair := range o.env {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return jobs.Spec{}, fmt.Errorf("--env %q has no value: write NAME=VALUE", pair)
		}
		file.Env[name] = value
	}
	data, err := json.Marshal(file)
	if err != nil {
		return jobs.Spec{}, err
	}
	spec, err := jobs.ReadOne("", data, file.Name)
	if fault, ok := errors.AsType[*jobs.Error](err); ok {
		flag, _, _ := strings.Cut(strings.TrimPrefix(fault.Key, "resources."), ".")
		if slices.Contains(oneOffFlagNames, flag) {
			return spec, fmt.Errorf("--%s: %s", flag, fault.Cause)
		}
		return spec, fmt.Errorf("the command: %s", fault.Cause)
	}
	return spec, err
}

// runOnce runs spec's one task to its end, and leaves no job behind.
func (r remote) runOnce(ctx context.Context, spec jobs.Spec, force bool) error {
	// With "tender run -- yes | head", SIGPIPE would end the program before it has tidied up.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := interruptible(ctx)
	defer stop()
	// Cut short, the apply could still be stored after the delete that is meant to undo it.
	steady := context.WithoutCancel(ctx)
	if _, err := r.apply(steady, force, spec); err != nil {
		return err
	}
	outcome := r.stream(ctx, spec.Name)
	if errors.Is(outcome, syscall.EPIPE) {
		outcome = exitStatus(128 + int(syscall.SIGPIPE))
	}

	if err := r.Delete(steady, spec.Name); err != nil && !isNotFound(err) {
		r.note("The job %s is left behind: remove it with 'tender delete %[1]s'.", spec.Name)
		return cmp.Or(outcome, err)
	}
	patience, cancel := context.WithTimeout(steady, time.Duration(*spec.KillGrace)+5*time.Second)
	defer cancel()
	if err := r.awaitGone(patience, spec.Name); err != nil {
		r.note("The command has not been seen to stop yet. The server keeps at it: see 'tender status %s'.", spec.Name)
	}
	return outcome
}

// stream copies the output of a one-off job until its run ends, and returns how it ended.
func (r remote) stream(ctx context.Context, name string) error {
	var (
		tails   = map[string][]*tail{}
		last    client.Task
		waiting = stall{since: time.Now()}
		seen    = time.Now()
	)
	look := func() (bool, error) {
		job, err := r.Job(ctx, name)
		if err != nil {
			return false, err
		}
		// There is more than one task if Mesos dropped or lost a launch.
		all, err := r.Tasks(ctx, client.TaskQuery{Job: name})
		if err != nil {
			return false, err
		}
		for _, last = range all {
			if tails[last.ID] == nil {
				tails[last.ID] = []*tail{{task: last.ID, stream: client.Stdout, to: r.out}, {task: last.ID, stream: client.Stderr, to: r.err}}
			}
			for _, t := range tails[last.ID] {
				// The output of a task in doubt is on an agent that is away.
				if err := t.copy(ctx, r.Client, last); err != nil && (last.Live || !last.Ended.IsZero()) {
					return false, err
				}
			}
		}
		if job.Pending > 0 {
			waiting.tell(ctx, r, name)
		}
		return job.Run != nil && job.Run.Done(), nil
	}
	err := poll(ctx, func() (bool, error) {
		done, err := look()
		// A command must not be killed because the server or its agent restarts.
		if isPassing(err) && time.Since(seen) < time.Minute {
			return false, nil
		}
		seen = time.Now()
		return done, err
	})
	switch {
	case isNotFound(err) && last.Ended.IsZero():
		return fmt.Errorf("the job %s was deleted while its command ran", name)
	case err != nil:
		return err
	case last.State == "TASK_FINISHED":
		return nil
	case last.ExitStatus != nil && *last.ExitStatus != 0:
		return exitStatus(*last.ExitStatus)
	}
	return fmt.Errorf("the command did not run to its end (%s): %s", cmp.Or(last.State, "never launched"), plain(last.Message))
}

// isPassing reports whether asking again may succeed.
func isPassing(err error) bool {
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		return problem.Status == http.StatusServiceUnavailable
	}
	_, silent := errors.AsType[*url.Error](err)
	return silent
}
