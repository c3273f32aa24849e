package web

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/tender/tender/client"
	"github.com/tender/tender/internal/access"
	"github.com/tender/tender/internal/server"
	"github.com/tender/tender/jobs"
)

// jobFrame is what the pages of one job have in common.
type jobFrame struct {
	frame
	Job     client.Job
	Tabs    []choice
	Actions []button
	// Locked is why the job's owner may not change it or start more of its tasks, if so.
	Locked error
}

func (v *visit) jobFrame(template string) (jobFrame, error) {
	name := v.r.PathValue("name")
	job, err := v.framework.JobOutline(name)
	if err != nil {
		return jobFrame{}, err
	}
	f := jobFrame{frame: v.frame(template, "jobs", name), Job: job}
	f.Tabs = []choice{{"Status", jobURL(name), template == "job"}}
	for _, tab := range []string{"runs", "usage", "versions"} {
		if tab != "runs" || job.Spec.Kind == jobs.Batch {
			f.Tabs = append(f.Tabs, choice{capital(tab), jobURL(name) + "/" + tab, template == tab || template+"s" == tab})
		}
	}
	if v.owns(job) && job.State != client.Deleting {
		change := v.framework.MayChange(v.caller, name)
		f.Locked = cmp.Or(change, v.framework.MaySubmit(v.caller, job.Spec))
		f.Actions = buttonsOf(job, change, f.Locked, cmp.Or(change, v.framework.MayRollBack(v.caller, name, 0)))
	}
	return f, nil
}

// owns reports whether the visitor may at least stop a job's tasks.
func (v *visit) owns(job client.Job) bool {
	return v.caller.Level == access.Admin || v.caller.Level == access.Submit && job.Spec.Owner == v.caller.User
}

// Can reports whether the page offers an action.
func (f jobFrame) Can(name string) bool {
	for _, b := range f.Actions {
		if b.Name == name {
			return b.Refusal == nil
		}
	}
	return false
}

// conditions are those of server.Cohort, in the order of a bar.
var conditions = []string{"healthy", "unhealthy", "starting", "stopping", "in_doubt"}

type cohort struct {
	Version uint64
	Bar     bar
	Counts  []tally
}

type jobPage struct {
	jobFrame
	Why     client.Why
	Cohorts []cohort
	// Size is how many instances the job wants.
	Size             int
	Rollout, LastRun bar
	Tasks            taskTable
}

type taskTable struct {
	Rows    []client.Task
	Pager   pager
	OnAgent bool // the tasks are of one agent, and not of one job
}

func (v *visit) job() error {
	f, err := v.jobFrame("job")
	if err != nil {
		return err
	}
	p, name := jobPage{jobFrame: f, Size: *f.Job.Spec.Instances}, f.Job.Name
	if p.Why, err = v.framework.Why(name); err != nil {
		return err
	}
	p.Why.Misses = p.Why.Misses[:min(len(p.Why.Misses), 10)]
	census, err := v.framework.Census(name)
	if err != nil {
		return err
	}
	p.Cohorts = cohortsOf(f, census[:min(len(census), 20)])
	if r := f.Job.Rollout; r != nil {
		p.Rollout = stack(float64(p.Size), part{"busy", "done", float64(r.Done)})
	}
	if r := f.Job.Run; r != nil {
		p.LastRun = runRowOf(*r).Progress
	}
	if show := v.param("show"); show == "ended" {
		p.Query.Del("version")
		ended, endedErr := v.framework.EndedTasks(name)
		p.Tasks.Rows, p.Tasks.Pager = paged(f.frame, ended, pageRows)
		err = endedErr
	} else {
		version, _ := strconv.ParseUint(v.param("version"), 10, 64)
		p.Tasks, err = v.taskTable(f.frame, server.TaskFilter{Job: name, Version: version, Condition: show})
	}
	if err != nil {
		return err
	}
	return v.show(p)
}

func cohortsOf(f jobFrame, census []server.Cohort) (cohorts []cohort) {
	for _, c := range census {
		row := cohort{Version: c.Version}
		var parts []part
		for _, condition := range conditions {
			n, m := c.Tasks[condition], badge(condition)
			if condition == "healthy" && f.Job.Spec.Kind == jobs.Batch {
				m = badge(client.Running)
			}
			if n > 0 {
				parts = append(parts, part{m.Tone, m.Text, float64(n)})
				row.Counts = append(row.Counts, tally{m, n, f.With("show", condition, "version", fmt.Sprint(c.Version)) + "#tasks"})
			}
		}
		row.Bar = stack(float64(*f.Job.Spec.Instances), parts...)
		cohorts = append(cohorts, row)
	}
	return cohorts
}

func (v *visit) taskTable(f frame, filter server.TaskFilter) (taskTable, error) {
	list, err := v.framework.FindTasks(filter, v.param("after"), pageRows)
	return taskTable{list.Tasks, cursorPager(f, list.Next), filter.AgentID != ""}, err
}
