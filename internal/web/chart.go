package web

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/client"
)

// chart is drawn in a box of chartSize squared, which the page stretches. Its labels stand outside, evenly spaced.
type chart struct {
	Title  string
	Lines  []line
	Levels []string // from the top
	Times  []string
	// Hints give the values under the pointer.
	Hints []hint
}

const (
	chartSize = 1000
	maxHints  = 60
)

// line has its newest value for the legend.
type line struct{ Name, Class, Path, Area, Newest string }

type hint struct {
	X, Width int
	Text     string
}

// series gives nil where it has no value.
type series[P any] struct {
	name, class string
	value       func(P) *float64
}

// axis says how one resource is shown.
type axis struct {
	title  string
	format func(float64) string
	// steps are the round numbers from 1 to the last, where they start again.
	steps []float64
}

var cpuAxis, memAxis = axis{"CPU", number, []float64{1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8, 10}}, axis{"Memory", size, []float64{1.5, 2}}

// top gives a round number a little above most, whose half is round too.
func (a axis) top(most float64) float64 {
	if most *= 1.04; most <= 0 {
		return 1
	}
	base := a.steps[len(a.steps)-1]
	unit := math.Pow(base, math.Floor(math.Log(most)/math.Log(base)))
	step, _ := slices.BinarySearch(a.steps[:len(a.steps)-1], most/unit)
	return unit * a.steps[step]
}

// plot draws points, oldest first. Lines break where two are further apart than gap, unless that is 0.
func plot[P any](a axis, points []P, at func(P) time.Time, gap time.Duration, all ...series[P]) chart {
	c := chart{Title: a.title}
	// What is from before a clock was set back has no place on the axis.
	for i := len(points) - 1; i > 0; i-- {
		if at(points[i]).Before(at(points[i-1])) {
			points = points[i:]
			break
		}
	}
	if len(points) < 2 {
		return c
	}
	var most float64
	for _, p := range points {
		for _, s := range all {
			if value := s.value(p); value != nil {
				most = max(most, *value)
			}
		}
	}
	top, first, last := a.top(most), at(points[0]), at(points[len(points)-1])
	length := max(last.Sub(first), 1)
	x := func(i int) int { return int(chartSize * float64(at(points[i]).Sub(first)) / float64(length)) }
	before := func(t time.Time) string { return span(max(time.Since(t), time.Second)) + " ago" }
	c.Levels, c.Times = []string{a.format(top), a.format(top / 2), "0"}, []string{before(first), before(first.Add(length / 2)), before(last)}

	for _, s := range all {
		l := line{Name: s.name, Class: s.class}
		var path, area, stroke []byte
		var startX, endX int
		lift := func() {
			if len(stroke) > 0 {
				path = fmt.Appendf(path, "M%sh0", stroke) // h0 makes a dot of a lone point
				area = fmt.Appendf(area, "M%d,%d %s%d,%[2]dZ", startX, chartSize, stroke, endX)
			}
			stroke = stroke[:0]
		}
		for i, p := range points {
			value := s.value(p)
			if value == nil || gap > 0 && i > 0 && at(p).Sub(at(points[i-1])) > gap {
				lift()
			}
			if value == nil {
				continue
			}
			if endX = x(i); len(stroke) == 0 {
				startX = endX
			}
			stroke = fmt.Appendf(stroke, "%d,%d ", endX, int(chartSize*(1-*value/top)))
			l.Newest = a.format(*value)
		}
		if lift(); len(path) > 0 {
			l.Path, l.Area = string(path), string(area)
			c.Lines = append(c.Lines, l)
		}
	}

	every := (len(points) + maxHints - 1) / maxHints
	for i := 0; i < len(points); i += every {
		text := []string{at(points[i]).UTC().Format("Jan 2 15:04:05 UTC")}
		for _, s := range all {
			if value := s.value(points[i]); value != nil {
				text = append(text, s.name+": "+a.format(*value))
			}
		}
		from, to := (x(max(i-every, 0))+x(i))/2, (x(i)+x(min(i+every, len(points)-1)))/2
		c.Hints = append(c.Hints, hint{from, max(to-from, 0), strings.Join(text, "\n")})
	}
	return c
}

// hourly is the gap of a chart with a point for each hour.
const hourly = 90 * time.Minute

// hoursOf reads a span of time in a URL, and is 0 for the newest polls.
func hoursOf(name string) time.Duration {
	return map[string]time.Duration{"day": 24 * time.Hour, "weeks": 14 * 24 * time.Hour}[name]
}

// within gives the points of the last so long.
func within[P any](length time.Duration, points []P, at func(P) time.Time) []P {
	first, _ := slices.BinarySearchFunc(points, time.Now().Add(-length), func(p P, t time.Time) int { return at(p).Compare(t) })
	return points[first:]
}

// recentCharts shows the newest polls of a job or a task against what one task reserves.
func recentCharts(points []client.UsagePoint, name string, cpus, memBytes *float64) []chart {
	type s = series[client.UsagePoint]
	at := func(p client.UsagePoint) time.Time { return p.Time }
	reserved := func(value *float64) s {
		return s{"reserved", "total", func(client.UsagePoint) *float64 { return value }}
	}
	return []chart{
		plot(cpuAxis, points, at, 0, s{name, "used", func(p client.UsagePoint) *float64 { return p.CPUs }}, reserved(cpus)),
		plot(memAxis, points, at, 0, s{name, "used", func(p client.UsagePoint) *float64 { return p.MemBytes }}, reserved(memBytes)),
	}
}
