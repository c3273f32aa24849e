package scheduler_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
	"github.com/tender/tender/tasks"
)

// operate does to an agent and its offers what Mesos does for an operation other
// than LAUNCH. It fails the test wherever Mesos's validation would refuse it.
func (s *stage) operate(op protos.Offer_Operation, o protos.Offer, free offers.Resources) offers.Resources {
	list, before, after := operands(op)
	agent := s.agents[o.AgentID.Value]
	role := o.AllocationInfo.GetRole()
	for _, r := range list {
		isVolume := r.Disk.GetPersistence() != nil
		switch {
		case len(r.Reservations) != 1 || r.Reservations[0].GetType() != protos.Resource_ReservationInfo_DYNAMIC:
			s.t.Errorf("%s: %s is not dynamically reserved", op.Type, r.Name)
		case r.Reservations[0].GetRole() != role || r.AllocationInfo.GetRole() != role:
			s.t.Errorf("%s: %s is not of the offer's role", op.Type, r.Name)
		case r.Reservations[0].GetPrincipal() != s.principal || isVolume && r.Disk.Persistence.GetPrincipal() != s.principal:
			s.t.Errorf("%s: %s does not name the principal", op.Type, r.Name)
		case isVolume != (op.Create != nil || op.Destroy != nil) || isVolume && r.Disk.GetVolume().GetMode() != protos.Volume_RW:
			s.t.Errorf("%s: %s is a volume where none belongs, or the reverse", op.Type, r.Name)
		}
	}
	total := offers.FromProto(agent.Resources)
	if len(list) == 0 || !free.Contains(before) || op.Create != nil && total.Contains(after) {
		s.t.Errorf("%s takes %s, but its offers have %s", op.Type, before, free)
	}
	if s.refused != op.Type.String() && s.refused != "ACCEPT" {
		agent.Resources = total.Sub(before).Add(after).Proto("")
		s.agents[o.AgentID.Value] = agent
	}
	return free.Sub(before).Add(after)
}

// operands gives the resources that an operation names, and what it turns into what.
func operands(op protos.Offer_Operation) (list []protos.Resource, before, after offers.Resources) {
	list = slices.Concat(op.Reserve.GetResources(), op.Unreserve.GetResources(), op.Create.GetVolumes(), op.Destroy.GetVolumes())
	plain := slices.Clone(list)
	for i := range plain {
		if plain[i].Disk = nil; op.Reserve != nil || op.Unreserve != nil {
			plain[i].Reservations = nil
		}
	}
	if op.Reserve != nil || op.Create != nil {
		return list, offers.FromProto(plain), offers.FromProto(list)
	}
	return list, offers.FromProto(list), offers.FromProto(plain)
}

func (s *stage) listAgents(ids []string) {
	var list protos.MasterResponse_GetAgents
	for _, id := range ids {
		o := s.agents[id]
		used := s.others[id]
		for task, info := range s.launched {
			if !used.IsZero() && info.AgentID == o.AgentID && !s.ended[task] {
				used = used.Add(offers.FromProto(info.Resources))
			}
		}
		list.Agents = append(list.Agents, protos.MasterResponse_GetAgents_Agent{
			AgentInfo: protos.AgentInfo{ID: &o.AgentID, Hostname: o.Hostname, Attributes: o.Attributes}, Active: true, TotalResources: o.Resources,
			AllocatedResources: used.Proto(""),
		})
	}
	s.core.AgentsListed(&list, s.now)
}

func (s *stage) reachable() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.agents)), func(id string) bool { return s.cutOff[id] })
}

// partition cuts agents off, or brings them back with their tasks.
func (s *stage) partition(agents []string, cut bool) {
	for _, id := range agents {
		s.cutOff[id] = cut
		if cut {
			s.event(&protos.Event{Type: protos.Event_FAILURE, Failure: &protos.Event_Failure{AgentID: &protos.AgentID{Value: id}}})
		}
	}
	if !cut {
		s.listAgents(s.reachable())
	}
	for _, t := range s.core.Tasks("", 0, 10_000, false) {
		if slices.Contains(agents, t.AgentID) {
			s.tell("master", t.ID)
		}
	}
}

// clone adds an agent with all that is reserved on another.
func (s *stage) clone(agent, id string) {
	o := s.agents[agent]
	o.AgentID.Value = id
	o.Hostname, _, _ = strings.Cut(id, "/")
	s.agents[id] = o
}

// schedule sets or removes an agent's maintenance window, which its offers then show.
func (s *stage) schedule(agent string, options map[string]string) {
	o := s.agents[agent]
	if o.Unavailability = nil; options["in"] != "" {
		o.Unavailability = &protos.Unavailability{Start: protos.TimeInfo{Nanoseconds: s.now.Add(s.duration(options["in"])).UnixNano()}}
	}
	if options["for"] != "" {
		o.Unavailability.Duration = &protos.DurationInfo{Nanoseconds: int64(s.duration(options["for"]))}
	}
	s.agents[agent] = o
}

