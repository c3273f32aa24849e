package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tender/tender/internal/records"
	"github.com/tender/tender/jobs"
)

// successesKept is how many rounds one branch of a pipeline may be ahead of another.
const successesKept = openRuns

// checkPipelines refuses new specs that name a parent which is not there, or close a cycle.
func (c *Core) checkPipelines(versions ...*version) error {
	specs := make(map[string]*jobs.Spec, len(versions))
	for _, v := range versions {
		specs[v.spec.Name] = &v.spec
	}
	specOf := func(name string) *jobs.Spec {
		if j := c.jobs[name]; specs[name] == nil && j != nil && !j.record.Deleting {
			return &j.newest.spec
		}
		return specs[name]
	}
	// A job is in visited from when it is met, and true once all above it is known to be sound.
	visited := map[string]bool{}
	var path []string
	var visit func(spec *jobs.Spec) error
	visit = func(spec *jobs.Spec) error {
		if sound, met := visited[spec.Name]; sound || len(spec.After) == 0 {
			return nil
		} else if met {
			cycle := strings.Join(path[slices.Index(path, spec.Name):], " runs after ")
			return refusal{ErrInvalid, fmt.Sprintf("job %s: after: these jobs would wait for each other: %.2000s runs after %[1]s", spec.Name, cycle)}
		}
		visited[spec.Name], path = false, append(path, spec.Name)
		for _, name := range spec.After {
			switch parent := specOf(name); {
			case parent == nil:
				return refusal{ErrInvalid, fmt.Sprintf("job %s: after: there is no job %s; apply it first, or together with this one", spec.Name, name)}
			case parent.Kind != jobs.Batch:
				return refusal{ErrInvalid, fmt.Sprintf("job %s: after: %s is a service, and only batch jobs succeed", spec.Name, name)}
			default:
				if err := visit(parent); err != nil {
					return err
				}
			}
		}
		visited[spec.Name], path = true, path[:len(path)-1]
		return nil
	}
	for _, v := range versions {
		if err := visit(&v.spec); err != nil {
			return err
		}
	}
	return nil
}

// relink follows a change of a job's parents. Only what a new parent does from now on counts.
func (c *Core) relink(j *job, before, after []string) {
	if slices.Equal(before, after) {
		return
	}
	for _, parent := range before {
		if c.children[parent] = slices.DeleteFunc(c.children[parent], func(name string) bool { return name == j.name() }); len(c.children[parent]) == 0 {
			delete(c.children, parent)
		}
	}
	var followed []records.Mark
	for _, parent := range after {
		mark := records.Mark{Job: parent}
		if i := slices.Index(before, parent); i >= 0 {
			mark = j.record.Followed[i]
		} else if p := c.jobs[parent]; p != nil {
			mark.Success = p.lastSuccess()
		}
		followed = append(followed, mark)
	}
	j.record.Followed, j.record.Origins = followed, nil
	c.link(j)
}

func (c *Core) link(j *job) {
	for _, parent := range j.record.Followed {
		i, _ := slices.BinarySearch(c.children[parent.Job], j.name())
		c.children[parent.Job] = slices.Insert(c.children[parent.Job], i, j.name())
	}
	j.mayFollow = len(j.record.Followed) > 0
	c.touch(j)
}

func (j *job) lastSuccess() uint64 {
	if n := len(j.record.Successes); n > 0 {
		return j.record.Successes[n-1].Number
	}
	return 0
}

// recordSuccess tells a job's children of a run that has succeeded.
func (c *Core) recordSuccess(j *job, r *run) {
	children := c.children[j.name()]
	if len(children) == 0 {
		return
	}
	// This number grows even if the job is deleted and applied again.
	success := records.Success{Number: c.framework.LastEvent, Run: r.Number, Origins: r.Origins}
	// Two ways down from a job can meet again only if it has several children.
	if len(children) > 1 {
		success.Origins = append(slices.Clip(success.Origins), records.Mark{Job: j.name(), Success: success.Number})
	}
	awaited := 0
	for _, name := range children {
		child := c.jobs[name]
		child.mayFollow, awaited = true, max(awaited, len(c.unfollowed(child, slices.Index(child.newest.spec.After, j.name()))))
		c.touch(child)
	}
	j.record.Successes = appendCapped(j.record.Successes, success, min(awaited+1, successesKept))
}

// earlierRound goes by the topmost fork at which two rounds differ, as one may have overtaken
// the other below it. That fork has the success with the lowest number.
func earlierRound(origins, than []records.Mark) (earlier bool) {
	lowest := uint64(math.MaxUint64)
	for _, a := range origins {
		for _, b := range than {
			if a.Job == b.Job && a.Success != b.Success && min(a.Success, b.Success) < lowest {
				lowest, earlier = min(a.Success, b.Success), a.Success < b.Success
			}
		}
	}
	return earlier
}

// unfollowed gives the successes of a job's nth parent that it has not run for, oldest first.
func (c *Core) unfollowed(j *job, n int) []records.Success {
	mark := j.record.Followed[n]
	all := c.jobs[mark.Job].record.Successes
	first, _ := slices.BinarySearchFunc(all, mark.Success+1, func(s records.Success, number uint64) int { return cmp.Compare(s.Number, number) })
	return all[first:]
}

