package main

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/tender/tender/internal/api"
	"github.com/tender/tender/internal/server"
)

func newServer() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "server --master URL[,URL...]|zk://... --data-dir DIR",
		Short: "Run the framework and its HTTP API against a Mesos master",
		Long: `Run the framework and its HTTP API against a Mesos master. Stopping the server
leaves tasks running, and it finds them again at its next start.

SIGHUP reads the tokens, the TLS certificate and the webhooks again.

A flag wins over its variable, and that over the --config file.`,
		Example: `  tender server --master http://m1:5050,http://m2:5050 --data-dir /var/lib/tender
  tender server --config tender.yaml --roles '*,prod'
  tender server --config tender.yaml --listen :7050 --tokens tokens.txt --tls-cert cert.pem --tls-key key.pem
  tender server --config tender.yaml --raft a:7051 --peers a:7051,b:7051,c:7051 --raft-key raft.key`,
		Args: takes(0, 0),
		RunE: runServer,
	}
	addServerFlags(cmd, nil)
	return cmd
}

func runServer(cmd *cobra.Command, _ []string) error {
	s, err := readSettings(cmd)
	switch {
	case err != nil:
		return err
	case len(s.framework.Masters) == 0:
		return usagef("no master: set --master, TENDER_MASTER or the key master; or try 'tender dev', which needs no Mesos")
	case s.framework.DataDir == "":
		return usagef("no data directory: set --data-dir, TENDER_DATA_DIR or the key data_dir")
	}
	d, err := newDoor(s.doorSettings, s.framework.Logger)
	if err != nil {
		return err
	}
	ctx, stop := d.watch(cmd.Context())
	defer stop()
	if s.replica.Address != "" {
		return serveReplica(ctx, d, s)
	}
	// The store comes before the port: of two clashes with another server, it is the one that matters.
	f, err := server.Open(s.framework)
	if err != nil {
		return err
	}
	listener, err := api.Listen(ctx, s.listen)
	if err == nil {
		s.framework.Logger.Info("serving", "api", d.url(listener), "data_dir", s.framework.DataDir, "version", version())
		err = serve(ctx, d, f, s.framework, listener)
	}
	return errors.Join(err, f.Close())
}

// serve runs the framework, its API and the webhooks until ctx ends or one of them fails.
func serve(ctx context.Context, d *door, f *server.Framework, config server.Config, listener net.Listener) error {
	return runFramework(ctx, d, f, config, d.apiConfig(), func(ctx context.Context, handler http.Handler) error {
		return api.Serve(ctx, listener, d.tlsConfig(), handler, d.log)
	})
}

// runFramework is serve with any way to offer the API.
func runFramework(ctx context.Context, d *door, f *server.Framework, config server.Config, apiConfig api.Config, offer func(context.Context, http.Handler) error) (err error) {
	if d.webhooksFile != "" {
		dispatcher, startErr := d.webhooks.start(f, config)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, d.webhooks.stop()) }()
		apiConfig.Metrics = append(slices.Clip(apiConfig.Metrics), dispatcher)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return f.Run(ctx) })
	group.Go(func() error { return offer(ctx, api.New(f, apiConfig)) })
	return group.Wait()
}
