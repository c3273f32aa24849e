package sim

import (
	"cmp"
	"fmt"
	"slices"
)

// mostExplained is small because each answer looks at every agent.
const mostExplained = 20

// explain counts the pending jobs, and says why the largest groups of them wait.
func (r *run) explain() (int, []Waiting, error) {
	core := r.world.Core()
	pendingJobs, groups, groupOf := 0, []Waiting{}, map[string]int{}
	for _, j := range r.arrived {
		spec := &j.Spec
		view, _ := core.Job(spec.Name)
		if view.Pending == 0 {
			continue
		}
		pendingJobs++
		asked := fmt.Sprint(spec.Request(), spec.Constraints, place{spec.Partition, spec.Queue})
		i, found := groupOf[asked]
		if !found {
			i, groupOf[asked] = len(groups), len(groups)
			groups = append(groups, Waiting{Job: spec.Name, Resources: spec.Resources, Reasons: []Reason{}})
		}
		groups[i].Jobs++
		groups[i].Pending += view.Pending
	}
	slices.SortStableFunc(groups, func(a, b Waiting) int { return cmp.Compare(b.Pending, a.Pending) })
	groups = groups[:min(len(groups), mostExplained)]
	for i := range groups {
		group := &groups[i]
		why, err := core.Why(group.Job, r.world.Time())
		if err != nil {
			return 0, nil, err
		}
		for _, reason := range why.Reasons {
			group.Reasons = append(group.Reasons, Reason(reason))
		}
		if why.Nearest != nil {
			group.Nearest = &Miss{why.Nearest.Hostname, why.Nearest.Lacks}
		}
	}
	return pendingJobs, groups, nil
}
