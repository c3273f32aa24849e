package scheduler

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
)

// obstacle is one reason why a job's next task cannot go to an agent. It is put into words only if it is shown.
type obstacle struct {
	hurdle
	// distance is the part of the need that is missing, or more for what no freed room would mend.
	distance float64
	// short and reservedFor are those of a lack.
	short       offers.Amount
	reservedFor string
}

// hurdle is the same for all agents that have one kind of obstacle.
type hurdle struct {
	kind hurdleKind
	// which is the place of a rule or a scalar in the version, or the number of a port.
	which int32
}

type hurdleKind int32

const (
	hurdleInactive hurdleKind = iota
	hurdleUnreachable
	hurdleDraining
	hurdlePartition
	hurdleAvoided
	hurdleConstraint
	// From here on, what is missing is room.
	hurdleHeld
	hurdleScalar
	hurdlePort
	hurdlePorts
)

const hopeless = 10

// obstacles appends all that keeps the job's next task off an agent, if the task
// without, which may be nil, were gone. It changes nothing.
func (l *lane) obstacles(found []obstacle, a *agent, without *task) []obstacle {
	meet := func(kind hurdleKind, which int, distance float64) {
		found = append(found, obstacle{hurdle: hurdle{kind, int32(which)}, distance: distance})
	}
	switch a.state {
	case agentInactive:
		meet(hurdleInactive, 0, 2*hopeless)
	case agentUnreachable:
		meet(hurdleUnreachable, 0, 2*hopeless)
	}
	if a.drain != nil {
		meet(hurdleDraining, 0, 2*hopeless)
	}
	v := l.version
	// An agent of which only the ID is known is in no partition yet, and counts as in the default one.
	if a.partition != v.partition && (a.partition != nil || v.spec.Partition != "") {
		meet(hurdlePartition, 0, 4*hopeless)
		return found
	}
	if h := a.hold; h != nil && h.lane != l {
		meet(hurdleHeld, 0, 1)
	}
	if l.job.blames.shuns(a) {
		meet(hurdleAvoided, 0, 1)
	}
	for i := range v.rules {
		t := &l.whereabouts.tallies[i]
		if without != nil {
			t = t.without(without.agent)
		}
		if !v.rules[i].allows(a, t, false) {
			meet(hurdleConstraint, i, hopeless)
		}
	}
	if without == nil {
		if more, sure := a.lacksByTotals(&v.request, found); sure {
			return more
		}
	}
	_, lacks := a.room(without).Match(v.request)
	return appendLacks(found, lacks, &v.request)
}

func appendLacks(found []obstacle, lacks []offers.Lack, request *offers.Request) []obstacle {
	for _, lack := range lacks {
		switch i := slices.IndexFunc(request.Scalars, func(q offers.Quantity) bool { return q.Name == lack.Resource }); {
		case lack.Port != 0:
			found = append(found, lackOfPort(lack.Port, lack.ReservedFor))
		case i < 0:
			found = append(found, obstacle{hurdle{kind: hurdlePorts}, lack.Short.Float() / float64(len(request.Ports)), lack.Short, ""})
		default:
			found = append(found, lackOfScalar(request, i, lack.Short))
		}
	}
	return found
}

func lackOfPort(port uint32, reservedFor string) obstacle {
	return obstacle{hurdle{hurdlePort, int32(port)}, 1, 0, reservedFor}
}

func lackOfScalar(request *offers.Request, i int, short offers.Amount) obstacle {
	return obstacle{hurdle{hurdleScalar, int32(i)}, short.Float() / request.Scalars[i].Amount.Float(), short, ""}
}

// without gives a copy that has one task fewer on the agent.
func (t *tally) without(a *agent) *tally {
	w := whereabouts{tallies: []tally{{t.attribute, maps.Clone(t.tasks), maps.Clone(t.values), t.spurned}}}
	w.add(a, -1)
	return &w.tallies[0]
}

// reason gives the code of a hurdle, and the words that suit every agent that has it.
func (l *lane) reason(h hurdle) (code, summary string) {
	resource := "ports"
	switch h.kind {
	case hurdleInactive:
		return "agent_" + agentInactive, agentInactive
	case hurdleUnreachable:
		return "agent_" + agentUnreachable, agentUnreachable
	case hurdleDraining:
		return "agent_draining", "being drained"
	case hurdlePartition:
		return "partition", "in another partition"
	case hurdleHeld:
		return "agent_held_for_other", "held for another job"
	case hurdleAvoided:
		return "agent_avoided", "avoided, as the job's tasks keep failing there"
	case hurdleConstraint:
		return "constraint", "ruled out by the constraint " + l.version.rules[h.which].String()
	case hurdlePort:
		return "port_unavailable", fmt.Sprintf("without port %d", h.which)
	case hurdleScalar:
		resource = l.version.request.Scalars[h.which].Name
	case hurdlePorts:
	}
	return "insufficient_" + resource, "short of " + resource
}

// detail puts one agent's obstacle into words.
func (l *lane) detail(o obstacle, a *agent) string {
	lack := offers.Lack{Resource: "ports", Short: o.short, ReservedFor: o.reservedFor}
	switch o.kind {
	case hurdleInactive, hurdleUnreachable:
		return "the agent is " + a.state
	case hurdleDraining:
		return "the agent is being drained"
	case hurdlePartition:
		name, _ := a.attribute(partitionAttribute)
		return fmt.Sprintf("the agent is in partition %q, and the job in %q", name, l.version.spec.Partition)
	case hurdleHeld:
		return "the agent is held for job " + a.hold.lane.job.name()
	case hurdleAvoided:
		return fmt.Sprintf("%d of the job's tasks in a row have failed there, so it gets none for %s", l.job.blames.agents[a].failures, jobs.Duration(blameLasts))
	case hurdleConstraint:
		return l.version.rules[o.which].explain(a, &l.whereabouts.tallies[o.which])
	case hurdleScalar:
		lack.Resource = l.version.request.Scalars[o.which].Name
	case hurdlePort:
		lack.Port = uint32(o.which)
	case hurdlePorts:
	}
	return describeLack(lack)
}

func describeLack(lack offers.Lack) string {
	if lack.Port != 0 && lack.ReservedFor == "" {
		return fmt.Sprintf("port %d is in use or outside the agent's ranges", lack.Port)
	}
	return lack.String()
}

// explain says why the rule refuses an agent.
func (r *rule) explain(a *agent, t *tally) string {
	value, found := a.attribute(r.Attribute)
	var cause string
	switch n := t.tasks[value]; {
	case !found:
		cause = "the agent has no attribute " + r.Attribute
	case !r.relative():
		cause = fmt.Sprintf("its %s is %s", r.Attribute, value)
	case r.Op == jobs.Cluster:
		cause = fmt.Sprintf("the job's tasks are not on %s %s", r.Attribute, value)
	case r.Op == jobs.GroupBy && len(t.tasks) < r.limit:
		cause = fmt.Sprintf("%s %s has %s, and only %d of %d values have one", r.Attribute, value, counted(n, "task"), len(t.tasks), r.limit)
	case r.Op == jobs.GroupBy:
		cause = fmt.Sprintf("%s %s has %s, and another has only %d", r.Attribute, value, counted(n, "task"), t.fewest())
	default:
		cause = fmt.Sprintf("%s %s has %s already", r.Attribute, value, counted(n, "task"))
	}
	return fmt.Sprintf("constraint %s: %s", r, cause)
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
