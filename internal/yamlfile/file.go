// Package yamlfile is the one place that turns users' YAML and JSON files into
// Go values. It bounds what a file may cost, and gives every error its line.
//
// Parse a file, Decode its documents into structs, add what else is wrong with
// Errorf, and then ask Err for all of it at once.
package yamlfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// MaxErrors is how many errors of one file are listed.
const MaxErrors = 20

// Error is one fault in a file. Only Cause is always set.
type Error struct {
	File  string
	Line  int
	Key   string
	Cause string
	// TooLarge says that the fault is the size of the file, or of a value in it.
	TooLarge bool
}

func (e *Error) Error() string {
	place := e.File
	switch {
	case e.Line > 0 && e.File != "":
		place += ":" + strconv.Itoa(e.Line)
	case e.Line > 0:
		place = "line " + strconv.Itoa(e.Line)
	}
	parts := slices.DeleteFunc([]string{place, e.Key, e.Cause}, func(part string) bool { return part == "" })
	return strings.Join(parts, ": ")
}

// File is a parsed file and the errors found in it so far.
type File struct {
	name      string
	documents []Node
	errors    []*Error
	// failed holds the keys that have an error, since whatever else is found
	// in or below them only follows from it.
	failed map[string]bool
}

// Parse reads YAML or JSON. A file that cannot be parsed has an error and no documents.
func Parse(filename string, data []byte) *File {
	f := &File{name: filename, failed: map[string]bool{}}
	roots, err := parse(data)
	if err != nil {
		f.add(*err)
		return f
	}
	roots = slices.DeleteFunc(roots, isNull)
	for _, root := range roots {
		f.documents = append(f.documents, Node{file: f, yaml: resolve(root), line: root.Line, document: len(f.documents)})
	}
	return f
}

// Documents returns the documents that are not empty.
func (f *File) Documents() []Node { return f.documents }

// Errors returns the errors by line. Past MaxErrors, the last says that there are more.
func (f *File) Errors() []*Error {
	list := slices.Clone(f.errors[:min(len(f.errors), MaxErrors)])
	slices.SortStableFunc(list, func(a, b *Error) int { return cmp.Compare(a.Line, b.Line) })
	if f.Full() {
		list = append(list, &Error{File: f.name, Cause: fmt.Sprintf("there are more errors than these %d", MaxErrors)})
	}
	return list
}

// Err returns Errors joined, or nil.
func (f *File) Err() error {
	var list []error
	for _, err := range f.Errors() {
		list = append(list, err)
	}
	return errors.Join(list...)
}

// Full reports whether there are so many errors that reading on is of no use.
func (f *File) Full() bool { return len(f.errors) > MaxErrors }

func (f *File) add(fault Error) {
	if !f.Full() {
		fault.File = f.name
		f.errors = append(f.errors, &fault)
	}
}

// Node is a value in a file. A struct field of this type is left undecoded, and
// is the zero Node if its key is absent.
type Node struct {
	file     *File
	yaml     *yaml.Node // never an alias
	document int
	path     string // from the document's root, such as "jobs[2].env.MODE"
	line     int    // of its key, if it has one
	inBraces bool   // its key is written inside { }
}

// Line returns the line of a key below the node, such as "ports[1].name", or if
// that is absent, of the nearest value that would hold it. "" is the node itself.
func (n Node) Line(key string) int {
	want := join(n.path, key)
	for descended := true; descended && n.path != want; {
		descended = false
		for child := range n.children() {
			if within(want, child.path) {
				n, descended = child, true
				if child.path == want {
					break
				}
			}
		}
	}
	return n.line
}

// Items returns the items of a list, and any other node as a list of one.
func (n Node) Items() []Node {
	if n.yaml.Kind != yaml.SequenceNode {
		return []Node{n}
	}
	return slices.Collect(n.children())
}

// Errorf records an error at a key below the node, as Line finds it, unless
// that key or one that holds it has an error already.
func (n Node) Errorf(key, format string, args ...any) {
	n.report(Error{Key: key, Cause: fmt.Sprintf(format, args...)})
}

func (n Node) report(fault Error) {
	if path := join(n.path, fault.Key); !n.file.Full() && !n.hasFailed(path) {
		fault.Line, fault.Key = n.Line(fault.Key), path
		n.file.add(fault)
	}
}

// fail records that the node could not be decoded.
func (n Node) fail(format string, args ...any) {
	if !n.file.Full() {
		n.markFailed(n.path)
		n.file.add(Error{Line: n.line, Key: n.path, Cause: fmt.Sprintf(format, args...)})
	}
}

func (n Node) markFailed(path string) { n.file.failed[strconv.Itoa(n.document)+" "+path] = true }

func (n Node) hasFailed(path string) bool {
	for !n.file.failed[strconv.Itoa(n.document)+" "+path] {
		if path == "" {
			return false
		}
		path = path[:max(0, strings.LastIndexAny(path, ".["))]
	}
	return true
}

// Key names the entry of a mapping as errors do. The name is a user's text, so
// it is cut short and quoted if it could disturb a terminal or be read as a path.
func Key(parent, name string) string {
	const longest = 64
	odd := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
	}
	if name == "" || len(name) > longest || strings.ContainsFunc(name, odd) {
		name = fmt.Sprintf("%.*q", longest, name)
	}
	return join(parent, name)
}

func join(parent, key string) string {
	if parent == "" || key == "" || key[0] == '[' {
		return parent + key
	}
	return parent + "." + key
}

// within reports whether path is at or below parent, whatever the letter case.
func within(path, parent string) bool {
	end := len(parent)
	return len(path) >= end && strings.EqualFold(path[:end], parent) &&
		(len(path) == end || path[end] == '.' || path[end] == '[')
}
