// Package offers does the arithmetic of Mesos offers: amounts, port ranges and
// role-aware resources, matching a request against them, and a pool that merges
// offers and finds the best one for a request. It does no I/O.
package offers

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Amount is a quantity in thousandths, the precision at which Mesos counts, so
// that 0.1 + 0.2 is exactly 0.3.
type Amount int64

// maxAmount leaves room to add up the amounts of very many agents.
const maxAmount = 1e15

// AmountOf rounds f to thousandths as Mesos does. NaN gives 0, and anything
// beyond a million million is cut to that.
func AmountOf(f float64) Amount {
	if math.IsNaN(f) {
		return 0
	}
	return Amount(min(max(math.Round(f*1000), -maxAmount), maxAmount))
}

// Float gives the amount in whole units.
func (a Amount) Float() float64 { return float64(a) / 1000 }

func (a Amount) String() string { return strconv.FormatFloat(a.Float(), 'f', -1, 64) }

// Quantity is an amount of one scalar resource, whatever its role.
type Quantity struct {
	Name   string
	Amount Amount
}

// Quantities is sorted by name and holds positive amounts only. Its methods do
// not change it.
type Quantities []Quantity

// QuantitiesOf rounds and sorts amounts, and leaves out what is not positive.
func QuantitiesOf(amounts map[string]float64) Quantities {
	var q Quantities
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		if amount := AmountOf(amounts[name]); amount > 0 {
			q = append(q, Quantity{name, amount})
		}
	}
	return q
}

// Get gives the amount of name, or 0.
func (q Quantities) Get(name string) Amount {
	for _, have := range q {
		if have.Name == name {
			return have.Amount
		}
	}
	return 0
}

// Add gives the sum of q and other.
func (q Quantities) Add(other Quantities) Quantities { return q.combine(other, 1) }

// Sub gives q less other. No amount falls below zero.
func (q Quantities) Sub(other Quantities) Quantities { return q.combine(other, -1) }

func (q Quantities) combine(other Quantities, sign Amount) Quantities {
	out := slices.Clone(q)
	for _, o := range other {
		i, found := slices.BinarySearchFunc(out, o.Name, func(have Quantity, name string) int { return strings.Compare(have.Name, name) })
		if !found {
			out = slices.Insert(out, i, Quantity{Name: o.Name})
		}
		out[i].Amount += sign * o.Amount
	}
	return slices.DeleteFunc(out, func(have Quantity) bool { return have.Amount <= 0 })
}

// Floats gives the amounts in whole units, by name.
func (q Quantities) Floats() map[string]float64 {
	floats := make(map[string]float64, len(q))
	for _, have := range q {
		floats[have.Name] = have.Amount.Float()
	}
	return floats
}
