package yamlfile

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
	"go.yaml.in/yaml/v3"
)

// Unmarshaler is a type with rules of its own. It keeps them, and its errors
// keep their lines, wherever in a file the type is used.
type Unmarshaler interface {
	// UnmarshalFile must call the source's Fill once. The result is nil, or
	// errors.Join of errors that wrap an *Error with Key and Cause.
	UnmarshalFile(Source) error
}

// Source is what an Unmarshaler is read from.
type Source struct{ node Node }

// Fill is Decode for a struct that is no Unmarshaler itself. It returns the keys that have a value.
func (s Source) Fill(into any) (given []string) {
	target := reflect.ValueOf(into).Elem()
	return scope{root: target.Type()}.decodeStruct(s.node, target)
}

// Decode fills what into points to, and records in the file what does not fit.
//
//   - A struct's keys are its fields' json names, in any letter case. A key
//     without a value leaves its field as it is. Other keys are errors.
//   - Text is taken as written, so 1.10 and yes stay "1.10" and "yes". Numbers
//     and booleans may be quoted.
//   - A map[string]float64 with the tag `amounts:"yes"` holds resources: mem and
//     disk may have a unit, and come out in MiB. So does a float64 with `size:"yes"`.
//   - A map of Portion with that tag also takes percentages.
//   - The tag `want` of text tells what to write instead of a list or a mapping.
//   - A time.Time may lack its offset or its time of day: see NoOffset.
//   - An Unmarshaler or an encoding.TextUnmarshaler reads itself.
func (n Node) Decode(into any) {
	target := reflect.ValueOf(into).Elem()
	scope{root: target.Type()}.decode(n, target)
}

// scope is where a value is in the type being decoded.
type scope struct {
	root  reflect.Type
	path  string // from root, without list indexes
	field field  // the innermost
}

func (s scope) decode(n Node, target reflect.Value) {
	switch self := target.Addr().Interface().(type) {
	case *Node:
		*self = n
		return
	case *time.Time:
		n.scalar("a time", func(text string) error { return setTime(self, text) })
		return
	case Unmarshaler:
		unmarshal(n, self)
		return
	case encoding.TextUnmarshaler:
		n.scalar(cmp.Or(s.field.want, "text"), func(text string) error { return self.UnmarshalText([]byte(text)) })
		return
	}
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		s.decode(n, target.Elem())
	case reflect.Struct:
		s.decodeStruct(n, target)
	case reflect.Map:
		s.decodeMap(n, target)
	case reflect.Slice:
		s.decodeList(n, target)
	case reflect.String:
		n.scalar(cmp.Or(s.field.want, "text"), func(text string) error { target.SetString(text); return nil })
	case reflect.Bool:
		n.scalar("true or false", func(text string) error {
			value, err := ParseBool(text)
			target.SetBool(value)
			return err
		})
	default:
		if s.field.size {
			n.scalar("a size", func(text string) error { return setSize(target, text) })
		} else {
			n.scalar("a number", func(text string) error { return setNumber(target, text) })
		}
	}
}

func unmarshal(n Node, self Unmarshaler) {
	err := self.UnmarshalFile(Source{n})
	var joined interface{ Unwrap() []error }
	list := []error{err}
	if errors.As(err, &joined) {
		list = joined.Unwrap()
	}
	for _, err := range list {
		if fault, ok := errors.AsType[*Error](err); ok {
			n.report(*fault)
		} else if err != nil {
			n.Errorf("", "%v", err)
		}
	}
}

func (s scope) decodeStruct(n Node, target reflect.Value) (given []string) {
	fields := fieldsOf(target.Type())
	if n.yaml.Kind != yaml.MappingNode {
		n.mismatch("a mapping with keys such as " + fields[0].name)
		return nil
	}
	for name, value := range n.entries(strings.ToLower) {
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == name })
		if i < 0 {
			s.refuse(n, name, value)
		} else if !isNull(value.yaml) {
			given = append(given, name)
			inner := s
			inner.path, inner.field = join(s.path, name), fields[i]
			inner.decode(value, target.Field(fields[i].index))
		}
	}
	return given
}

func (s scope) decodeList(n Node, target reflect.Value) {
	if n.yaml.Kind != yaml.SequenceNode {
		n.mismatch("a list")
		return
	}
	target.SetZero()
	for item := range n.children() {
		if n.file.Full() {
			return
		}
		last := target.Len()
		target.Grow(1)
		target.SetLen(last + 1)
		s.decode(item, target.Index(last))
	}
}

