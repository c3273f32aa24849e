package offers_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

// held is the plain model of an agent's offers to one role.
type held struct {
	merged  *offers.Merged
	agent   int
	role    string
	ids     []protos.OfferID
	free    ledger
	offered map[string]ledger
	taken   []offers.Match
}

// scan is a pool, and a list of the same offers that is searched from end to end.
type scan struct {
	pool   *offers.Pool
	held   []*held
	offers int
}

func hasGPUs(agent int) bool { return agent >= 6 }

// attribute gives "" for the agents that lack it.
func attribute(agent int, name string) string {
	if name == "hostname" {
		return fmt.Sprint("h", agent)
	}
	return []string{"r0", "r1", "r2", ""}[agent%4]
}

func newOffer(id string, agent int, role string, list []protos.Resource) *protos.Offer {
	o := &protos.Offer{
		ID: protos.OfferID{Value: id}, AgentID: protos.AgentID{Value: fmt.Sprint("S", agent)}, Hostname: attribute(agent, "hostname"),
		Resources: list, AllocationInfo: &protos.Resource_AllocationInfo{Role: &role},
	}
	if rack := attribute(agent, "rack"); rack != "" {
		o.Attributes = []protos.Attribute{{Name: "rack", Type: protos.Value_TEXT, Text: &protos.Value_Text{Value: rack}}}
	}
	return o
}

var offeredTo = rapid.SampledFrom([]string{"a", "a", "a", "b"})

func (s *scan) add(t *rapid.T) {
	agent, role := rapid.IntRange(0, 8).Draw(t, "agent"), offeredTo.Draw(t, "role")
	i := slices.IndexFunc(s.held, func(h *held) bool { return h.agent == agent && h.role == role })
	s.offers++
	firstPort := uint64(100)
	if i >= 0 {
		firstPort += 100 * uint64(s.offers) // no port is in two offers
	}
	list := slices.DeleteFunc(drawList(t, firstPort), func(r protos.Resource) bool { return r.Name == "gpus" && !hasGPUs(agent) })
	o := newOffer(fmt.Sprint("o", s.offers), agent, role, list)
	m := s.pool.Add(o, offers.Agent{Number: agent, HasGPUs: hasGPUs(agent)})
	if s.pool.Add(o, m.Agent) != m {
		t.Fatalf("an offer that came twice was not recognized")
	}
	if i < 0 {
		i, s.held = len(s.held), append(s.held, &held{merged: m, agent: agent, role: role, offered: map[string]ledger{}})
	}
	h := s.held[i]
	h.offered[o.ID.Value] = ledgerOfList(list)
	h.ids, h.free = append(h.ids, o.ID), h.free.plus(h.offered[o.ID.Value], 1)
}

func (s *scan) withdraw(t *rapid.T) {
	if len(s.held) == 0 {
		s.pool.Rescind("none")
		return
	}
	h := s.held[rapid.IntRange(0, len(s.held)-1).Draw(t, "which")]
	id := rapid.SampledFrom(h.ids).Draw(t, "offer")
	if rapid.Bool().Draw(t, "all") {
		s.pool.Remove(h.merged)
		s.pool.Remove(h.merged)
		h.ids = nil
	} else {
		s.pool.Rescind(id.Value)
		h.taken = nil // some of it may have been that offer's
		h.ids, h.free = slices.DeleteFunc(h.ids, func(other protos.OfferID) bool { return other == id }), h.free.plus(h.offered[id.Value], -1)
	}
	if s.pool.Find(id.Value) != nil {
		t.Fatalf("%s is still there", id.Value)
	}
	s.held = slices.DeleteFunc(s.held, func(h *held) bool { return len(h.ids) == 0 })
}

