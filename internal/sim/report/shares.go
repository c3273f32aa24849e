package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/sim"
)

// sharedResources are those of cpus, mem and gpus that the jobs ask for.
func sharedResources(r *sim.Result) []string {
	return slices.DeleteFunc([]string{"cpus", "mem", "gpus"}, func(name string) bool {
		return !slices.ContainsFunc(r.Queues, func(q sim.Queue) bool { _, asked := q.MeanUsage[name]; return asked })
	})
}

func queueLabel(q sim.Queue) string {
	if q.Partition == "" {
		return q.Name
	}
	return q.Name + " in " + q.Partition
}

// Queues returns the table of queues, with its heading first.
func Queues(r *sim.Result) [][]string {
	rows, names := [][]string{{"QUEUE", "WEIGHT", "POLICY", "PLACED", "PENDING", "PREEMPTED", "MEAN WAIT"}}, sharedResources(r)
	for _, name := range names {
		rows[0] = append(rows[0], "MEAN "+strings.ToUpper(name)+" / FAIR")
	}
	for _, q := range r.Queues {
		row := []string{queueLabel(q), decimal(q.Weight, 3), q.Policy, strconv.Itoa(q.Placed), strconv.Itoa(q.Pending), strconv.Itoa(q.Preempted), Duration(q.MeanWait)}
		for _, name := range names {
			row = append(row, roughly(name, q.MeanUsage[name])+" / "+roughly(name, q.MeanFairShare[name]))
		}
		rows = append(rows, row)
	}
	return rows
}

func roughly(name string, n float64) string {
	if name == "mem" {
		return amount(name, n)
	}
	return decimal(n, 2)
}

// chartGroup is the charts under one heading.
type chartGroup struct {
	Title, Caption string
	Charts         []*chart
}

func shareGroups(r *sim.Result) []chartGroup {
	if r.End == r.Start || len(r.Queues) == 0 {
		return nil
	}
	ofQueues, ofJobs := chartGroup{Title: "Shares of queues"}, chartGroup{Title: "Shares of jobs"}
	for _, q := range r.Queues {
		if q.Series == nil {
			ofQueues.Caption = "Only the queues with the most tasks are drawn."
		} else if q.Name != queues.Root {
			ofQueues.Charts = append(ofQueues.Charts, shareCharts(r, queueLabel(q), q.Series)...)
		}
	}
	ofJobs.Caption = "A job has no minimum of its own, and its maximum is its queue's."
	if len(r.JobShares) < r.Jobs {
		ofJobs.Caption += fmt.Sprintf(" These are the %d with the most tasks, of %d.", len(r.JobShares), r.Jobs)
	}
	for _, j := range r.JobShares {
		ofJobs.Charts = append(ofJobs.Charts, shareCharts(r, j.Name, j.Series)...)
	}
	return []chartGroup{ofQueues, ofJobs}
}

// shareCharts has a chart for each resource that there is demand for.
func shareCharts(r *sim.Result, title string, series []sim.SharePoint) []*chart {
	var all []*chart
	for _, name := range sharedResources(r) {
		unit, per := name, 1.0
		if name == "mem" {
			unit, per = "mem in GiB", 1024
		}
		var times, demand, usage, least, most, fair []float64
		for _, p := range series {
			times, demand, usage = append(times, float64(p.Time)), append(demand, p.Demand[name]/per), append(usage, p.Usage[name]/per)
			least, most, fair = append(least, p.MinShare[name]/per), append(most, p.MaxShare[name]/per), append(fair, p.FairShare[name]/per)
		}
		peak := slices.Max(demand)
		if peak == 0 {
			continue
		}
		// A long backlog would press all other lines flat.
		shares := slices.Max(slices.Concat(usage, least, most))
		highest := max(shares, peak)
		if shares > 0 {
			highest = min(highest, 1.5*shares)
		}
		y := axis{0, highest, roundStep(highest), func(n float64) string { return decimal(n, 4) }}
		c := newChart(title+": "+unit, "Demand peaks at "+decimal(peak, 2)+".", timeAxis(r.Start, r.End), y)
		if peak > c.y.to {
			c.Caption = strings.TrimSuffix(c.Caption, ".") + ", and is cut off at the top."
		}
		for i := range demand {
			demand[i] = min(demand[i], c.y.to)
		}
		c.addSteps("usage", times, usage)
		c.addSteps("demand", times, demand)
		c.addSteps("fair share", times, fair)
		c.addSteps("minimum", times, least)
		c.addSteps("maximum", times, most)
		// The lines often lie on each other, so each is drawn in its own way.
		c.Lines[0].Class, c.Lines[2].Class, c.Lines[3].Class, c.Lines[4].Class = "area", "dashed", "dotted", "dotted"
		c.Lines[0].Path += fmt.Sprintf("V%vH%vZ", bottom, left)
		c.Lines[4].Colour = colours[len(colours)-1]
		all = append(all, c)
	}
	return all
}
