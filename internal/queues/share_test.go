package queues_test

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/offers"
)

const unlimited = math.MaxInt64

func memAndCPUs(mem, cpus float64) offers.Quantities {
	return offers.QuantitiesOf(map[string]float64{"mem": mem, "cpus": cpus})
}

func TestDivide(t *testing.T) {
	for name, c := range map[string]struct {
		claims []queues.Claim
		want   []offers.Amount
	}{
		"a minimum and a maximum": {[]queues.Claim{{Weight: 1, Max: unlimited}, {Weight: 1, Min: 40, Max: unlimited}, {Weight: 2, Max: 30}}, []offers.Amount{30, 40, 30}},
		"minimums past the whole": {[]queues.Claim{{Weight: 1, Min: 300, Max: unlimited}, {Weight: 9, Min: 100, Max: unlimited}, {Weight: 1, Max: unlimited}}, []offers.Amount{75, 25, 0}},
		"maximums short of it":    {[]queues.Claim{{Weight: 1, Max: 10}, {Weight: 1, Max: 0}}, []offers.Amount{10, 0}},
		"thirds":                  {[]queues.Claim{{Weight: 1, Max: 100}, {Weight: 1, Max: 100}, {Weight: 1, Max: 100}}, []offers.Amount{34, 33, 33}},
	} {
		if got := queues.Divide(100, c.claims); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestSharesAddUpWithinTheirLimits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		scale := rapid.SampledFrom([]int64{10, 100_000, 1e13}).Draw(t, "scale")
		amount := rapid.Map(rapid.Int64Range(0, scale), func(n int64) offers.Amount { return offers.Amount(n) })
		total := amount.Draw(t, "total")
		claims := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) queues.Claim {
			return queues.Claim{
				Weight: rapid.SampledFrom([]float64{1, 2, 3, 0.001, 1e6}).Draw(t, "weight"),
				Min:    amount.Draw(t, "min") / 4, Max: rapid.OneOf(amount, rapid.Just[offers.Amount](unlimited)).Draw(t, "max"),
			}
		}), 1, 12).Draw(t, "claims")
		shares := queues.Divide(total, claims)
		var sum, least, most offers.Amount
		for i, c := range claims {
			sum, least, most = sum+shares[i], least+min(c.Min, c.Max), most+min(c.Max, total)
		}
		if sum != min(total, most) {
			t.Fatalf("%d add up to %d", shares, sum)
		}
		for i, c := range claims {
			floor := min(c.Min, c.Max)
			if shares[i] < 0 || shares[i] > c.Max || least <= total && shares[i] < floor || least > total && shares[i] > floor {
				t.Fatalf("share %d of %d is outside its limits", i, shares)
			}
			// No claim could take from another and leave both nearer to their weights.
			for k, other := range claims {
				if shares[i] < c.Max && shares[k] > other.Min && float64(shares[i]+2)/c.Weight < float64(shares[k]-2)/other.Weight {
					t.Fatalf("share %d of %d is too small beside share %d", i, shares, k)
				}
			}
		}
	})
}

func TestCPUsDominate(t *testing.T) {
	used, cluster := memAndCPUs(10, 5), memAndCPUs(100, 10)
	if both, mem := queues.DRF.Share(used, cluster), queues.DRF.Share(memAndCPUs(10, 0), cluster); both != 0.5 || mem != 0.1 {
		t.Errorf("the dominant share is %g, and that of the memory %g", both, mem)
	}
}

func TestHeadroom(t *testing.T) {
	fair, used, room := memAndCPUs(4096, 2), memAndCPUs(2048, 2), memAndCPUs(3072, 1)
	for policy, want := range map[queues.Policy]offers.Quantities{queues.DRF: memAndCPUs(2048, 0), queues.Fair: memAndCPUs(2048, 1), queues.FIFO: memAndCPUs(2048, 1)} {
		if got := queues.Headroom(policy, fair, used, room); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", policy, got, want)
		}
	}
}
