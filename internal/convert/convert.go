// Package convert turns the files of Marathon, Chronos, Singularity and YARN's fair
// scheduler into jobs and queues. It does no I/O.
//
// Every key is carried over, is no loss, or gets a note. A definition that would run
// as something else than its author meant is refused.
package convert

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tender/tender/internal/queues"
	"github.com/tender/tender/internal/yamlfile"
	"github.com/tender/tender/jobs"
)

// File is one input. Its name is only for notes.
type File struct {
	Name string
	Data []byte
}

// Options are what the old framework knew and its files do not say.
type Options struct {
	// Role is the Mesos role that it ran under, or "".
	Role string
	// Now is when a schedule starts that names no start.
	Now time.Time
}

// Note is a place in a source file, and what there is to say of it.
type Note = yamlfile.Error

// Result is what some files come to.
type Result struct {
	// Jobs are normalized, and in the order of the files.
	Jobs   []jobs.Spec
	Queues *queues.Tree
	// Notes name what Jobs and Queues lack, or have otherwise than their source.
	Notes []*Note
	// Refusals say why something is not among them.
	Refusals []*Note
}

// importer gathers the jobs of all files.
type importer struct {
	Options
	Result
	// named has the definition that each job's name came from.
	named map[string]*Note
	// secrets has the source that each secret's name came from.
	secrets map[string]string
	// served says that the definitions came through Marathon's API, which publishes service ports and looks for secrets.
	served bool
}

func newImporter(o Options) *importer {
	return &importer{Options: o, named: map[string]*Note{}, secrets: map[string]string{}}
}

// read hands each document of each file to each. What is wrong with a file as such refuses all of it.
func (im *importer) read(files []File, each func(yamlfile.Node)) {
	for _, f := range files {
		file := yamlfile.Parse(f.Name, f.Data)
		for _, document := range file.Documents() {
			checkKeys(document)
		}
		faults := file.Errors()
		if len(faults) == 0 && len(file.Documents()) == 0 {
			faults = []*Note{{File: f.Name, Cause: "the file is empty"}}
		}
		if im.Refusals = append(im.Refusals, faults...); len(faults) == 0 {
			for _, document := range file.Documents() {
				each(document)
			}
		}
	}
}

// checkKeys has the file record the keys that are given twice.
func checkKeys(n yamlfile.Node) {
	if n.IsList() {
		for _, item := range n.Items() {
			checkKeys(item)
		}
	} else if n.IsMapping() {
		for _, child := range n.Entries() {
			checkKeys(child)
		}
	}
}

// verdict holds what has been said of one definition.
type verdict struct{ notes, refusals []*Note }

// fault adds a reason to refuse, unless it is known or there are many.
func (v *verdict) fault(fault *Note) {
	if len(v.refusals) < yamlfile.MaxErrors && !slices.ContainsFunc(v.refusals, func(r *Note) bool { return *r == *fault }) {
		v.refusals = append(v.refusals, fault)
	}
}

// keep adds the notes on a definition, or if it is refused the reasons, which start with its subject if it has one.
func (im *importer) keep(v *verdict, subject string) (accepted bool) {
	said, list := v.refusals, &im.Refusals
	if accepted = len(said) == 0; accepted {
		said, list = v.notes, &im.Notes
	}
	slices.SortStableFunc(said, func(a, b *Note) int { return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line) })
	for _, note := range said {
		if subject != "" {
			note.Cause = fmt.Sprintf("%s (%.130s)", note.Cause, subject)
		}
	}
	*list = append(*list, said...)
	return accepted
}

// add checks the job that a definition has come to, and keeps it unless it is refused.
func (im *importer) add(source *value, spec jobs.Spec, subject string) {
	if source.noteUnread(); len(source.refusals) == 0 {
		var err error
		if spec, err = spec.Normalize(); err != nil {
			for fault := range strings.SplitSeq(err.Error(), "\n") {
				source.refuse("as a job of Tender, %s", fault)
			}
		} else if first, taken := im.named[spec.Name]; taken {
			source.refuse("would be the job %s, as is the one at %s:%d; rename one, or leave it out", spec.Name, first.File, first.Line)
		}
	}
	if im.keep(source.verdict, subject) {
		im.Jobs, im.named[spec.Name] = append(im.Jobs, spec), source.node.Fault("")
	}
}

// Err joins the refusals.
func (r Result) Err() error {
	var faults []error
	for _, refusal := range r.Refusals {
		faults = append(faults, refusal)
	}
	return errors.Join(faults...)
}
