package scheduler_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/internal/store"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// stage runs a core on a real store, and keeps the books of a master that says
// only what it is told to. Whatever the story, it checks that launches are stored
// and inside their offers, and that exactly the updates with a uuid are acknowledged.
type stage struct {
	t      *testing.T
	core   *scheduler.Core
	store  *store.Store // nil where a test has no use for one
	backup *records.Changes
	roles  []string
	lives  int
	now    time.Time
	wake   time.Time

	agents   map[string]protos.Offer // with all their resources
	offers   map[string]protos.Offer // not yet accepted
	others   map[string]offers.Resources
	kept     []string // offers made by pass that have not been declined
	offered  int
	launched map[string]protos.TaskInfo
	ended    map[string]bool
	newTasks []string // since the last offer
	toAck    []protos.Call_Acknowledge
	holding  bool
	held     []scheduler.Call

	principal string
	usage     scheduler.UsageConfig
	keyLost   bool
	refused   string // the operation, or ACCEPT, that has no effect
	cutOff    map[string]bool
	events    []records.Event
	lastEvent uint64

	// These are for pass.
	unanswered                    []*protos.Call
	suppressed, mayOffer, outline bool
	extremes                      map[string]extremes
	meters                        meters

	out   strings.Builder
	stamp string            // the time, to be printed before the next line
	shown map[string]string // what was last printed of each record
}

func newStage(t *testing.T) *stage {
	s := bareStage(t)
	s.openStore(nil)
	s.start()
	return s
}

// bareStage has no store, and a core that has not started.
func bareStage(t *testing.T) *stage {
	return &stage{
		t: t, roles: []string{"dev"}, principal: "tender", now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), shown: map[string]string{},
		agents: map[string]protos.Offer{}, offers: map[string]protos.Offer{}, launched: map[string]protos.TaskInfo{}, ended: map[string]bool{}, cutOff: map[string]bool{},
		others: map[string]offers.Resources{},
	}
}

func (s *stage) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *stage) openStore(contents *records.Changes) {
	opened, err := store.Open(s.t.TempDir(), store.Options{})
	s.must(err)
	s.t.Cleanup(func() { s.must(opened.Close()) })
	s.must(opened.Commit(contents))
	s.store, s.shown = opened, map[string]string{}
}

func (s *stage) load() *records.Changes {
	if s.store == nil {
		return nil
	}
	stored, err := s.store.Load()
	s.must(err)
	return stored
}

func (s *stage) rebuild() *scheduler.Core {
	core, err := scheduler.New(scheduler.Config{Roles: s.roles, Epoch: string(rune('a' + s.lives)), Principal: s.principal, OpenSecret: s.openSecret, Usage: s.usage}, s.load(), s.now)
	s.must(err)
	return core
}

const seal = "sealed:"

func (s *stage) openSecret(r *records.Secret) ([]byte, error) {
	if s.keyLost {
		return nil, errors.New("it was sealed with another key")
	}
	return bytes.TrimPrefix(r.Sealed, []byte(seal)), nil
}

func (s *stage) start() {
	s.core, s.held, s.holding, s.unanswered, s.suppressed = s.rebuild(), nil, false, nil, false
	s.lastEvent = 0
	if stored := s.load(); stored != nil && stored.Framework != nil {
		s.lastEvent = stored.Framework.LastEvent
	}
	s.lives++
}

