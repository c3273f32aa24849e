package offers_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

func parse(t rapid.TB, text string) offers.Resources {
	t.Helper()
	r, err := offers.Parse(text)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return r
}

func scalars(t rapid.TB, text string) offers.Quantities { return parse(t, text).Scalars() }

func reserved(role string, labels ...string) protos.Resource_ReservationInfo {
	r := protos.Resource_ReservationInfo{Type: new(protos.Resource_ReservationInfo_STATIC), Role: &role}
	if len(labels) > 0 {
		r.Type, r.Principal, r.Labels = new(protos.Resource_ReservationInfo_DYNAMIC), new("ops"), &protos.Labels{}
		for _, key := range labels {
			r.Labels.Labels = append(r.Labels.Labels, protos.Label{Key: key, Value: new("v")})
		}
	}
	return r
}

func stack(reservations ...protos.Resource_ReservationInfo) protos.Resource {
	return protos.Resource{Reservations: reservations}
}

// kind is one of the ways in which resources of one name differ.
type kind struct {
	protos.Resource
	// takers are the roles, of those that the tests use, that may take it.
	takers []string
}

var (
	roles = []string{"", "prod", "prod/web", "production"}
	// kinds starts with the unreserved.
	kinds = []kind{
		{protos.Resource{}, roles},
		{stack(reserved("prod")), []string{"prod", "prod/web"}},
		{stack(reserved("prod", "team")), []string{"prod", "prod/web"}},
		{stack(reserved("prod"), reserved("prod/web", "team")), []string{"prod/web"}},
		{stack(reserved("production")), []string{"production"}},
		{stack(reserved("prod", "team", "tender.instance")), nil},
		{protos.Resource{Revocable: &protos.Resource_RevocableInfo{}}, nil},
		{protos.Resource{Reservations: []protos.Resource_ReservationInfo{reserved("prod")}, Disk: &protos.Resource_DiskInfo{
			Persistence: &protos.Resource_DiskInfo_Persistence{ID: "data"},
		}}, nil},
		{protos.Resource{Disk: &protos.Resource_DiskInfo{Source: &protos.Resource_DiskInfo_Source{Type: protos.Resource_DiskInfo_Source_MOUNT}}}, nil},
	}
	scalarNames = []string{"cpus", "disk", "gpus", "licences", "mem"}
)

// ledger is the plain model of resources: thousandths of each scalar, and 1 for each port.
type ledger map[entry]int64

type entry struct {
	name string
	kind int
	port uint64
}

var kindByText = func() map[string]int {
	byText := map[string]int{}
	for i, k := range kinds {
		byText[k.String()] = i
	}
	return byText
}()

func ledgerOfList(list []protos.Resource) ledger {
	l := ledger{}
	for _, r := range list {
		bare := r
		bare.Name, bare.Type, bare.Scalar, bare.Ranges, bare.AllocationInfo = "", 0, nil, nil, nil
		k, found := kindByText[bare.String()]
		if !found {
			panic(fmt.Sprintf("%v was never offered", &r))
		}
		if r.Scalar != nil {
			l[entry{r.Name, k, 0}] += int64(r.Scalar.Value*1000 + 0.5)
		}
		for _, x := range r.Ranges.GetRange() {
			for port := x.Begin; port <= x.End; port++ {
				l[entry{r.Name, k, port}] = 1
			}
		}
	}
	return l
}

func ledgerOf(r offers.Resources) ledger { return ledgerOfList(r.Proto("")) }

func (l ledger) plus(other ledger, sign int64) ledger {
	out := ledger{}
	maps.Copy(out, l)
	for e, n := range other {
		if out[e] += sign * n; out[e] <= 0 {
			delete(out, e)
		} else if e.port != 0 {
			out[e] = 1
		}
	}
	return out
}

func (l ledger) contains(other ledger) bool { return len(other.plus(l, -1)) == 0 }

func mayTake(req offers.Request, e entry) bool {
	return slices.Contains(kinds[e.kind].takers, req.Role) && (e.kind != 0 || !req.ReservedOnly)
}

