package usage

import (
	"testing"

	"github.com/tender/tender/internal/records"
)

func TestProposals(t *testing.T) {
	for name, c := range map[string]struct{ has, p99, want float64 }{
		"idle": {4, 0.001, 0.05}, "too large": {4, 1, 1.15}, "too small": {1, 2, 2.3}, "throttled": {1, 1, 1.15},
		"near enough below": {1, 0.8, 1}, "near enough above": {1, 0.9, 1}, "saves too little": {0.08, 0, 0.08}, "small already": {0.01, 0.001, 0.01},
	} {
		equal(t, name, Evidence{CPUs: Stats{Count: 1, P99: c.p99, Max: 99}}.ProposeCPUs(c.has), c.want)
	}
	for name, c := range map[string]struct {
		has, peak float64
		kill      *records.MemoryKill
		want      float64
	}{
		"too large": {1024, 100, nil, 128}, "too small": {100, 100, nil, 128}, "idle": {1024, 1, nil, 32}, "near enough": {1024, 800, nil, 1024},
		"killed":                 {1024, 100, &records.MemoryKill{Certain: true, Mem: 1024 * MiB}, 1280},
		"killed, and grown":      {1280, 100, &records.MemoryKill{Certain: true, Mem: 1024 * MiB}, 1280},
		"perhaps killed":         {1024, 100, &records.MemoryKill{Mem: 1024 * MiB}, 1024},
		"killed, and wants more": {1024, 1600, &records.MemoryKill{}, 2000},
	} {
		equal(t, name, Evidence{MemBytes: Stats{Count: 1, Max: c.peak * MiB}}.ProposeMem(c.has, c.kill), c.want)
	}
	equal(t, "unmeasured", [2]float64{Evidence{}.ProposeCPUs(4), Evidence{}.ProposeMem(1024, nil)}, [2]float64{4, 1024})
}

func TestKilledForMemory(t *testing.T) {
	for _, c := range []struct {
		failed          bool
		reason, message string
		want            [2]bool
	}{
		{true, "REASON_CONTAINER_LIMITATION_MEMORY", "Memory limit exceeded", [2]bool{true, true}},
		{true, "", "Container exited with status 137", [2]bool{true, false}},
		{true, "", "Command terminated with signal Killed", [2]bool{true, false}},
		{false, "", "Container exited with status 137", [2]bool{}},
		{true, "", "Command exited with status 1", [2]bool{}},
		{true, "REASON_CONTAINER_LIMITATION_DISK", "Disk usage exceeds quota", [2]bool{}},
	} {
		likely, certain := KilledForMemory(c.failed, c.reason, c.message)
		equal(t, c.message, [2]bool{likely, certain}, c.want)
	}
}