func (s *scan) search(t *rapid.T) {
	q := offers.Query{Request: drawRequest(t), OfferedTo: offeredTo.Draw(t, "role")}
	if q.Attribute = rapid.SampledFrom([]string{"", "", "rack", "hostname"}).Draw(t, "attribute"); q.Attribute != "" {
		for _, agent := range rapid.SliceOfN(rapid.IntRange(0, 8), 0, 6).Draw(t, "values") {
			q.Values = append(q.Values, attribute(agent, q.Attribute))
		}
	}
	load, limit := rapid.SliceOfN(rapid.IntRange(0, 3), 9, 9).Draw(t, "loads"), 1000
	if rapid.Bool().Draw(t, "limited") {
		limit = rapid.IntRange(1, 5).Draw(t, "limit")
		q.Allow = func(m *offers.Merged) bool { return load[m.Agent.Number] < limit }
	}
	if rapid.Bool().Draw(t, "spread") {
		q.Load = func(m *offers.Merged) int { return load[m.Agent.Number] }
	}
	cost := rapid.SliceOfN(rapid.Float64Range(0, 2), 9, 9).Draw(t, "costs")
	if rapid.Bool().Draw(t, "priced") {
		q.Cost = func(m *offers.Merged) float64 { return cost[m.Agent.Number] }
	}
	search := s.pool.Search(q)
	defer search.Close()
	for range rapid.IntRange(1, 12).Draw(t, "takes") {
		fitting := slices.DeleteFunc(slices.Clone(s.held), func(h *held) bool {
			value := attribute(h.agent, q.Attribute)
			return h.role != q.OfferedTo || load[h.agent] >= limit || !h.free.fits(q.Request) ||
				q.Attribute != "" && (value == "" || !slices.Contains(q.Values, value))
		})
		m, match := search.Take()
		if m == nil && len(fitting) == 0 {
			return
		}
		i := slices.IndexFunc(fitting, func(h *held) bool { return h.merged == m })
		if i < 0 {
			t.Fatalf("got %+v, which is none of the %d that fit", m, len(fitting))
		}
		h := fitting[i]
		for _, other := range fitting {
			if hasGPUs(h.agent) && !hasGPUs(other.agent) {
				t.Fatalf("took GPU agent %d while %d has room", h.agent, other.agent)
			}
			if q.Load != nil && hasGPUs(h.agent) == hasGPUs(other.agent) && load[other.agent] < load[h.agent] {
				t.Fatalf("spread to agent %d, not %d, with loads %v", h.agent, other.agent, load)
			}
			if q.Load != nil && q.Cost != nil && hasGPUs(h.agent) == hasGPUs(other.agent) && load[other.agent] == load[h.agent] && cost[other.agent] < cost[h.agent] {
				t.Fatalf("spread to agent %d, not %d, with costs %v", h.agent, other.agent, cost)
			}
		}
		checkMatch(t, h.free, q.Request, match)
		h.free, h.taken = h.free.plus(ledgerOf(match.Resources()), -1), append(h.taken, match)
		load[h.agent]++
		cost[h.agent] += 0.5
		if rapid.IntRange(0, 3).Draw(t, "rewind") == 3 {
			search.Rewind()
		}
	}
}

func (s *scan) giveBack(t *rapid.T) {
	for _, h := range s.held {
		h.taken = slices.DeleteFunc(h.taken, func(match offers.Match) bool {
			returned := rapid.Bool().Draw(t, "returned")
			if returned {
				s.pool.Return(h.merged, match)
				h.free = h.free.plus(ledgerOf(match.Resources()), 1)
			}
			return returned
		})
	}
}

func (s *scan) expect(t *rapid.T) {
	s.pool.Expect(offers.FromProto(drawList(t, 100)).Scalars(), offers.FromProto(drawList(t, 100)).Scalars())
}

