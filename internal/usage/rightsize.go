package usage

import (
	"math"
	"strings"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/protos"
)

// sizing is how one resource is proposed, in the units of Mesos.
type sizing struct {
	headroom float64
	// Proposals are whole numbers of steps, and are not lowered past least.
	stepsPerUnit, least float64
	// worthwhile is the least saving for which a task is restarted.
	worthwhile float64
}

var (
	// Too little CPU slows a task down, and too little memory kills it.
	cpuSizing = sizing{headroom: 1.15, stepsPerUnit: 100, least: 0.05, worthwhile: 0.05}
	memSizing = sizing{headroom: 1.25, stepsPerUnit: 1.0 / 16, least: 32, worthwhile: 32}
)

// tolerance is the part by which a proposal must differ from what a job has. It
// also keeps a job that was just resized from being resized again.
const tolerance = 0.1

func (z sizing) propose(has, needs float64) float64 {
	const dust = 1e-9 // of binary fractions
	wants := max(math.Ceil(needs*z.headroom*z.stepsPerUnit-dust)/z.stepsPerUnit, min(z.least, has))
	if needs*z.headroom > has*(1+tolerance) || has-wants+dust >= max(has*tolerance, z.worthwhile) {
		return wants
	}
	return has
}

// ProposeCPUs gives the cpus for a task that has so many, from the 99th percentile.
func (e Evidence) ProposeCPUs(has float64) float64 {
	if e.CPUs.Count == 0 {
		return has
	}
	return cpuSizing.propose(has, e.CPUs.P99)
}

// ProposeMem gives the MiB for a task that has so many, from the peak. kill is the job's last, or nil.
func (e Evidence) ProposeMem(has float64, kill *records.MemoryKill) float64 {
	if e.MemBytes.Count == 0 {
		return has
	}
	peak := e.MemBytes.Max / MiB
	if kill == nil {
		return memSizing.propose(has, peak)
	}
	if kill.Certain && kill.Mem == has*MiB {
		peak = max(peak, has) // it got that far between two samples
	}
	return max(has, memSizing.propose(has, peak))
}

// KilledForMemory judges how a task has ended.
//
// Only the Mesos containerizer's cgroups isolators give memory as the reason. Under the Docker
// containerizer, or if the whole machine runs out, the kernel's kill looks like any SIGKILL. One
// that Tender or a health check asks for ends in TASK_KILLED, and so is not mistaken for it.
func KilledForMemory(failed bool, reason, message string) (likely, certain bool) {
	certain = reason == protos.REASON_CONTAINER_LIMITATION_MEMORY.String()
	return certain || failed && (strings.HasSuffix(message, " exited with status 137") || strings.HasSuffix(message, " terminated with signal Killed")), certain
}
