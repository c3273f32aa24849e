package main

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/api"
	"github.com/tender/tender/internal/localcluster"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/internal/tokens"
	"github.com/tender/tender/jobs"
)

func newDev() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dev [--agents FILE] [--queues FILE] [-f FILE...]",
		Short: "Run a cluster and a server on this machine, with no Mesos",
		Long: `Run a local cluster and a server in one process. Tasks are real processes, run
as you. Ctrl-C stops them, and services come back at the next start.`,
		Example: `  tender dev
  tender dev -f examples/hello.yaml
  tender dev --agents agents.yaml --listen 127.0.0.1:7051 --data-dir /tmp/tender`,
		ValidArgsFunction: anyFile,
	}
	addServerFlags(cmd, map[string]string{"data-dir": ".tender", "usage-interval": "5s", "log-level": "warn"})
	for _, name := range []string{"master", "raft", "peers", "raft-listen", "raft-key"} {
		cmd.Flags().Lookup(name).Hidden = true // known only to be refused with the reason
	}
	agentsPath := addAgentsFlag(cmd)
	queuesPath := cmd.Flags().String("queues", "", "queues `FILE` to apply before the jobs")
	files := addJobFilesFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		s, err := readSettings(cmd)
		switch {
		case err != nil:
			return err
		case len(s.framework.Masters) > 0:
			return usagef("dev starts its own master: unset --master, TENDER_MASTER or the key master, or use 'tender server'")
		case s.replica.Address != "":
			return usagef("dev is a single server: unset --raft, TENDER_RAFT or the key raft, or use 'tender local-cluster' and 'tender server'")
		case s.framework.DataDir == "":
			return usagef("no data directory: set --data-dir")
		}
		agents, agentsErr := readAgents(cmd.InOrStdin(), *agentsPath)
		queuesFile, queuesErr := readQueues(cmd.InOrStdin(), *queuesPath)
		specs, jobsErr := files.read(cmd.InOrStdin(), args)
		if err := errors.Join(agentsErr, queuesErr, jobsErr); err != nil {
			return err
		}
		d, err := newDoor(s.doorSettings, s.framework.Logger)
		if err != nil {
			return err
		}
		hideCredentials()
		ctx, stop := d.watch(cmd.Context())
		defer stop()
		return runDev(ctx, newConsole(cmd, false), s, d, agents, queuesFile, specs)
	}
	return cmd
}

func runDev(ctx context.Context, c console, s *settings, d *door, agents []agentfile.Agent, queuesFile []byte, specs []jobs.Spec) (err error) {
	listener, err := api.Listen(ctx, s.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	cluster, err := localcluster.Start(localcluster.Config{
		Listen: "127.0.0.1:0", DataDir: filepath.Join(s.framework.DataDir, "cluster"), Agents: agents, Logger: s.framework.Logger,
	})
	if err != nil {
		return err
	}
	// The cluster goes last, so that the server does not take the end of its tasks for crashes.
	defer func() { err = errors.Join(err, cluster.Close()) }()

	s.framework.Masters = []string{cluster.URL()}
	for _, role := range append([]string{"*"}, cluster.Roles()...) {
		if !slices.Contains(s.framework.Roles, role) {
			s.framework.Roles = append(s.framework.Roles, role)
		}
	}
	f, err := server.Open(s.framework)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()

	// dev holds none of the tokens, and may not trust the certificate. So for its
	// welcome it opens a second way in, with a token that never leaves this process.
	private, err := api.Listen(ctx, "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer private.Close()
	token, entry := tokens.New(api.Anonymous, time.Now())
	server, err := client.New(private.Addr().String(), client.WithToken(token))
	if err != nil {
		return err
	}
	c.out = c.err // all that dev says is progress
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() error { return serve(groupCtx, d, f, s.framework, listener) })
	welcoming, welcomed := context.WithCancel(groupCtx)
	group.Go(func() error {
		return api.Serve(welcoming, private, nil, api.New(f, api.Config{FindToken: tokens.SetOf(entry).Find}), d.log)
	})
	group.Go(func() error {
		defer welcomed()
		// Being cut short by Ctrl-C is no failure.
		if err := (remote{server, c}).welcome(groupCtx, s, d.url(listener), queuesFile, specs); groupCtx.Err() == nil {
			return err
		}
		return nil
	})
	err = group.Wait()
	if ctx.Err() != nil {
		c.note("Stopping the tasks. Services come back at the next start.")
	}
	return err
}

// welcome applies the first queues and jobs, says where things are, and follows those jobs until they are up.
func (r remote) welcome(ctx context.Context, s *settings, addr string, queuesFile []byte, specs []jobs.Spec) error {
	if queuesFile != nil {
		if _, err := r.SetQueues(ctx, queuesFile); err != nil {
			return err
		}
	}
	var applied []client.Applied
	if len(specs) > 0 {
		var err error
		// Unforced, a job too large would stop dev or not, by whether the agents have been listed yet.
		if applied, err = r.Apply(ctx, specs, client.Force(true)); err != nil {
			return err
		}
	}
	r.note("Tender is running. Ctrl-C stops it and its tasks.")
	r.note("")
	r.note("  Pages   %s/", addr)
	r.note("  API     %s", addr)
	r.note("  Master  %s", s.framework.Masters[0])
	r.note("  Data    %s", s.framework.DataDir)
	r.note("")
	r.note("Try, in another terminal:")
	r.note("")
	if addr != defaultAddr {
		r.note("  export TENDER_ADDR=%s", addr)
	}
	next := []string{"status", "run -- echo hello"}
	if len(specs) > 0 {
		next = append(next, "logs "+specs[0].Name)
	}
	for _, command := range next {
		r.note("  %s %s", invocation(), command)
	}
	r.note("")
	r.applied(applied)

	// Each job is followed alone, so that one that cannot be placed holds back no other's addresses.
	var group errgroup.Group
	group.SetLimit(8)
	for _, job := range applied {
		group.Go(func() error {
			err := (&waitFlags{wait: true, shared: true}).forJobs(ctx, r, job)
			if err == nil {
				err = r.noteAddresses(ctx, job.Name)
			}
			if err != nil && ctx.Err() == nil { // a failed job is no reason to stop the cluster
				eachLine(r.note, err.Error())
			}
			return nil
		})
	}
	return group.Wait()
}

// noteAddresses says where the first few of a job's tasks can be reached.
func (r remote) noteAddresses(ctx context.Context, job string) error {
	live, err := r.Tasks(ctx, client.TaskQuery{Job: job, Live: true})
	if err != nil {
		return err
	}
	live = slices.DeleteFunc(live, func(task client.Task) bool { return !task.Serving })
	for _, task := range live[:min(len(live), 5)] {
		for _, port := range task.Ports {
			// Whatever its hostname, a local agent is this machine.
			addr := net.JoinHostPort("127.0.0.1", strconv.Itoa(port.Host))
			if port.Name == "http" {
				addr = "http://" + addr
			}
			r.note("%s: instance %d has %s", job, task.Instance, addr)
		}
	}
	return nil
}

// invocation is how the user can start this program again.
func invocation() string {
	// "go run" builds into a temporary directory or the build cache, both so named.
	if strings.Contains(os.Args[0], string(filepath.Separator)+"go-build") {
		return "go run ./cmd/tender"
	}
	return os.Args[0]
}
