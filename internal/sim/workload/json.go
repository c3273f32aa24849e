package workload

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"
)

// value is a stretch of a trace that is valid JSON. Hadoop's files are streams of
// values, larger than a YAML file may be, and write numbers with or without
// quotes. Keeping offsets gives each error its line.
type value struct{ start, end int }

// length takes the measure of a value without copying it.
type length int

func (l *length) UnmarshalJSON(raw []byte) error {
	*l = length(len(raw))
	return nil
}

// nextValue reads from a decoder that began at the offset base.
func nextValue(decoder *json.Decoder, base int) (value, error) {
	var n length
	err := decoder.Decode(&n)
	end := base + int(decoder.InputOffset())
	return value{end - int(n), end}, err
}

func (t *trace) lineAt(offset int) int {
	return 1 + bytes.Count(t.text[:min(max(offset, 0), len(t.text))], []byte("\n"))
}

// eachRecord visits the objects of a stream, or of a list, until one has a fault.
func (t *trace) eachRecord(visit func(*object)) error {
	decoder := json.NewDecoder(bytes.NewReader(t.text))
	for {
		start := int(decoder.InputOffset())
		v, err := nextValue(decoder, 0)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return t.syntaxError(start, err)
		}
		var fault error
		records := []value{v}
		if t.text[v.start] == '[' {
			records, fault = t.items(v)
		}
		for _, record := range records {
			if o := t.object(record, &fault); fault == nil {
				visit(o)
			}
		}
		if fault != nil {
			return fault
		}
	}
}

func (t *trace) syntaxError(start int, err error) error {
	// A stream's errors do not count the space between values, so the place is found again.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(t.text[start:], new(length))); ok {
		start += int(syntax.Offset) - 1
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return t.errorf(t.lineAt(start), "the file ends inside a JSON value; it may have been cut short")
	}
	return t.errorf(t.lineAt(start), "not valid JSON, which has no comments or trailing commas: %v", err)
}

func (t *trace) items(list value) ([]value, error) {
	decoder := json.NewDecoder(bytes.NewReader(t.text[list.start:list.end]))
	_, err := decoder.Token()
	var items []value
	for err == nil && decoder.More() {
		if len(items) == maxJobs {
			return nil, t.errorf(t.lineAt(list.start), "the list has more than %d items", maxJobs)
		}
		var item value
		item, err = nextValue(decoder, list.start)
		items = append(items, item)
	}
	return items, err
}

// object is a JSON object whose keys are looked up in any letter case. The objects
// of one record share their first fault, after which they read as empty.
type object struct {
	trace   *trace
	start   int
	members map[string]member
	// nulls are the keys without a value, which read as absent.
	nulls []string
	fault *error
}

type member struct {
	key string
	value
	read bool
}

func (t *trace) object(v value, fault *error) *object {
	o := &object{trace: t, start: v.start, members: map[string]member{}, fault: fault}
	if t.text[v.start] != '{' {
		o.failf("", "expected an object in { }, found %.40q", t.text[v.start:v.end])
	}
	decoder := json.NewDecoder(bytes.NewReader(t.text[v.start:v.end]))
	_, err := decoder.Token()
	for err == nil && *fault == nil && decoder.More() {
		var token json.Token
		if token, err = decoder.Token(); err != nil {
			break
		}
		m := member{key: fmt.Sprint(token)}
		m.value, err = nextValue(decoder, v.start)
		switch name := strings.ToLower(m.key); {
		case err != nil:
		case t.text[m.start] == 'n':
			o.nulls = append(o.nulls, name)
		default:
			earlier, twice := o.members[name]
			if o.members[name] = m; twice && earlier.key == m.key {
				o.failf(m.key, "is there twice")
			}
		}
	}
	o.check(err)
	return o
}

func (o *object) failf(key, format string, args ...any) {
	if *o.fault != nil {
		return
	}
	offset, cause := o.start, fmt.Sprintf(format, args...)
	if m, found := o.members[strings.ToLower(key)]; found {
		offset = m.start
	}
	if key != "" {
		cause = fmt.Sprintf("%.60s: %s", key, cause)
	}
	*o.fault = o.trace.errorf(o.trace.lineAt(offset), "%s", cause)
}

func (o *object) check(err error) {
	if err != nil {
		o.failf("", "%v", err)
	}
}

func (o *object) failed() bool { return *o.fault != nil }

func (o *object) has(key string) bool {
	_, found := o.members[strings.ToLower(key)]
	return found
}

func (o *object) take(key string) (value, bool) {
	name := strings.ToLower(key)
	m, found := o.members[name]
	if found {
		m.read = true
		o.members[name] = m
	}
	return m.value, found && !o.failed()
}

// leaveOutRest notes the keys that have not been read.
func (o *object) leaveOutRest() {
	var rest []string
	for _, m := range o.members {
		if !m.read {
			rest = append(rest, m.key)
		}
	}
	o.trace.leaveOut(rest...)
}

// text returns a string, or a number as it is written, or "" if the key is absent.
func (o *object) text(key string) string {
	v, found := o.take(key)
	if !found {
		return ""
	}
	raw := o.trace.text[v.start:v.end]
	text := string(raw)
	switch raw[0] {
	case '{', '[':
		o.failf(key, "expected text or a number, found %.40q", raw)
	case '"':
		o.check(json.Unmarshal(raw, &text))
	}
	return strings.TrimSpace(text)
}

func (o *object) number(key string, standard float64) float64 {
	if !o.has(key) {
		if slices.Contains(o.nulls, strings.ToLower(key)) {
			o.trace.remark(key + " is null in places, and is taken as absent there")
		}
		return standard
	}
	text := o.text(key)
	n, ok := parseNumber(text)
	if !ok || n != math.Trunc(n) {
		o.failf(key, "expected a whole number, found %.40q", text)
		return standard
	}
	return n
}

func (o *object) amount(key string, standard float64) float64 {
	n := o.number(key, standard)
	if n < 0 {
		o.failf(key, "is %v, and must not be negative", n)
	}
	return n
}

// count reads how often something is repeated. To SLS, less than once is once.
func (o *object) count(key string, most int) int {
	n := o.number(key, 1)
	if n > float64(most) {
		o.failf(key, "is %.0f, and at most %d are allowed", n, most)
		return 1
	}
	return int(max(n, 1))
}

// millis reads a time or a duration, which is 0 if absent.
func (o *object) millis(key string) time.Duration {
	d, err := timeOf(o.number(key, 0), time.Millisecond)
	if err != nil {
		o.failf(key, "%v", err)
	}
	return d
}

// list returns the items of a list, which are to be opened with child.
func (o *object) list(key string) []value {
	v, found := o.take(key)
	if !found {
		return nil
	}
	if o.trace.text[v.start] != '[' {
		o.failf(key, "expected a list in [ ]")
		return nil
	}
	items, err := o.trace.items(v)
	if err != nil {
		*o.fault = err
	}
	return items
}

func (o *object) child(v value) *object { return o.trace.object(v, o.fault) }
