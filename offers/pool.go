package offers

import (
	"iter"
	"slices"

	"github.com/tender/tender/protos"
)

// Pool holds offers, merged for each agent and allocation role, and indexed by
// what is free in them. It is not safe for concurrent use.
type Pool struct {
	merged  map[mergeKey]*Merged
	byOffer map[string]*Merged
	// order is by arrival. Entries that have been removed stay until half are.
	order   []*Merged
	shelves map[string]*shelf
	// dimensions numbers the scalars, so that a search compares no names.
	dimensions []string
	mix        mix
}

type mergeKey struct{ agent, role string }

// The dimensions that the index sorts by.
const (
	cpusDimension = iota
	memDimension
	gpusDimension
)

// Agent is what the caller knows of an agent beyond its offers.
type Agent struct {
	// Number is the caller's own, to find its record of the agent quickly.
	Number int
	// HasGPUs is whether the agent has any, free or not.
	HasGPUs bool
}

// Merged is the offers of one agent to one role, which may share an ACCEPT.
type Merged struct {
	// These come first as they are all that a search reads of most agents.
	amounts []Amount // by dimension, of what some request may take
	ports   int
	tagged  bool // whether amounts and ports alone cannot tell what fits
	Agent   Agent

	AgentID, Role string
	// IDs names the offers.
	IDs []protos.OfferID

	contents   []Resources // of each of IDs
	free       parts
	hostname   string
	attributes []protos.Attribute
	shelf      *shelf // nil once removed
	cell       cellKey
	seats      []seat // one for each of the shelf's grids that it is in
}

// Free gives what no request has taken.
func (m *Merged) Free() Resources {
	return Resources{slices.DeleteFunc(Resources{m.free}.takeable(), func(p part) bool { return p.empty() })}
}

// Amount gives how much of a scalar is free, reserved or not.
func (m *Merged) Amount(name string) Amount {
	var total Amount
	for i := range m.free {
		if m.free[i].name == name {
			total += m.free[i].amount
		}
	}
	return total
}

// NewPool returns an empty pool.
func NewPool() *Pool {
	return &Pool{
		merged: map[mergeKey]*Merged{}, byOffer: map[string]*Merged{}, shelves: map[string]*shelf{},
		dimensions: []string{cpusDimension: cpus, memDimension: mem, gpusDimension: gpus, disk},
	}
}

// Len counts the offers in the pool.
func (p *Pool) Len() int { return len(p.byOffer) }

// Add merges an offer with the others of its agent and role. An offer that is
// already there changes nothing. The offer must not change afterwards.
func (p *Pool) Add(offer *protos.Offer, agent Agent) *Merged {
	if m := p.byOffer[offer.ID.Value]; m != nil {
		return m
	}
	contents := FromProto(offer.Resources)
	key := mergeKey{offer.AgentID.Value, offer.AllocationInfo.GetRole()}
	if key.role == "" {
		key.role = "*"
	}
	m := p.merged[key]
	if m == nil {
		if p.shelves[key.role] == nil {
			p.shelves[key.role] = &shelf{}
		}
		m = &Merged{
			AgentID: key.agent, Role: key.role, Agent: agent, free: contents.takeable(),
			hostname: offer.Hostname, attributes: offer.Attributes, shelf: p.shelves[key.role],
		}
		m.shelf.size++
		p.merged[key], p.order = m, append(p.order, m)
	} else {
		m.unseat()
		m.free = m.Free().Add(contents).takeable()
	}
	m.IDs, m.contents = append(m.IDs, offer.ID), append(m.contents, contents)
	p.byOffer[offer.ID.Value] = m
	p.measure(m)
	m.seat()
	return m
}

// Find gives the merged offers that one offer is part of, or nil.
func (p *Pool) Find(offerID string) *Merged { return p.byOffer[offerID] }

// Rescind takes one offer out of the pool, and leaves the agent's others.
func (p *Pool) Rescind(offerID string) {
	m := p.byOffer[offerID]
	if m == nil {
		return
	}
	if len(m.IDs) == 1 {
		p.Remove(m)
		return
	}
	i := slices.Index(m.IDs, protos.OfferID{Value: offerID})
	m.unseat()
	m.free = m.Free().Sub(m.contents[i]).takeable()
	m.IDs, m.contents = slices.Delete(m.IDs, i, i+1), slices.Delete(m.contents, i, i+1)
	delete(p.byOffer, offerID)
	p.measure(m)
	m.seat()
}

// Take takes a request from these offers and no others, if it fits them.
func (p *Pool) Take(m *Merged, request Request) (Match, bool) {
	if m.shelf == nil || !m.free.fits(&request, nil) {
		return Match{}, false
	}
	m.unseat()
	match := m.free.take(&request, Resources{})
	p.measure(m)
	m.seat()
	return match, true
}

// Return puts back what a request has taken from these offers.
func (p *Pool) Return(m *Merged, match Match) {
	m.unseat()
	m.free = m.Free().Add(match.Resources()).takeable()
	p.measure(m)
	m.seat()
}

// Remove takes merged offers out of the pool, to be accepted or declined.
func (p *Pool) Remove(m *Merged) {
	if m.shelf == nil {
		return
	}
	m.unseat()
	if m.shelf.size--; m.shelf.size == 0 {
		delete(p.shelves, m.Role)
	}
	m.shelf = nil
	delete(p.merged, mergeKey{m.AgentID, m.Role})
	for _, id := range m.IDs {
		delete(p.byOffer, id.Value)
	}
	if len(p.order) > 2*len(p.merged) {
		// A new list, as All may be walking the old one.
		p.order = slices.AppendSeq(make([]*Merged, 0, len(p.merged)), p.All())
	}
}

// All yields the merged offers in order of arrival. The caller may remove them meanwhile.
func (p *Pool) All() iter.Seq[*Merged] {
	return func(yield func(*Merged) bool) {
		for _, m := range p.order {
			if m.shelf != nil && !yield(m) {
				return
			}
		}
	}
}

func (p *Pool) dimension(name string) int {
	d := slices.Index(p.dimensions, name)
	if d < 0 {
		d, p.dimensions = len(p.dimensions), append(p.dimensions, name)
	}
	return d
}

// measure derives the figures that a search reads from the free parts.
func (p *Pool) measure(m *Merged) {
	for i := range m.free {
		if m.free[i].amount > 0 {
			p.dimension(m.free[i].name)
		}
	}
	m.amounts = append(m.amounts[:0], make([]Amount, len(p.dimensions))...)
	m.ports, m.tagged = 0, false
	for i := range m.free {
		part := &m.free[i]
		m.tagged = m.tagged || part.tag != nil
		switch {
		case part.tag != nil && !part.tag.plain:
		case part.amount > 0:
			m.amounts[p.dimension(part.name)] += part.amount
		case part.name == ports:
			m.ports += int(part.ranges.Count())
		}
	}
}

// amount allows for dimensions that are newer than m.
func (m *Merged) amount(dimension int) Amount {
	if dimension >= len(m.amounts) {
		return 0
	}
	return m.amounts[dimension]
}
