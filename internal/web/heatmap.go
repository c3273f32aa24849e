package web

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// However many agents there are, the map has about as many cells. Past maxCells, a cell
// stands for several agents that are about equally hot. Past maxStrips, it stands for a group.
const (
	maxCells    = 400
	maxStrips   = 12
	maxLabelled = 64
)

type heatMap struct {
	Measures []choice
	Strips   []strip
	Caption  string
	// Labelled cells have room for their name and value.
	Labelled bool
}

type strip struct {
	Name, URL, Summary string
	Cells              []cell
}

// cell has a Sign for what is wrong with any of its agents.
type cell struct{ Class, Sign, Name, Value, Title, URL string }

// signs are in order of urgency.
var signs = []struct{ condition, sign string }{{"unreachable", "×"}, {"inactive", "×"}, {"overloaded", "!"}, {"draining", "↓"}, {"drained", "↓"}}

func (r *roster) heatMap(f frame, found []bool) (h heatMap) {
	measure := f.Query.Get("heat")
	if r.values[measure] == nil {
		// Until agents have been polled, there is only what is allocated.
		if measure = "cpus"; r.Count > 0 && r.values[measure][r.orders[measure][0]] == unknown {
			measure = "cpus-allocated"
		}
	}
	for _, m := range measures {
		h.Measures = append(h.Measures, choice{m.label, f.With("heat", m.name), m.name == measure})
	}
	groups := r.groupings[f.Query.Get("group")]
	members, total := make([][]int, max(len(groups.names), 1)), 0 // hottest first
	for _, i := range r.orders[measure] {
		if !found[i] {
			continue
		}
		if total++; groups.of == nil {
			members[0] = append(members[0], i)
		} else {
			members[groups.of[i]] = append(members[groups.of[i]], i)
		}
	}
	var filled []int
	for g := range members {
		if len(members[g]) > 0 {
			filled = append(filled, g)
		}
	}
	values := r.values[measure]

	if len(filled) > maxStrips {
		h.Caption = "A cell is the mean of one " + f.Query.Get("group") + "."
		if len(filled) > maxCells {
			h.Caption += " These are the " + whole(maxCells) + " with the hottest agents, of " + whole(len(filled)) + "."
			slices.SortStableFunc(filled, func(a, b int) int { return cmp.Compare(values[members[b][0]], values[members[a][0]]) })
			filled = filled[:maxCells]
		}
		var all strip
		for _, g := range filled {
			all.Cells = append(all.Cells, r.cell(members[g], values, groups.names[g], f.With("in", groups.names[g])))
		}
		h.Strips, h.Labelled = []strip{all}, len(filled) <= maxLabelled
		return h
	}

	each := (total + maxCells - 1) / maxCells
	if h.Caption, h.Labelled = "A cell is one agent, the hottest first.", total <= maxLabelled; each > 1 {
		h.Caption = "A cell is " + count(each, "agent") + ", the hottest first."
	}
	for _, g := range filled {
		var s strip
		list := f.With("sort", measure)
		if groups.of != nil {
			s = strip{Name: groups.names[g], URL: f.With("in", groups.names[g]), Summary: count(len(members[g]), "agent") + " · mean " + percent(mean(members[g], values))}
			list = f.With("sort", measure, "in", s.Name)
		}
		for some := range slices.Chunk(members[g], each) {
			if first := &r.items[some[0]]; each == 1 {
				s.Cells = append(s.Cells, r.cell(some, values, first.Hostname, agentURL(first.ID)))
			} else {
				s.Cells = append(s.Cells, r.cell(some, values, first.Hostname+" and others", list+"&from="+strconv.Itoa(each*len(s.Cells))+"#list"))
			}
		}
		h.Strips = append(h.Strips, s)
	}
	return h
}

func mean(agents []int, values []float64) float64 {
	var sum, known float64
	for _, i := range agents {
		if values[i] != unknown {
			sum, known = sum+values[i], known+1
		}
	}
	if known == 0 {
		return unknown
	}
	return sum / known
}

func (r *roster) cell(agents []int, values []float64, name, url string) cell {
	value := mean(agents, values)
	c := cell{Class: "h" + strconv.Itoa(int(min(value*5, 4))), Name: name, Value: percent(value), URL: url}
	if value == unknown {
		c.Class = "unmeasured"
	}
	counts := make([]int, len(r.conditions.names))
	for _, i := range agents {
		counts[r.conditions.of[i]]++
	}
	title := []string{name + ": " + c.Value}
	for _, s := range signs {
		if i := slices.Index(r.conditions.names, s.condition); i >= 0 && counts[i] > 0 {
			if c.Sign = cmp.Or(c.Sign, s.sign); len(agents) == 1 {
				title = append(title, s.condition)
			} else {
				title = append(title, whole(counts[i])+" "+s.condition)
			}
		}
	}
	c.Title = strings.Join(title, ", ")
	return c
}
