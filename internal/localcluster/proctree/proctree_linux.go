package proctree

import (
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// ticksPerSecond is USER_HZ, which is the same on every architecture that Go supports.
const ticksPerSecond = 100

// AdoptOrphans makes the caller the parent of its descendants' orphans, so that
// a daemon can neither escape its task nor take its CPU time away with it.
func AdoptOrphans() error {
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// Self returns a path that starts this very program, even if its file has been replaced.
func Self() (string, error) {
	return "/proc/self/exe", nil
}

func list() ([]process, error) {
	procs, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	all := make([]process, 0, len(procs))
	for _, p := range procs {
		stat, err := p.Stat()
		if err != nil {
			continue // It has ended since the listing.
		}
		u := Usage{
			UserSeconds:   (float64(stat.UTime) + float64(stat.CUTime)) / ticksPerSecond,
			SystemSeconds: (float64(stat.STime) + float64(stat.CSTime)) / ticksPerSecond,
			RSSBytes:      uint64(stat.ResidentMemory()),
		}
		if stat.State == "R" {
			u.Runnable = 1
		}
		all = append(all, process{
			pid: stat.PID, parent: stat.PPID, session: stat.Session,
			// The state is that of the first thread. While another runs, the process keeps its files and ports.
			zombie: stat.State == "Z" && stat.NumThreads <= 1,
			usage:  func() Usage { return u },
		})
	}
	return all, nil
}
