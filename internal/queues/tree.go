package queues

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The limits of a tree.
const (
	MaxQueues = 10_000
	MaxDepth  = 16
	maxValue  = 1e12
)

// Tree is a valid tree of queues. It never changes.
type Tree struct {
	Root *Queue
	// Specs is what it was built from.
	Specs  []Spec
	byName map[string]*Queue
}

// Queue is a Spec with its defaults, and with what it inherits filled in. Jobs
// go to queues without children.
type Queue struct {
	Spec
	Parent   *Queue
	Children []*Queue // by name
}

// Error is a fault in one queue.
type Error struct {
	// Index is that of the queue's spec, or of the first that implies the queue.
	Index             int
	Queue, Key, Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("queue %.140q: %s: %s", e.Queue, e.Key, e.Cause) }

var validName = regexp.MustCompile(`^root(\.[a-z0-9_-]{1,64})*$`)

// Build checks specs and gives their tree. Parents, and root.default, exist by
// implication. Faults are joined *Errors.
func Build(specs []Spec) (*Tree, error) {
	t := &Tree{Root: &Queue{Spec: Spec{Name: Root}}, Specs: specs}
	t.byName = map[string]*Queue{Root: t.Root}
	t.ensure(Default)
	var errs []error
	indexOf := map[string]int{}
	for i, spec := range specs {
		_, twice := indexOf[spec.Name]
		switch {
		case !validName.MatchString(spec.Name) || strings.Count(spec.Name, ".") > MaxDepth:
			errs = append(errs, &Error{i, spec.Name, "name", fmt.Sprintf(`write it as root.team.group: at most %d parts after root, each of up to 64 lower-case letters, digits, "-" and "_"`, MaxDepth)})
		case twice:
			errs = append(errs, &Error{i, spec.Name, "name", "the queue is given twice"})
		case strings.HasPrefix(spec.Name, Default+"."):
			errs = append(errs, &Error{i, spec.Name, "name", Default + " takes the jobs that name no queue, so it cannot have children"})
		default:
			indexOf[spec.Name] = i
			t.ensure(spec.Name).Spec = spec
		}
		if len(t.byName) > MaxQueues {
			return nil, &Error{i, spec.Name, "name", fmt.Sprintf("there are more than %d queues", MaxQueues)}
		}
	}
	for q := range t.All {
		slices.SortFunc(q.Children, func(a, b *Queue) int { return strings.Compare(a.Name, b.Name) })
		q.check(func(key, format string, args ...any) {
			errs = append(errs, &Error{indexOf[q.Name], q.Name, key, fmt.Sprintf(format, args...)})
		})
		q.inherit()
	}
	if errs != nil {
		return nil, errors.Join(errs...)
	}
	return t, nil
}

func (t *Tree) ensure(name string) *Queue {
	q := t.byName[name]
	if q == nil {
		parent := t.ensure(name[:strings.LastIndexByte(name, '.')])
		q = &Queue{Spec: Spec{Name: name}, Parent: parent}
		t.byName[name], parent.Children = q, append(parent.Children, q)
	}
	return q
}

// Find gives the queue of that name, or nil.
func (t *Tree) Find(name string) *Queue { return t.byName[name] }

// All yields each queue before its children.
func (t *Tree) All(yield func(*Queue) bool) { t.Root.walk(yield) }

func (q *Queue) walk(yield func(*Queue) bool) bool {
	return yield(q) && !slices.ContainsFunc(q.Children, func(child *Queue) bool { return !child.walk(yield) })
}

func (q *Queue) check(fail func(key, format string, args ...any)) {
	inRange := func(v float64) bool { return v >= 0 && v <= maxValue }
	if q.Weight != 0 && !(q.Weight >= 0.001 && q.Weight <= 1e6) {
		fail("weight", "is %g, and must be from 0.001 to 1000000", q.Weight)
	}
	if !slices.Contains([]Policy{"", DRF, Fair, FIFO}, q.Policy) {
		fail("policy", "is %.40q, and must be drf, fair or fifo", q.Policy)
	}
	for i, limits := range []Limits{q.Min, q.Max} {
		for _, name := range slices.Sorted(maps.Keys(limits)) {
			if l := limits[name]; !inRange(l.Value) || l.Percent && l.Value > 100 {
				fail([]string{"min.", "max."}[i]+name, "is %g, and must be an amount that is not negative, or a percentage up to 100", l.Value)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(q.Min)) {
		for above := q; above != nil; above = above.Parent {
			if most, limited := above.Max[name]; limited && most.Percent == q.Min[name].Percent && most.Value < q.Min[name].Value {
				fail("min."+name, "is %g, which is more than the maximum of %s, %g", q.Min[name].Value, above.Name, most.Value)
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(q.MaxTask)) {
		if !inRange(q.MaxTask[name]) {
			fail("max_task."+name, "is %g, and must be an amount that is not negative", q.MaxTask[name])
		} else if most, limited := cmp.Or(q.Parent, &Queue{}).MaxTask[name]; limited && most < q.MaxTask[name] {
			fail("max_task."+name, "is %g, which is more than the %g that %s allows", q.MaxTask[name], most, q.Parent.Name)
		}
	}
	if n := q.MaxRunningJobs; n != nil && *n < 0 {
		fail("max_running_jobs", "is %d, and cannot be negative", *n)
	}
	if q.PreemptMin != nil && *q.PreemptMin < 0 || q.PreemptFair != nil && *q.PreemptFair < 0 {
		fail("preempt_after", "cannot be negative")
	}
	if slices.Contains(q.Partitions, "") {
		fail("partitions", "has an empty name; every queue may use the default partition")
	}
}

func (q *Queue) inherit() {
	q.Weight, q.Policy = cmp.Or(q.Weight, 1), cmp.Or(q.Policy, DRF)
	parent := q.Parent
	if parent == nil {
		return
	}
	maxTask := map[string]float64{}
	maps.Copy(maxTask, parent.MaxTask)
	maps.Copy(maxTask, q.MaxTask)
	q.MaxTask = maxTask
	if q.Partitions == nil {
		q.Partitions = parent.Partitions
	}
	if q.Submit == nil {
		q.Submit = parent.Submit
	}
	q.PreemptMin, q.PreemptFair = cmp.Or(q.PreemptMin, parent.PreemptMin), cmp.Or(q.PreemptFair, parent.PreemptFair)
}

// MayUse reports whether the queue's jobs may run in a partition. "" is the default one.
func (q *Queue) MayUse(partition string) bool {
	return partition == "" || slices.Contains(q.Partitions, partition) || slices.Contains(q.Partitions, "*")
}

// MaySubmit reports whether a user may put jobs into the queue.
func (q *Queue) MaySubmit(user string) bool {
	return len(q.Submit) == 0 || slices.Contains(q.Submit, user) || slices.Contains(q.Submit, "*")
}