func (s *stage) askBack(agent, id string) {
	o := s.agents[agent]
	s.event(&protos.Event{Type: protos.Event_INVERSE_OFFERS, InverseOffers: &protos.Event_InverseOffers{InverseOffers: []protos.InverseOffer{
		{ID: protos.OfferID{Value: id}, AgentID: &o.AgentID, Unavailability: *o.Unavailability},
	}}})
}

// tell says what a task does when left to itself, which its command decides.
func (s *stage) tell(verb, id string) {
	info := s.launched[id]
	c := cue{verb: verb, words: []string{"RUNNING", id}, options: map[string]string{}}
	switch command := info.Command.GetValue(); {
	case s.cutOff[info.AgentID.Value]:
		c.words[0] = "UNREACHABLE"
	case command == "hang":
		c.verb, c.words[0] = "master", "STAGING"
	case command == "crash" || slices.ContainsFunc(s.agents[info.AgentID.Value].Attributes, func(a protos.Attribute) bool { return a.Name == "broken" }):
		c.words[0], c.text = "FAILED", "Command exited with status 1"
		s.mayOffer = s.mayOffer || info.Discovery == nil // a batch job may have others waiting
	case info.HealthCheck != nil && command != "sick":
		c.options["healthy"] = "true"
	}
	s.happen(c)
}

// respond answers what the core has sent, and reports whether there was anything.
func (s *stage) respond() bool {
	calls := s.unanswered
	s.unanswered = nil
	offering := false
	for _, call := range calls {
		if id := call.Kill.GetTaskID().Value; id != "" && !s.ended[id] {
			s.happen(cue{verb: "update", words: []string{"KILLED", id}})
		}
		for _, op := range call.Accept.GetOperations() {
			for _, info := range op.Launch.GetTaskInfos() {
				if t, live := s.core.Task(info.TaskID.Value); live && t.State() == tasks.Launched {
					s.tell("update", t.ID)
				}
			}
		}
		for _, t := range call.Reconcile.GetTasks() {
			if !s.ended[t.TaskID.Value] {
				s.tell("reconciled", t.TaskID.Value)
			}
		}
		offering = offering || call.Revive != nil || call.Kill != nil || call.Reconcile != nil
	}
	s.mayOffer = s.mayOffer || offering
	return len(calls) > 0
}

// pass lets time go by under a master that does all it is asked at once. It tells
// only the outline, and the extremes of each service's tasks.
func (s *stage) pass(d time.Duration) {
	start, end := s.now, s.now.Add(d)
	s.outline, s.extremes, s.mayOffer = true, map[string]extremes{}, true
	for {
		s.stamp = fmt.Sprintf("+%s ", s.now.Sub(start).Round(time.Millisecond))
		pending := s.core.Totals().Pending
		if s.flush(); s.respond() {
			continue
		}
		if now := s.core.Totals().Pending; !s.suppressed && (s.mayOffer || now > pending) {
			s.mayOffer = false
			s.offer(s.reachable(), s.roles[0], "")
			continue
		}
		finished, next := s.finishSleepers()
		if s.mayOffer = s.mayOffer || finished; finished || s.pollIfDue() {
			continue
		}
		if next = earliest(next, s.wake, s.meters.pollAt); next.IsZero() || next.After(end) {
			break
		}
		s.now = next
	}
	s.now, s.stamp, s.outline = end, "", false
	for _, name := range slices.Sorted(maps.Keys(s.extremes)) {
		if j, found := s.core.Job(name); found {
			s.say("%s (never under %d serving, or over %d live)", describeJob(j), s.extremes[name].serving, s.extremes[name].live)
		}
	}
}

type extremes struct{ serving, live int }

func (s *stage) sayOutline(changes *records.Changes, calls []*protos.Call) {
	for _, j := range s.core.Jobs("", 100) {
		if j.Rollout != nil {
			e, seen := s.extremes[j.Name]
			if !seen {
				e.serving = j.Healthy
			}
			s.extremes[j.Name] = extremes{min(e.serving, j.Healthy), max(e.live, j.Starting+j.Running)}
		}
	}
	var words []string
	for _, e := range changes.Events {
		switch {
		case e.Type == "task.stopping":
			words = append(words, fmt.Sprintf("%s leaves (%s)", e.TaskID, e.Message))
		case strings.HasPrefix(e.Type, "shuffle."):
			words = append(words, strings.TrimSuffix(fmt.Sprintf("%s %s (%s)", e.Type, e.TaskID, e.Message), " ()"))
		case e.TaskID == "":
			words = append(words, describeEvent(e))
		}
	}
	for _, call := range calls {
		for _, op := range call.Accept.GetOperations() {
			if op.Launch == nil {
				words = append(words, op.Type.String())
			}
			for _, info := range op.Launch.GetTaskInfos() {
				t, _ := s.core.Task(info.TaskID.Value)
				words = append(words, fmt.Sprintf("start %s v%d on %s", t.ID, t.Version, t.AgentID))
			}
		}
		if call.Kill != nil {
			words = append(words, "kill "+call.Kill.TaskID.Value)
		} else if strings.HasSuffix(call.Type.String(), "INVERSE_OFFERS") {
			words = append(words, call.Type.String()+" "+describeCall(call))
		}
	}
	if words != nil {
		s.say("%s", strings.Join(words, ", "))
	}
}
