package yamlfile

import (
	"iter"
	"strconv"

	"go.yaml.in/yaml/v3"
)

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isNull(n *yaml.Node) bool { return resolve(n).Tag == "!!null" }

func (n Node) child(value *yaml.Node, path string, line int) Node {
	n.yaml, n.path, n.line = resolve(value), path, line
	return n
}

// children yields a list's items or a mapping's values, and reports nothing.
func (n Node) children() iter.Seq[Node] {
	return func(yield func(Node) bool) {
		if n.yaml.Kind == yaml.SequenceNode {
			for i, item := range n.yaml.Content {
				if !yield(n.child(item, n.path+"["+strconv.Itoa(i)+"]", item.Line)) {
					return
				}
			}
			return
		}
		for _, p := range pairs(nil, n.yaml) {
			if !yield(n.child(p.value, Key(n.path, resolve(p.key).Value), p.key.Line)) {
				return
			}
		}
	}
}

// pair is a key and its value, with the mapping that they are written in.
type pair struct{ key, value, mapping *yaml.Node }

// pairs appends a mapping's own pairs and then those that it merges with "<<",
// so that of several with one key the first counts. A "<<" whose value is not
// mappings stays among them.
func pairs(list []pair, mapping *yaml.Node) []pair {
	var merged []*yaml.Node
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		if sources, ok := mergeSources(key, value); ok {
			merged = append(merged, sources...)
		} else {
			list = append(list, pair{key, value, mapping})
		}
	}
	for _, source := range merged {
		list = pairs(list, resolve(source))
	}
	return list
}

func mergeSources(key, value *yaml.Node) ([]*yaml.Node, bool) {
	if key.Tag != "!!merge" {
		return nil, false
	}
	sources := []*yaml.Node{value}
	if resolve(value).Kind == yaml.SequenceNode {
		sources = resolve(value).Content
	}
	for _, source := range sources {
		if resolve(source).Kind != yaml.MappingNode {
			return nil, false
		}
	}
	return sources, true
}

// entries yields each key of a mapping once, spelled by canonical, with its
// value. It reports the keys that are not text or are written twice.
func (n Node) entries(canonical func(string) string) iter.Seq2[string, Node] {
	return func(yield func(string, Node) bool) {
		seen := map[string]pair{}
		for _, p := range pairs(nil, n.yaml) {
			if n.file.Full() {
				return
			}
			name := canonical(resolve(p.key).Value)
			value := n.child(p.value, Key(n.path, name), p.key.Line)
			value.inBraces = p.mapping.Style&yaml.FlowStyle != 0
			first, again := seen[name]
			switch {
			case resolve(p.key).Kind != yaml.ScalarNode:
				n.child(p.key, n.path, p.key.Line).fail("a key must be text; quote a value that starts with {")
			case p.key.Tag == "!!merge":
				value.fail("only a mapping or a list of mappings can be merged")
			case !again:
				seen[name] = p
				if !yield(name, value) {
					return
				}
			case first.mapping == p.mapping && first.key != p.key:
				value.fail("the key is given twice, first on line %d", first.key.Line)
			}
		}
	}
}
