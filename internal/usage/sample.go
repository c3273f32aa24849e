// Package usage keeps the newest samples of what tasks and agents use, and
// computes a task's, a job's, an agent's and the cluster's figures from them. It
// also sums them up for the store, and proposes a job's size from those sums.
//
// It does no I/O and has no clock or lock. Memory and disk are always in bytes.
package usage

import (
	"math"
	"time"

	"github.com/tender/tender/offers"
)

// Kept is how many samples are kept for each task and each agent.
const Kept = 15

// Reading is a measured value, which is finite and not negative. The zero
// Reading is absent, which is not the same as 0.
type Reading struct {
	// A reading is never negative, so the float's sign bit is free to say that
	// it is present. That halves the size of a sample.
	bits uint64
}

const present = 1 << 63

// Of returns the reading v. NaN, infinite and negative values are absent.
func Of(v float64) Reading {
	if !(v >= 0) || math.IsInf(v, 1) {
		return Reading{}
	}
	return Reading{math.Float64bits(v) | present}
}

// Get returns the value and whether there is one.
func (r Reading) Get() (float64, bool) {
	return math.Float64frombits(r.bits &^ present), r.bits != 0
}

// OrZero returns the value, or 0 if there is none.
func (r Reading) OrZero() float64 {
	v, _ := r.Get()
	return v
}

// Plus returns the sum of those of the two that are present.
func (r Reading) Plus(other Reading) Reading {
	a, hasA := r.Get()
	b, hasB := other.Get()
	if !hasA && !hasB {
		return Reading{}
	}
	return Of(min(a+b, math.MaxFloat64))
}

// Sample is what an agent said about one task at one moment.
type Sample struct {
	Time       int64   // Unix nanoseconds, by the agent's clock
	CPUSeconds Reading // user and system, since the task's start
	MemBytes   Reading
	DiskBytes  Reading
}

// TaskSample is a sample and the task that it is of.
type TaskSample struct {
	TaskID string
	Sample
}

// Report is the result of one poll of one agent.
type Report struct {
	AgentID string
	Time    time.Time // by the poller's clock
	Tasks   []TaskSample
	Total   Amounts // what the agent offers, which need not be what its machine has
	System  System
	// OthersMemBytes is what the tasks of other frameworks use.
	OthersMemBytes Reading
}

// Amounts holds one reading for each resource that is measured.
type Amounts struct {
	CPUs, MemBytes, DiskBytes Reading
}

func (a Amounts) plus(b Amounts) Amounts {
	return Amounts{a.CPUs.Plus(b.CPUs), a.MemBytes.Plus(b.MemBytes), a.DiskBytes.Plus(b.DiskBytes)}
}

// MiB is the number of bytes in Mesos's unit of memory and disk.
const MiB = 1 << 20

// AmountsOf converts from the units of Mesos. What q lacks is 0.
func AmountsOf(q offers.Quantities) Amounts {
	return Amounts{Of(q.Get("cpus").Float()), Of(q.Get("mem").Float() * MiB), Of(q.Get("disk").Float() * MiB)}
}

// System describes an agent's whole machine.
type System struct {
	CPUs                 Reading
	Load1, Load5, Load15 Reading
	// The page cache does not count as free.
	MemTotalBytes, MemFreeBytes Reading
	// Agents do not measure their disk. These are what Mesos has, and what it
	// has given to the tasks of all frameworks.
	DiskTotalBytes, DiskUsedBytes Reading
}

func (s System) plus(o System) System {
	return System{
		CPUs:  s.CPUs.Plus(o.CPUs),
		Load1: s.Load1.Plus(o.Load1), Load5: s.Load5.Plus(o.Load5), Load15: s.Load15.Plus(o.Load15),
		MemTotalBytes: s.MemTotalBytes.Plus(o.MemTotalBytes), MemFreeBytes: s.MemFreeBytes.Plus(o.MemFreeBytes),
		DiskTotalBytes: s.DiskTotalBytes.Plus(o.DiskTotalBytes), DiskUsedBytes: s.DiskUsedBytes.Plus(o.DiskUsedBytes),
	}
}

// appendNewest appends v and keeps the newest Kept. Unlike append it never
// holds room for more than that, which counts with a slice for every task.
func appendNewest[T any](s []T, v T) []T {
	switch {
	case len(s) == Kept:
		s = s[:copy(s, s[1:])]
	case len(s) == cap(s):
		s = append(make([]T, 0, min(2*len(s)+1, Kept)), s...)
	}
	return append(s, v)
}