// checkStore checks that a crash at this moment would lose nothing that users see.
func (s *stage) checkStore() {
	s.must(s.core.Audit())
	describe := func(c *scheduler.Core) (lines []string) {
		for _, j := range c.Jobs("", 1000) {
			lines = append(append(lines, describeJob(j), fmt.Sprint(j.Upcoming, j.Children)), s.describeVersions(c, j.Name)...)
		}
		for _, v := range c.Volumes("") {
			lines = append(lines, v.String())
		}
		for _, secret := range c.Secrets() {
			lines = append(lines, secret.String())
		}
		for _, a := range c.Agents("", 1000) {
			if d := a.Drain; d != nil {
				lines = append(lines, fmt.Sprint(a.ID, d.State, d.Deadline, d.By, d.Maintenance))
			}
		}
		for _, t := range c.Tasks("", 0, 10_000, false) {
			lines = append(lines, records.TaskOf(&t).String())
		}
		for _, p := range c.Partitions() {
			for _, q := range c.Queues(p.Name) {
				if q.Jobs > 0 {
					lines = append(lines, fmt.Sprint(p.Name, q.Queue.Name, q.Allocated, q.Pending, q.Jobs, q.RunningJobs, q.Owners))
				}
			}
		}
		totals := c.Totals()
		return append(lines, fmt.Sprint(c.Status().FrameworkID, totals.Pending, totals.Tasks, totals.Allocated))
	}
	if before, after := describe(s.core), describe(s.rebuild()); !slices.Equal(before, after) {
		s.t.Errorf("a restart would turn\n%s\ninto\n%s", strings.Join(before, "\n"), strings.Join(after, "\n"))
	}
}

func (s *stage) event(e *protos.Event) {
	for _, o := range e.Offers.GetOffers() {
		s.offers[o.ID.Value] = o
	}
	if e.Update != nil {
		status := e.Update.Status
		state, _ := tasks.FromMesos(status.State)
		s.ended[status.TaskID.Value] = s.ended[status.TaskID.Value] || state.Ended()
		if status.UUID != nil && status.AgentID != nil {
			s.toAck = append(s.toAck, protos.Call_Acknowledge{AgentID: *status.AgentID, TaskID: status.TaskID, UUID: status.UUID})
		}
	}
	s.core.Event(e, s.now)
}

func (s *stage) declareAgents(text string, listed bool) {
	var ids []string
	for line := range strings.Lines(text) {
		fields := append(strings.Fields(line), "")
		total, err := offers.Parse(fields[1])
		s.must(err)
		attributes, err := offers.ParseAttributes(fields[2])
		s.must(err)
		hostname, _, _ := strings.Cut(fields[0], "/") // a1/2 is a1 with a new ID
		o := protos.Offer{AgentID: protos.AgentID{Value: fields[0]}, Hostname: hostname, Resources: total.Proto(""), Attributes: attributes}
		s.agents[fields[0]], ids = o, append(ids, fields[0])
	}
	if listed {
		s.listAgents(ids)
	}
}

func (s *stage) offer(agents []string, role, only string) {
	var list []protos.Offer
	for _, agent := range agents {
		o := s.agents[agent]
		free := offers.FromProto(o.Resources).Sub(s.others[agent]).For(role)
		for id, info := range s.launched {
			if info.AgentID == o.AgentID && !s.ended[id] {
				free = free.Sub(offers.FromProto(info.Resources))
			}
		}
		for _, id := range s.kept {
			if kept := s.offers[id]; kept.AgentID == o.AgentID {
				free = free.Sub(offers.FromProto(kept.Resources))
			}
		}
		if only != "" {
			var err error
			free, err = offers.Parse(only)
			s.must(err)
		}
		s.offered++
		o.ID.Value, o.Resources, o.AllocationInfo = fmt.Sprint("o", s.offered), free.Proto(role), &protos.Resource_AllocationInfo{Role: &role}
		if list = append(list, o); s.outline {
			s.kept = append(s.kept, o.ID.Value)
		}
	}
	s.newTasks = nil
	s.event(&protos.Event{Type: protos.Event_OFFERS, Offers: &protos.Event_Offers{Offers: list}})
}

func (s *stage) answer(callType string, accepted bool) {
	i := slices.IndexFunc(s.held, func(c scheduler.Call) bool { return c.Call.Type.String() == callType })
	if i < 0 {
		s.t.Fatalf("no %s waits for an answer", callType)
	}
	s.core.Answered(s.held[i].ID, accepted, s.now)
	s.held = slices.Delete(s.held, i, i+1)
}

