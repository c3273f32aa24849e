package faults

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tender/tender/internal/scheduler"
	"github.com/tender/tender/jobs"
)

// ancestors has the run that a run comes from, of each job above it at which the pipeline forks.
type ancestors map[*chronicle]*pass

// descent is a run's place in a pipeline.
type descent struct {
	ancestors ancestors
	// succeededIn is the number of the commit with its success, and forks whether its job had several children then.
	succeededIn int
	forks       bool
	// started has the children that have run for it.
	started []*chronicle
}

// links is a job's place in a pipeline.
type links struct {
	successes []*pass
	// since has, for each parent, the commit after which its successes are new.
	since map[string]int
	// lastRound has the ancestors of the last run that its parents started.
	lastRound ancestors
}

// followParents follows a new version. Only what a new parent does from now on counts.
func (r *run) followParents(c *chronicle, was, spec jobs.Spec) {
	if slices.Equal(was.After, spec.After) {
		return
	}
	since := map[string]int{}
	for _, parent := range spec.After {
		if since[parent] = r.commits - 1; slices.Contains(was.After, parent) {
			since[parent] = c.since[parent]
		}
	}
	if c.since, c.lastRound = since, nil; len(c.runs) > 0 {
		r.saw("a job that has run gets other parents")
	}
}

func (r *run) followSuccess(c *chronicle, p *pass, job string) {
	children := 0
	for name, j := range r.disk.jobs {
		if !j.Deleting && slices.Contains(r.disk.newest(name).After, job) {
			children++
		}
	}
	c.successes, p.succeededIn, p.forks = append(c.successes, p), r.commits, children > 1
}

// with adds a parent's success. It reports false if that comes from another run of an ancestor.
func (a ancestors) with(parent *chronicle, p *pass) (ancestors, bool) {
	all := ancestors{}
	if maps.Copy(all, p.ancestors); p.forks {
		all[parent] = p
	}
	for job, run := range a {
		if all[job] != nil && all[job] != run {
			return nil, false
		}
		all[job] = run
	}
	return all, true
}

// checkRound checks a run that its job's parents have started.
func (r *run) checkRound(c *chronicle, p *pass) {
	parents, named := r.disk.spec(p.Job, p.Version).After, strings.Split(strings.TrimPrefix(p.Message, "after "), ", ")
	if len(named) != len(parents) {
		r.violated(11, "run %d of job %s is %s, and its parents are %v", p.Number, p.Job, p.Message, parents)
		return
	}
	for i, name := range parents {
		var number uint64
		_, _ = fmt.Sscanf(named[i], "run %d of "+name, &number) // no run is number 0
		parent := r.chronicles[name]
		success := parent.runs[number]
		if success == nil || success.State != "succeeded" || success.succeededIn < c.since[name] || slices.Contains(success.started, c) {
			r.violated(11, "run %d of job %s is after %s, which is no new success", p.Number, p.Job, named[i])
			return
		}
		all, agreed := p.ancestors.with(parent, success)
		if !agreed {
			r.violated(11, "run %d of job %s is %s, which come from different runs of an ancestor", p.Number, p.Job, p.Message)
			return
		}
		for job := range p.ancestors {
			if success.ancestors[job] != nil {
				r.saw("the branches of a pipeline meet")
			}
		}
		if success.Trigger == "rerun" {
			r.saw("a rerun lets a pipeline go on")
		}
		p.ancestors, success.started, c.since[name] = all, append(success.started, c), success.succeededIn
	}
	c.lastRound = p.ancestors
}

// overtaken reports whether a run may give way to another: it has succeeded only after
// that of a later round, or it was of no round, and one that is has succeeded since.
func (c *chronicle) overtaken(p *pass) bool {
	return slices.ContainsFunc(c.successes, func(other *pass) bool {
		if len(p.ancestors) == 0 && len(other.ancestors) > 0 && other.succeededIn >= p.succeededIn {
			return true
		}
		for job, run := range p.ancestors {
			if later := other.ancestors[job]; later != nil && later != run && later.succeededIn >= run.succeededIn && other.succeededIn <= p.succeededIn {
				return true
			}
		}
		return false
	})
}

// outgrown reports whether a run comes from none of a fork of this round, and one that does has succeeded since.
func (c *chronicle) outgrown(p *pass, round ancestors) bool {
	for fork := range round {
		if p.ancestors[fork] == nil && slices.ContainsFunc(c.successes, func(other *pass) bool {
			return other.ancestors[fork] != nil && other.succeededIn >= p.succeededIn
		}) {
			return true
		}
	}
	return false
}

// newRound finds new successes, one of each of these parents, that agree with each other and with
// those picked, whose ancestors are chosen.
func (r *run) newRound(c *chronicle, parents []string, picked []*pass, chosen ancestors) (round []string, found bool) {
	if len(parents) == 0 {
		return nil, !slices.ContainsFunc(picked, func(p *pass) bool { return r.chronicles[p.Job].outgrown(p, chosen) })
	}
	parent := r.chronicles[parents[0]]
	for _, p := range parent.successes {
		if all, agreed := chosen.with(parent, p); agreed && p.succeededIn > c.since[parents[0]] && !parent.overtaken(p) {
			if rest, found := r.newRound(c, parents[1:], append(slices.Clip(picked), p), all); found {
				return append(rest, fmt.Sprintf("run %d of %s", p.Number, p.Job)), true
			}
		}
	}
	return nil, false
}

// checkPipelineSettled checks a job that has no open run.
func (r *run) checkPipelineSettled(job scheduler.JobView) {
	if len(job.Spec.After) == 0 {
		return
	}
	if round, found := r.newRound(r.chronicles[job.Name], job.Spec.After, nil, nil); found {
		r.violated(14, "job %s has not run after %v", job.Name, round)
	} else if !r.says(job.Name, "parent_failed", "awaiting_parent") {
		r.violated(16, "job %s waits for its parents, and does not say so", job.Name)
	} else if r.says(job.Name, "parent_failed") {
		r.saw("a failed parent holds a job up in the calm")
	}
}

// wellLinked reports whether these parents of a job, and all above them, are there and not the job itself.
func wellLinked(core *scheduler.Core, name string, parents []string) bool {
	return !slices.ContainsFunc(parents, func(parent string) bool {
		job, found := core.Job(parent)
		return parent == name || !found || job.State == "deleting" || !wellLinked(core, name, job.Spec.After)
	})
}
