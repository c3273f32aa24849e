package offers

import (
	"slices"
	"strings"

	"github.com/tender/tender/protos"
)

// The resources that Mesos itself knows.
const (
	cpus  = "cpus"
	mem   = "mem"
	disk  = "disk"
	gpus  = "gpus"
	ports = "ports"
)

// Resources is a collection of scalars and ranges that keeps apart whatever
// Mesos keeps apart: roles, the labels of reservations, volumes, revocable
// resources. The zero value is empty, and no method changes its receiver.
type Resources struct {
	parts parts
}

// part is an amount or, if it has ranges, those.
type part struct {
	name   string
	tag    *tag
	amount Amount
	ranges Ranges
}

func (p *part) empty() bool { return p.amount <= 0 && len(p.ranges) == 0 }

// parts is sorted by compareParts.
type parts []part

func compareParts(a, b part) int {
	if a.name != b.name {
		return strings.Compare(a.name, b.name)
	}
	if c := compareTags(a.tag, b.tag); c != 0 {
		return c
	}
	// A scalar and a range of one name are two resources.
	return min(len(a.ranges), 1) - min(len(b.ranges), 1)
}

// add may change the list, but never the ranges in it.
func (ps parts) add(p part) parts {
	if p.empty() {
		return ps
	}
	i, found := slices.BinarySearchFunc(ps, p, compareParts)
	if !found {
		return slices.Insert(ps, i, p)
	}
	ps[i].amount += p.amount
	ps[i].ranges = ps[i].ranges.Add(p.ranges)
	return ps
}

// FromProto gathers a list of Mesos resources, in either spelling of a reservation.
// It leaves out sets, which no request can ask for, and amounts that are not
// positive. The result shares reservations with list, which must not change.
func FromProto(list []protos.Resource) Resources {
	ps := make(parts, 0, len(list))
	for i := range list {
		r := &list[i]
		switch r.Type {
		case protos.Value_SCALAR:
			ps = ps.add(part{name: r.Name, tag: tagOf(r), amount: AmountOf(r.Scalar.GetValue())})
		case protos.Value_RANGES:
			ps = ps.add(part{name: r.Name, tag: tagOf(r), ranges: readRanges(r.Ranges)})
		case protos.Value_SET, protos.Value_TEXT:
		}
	}
	return Resources{ps}
}

// Proto names each part as it was offered, with the reservations stack. Unless
// allocationRole is empty, the parts are marked as allocated to it.
func (r Resources) Proto(allocationRole string) []protos.Resource {
	list := r.Fill(nil)
	if allocationRole != "" {
		allocation := &protos.Resource_AllocationInfo{Role: new(allocationRole)}
		for i := range list {
			list[i].AllocationInfo = allocation
		}
	}
	return list
}

// Fill is Proto without a role. It overwrites list, which an earlier call has
// returned, so that a loop need not allocate.
func (r Resources) Fill(list []protos.Resource) []protos.Resource {
	list = slices.Grow(list[:0], len(r.parts))[:len(r.parts)]
	for i := range r.parts {
		p, out := &r.parts[i], &list[i]
		scalar := out.Scalar
		if *out = (protos.Resource{}); p.tag != nil {
			*out = p.tag.offered
		}
		out.Name = p.name
		if len(p.ranges) > 0 {
			out.Type, out.Ranges = protos.Value_RANGES, p.ranges.proto()
			continue
		}
		if scalar == nil {
			scalar = &protos.Value_Scalar{}
		}
		out.Type, out.Scalar, scalar.Value = protos.Value_SCALAR, scalar, p.amount.Float()
	}
	return list
}

// Add gives the sum of r and other.
func (r Resources) Add(other Resources) Resources {
	ps := slices.Clone(r.parts)
	for _, p := range other.parts {
		ps = ps.add(p)
	}
	return Resources{ps}
}

// Sub gives r less other. What r does not have is ignored.
func (r Resources) Sub(other Resources) Resources {
	ps := slices.Clone(r.parts)
	for _, p := range other.parts {
		if i, found := slices.BinarySearchFunc(r.parts, p, compareParts); found {
			ps[i].amount -= p.amount
			ps[i].ranges = ps[i].ranges.Sub(p.ranges)
		}
	}
	return Resources{slices.DeleteFunc(ps, func(p part) bool { return p.empty() })}
}

// Contains reports whether all of other is in r.
func (r Resources) Contains(other Resources) bool {
	for _, p := range other.parts {
		i, found := slices.BinarySearchFunc(r.parts, p, compareParts)
		if !found || r.parts[i].amount < p.amount || !r.parts[i].ranges.Contains(p.ranges) {
			return false
		}
	}
	return true
}

// AnyReserved reports whether any part of r is reserved for a role.
func (r Resources) AnyReserved() bool {
	return slices.ContainsFunc(r.parts, func(p part) bool { return p.tag != nil && p.tag.role != "" })
}

// IsZero reports whether r is empty.
func (r Resources) IsZero() bool { return len(r.parts) == 0 }

// For gives the part of r that Mesos may offer to role: what is unreserved, and
// what is reserved for that role or an ancestor.
func (r Resources) For(role string) Resources {
	return Resources{slices.DeleteFunc(slices.Clone(r.parts), func(p part) bool { return !p.tag.openTo(role) })}
}

// WithoutPorts gives r less these port numbers, whatever their roles.
func (r Resources) WithoutPorts(numbers Ranges) Resources {
	var taken parts
	for _, p := range r.parts {
		if p.name == ports {
			taken = taken.add(part{name: ports, tag: p.tag, ranges: numbers})
		}
	}
	return r.Sub(Resources{taken})
}

// Scalars adds up each scalar over all roles.
func (r Resources) Scalars() Quantities {
	q := make(Quantities, 0, len(r.parts))
	for _, p := range r.parts {
		switch last := len(q) - 1; {
		case p.amount == 0:
		case last >= 0 && q[last].Name == p.name:
			q[last].Amount += p.amount
		default:
			q = append(q, Quantity{p.name, p.amount})
		}
	}
	return q
}

// Ports gives the ports of all roles.
func (r Resources) Ports() Ranges {
	var all Ranges
	for _, p := range r.parts {
		if p.name == ports {
			all = all.Add(p.ranges)
		}
	}
	return all
}

// String gives the syntax that Parse reads. That syntax has no place for a
// reservation's labels or a disk's details, so they are left out.
func (r Resources) String() string {
	words := make([]string, len(r.parts))
	for i, p := range r.parts {
		name, value := p.name, p.amount.String()
		if p.tag != nil && p.tag.role != "" {
			name += "(" + p.tag.role + ")"
		}
		if len(p.ranges) > 0 {
			value = p.ranges.String()
		}
		words[i] = name + ":" + value
	}
	return strings.Join(words, ";")
}
