package scheduler

// slab hands out pieces of an array, which hold whatever they held before. A kind
// of piece that nothing needs costs nothing.
type slab[T any] struct {
	array []T
	used  int
}

// slabKept is the longest array that is kept for reuse.
const slabKept = 1 << 15

func (s *slab[T]) take(n int) []T {
	if s.used+n > len(s.array) {
		s.array, s.used = make([]T, max(n, min(2*len(s.array), slabKept))), 0
	}
	s.used += n
	return s.array[s.used-n : s.used : s.used]
}

func (s *slab[T]) copy(of *T) *T {
	own := &s.take(1)[0]
	*own = *of
	return own
}

// reset takes back all pieces.
func (s *slab[T]) reset() {
	if s.used = 0; len(s.array) > slabKept {
		s.array = nil
	}
}
