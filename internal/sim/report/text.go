// Package report presents a simulation's result: as text, as an HTML page, and its
// placements as CSV.
package report

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/docker/go-units"

	"github.com/tender/tender/internal/sim"
)

const minute, hour, day = 60, 60 * 60, 24 * 60 * 60

// Duration shows three digits, or from a minute on, the two largest units.
func Duration(seconds sim.Seconds) string {
	s := float64(seconds)
	two := func(large, small float64, largeUnit, smallUnit string) string {
		n, ratio := int64(math.Round(s/small)), int64(large/small)
		if n%ratio == 0 {
			return fmt.Sprintf("%d%s", n/ratio, largeUnit)
		}
		return fmt.Sprintf("%d%s%d%s", n/ratio, largeUnit, n%ratio, smallUnit)
	}
	switch {
	case s == 0:
		return "0s"
	case s < 0.0009995:
		return fmt.Sprintf("%.3gµs", s*1e6)
	case s < 0.9995:
		return fmt.Sprintf("%.3gms", s*1e3)
	case s < minute:
		return fmt.Sprintf("%.3gs", s)
	case s < hour:
		return two(minute, 1, "m", "s")
	case s < day:
		return two(hour, minute, "h", "m")
	}
	return two(day, hour, "d", "h")
}

// Percentiles puts a distribution on one line.
func Percentiles(d sim.Distribution) string {
	return fmt.Sprintf("mean %s, p50 %s, p90 %s, p95 %s, p99 %s, max %s",
		Duration(d.Mean), Duration(d.P50), Duration(d.P90), Duration(d.P95), Duration(d.P99), Duration(d.Max))
}

// Overload sums up how the agents fared with what tasks really used.
func Overload(u *sim.Usage) string {
	text := fmt.Sprintf("%s agent-minutes, at most %d at once; tasks moved: %d", decimal(u.OverloadedAgentMinutes, 1), u.MostOverloaded, u.Moved)
	if u.Abandoned > 0 {
		text += fmt.Sprintf(", moves given up: %d", u.Abandoned)
	}
	if u.Proposed > 0 {
		text += fmt.Sprintf(", moves proposed: %d", u.Proposed)
	}
	return text
}

// Resources returns the table of resources, with its heading first.
func Resources(r *sim.Result) [][]string {
	rows := [][]string{{"RESOURCE", "CAPACITY", "MEAN USE", "PEAK USE", "MEAN STRANDED", "ALLOCATED AT END", "STRANDED AT END"}}
	for _, res := range r.Resources {
		rows = append(rows, []string{
			res.Name, amount(res.Name, res.Capacity), percent(res.MeanUtilization), percent(res.PeakUtilization),
			percent(res.MeanStranded), amount(res.Name, res.Allocated), amount(res.Name, res.Stranded),
		})
	}
	return rows
}

// Timeline returns a short table of the series, with its heading first. Like a
// point, each row has the means until the next, and the last has the end.
func Timeline(r *sim.Result) [][]string {
	const mostRows = 10
	rows := [][]string{{"FROM", "RUNNING", "PENDING"}}
	for _, res := range r.Resources {
		rows[0] = append(rows[0], strings.ToUpper(res.Name))
	}
	addRow := func(at sim.Seconds, mean func(gauge func(sim.Point) float64) float64) {
		row := []string{
			Duration(at),
			decimal(mean(func(p sim.Point) float64 { return p.Running }), 1),
			decimal(mean(func(p sim.Point) float64 { return p.Pending }), 1),
		}
		for _, res := range r.Resources {
			row = append(row, percent(mean(func(p sim.Point) float64 { return p.Utilization[res.Name] })))
		}
		rows = append(rows, row)
	}
	last := len(r.Series) - 1
	for first, step := 0, (last+mostRows-1)/mostRows; first < last; first += step {
		points := r.Series[first : min(first+step, last)+1]
		addRow(points[0].Time, func(gauge func(sim.Point) float64) float64 {
			area := 0.0
			for i, next := range points[1:] {
				area += gauge(points[i]) * float64(next.Time-points[i].Time)
			}
			return area / float64(points[len(points)-1].Time-points[0].Time)
		})
	}
	addRow(r.End, func(gauge func(sim.Point) float64) float64 { return gauge(r.Series[last]) })
	rows[len(rows)-1][0] = "end"
	return rows
}

// Group names pending jobs and what they ask for.
func Group(w sim.Waiting) string {
	var sizes []string
	for _, name := range slices.Sorted(maps.Keys(w.Resources)) {
		sizes = append(sizes, name+"="+amount(name, w.Resources[name]))
	}
	who := w.Job
	if w.Jobs > 1 {
		who += fmt.Sprintf(" and %d like it", w.Jobs-1)
	}
	return fmt.Sprintf("%s: %d pending, of %s", who, w.Pending, strings.Join(sizes, ","))
}

// Unexplained counts the pending jobs that are in none of the groups.
func Unexplained(r *sim.Result, groups []sim.Waiting) int {
	n := r.PendingJobs
	for _, group := range groups {
		n -= group.Jobs
	}
	return n
}

func amount(name string, n float64) string {
	if name == "mem" || name == "disk" {
		return units.BytesSize(n * units.MiB)
	}
	return decimal(n, 3)
}

func decimal(n float64, places int) string {
	scale := math.Pow10(places)
	return strconv.FormatFloat(math.Round(n*scale)/scale, 'f', -1, 64)
}

func percent(share float64) string { return decimal(100*share, 1) + "%" }
