package jobs

import (
	"errors"
	"slices"

	"github.com/tender/tender/internal/yamlfile"
)

// Error is one fault of a job. Read and Normalize return errors.Join of *Error.
type Error struct {
	// File and Line are set by Read.
	File string
	Line int
	// Key is such as "ports[1].name", after "[2]." for the third job of a list.
	// It is empty for a fault of the whole job or file.
	Key   string
	Cause string
	// TooLarge says that the job is past MaxBytes, or the file past its limits.
	TooLarge bool
}

// Error writes "file:line: key: cause", leaving out what is not set.
func (e *Error) Error() string { return e.Unwrap().Error() }

// Unwrap lets the reader of a file that embeds a job find the key at fault.
func (e *Error) Unwrap() error { return (*yamlfile.Error)(e) }

// Read reads a job file in YAML or JSON: one job, a list, or several documents.
// The specs are normalized. If any is invalid, Read returns none, and an error
// that lists the file's faults. The filename is only for those.
func Read(filename string, data []byte) ([]Spec, error) {
	return read(filename, data, Spec{})
}

// ReadOne reads a file that must hold one job of the given name, which the file
// may leave out.
func ReadOne(filename string, data []byte, name string) (Spec, error) {
	specs, err := read(filename, data, Spec{Name: name})
	if err != nil {
		return Spec{}, err
	}
	return specs[0], nil
}

func read(filename string, data []byte, start Spec) ([]Spec, error) {
	file := yamlfile.Parse(filename, data)
	var specs []Spec
	named := map[string]yamlfile.Node{}
	for _, document := range file.Documents() {
		for _, node := range document.Items() {
			if file.Full() {
				break
			}
			spec := start
			node.Decode(&spec)
			if first, ok := named[spec.Name]; ok {
				node.Errorf("name", "the job %.128q is in this file twice, first on line %d", spec.Name, first.Line("name"))
			} else if start.Name != "" && spec.Name != start.Name {
				node.Errorf("name", "is %.128q where %.128q is expected; make them agree, or leave the key out", spec.Name, start.Name)
			} else if spec.Name != "" {
				named[spec.Name] = node
			}
			specs = append(specs, spec)
		}
	}
	var faults []error
	for _, fault := range file.Errors() {
		faults = append(faults, (*Error)(fault))
	}
	if len(faults) == 0 && len(specs) == 0 {
		faults = append(faults, &Error{File: filename, Cause: "there is no job in it"})
	}
	if len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	return specs, nil
}

// UnmarshalFile is how Tender's other files embed a job, with the rules and the
// errors of Read. Programs call Read instead.
func (s *Spec) UnmarshalFile(source yamlfile.Source) error {
	type fields Spec
	given := source.Fill((*fields)(s))
	// Only here can "on_demand: false" be told from its absence.
	normal, err := s.normalize(func(key string) bool { return slices.Contains(given, key) })
	if err == nil {
		*s = normal
	}
	return err
}
