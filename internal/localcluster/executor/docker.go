package executor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

const (
	clusterLabel = "tender.local-cluster"
	runLabel     = "tender.local-run"

	// enginePatience bounds every call to the engine but those that may pull an image.
	enginePatience = time.Minute
)

// output runs a docker command. Its error is in the command's own words.
func output(cmd *exec.Cmd) (string, error) {
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if said := strings.Join(strings.Fields(complaint.String()), " "); err != nil && said != "" {
		err = errors.New(strings.ToValidUTF8(said[max(0, len(said)-2000):], ""))
	}
	return strings.TrimSpace(string(out)), err
}

func docker(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), enginePatience)
	defer cancel()
	return output(exec.CommandContext(ctx, "docker", args...))
}

// RemoveContainers removes, running or not, all that were launched with this Site.Cluster.
func RemoveContainers(cluster string) error {
	return removeLabelled(clusterLabel + "=" + cluster)
}

func (s Site) removeContainer() error {
	return removeLabelled(s.labels()...)
}

func (s Site) labels() []string {
	return []string{clusterLabel + "=" + s.Cluster, runLabel + "=" + s.Run}
}

func removeLabelled(labels ...string) error {
	list := []string{"ps", "--all", "--quiet"}
	for _, label := range labels {
		list = append(list, "--filter=label="+label)
	}
	ids, err := docker(list...)
	if err == nil && ids != "" {
		_, err = docker(append([]string{"rm", "--force", "--volumes"}, strings.Fields(ids)...)...)
	}
	if err != nil {
		return fmt.Errorf("remove the containers labelled %s: %w", strings.Join(labels, ","), err)
	}
	return nil
}
