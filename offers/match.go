package offers

import (
	"fmt"
	"math"
	"slices"
)

// Request is what one task needs.
type Request struct {
	Scalars Quantities
	// Ports has an entry for each port: its number, or 0 for any. No number may
	// stand twice.
	Ports []uint32
	// Role lets the task take what is reserved for that role or an ancestor,
	// before what is unreserved. Without one it takes unreserved resources only.
	Role string
	// ReservedOnly forbids unreserved resources.
	ReservedOnly bool
}

func (req *Request) mayTake(t *tag) bool {
	if t == nil {
		return !req.ReservedOnly
	}
	return t.plain && t.openTo(req.Role)
}

// Match is what a request takes.
type Match struct {
	// Scalars has each scalar with the reservation that it came from.
	Scalars Resources
	// Ports is in the order of the request.
	Ports []uint32
	// Reserved is whether any of it came from a reservation.
	Reserved bool

	reservedPorts parts
}

// Resources gives the scalars and the ports, as a launch must name them.
func (m Match) Resources() Resources {
	var numbers Ranges
	for _, port := range m.Ports {
		numbers = append(numbers, Range{uint64(port), uint64(port)})
	}
	reserved := Resources{m.reservedPorts}
	all := m.Scalars.Add(reserved)
	return Resources{all.parts.add(part{name: ports, ranges: numbers.Add(nil).Sub(reserved.Ports())})}
}

// Lack is one reason why a request does not fit: either an amount that is
// missing, or a fixed port that cannot be had.
type Lack struct {
	Resource string
	// Short is how much is missing. A port counts as one whole unit.
	Short Amount
	// Port is the fixed port that cannot be had, if that is the reason.
	Port uint32
	// ReservedFor is the role that has that port, if one does.
	ReservedFor string
}

func (l Lack) String() string {
	switch {
	case l.ReservedFor != "":
		return fmt.Sprintf("port %d is reserved for %s", l.Port, l.ReservedFor)
	case l.Port != 0:
		return fmt.Sprintf("port %d is not offered", l.Port)
	case l.Resource == mem || l.Resource == disk:
		return fmt.Sprintf("short of %s MiB of %s", l.Short, l.Resource)
	case l.Short == onePort && (l.Resource == cpus || l.Resource == gpus || l.Resource == ports):
		return "short of 1 " + l.Resource[:len(l.Resource)-1]
	}
	return fmt.Sprintf("short of %s %s", l.Short, l.Resource)
}

const onePort Amount = 1000

// Match picks what req takes from r or, if it does not fit, gives every reason.
func (r Resources) Match(req Request) (Match, []Lack) {
	free := r.takeable()
	var lacks []Lack
	if !free.fits(&req, &lacks) {
		return Match{}, lacks
	}
	return free.take(&req, Resources{}), nil
}

var notPorts = Ranges{{0, 0}, {math.MaxUint16 + 1, math.MaxUint64}}

// takeable gives a copy that take may change, with real port numbers only.
func (r Resources) takeable() parts {
	free := slices.Clone(r.parts)
	for i := range free {
		if free[i].name == ports {
			free[i].ranges = free[i].ranges.Sub(notPorts)
		}
	}
	return free
}

// fits reports whether req can be taken. Unless lacks is nil, it appends every
// reason why not.
func (ps parts) fits(req *Request, lacks *[]Lack) bool {
	fits := true
	lack := func(l Lack) {
		fits = false
		if lacks != nil {
			*lacks = append(*lacks, l)
		}
	}
	for _, want := range req.Scalars {
		short := want.Amount
		for i := range ps {
			if p := &ps[i]; p.name == want.Name && req.mayTake(p.tag) {
				short -= p.amount
			}
		}
		if short > 0 {
			lack(Lack{Resource: want.Name, Short: short})
		}
	}
	short := len(req.Ports)
	for _, port := range req.Ports {
		if port != 0 && ps.withPort(req, port) == nil {
			short--
			lack(Lack{Resource: ports, Short: onePort, Port: port, ReservedFor: ps.roleOfPort(port)})
		}
	}
	for i := range ps {
		if p := &ps[i]; short > 0 && p.name == ports && req.mayTake(p.tag) {
			short -= int(p.ranges.Count())
		}
	}
	if short > 0 {
		lack(Lack{Resource: ports, Short: Amount(short) * onePort})
	}
	return fits
}

// withPort finds the part from which req may take port, or any port if that is 0.
func (ps parts) withPort(req *Request, port uint32) *part {
	for i := range ps {
		p := &ps[i]
		if len(p.ranges) > 0 && p.name == ports && req.mayTake(p.tag) && (port == 0 || p.ranges.has(uint64(port))) {
			return p
		}
	}
	return nil
}

func (ps parts) roleOfPort(port uint32) string {
	for _, p := range ps {
		if p.name == ports && p.tag != nil && p.ranges.has(uint64(port)) {
			return p.tag.role
		}
	}
	return ""
}

// take removes req, which must fit, and may leave empty parts behind. If the
// caller knows that the scalars will be unreserved it can pass them, ready made,
// so that many tasks share one copy.
func (ps parts) take(req *Request, unreserved Resources) Match {
	m := Match{Scalars: unreserved}
	for _, want := range req.Scalars {
		for i := 0; want.Amount > 0; i++ {
			p := &ps[i]
			if p.amount == 0 || p.name != want.Name || !req.mayTake(p.tag) {
				continue
			}
			amount := min(p.amount, want.Amount)
			p.amount -= amount
			want.Amount -= amount
			if unreserved.IsZero() {
				m.Scalars.parts = m.Scalars.parts.add(part{name: p.name, tag: p.tag, amount: amount})
				m.Reserved = m.Reserved || p.tag != nil
			}
		}
	}
	m.Ports = slices.Clone(req.Ports)
	// Fixed ports go first, or a dynamic one might take their number.
	for _, port := range m.Ports {
		if port != 0 {
			p := ps.withPort(req, port)
			p.ranges = p.ranges.Sub(Ranges{{uint64(port), uint64(port)}})
			m.notePort(p.tag, port)
		}
	}
	for i, port := range m.Ports {
		if port == 0 {
			p := ps.withPort(req, 0)
			m.Ports[i] = uint32(p.ranges[0].Begin)
			if p.ranges[0].Begin++; p.ranges[0].Begin > p.ranges[0].End {
				p.ranges = p.ranges[1:]
			}
			m.notePort(p.tag, m.Ports[i])
		}
	}
	return m
}

func (m *Match) notePort(t *tag, port uint32) {
	if t != nil {
		m.Reserved = true
		m.reservedPorts = m.reservedPorts.add(part{name: ports, tag: t, ranges: Ranges{{uint64(port), uint64(port)}}})
	}
}
