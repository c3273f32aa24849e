package web

import (
	"slices"

	"github.com/tender/tender/internal/server"
)

// figures are an agent's, as parts of what it has.
type figures struct{ server.AgentLoad }

// State is its condition in a word.
func (f figures) State() string { return f.Condition.String() }

// CPUs and Mem show what is used and allocated.
func (f figures) CPUs() bar { return gauge(f.CPUsUsed, f.CPUsAllocated) }
func (f figures) Mem() bar  { return gauge(f.MemUsed, f.MemAllocated) }

// machine is a row of the list of agents.
type machine struct {
	server.AgentLabel
	figures
}

// Labels gives the attributes as Mesos writes them.
func (m machine) Labels() []string { return server.LabelsOf(m.AgentLabel) }

type yardstick struct {
	name, label string
	of          func(*server.AgentLoad) float64
}

// measures are what the heat map can show, and orders of the list.
var measures = []yardstick{
	{"cpus", "CPU used", func(l *server.AgentLoad) float64 { return l.CPUsUsed }},
	{"mem", "Memory used", func(l *server.AgentLoad) float64 { return l.MemUsed }},
	{"load", "Load", func(l *server.AgentLoad) float64 { return l.Load }},
	{"cpus-allocated", "CPU allocated", func(l *server.AgentLoad) float64 { return l.CPUsAllocated }},
	{"mem-allocated", "Memory allocated", func(l *server.AgentLoad) float64 { return l.MemAllocated }},
}

// roster is all agents, by hostname.
type roster struct {
	server.Roster
	counts [server.AgentConditions]int
}

func newRoster(all server.Roster) *roster {
	r := &roster{Roster: all}
	for i := range r.Loads {
		r.counts[r.Loads[i].Condition]++
	}
	return r
}

func (r *roster) machine(i int) machine { return machine{r.Agents[i], figures{r.Loads[i]}} }

// conditionUrgency has the active agents last.
var conditionUrgency = func() (all [server.AgentConditions]float64) {
	for c := range server.AgentConditions {
		if all[c] = urgency[tones[c.String()]]; c.String() == "active" {
			all[c] = -1
		}
	}
	return all
}()

func (r *roster) orders() orders {
	by := orders{
		"tasks": func(i int) float64 { return float64(r.Loads[i].Tasks) },
		"state": func(i int) float64 { return conditionUrgency[r.Loads[i].Condition] },
	}
	for _, m := range measures {
		by[m.name] = func(i int) float64 { return m.of(&r.Loads[i]) }
	}
	return by
}

type agentsPage struct {
	frame
	Count          int
	Tallies        []tally
	States, Groups menu
	Map            heatMap
	List           listing[machine]
}

func (v *visit) agents() error {
	all, err := v.framework.Roster()
	if err != nil {
		return err
	}
	r := newRoster(all)
	p := agentsPage{frame: v.frame("agents", "agents", "Agents"), Count: len(r.Agents)}
	var states []string
	var shown [server.AgentConditions]bool
	for c := range server.AgentConditions {
		if shown[c] = v.param("state") == "" || v.param("state") == c.String(); r.counts[c] > 0 {
			states, p.Tallies = append(states, c.String()), append(p.Tallies, tally{badge(c.String()), r.counts[c], "/agents?state=" + c.String()})
		}
	}
	groups := r.GroupBy(v.param("group"))
	in := int32(slices.Index(groups.Names, v.r.Form.Get("in")))
	if in < 0 {
		p.Query.Del("in")
	}
	found := search(p.Count, v.param("q"), func(i int) string { return r.Texts[i] }, func(i int) bool {
		return shown[r.Loads[i].Condition] && (in < 0 || groups.Of[i] == in)
	})
	p.States, p.Groups = p.Menu("state", "Any state", states), p.Menu("group", "Not grouped", r.Attributes)
	p.Groups.Prefix = "By "
	p.Map, p.List = r.heatMap(p.frame, found, groups), list(p.frame, found, r.orders(), r.machine)
	return v.show(p)
}