// turn is one turn of the server's loop.
func (s *stage) turn() {
	out := s.core.Flush(s.now)
	s.wake = out.Wake
	if s.store != nil {
		s.must(s.store.Commit(out.Changes))
	}
	if out.Fatal != nil {
		s.say("fatal: %s", out.Fatal) // the server sends nothing more
		s.wake, s.toAck = time.Time{}, nil
		return
	}
	changes := cmp.Or(out.Changes, &records.Changes{})
	for _, e := range changes.Events {
		if s.lastEvent++; e.Seq != s.lastEvent {
			s.t.Errorf("event %d follows event %d", e.Seq, s.lastEvent-1)
		}
		s.events = append(s.events, e)
	}
	var acks []protos.Call_Acknowledge
	var calls []*protos.Call
	for _, c := range out.Calls {
		// The next Flush overwrites a call, and the master keeps what it was sent.
		wire, err := c.Call.Marshal()
		c.Call = &protos.Call{}
		s.must(errors.Join(err, c.Call.Unmarshal(wire)))
		calls = append(calls, c.Call)
		s.suppressed = c.Call.Suppress != nil || s.suppressed && c.Call.Revive == nil
		if got := c.Call.FrameworkID.GetValue(); got == "" || got != s.core.Status().FrameworkID {
			s.t.Errorf("%s names framework %q", c.Call.Type, got)
		}
		if c.ID != 0 {
			s.held = append(s.held, c)
		}
		if c.Call.Accept != nil {
			s.accept(c.Call.Accept)
		}
		s.kept = slices.DeleteFunc(s.kept, func(id string) bool { return slices.Contains(c.Call.Decline.GetOfferIDs(), protos.OfferID{Value: id}) })
		if c.Call.Acknowledge != nil {
			acks = append(acks, *c.Call.Acknowledge)
		}
	}
	if !reflect.DeepEqual(acks, s.toAck) {
		s.t.Errorf("acknowledged %v, want %v", acks, s.toAck)
	}
	s.toAck, s.unanswered = nil, append(s.unanswered, calls...)
	if s.outline {
		s.sayOutline(changes, calls)
	} else {
		s.sayOutput(out)
	}
}

// flush turns the loop until it has nothing more to do at this time.
func (s *stage) flush() {
	for range 1000 {
		s.turn()
		if (s.holding || len(s.held) == 0) && (s.wake.IsZero() || s.wake.After(s.now)) {
			return
		}
		for !s.holding && len(s.held) > 0 {
			s.answer(s.held[0].Call.Type.String(), true)
		}
	}
	s.t.Fatal("the core never comes to rest")
}

func (s *stage) wait(d time.Duration) {
	start, end := s.now, s.now.Add(d)
	for !s.wake.IsZero() && !s.wake.After(end) {
		s.now = s.wake
		s.stamp = fmt.Sprintf("+%s ", s.now.Sub(start).Round(time.Millisecond))
		s.flush()
	}
	s.now, s.stamp = end, ""
}

func (s *stage) accept(accept *protos.Call_Accept) {
	first := s.offers[accept.OfferIDs[0].Value]
	var free offers.Resources
	for _, id := range accept.OfferIDs {
		o, open := s.offers[id.Value]
		if !open || o.AgentID != first.AgentID || o.AllocationInfo.GetRole() != first.AllocationInfo.GetRole() {
			s.t.Errorf("offer %s is used already, or is of another agent or role", id.Value)
		}
		free = free.Add(offers.FromProto(o.Resources))
		delete(s.offers, id.Value)
	}
	var infos []protos.TaskInfo
	for _, op := range accept.Operations {
		if infos = op.Launch.GetTaskInfos(); op.Launch == nil {
			free = s.operate(op, first, free)
		}
	}
	stored := s.load()
	for _, info := range infos {
		id, used := info.TaskID.Value, offers.FromProto(info.Resources)
		if !free.Contains(used) || info.AgentID != first.AgentID || info.Resources[0].AllocationInfo.GetRole() != first.AllocationInfo.GetRole() {
			s.t.Errorf("%s takes %s, but its offers have %s", id, used, free)
		}
		if _, again := s.launched[id]; again || stored != nil && !slices.ContainsFunc(stored.Tasks, func(r *records.Task) bool { return r.ID == id }) {
			s.t.Errorf("%s is launched twice, or before it is stored", id)
		}
		free, s.launched[id], s.newTasks = free.Sub(used), info, append(s.newTasks, id)
	}
}
