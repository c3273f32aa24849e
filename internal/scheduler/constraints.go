package scheduler

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/tender/tender/jobs"
	"github.com/tender/tender/offers"
	"github.com/tender/tender/protos"
)

// rule is a constraint made ready for use.
type rule struct {
	jobs.Constraint
	// value is Value as an attribute would show it: 0.80 is 0.8.
	value   string
	pattern *regexp.Regexp
	// limit is the most tasks for one value, or for group_by the least number of values.
	limit int
}

var decimal = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?$`)

func compileRules(constraints []jobs.Constraint) ([]rule, error) {
	var rules []rule
	for _, constraint := range constraints {
		r := rule{Constraint: constraint, value: constraint.Value}
		var err error
		switch r.Op {
		case jobs.Like, jobs.Unlike:
			r.pattern, err = regexp.Compile(`^(?:` + r.Value + `)$`)
		case jobs.Unique:
			r.limit = 1
		case jobs.MaxPer, jobs.GroupBy:
			if r.Value != "" {
				r.limit, err = strconv.Atoi(r.Value)
			}
		case jobs.Is, jobs.Cluster:
			if r.Attribute != "hostname" && decimal.MatchString(r.Value) {
				number, _ := strconv.ParseFloat(r.Value, 64) // too large a number equals no attribute
				r.value = offers.AttributeText(protos.Attribute{Scalar: &protos.Value_Scalar{Value: number}})
			}
		}
		if err != nil {
			return nil, fmt.Errorf("constraint %s: %w", &r, err)
		}
		rules = append(rules, r)
	}
	return rules, nil
}

func (r *rule) String() string {
	if r.Value == "" {
		return fmt.Sprintf("%s %s", r.Attribute, r.Op)
	}
	return fmt.Sprintf("%s %s %s", r.Attribute, r.Op, r.Value)
}

// relative reports whether the rule depends on where the job's other tasks are.
func (r *rule) relative() bool {
	return r.Op == jobs.Unique || r.Op == jobs.MaxPer || r.Op == jobs.GroupBy || r.Op == jobs.Cluster && r.Value == ""
}

func (v *version) relative() bool {
	return slices.ContainsFunc(v.rules, func(r rule) bool { return r.relative() })
}

func (v *version) groups() bool {
	return slices.ContainsFunc(v.rules, func(r rule) bool { return r.Op == jobs.GroupBy })
}

// loosenedBy reports whether one task more (1) or fewer (-1) can make an agent allowed.
func (v *version) loosenedBy(d int) bool { return d < 0 && v.relative() || v.groups() }

// whereabouts counts a job's tasks as far as its constraints and placement need.
type whereabouts struct {
	tallies []tally     // one for each rule
	onAgent map[int]int // by agent number; nil unless the job spreads
}

// tally counts tasks by their agent's value of one attribute.
type tally struct {
	attribute string
	tasks     map[string]int // nil for a rule that is not relative
	// values counts, for group_by, the values that have so many tasks.
	values map[int]int
	// spurned has, for cluster, the values that a gang has tried in vain.
	spurned []string
}

func newWhereabouts(v *version) whereabouts {
	w := whereabouts{tallies: make([]tally, len(v.rules))}
	if v.spec.Placement == jobs.Spread {
		w.onAgent = map[int]int{}
	}
	for i := range v.rules {
		if r := &v.rules[i]; r.relative() {
			w.tallies[i] = tally{attribute: r.Attribute, tasks: map[string]int{}}
			if r.Op == jobs.GroupBy {
				w.tallies[i].values = map[int]int{}
			}
		}
	}
	return w
}

// bump adds d to a count and gives the new one. It keeps no zeros.
func bump[K comparable](counts map[K]int, key K, d int) int {
	n := counts[key] + d
	if n == 0 {
		delete(counts, key)
	} else {
		counts[key] = n
	}
	return n
}

func (w *whereabouts) add(a *agent, d int) {
	if w.onAgent != nil {
		bump(w.onAgent, a.number, d)
	}
	for _, t := range w.tallies {
		if t.tasks == nil {
			continue
		}
		value, found := a.attribute(t.attribute)
		if !found {
			continue
		}
		if n := bump(t.tasks, value, d); t.values != nil {
			bump(t.values, n-d, -1)
			bump(t.values, n, 1)
			delete(t.values, 0)
		}
	}
}

// fewest gives the lowest number of tasks that a value in use has.
func (t *tally) fewest() int {
	fewest := math.MaxInt
	for n := range t.values {
		fewest = min(fewest, n)
	}
	return fewest
}

// allows reports whether the rule lets one more task onto an agent. With
// newGroups, group_by allows only values that have no task.
func (r *rule) allows(a *agent, t *tally, newGroups bool) bool {
	value, found := a.attribute(r.Attribute)
	if !found {
		return r.Op == jobs.Unlike
	}
	switch {
	case r.pattern != nil:
		return r.pattern.MatchString(value) == (r.Op == jobs.Like)
	case !r.relative():
		return value == r.value
	case r.Op == jobs.Cluster:
		return len(t.tasks) == 0 && !slices.Contains(t.spurned, value) || t.tasks[value] > 0
	case r.Op == jobs.GroupBy:
		n := t.tasks[value]
		return n == 0 || !newGroups && len(t.tasks) >= r.limit && n == t.fewest()
	}
	return t.tasks[value] < r.limit
}

func (l *lane) allows(a *agent, newGroups bool) bool {
	for i := range l.version.rules {
		if !l.version.rules[i].allows(a, &l.whereabouts.tallies[i], newGroups) {
			return false
		}
	}
	return true
}

// narrowest gives an attribute and the values of it that the job is confined to,
// so that a search can skip all other agents. It gives "" if there is none.
func (v *version) narrowest() (attribute string, values []string) {
	for i := range v.rules {
		if r := &v.rules[i]; r.pattern == nil && !r.relative() {
			return r.Attribute, []string{r.value}
		}
	}
	if v.spec.Partition != "" {
		return partitionAttribute, []string{v.spec.Partition}
	}
	return "", nil
}
