package web

import (
	"strconv"
	"strings"
	"time"
)

// bar is drawn as SVG, whose attributes the content security policy lets through where it stops styles.
type bar struct {
	Title    string
	Segments []segment
}

// segment is placed in percent.
type segment struct{ Class, X, Width string }

func place(part float64) string {
	return strconv.FormatFloat(100*min(max(part, 0), 1), 'f', 2, 64) + "%"
}

type part struct {
	class, name string
	value       float64
}

// stack lays parts end to end, on a track of at least the given length.
func stack(length float64, parts ...part) (b bar) {
	var sum, x float64
	for _, p := range parts {
		sum += max(p.value, 0)
	}
	var names []string
	for _, p := range parts {
		if p.value > 0 {
			width := p.value / max(length, sum)
			b.Segments, names = append(b.Segments, segment{p.class, place(x), place(width)}), append(names, number(p.value)+" "+p.name)
			x += width
		}
	}
	b.Title = strings.Join(names, ", ")
	return b
}

// gauge shows the part of something that is used over the part that is allocated.
func gauge(used, allocated float64) bar {
	return bar{
		Title:    percent(used) + " used, " + percent(allocated) + " allocated",
		Segments: []segment{{"allocated", "0", place(allocated)}, {"used", "0", place(used)}},
	}
}

// period is the time that a time line spans.
type period struct{ from, until time.Time }

// segment is wide enough to be seen, however short the time.
func (p period) segment(class string, from, until time.Time) segment {
	const least = 0.006
	length := float64(max(p.until.Sub(p.from), 1))
	x := min(float64(from.Sub(p.from))/length, 1-least)
	return segment{class, place(x), place(max(float64(until.Sub(from))/length, least))}
}
