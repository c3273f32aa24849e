package localcluster

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

var oneAgent = []string{"cpus:4;mem:1024"}

func TestFilterLastsAsLongAsMesosSays(t *testing.T) {
	for asked, want := range map[float64]time.Duration{0.01: time.Second, 30: 30 * time.Second, -1: 5 * time.Second, 1e18: longestFilter} {
		withMaster(t, oneAgent, func(t *testing.T, m *master) {
			p := subscribed(m, frameworkInfo("", "a"))
			p.call(declineCall(p.offer(t), asked))
			p.wait(want - 2*batchDelay)
			p.wantOffers(t)
			p.wait(batchDelay)
			p.wantOffers(t, oneAgent[0])
		})
	}
}

func TestFilterYieldsToMoreResources(t *testing.T) {
	withMaster(t, oneAgent, func(t *testing.T, m *master) {
		p := subscribed(m, frameworkInfo("", "a"))
		o := p.offer(t)
		p.call(acceptCall(o, taskInfo("t", o, "cpus:1", "")))
		p.call(declineCall(p.offer(t), 600))
		p.wantOffers(t)
		p.call(killCall("t"))
		p.wantOffers(t, oneAgent[0])
	})
}

func TestFiltersAndRevivesAreForOneRole(t *testing.T) {
	withMaster(t, oneAgent, func(t *testing.T, m *master) {
		p := subscribed(m, frameworkInfo("", "a", "b"))
		p.call(declineCall(p.offer(t), 600))
		p.call(declineCall(p.offer(t), 600))
		p.wantOffers(t)
		p.call(&protos.Call{Type: protos.Call_REVIVE, Revive: &protos.Call_Revive{Roles: []string{"b", "foreign"}}})
		p.wantOffers(t)
		p.call(&protos.Call{Type: protos.Call_REVIVE, Revive: &protos.Call_Revive{Roles: []string{"b"}}})
		if p.wait(0); len(p.offered) != 1 || p.offered[0].AllocationInfo.GetRole() != "b" {
			t.Fatalf("want an offer to b at once, got %v", p.offered)
		}
		p.call(declineCall(p.offer(t), 600))
		p.wantOffers(t)
	})
}

func TestFiltersOutlastAFailoverButNotADisconnection(t *testing.T) {
	withMaster(t, oneAgent, func(t *testing.T, m *master) {
		p := subscribed(m, frameworkInfo("f", "a"))
		p.call(declineCall(p.offer(t), 600))
		p = subscribed(m, frameworkInfo("f", "a"))
		p.wantOffers(t)
		p.leave()
		subscribed(m, frameworkInfo("f", "a")).wantOffers(t, oneAgent[0])
	})
}

func TestSuppressedRoleGetsWhatWasFreedOnRevive(t *testing.T) {
	withMaster(t, oneAgent, func(t *testing.T, m *master) {
		p := subscribed(m, frameworkInfo("", "a"))
		o := p.offer(t)
		p.call(&protos.Call{Type: protos.Call_SUPPRESS})
		p.call(declineCall(o, 0))
		p.wantOffers(t)
		p.call(&protos.Call{Type: protos.Call_REVIVE})
		p.wantOffers(t, oneAgent[0])
	})
}

func TestAgentsAreSharedFairlyDownTheRoleTree(t *testing.T) {
	withMaster(t, slices.Repeat(oneAgent, 8), func(t *testing.T, m *master) {
		holder := subscribed(m, frameworkInfo("", "holder"))
		holder.offers()
		want := map[*peer]int{}
		for _, f := range []struct {
			role   string
			agents int
		}{{"a", 4}, {"b/x", 2}, {"b/y", 1}, {"b/y", 1}} {
			want[subscribed(m, frameworkInfo("", f.role))] = f.agents
		}
		holder.call(&protos.Call{Type: protos.Call_TEARDOWN})
		for p, n := range want {
			if got := len(p.offers()); got != n {
				t.Errorf("a framework in %v got %d agents, want %d", p.f.info.Roles, got, n)
			}
		}
	})
}

func TestDecliningWithoutAFilterStarvesNobody(t *testing.T) {
	withMaster(t, oneAgent, func(t *testing.T, m *master) {
		first := subscribed(m, frameworkInfo("", "a"))
		o := first.offer(t)
		second := subscribed(m, frameworkInfo("", "a"))
		first.call(declineCall(o, 0))
		second.wantOffers(t, oneAgent[0])
	})
}

