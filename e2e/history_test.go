package e2e

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"
)

// fate is what a caller knows of a request afterwards.
type fate string

const (
	confirmed fate = "confirmed"
	outdated  fate = "outdated" // by its If-Match
	notDone   fate = "not done"
	inDoubt   fate = "in doubt"
)

// content is what a register has. Each write raises the version by one, and no two write the same value.
type content struct {
	version uint64
	value   string
}

var firstContent = content{1, "first"}

// operation is a read if it writes nothing, and a compare-and-set if it has ifMatch.
type operation struct {
	write   string
	ifMatch uint64

	through   string
	call, end time.Duration
	fate      fate
	got       content
}

func (op operation) String() string {
	return fmt.Sprintf("%v to %v through %s: write %q if %d: %s %v", op.call, op.end, op.through, op.write, op.ifMatch, op.fate, op.got)
}

// history is the operations on one register. It ends with a read that is confirmed.
type history []operation

func (h history) with(f fate) history {
	return slices.DeleteFunc(slices.Clone(h), func(op operation) bool { return op.fate != f })
}

// deadlines gives for each version the latest time at which it can have been written.
func (h history) deadlines() []time.Duration {
	answered := h.with(confirmed)
	newest := slices.MaxFunc(answered, func(a, b operation) int { return cmp.Compare(a.got.version, b.got.version) }).got.version
	by := slices.Repeat([]time.Duration{math.MaxInt64}, int(newest)+1)
	for _, op := range answered {
		by[op.got.version] = min(by[op.got.version], op.end)
	}
	for version := newest; version > firstContent.version; version-- {
		by[version-1] = min(by[version-1], by[version])
	}
	by[firstContent.version] = math.MinInt64
	// Whoever names a version that has been written, and is refused, has seen a later one.
	refused := h.with(outdated)
	slices.SortFunc(refused, func(a, b operation) int { return cmp.Compare(a.ifMatch, b.ifMatch) })
	for _, op := range refused {
		if op.ifMatch < newest && by[op.ifMatch] < op.call {
			by[op.ifMatch+1] = min(by[op.ifMatch+1], op.end)
		}
	}
	return by
}

// settled gives each write in doubt the reply that the other replies call for, or leaves it out.
// Either may have been its fate, so a history is linearizable if its settled one is. Left in doubt,
// each would stay open to the end, and porcupine would try their subsets.
func (h history) settled() history {
	settled, doubts := slices.Concat(h.with(confirmed), h.with(outdated)), h.with(inDoubt)
	slices.SortFunc(doubts, func(a, b operation) int { return cmp.Compare(a.call, b.call) })
	valueAt, seen, written := map[uint64]string{}, map[string]bool{}, map[uint64]bool{}
	for _, op := range h.with(confirmed) {
		valueAt[op.got.version], seen[op.got.value] = op.got.value, true
		written[op.got.version] = written[op.got.version] || op.write != ""
	}
	by := h.deadlines()
	for version := firstContent.version + 1; version < uint64(len(by)); version++ {
		if written[version] {
			continue
		}
		unseen := func(ifMatch uint64) int {
			return slices.IndexFunc(doubts, func(op operation) bool {
				return op.write != "" && !seen[op.write] && op.ifMatch == ifMatch && op.call <= by[version]
			})
		}
		var writer int
		if value, known := valueAt[version]; known {
			writer = slices.IndexFunc(doubts, func(op operation) bool { return op.write == value })
		} else if writer = unseen(version - 1); writer < 0 {
			writer = unseen(0) // the second choice, as it could make any later version too
		}
		if writer >= 0 {
			op := doubts[writer]
			op.fate, op.got, op.end = confirmed, content{version, op.write}, max(op.call, by[version])
			settled, doubts = append(settled, op), slices.Delete(doubts, writer, writer+1)
		}
	}
	return settled
}

// apply is the register: what an operation leaves in it, and whether it can have had its reply.
func (c content) apply(op operation) (after content, possible bool) {
	matches := op.ifMatch == 0 || op.ifMatch == c.version
	switch {
	case op.fate == outdated:
		return c, !matches
	case op.write == "":
		return c, op.got == c
	}
	after = content{c.version + 1, op.write}
	return after, matches && op.got == after
}

// check has porcupine judge the history. If it fails, around has the operations near the first that fits nowhere.
func (h history) check(timeout time.Duration) (result porcupine.CheckResult, around history) {
	// Versions give the order of the confirmed operations, but for reads of one version, where that of
	// their calls is as good as any. Held to it, porcupine does not try the subsets of a burst of reads.
	settled := h.settled()
	ordered := settled.with(confirmed)
	writeFirst := func(op operation) time.Duration {
		if op.write != "" {
			return math.MinInt64
		}
		return op.call
	}
	slices.SortFunc(ordered, func(a, b operation) int {
		return cmp.Or(cmp.Compare(a.got.version, b.got.version), cmp.Compare(writeFirst(a), writeFirst(b)))
	})
	all := slices.Concat(ordered, settled.with(outdated))
	entries := make([]porcupine.Operation, len(all))
	for i, op := range all {
		entries[i] = porcupine.Operation{Input: i, Call: int64(op.call), Return: int64(op.end)}
	}
	type state struct {
		content
		next int // of ordered
	}
	var furthest atomic.Int64
	result = porcupine.CheckOperationsTimeout(porcupine.Model{
		Init: func() any { return state{content: firstContent} },
		Step: func(before, input, _ any) (bool, any) {
			s, i := before.(state), input.(int)
			after, possible := s.apply(all[i])
			if i >= len(ordered) {
				return possible, s
			}
			furthest.Store(max(furthest.Load(), int64(s.next)))
			return possible && i == s.next, state{after, i + 1}
		},
	}, entries, timeout)
	if result == porcupine.Ok {
		return result, nil
	}
	stuck := ordered[furthest.Load()].call
	byCall := slices.SortedFunc(slices.Values(h), func(a, b operation) int { return cmp.Compare(a.call, b.call) })
	at := slices.IndexFunc(byCall, func(op operation) bool { return op.call == stuck })
	return result, byCall[max(0, at-15):min(len(byCall), at+15)]
}
