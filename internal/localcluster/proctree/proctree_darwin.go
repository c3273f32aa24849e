package proctree

import (
	"os"
	"sync"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

const (
	stateZombie  = 5 // SZOMB
	rusageFlavor = 1 // RUSAGE_INFO_V1
)

// rusage is struct rusage_info_v1. Its times are in Mach ticks.
type rusage struct {
	_                      [16]byte
	user, system           uint64
	_                      [4]uint64
	resident               uint64
	_                      [3]uint64
	childUser, childSystem uint64
	_                      [4]uint64
}

type libSystem struct {
	pidRusage      func(pid, flavor int32, into *rusage) int32
	secondsPerTick float64
}

// Only proc_pid_rusage tells the CPU time of another process's ended children,
// and neither x/sys nor gopsutil passes that on.
var loadLibSystem = sync.OnceValues(func() (*libSystem, error) {
	handle, err := purego.Dlopen("/usr/lib/libSystem.B.dylib", purego.RTLD_LAZY)
	if err != nil {
		return nil, err
	}
	var lib libSystem
	var timebaseInfo func(into *[2]uint32) int32
	purego.RegisterLibFunc(&lib.pidRusage, handle, "proc_pid_rusage")
	purego.RegisterLibFunc(&timebaseInfo, handle, "mach_timebase_info")
	var fraction [2]uint32
	timebaseInfo(&fraction)
	lib.secondsPerTick = float64(fraction[0]) / float64(fraction[1]) / 1e9
	return &lib, nil
})

// AdoptOrphans does nothing, as macOS gives every orphan to launchd. Orphans
// are still found by their session.
func AdoptOrphans() error { return nil }

// Self returns a path that starts this very program.
func Self() (string, error) { return os.Executable() }

func list() ([]process, error) {
	lib, err := loadLibSystem()
	if err != nil {
		return nil, err
	}
	procs, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	if err != nil {
		return nil, err
	}
	all := make([]process, 0, len(procs))
	for i := range procs {
		pid := procs[i].Proc.P_pid
		session, err := unix.Getsid(int(pid))
		if pid == 0 || err != nil {
			continue // It is the kernel, or has ended since the listing.
		}
		all = append(all, process{
			pid: int(pid), parent: int(procs[i].Eproc.Ppid), session: session,
			zombie: procs[i].Proc.P_stat == stateZombie,
			usage:  func() Usage { return lib.usage(pid) },
		})
	}
	return all, nil
}

func (lib *libSystem) usage(pid int32) Usage {
	var r rusage
	if lib.pidRusage(pid, rusageFlavor, &r) != 0 {
		return Usage{}
	}
	return Usage{
		UserSeconds:   float64(r.user+r.childUser) * lib.secondsPerTick,
		SystemSeconds: float64(r.system+r.childSystem) * lib.secondsPerTick,
		RSSBytes:      r.resident,
	}
}
