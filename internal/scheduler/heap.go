package scheduler

// ranked is an entry of a heap, which has the lowest rank at the front.
type ranked[T any] struct {
	rank  int64
	value T
}

// heap holds ranks beside values, so that sifting follows no pointer, and unlike
// container/heap it does not allocate for each entry.
type heap[T any] []ranked[T]

func (h *heap[T]) push(rank int64, value T) {
	s := append(*h, ranked[T]{rank, value})
	for i := len(s) - 1; i > 0 && s[i].rank < s[(i-1)/2].rank; i = (i - 1) / 2 {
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
		if child+1 < last && s[child+1].rank < s[child].rank {
			child++
		}
		if s[i].rank <= s[child].rank {
			break
		}
		s[i], s[child] = s[child], s[i]
	}
	if last == 0 {
		s = nil // a burst leaves no large array behind
	}
	*h = s
	return front
}
