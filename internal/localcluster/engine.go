package localcluster

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/tender/tender/internal/localcluster/executor"
)

// engine removes the containers that no executor could: those whose executor
// was killed together with the cluster, or while the engine was creating them.
type engine struct {
	label  string // Tells this cluster's containers from all others, and is the same at every start.
	marker string // Exists while there may be containers. Without it, Docker is never called.
	log    *slog.Logger
}

func openEngine(dataDir string, log *slog.Logger) (*engine, error) {
	dataDir, badPath := filepath.Abs(dataDir)
	host, badHost := os.Hostname()
	if err := errors.Join(badPath, badHost); err != nil {
		return nil, err
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q", host, dataDir))
	e := &engine{label: fmt.Sprintf("%x", sum[:12]), marker: filepath.Join(dataDir, "has-containers"), log: log}
	e.sweep()
	return e, nil
}

func (e *engine) use() error { return os.WriteFile(e.marker, nil, 0o644) }

// sweep needs all tasks to have ended.
func (e *engine) sweep() {
	if _, err := os.Stat(e.marker); err != nil {
		return
	}
	err := executor.RemoveContainers(e.label)
	if err == nil {
		err = os.Remove(e.marker)
	}
	if err != nil {
		// The usual cause is that there is no engine, which the tasks have said.
		e.log.Info("cannot look for leftover containers; the next start tries again", "error", err)
	}
}
