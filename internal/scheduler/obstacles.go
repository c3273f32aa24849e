package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
)

// obstacle is one reason why a job's next task cannot go to an agent. It is put into words only if it is shown.
type obstacle struct {
	hurdle
	// short and reservedFor are those of a lack.
	short       offers.Amount
	reservedFor string
	// distance is the part of the need that is missing, or more for what no freed room would mend.
	distance float64
}

// hurdle is the same for all agents that have one kind of obstacle.
type hurdle struct {
	code string
	// A constraint has its rule, and a lack its resource or port.
	rule     int
	resource string
	port     uint32
}

// These are the codes of reasons, but for that of a lack.
const (
	hurdleInactive    = "agent_" + agentInactive
	hurdleUnreachable = "agent_" + agentUnreachable
	hurdleDraining    = "agent_draining"
	hurdlePartition   = "partition"
	hurdleHeld        = "agent_held_for_other"
	hurdleAvoided     = "agent_avoided"
	hurdleConstraint  = "constraint"
	hurdleLack        = ""
)

const hopeless = 10

// obstacles appends all that keeps the job's next task off an agent, if the task
// without, which may be nil, were gone. It changes nothing.
func (l *lane) obstacles(found []obstacle, a *agent, without *task) []obstacle {
	meet := func(h hurdle, distance float64) { found = append(found, obstacle{hurdle: h, distance: distance}) }
	switch a.state {
	case agentInactive:
		meet(hurdle{code: hurdleInactive}, 2*hopeless)
	case agentUnreachable:
		meet(hurdle{code: hurdleUnreachable}, 2*hopeless)
	}
	if a.drain != nil {
		meet(hurdle{code: hurdleDraining}, 2*hopeless)
	}
	v := l.version
	// An agent of which only the ID is known is in no partition yet, and counts as in the default one.
	if a.partition != v.partition && (a.partition != nil || v.spec.Partition != "") {
		meet(hurdle{code: hurdlePartition}, 4*hopeless)
		return found
	}
	if h := a.hold; h != nil && h.lane != l {
		meet(hurdle{code: hurdleHeld}, 1)
	}
	if l.job.blames.shuns(a) {
		meet(hurdle{code: hurdleAvoided}, 1)
	}
	for i := range v.rules {
		t := &l.whereabouts.tallies[i]
		if without != nil {
			t = t.without(without.agent)
		}
		if !v.rules[i].allows(a, t, false) {
			meet(hurdle{code: hurdleConstraint, rule: i}, hopeless)
		}
	}
	var few [4]offers.Lack
	for _, lack := range a.lacks(&v.request, without, few[:0]) {
		distance := 1.0
		if lack.Port == 0 {
			distance = lack.Short.Float() / cmp.Or(v.request.Scalars.Get(lack.Resource).Float(), float64(len(v.request.Ports)))
		}
		found = append(found, obstacle{hurdle{resource: lack.Resource, port: lack.Port}, lack.Short, lack.ReservedFor, distance})
	}
	return found
}

// without gives a copy that has one task fewer on the agent.
func (t *tally) without(a *agent) *tally {
	w := whereabouts{tallies: []tally{{t.attribute, maps.Clone(t.tasks), maps.Clone(t.values), t.spurned}}}
	w.add(a, -1)
	return &w.tallies[0]
}

// reason gives the code of a hurdle, and the words that suit every agent that has it.
func (l *lane) reason(h hurdle) (code, summary string) {
	switch h.code {
	case hurdleInactive, hurdleUnreachable:
		return h.code, strings.TrimPrefix(h.code, "agent_")
	case hurdleDraining:
		return h.code, "being drained"
	case hurdlePartition:
		return h.code, "in another partition"
	case hurdleHeld:
		return h.code, "held for another job"
	case hurdleAvoided:
		return h.code, "avoided, as the job's tasks keep failing there"
	case hurdleConstraint:
		return h.code, "ruled out by the constraint " + l.version.rules[h.rule].String()
	}
	if h.port != 0 {
		return "port_unavailable", fmt.Sprintf("without port %d", h.port)
	}
	return "insufficient_" + h.resource, "short of " + h.resource
}

// detail puts one agent's obstacle into words.
func (l *lane) detail(o obstacle, a *agent) string {
	switch o.code {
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
		return l.version.rules[o.rule].explain(a, &l.whereabouts.tallies[o.rule])
	}
	return describeLack(offers.Lack{Resource: o.resource, Short: o.short, Port: o.port, ReservedFor: o.reservedFor})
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
