package report

import (
	_ "embed" // for the page
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/tender/tender/internal/sim"
)

//go:embed page.html
var pageText string

var page = template.Must(template.New("page").Funcs(template.FuncMap{
	"duration": Duration, "percentiles": Percentiles, "resources": Resources, "group": Group,
	"unexplained": Unexplained, "queues": Queues, "join": strings.Join,
}).Parse(pageText))

// WriteHTML writes one page that needs no other file and runs no script.
func WriteHTML(to io.Writer, title string, r *sim.Result) error {
	return page.Execute(to, struct {
		Title  string
		Result *sim.Result
		Charts []*chart
		Bars   []bar
		Shares []chartGroup
	}{title, r, charts(r), bars(r), shareGroups(r)})
}

// bar is a resource at the end. The percentages are also widths.
type bar struct{ Name, Allocated, Stranded string }

func bars(r *sim.Result) []bar {
	var all []bar
	for _, res := range r.Resources {
		all = append(all, bar{res.Name, percent(res.Allocated / res.Capacity), percent(res.Stranded / res.Capacity)})
	}
	return all
}

func charts(r *sim.Result) []*chart {
	var all []*chart
	if r.End > r.Start {
		all = append(timeCharts(r), percentileChart("Waiting time", "How long placed tasks were pending: "+Percentiles(r.Wait)+".", r.Wait))
	}
	if r.Usage != nil && r.End > r.Start {
		all = append(all, overloadChart(r))
	}
	if r.Latency != nil {
		all = append(all, percentileChart("Decision latency", "Wall time, which differs between runs: "+Percentiles(*r.Latency)+".", *r.Latency))
	}
	return all
}

func timeCharts(r *sim.Result) []*chart {
	column := func(gauge func(sim.Point) float64) []float64 {
		values := make([]float64, len(r.Series))
		for i, p := range r.Series {
			values[i] = gauge(p)
		}
		return values
	}
	times, x := column(func(p sim.Point) float64 { return float64(p.Time) }), timeAxis(r.Start, r.End)
	byResource := func(title, caption string, gauge func(sim.Point) map[string]float64) *chart {
		columns, largest := make([][]float64, len(r.Resources)), 0.0
		for i, res := range r.Resources {
			columns[i] = column(func(p sim.Point) float64 { return gauge(p)[res.Name] })
			largest = max(largest, slices.Max(columns[i]))
		}
		c := newChart(title, caption, x, shareAxis(largest))
		for i, res := range r.Resources {
			c.addSteps(res.Name, times, columns[i])
		}
		return c
	}

	running, pending := column(func(p sim.Point) float64 { return p.Running }), column(func(p sim.Point) float64 { return p.Pending })
	tasks := newChart("Tasks", "How many run, and how many wait for room.", x, countAxis(max(slices.Max(running), slices.Max(pending))))
	tasks.addSteps("running", times, running)
	tasks.addSteps("pending", times, pending)

	return []*chart{
		byResource("Utilization", "The share of each resource that is allocated.",
			func(p sim.Point) map[string]float64 { return p.Utilization }),
		tasks,
		byResource("Stranded", "Free, but on an agent with too little left for any task that asks for it.",
			func(p sim.Point) map[string]float64 { return p.Stranded }),
	}
}

func overloadChart(r *sim.Result) *chart {
	c := newChart("Overloaded agents", Overload(r.Usage)+".", timeAxis(r.Start, r.End), countAxis(float64(r.Usage.MostOverloaded)))
	var times, agents []float64
	for _, p := range r.Usage.Series {
		times, agents = append(times, float64(p.Time)), append(agents, float64(p.Agents))
	}
	c.addSteps("", append(times, float64(r.End)), append(agents, agents[len(agents)-1]))
	return c
}

func percentileChart(title, caption string, d sim.Distribution) *chart {
	c := newChart(title, caption, axis{0, 100, 25, func(p float64) string { return "p" + decimal(p, 0) }}, timeAxis(0, d.Max))
	var xs, ys []float64
	for p, seconds := range d.Percentiles[1:] {
		xs, ys = append(xs, float64(p)), append(ys, float64(seconds))
	}
	c.addSteps("", xs, ys)
	return c
}
