package web

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tender/tender/internal/server"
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

var signs = map[string]string{"overloaded": "!", "draining": "↓", "drained": "↓", "inactive": "×", "unreachable": "×"}

// split gives the agents of each of n groups, in their order.
func split(agents []int, n int, group func(i int) int) [][]int {
	sizes, members, room := make([]int, n), make([][]int, n), make([]int, len(agents))
	for _, i := range agents {
		sizes[group(i)]++
	}
	for g, size := range sizes {
		members[g], room = room[:0], room[size:]
	}
	for _, i := range agents {
		g := group(i)
		members[g] = append(members[g], i)
	}
	return members
}

func (r *roster) heatMap(f frame, found []int, groups server.Grouping) (h heatMap) {
	measure := f.Query.Get("heat")
	if !slices.ContainsFunc(measures, func(m yardstick) bool { return m.name == measure }) {
		// Until agents have been polled, there is only what is allocated.
		if measure = "cpus"; !slices.ContainsFunc(r.Loads, func(l server.AgentLoad) bool { return l.CPUsUsed != server.Unmeasured }) {
			measure = "cpus-allocated"
		}
	}
	for _, m := range measures {
		h.Measures = append(h.Measures, choice{m.label, f.With("heat", m.name), m.name == measure})
	}
	value := r.orders()[measure]
	hottest := largestFirst(found, value)
	members, total := [][]int{hottest}, len(hottest)
	if groups.Of != nil {
		members = split(hottest, len(groups.Names), func(i int) int { return int(groups.Of[i]) })
	}
	var filled []int
	for g := range members {
		if len(members[g]) > 0 {
			filled = append(filled, g)
		}
	}

	if len(filled) > maxStrips {
		h.Caption = "A cell is the mean of one " + f.Query.Get("group") + "."
		if len(filled) > maxCells {
			h.Caption += " These are the " + whole(maxCells) + " with the hottest agents, of " + whole(len(filled)) + "."
			slices.SortStableFunc(filled, func(a, b int) int { return cmp.Compare(value(members[b][0]), value(members[a][0])) })
			filled = filled[:maxCells]
		}
		var all strip
		for _, g := range filled {
			all.Cells = append(all.Cells, r.cell(members[g], value, groups.Names[g], f.With("in", groups.Names[g])))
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
		if groups.Of != nil {
			s = strip{Name: groups.Names[g], URL: f.With("in", groups.Names[g]), Summary: count(len(members[g]), "agent") + " · mean " + percent(mean(members[g], value))}
		}
		// Mixed in with the rest, a few agents in trouble would put a sign on most cells.
		for c, alike := range split(members[g], len(r.counts), func(i int) int { return int(r.Loads[i].Condition) }) {
			list, from := f.With("sort", measure, "in", s.Name, "state", server.AgentCondition(c).String()), 0
			for some := range slices.Chunk(alike, each) {
				if first := &r.Agents[some[0]]; len(some) == 1 {
					s.Cells = append(s.Cells, r.cell(some, value, first.Hostname, agentURL(first.ID)))
				} else {
					s.Cells = append(s.Cells, r.cell(some, value, first.Hostname+" and others", list+"&from="+strconv.Itoa(from)+"#list"))
				}
				from += each
			}
		}
		h.Strips = append(h.Strips, s)
	}
	return h
}

func mean(agents []int, value func(i int) float64) float64 {
	var sum, known float64
	for _, i := range agents {
		if v := value(i); v != server.Unmeasured {
			sum, known = sum+v, known+1
		}
	}
	if known == 0 {
		return server.Unmeasured
	}
	return sum / known
}

func (r *roster) cell(agents []int, value func(i int) float64, name, url string) cell {
	heat := mean(agents, value)
	c := cell{Class: "h" + strconv.Itoa(int(min(heat*5, 4))), Name: name, Value: percent(heat), URL: url}
	if heat == server.Unmeasured {
		c.Class = "unmeasured"
	}
	var counts [server.AgentConditions]int
	for _, i := range agents {
		counts[r.Loads[i].Condition]++
	}
	title := []string{name + ": " + c.Value}
	for condition := range server.AgentConditions {
		n, state := counts[condition], condition.String()
		if n == 0 || signs[state] == "" {
			continue
		}
		if title = append(title, strconv.Itoa(n)+" "+state); 10*n >= len(agents) {
			c.Sign = signs[state]
		}
	}
	c.Title = strings.Join(title, ", ")
	return c
}
