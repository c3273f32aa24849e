package web

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

const pageRows = 50

// maxWords bounds the work of a search.
const maxWords = 16

// search gives the places of those of n items that keep takes, and whose text, which is in lower case, has each word of the query.
func search(n int, query string, text func(i int) string, keep func(i int) bool) []int {
	words := strings.Fields(strings.ToLower(query))
	words = words[:min(len(words), maxWords)]
	found := make([]int, 0, n)
	for i := range n {
		if !keep(i) {
			continue
		}
		if len(words) > 0 {
			own := text(i)
			if slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(own, word) }) {
				continue
			}
		}
		found = append(found, i)
	}
	return found
}

// largestFirst gives the places sorted by their value, to eight digits, and else as they are.
// With each value and place in one integer, that takes a third of the time.
func largestFirst(places []int, value func(i int) float64) []int {
	const place = 1<<24 - 1
	keys := make([]int, len(places))
	for n, i := range places {
		v := value(i)
		size := int(math.Float64bits(math.Abs(v)) &^ place)
		if v > 0 {
			size = -size
		}
		keys[n] = size | i
	}
	slices.Sort(keys)
	for n := range keys {
		keys[n] &= place
	}
	return keys
}

// orders has, for each order of a list, an item's value. The items come in the order "name".
type orders map[string]func(i int) float64

// listing is one page of a sorted list.
type listing[T any] struct {
	Rows  []T
	Pager pager
	frame frame
	sort  string
}

// list gives the page of what was found that the URL asks for. A minus before an order reverses it.
func list[T any](f frame, found []int, by orders, row func(i int) T) listing[T] {
	l := listing[T]{frame: f, sort: f.Query.Get("sort")}
	name, reversed := strings.CutPrefix(l.sort, "-")
	if name != "name" && by[name] == nil {
		l.sort, name, reversed = "state", "state", false
	}
	if name == "name" {
		found = slices.Clone(found)
	} else {
		found = largestFirst(found, by[name])
	}
	if reversed {
		slices.Reverse(found)
	}
	found, l.Pager = paged(f, found, pageRows)
	for _, i := range found {
		l.Rows = append(l.Rows, row(i))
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
	if m.Chosen != "" && !slices.Contains(m.Values, m.Chosen) {
		m.Values = append(slices.Clip(m.Values), m.Chosen)
	}
	return m
}
