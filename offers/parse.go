package offers

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tender/tender/protos"
)

// Parse reads resources in the syntax of mesos-agent's --resources flag, such
// as "cpus:4;mem:4096;ports:[31000-31009];cpus(prod):2".
func Parse(text string) (Resources, error) {
	var list []protos.Resource
	for _, entry := range entries(text) {
		r, err := parseResource(entry)
		if err != nil {
			return Resources{}, fmt.Errorf("resource %q: %w", entry, err)
		}
		list = append(list, r)
	}
	return FromProto(list), nil
}

func entries(text string) []string {
	var found []string
	for entry := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ';' || c == '\n' }) {
		if entry = strings.TrimSpace(entry); entry != "" {
			found = append(found, entry)
		}
	}
	return found
}

func parseResource(entry string) (protos.Resource, error) {
	var r protos.Resource
	name, value, found := strings.Cut(entry, ":")
	name, role, reserved := strings.Cut(name, "(")
	role, closed := strings.CutSuffix(strings.TrimSpace(role), ")")
	r.Name = strings.TrimSpace(name)
	if !found || r.Name == "" || reserved != closed || strings.Contains(r.Name, ")") {
		return r, errors.New("write name:value or name(role):value, with ; between resources")
	}
	if lower := strings.ToLower(r.Name); lower != r.Name && slices.Contains([]string{cpus, mem, disk, gpus, ports}, lower) {
		return r, fmt.Errorf("to Mesos that is another resource than %q; write it in lower case", lower)
	}
	if reserved {
		r.Role = new(strings.TrimSpace(role))
		if err := CheckRole(*r.Role); err != nil {
			return r, err
		}
	}
	v, err := parseValue(value)
	switch {
	case err != nil:
		return r, err
	case r.Name == ports && v.Type != protos.Value_RANGES:
		return r, errors.New("ports are ranges, such as [31000-31009]")
	case v.Type == protos.Value_TEXT:
		return r, errors.New("the value must be a plain number that is not negative (sizes are MiB), or ranges such as [1-9]")
	case v.Scalar.GetValue()*1000 > maxAmount:
		return r, errors.New("the amount is too large")
	}
	r.Type, r.Scalar, r.Ranges = v.Type, v.Scalar, v.Ranges
	return r, nil
}

// ParseAttributes reads the syntax of mesos-agent's --attributes flag, such as
// "rack:r1;gen:3". As in Mesos, a value that looks like a number is a scalar.
func ParseAttributes(text string) ([]protos.Attribute, error) {
	var list []protos.Attribute
	for _, entry := range entries(text) {
		name, value, _ := strings.Cut(entry, ":")
		a, err := parseValue(value)
		if a.Name = strings.TrimSpace(name); err == nil && a.Name == "" {
			err = errors.New("the name is missing")
		}
		if err != nil {
			return nil, fmt.Errorf("attribute %q: %w", entry, err)
		}
		list = append(list, a)
	}
	return list, nil
}

// parseValue gives an attribute without a name. Mesos ignores spaces in a value.
func parseValue(text string) (protos.Attribute, error) {
	text = strings.ReplaceAll(text, " ", "")
	switch {
	case text == "":
		return protos.Attribute{}, errors.New("the value is missing; write name:value")
	case text[0] == '[':
		r, err := parseRanges(text)
		return protos.Attribute{Type: protos.Value_RANGES, Ranges: r.proto()}, err
	case strings.ContainsAny(text, "[]{}"):
		return protos.Attribute{}, errors.New("brackets stand only around ranges, and sets are not supported")
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil && f >= 0 && !math.IsInf(f, 0) && !strings.Contains(text, "_") {
		return protos.Attribute{Type: protos.Value_SCALAR, Scalar: &protos.Value_Scalar{Value: f}}, nil
	}
	return protos.Attribute{Type: protos.Value_TEXT, Text: &protos.Value_Text{Value: text}}, nil
}

func parseRanges(text string) (Ranges, error) {
	inner, closed := strings.CutSuffix(text[1:], "]")
	if !closed {
		return nil, errors.New("the closing ] is missing")
	}
	var r Ranges
	for word := range strings.FieldsFuncSeq(inner, func(c rune) bool { return c == ',' }) {
		from, to, _ := strings.Cut(word, "-")
		begin, beginErr := strconv.ParseUint(from, 10, 64)
		end, endErr := strconv.ParseUint(to, 10, 64)
		if beginErr != nil || endErr != nil || begin > end {
			return nil, fmt.Errorf("%q is not a range; write first-last, such as 31000-31009 or 80-80", word)
		}
		r = append(r, Range{begin, end})
	}
	return r.Add(nil), nil
}

// AttributeText gives an attribute's value as constraints see it: text as it is,
// a scalar without needless zeros, ranges as [1-2,5-6] and a set as {a,b}.
func AttributeText(a protos.Attribute) string {
	switch a.Type {
	case protos.Value_SCALAR:
		f := a.Scalar.GetValue()
		// Scaling would change or overflow a larger number, which has no thousandths to round.
		if math.Abs(f) < maxAmount/1000 {
			f = math.RoundToEven(f*1000) / 1000
		}
		return strconv.FormatFloat(f, 'f', -1, 64)
	case protos.Value_RANGES:
		return readRanges(a.Ranges).String()
	case protos.Value_SET:
		return "{" + strings.Join(slices.Sorted(slices.Values(a.Set.GetItem())), ",") + "}"
	default:
		return a.Text.GetValue()
	}
}

// AttributeOf gives the text of an agent's attribute, and whether it has one.
// The name "hostname" stands for the agent's hostname.
func AttributeOf(hostname string, attributes []protos.Attribute, name string) (string, bool) {
	if name == "hostname" {
		return hostname, true
	}
	for i := range attributes {
		if attributes[i].Name == name {
			return AttributeText(attributes[i]), true
		}
	}
	return "", false
}
