package web

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tender/tender/client"
)

// unknown stands for a figure that an agent has not reported.
const unknown = -1

// machine is an agent with its figures as parts of what it has.
type machine struct {
	client.Agent
	CPUsUsed, MemUsed, CPUsAllocated, MemAllocated, Load float64
	// Condition is the state, unless the agent is active and overloaded.
	Condition string
}

func machineOf(a client.Agent) machine {
	partOf := func(some, all *float64) float64 {
		if some == nil || all == nil || *all <= 0 {
			return unknown
		}
		return *some / *all
	}
	allocated := func(name string) float64 { return partOf(new(a.Allocated[name]), new(a.Total[name])) }
	m := machine{a, unknown, unknown, allocated("cpus"), allocated("mem"), unknown, a.State}
	if u := a.Usage; u != nil && !u.Stale {
		m.CPUsUsed, m.MemUsed, m.Load = partOf(u.CPUs.Used, u.CPUs.Total), partOf(u.MemBytes.Used, u.MemBytes.Total), partOf(u.System.Load5, u.System.CPUs)
		if u.Overloaded && a.State == "active" {
			m.Condition = "overloaded"
		}
	}
	return m
}

// CPUs and Mem show what is used and allocated.
func (m machine) CPUs() bar { return gauge(m.CPUsUsed, m.CPUsAllocated) }
func (m machine) Mem() bar  { return gauge(m.MemUsed, m.MemAllocated) }

// Labels gives the attributes as Mesos writes them.
func (m machine) Labels() (labels []string) {
	for name, value := range m.Attributes {
		labels = append(labels, name+":"+value)
	}
	slices.Sort(labels)
	return labels
}

// measures are what the heat map can show, and orders of the list.
var measures = []struct {
	name, label string
	of          func(*machine) float64
}{
	{"cpus", "CPU used", func(m *machine) float64 { return m.CPUsUsed }},
	{"mem", "Memory used", func(m *machine) float64 { return m.MemUsed }},
	{"load", "Load", func(m *machine) float64 { return m.Load }},
	{"cpus-allocated", "CPU allocated", func(m *machine) float64 { return m.CPUsAllocated }},
	{"mem-allocated", "Memory allocated", func(m *machine) float64 { return m.MemAllocated }},
}

// roster is the summary of all agents. What a visit needs of each is in slices beside the index.
type roster struct {
	index[machine]
	Count, Active int
	Trouble       int
	Troubled      []*machine // the first of them
	Conditions    []string
	Attributes    []string
	Tallies       []tally

	conditions grouping
	groupings  map[string]grouping  // by attribute
	values     map[string][]float64 // by measure
}

// grouping has, for each agent, the place of its value among the sorted names.
type grouping struct {
	names []string
	of    []int
}

func groupBy(all []machine, value func(*machine) string) grouping {
	places := map[string]int{}
	for i := range all {
		places[value(&all[i])] = 0
	}
	keys := map[string]string{}
	for name := range places {
		keys[name] = natural(name)
	}
	g := grouping{slices.SortedFunc(maps.Keys(places), func(a, b string) int { return strings.Compare(keys[a], keys[b]) }), make([]int, len(all))}
	for place, name := range g.names {
		places[name] = place
	}
	for i := range all {
		g.of[i] = places[value(&all[i])]
	}
	return g
}

// split gives the agents of each group, in their order.
func (g grouping) split(agents []int) [][]int {
	members := make([][]int, len(g.names))
	for _, i := range agents {
		members[g.of[i]] = append(members[g.of[i]], i)
	}
	return members
}

// maxGroupings bounds the attributes that agents can be grouped by.
const maxGroupings = 16

func (v *visit) roster() (*roster, error) {
	return shared(v, "agents", func() (*roster, error) {
		agents, err := gather(func(after string) ([]client.Agent, string, error) {
			list, err := v.framework.Agents(after, slice)
			return list.Agents, list.Next, err
		})
		return newRoster(agents), err
	})
}

func newRoster(agents []client.Agent) *roster {
	all, attributes := make([]machine, len(agents)), map[string]bool{}
	for i, a := range agents {
		all[i] = machineOf(a)
		for name := range a.Attributes {
			attributes[name] = true
		}
	}
	r := &roster{
		Count: len(all), groupings: map[string]grouping{}, values: map[string][]float64{},
		conditions: groupBy(all, func(m *machine) string { return m.Condition }),
		index: newIndex(all, func(m *machine) string { return m.Hostname }, func(m *machine) string {
			return m.Hostname + " " + m.ID + " " + strings.Join(m.Labels(), " ")
		}),
	}
	r.Conditions, r.Attributes = r.conditions.names, slices.Sorted(maps.Keys(attributes))[:min(len(attributes), maxGroupings)]
	for c, alike := range r.conditions.split(r.orders["name"]) {
		r.Tallies = append(r.Tallies, tally{badge(r.Conditions[c]), len(alike), "/agents?state=" + r.Conditions[c]})
	}
	for _, name := range r.Attributes {
		r.groupings[name] = groupBy(all, func(m *machine) string { return cmp.Or(m.Attributes[name], "(none)") })
	}
	for _, measure := range measures {
		r.values[measure.name] = r.addOrder(measure.name, measure.of)
	}
	r.addOrder("tasks", func(m *machine) float64 { return float64(m.Tasks) })
	r.addOrder("state", func(m *machine) float64 {
		if m.Condition == "active" {
			return -1
		}
		return urgency[tones[m.Condition]]
	})
	for _, i := range r.orders["state"] {
		if all[i].State == "active" {
			r.Active++
		}
		if urgency[tones[all[i].Condition]] > urgency["good"] {
			if r.Trouble++; r.Trouble <= attentionRows {
				r.Troubled = append(r.Troubled, &all[i])
			}
		}
	}
	return r
}

type agentsPage struct {
	frame
	All  *roster
	Map  heatMap
	List listing[machine]
}

// Groups gives the menu of attributes.
func (p agentsPage) Groups() menu {
	m := p.Menu("group", "Not grouped", p.All.Attributes)
	m.Prefix = "By "
	return m
}

func (v *visit) agents() error {
	r, err := v.roster()
	if err != nil {
		return err
	}
	state, in := v.param("state"), v.r.Form.Get("in")
	groups, grouped := r.groupings[v.param("group")]
	wantedState, wantedGroup := slices.Index(r.conditions.names, state), slices.Index(groups.names, in)
	found := r.search(v.param("q"), func(i int) bool {
		return (state == "" || r.conditions.of[i] == wantedState) && (wantedGroup < 0 || groups.of[i] == wantedGroup)
	})
	f := v.frame("agents", "agents", "Agents")
	if !grouped || wantedGroup < 0 {
		f.Query.Del("in")
	}
	return v.show(agentsPage{f, r, r.heatMap(f, found), r.list(f, found, "state")})
}