func TestAgentsWithGPUsNeedTheCapability(t *testing.T) {
	withMaster(t, []string{"cpus:1;gpus:1", "cpus:2"}, func(t *testing.T, m *master) {
		subscribed(m, frameworkInfo("", "a")).wantOffers(t, "cpus:2")
		info := frameworkInfo("", "a")
		info.Capabilities = append(info.Capabilities, protos.FrameworkInfo_Capability{Type: protos.FrameworkInfo_Capability_GPU_RESOURCES})
		subscribed(m, info).wantOffers(t, "cpus:1;gpus:1")
	})
}

func TestReservationsGoToTheirRoleAndCrumbsToNobody(t *testing.T) {
	withMaster(t, []string{"cpus:0.009;mem:31;disk:100;cpus(prod):1"}, func(t *testing.T, m *master) {
		subscribed(m, frameworkInfo("", "production")).wantOffers(t)
		subscribed(m, frameworkInfo("", "prod/web")).wantOffers(t, must(offers.Parse("cpus:0.009;mem:31;disk:100;cpus(prod):1")).String())
	})
}

func checkBooks(t interface{ Fatalf(string, ...any) }, m *master) {
	m.mu.Lock()
	defer m.mu.Unlock()
	held := map[*account]offers.Quantities{}
	for _, a := range m.agentList {
		sum := a.free
		count := func(c *claim, r offers.Resources) {
			if !a.total.Sub(sum).For(c.role).Contains(r) {
				t.Fatalf("%v is given out twice, or to the wrong role %s", r, c.role)
			}
			sum = sum.Add(r)
			for _, account := range c.accounts {
				held[account] = held[account].Add(r.Scalars())
			}
		}
		for o := range a.offers {
			count(o.claim, o.resources)
		}
		for task := range a.tasks {
			count(task.claim, task.resources)
		}
		if sum.String() != a.total.String() {
			t.Fatalf("the agent has %v, but %v is accounted for", a.total, sum)
		}
	}
	for name, account := range m.accounts {
		if !slices.Equal(account.held, held[account]) {
			t.Fatalf("%s is charged %v, but holds %v", name, account.held, held[account])
		}
	}
}

func TestNothingIsLostOrGivenOutTwice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := quietMaster("cpus:2;mem:256;ports:[1-2];cpus(a):1", "cpus:1;mem:64")
		peers := []*peer{subscribed(m, frameworkInfo("", "a", "b")), subscribed(m, frameworkInfo("", "a/x"))}
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			i := rapid.IntRange(0, 1).Draw(t, "peer")
			p, id := peers[i], fmt.Sprint(rapid.IntRange(0, 4).Draw(t, "task"))
			switch action := rapid.IntRange(0, 7).Draw(t, "action"); {
			case action <= 1 && len(p.offered) > 0:
				o := p.offered[len(p.offered)-1]
				wanted := rapid.SampledFrom([]string{"cpus:0.3;mem:32", "cpus(a):1", "ports:[1-1]", "cpus:9"}).Draw(t, "wanted")
				p.call(acceptCall(o, taskInfo(id, o, wanted, ""), taskInfo(id+"b", o, wanted, "")))
			case action == 2 && len(p.offered) > 0:
				p.call(declineCall(p.offered[0], 600))
				p.offered = p.offered[1:]
			case action == 3:
				p.call(killCall(id))
			case action == 4:
				p.call(&protos.Call{Type: protos.Call_REVIVE})
			case action == 5:
				peers[i] = subscribed(m, frameworkInfo(p.f.id, rapid.SampledFrom([]string{"a", "b", "a/x"}).Draw(t, "role")))
			case action == 6:
				p.call(&protos.Call{Type: protos.Call_TEARDOWN})
				peers[i] = subscribed(m, frameworkInfo("", "a"))
			}
			m.mu.Lock()
			m.allocate()
			m.mu.Unlock()
			peers[i].receive()
			checkBooks(t, m)
		}
		m.stop()
		if checkBooks(t, m); len(m.accounts)+len(m.offers) > 0 {
			t.Fatalf("left over: %v, %v", m.accounts, m.offers)
		}
	})
}
