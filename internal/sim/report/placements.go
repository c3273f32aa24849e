package report

import (
	"io"
	"strconv"
	"strings"

	"github.com/tender/tender/internal/sim"
	"github.com/tender/tender/internal/spreadsheet"
)

// Placements writes a line of CSV for each task.
type Placements struct{ sheet spreadsheet.Writer }

// NewPlacements writes the header.
func NewPlacements(to io.Writer) (Placements, error) {
	p := Placements{spreadsheet.NewWriter(to)}
	return p, p.sheet.Write("time", "job", "instance", "hostname", "ports")
}

// Add writes one placement.
func (p Placements) Add(task sim.Placement) error {
	ports := make([]string, len(task.Ports))
	for i, port := range task.Ports {
		ports[i] = strconv.Itoa(int(port))
	}
	return p.sheet.Write(
		strconv.FormatFloat(float64(sim.SecondsOf(task.Time)), 'f', -1, 64), task.Job,
		strconv.Itoa(int(task.Instance)), task.Hostname, strings.Join(ports, " "),
	)
}

// Flush writes what is buffered.
func (p Placements) Flush() error { return p.sheet.Flush() }