// inOrder leaves out the successes that came after one of a later round. A join that ran
// for such a one would pass the later round over.
func inOrder(successes []records.Success) (kept []records.Success) {
	for _, s := range successes {
		if len(kept) == 0 || !earlierRound(s.Origins, kept[len(kept)-1].Origins) {
			kept = append(kept, s)
		}
	}
	return kept
}

// round finds the newest successes, one of each parent, that come from the same run
// of every ancestor that they share. If there are none, it names a parent that is behind.
func (c *Core) round(j *job) (chosen []records.Success, origins map[string]uint64, behind string) {
	left := make([][]records.Success, len(j.record.Followed))
	for n, parent := range j.record.Followed {
		if left[n] = inOrder(c.unfollowed(j, n)); len(left[n]) == 0 {
			return nil, nil, parent.Job
		}
	}
	origins, setBy := map[string]uint64{}, map[string]string{}
	for agreed := false; !agreed; {
		agreed, chosen = true, chosen[:0]
		clear(origins)
		for n, successes := range left {
			chosen = append(chosen, successes[len(successes)-1])
			for _, origin := range chosen[n].Origins {
				if oldest, found := origins[origin.Job]; !found || origin.Success < oldest {
					origins[origin.Job], setBy[origin.Job] = origin.Success, j.record.Followed[n].Job
				}
			}
		}
		// A parent that is ahead goes back a round.
		for n := range left {
			if i := slices.IndexFunc(chosen[n].Origins, func(origin records.Mark) bool { return origin.Success > origins[origin.Job] }); i >= 0 {
				if agreed, left[n] = false, left[n][:len(left[n])-1]; len(left[n]) == 0 {
					return nil, nil, setBy[chosen[n].Origins[i].Job]
				}
			}
		}
	}
	return chosen, origins, ""
}

// follow starts a run if the job's parents have a new round for it. If its overlap
// policy allows none now, that is done later, for the newest round by then.
func (c *Core) follow(j *job) {
	if !j.mayFollow || j.refusesRun() != "" {
		return
	}
	j.mayFollow = false
	chosen, origins, behind := c.round(j)
	if behind != "" {
		return
	}
	var marks []records.Mark
	for _, name := range slices.Sorted(maps.Keys(origins)) {
		marks = append(marks, records.Mark{Job: name, Success: origins[name]})
	}
	// A round that comes late does not replace the run of a later one, but waits for it.
	if j.newest.spec.Overlap == jobs.OverlapReplace && slices.ContainsFunc(j.open(), func(r *run) bool { return earlierRound(marks, r.Origins) }) {
		j.mayFollow = true
		return
	}
	j.record.Followed, j.record.Origins = slices.Clone(j.record.Followed), marks
	runs, after := make([]string, len(chosen)), make([]records.ParentRun, len(chosen))
	for n, success := range chosen {
		for _, s := range c.unfollowed(j, n) {
			if s.Number > success.Number && !earlierRound(s.Origins, success.Origins) {
				break
			}
			j.record.Followed[n].Success = s.Number
		}
		after[n] = records.ParentRun{Job: j.record.Followed[n].Job, Run: success.Run}
		runs[n] = fmt.Sprintf("run %d of %s", success.Run, after[n].Job)
	}
	c.addRun(j, records.Run{Trigger: triggerAfter, Origins: j.record.Origins, After: after, Message: "after " + strings.Join(runs, ", ")})
}

// holdsUp finds a job above this one whose last run has failed or was cancelled, so that
// no success is on its way. It keeps its answers in known.
func (c *Core) holdsUp(j *job, known map[*job]*job) *job {
	if found, asked := known[j]; asked || len(j.open()) > 0 {
		return found
	}
	known[j] = nil
	_, _, behind := c.round(j)
	for n, mark := range j.record.Followed {
		parent := c.jobs[mark.Job]
		if len(c.unfollowed(j, n)) > 0 && mark.Job != behind {
			continue
		}
		if known[j] = c.holdsUp(parent, known); known[j] == nil && len(parent.open()) == 0 && parent.current() != nil && parent.current().State != runSucceeded {
			known[j] = parent
		}
		if known[j] != nil {
			break
		}
	}
	return known[j]
}

// Stage is one job of a pipeline.
type Stage struct {
	JobView
	// HeldUpBy is a job above it whose last run has failed or was cancelled, or "".
	HeldUpBy string
}

// Pipeline gives all jobs that are joined to one by `after`, each behind its parents.
func (c *Core) Pipeline(name string) ([]Stage, error) {
	if _, err := c.findJob(name); err != nil {
		return nil, err
	}
	members := map[string]bool{}
	for next := []string{name}; len(next) > 0; next = next[1:] {
		if !members[next[0]] {
			members[next[0]], next = true, append(next, c.children[next[0]]...)
			for _, parent := range c.jobs[next[0]].record.Followed {
				next = append(next, parent.Job)
			}
		}
	}
	var stages []Stage
	known := map[*job]*job{}
	var add func(name string)
	add = func(name string) {
		j := c.jobs[name]
		if !members[name] {
			return
		}
		members[name] = false
		for _, parent := range j.record.Followed {
			add(parent.Job)
		}
		stage := Stage{JobView: c.jobView(j)}
		if above := c.holdsUp(j, known); above != nil {
			stage.HeldUpBy = above.name()
		}
		stages = append(stages, stage)
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		add(name)
	}
	return stages, nil
}
