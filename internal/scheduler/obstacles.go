package scheduler

import (
	"fmt"
	"maps"

	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
)

// obstacle is one reason why a job's next task cannot go to an agent.
type obstacle struct {
	// code and summary are the same for all agents that have this kind of obstacle.
	code, summary string
	detail        string
	// distance is the part of the need that is missing, or more for what no freed room would mend.
	distance float64
}

const hopeless = 10

// obstacles gives all that keeps the job's next task off an agent, if the task
// without, which may be nil, were gone. It changes nothing.
func (l *lane) obstacles(a *agent, without *task) []obstacle {
	var found []obstacle
	if a.state != agentActive {
		found = append(found, obstacle{"agent_" + a.state, a.state, "the agent is " + a.state, 2 * hopeless})
	}
	if a.drain != nil {
		found = append(found, obstacle{"agent_draining", "being drained", "the agent is being drained", 2 * hopeless})
	}
	v := l.version
	if name, _ := a.attribute(partitionAttribute); name != v.spec.Partition {
		detail := fmt.Sprintf("the agent is in partition %q, and the job in %q", name, v.spec.Partition)
		return append(found, obstacle{"partition", "in another partition", detail, 4 * hopeless})
	}
	if h := a.hold; h != nil && h.lane != l {
		found = append(found, obstacle{"agent_held_for_other", "held for another job", "the agent is held for job " + h.lane.job.name(), 1})
	}
	if l.job.blames.shuns(a) {
		detail := fmt.Sprintf("%d of the job's tasks in a row have failed there, so it gets none for %s", l.job.blames.agents[a].failures, jobs.Duration(blameLasts))
		found = append(found, obstacle{"agent_avoided", "avoided, as the job's tasks keep failing there", detail, 1})
	}
	for i := range v.rules {
		r, t := &v.rules[i], l.whereabouts.tallies[i]
		if without != nil {
			t.tasks, t.values = maps.Clone(t.tasks), maps.Clone(t.values)
			(&whereabouts{tallies: []tally{t}}).add(without.agent, -1)
		}
		if !r.allows(a, &t, false) {
			found = append(found, obstacle{"constraint", "ruled out by the constraint " + r.String(), r.explain(a, &t), hopeless})
		}
	}
	_, lacks := a.room(without).Match(v.request)
	for _, lack := range lacks {
		found = append(found, lackObstacle(lack, &v.request))
	}
	return found
}

func lackObstacle(lack offers.Lack, request *offers.Request) obstacle {
	if lack.Port != 0 {
		detail := lack.String()
		if lack.ReservedFor == "" {
			detail = fmt.Sprintf("port %d is in use or outside the agent's ranges", lack.Port)
		}
		return obstacle{"port_unavailable", fmt.Sprintf("without port %d", lack.Port), detail, 1}
	}
	need := request.Scalars.Get(lack.Resource).Float()
	if need == 0 {
		need = float64(len(request.Ports))
	}
	return obstacle{"insufficient_" + lack.Resource, "short of " + lack.Resource, lack.String(), lack.Short.Float() / need}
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
