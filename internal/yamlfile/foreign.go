package yamlfile

import (
	"iter"

	"go.yaml.in/yaml/v3"
)

// What follows is for other programs' files, which are walked key by key, since
// one bad value there does not spoil the rest.

// IsList reports whether the node is a list.
func (n Node) IsList() bool { return n.yaml.Kind == yaml.SequenceNode }

// IsMapping reports whether the node is a mapping.
func (n Node) IsMapping() bool { return n.yaml.Kind == yaml.MappingNode }

// IsNull reports whether the node has no value.
func (n Node) IsNull() bool { return isNull(n.yaml) }

// Entries yields a mapping's keys and values, and records in the file the keys that are given twice.
func (n Node) Entries() iter.Seq2[string, Node] {
	return n.entries(func(name string) string { return name })
}

// Fault returns an error at the node, without recording it.
func (n Node) Fault(cause string) *Error {
	return &Error{File: n.file.name, Line: n.line, Key: n.path, Cause: cause}
}

// Try is Decode, but returns the first fault instead of recording it.
func (n Node) Try(into any) *Error {
	n.file = &File{name: n.file.name, failed: map[string]bool{}}
	if n.Decode(into); len(n.file.errors) > 0 {
		return n.file.errors[0]
	}
	return nil
}
