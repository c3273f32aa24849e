package convert

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/tender/tender/jobs"
)

// JobsYAML writes normalized specs as a job file, with a document for each and no defaults.
func JobsYAML(specs []jobs.Spec) ([]byte, error) {
	var documents [][]byte
	for _, spec := range specs {
		short, err := withoutDefaults(spec)
		if err != nil {
			return nil, err
		}
		data, err := json.Marshal(short)
		if err != nil {
			return nil, err
		}
		document, err := YAML(data)
		if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

// withoutDefaults takes out each value that Normalize puts back, so it knows no default itself.
func withoutDefaults(normal jobs.Spec) (jobs.Spec, error) {
	short, err := normal.Normalize() // a copy
	if err != nil {
		return short, err
	}
	same := func() bool {
		again, err := short.Normalize()
		return err == nil && again.Equal(normal)
	}
	var prune func(reflect.Value)
	prune = func(holder reflect.Value) {
		for _, field := range holder.Fields() {
			if !field.CanSet() || field.IsZero() {
				continue
			}
			before := reflect.ValueOf(field.Interface())
			if field.SetZero(); same() {
				continue
			}
			if field.Set(before); field.Kind() == reflect.Pointer && field.Elem().Kind() == reflect.Struct {
				prune(field.Elem())
			}
		}
	}
	prune(reflect.ValueOf(&short).Elem())
	for _, name := range []string{"cpus", "mem"} {
		if amount, given := short.Resources[name]; given {
			if delete(short.Resources, name); !same() {
				short.Resources[name] = amount
			}
		}
	}
	for i, file := range short.Fetch { // one by one would take quadratic time
		if *file.Extract {
			short.Fetch[i].Extract = nil
		}
	}
	if normal.Kind == jobs.Batch { // it may follow from other keys, but a reader should not have to know
		short.Kind = jobs.Batch
	}
	return short, nil
}

// YAML writes the JSON of a job or a queues file for people, in the same order.
func YAML(data json.RawMessage) ([]byte, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	root, err := nextNode(decoder)
	if err != nil {
		return nil, err
	}
	layOut(root, "")
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(root); err != nil {
		return nil, err
	}
	// The encoder leaves these in quoted text, where they would turn a terminal's line around.
	return turnsText.ReplaceAllFunc(text.Bytes(), func(r []byte) []byte { return fmt.Appendf(nil, `\u%04x`, bytes.Runes(r)[0]) }), nil
}

var (
	turnsText = regexp.MustCompile(`[\x{061c}\x{200e}\x{200f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)
	// The encoder follows YAML 1.2, and other tools read these as booleans, times or a merge.
	oldScalar = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|<<|[-+]?\d[\d_]*(:[\d_.]+)+)$`)
)

func nextNode(decoder *json.Decoder) (*yaml.Node, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
	switch token := token.(type) {
	case string:
		node.Tag = "!!str"
		// A literal block does not keep every kind of blank at its start.
		if oldScalar.MatchString(token) || strings.TrimSpace(token) == "" || unicode.IsSpace([]rune(token)[0]) ||
			strings.ContainsFunc(token, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			node.Style = yaml.DoubleQuotedStyle
		}
	case json.Delim:
		if node = (&yaml.Node{Kind: yaml.MappingNode}); token == '[' {
			node.Kind = yaml.SequenceNode
		}
		for decoder.More() {
			child, err := nextNode(decoder)
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = decoder.Token()
	}
	return node, err
}

// layOut puts on one line what is short and flat, but for the user's own names, which are edited one by one.
func layOut(node *yaml.Node, key string) {
	const widest = 80
	width, flat := len(key), true
	for i, child := range node.Content {
		inner := "-"
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			inner = node.Content[i-1].Value
		} else if key == "queues" {
			inner = ""
		}
		layOut(child, inner)
		width, flat = width+len(child.Value)+2, flat && child.Kind == yaml.ScalarNode && !strings.Contains(child.Value, "\n")
	}
	if node.Kind != yaml.ScalarNode && flat && width <= widest && !slices.Contains([]string{"", "env", "task_env", "secrets", "labels"}, key) {
		node.Style = yaml.FlowStyle
	}
}
