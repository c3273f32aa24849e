package server

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/offers"
)

// The pages may not import the core, so they have these of its types from here.
type (
	// AgentLabel is the core's.
	AgentLabel = scheduler.AgentLabel
	// AgentLoad is the core's.
	AgentLoad = scheduler.AgentLoad
	// AgentCondition is the core's.
	AgentCondition = scheduler.AgentCondition
	// JobBrief is the core's.
	JobBrief = scheduler.JobBrief
)

// These are the core's too.
const (
	AgentConditions = scheduler.AgentConditions
	Unmeasured      = scheduler.Unmeasured
)

// Roster is all agents, by hostname. Its Directory is shared, and must not be changed.
type Roster struct {
	*Directory
	Loads []AgentLoad
}

// Directory is what seldom changes of the agents, made ready for searching and grouping.
type Directory struct {
	Agents []AgentLabel
	// Texts has each agent's hostname, ID and attributes, in lower case.
	Texts []string
	// Attributes has the names of all, in order.
	Attributes []string

	groupings  map[string]Grouping // by the first maxGroupings attributes
	relabelled uint64
}

// Grouping has an attribute's values in order, and for each agent the place of its own among them.
type Grouping struct {
	Names []string
	Of    []int32
}

const maxGroupings = 16

// directories holds the newest Directory.
type directories struct {
	mu     sync.Mutex
	newest *Directory
}

// Roster returns all agents. It copies a few figures of each.
func (f *Framework) Roster() (Roster, error) {
	d, err := f.directory()
	if err != nil {
		return Roster{}, err
	}
	return read(f, func() (Roster, error) { return Roster{d, f.core.AgentLoads(d.Agents, f.freshSince())}, nil })
}

// Conditions returns only the condition of each agent in the Directory.
func (f *Framework) Conditions() (*Directory, []AgentCondition, error) {
	d, err := f.directory()
	if err != nil {
		return nil, nil, err
	}
	conditions, err := read(f, func() ([]AgentCondition, error) { return f.core.ConditionsOf(d.Agents, f.freshSince()), nil })
	return d, conditions, err
}

// AgentLoad returns an agent's figures as a Roster has them.
func (f *Framework) AgentLoad(id string) (AgentLoad, error) {
	return read(f, func() (AgentLoad, error) {
		load, known := f.core.AgentLoad(id, f.freshSince())
		if !known {
			return load, errorf(ErrNotFound, "there is no agent with the ID %.200q", id)
		}
		return load, nil
	})
}

// directory makes a new one only if an agent has come, gone or changed its labels.
func (f *Framework) directory() (*Directory, error) {
	all := &f.directories
	all.mu.Lock()
	defer all.mu.Unlock()
	d, err := read(f, func() (*Directory, error) {
		if relabelled := f.core.AgentsRelabelled(); all.newest == nil || all.newest.relabelled != relabelled {
			return &Directory{Agents: f.core.AgentLabels(), relabelled: relabelled}, nil
		}
		return all.newest, nil
	})
	if err == nil && d != all.newest {
		d.index()
		all.newest = d
	}
	return d, err
}

func (d *Directory) index() {
	d.Agents = SortNaturally(d.Agents, func(a *AgentLabel) string { return a.Hostname + " " + a.ID })
	attributes := map[string]bool{}
	for _, a := range d.Agents {
		d.Texts = append(d.Texts, strings.ToLower(a.Hostname+" "+a.ID+" "+strings.Join(LabelsOf(a), " ")))
		for i := range a.Attributes {
			attributes[a.Attributes[i].Name] = true
		}
	}
	d.Attributes, d.groupings = slices.Sorted(maps.Keys(attributes)), map[string]Grouping{}
	for _, name := range d.Attributes[:min(len(attributes), maxGroupings)] {
		d.groupings[name] = d.GroupBy(name)
	}
}

// GroupBy gives an empty Grouping for an attribute that no agent has.
func (d *Directory) GroupBy(attribute string) Grouping {
	if g, ready := d.groupings[attribute]; ready || !slices.Contains(d.Attributes, attribute) {
		return g
	}
	values, places := make([]string, len(d.Agents)), map[string]int32{}
	for i, a := range d.Agents {
		value, _ := offers.AttributeOf(a.Hostname, a.Attributes, attribute)
		values[i] = cmp.Or(value, "(none)")
		places[values[i]] = 0
	}
	g := Grouping{Names: SortNaturally(slices.Collect(maps.Keys(places)), func(name *string) string { return *name })}
	for place, name := range g.Names {
		places[name] = int32(place)
	}
	g.Of = convert(values, func(value string) int32 { return places[value] })
	return g
}

// LabelsOf gives an agent's attributes as Mesos writes them, sorted.
func LabelsOf(a AgentLabel) []string {
	labels := make([]string, len(a.Attributes))
	for i, attribute := range a.Attributes {
		labels[i] = attribute.Name + ":" + offers.AttributeText(attribute)
	}
	slices.Sort(labels)
	return labels
}

// JobBriefs returns all jobs. It copies a few figures of each.
func (f *Framework) JobBriefs() ([]JobBrief, error) {
	return read(f, func() ([]JobBrief, error) { return f.core.JobBriefs(), nil })
}

// SortNaturally gives a copy in which node9 comes before node10.
func SortNaturally[T any](items []T, name func(*T) string) []T {
	type keyed struct {
		key  string
		item *T
	}
	order := make([]keyed, len(items))
	for i := range items {
		order[i] = keyed{naturalKey(name(&items[i])), &items[i]}
	}
	slices.SortFunc(order, func(a, b keyed) int { return strings.Compare(a.key, b.key) })
	return convert(order, func(k keyed) T { return *k.item })
}

// naturalKey has each number follow its length.
func naturalKey(name string) string {
	key := make([]byte, 0, 64)
	for name != "" {
		n := 0
		for n < len(name) && '0' <= name[n] && name[n] <= '9' {
			n++
		}
		if n > 0 {
			key = append(key, '0', byte(n))
		}
		n = max(n, 1)
		key, name = append(key, name[:n]...), name[n:]
	}
	return string(key)
}