func (s *scan) check(t *rapid.T) {
	all, count := slices.Collect(s.pool.All()), 0
	if !slices.EqualFunc(all, s.held, func(m *offers.Merged, h *held) bool { return m == h.merged }) {
		t.Fatalf("the pool yields %d, not the %d in order of arrival", len(all), len(s.held))
	}
	for _, h := range s.held {
		m := h.merged
		count += len(h.ids)
		if !slices.Equal(m.IDs, h.ids) || m.Role != h.role || s.pool.Find(h.ids[0].Value) != m {
			t.Fatalf("got offers %v to %s, want %v to %s", m.IDs, m.Role, h.ids, h.role)
		}
		if got := ledgerOf(m.Free()); !maps.Equal(got, h.free) || m.Amount("cpus") != m.Free().Scalars().Get("cpus") {
			t.Fatalf("agent %d has %v, want %v", h.agent, got, h.free)
		}
	}
	if s.pool.Len() != count {
		t.Fatalf("%d offers, want %d", s.pool.Len(), count)
	}
}

func TestThePoolAgreesWithAPlainScan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &scan{pool: offers.NewPool()}
		for range rapid.IntRange(0, 15).Draw(t, "first offers") {
			s.add(t)
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": s.add, "withdraw": s.withdraw, "search": s.search, "search again": s.search, "return": s.giveBack, "expect": s.expect, "": s.check,
		})
	})
}

func poolOf(t *testing.T, agents ...string) *offers.Pool {
	pool := offers.NewPool()
	for i, text := range agents {
		pool.Add(newOffer(fmt.Sprint("o", i), i, "a", parse(t, text).Proto("a")), offers.Agent{Number: i})
	}
	return pool
}

func TestWhichAgentsComeFirst(t *testing.T) {
	for name, c := range map[string]struct {
		agents          []string
		request, demand string
		spread          bool
		want            []int
	}{
		"packing fills the fullest": {
			agents: []string{"cpus:8", "cpus:2", "cpus:0.5", "cpus:4"}, request: "cpus:1", want: []int{1, 1, 3, 3, 3, 3, 0},
		},
		"packing strands no cpus for lack of memory": {
			agents: []string{"cpus:4;mem:4096", "cpus:8;mem:32768"}, request: "cpus:1;mem:4096", demand: "cpus:12;mem:12288", want: []int{1},
		},
		"spreading takes turns, the emptiest first": {
			agents: []string{"cpus:2", "cpus:16", "cpus:8"}, request: "cpus:1", spread: true, want: []int{1, 2, 0, 1, 2, 0, 1, 2},
		},
		"free GPUs mark a GPU agent": {
			agents: []string{"cpus:1;gpus:1", "cpus:2"}, request: "cpus:1", want: []int{1, 1, 0},
		},
	} {
		pool, load := poolOf(t, c.agents...), map[int]int{}
		pool.Expect(scalars(t, c.demand), scalars(t, "cpus:12;mem:36864"))
		q := offers.Query{Request: offers.Request{Scalars: scalars(t, c.request)}, OfferedTo: "a"}
		if c.spread {
			q.Load = func(m *offers.Merged) int { return load[m.Agent.Number] }
		}
		search := pool.Search(q)
		var got []int
		for range c.want {
			if m, _ := search.Take(); m != nil {
				got = append(got, m.Agent.Number)
				load[m.Agent.Number]++
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestACostIsAskedOfFewAgents(t *testing.T) {
	asked := 0
	m, _ := poolOf(t, slices.Repeat([]string{"cpus:1"}, 1000)...).Search(offers.Query{
		Request: offers.Request{Scalars: scalars(t, "cpus:1")}, OfferedTo: "a",
		Load: func(*offers.Merged) int { return 0 }, Cost: func(*offers.Merged) float64 { asked++; return 0 },
	}).Take()
	if m == nil || asked > 100 {
		t.Errorf("got %v after asking %d agents", m, asked)
	}
}

func TestOffersMayBeRemovedWhileWalking(t *testing.T) {
	pool, seen := poolOf(t, slices.Repeat([]string{"cpus:1"}, 9)...), 0
	for m := range pool.All() {
		seen++
		pool.Remove(m)
	}
	if seen != 9 || pool.Len() != 0 {
		t.Errorf("saw %d of 9, and %d are left", seen, pool.Len())
	}
}