func (s scope) decodeMap(n Node, target reflect.Value) {
	if n.yaml.Kind != yaml.MappingNode {
		n.mismatch("a mapping such as {name: value}")
		return
	}
	canonical := func(name string) string {
		if lower := strings.ToLower(name); s.field.amounts && slices.Contains(standardResources, lower) {
			return lower
		}
		return name
	}
	target.Set(reflect.MakeMap(target.Type()))
	for name, value := range n.entries(canonical) {
		entry := reflect.New(target.Type().Elem()).Elem()
		isSize := s.field.amounts && (name == "mem" || name == "disk")
		switch portion, isPortion := reflect.TypeAssert[*Portion](entry.Addr()); {
		case value.inBraces && isNull(value.yaml) && value.yaml.Value == "":
			// YAML reads {HOSTS: a,b} as two keys, and {team:shop} as one without a value.
			value.fail("has no value; inside { } a comma ends a value that is not quoted, and a colon needs a space after it")
		case isPortion:
			value.scalar("an amount or a percentage", func(text string) error { return portion.set(text, isSize) })
		case isSize:
			value.scalar("a size", func(text string) error { return setSize(entry, text) })
		default:
			s.decode(value, entry)
		}
		target.SetMapIndex(reflect.ValueOf(name), entry)
	}
}

// scalar hands the node's text to set.
func (n Node) scalar(want string, set func(string) error) {
	switch {
	case n.yaml.Kind != yaml.ScalarNode:
		n.mismatch(want)
	case isNull(n.yaml) && n.yaml.Value != "":
		n.mismatch(want)
	default:
		if err := set(n.yaml.Value); err != nil {
			n.fail("%v", err)
		}
	}
}

func (n Node) mismatch(want string) {
	found := fmt.Sprintf("%.60q", n.yaml.Value)
	switch {
	case n.yaml.Kind == yaml.MappingNode:
		found = "a mapping"
	case n.yaml.Kind == yaml.SequenceNode:
		found = "a list"
	case isNull(n.yaml):
		found = "no value"
	}
	if want == "text" {
		found += `; quote null, ~, and text that starts with [ or { or holds ": "`
	}
	n.fail("expected %s, found %s", want, found)
}

// ParseBool reads true, yes, on or 1, and their opposites, in any letter case.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("expected true or false, found %.60q", text)
}

// decimal leaves out what strconv would also take: NaN, Inf, hexadecimal.
var decimal = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

func setNumber(target reflect.Value, text string) error {
	digits := strings.TrimSpace(text)
	if !decimal.MatchString(digits) {
		example := "3"
		if target.CanFloat() {
			example = "2 or 0.5"
		}
		return fmt.Errorf("expected a number such as %s, found %.60q", example, text)
	}
	const exact = 1 << 53 // a float64 holds every whole number below this
	number, err := strconv.ParseFloat(digits, 64)
	switch {
	case err != nil || math.Abs(number) >= exact:
	case target.CanFloat():
		target.SetFloat(number)
		return nil
	case number != math.Trunc(number):
		return fmt.Errorf("expected a whole number, found %.60s", digits)
	case target.CanInt() && !target.OverflowInt(int64(number)):
		target.SetInt(int64(number))
		return nil
	case target.CanUint() && number >= 0 && !target.OverflowUint(uint64(number)):
		target.SetUint(uint64(number))
		return nil
	}
	return fmt.Errorf("%.60s is out of range", digits)
}

var sizeWithUnit = regexp.MustCompile(`^(\d+\.?\d*|\.\d+) ?([A-Za-z]+)$`)

// setSize reads MiB, or a number with a unit. Every unit is a power of 1024, as in Mesos.
func setSize(target reflect.Value, text string) error {
	if decimal.MatchString(strings.TrimSpace(text)) {
		return setNumber(target, text)
	}
	if parts := sizeWithUnit.FindStringSubmatch(strings.TrimSpace(text)); parts != nil {
		unit := strings.ToLower(parts[2])
		if strings.HasSuffix(unit, "i") { // Kubernetes writes Gi
			unit += "b"
		}
		// The library gets the unit alone, since it lets a large product overflow.
		if bytes, err := units.RAMInBytes("1" + unit); err == nil {
			if err := setNumber(target, parts[1]); err != nil {
				return err
			}
			target.SetFloat(target.Float() * float64(bytes) / units.MiB)
			return nil
		}
	}
	return fmt.Errorf("expected a size such as 512 (MiB), 512M or 1.5GiB, found %.60q", text)
}
