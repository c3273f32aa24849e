package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/tender/tender/client"
)

type runsPage struct {
	jobFrame
	Graph graph
	Runs  []runRow
	Pager pager
	// All is the runs of the page on one time line, between From and Until.
	All         []runMark
	From, Until time.Time
}

type runRow struct {
	client.Run
	URL, Took string
	Progress  bar
	// Length is the wait and the run, against the longest of the page.
	Length bar
}

type runMark struct {
	segment
	Title, URL string
}

func runURL(job string, id uint64) string { return fmt.Sprint(jobURL(job), "/runs/", id) }

func runRowOf(r client.Run) runRow {
	row := runRow{Run: r, URL: runURL(r.Job, r.ID), Progress: stack(float64(r.Instances), runParts(r.Succeeded, r.Failed, r.Running)...)}
	if !r.Started.IsZero() {
		row.Took = span(cmp.Or(r.Ended, time.Now()).Sub(r.Started))
	}
	return row
}

func (v *visit) runs() error {
	f, err := v.jobFrame("runs")
	if err != nil {
		return err
	}
	p, name := runsPage{jobFrame: f}, f.Job.Name
	if p.Graph, err = v.graph(name); err != nil {
		return err
	}
	var runs []client.Run // as many as the history keeps
	for after, more := "", true; more; {
		list, err := v.framework.Runs(name, after, 0)
		if err != nil {
			return err
		}
		runs, after, more = append(runs, list.Runs...), list.Next, list.Next != ""
	}
	slices.Reverse(runs)
	runs, p.Pager = paged(f.frame, runs, pageRows)
	now := time.Now()
	var longest time.Duration
	for _, r := range runs {
		end := cmp.Or(r.Ended, now)
		if p.From, longest = r.Created, max(longest, end.Sub(r.Created)); end.After(p.Until) {
			p.Until = end
		}
	}
	for _, r := range runs {
		row, end, state := runRowOf(r), cmp.Or(r.Ended, now), badge(r.State)
		own, start := period{r.Created, r.Created.Add(longest)}, cmp.Or(r.Started, end)
		row.Length.Segments = []segment{own.segment("idle", r.Created, start), own.segment(state.Tone, start, end)}
		p.Runs = append(p.Runs, row)
		p.All = append(p.All, runMark{period{p.From, p.Until}.segment(state.Tone, cmp.Or(r.Started, r.Created), end), fmt.Sprint("run ", r.ID, ": ", state.Text), row.URL})
	}
	return v.show(p)
}

type runPage struct {
	jobFrame
	Run       runRow
	Instances []client.Instance
	Pager     pager
}

func (v *visit) run() error {
	f, err := v.jobFrame("run")
	if err != nil {
		return err
	}
	id, err := strconv.ParseUint(v.r.PathValue("run"), 10, 64)
	if err != nil {
		return refusal{http.StatusNotFound, fmt.Sprintf("%.40q is not the number of a run", v.r.PathValue("run"))}
	}
	name, query := f.Job.Name, client.InstanceQuery{State: v.param("show"), After: v.param("after"), Limit: pageRows}
	run, err := v.framework.FindRun(name, id)
	if err != nil {
		return err
	}
	list, err := v.framework.Instances(name, id, query)
	if err != nil {
		return err
	}
	return v.show(runPage{f, runRowOf(run), list.Instances, cursorPager(f.frame, list.Next)})
}
