package offers

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tender/tender/protos"
)

// Range is the numbers from Begin to End, both included.
type Range struct{ Begin, End uint64 }

// Ranges is a set of numbers. Its methods do not change it. What they return is
// sorted, joined and without an empty range; Add accepts ranges in any form, and
// the others expect that one.
type Ranges []Range

// Add gives the numbers that are in r or in other.
func (r Ranges) Add(other Ranges) Ranges {
	all := slices.Concat(r, other)
	slices.SortFunc(all, func(a, b Range) int { return cmp.Compare(a.Begin, b.Begin) })
	out := all[:0]
	for _, next := range all {
		last := len(out) - 1
		switch {
		case next.Begin > next.End:
		case last >= 0 && (next.Begin <= out[last].End || next.Begin-1 == out[last].End):
			out[last].End = max(out[last].End, next.End)
		default:
			out = append(out, next)
		}
	}
	return out
}

// Sub gives the numbers of r that are not in other.
func (r Ranges) Sub(other Ranges) Ranges {
	var out Ranges
ranges:
	for _, rest := range r {
		for ; len(other) > 0 && other[0].Begin <= rest.End; other = other[1:] {
			cut := other[0]
			if cut.End < rest.Begin {
				continue
			}
			if cut.Begin > rest.Begin {
				out = append(out, Range{rest.Begin, cut.Begin - 1})
			}
			if cut.End >= rest.End {
				continue ranges // and keep the cut, which may reach into the next range
			}
			rest.Begin = cut.End + 1
		}
		out = append(out, rest)
	}
	return out
}

// Contains reports whether every number of other is in r.
func (r Ranges) Contains(other Ranges) bool { return len(other.Sub(r)) == 0 }

// Count gives how many numbers r holds, or the largest uint64 if that is more.
func (r Ranges) Count() uint64 {
	var n uint64
	for _, x := range r {
		n += x.End - x.Begin + 1
	}
	if n == 0 && len(r) > 0 {
		return math.MaxUint64
	}
	return n
}

// String gives Mesos's spelling, such as [31000-31009,31020-31020].
func (r Ranges) String() string {
	words := make([]string, len(r))
	for i, x := range r {
		words[i] = fmt.Sprintf("%d-%d", x.Begin, x.End)
	}
	return "[" + strings.Join(words, ",") + "]"
}

func (r Ranges) has(n uint64) bool {
	i, _ := slices.BinarySearchFunc(r, n, func(x Range, n uint64) int { return cmp.Compare(x.End, n) })
	return i < len(r) && r[i].Begin <= n
}

func readRanges(in *protos.Value_Ranges) Ranges {
	r := make(Ranges, len(in.GetRange()))
	for i, x := range in.GetRange() {
		r[i] = Range{x.Begin, x.End}
	}
	return r.Add(nil)
}

func (r Ranges) proto() *protos.Value_Ranges {
	out := make([]protos.Value_Range, len(r))
	for i, x := range r {
		out[i] = protos.Value_Range{Begin: x.Begin, End: x.End}
	}
	return &protos.Value_Ranges{Range: out}
}
