package convert

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
)

// value is a part of a definition. It remembers whether it was asked for, so that no key
// is dropped unseen. A value that is absent or null can be read too, and gives defaults.
type value struct {
	*verdict
	// node is that of the nearest value above, if this one is absent.
	node  yamlfile.Node
	name  string
	given bool
	asked bool
	// below is set once the value has been opened as a list or a mapping.
	below []*value
}

// definition starts a verdict of its own.
func definition(node yamlfile.Node) *value {
	return &value{verdict: &verdict{}, node: node, given: true, asked: true}
}

func (v *value) note(format string, args ...any) {
	v.notes = append(v.notes, v.node.Fault(fmt.Sprintf(format, args...)))
}

func (v *value) refuse(format string, args ...any) {
	v.fault(v.node.Fault(fmt.Sprintf(format, args...)))
}

func (v *value) open() []*value {
	if v.below == nil && v.given && v.node.IsList() {
		for _, item := range v.node.Items() {
			v.below = append(v.below, &value{verdict: v.verdict, node: item, given: !item.IsNull()})
		}
	} else if v.below == nil && v.given && v.node.IsMapping() {
		for name, child := range v.node.Entries() {
			v.below = append(v.below, &value{verdict: v.verdict, node: child, name: name, given: !child.IsNull()})
		}
	}
	return v.below
}

func (v *value) isMapping() bool { return v.given && v.node.IsMapping() }

func (v *value) keys() []*value {
	if v.given && !v.node.IsMapping() {
		v.refuse("expected a mapping, in { }")
		return nil
	}
	return v.open()
}

// get finds a key in any letter case.
func (v *value) get(key string) *value {
	keys := v.keys()
	i := slices.IndexFunc(keys, func(k *value) bool { return k.name == key })
	if i < 0 {
		i = slices.IndexFunc(keys, func(k *value) bool { return strings.EqualFold(k.name, key) })
	}
	if i < 0 {
		return &value{verdict: v.verdict, node: v.node, name: key}
	}
	keys[i].asked = true
	return keys[i]
}

// need is get for a key that has no default.
func (v *value) need(key string) *value {
	found := v.get(key)
	if !found.given && (!v.given || v.node.IsMapping()) {
		v.refuse("the key %s is missing", key)
	}
	return found
}

func asked(values []*value) []*value {
	for _, v := range values {
		v.asked = true
	}
	return values
}

// entries are those of a mapping whose keys are the user's own.
func (v *value) entries() []*value { return asked(v.keys()) }

func (v *value) items() []*value {
	if v.given && !v.node.IsList() {
		v.refuse("expected a list, in [ ]")
		return nil
	}
	return asked(v.open())
}

// or reads a scalar, as leniently as a job file's.
func or[T string | bool | int | float64 | uint16](v *value, standard T) T {
	if v.given {
		if fault := v.node.Try(&standard); fault != nil {
			v.fault(fault)
		}
	}
	return standard
}

func (v *value) text() string { return or(v, "") }

func (v *value) flag() bool { return or(v, false) }

func (v *value) port() uint32 { return uint32(or(v, uint16(0))) }

func (v *value) texts() []string {
	var texts []string
	for _, item := range v.items() {
		texts = append(texts, item.text())
	}
	return texts
}

// size is in MiB.
func (v *value) size(standard float64) float64 {
	if size, fault := v.node.TrySize(); v.given && fault != nil {
		v.fault(fault)
	} else if v.given {
		return size
	}
	return standard
}

// duration reads a number of units, of which there are standard by default.
func (v *value) duration(standard float64, unit time.Duration) jobs.Duration {
	length := or(v, standard) * float64(unit)
	if length < 0 || length > float64(forever) {
		v.refuse("must be from 0 to %d, which is ten years", time.Duration(forever)/unit)
		return 0
	}
	return jobs.Duration(math.Round(length))
}

func (v *value) seconds(standard float64) jobs.Duration { return v.duration(standard, time.Second) }

// forever is the longest duration of a job.
const forever = jobs.Duration(10 * 365 * 24 * time.Hour)

// choice reads one of some words in any letter case, or standard.
func (v *value) choice(standard string, allowed ...string) string {
	if !v.given {
		return standard
	}
	word := strings.TrimSpace(v.text())
	i := slices.IndexFunc(allowed, func(a string) bool { return strings.EqualFold(a, word) })
	if i < 0 {
		v.refuse("%.60q is not one of %s", word, strings.Join(allowed, ", "))
		return standard
	}
	return allowed[i]
}

// says reports whether the value is more than empty text, empty collections or one of its
// defaults. All of it counts as read.
func (v *value) says(defaults ...string) bool {
	if !v.given {
		return false
	}
	if v.node.IsList() || v.node.IsMapping() {
		said := slices.ContainsFunc(v.open(), func(part *value) bool { return part.says() })
		v.below = nil
		return said
	}
	text := strings.TrimSpace(v.text())
	return text != "" && !slices.ContainsFunc(defaults, func(standard string) bool {
		a, errA := json.Number(text).Float64()
		b, errB := json.Number(standard).Float64()
		return strings.EqualFold(text, standard) || errA == nil && errB == nil && a == b
	})
}

// lose notes a value that Tender has no place for.
func (v *value) lose(why string, defaults ...string) {
	if v.says(defaults...) {
		v.note("left out: %s", why)
	}
}

// loseAll is lose for keys that are separated by spaces, and say nothing if they are false.
func (v *value) loseAll(keys, why string) {
	for key := range strings.FieldsSeq(keys) {
		v.get(key).lose(why, "false")
	}
}

// forbid refuses a value without which the job would be another.
func (v *value) forbid(why string, defaults ...string) {
	if v.says(defaults...) {
		v.refuse("%s", why)
	}
}

// ignore passes over keys that say nothing about what is to run. They are separated by spaces.
func (v *value) ignore(keys string) {
	for key := range strings.FieldsSeq(keys) {
		v.get(key).below = nil
	}
}

func (v *value) noteUnread() {
	for _, part := range v.below {
		switch {
		case part.asked:
			part.noteUnread()
		case strings.Contains(part.name, `"`) || !part.given && strings.Contains(part.name, ":"): // YAML takes some slips in JSON for a key
			part.refuse("all this is read as one key; JSON has no comments, and its keys are in double quotes")
		case part.given:
			part.note("left out: unknown key")
		}
	}
}

// javaDouble writes an amount as programs on the JVM put it into variables.
func javaDouble(amount float64) string {
	text := strconv.FormatFloat(amount, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
