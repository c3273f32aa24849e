package localcluster

import (
	"log/slog"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tender/tender/internal/agentfile"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func agentsWith(resources ...string) []agentfile.Agent {
	var agents []agentfile.Agent
	for _, text := range resources {
		agents = append(agents, agentfile.Agent{Hostname: "host", Resources: must(offers.Parse(text))})
	}
	return agents
}

func frameworkInfo(id string, roles ...string) protos.FrameworkInfo {
	info := protos.FrameworkInfo{Name: "test", Roles: roles, FailoverTimeout: new(3600.0), Capabilities: []protos.FrameworkInfo_Capability{
		{Type: protos.FrameworkInfo_Capability_MULTI_ROLE},
		{Type: protos.FrameworkInfo_Capability_PARTITION_AWARE},
		{Type: protos.FrameworkInfo_Capability_RESERVATION_REFINEMENT},
	}}
	if id != "" {
		info.ID = &protos.FrameworkID{Value: id}
	}
	return info
}

func taskInfo(id string, o protos.Offer, resources, command string) protos.TaskInfo {
	return protos.TaskInfo{
		Name: id, TaskID: protos.TaskID{Value: id}, AgentID: o.AgentID,
		Resources: must(offers.Parse(resources)).Proto(""), Command: &protos.CommandInfo{Value: &command},
	}
}

func acceptCall(o protos.Offer, tasks ...protos.TaskInfo) *protos.Call {
	return &protos.Call{Type: protos.Call_ACCEPT, Accept: &protos.Call_Accept{
		OfferIDs: []protos.OfferID{o.ID}, Filters: &protos.Filters{RefuseSeconds: new(0.0)},
		Operations: []protos.Offer_Operation{{Type: protos.Offer_Operation_LAUNCH, Launch: &protos.Offer_Operation_Launch{TaskInfos: tasks}}},
	}}
}

func declineCall(o protos.Offer, seconds float64) *protos.Call {
	return &protos.Call{Type: protos.Call_DECLINE, Decline: &protos.Call_Decline{
		OfferIDs: []protos.OfferID{o.ID}, Filters: &protos.Filters{RefuseSeconds: &seconds},
	}}
}

func killCall(id string) *protos.Call {
	return &protos.Call{Type: protos.Call_KILL, Kill: &protos.Call_Kill{TaskID: protos.TaskID{Value: id}}}
}

func acknowledgeCall(s protos.TaskStatus) *protos.Call {
	return &protos.Call{Type: protos.Call_ACKNOWLEDGE, Acknowledge: &protos.Call_Acknowledge{AgentID: *s.AgentID, TaskID: s.TaskID, UUID: s.UUID}}
}

// reconcileCall asks after the task "t".
func reconcileCall(agent *protos.AgentID) *protos.Call {
	return &protos.Call{Type: protos.Call_RECONCILE, Reconcile: &protos.Call_Reconcile{
		Tasks: []protos.Call_Reconcile_Task{{TaskID: protos.TaskID{Value: "t"}, AgentID: agent}},
	}}
}

func quietMaster(agents ...string) *master {
	return newMaster(agentsWith(agents...), slog.New(slog.DiscardHandler))
}

// withMaster runs a NoExec master without sockets and on a fake clock, so that
// time.Sleep costs nothing and "nothing came" is certain.
func withMaster(t *testing.T, agents []string, test func(*testing.T, *master)) {
	synctest.Test(t, func(t *testing.T) {
		m := quietMaster(agents...)
		go m.allocateUntil(t.Context())
		defer m.stop()
		test(t, m)
	})
}

// peer is a framework that calls the master directly.
type peer struct {
	m       *master
	f       *framework
	stream  *stream
	offered []protos.Offer
	updated []protos.TaskStatus
	others  []protos.Event_Type
	asked   protos.InverseOffer // The last one.
}

func trySubscribe(m *master, call *protos.Call_Subscribe) (*peer, error) {
	p := &peer{m: m, stream: &stream{id: newUUID(), address: netip.MustParseAddrPort("127.0.0.1:5050")}}
	m.mu.Lock()
	defer m.mu.Unlock()
	var err error
	p.f, err = m.subscribe(call, p.stream)
	return p, err
}

func subscribed(m *master, info protos.FrameworkInfo) *peer {
	return must(trySubscribe(m, &protos.Call_Subscribe{FrameworkInfo: info}))
}

func (p *peer) call(call *protos.Call) {
	call.FrameworkID = &protos.FrameworkID{Value: p.f.id}
	if refused := p.m.call(call, p.stream.id); refused != nil {
		panic(refused.text)
	}
}

func (p *peer) leave() {
	p.m.mu.Lock()
	defer p.m.mu.Unlock()
	p.m.disconnect(p.f, p.stream)
}

func (p *peer) receive() {
	events, _ := p.stream.take()
	for _, e := range events {
		switch e.Type {
		case protos.Event_OFFERS:
			p.offered = append(p.offered, e.Offers.Offers...)
		case protos.Event_UPDATE:
			p.updated = append(p.updated, e.Update.Status)
		case protos.Event_INVERSE_OFFERS:
			p.asked = e.InverseOffers.InverseOffers[0]
			fallthrough
		default:
			p.others = append(p.others, e.Type)
		}
	}
}

func (p *peer) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
	p.receive()
}

// offers takes those that have come by the end of the next batch.
func (p *peer) offers() (list []protos.Offer) {
	p.wait(batchDelay)
	list, p.offered = p.offered, nil
	return list
}

func (p *peer) offer(t *testing.T) protos.Offer {
	t.Helper()
	list := p.offers()
	if len(list) != 1 {
		t.Fatalf("got %d offers, want 1", len(list))
	}
	return list[0]
}

func (p *peer) wantOffers(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, o := range p.offers() {
		got = append(got, offers.FromProto(o.Resources).String())
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Fatalf("offered %q, want %q", got, want)
	}
}

// wantUpdates takes the updates that have come, without acknowledging them.
func (p *peer) wantUpdates(t *testing.T, want ...protos.TaskState) (list []protos.TaskStatus) {
	t.Helper()
	p.wait(0)
	list, p.updated = p.updated, nil
	if !slices.EqualFunc(list, want, func(s protos.TaskStatus, state protos.TaskState) bool { return s.State == state }) {
		t.Fatalf("got the updates %v, want %v", list, want)
	}
	return list
}

// wantStory acknowledges one update after the other.
func (p *peer) wantStory(t *testing.T, want ...protos.TaskState) {
	t.Helper()
	for _, state := range want {
		p.call(acknowledgeCall(p.wantUpdates(t, state)[0]))
	}
}
