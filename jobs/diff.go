package jobs

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
)

// specKey is a field of Spec, with what its tags say.
type specKey struct {
	name      string
	index     int
	only      Kind
	shapeTask bool
}

var keys = func() []specKey {
	var all []specKey
	for field := range reflect.TypeFor[Spec]().Fields() {
		all = append(all, specKey{jsonName(field), field.Index[0], Kind(field.Tag.Get("only")), field.Tag.Get("task") != "no"})
	}
	return all
}()

func jsonName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

func (k specKey) of(s *Spec) reflect.Value { return reflect.ValueOf(s).Elem().Field(k.index) }

// Equal reports whether two specs are the same version of a job.
func (s Spec) Equal(other Spec) bool { return reflect.DeepEqual(s, other) }

// Fingerprint is equal for specs whose tasks are interchangeable. It covers what
// a task sees and where it may run, and so not such keys as instances, rollout
// or schedule. It covers the owner only if the job has secrets, as those are the owner's.
func (s Spec) Fingerprint() uint64 {
	// Fingerprints are stored. Hashing sorted keys and leaving out unset ones
	// keeps them the same when Spec gains a field or its fields move.
	var lines []string
	for _, k := range keys {
		if value := k.of(&s); k.shapeTask && !value.IsZero() {
			lines = append(lines, k.name+"="+jsonText(value))
		}
	}
	if len(s.Secrets) > 0 {
		lines = append(lines, "owner="+s.Owner)
	}
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(strings.Join(lines, "\n")))
	return binary.BigEndian.Uint64(sum[:])
}

// Change is a key whose value differs between two specs.
type Change struct {
	// Key is such as "instances" or "env.MODE".
	Key string `json:"key"`
	// Old and New are the values as JSON, or "" where the key is absent.
	Old string `json:"old"`
	New string `json:"new"`
}

// Diff lists what differs between two specs, in the order of Spec's fields.
// Mappings are compared entry by entry, and lists as a whole.
func Diff(from, to Spec) []Change {
	var changes []Change
	for _, k := range keys {
		before, after := entries(k.name, k.of(&from)), entries(k.name, k.of(&to))
		both := maps.Clone(before)
		maps.Copy(both, after)
		for _, name := range slices.Sorted(maps.Keys(both)) {
			if before[name] != after[name] {
				changes = append(changes, Change{Key: name, Old: before[name], New: after[name]})
			}
		}
	}
	return changes
}

func entries(name string, value reflect.Value) map[string]string {
	texts := map[string]string{}
	switch inner := reflect.Indirect(value); {
	case inner.Kind() == reflect.Map:
		for entry, v := range value.Seq2() {
			texts[name+"."+entry.String()] = jsonText(v)
		}
	case inner.Kind() == reflect.Struct && inner.Type() != reflect.TypeFor[time.Time]():
		for field, v := range inner.Fields() {
			if !v.IsZero() {
				texts[name+"."+jsonName(field)] = jsonText(v)
			}
		}
	case !value.IsZero():
		texts[name] = jsonText(value)
	}
	return texts
}

// jsonText leaves <, > and & as they are, since commands are full of them.
func jsonText(value reflect.Value) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value.Interface()) != nil {
		return fmt.Sprint(value) // NaN or an infinity, in a spec that was not normalized
	}
	return strings.TrimSuffix(text.String(), "\n")
}
