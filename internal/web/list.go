package web

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const (
	pageRows = 50
	// slice is how many jobs or agents are read under one hold of the framework's lock.
	slice = 250
)

// index is a list that is sorted every way in advance, so that a visit only filters it.
type index[T any] struct {
	items  []T
	texts  []string // what a search looks at, in lower case
	orders map[string][]int
}

// newIndex has the order "name", which also breaks the ties of those that are added.
func newIndex[T any](items []T, name, text func(*T) string) index[T] {
	x := index[T]{items: items, texts: make([]string, len(items))}
	keys, order := make([]string, len(items)), make([]int, len(items))
	for i := range items {
		x.texts[i], keys[i], order[i] = strings.ToLower(text(&items[i])), natural(name(&items[i])), i
	}
	slices.SortStableFunc(order, func(a, b int) int { return strings.Compare(keys[a], keys[b]) })
	x.orders = map[string][]int{"name": order}
	return x
}

// addOrder puts the largest first, and gives each item's value.
func (x index[T]) addOrder(name string, value func(*T) float64) []float64 {
	values, rank := make([]float64, len(x.items)), make([]int, len(x.items))
	order := slices.Clone(x.orders["name"])
	for place, i := range order {
		values[i], rank[i] = value(&x.items[i]), place
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(values[b], values[a]), rank[a]-rank[b]) })
	x.orders[name] = order
	return values
}

// natural gives a key by which node9 comes before node10: each number follows its length.
func natural(name string) string {
	key := make([]byte, 0, len(name)+8)
	for name != "" {
		n := len(name) - len(strings.TrimLeft(name, "0123456789"))
		if n > 0 {
			key = append(key, '0', byte(n))
		}
		n = max(n, 1)
		key, name = append(key, name[:n]...), name[n:]
	}
	return string(key)
}

// maxWords bounds the work of a search.
const maxWords = 16

// search says which items keep takes, and have each word of the query.
func (x index[T]) search(query string, keep func(i int) bool) []bool {
	words := strings.Fields(strings.ToLower(query))
	words = words[:min(len(words), maxWords)]
	found := make([]bool, len(x.items))
	for i, text := range x.texts {
		found[i] = keep(i) && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	}
	return found
}

// listing is one page of a sorted list.
type listing[T any] struct {
	Rows  []*T
	Pager pager
	frame frame
	sort  string
}

// list gives the page of what was found that the URL asks for. A minus before an order reverses it.
func (x index[T]) list(f frame, found []bool, defaultOrder string) listing[T] {
	l := listing[T]{frame: f, sort: f.Query.Get("sort")}
	if _, known := x.orders[strings.TrimPrefix(l.sort, "-")]; !known {
		l.sort = defaultOrder
	}
	name, reversed := strings.CutPrefix(l.sort, "-")
	places := make([]int, 0, len(found))
	for _, i := range x.orders[name] {
		if found[i] {
			places = append(places, i)
		}
	}
	if reversed {
		slices.Reverse(places)
	}
	places, l.Pager = paged(f, places, pageRows)
	for _, i := range places {
		l.Rows = append(l.Rows, &x.items[i])
	}
	return l
}

type column struct{ Label, URL, Sorted string }

// Column gives the heading that sorts by an order.
func (l listing[T]) Column(order, label string) column {
	c := column{Label: label, URL: l.frame.With("sort", order)}
	if name, reversed := strings.CutPrefix(l.sort, "-"); name == order {
		if c.Sorted = "descending"; reversed != (order == "name") {
			c.Sorted = "ascending"
		}
		if !reversed {
			c.URL = l.frame.With("sort", "-"+order)
		}
	}
	return c
}

// pager has no Total for a list that is read by cursor.
type pager struct {
	First, Last, Total    int
	Start, Previous, Next string
}

// paged cuts out the page that the URL asks for, or the last if the list has shrunk.
func paged[T any](f frame, items []T, size int) ([]T, pager) {
	from, _ := strconv.Atoi(f.Query.Get("from"))
	if from = max(from, 0); from >= len(items) {
		from = max(len(items)-1, 0) / size * size
	}
	p := pager{First: from + 1, Last: min(from+size, len(items)), Total: len(items)}
	if from > size {
		p.Previous = f.With("from", strconv.Itoa(from-size))
	} else if from > 0 {
		p.Previous = f.With()
	}
	if p.Last < len(items) {
		p.Next = f.With("from", strconv.Itoa(p.Last))
	}
	return items[from:p.Last], p
}

// cursorPager is the pager of a list of the framework's, given its Next.
func cursorPager(f frame, next string) (p pager) {
	if f.Query.Get("after") != "" {
		p.Start = f.With()
	}
	if next != "" {
		p.Next = f.With("after", next)
	}
	return p
}

// gather reads a whole list of the framework's, slice by slice.
func gather[T any](read func(after string) (items []T, next string, err error)) (all []T, _ error) {
	for after := ""; ; {
		items, next, err := read(after)
		if all, after = append(all, items...), next; err != nil || next == "" {
			return all, err
		}
	}
}

// menu is a filter of a list.
type menu struct {
	Name, Any, Chosen, Prefix string
	Values                    []string
}

// maxMenu bounds a menu. The search finds the rest.
const maxMenu = 200

// Menu gives the filter for a parameter. It has the URL's value, even if nothing does now.
func (f frame) Menu(name, unset string, values []string) menu {
	m := menu{Name: name, Any: unset, Chosen: f.Query.Get(name), Values: values[:min(len(values), maxMenu)]}
	if !slices.Contains(m.Values, m.Chosen) {
		m.Values = append(slices.Clip(m.Values), m.Chosen)
	}
	return m
}
