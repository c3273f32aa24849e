package workload

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
)

const maxCurvePoints = 10_000

// Curve is what each task of a job really uses, over the time since the job's arrival.
// It runs straight from point to point, and is level before the first and after the last.
type Curve struct {
	Points []Point
	// Repeat, unless it is 0, is the time after which it begins again.
	Repeat time.Duration
}

// Point has memory in MiB.
type Point struct {
	At        time.Duration
	CPUs, Mem float64
}

// Use gives what a task of the job uses at a time of the run. Without a curve, that is what it reserves.
func (j *Job) Use(now time.Duration) (cpus, mem float64) {
	points, at := j.Curve.Points, now-j.At
	if len(points) == 0 {
		return j.Spec.Resources["cpus"], j.Spec.Resources["mem"]
	}
	if j.Curve.Repeat > 0 {
		at %= j.Curve.Repeat
	}
	i, _ := slices.BinarySearchFunc(points, at, func(p Point, at time.Duration) int { return cmp.Compare(p.At, at) })
	from, to := points[max(i-1, 0)], points[min(i, len(points)-1)]
	part := float64(at-from.At) / float64(max(1, to.At-from.At))
	return from.CPUs + part*(to.CPUs-from.CPUs), from.Mem + part*(to.Mem-from.Mem)
}

type point struct {
	At   jobs.Duration `json:"at"`
	CPUs *float64      `json:"cpus"`
	Mem  *float64      `json:"mem" size:"yes"`
}

// curve fills in what a point leaves out from the one before it, or from the reservation.
func (a arrival) curve(document yamlfile.Node, key string) Curve {
	curve := Curve{Repeat: time.Duration(a.Repeat)}
	if len(a.Usage) > maxCurvePoints {
		document.Errorf(key+"usage", "has %d points, and the most is %d", len(a.Usage), maxCurvePoints)
		return Curve{}
	}
	last := Point{At: -1, CPUs: a.Job.Resources["cpus"], Mem: a.Job.Resources["mem"]}
	for i, p := range a.Usage {
		next := Point{time.Duration(p.At), *cmp.Or(p.CPUs, &last.CPUs), *cmp.Or(p.Mem, &last.Mem)}
		if key := fmt.Sprintf("%susage[%d]", key, i); next.At <= last.At {
			document.Errorf(key+".at", "is %v; the points must be in order of time, from 0s on", p.At)
		} else if !(next.CPUs >= 0 && next.CPUs <= 1e6 && next.Mem >= 0 && next.Mem <= 1e9) {
			document.Errorf(key, "cpus must be from 0 to a million, and mem from 0 to a billion MiB")
		}
		curve.Points, last = append(curve.Points, next), next
	}
	if curve.Repeat != 0 && (len(curve.Points) == 0 || curve.Repeat < last.At) {
		document.Errorf(key+"repeat", "is %v, and must be at least the time of the last point of usage", a.Repeat)
	}
	return curve
}
