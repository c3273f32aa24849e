package e2e

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

const tick = 1000

// madeUp is the history of a register that is right. It takes an operation at each tick, and their
// calls and replies are up to spread ticks away. One write in doubtEvery is in doubt, and has had its effect or not.
func madeUp(random *rand.Rand, size, spread, doubtEvery int) (h history) {
	now := firstContent
	for i := range size {
		at := (spread + i) * tick
		op := operation{call: time.Duration(at - random.IntN(spread*tick)), end: time.Duration(at + random.IntN(spread*tick)), fate: confirmed}
		switch random.IntN(3) {
		case 0:
			op.write = fmt.Sprint("w", i)
		case 1:
			op.write, op.ifMatch = fmt.Sprint("w", i), max(2, now.version+random.Uint64N(3))-1
		}
		doubted := op.write != "" && random.IntN(doubtEvery) == 0
		if op.ifMatch != 0 && op.ifMatch != now.version {
			op.fate = outdated
		} else if op.write != "" && (!doubted || random.IntN(2) == 0) {
			now = content{now.version + 1, op.write}
		}
		if doubted {
			op.fate, op.end = inDoubt, op.call // its caller has given up long before
		} else if op.fate == confirmed {
			op.got = now
		}
		h = append(h, op)
	}
	last := time.Duration((size + 3*spread) * tick)
	return append(h, operation{call: last, end: last + 1, fate: confirmed, got: now})
}

// plainlyLinearizable leaves all to porcupine, for which the history must be short.
func (h history) plainlyLinearizable() bool {
	var entries []porcupine.Operation
	for _, op := range h {
		if op.fate == inDoubt {
			op.end = math.MaxInt64 // after all the others, it is as good as not made
		}
		entries = append(entries, porcupine.Operation{Input: op, Call: int64(op.call), Return: int64(op.end)})
	}
	return porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return firstContent },
		Step: func(before, input, _ any) (bool, any) {
			now, op := before.(content), input.(operation)
			after, possible := now.apply(op)
			if op.fate != inDoubt {
				return possible, after
			}
			if op.ifMatch != 0 && op.ifMatch != now.version {
				return true, now
			}
			return true, after
		},
	}, entries)
}

func TestSettlingAHistoryChangesNoVerdict(t *testing.T) {
	random, verdicts := rand.New(rand.NewPCG(1, 1)), map[bool]int{}
	for range 10_000 {
		h := madeUp(random, 9, 1+random.IntN(3), 1+random.IntN(2))
		for range 1 + random.IntN(2) {
			switch op := &h[random.IntN(len(h)-1)]; random.IntN(4) {
			case 0:
				op.call = time.Duration(random.IntN(12 * tick))
				op.end = op.call + time.Duration(random.IntN(tick))
			case 1:
				if other := h[random.IntN(len(h))]; op.write == "" && other.fate == confirmed {
					op.got = other.got
				}
			case 2:
				if op.ifMatch != 0 {
					op.fate, op.got = outdated, content{}
				}
			case 3:
				if op.fate == inDoubt {
					op.ifMatch = random.Uint64N(4)
				}
			}
		}
		want := h.plainlyLinearizable()
		if got, _ := h.check(0); (got == porcupine.Ok) != want {
			t.Fatalf("linearizable: %t, but the verdict is %s for %s", want, got, h)
		}
		verdicts[want]++
	}
	if verdicts[true] < 1000 || verdicts[false] < 1000 {
		t.Errorf("too few of one verdict: %v", verdicts)
	}
}

func TestALongHistoryFullOfDoubtIsDecided(t *testing.T) {
	const size, spread = 6000, 3
	right := madeUp(rand.New(rand.NewPCG(1, 2)), size, spread, 3)
	// Bursts of reads wait for a frozen server, and all get one version.
	for i, op := range right[:size] {
		if op.write == "" && i%100 == 0 {
			for n := range time.Duration(30) {
				right = append(right, operation{call: op.call - 50*tick + n, end: op.end + 50*tick, fate: confirmed, got: op.got})
			}
		}
	}
	// Faults are late, so that a search must undo all that it has done.
	read := size - 100 + slices.IndexFunc(right[size-100:], func(op operation) bool { return op.write == "" })
	older := right[:read-10*spread].with(confirmed)
	for name, c := range map[string]struct {
		change func(history) history
		want   porcupine.CheckResult
	}{
		"as it is": {func(h history) history { return h }, porcupine.Ok},
		"with a stale read": {func(h history) history {
			h[read].got = older[len(older)-1].got
			return h
		}, porcupine.Illegal},
		"with a lost write": {func(h history) history {
			lost := h[read]
			lost.write, lost.got = "lost", content{lost.got.version + 1, "lost"}
			lost.call, lost.end = lost.call-20*tick, lost.end-20*tick
			return append(h, lost)
		}, porcupine.Illegal},
		"with a last write that is lost": {func(h history) history {
			last := h[size]
			return append(h, operation{write: "lost", call: last.call - 2, end: last.call - 1, fate: confirmed, got: content{last.got.version + 1, "lost"}})
		}, porcupine.Illegal},
		"with a write that is made twice": {func(h history) history {
			again := h[size]
			again.call, again.end = again.call+2, again.end+2
			again.got = content{again.got.version + 2, "twice"}
			once := operation{call: h[size].end, end: again.call, fate: confirmed, got: content{again.got.version - 1, "twice"}}
			return append(h, operation{write: "twice", fate: inDoubt}, once, again)
		}, porcupine.Illegal},
	} {
		// The timeout is for a search that would never end, and no measure of speed.
		if got, around := c.change(slices.Clone(right)).check(time.Minute); got != c.want || (len(around) == 0) != (got == porcupine.Ok) {
			t.Errorf("%s: %s, near %s", name, got, around)
		}
	}
	if doubts := len(right.with(inDoubt)); doubts < size/10 {
		t.Errorf("only %d writes are in doubt", doubts)
	}
}
