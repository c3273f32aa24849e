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
	// Size is "labelled" if cells have room for their name and value, and "named" if for the name.
	Size string
}

type strip struct {
	Name, URL, Summary string
	Cells              []cell
}

// cell has a Sign for what is wrong with at least a tenth of its agents.
type cell struct{ Class, Sign, Name, Value, Title, URL string }

// signs has every condition, in the order of a strip.
var signs = []struct{ condition, sign string }{{"overloaded", "!"}, {"active", ""}, {"draining", "↓"}, {"drained", "↓"}, {"inactive", "×"}, {"unreachable", "×"}}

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
	hottest := slices.DeleteFunc(slices.Clone(r.orders[measure]), func(i int) bool { return !found[i] })
	members, total := [][]int{hottest}, len(hottest)
	if groups.of != nil {
		members = groups.split(hottest)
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
		if h.Strips, h.Size = []strip{all}, "named"; len(filled) <= maxLabelled {
			h.Size = "labelled"
		}
		return h
	}

	each := (total + maxCells - 1) / maxCells
	if h.Caption = "A cell is one agent, the hottest first."; each > 1 {
		h.Caption = "A cell is up to " + count(each, "agent") + " in one state, the hottest first."
	} else if total <= maxLabelled {
		h.Size = "labelled"
	}
	for _, g := range filled {
		var s strip
		if groups.of != nil {
			s = strip{Name: groups.names[g], URL: f.With("in", groups.names[g]), Summary: count(len(members[g]), "agent") + " · mean " + percent(mean(members[g], values))}
		}
		// Mixed in with the rest, a few agents in trouble would put a sign on most cells.
		byCondition := map[string][]int{}
		for c, alike := range r.conditions.split(members[g]) {
			byCondition[r.conditions.names[c]] = alike
		}
		for _, kind := range signs {
			list, from := f.With("sort", measure, "in", s.Name, "state", kind.condition), 0
			for some := range slices.Chunk(byCondition[kind.condition], each) {
				if first := &r.items[some[0]]; len(some) == 1 {
					s.Cells = append(s.Cells, r.cell(some, values, first.Hostname, agentURL(first.ID)))
				} else {
					s.Cells = append(s.Cells, r.cell(some, values, first.Hostname+" and others", list+"&from="+strconv.Itoa(from)+"#list"))
				}
				from += each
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
		i := slices.Index(r.conditions.names, s.condition)
		if i < 0 || counts[i] == 0 || s.sign == "" {
			continue
		}
		if title = append(title, strconv.Itoa(counts[i])+" "+s.condition); 10*counts[i] >= len(agents) {
			c.Sign = s.sign
		}
	}
	c.Title = strings.Join(title, ", ")
	return c
}
