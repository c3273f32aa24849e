package main

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/tender/tender/framework"
	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/internal/localcluster"
)

func TestTheFirstCopyToSucceedWins(t *testing.T) {
	quiet := slog.New(slog.DiscardHandler)
	agents, err := agentfile.Read("agents.yaml", []byte(`agents: [{hostname: a, count: 3, resources: "cpus:1;mem:256"}]`))
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := localcluster.Start(localcluster.Config{Listen: "127.0.0.1:0", DataDir: t.TempDir(), Agents: agents, Logger: quiet})
	if err != nil {
		t.Fatal(err)
	}
	defer cluster.Close()
	config := framework.Config{Masters: []string{cluster.URL()}, DataDir: t.TempDir(), Name: "hedge", Logger: quiet}

	// One copy fails, and one would outlast the test unless it is killed.
	var out strings.Builder
	if err := run(t.Context(), config, `case $TENDER_INSTANCE in 0) echo broken; exit 1;; 1) exec sleep 3600;; 2) echo quick;; esac`, 3, &out); err != nil || out.String() != "quick\n" {
		t.Errorf("got %q, %v", &out, err)
	}
	if err := run(t.Context(), config, "exit 1", 3, &out); err == nil || err.Error() != "all 3 copies have failed" {
		t.Errorf("got %v", err)
	}
}
