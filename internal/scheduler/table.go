package scheduler

import (
	"iter"
	"maps"
	"slices"
)

// table maps numbers that mostly come in runs, as those of tasks and instances
// do. Neighbours share a page, so that adding one seldom hashes or grows anything.
type table[T any] struct {
	pages map[uint64]*[pageSize]*T
}

const pageSize = 16

func (t *table[T]) get(n uint64) *T {
	if page := t.pages[n/pageSize]; page != nil {
		return page[n%pageSize]
	}
	return nil
}

func (t *table[T]) put(n uint64, value *T) {
	page := t.pages[n/pageSize]
	if page == nil {
		if t.pages == nil {
			t.pages = map[uint64]*[pageSize]*T{}
		}
		page = new([pageSize]*T)
		t.pages[n/pageSize] = page
	}
	page[n%pageSize] = value
}

func (t *table[T]) remove(n uint64) {
	page := t.pages[n/pageSize]
	if page[n%pageSize] = nil; *page == [pageSize]*T{} {
		delete(t.pages, n/pageSize)
	}
}

// sorted gives the values in order of their numbers.
func (t *table[T]) sorted() []*T {
	var values []*T
	for _, key := range slices.Sorted(maps.Keys(t.pages)) {
		values = append(values, t.pages[key][:]...)
	}
	return slices.DeleteFunc(values, func(value *T) bool { return value == nil })
}

// between yields the values from first up to, but without, end.
func (t *table[T]) between(first, end uint64) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for n := first; n < end; {
			page, next := t.pages[n/pageSize], min(end, (n/pageSize+1)*pageSize)
			for ; page != nil && n < next; n++ {
				if value := page[n%pageSize]; value != nil && !yield(value) {
					return
				}
			}
			n = next
		}
	}
}
