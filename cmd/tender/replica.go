package main

import (
	"context"
	"errors"
	"net/http"

	"golang.org/x/sync/errgroup"

	"github.com/tender/tender/internal/api"
	"github.com/tender/tender/internal/replica"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/internal/yamlfile"
)

func (s *settings) replicaSettings() []setting {
	return []setting{{
		flag: "raft", help: "run as a replica, which the others reach at this `ADDR`",
		inFile: func(f configFile) yamlfile.Node { return f.Raft },
		set:    func(text string) (err error) { s.replica.Address, err = replica.ParseAddress(text); return err },
	}, {
		flag: "peers", help: "the --raft `ADDR`s of all replicas of a new set, separated by commas", list: true,
		inFile: func(f configFile) yamlfile.Node { return f.Peers },
		set: func(text string) (err error) {
			s.replica.Peers = splitList(text)
			for i := 0; i < len(s.replica.Peers) && err == nil; i++ {
				s.replica.Peers[i], err = replica.ParseAddress(s.replica.Peers[i])
			}
			return err
		},
	}, {
		flag: "raft-listen", help: "`ADDR` to bind for the other replicas, if not that of --raft",
		inFile: func(f configFile) yamlfile.Node { return f.RaftListen },
		set:    func(text string) error { s.replica.Listen = text; return api.CheckAddress(text) },
	}, {
		flag: "raft-key", help: "`FILE` with the key that all replicas share, as 'tender replicas key' makes it; needed beyond loopback",
		inFile: func(f configFile) yamlfile.Node { return f.RaftKey },
		set:    keepIn(&s.replica.KeyFile),
	}}
}

// serveReplica is serve for a member of a set, which has a framework only while it leads.
func serveReplica(ctx context.Context, d *door, s *settings) (err error) {
	if err := s.framework.Check(); err != nil {
		return err
	}
	if d.tokensFile != "" && s.replica.KeyFile == "" {
		d.log.Warn("without --raft-key, any user of this machine can pose as a replica, and so do without a token")
	}
	var leaders api.Config
	node, err := replica.Open(replica.Config{
		Settings: s.replica, DataDir: s.framework.DataDir, SecretsKeyFile: s.framework.SecretsKeyFile,
		Version: version(), Logger: d.log,
		Lead: func(ctx context.Context, term *replica.Term) error {
			config := s.framework
			config.Lead = term
			f, err := server.Open(config)
			if err != nil {
				return err
			}
			return errors.Join(runFramework(ctx, d, f, config, leaders, func(_ context.Context, h http.Handler) error { term.Serve(h); return nil }), f.Close())
		},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()
	listener, err := api.Listen(ctx, s.listen)
	if err != nil {
		return err
	}
	d.log.Info("serving", "api", d.url(listener), "raft", s.replica.Address, "data_dir", s.framework.DataDir, "version", version())
	config := d.apiConfig()
	config.Replica = node
	front, leaders := api.NewFront(config)
	// The API outlasts the hand-over, so that requests which wait for it reach the new leader.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { defer stop(); return node.Run(ctx) })
	group.Go(func() error { return api.Serve(serving, listener, d.tlsConfig(), front, d.log) })
	return group.Wait()
}
