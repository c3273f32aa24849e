//go:build mesos && linux

package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
)

func init() {
	startDockerCluster = func(t *testing.T, dir, image string) cluster {
		// Containers, and the mounts of their persistent volumes, outlive their agent.
		t.Cleanup(func() {
			removeContainers(t, image)
			mounts, err := procfs.GetMounts()
			check(t, err)
			for _, mount := range mounts {
				if strings.HasPrefix(mount.MountPoint, dir+"/") {
					check(t, syscall.Unmount(mount.MountPoint, syscall.MNT_DETACH))
				}
			}
		})
		m := newMesos(t, dir)
		m.startMaster()
		// By default an agent removes all other agents' containers from the engine.
		m.startAgents("--containerizers=docker,mesos", "--no-docker_kill_orphans")
		return m.cluster
	}
}
