package scheduler

import "cmp"

// rank orders by class, then share, then age. The lowest goes first.
type rank struct {
	class int32
	share float32
	age   int64
}

func (r rank) before(other rank) bool {
	switch {
	case r.class != other.class:
		return r.class < other.class
	case r.share != other.share:
		return r.share < other.share
	}
	return r.age < other.age
}

func (r rank) compare(other rank) int {
	return cmp.Or(cmp.Compare(r.class, other.class), cmp.Compare(r.share, other.share), cmp.Compare(r.age, other.age))
}

// byTime ranks what is due at a moment.
func byTime(at moment) rank { return rank{age: int64(at)} }

// ranked is an entry of a heap, which has the lowest rank at the front.
type ranked[T any] struct {
	rank  rank
	value T
}

// heap holds ranks beside values, so that sifting follows no pointer, and unlike
// container/heap it does not allocate for each entry.
type heap[T any] []ranked[T]

func (h *heap[T]) push(r rank, value T) {
	s := append(*h, ranked[T]{r, value})
	for i := len(s) - 1; i > 0 && s[i].rank.before(s[(i-1)/2].rank); i = (i - 1) / 2 {
		s[i], s[(i-1)/2] = s[(i-1)/2], s[i]
	}
	*h = s
}

func (h *heap[T]) pop() T {
	s := *h
	front, last := s[0].value, len(s)-1
	s[0], s[last] = s[last], ranked[T]{}
	s = s[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && s[child+1].rank.before(s[child].rank) {
			child++
		}
		if !s[child].rank.before(s[i].rank) {
			break
		}
		s[i], s[child] = s[child], s[i]
	}
	if last == 0 && cap(s) > 64 {
		s = nil // a burst leaves no large array behind
	}
	*h = s
	return front
}
