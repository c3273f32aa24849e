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

	"github.com/spf13/cobra"

	"github.com/tender/tender/client"
	"github.com/tender/tender/jobs"
)

// oneOffFlags describe the job of "run -- COMMAND".
type oneOffFlags struct {
	cpus, mem, disk, gpus, role string
	queue, partition            string
	force                       bool
	taskTimeout                 string
	retries, instances          int
}

var oneOffFlagNames = []string{"cpus", "mem", "disk", "gpus", "role", "queue", "partition", "force", "retries", "task-timeout", "instances"}

// mostOneOffInstances is as many tasks as a job's history keeps, so that the output of each can be read.
const mostOneOffInstances = 100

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
	flags.IntVar(&o.retries, "retries", 0, "`number` of times that COMMAND is tried again if it fails")
	flags.StringVar(&o.taskTimeout, "task-timeout", "", "`time` that one attempt at COMMAND may run, such as 10m")
	flags.IntVar(&o.instances, "instances", 1, "`number` of copies of COMMAND, each with its own TENDER_INSTANCE")
	completeFlag(cmd, "role", fromServer(roleNames))
	completeFlag(cmd, "queue", fromServer(queueNames))
	completeFlag(cmd, "partition", fromServer(partitionNames))
	return o
}

// spec goes by way of a job file, so that flags are spelled and checked as its keys are.
func (o *oneOffFlags) spec(command []string, env map[string]string) (jobs.Spec, error) {
	if err := checkUTF8(command...); err != nil {
		return jobs.Spec{}, err
	}
	if o.instances < 1 || o.instances > mostOneOffInstances {
		return jobs.Spec{}, fmt.Errorf("--instances is %d, and must be from 1 to %d; a job file can have more", o.instances, mostOneOffInstances)
	}
	file := struct {
		jobs.Spec
		Resources map[string]string `json:"resources"`
		Timeout   string            `json:"timeout,omitempty"`
	}{
		Spec: jobs.Spec{
			Name: "run-" + strings.ToLower(rand.Text()[:10]), Kind: jobs.Batch, Args: command, Env: env,
			Role: o.role, Queue: o.queue, Partition: o.partition, Retries: o.retries, Instances: &o.instances,
		},
		Resources: map[string]string{}, Timeout: o.taskTimeout,
	}
	for name, value := range map[string]string{"cpus": o.cpus, "mem": o.mem, "disk": o.disk, "gpus": o.gpus} {
		if value != "" {
			file.Resources[name] = value
		}
	}
	data, err := json.Marshal(file)
	if err != nil {
		return jobs.Spec{}, err
	}
	spec, err := jobs.ReadOne("", data, file.Name)
	if fault, ok := errors.AsType[*jobs.Error](err); ok {
		flag, _, _ := strings.Cut(strings.TrimPrefix(fault.Key, "resources."), ".")
		if flag == "timeout" {
			flag = "task-timeout"
		}
		if slices.Contains(oneOffFlagNames, flag) || flag == "env" {
			return spec, fmt.Errorf("--%s: %s", flag, fault.Cause)
		}
		return spec, fmt.Errorf("the command: %s", fault.Cause)
	}
	return spec, err
}

// runOnce runs spec's one run to its end, and leaves no job behind.
func (r remote) runOnce(ctx context.Context, spec jobs.Spec, force bool) error {
	// With "tender run -- yes | head", SIGPIPE would end the program before it has tidied up.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := interruptible(ctx)
	defer stop()
	// Cut short, the apply could still be stored after the delete that is meant to undo it.
	steady := context.WithoutCancel(ctx)
	if _, err := r.Apply(steady, []jobs.Spec{spec}, client.Force(force)); err != nil {
		return err
	}
	outcome := r.stream(ctx, spec.Name, *spec.Instances)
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
func (r remote) stream(ctx context.Context, name string, instances int) error {
	var (
		tails   = map[string][]*tail{}
		run     client.Run
		failed  client.InstanceList
		waiting = stall{since: time.Now()}
		seen    = time.Now()
	)
	look := func() (bool, error) {
		job, err := r.Job(ctx, name)
		if err != nil {
			return false, err
		}
		all, err := r.Tasks(ctx, client.TaskQuery{Job: name})
		if err != nil {
			return false, err
		}
		for _, task := range all {
			if tails[task.ID] == nil {
				if task.Attempt > 1 {
					r.note("tender: attempt %d at instance %d", task.Attempt, task.Instance)
				}
				stderr := newTail(task, client.Stderr, r.err, "", instances)
				stderr.tidy = true
				tails[task.ID] = []*tail{newTail(task, client.Stdout, r.out, "", instances), stderr}
			}
			for _, t := range tails[task.ID] {
				err := t.copy(ctx, r.Client, task)
				if err == nil && t.done {
					err = t.flush()
				}
				// The output of a task in doubt is on an agent that is away.
				if err != nil && (task.Live || !task.Ended.IsZero()) {
					return false, err
				}
			}
		}
		if job.Pending > 0 {
			waiting.tell(ctx, r, name)
		}
		// A task that has run out of time may still be saying its last words.
		if job.Run == nil || !job.Run.Done() || slices.ContainsFunc(all, func(task client.Task) bool { return task.Live }) {
			return false, nil
		}
		run = *job.Run
		failed, err = r.Instances(ctx, name, run.ID, client.InstanceQuery{State: client.Failed, Limit: 1})
		return true, err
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
	case run.State == client.Succeeded:
		return nil
	case isNotFound(err):
		return fmt.Errorf("the job %s was deleted while its command ran", name)
	case err != nil:
		return err
	case len(failed.Instances) == 0:
		return fmt.Errorf("the command did not run to its end: %s", plain(run.Message))
	}
	first := failed.Instances[0]
	if first.ExitStatus != nil && *first.ExitStatus != 0 {
		return exitStatus(*first.ExitStatus)
	}
	return fmt.Errorf("the command did not run to its end: %s", plain(first.Message))
}

// isPassing reports whether asking again may succeed.
func isPassing(err error) bool {
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		return problem.Status == http.StatusServiceUnavailable
	}
	_, silent := errors.AsType[*url.Error](err)
	return silent
}
