package report

import (
	"fmt"
	"math"
	"strings"

	"github.com/tender/tender/internal/sim"
)

// The edges of the plot, in the units of the template's viewBox.
const left, right, top, bottom = 56.0, 516.0, 10.0, 200.0

// colours can be told apart with the common kinds of colour blindness.
var colours = []string{"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#888888"}

// chart is ready to be drawn.
type chart struct {
	Title, Caption string
	XTicks, YTicks []tick
	Lines          []line
	x, y           axis
}

type tick struct {
	At    float64
	Label string
}

type line struct {
	Name, Colour, Path, Class string
}

// axis maps values onto the plot.
type axis struct {
	from, to, step float64
	label          func(float64) string
}

const mostTicks = 6

// roundStep returns 1, 2 or 5 times a power of ten.
func roundStep(span float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(span/mostTicks)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power*mostTicks >= span {
			return factor * power
		}
	}
	return 10 * power
}

func timeAxis(from, to sim.Seconds) axis {
	if to == from {
		to++
	}
	span := float64(to - from)
	a := axis{float64(from), float64(to), roundStep(span), func(s float64) string { return Duration(sim.Seconds(s)) }}
	if span <= mostTicks*10 {
		return a
	}
	a.step = roundStep(span/day) * day
	for _, step := range []float64{15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 30 * minute, hour, 2 * hour, 6 * hour, 12 * hour, day} {
		if step*mostTicks >= span {
			a.step = step
			break
		}
	}
	return a
}

func countAxis(largest float64) axis {
	largest = max(largest, 1)
	return axis{0, largest, max(roundStep(largest), 1), func(n float64) string { return decimal(n, 0) }}
}

func shareAxis(largest float64) axis {
	largest = max(largest, 0.01)
	return axis{0, largest, roundStep(largest), percent}
}

func (a axis) place(value, first, last float64) float64 {
	return math.Round(10*(first+(last-first)*(value-a.from)/(a.to-a.from))) / 10
}

func (a axis) ticks(first, last float64) []tick {
	var ticks []tick
	for i := range mostTicks + 2 {
		if value := (math.Ceil(a.from/a.step) + float64(i)) * a.step; value <= a.to+a.step/1000 {
			ticks = append(ticks, tick{a.place(value, first, last), a.label(value)})
		}
	}
	return ticks
}

func newChart(title, caption string, x, y axis) *chart {
	y.to = math.Ceil(y.to/y.step-1e-6) * y.step
	return &chart{Title: title, Caption: caption, XTicks: x.ticks(left, right), YTicks: y.ticks(bottom, top), x: x, y: y}
}

// addSteps draws a line that has each y from its x until the next, and the last to the edge.
func (c *chart) addSteps(name string, xs, ys []float64) {
	var path strings.Builder
	fmt.Fprintf(&path, "M%v %v", left, c.y.place(ys[0], bottom, top))
	for i := 1; i < len(xs); i++ {
		if y := c.y.place(ys[i], bottom, top); y != c.y.place(ys[i-1], bottom, top) {
			fmt.Fprintf(&path, "H%vV%v", c.x.place(xs[i], left, right), y)
		}
	}
	fmt.Fprintf(&path, "H%v", right)
	c.Lines = append(c.Lines, line{Name: name, Colour: colours[len(c.Lines)%len(colours)], Path: path.String()})
}
