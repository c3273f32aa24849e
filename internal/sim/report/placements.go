package report

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"

	"github.com/tender/tender/internal/sim"
)

// Placements writes a line of CSV for each task.
type Placements struct{ csv *csv.Writer }

// NewPlacements writes the header.
func NewPlacements(to io.Writer) (Placements, error) {
	p := Placements{csv.NewWriter(to)}
	return p, p.csv.Write([]string{"time", "job", "instance", "hostname", "ports"})
}

// Add writes one placement.
func (p Placements) Add(task sim.Placement) error {
	ports := make([]string, len(task.Ports))
	for i, port := range task.Ports {
		ports[i] = strconv.Itoa(int(port))
	}
	return p.csv.Write([]string{
		strconv.FormatFloat(float64(sim.SecondsOf(task.Time)), 'f', -1, 64), inert(task.Job),
		strconv.Itoa(int(task.Instance)), inert(task.Hostname), strings.Join(ports, " "),
	})
}

// Flush writes what is buffered.
func (p Placements) Flush() error {
	p.csv.Flush()
	return p.csv.Error()
}

// inert keeps a spreadsheet from taking text for a formula.
func inert(text string) string {
	if strings.IndexAny(text, "=+-@\t\r") == 0 {
		return "'" + text
	}
	return text
}
