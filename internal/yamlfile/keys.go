package yamlfile

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

var standardResources = []string{"cpus", "mem", "disk", "gpus"}

// field is a key of a struct.
type field struct {
	name    string
	index   int
	amounts bool
	size    bool
	want    string
}

var fieldCache sync.Map // reflect.Type to []field

func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for f := range t.Fields() {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			fields = append(fields, field{name, f.Index[0], f.Tag.Get("amounts") == "yes", f.Tag.Get("size") == "yes", f.Tag.Get("want")})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

// paths lists the keys of a type and of the types in it, such as "ports.name".
func paths(t reflect.Type, parent string) []string {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	var all []string
	for _, f := range fieldsOf(t) {
		path := join(parent, f.name)
		all = append(append(all, path), paths(t.Field(f.index).Type, path)...)
		if f.amounts {
			for _, name := range standardResources {
				all = append(all, join(path, name))
			}
		}
	}
	return all
}

// refuse reports a key that the struct being read from mapping does not have.
func (s scope) refuse(mapping Node, name string, value Node) {
	var here []string
	homes := map[string]string{}
	for _, path := range paths(s.root, "") {
		dot := strings.LastIndexByte(path, '.')
		parent, key := path[:max(dot, 0)], path[dot+1:]
		if parent == s.path {
			here = append(here, key)
		} else if home, ok := homes[key]; !ok || len(parent) < len(home) {
			homes[key] = parent
		}
	}
	nearest, near := nearestKey(name, here)
	home, misplaced := homes[name]
	// A job's "port" is more likely its ports than its health check's port.
	misplaced = misplaced && nearest != name+"s" && nearest != synonyms[name]
	switch {
	case misplaced && home == "":
		value.fail("the key belongs at the top level, not under %s", s.path)
	case misplaced:
		value.fail("the key belongs under %s", home)
	case near:
		value.fail("unknown key; did you mean %q?", nearest)
		mapping.markFailed(join(mapping.path, nearest)) // it is not also missing
	case value.yaml.Anchor != "":
		value.fail("unknown key; put the anchor &%.40s on the first value that uses it, as no key is there just to hold one", value.yaml.Anchor)
	default:
		for _, resource := range standardResources {
			if home, ok := homes[resource]; ok && StandardResource(name) == resource {
				value.fail("unknown key; did you mean %q under %s?", resource, home)
				return
			}
		}
		value.fail("unknown key; the nearest known key is %q", nearest)
	}
}

// StandardResource returns the one of cpus, mem, disk and gpus that other
// schedulers call by this name, or "".
func StandardResource(name string) string {
	switch strings.ToLower(name) {
	case "cpus", "cpu", "cores", "vcores":
		return "cpus"
	case "mem", "memory", "ram":
		return "mem"
	case "disk", "disks":
		return "disk"
	case "gpus", "gpu":
		return "gpus"
	}
	return ""
}

// synonyms are what other schedulers call our keys, where spelling is no guide.
var synonyms = map[string]string{
	"replicas": "instances", "count": "instances", "id": "name", "uris": "fetch", "url": "uri",
	"container": "image",
}

// nearestKey returns the known key that is most like the word, and whether it
// is near enough to be what was meant.
func nearestKey(word string, known []string) (nearest string, near bool) {
	if slices.Contains(known, synonyms[word]) {
		return synonyms[word], true
	}
	word = word[:min(len(word), 64)]
	best := 0.0
	for _, candidate := range known {
		likeness := 1 - float64(distance(word, candidate))/float64(max(len(word), len(candidate)))
		// Edits alone would not lead from "environment" to "env", or from "cmd" to "command".
		if min(len(word), len(candidate)) >= 3 && (abbreviates(word, candidate) || abbreviates(candidate, word)) {
			likeness = max(likeness, 0.6)
		}
		if nearest == "" || likeness > best {
			nearest, best = candidate, likeness
		}
	}
	return nearest, best >= 0.6
}

// abbreviates reports whether short is long with letters left out after the first.
func abbreviates(short, long string) bool {
	if short[0] != long[0] {
		return false
	}
	for i := range len(long) {
		if short != "" && short[0] == long[i] {
			short = short[1:]
		}
	}
	return short == ""
}

// distance counts the insertions, removals, changes and swaps from a to b.
func distance(a, b string) int {
	rows := make([][]int, len(a)+1)
	for i := range rows {
		rows[i] = make([]int, len(b)+1)
		for j := range rows[i] {
			switch {
			case i == 0 || j == 0:
				rows[i][j] = i + j
			case a[i-1] == b[j-1]:
				rows[i][j] = rows[i-1][j-1]
			default:
				rows[i][j] = 1 + min(rows[i-1][j], rows[i][j-1], rows[i-1][j-1])
				if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
					rows[i][j] = min(rows[i][j], rows[i-2][j-2]+1)
				}
			}
		}
	}
	return rows[len(a)][len(b)]
}
