// Package spreadsheet writes CSV that is safe to open in a spreadsheet.
package spreadsheet

import (
	"encoding/csv"
	"io"
	"strings"
)

// Writer writes rows whose cells are never taken for formulas. That makes text of a negative number.
type Writer struct{ csv *csv.Writer }

// NewWriter buffers what it writes until Flush.
func NewWriter(to io.Writer) Writer { return Writer{csv.NewWriter(to)} }

// Write writes one row.
func (w Writer) Write(cells ...string) error {
	row := make([]string, len(cells))
	for i, cell := range cells {
		if row[i] = cell; strings.IndexAny(cell, "=+-@\t\r") == 0 {
			row[i] = "'" + cell
		}
	}
	return w.csv.Write(row)
}

// Flush writes what is buffered.
func (w Writer) Flush() error {
	w.csv.Flush()
	return w.csv.Error()
}
