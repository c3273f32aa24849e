package queues

import (
	"math"

	"github.com/tender/tender/offers"
)

// Claim is one sibling's claim on one resource.
type Claim struct {
	Weight   float64
	Min, Max offers.Amount
}

// Divide gives each claim clamp(weight × R, min, max), with R such that the
// shares add up to total. Minimums that exceed the total are scaled down, and
// maximums that fall short of it leave the rest to nobody.
func Divide(total offers.Amount, claims []Claim) []offers.Amount {
	var least, high, heaviest float64
	for _, c := range claims {
		least += float64(min(c.Min, c.Max))
		heaviest = max(heaviest, c.Weight)
		high = max(high, float64(min(c.Max, total))/c.Weight)
	}
	scale := 1.0
	if least > float64(total) {
		scale = float64(total) / least
	}
	share := func(c Claim, r float64) float64 {
		return min(max(c.Weight*r, scale*float64(min(c.Min, c.Max))), float64(c.Max))
	}
	low := 0.0
	// Stop once no share is in doubt by more than a speck, or floats can tell no more.
	for (high-low)*heaviest > 1e-6 {
		middle, sum := (low+high)/2, 0.0
		if middle == low || middle == high {
			break
		}
		for _, c := range claims {
			sum += share(c, middle)
		}
		if sum < float64(total) {
			low = middle
		} else {
			high = middle
		}
	}
	shares, left := make([]offers.Amount, len(claims)), total
	for i, c := range claims {
		// Bisection ends a hair below a share that is whole.
		shares[i] = min(offers.Amount(share(c, low)+1e-4), left)
		left -= shares[i]
	}
	// Thousandths that were rounded away go to the first that lost some.
	for i, c := range claims {
		if left > 0 && float64(shares[i]) < math.Ceil(share(c, high)-1e-4) {
			shares[i]++
			left--
		}
	}
	// So do those that floats cannot hold beside a very large total.
	for i, c := range claims {
		more := min(left, c.Max-shares[i])
		shares[i], left = shares[i]+more, left-more
	}
	return shares
}

// Headroom is how much more a queue can count on: what is left of its fair share,
// within room, which is what its maximums and the cluster leave. Fair and FIFO
// do not share cpus, so for those only room counts.
func Headroom(policy Policy, fairShare, used, room offers.Quantities) offers.Quantities {
	var headroom offers.Quantities
	for _, q := range room {
		if policy == DRF || q.Name != "cpus" {
			q.Amount = min(q.Amount, fairShare.Get(q.Name)-used.Get(q.Name))
		}
		if q.Amount > 0 {
			headroom = append(headroom, q)
		}
	}
	return headroom
}

// Dominant is the largest part that used has of any resource in whole. It ignores
// those that whole does not name.
func Dominant(used offers.Quantities, whole []offers.Quantity) float64 {
	dominant := 0.0
	for _, q := range whole {
		if amount := used.Get(q.Name); amount > 0 {
			dominant = max(dominant, float64(amount)/float64(q.Amount))
		}
	}
	return dominant
}

// Share is what a policy orders by, before weights: the lowest goes first.
func (p Policy) Share(used, capacity offers.Quantities) float64 {
	switch p {
	case Fair:
		return used.Get("mem").Float()
	case FIFO:
		return 0
	}
	return Dominant(used, capacity)
}
