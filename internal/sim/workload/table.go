package workload

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// header is the line of an Alibaba list that names the columns.
type header struct {
	line, offset int
	comma        rune
	columns      []string
}

func (h header) has(column string) bool { return slices.Contains(h.columns, column) }

// findHeader looks past the title that a spreadsheet may have, and takes the
// separator that makes the header's line a header.
func findHeader(text []byte) (header, bool) {
	const mostLines, longest = 20, 4096
	var h header
	for line := range bytes.Lines(text) {
		if h.line++; h.line > mostLines {
			break
		}
		for _, h.comma = range ",;\t|" {
			columns, _ := h.reader(line[:min(len(line), longest)]).Read() // what is no CSV is no header
			h.columns = nil
			for _, column := range columns {
				h.columns = append(h.columns, strings.Join(strings.Fields(strings.ToLower(column)), "_"))
			}
			if h.has("cpu_milli") {
				return h, true
			}
		}
		h.offset += len(line)
	}
	return header{}, false
}

func (h header) reader(text []byte) *csv.Reader {
	r := csv.NewReader(bytes.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace, r.ReuseRecord = h.comma, -1, h.comma != '\t', true
	return r
}

// row is a line of a list, and the first fault that reading it has met.
type row struct {
	header
	cells []string
	fault error
}

var totalRow = regexp.MustCompile(`(?i)^((grand |sub)?totals?|sum):?$`)

// eachRow visits the rows that are not blank, until one has a fault. The first
// required column names a row.
func (t *trace) eachRow(required, optional []string, visit func(*row)) error {
	h, found := findHeader(t.text)
	if !found {
		return t.errorf(0, "found no header with the columns %s", strings.Join(required, ", "))
	}
	for _, column := range required {
		if !h.has(column) {
			return t.errorf(h.line, "the header lacks the column %s", column)
		}
	}
	for i, column := range h.columns {
		switch {
		case column == "":
		case !slices.Contains(required, column) && !slices.Contains(optional, column):
			t.leaveOut(column)
		case slices.Index(h.columns, column) < i:
			return t.errorf(h.line, "the header has the column %s twice", column)
		}
	}
	reader := h.reader(t.text[h.offset:])
	for first := true; ; first = false {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			return t.errorf(h.line-1+fault.StartLine, "not valid CSV: %v", fault.Err)
		} else if err != nil {
			return err
		}
		if first || filled(cells) == 0 {
			continue
		}
		r := row{header: h, cells: cells}
		switch {
		case len(cells) < filled(h.columns) || filled(cells) > filled(h.columns):
			r.fault = fmt.Errorf("the row has %d cells, and the header %d", len(cells), filled(h.columns))
		case totalRow.MatchString(r.text(required[0])):
			t.count("rows of totals, left out")
		default:
			visit(&r)
		}
		if r.fault != nil {
			line, _ := reader.FieldPos(0)
			return t.errorf(h.line-1+line, "%v", r.fault)
		}
	}
}

// filled counts cells up to the last that is not blank.
func filled(cells []string) int {
	n := len(cells)
	for n > 0 && strings.TrimSpace(cells[n-1]) == "" {
		n--
	}
	return n
}

func (r *row) check(err error) {
	if r.fault == nil {
		r.fault = err
	}
}

// noValue is what pandas, R, databases and people write in an empty cell.
var noValue = []string{"nan", "na", "n/a", "#n/a", "null", "none", "-"}

// cell returns "" for a column that is absent.
func (r *row) cell(column string) string {
	if i := slices.Index(r.columns, column); i >= 0 {
		return strings.TrimSpace(r.cells[i])
	}
	return ""
}

func (r *row) text(column string) string {
	if text := r.cell(column); !slices.Contains(noValue, strings.ToLower(text)) {
		return text
	}
	return ""
}

// wholeNumber takes 12.0 and 1.2E+04, but not 12.000, which may be thousands.
var wholeNumber = regexp.MustCompile(`^\+?\d+([.,]00?|([.,]\d+)?[eE]\+?\d+)?$`)

func (r *row) number(column string) float64 {
	text := r.cell(column)
	n, err := strconv.ParseFloat(strings.ReplaceAll(text, ",", "."), 64)
	if err != nil || !wholeNumber.MatchString(text) || n != math.Trunc(n) {
		r.check(fmt.Errorf("%s: expected a whole number in plain digits, such as 12000, found %.40q", column, text))
		return 0
	}
	return n
}

func (r *row) seconds(column string) (time.Duration, bool) {
	if r.text(column) == "" {
		return 0, false
	}
	d, err := timeOf(r.number(column), time.Second)
	if err != nil {
		r.check(fmt.Errorf("%s: %w", column, err))
	}
	return d, true
}
