package sim

import (
	"time"

	"github.com/tender/tender/internal/sim/workload"
)

// meter follows the ledger and the counts of tasks over time.
type meter struct {
	*ledger
	series *series
	peak   []float64
}

// The first gauges count tasks. Two for each resource follow.
const runningGauge, pendingGauge = 0, 1

func utilizationGauge(resource int) int { return 2 + 2*resource }
func strandedGauge(resource int) int    { return 3 + 2*resource }

func newMeter(w *workload.Workload, start time.Duration) (*meter, error) {
	l, err := newLedger(w)
	if err != nil {
		return nil, err
	}
	return &meter{l, newSeries(start, utilizationGauge(len(l.names))), make([]float64, len(l.names))}, nil
}

// record takes the state at the end of an instant.
func (m *meter) record(now time.Duration, running, pending int) {
	m.series.advance(now)
	m.settle()
	gauges := m.series.gauges
	gauges[runningGauge], gauges[pendingGauge] = float64(running), float64(pending)
	for r, capacity := range m.capacity {
		gauges[utilizationGauge(r)] = float64(m.allocated[r]) / float64(capacity)
		gauges[strandedGauge(r)] = float64(m.stranded[r]) / float64(capacity)
		m.peak[r] = max(m.peak[r], gauges[utilizationGauge(r)])
	}
}

func (m *meter) resources() []Resource {
	means := m.series.means(0, len(m.series.buckets))
	resources := make([]Resource, len(m.names))
	for r, name := range m.names {
		resources[r] = Resource{
			Name: name, Capacity: m.capacity[r].Float(), Allocated: m.allocated[r].Float(), Stranded: m.stranded[r].Float(),
			MeanUtilization: rounded(means[utilizationGauge(r)]), PeakUtilization: rounded(m.peak[r]), MeanStranded: rounded(means[strandedGauge(r)]),
		}
	}
	return resources
}

func (m *meter) points() []Point {
	var points []Point
	for i := range m.series.buckets {
		points = append(points, m.point(m.series.bucketStart(i), m.series.means(i, 1)))
	}
	return append(points, m.point(m.series.now, m.series.gauges))
}

func (m *meter) point(at time.Duration, gauges []float64) Point {
	p := Point{
		Time: SecondsOf(at), Running: rounded(gauges[runningGauge]), Pending: rounded(gauges[pendingGauge]),
		Utilization: map[string]float64{}, Stranded: map[string]float64{},
	}
	for r, name := range m.names {
		p.Utilization[name], p.Stranded[name] = rounded(gauges[utilizationGauge(r)]), rounded(gauges[strandedGauge(r)])
	}
	return p
}
