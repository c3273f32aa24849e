package yamlfile

import (
	"iter"
	"reflect"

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
	n.file = n.file.scratch()
	if n.Decode(into); len(n.file.errors) > 0 {
		return n.file.errors[0]
	}
	return nil
}

// TrySize is Try for a size, which comes out in MiB.
func (n Node) TrySize() (size float64, fault *Error) {
	n.file = n.file.scratch()
	if (scope{field: field{size: true}}).decode(n, reflect.ValueOf(&size).Elem()); len(n.file.errors) > 0 {
		return 0, n.file.errors[0]
	}
	return size, nil
}

func (f *File) scratch() *File { return &File{name: f.name, failed: map[string]bool{}} }