func (l ledger) fits(req offers.Request) bool {
	have, ports := map[string]int64{}, map[uint32]bool{0: true}
	for e, n := range l {
		if mayTake(req, e) {
			have[e.name] += n
			ports[uint32(e.port)] = true
		}
	}
	return have["ports"] >= int64(len(req.Ports)) &&
		!slices.ContainsFunc(req.Ports, func(port uint32) bool { return !ports[port] }) &&
		!slices.ContainsFunc(req.Scalars, func(q offers.Quantity) bool { return have[q.Name] < int64(q.Amount) })
}

// checkMatch checks that a match is inside free, is exactly the request, and takes reservations first.
func checkMatch(t *rapid.T, free ledger, req offers.Request, m offers.Match) {
	taken := ledgerOf(m.Resources())
	if !free.contains(taken) {
		t.Fatalf("%v is not inside %v", taken, free)
	}
	if !slices.Equal(m.Resources().Scalars(), req.Scalars) || !slices.Equal(m.Scalars.Scalars(), req.Scalars) {
		t.Fatalf("%v is not %v", m.Resources(), req.Scalars)
	}
	ports := m.Resources().Ports()
	if len(m.Ports) != len(req.Ports) || ports.Count() != uint64(len(req.Ports)) {
		t.Fatalf("ports %v and %v for %v", m.Ports, ports, req.Ports)
	}
	for i, port := range m.Ports {
		if req.Ports[i] != 0 && req.Ports[i] != port || !ports.Contains(offers.Ranges{{uint64(port), uint64(port)}}) {
			t.Fatalf("ports %v and %v for %v", m.Ports, ports, req.Ports)
		}
	}
	anyReserved, left := false, free.plus(taken, -1)
	for e := range taken {
		if !mayTake(req, e) {
			t.Fatalf("%+v took %v", req, &kinds[e.kind].Resource)
		}
		anyReserved = anyReserved || e.kind != 0
		fixed := e.port != 0 && slices.Contains(req.Ports, uint32(e.port))
		for other := range left {
			if e.kind == 0 && !fixed && other.name == e.name && other.kind != 0 && mayTake(req, other) {
				t.Fatalf("took unreserved %s, and left a reservation", e.name)
			}
		}
	}
	if m.Reserved != anyReserved {
		t.Fatalf("Reserved is %t for %v", m.Reserved, m.Resources())
	}
}

// drawList draws resources in any order and with repeats. As in Mesos, a port has one kind.
func drawList(t *rapid.T, firstPort uint64) []protos.Resource {
	var list []protos.Resource
	lastKind := rapid.SampledFrom([]int{0, 0, 2, len(kinds) - 1}).Draw(t, "last kind")
	for range rapid.IntRange(0, 10).Draw(t, "parts") {
		k := rapid.IntRange(0, lastKind).Draw(t, "kind")
		r := kinds[k].Resource
		if r.Name = rapid.SampledFrom(append(strings.Fields("cpus mem ports ports"), scalarNames...)).Draw(t, "name"); r.Name == "ports" {
			begin := firstPort + uint64(10*k) + rapid.Uint64Range(0, 5).Draw(t, "begin")
			r.Type, r.Ranges = protos.Value_RANGES, &protos.Value_Ranges{Range: []protos.Value_Range{{Begin: begin, End: begin + rapid.Uint64Range(0, 4).Draw(t, "more")}}}
		} else {
			r.Scalar = &protos.Value_Scalar{Value: float64(rapid.IntRange(1, 80).Draw(t, "tenths")) / 10}
		}
		list = append(list, r)
	}
	return list
}

func drawRequest(t *rapid.T) offers.Request {
	amounts := map[string]float64{}
	for range rapid.IntRange(1, 2).Draw(t, "scalars") {
		amounts[rapid.SampledFrom(append(strings.Fields("cpus mem"), scalarNames...)).Draw(t, "name")] = float64(rapid.IntRange(1, 30).Draw(t, "tenths")) / 10
	}
	req := offers.Request{Scalars: offers.QuantitiesOf(amounts), Role: rapid.SampledFrom(roles).Draw(t, "role")}
	req.ReservedOnly = req.Role != "" && rapid.IntRange(0, 4).Draw(t, "reserved only") == 4
	for range rapid.SampledFrom([]int{0, 0, 1, 2, 3}).Draw(t, "ports") {
		if port := rapid.SampledFrom([]uint32{0, 0, 0, 100, 101, 103, 111}).Draw(t, "port"); port == 0 || !slices.Contains(req.Ports, port) {
			req.Ports = append(req.Ports, port)
		}
	}
	return req
}
