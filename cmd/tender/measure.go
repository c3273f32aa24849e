package main

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/docker/go-units"

	"github.com/tender/tender/client"
)

// sparkWidth is the most points in a sparkline.
const sparkWidth = 30

// sparkline draws the newest values from 0 up to top, or to the highest if that is more. A dot is a gap.
func sparkline(points []client.UsagePoint, top float64, of func(client.UsagePoint) *float64) string {
	points, measured := points[max(0, len(points)-sparkWidth):], false
	for _, p := range points {
		if v := of(p); v != nil {
			top, measured = max(top, *v), true
		}
	}
	if !measured {
		return ""
	}
	bars, line := []rune("▁▂▃▄▅▆▇█"), make([]rune, len(points))
	for i, p := range points {
		if line[i] = '·'; of(p) != nil {
			line[i] = bars[int(math.Round(max(0, *of(p))/cmp.Or(top, 1)*float64(len(bars)-1)))]
		}
	}
	return string(line)
}

// measure is one of the resources whose use is measured.
type measure struct {
	name string
	text func(float64) string
	at   func(client.UsagePoint) *float64
}

var (
	cpuMeasure  = measure{"cpus", number, func(p client.UsagePoint) *float64 { return p.CPUs }}
	memMeasure  = measure{"mem", units.BytesSize, func(p client.UsagePoint) *float64 { return p.MemBytes }}
	diskMeasure = measure{"disk", units.BytesSize, func(p client.UsagePoint) *float64 { return p.DiskBytes }}
)

// show takes a figure that may be absent.
func (m measure) show(n *float64) string {
	if n == nil {
		return ""
	}
	return m.text(*n)
}

// of shows figures separated by slashes, or nothing if all are absent.
func (m measure) of(figures ...*float64) string {
	parts := make([]string, len(figures))
	for i, n := range figures {
		parts[i] = cmp.Or(m.show(n), "-")
	}
	if !slices.ContainsFunc(figures, func(n *float64) bool { return n != nil }) {
		return ""
	}
	return strings.Join(parts, "/")
}

func (m measure) trend(points []client.UsagePoint, top *float64) string {
	return sparkline(points, *cmp.Or(top, new(0.0)), m.at)
}
