package main

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/tender/tender/internal/localcluster"
)

func newLocalCluster() *cobra.Command {
	var config localcluster.Config
	cmd := &cobra.Command{
		Use:   "local-cluster --data-dir DIR",
		Short: "Run a stand-in for Mesos on this machine",
		Long: `Run a small Mesos master with agents on this machine. It speaks the v1 HTTP API
and runs real processes, as you and without isolation. They end when it does.`,
		Example: `  tender local-cluster --data-dir /tmp/cluster --agents agents.yaml
  tender server --master http://127.0.0.1:5050 --data-dir /tmp/tender`,
		Args: takes(0, 0),
	}
	cmd.Flags().StringVar(&config.Listen, "listen", "127.0.0.1:5050", "`ADDR` of the master")
	cmd.Flags().StringVar(&config.Advertise, "advertise", "", "`HOST` at which offers say that the agents are, for a server on another machine or in another container")
	cmd.Flags().StringVar(&config.DataDir, "data-dir", "", "`DIR` that holds the tasks' sandboxes")
	cmd.Flags().BoolVar(&config.NoExec, "no-exec", false, "tasks run until killed but start no process, for load tests")
	agentsPath := addAgentsFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if config.DataDir == "" {
			return usagef("no data directory: set --data-dir")
		}
		var err error
		if config.Agents, err = readAgents(cmd.InOrStdin(), *agentsPath); err != nil {
			return err
		}
		config.Logger = newLogger(cmd.ErrOrStderr(), slog.LevelInfo)
		hideCredentials()
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		cluster, err := localcluster.Start(config)
		if err != nil {
			return err
		}
		config.Logger.Info("serving", "master", cluster.URL(), "data_dir", config.DataDir)
		<-ctx.Done()
		return cluster.Close()
	}
	return cmd
}
