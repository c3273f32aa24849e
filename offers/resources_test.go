package offers_test

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

func TestAmountsAreThousandths(t *testing.T) {
	for f, want := range map[float64]string{0.1: "0.1", 1.0004: "1", 1.0006: "1.001", 131072: "131072", math.NaN(): "0", math.Inf(1): "1000000000000"} {
		if got := offers.AmountOf(f).String(); got != want {
			t.Errorf("%v is %s, want %s", f, got, want)
		}
	}
}

func TestQuantities(t *testing.T) {
	a := offers.QuantitiesOf(map[string]float64{"mem": 64, "cpus": 0.1, "gpus": 0, "disk": -1})
	b := offers.QuantitiesOf(map[string]float64{"mem": 100, "cpus": 0.2, "disk": 1})
	for _, c := range []struct{ got, want offers.Quantities }{
		{a.Add(b), offers.Quantities{{"cpus", 300}, {"disk", 1000}, {"mem", 164000}}},
		{b.Sub(a), offers.Quantities{{"cpus", 100}, {"disk", 1000}, {"mem", 36000}}},
		{a.Sub(b), nil},
		{a, offers.Quantities{{"cpus", 100}, {"mem", 64000}}},
		{offers.QuantitiesOf(b.Floats()), b},
	} {
		if !slices.Equal(c.got, c.want) {
			t.Errorf("got %v, want %v", c.got, c.want)
		}
	}
}

func checkCanonical(t *rapid.T, r offers.Ranges) {
	for i, x := range r {
		if x.Begin > x.End || i > 0 && (x.Begin <= r[i-1].End || x.Begin-r[i-1].End == 1) {
			t.Fatalf("%v is not sorted, joined and without empty ranges", r)
		}
	}
}

func TestRangesAreSetsOfNumbers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		base := rapid.SampledFrom([]uint64{0, math.MaxUint64 - 31}).Draw(t, "base")
		bits := func(r offers.Ranges) (set uint32, count uint64) {
			for n := range uint64(32) {
				if slices.ContainsFunc(r, func(x offers.Range) bool { return x.Begin <= base+n && base+n <= x.End }) {
					set, count = set|1<<n, count+1
				}
			}
			return set, count
		}
		untidy := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) offers.Range {
			begin := rapid.IntRange(0, 31).Draw(t, "begin")
			return offers.Range{Begin: base + uint64(begin), End: base + uint64(min(31, max(0, begin+rapid.IntRange(-2, 9).Draw(t, "more"))))}
		}), 0, 6)
		rawA, rawB := offers.Ranges(untidy.Draw(t, "a")), offers.Ranges(untidy.Draw(t, "b"))
		x, _ := bits(rawA)
		y, _ := bits(rawB)
		a, b := rawA.Add(nil), rawB.Add(nil)
		for _, c := range []struct {
			got  offers.Ranges
			want uint32
		}{{rawA.Add(rawB), x | y}, {a.Sub(b), x &^ y}, {a, x}, {b, y}} {
			checkCanonical(t, c.got)
			if set, count := bits(c.got); set != c.want || c.got.Count() != count {
				t.Fatalf("%v counts %d and is %b, want %b", c.got, c.got.Count(), set, c.want)
			}
		}
		if a.Contains(b) != (y&^x == 0) {
			t.Fatalf("%v.Contains(%v) = %t", a, b, a.Contains(b))
		}
	})
	if got := (offers.Ranges{{0, math.MaxUint64}}).Count(); got != math.MaxUint64 {
		t.Errorf("all numbers count as %d", got)
	}
}

func TestAddingAndSubtractingCreateAndLoseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		listA, listB := drawList(t, 100), drawList(t, 100)
		a, b, x, y := offers.FromProto(listA), offers.FromProto(listB), ledgerOfList(listA), ledgerOfList(listB)
		for i, c := range []struct {
			got  offers.Resources
			want ledger
		}{{a.Add(b), x.plus(y, 1)}, {a.Sub(b), x.plus(y, -1)}, {a.Sub(b).Add(a.Sub(a.Sub(b))), x}, {a, x}, {b, y}} {
			if got := ledgerOf(c.got); !maps.Equal(got, c.want) || c.got.IsZero() != (len(got) == 0) {
				t.Fatalf("case %d: got %v, want %v", i, got, c.want)
			}
			for _, r := range c.got.Proto("") {
				checkCanonical(t, rangesOf(r))
			}
		}
		if a.Contains(b) != x.contains(y) || !a.Add(b).Contains(a) || !a.Contains(a.Sub(b)) {
			t.Fatalf("Contains is wrong about %v and %v", a, b)
		}
	})
}

func rangesOf(r protos.Resource) (ranges offers.Ranges) {
	for _, x := range r.Ranges.GetRange() {
		ranges = append(ranges, offers.Range{Begin: x.Begin, End: x.End})
	}
	return ranges
}

func twoCPUs(r protos.Resource) []protos.Resource {
	r.Name, r.Scalar = "cpus", &protos.Value_Scalar{Value: 2}
	return []protos.Resource{r}
}

func TestBothSpellingsOfAReservation(t *testing.T) {
	dynamic := reserved("prod", "a", "b")
	for name, c := range map[string]struct{ old, current protos.Resource }{
		"unreserved": {protos.Resource{Role: new("*")}, protos.Resource{}},
		"static":     {protos.Resource{Role: new("prod")}, stack(reserved("prod"))},
		"dynamic": {
			protos.Resource{Role: new("prod"), Reservation: &protos.Resource_ReservationInfo{Principal: dynamic.Principal, Labels: dynamic.Labels}},
			stack(dynamic),
		},
	} {
		old, current := offers.FromProto(twoCPUs(c.old)), offers.FromProto(twoCPUs(c.current))
		c.current.AllocationInfo = &protos.Resource_AllocationInfo{Role: new("prod")}
		if got := old.Proto("prod"); !reflect.DeepEqual(got, twoCPUs(c.current)) || !old.Sub(current).IsZero() || !offers.FromProto(got).Contains(old) {
			t.Errorf("%s: the old spelling gives %v", name, got)
		}
	}
	ab := offers.FromProto(twoCPUs(stack(dynamic)))
	if !ab.Contains(offers.FromProto(twoCPUs(stack(reserved("prod", "b", "a"))))) || ab.Contains(offers.FromProto(twoCPUs(stack(reserved("prod", "a"))))) {
		t.Error("labels must tell reservations apart, whatever their order")
	}
}

func TestReadLeavesOutWhatCannotBeUsed(t *testing.T) {
	got := offers.FromProto([]protos.Resource{
		{Name: "cpus", Scalar: &protos.Value_Scalar{Value: -1}},
		{Name: "cpus", Scalar: &protos.Value_Scalar{Value: math.NaN()}},
		{Name: "cpus", Scalar: &protos.Value_Scalar{Value: 1}},
		{Name: "mem"},
		{Name: "ports", Type: protos.Value_RANGES},
		{Name: "ports", Type: protos.Value_RANGES, Ranges: &protos.Value_Ranges{Range: []protos.Value_Range{{Begin: 9, End: 1}}}},
		{Name: "bugs", Type: protos.Value_SET, Set: &protos.Value_Set{Item: []string{"a"}}},
		{Name: "new", Type: 9},
	})
	if got.String() != "cpus:1" {
		t.Errorf("got %s", got)
	}
}

func TestForAndWithoutPorts(t *testing.T) {
	r := parse(t, "cpus:1;cpus(a):2;cpus(a/b):3;cpus(ab):4")
	for role, want := range map[string]string{"*": "cpus:1", "a": "cpus(a):2;cpus:1", "a/b/c": "cpus(a/b):3;cpus(a):2;cpus:1", "ab": "cpus(ab):4;cpus:1"} {
		if got := r.For(role).String(); got != want {
			t.Errorf("for %s: got %s, want %s", role, got, want)
		}
	}
	if got := parse(t, "ids:[1-9];ports:[1-4];ports(a):[5-9]").WithoutPorts(offers.Ranges{{4, 5}}).String(); got != "ids:[1-9];ports(a):[6-9];ports:[1-3]" {
		t.Errorf("got %s", got)
	}
}
